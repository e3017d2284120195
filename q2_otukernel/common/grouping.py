"""Samples in named groups, as a chart or a table shows them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_otukernel.common.marks import FILLS, GREY, ramp_colour, shortened
from q2_otukernel.common.page import shown

# A number with no more values than this, such as the day of a visit, keeps them all.
_FEW_VALUES = 6


@dataclass(frozen=True, eq=False)
class Grouping:
    """Sample i is in the group ``labels[codes[i]]``. ``ordered`` groups are of a number."""

    name: str
    codes: np.ndarray
    labels: list[str]
    colours: list[str]
    ordered: bool = False

    @classmethod
    def of(cls, name: str, values: Sequence[object]) -> "Grouping":
        """Group by label or, for a number with many values, by its quartiles."""
        series = pd.Series(values)
        if ordered := series.dtype.kind == "f":
            keys = series
            if series.nunique() > _FEW_VALUES:
                keys = 4 * (series.rank() - 0.5) // series.count()
            codes = keys.factorize(sort=True)[0]
            ends = series.groupby(keys).agg(["min", "max"]).to_numpy().tolist()
            labels = [" to ".join(dict.fromkeys(map(_exact, each))) for each in ends]
            colours = list(map(ramp_colour, np.linspace(0, 1, len(labels))))
        else:
            codes, distinct = series.factorize(sort=True)
            labels = distinct.tolist()
            colours = [FILLS[i % len(FILLS)] for i in range(len(labels))]
        if (codes < 0).any():
            codes = codes % (len(labels) + 1)
            labels, colours = [*labels, "no value"], [*colours, GREY]
        return cls(name, codes, labels, colours, ordered)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self))

    def counted(self) -> list[str]:
        """Return the labels, each with its number of samples."""
        pairs = zip(self.labels, self.sizes, strict=True)
        return [f"{shortened(label)} (n = {size:,})" for label, size in pairs]

    def at_most(self, count: int) -> "Grouping":
        """Merge the smallest groups into a last, grey one."""
        if len(self) <= count:
            return self
        kept = np.sort(np.argsort(-self.sizes, kind="stable")[: count - 1])
        codes = pd.Index(kept).get_indexer(self.codes) % count
        labels = [
            *(self.labels[i] for i in kept),
            f"{len(self) - len(kept):,} other groups",
        ]
        colours = [*(FILLS[i % len(FILLS)] for i in range(len(kept))), GREY]
        return Grouping(self.name, codes, labels, colours)

    def crossed(self, other: "Grouping") -> "Grouping":
        """Split each group by another grouping; the parts keep its colour."""
        cells, codes = np.unique(self.codes * len(other) + other.codes, return_inverse=True)
        pairs = [divmod(cell, len(other)) for cell in cells.tolist()]
        labels = [f"{self.labels[i]}, {other.labels[j]}" for i, j in pairs]
        colours = [self.colours[i] for i, _ in pairs]
        return Grouping(f"{self.name}, {other.name}", codes, labels, colours)


def _exact(value: float) -> str:
    """Write a whole number in full, and with no comma, as a year needs."""
    return f"{value:.0f}" if value.is_integer() else shown(value)
