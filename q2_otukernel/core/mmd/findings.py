"""What a test found, with all that its report needs."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# What a row of the table is: the answer, one kernel's part in it, a pair of groups, or
# another term of the model.
OVERALL, KERNEL, PAIR, TERM = ROLES = "overall", "kernel", "pair", "term"


@dataclass(frozen=True)
class Setup:
    """What was tested. ``dropped`` maps a reason to the samples left out for it.

    ``values`` are the samples' labels or numbers. ``scanned`` describes the string
    kernels of a scan, and ``depth`` is the one at which communities were compared.
    ``columns`` has the samples' subjects, levels and covariates, and ``depths`` each
    sample's value and reads, by id, whether or not it was deep enough.
    """

    column: str
    subject_column: str | None
    covariates: list[str]
    sample_kernel: str
    sample_ids: list[str]
    values: list[str] | list[float]
    dropped: dict[str, list[str]]
    scanned: str = ""
    nested_in: list[str] = field(default_factory=list)
    interaction: str | None = None
    interaction_values: list[str] | list[float] | None = None
    independent_samples: bool = False
    depth: float | None = None
    columns: dict[str, list[str] | list[float]] = field(default_factory=dict)
    depths: dict[str, tuple[str | float, float]] = field(default_factory=dict)
    seed: int | None = None

    @property
    def numeric(self) -> bool:
        return isinstance(self.values[0], float)


@dataclass(frozen=True, eq=False)
class Findings:
    """``table`` has the answer first, then each kernel, pair of groups and other term.

    For each kernel, ``coordinates`` place the samples on two axes that hold the shares
    ``explained`` of the variation. The rest is of the kernel with most evidence, which is
    number ``strongest``: its statistic under permutation, and each sample's distance from
    its group's centroid.
    """

    setup: Setup
    table: pd.DataFrame
    coordinates: np.ndarray
    explained: np.ndarray
    null: np.ndarray
    distances: np.ndarray
    strongest: int

    def rows(self, role: str) -> pd.DataFrame:
        return self.table[self.table["role"] == role]
