"""What a test found, with all that its report needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

OVERALL = "overall"
COLUMNS = (
    *("comparison", "n", "mmd2", "r2", "p-value", "q-value", "unbiased-mmd2"),
    *("pseudo-F", "null-F-95", "scheme", "units", "permutations", "exact"),
)


@dataclass(frozen=True)
class Setting:
    """What was tested. ``dropped`` maps a reason to the samples left out for it.

    ``values`` are the samples' labels or numbers. ``scanned`` describes the string
    kernels of a scan, and is empty for a plain test.
    """

    column: str
    subject_column: str | None
    covariates: list[str]
    sample_kernel: str
    sample_ids: list[str]
    values: list[str] | list[float]
    dropped: dict[str, list[str]]
    scanned: str = ""

    @property
    def numeric(self) -> bool:
        return isinstance(self.values[0], float)


@dataclass(frozen=True, eq=False)
class Findings:
    """``table`` has the overall test first, then each pair of groups or each k.

    ``null_f`` is the overall test's pseudo-F under permutation, and ``coordinates``
    place the samples on two axes that hold the shares ``explained`` of the variation.
    In a scan, these are at the overall row's k.
    """

    setting: Setting
    table: pd.DataFrame
    null_f: np.ndarray
    coordinates: np.ndarray
    explained: np.ndarray
