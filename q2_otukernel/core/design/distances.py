"""A distance matrix with its sample ids."""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.design.products import submatrix
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.threads import spans

MOST_SAMPLES = 50_000

# The distances; the kernels of the samples, and of the residuals at three steps of a test;
# and the strata's means.
_MATRICES = 5.5
_ROUNDING = 1e-6
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Distances:
    """``matrix`` is symmetric and not negative, with zeros on its diagonal."""

    ids: np.ndarray
    matrix: np.ndarray

    @classmethod
    def checked(cls, ids: np.ndarray, matrix: np.ndarray) -> "Distances":
        """Refuse what is no distance matrix; mend rounding errors in place."""
        lowest, highest = matrix.min(axis=1), matrix.max(axis=1)
        slack = _ROUNDING * np.max(highest, where=highest < _LARGEST, initial=0)
        if not (fine := (lowest >= -slack) & (highest < _LARGEST)).all():
            faults = [np.sum(~((row >= -slack) & (row < _LARGEST))) for row in matrix]
            worst = np.argsort(np.negative(faults), kind="stable")[: np.sum(~fine)]
            raise InputError(
                "Remove the samples whose distances are missing, infinite or negative; a "
                f"sample with no reads often has none. Worst first: {quoted(ids[worst])}."
            )
        if (apart := matrix.diagonal() > slack).any():
            raise InputError(
                "Give distances, not similarities. These samples are not at distance 0 "
                f"from themselves: {quoted(ids[apart])}."
            )
        for start, stop in spans(len(ids), 64):
            below, above = matrix[start:stop, :stop], matrix[:stop, start:stop].T
            if (uneven := np.abs(below - above) > slack).any():
                row, column = np.argwhere(uneven)[0]
                raise InputError(
                    "Give a symmetric distance matrix. The two distances between "
                    f"{quoted(ids[[start + row, column]])} differ."
                )
            below[:] = above[:] = np.abs(below + above) / 2
        np.fill_diagonal(matrix, 0)
        return cls(ids, matrix)

    def among(self, rows: np.ndarray) -> np.ndarray:
        if np.array_equal(rows, np.arange(len(self.ids))):
            return self.matrix
        return submatrix(self.matrix, rows)


def require_testable(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(f"Test at most {MOST_SAMPLES:,} samples, not {samples:,}.")
    require_memory(_MATRICES * 8 * samples**2, f"{samples:,} samples", "Test fewer samples")
