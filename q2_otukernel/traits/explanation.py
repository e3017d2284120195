"""What a report says of a fitted model, in a form that a job can store and hand on."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.reliance import Reliance


@dataclass(frozen=True, eq=False)
class Explanation:
    """The ``candidates`` of its search, and the ``clades`` that it relies on.

    ``features`` has each clade's feature ids, and ``reads`` their totals. The search ran
    on ``searched`` of the ``samples``. ``depth`` is None if no member thins the reads.
    """

    search: str
    samples: int
    searched: int
    depth: float | None
    candidates: pd.DataFrame
    clades: pd.DataFrame
    features: list[list[str]]
    reads: list[list[float]]

    @classmethod
    def of(cls, model: TraitModel, found: Reliance) -> "Explanation":
        selection, depth = model.selection, model.training.depth
        thinned = any(member.candidate.thinned for member in model.members)
        ids, reads = model.table.feature_ids, model.table.feature_totals
        return cls(
            selection.search,
            len(model.training.rows),
            selection.samples,
            depth.reads if depth and thinned else None,
            selection.table(),
            found.table,
            [ids[each].tolist() for each in found.features],
            [reads[each].tolist() for each in found.features],
        )

    def stored(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {name: values[name].to_dict("list") for name in _TABLES}

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> "Explanation":
        return cls(**values | {name: pd.DataFrame(values[name]) for name in _TABLES})


_TABLES = "candidates", "clades"
