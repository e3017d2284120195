"""Products of sparse profiles X with panels.

A panel may stop short of the last features, which then count as zero.
"""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.panels import new_panel, sparse_product


def fill_panel(profiles: Profiles, span: tuple[int, int], panel: np.ndarray) -> None:
    """Write some samples into the columns of a panel of zeros."""
    start, stop = span
    matrix = profiles.matrix
    entries = slice(matrix.indptr[start], matrix.indptr[stop])
    lanes = np.repeat(np.arange(stop - start), np.diff(matrix.indptr[start : stop + 1]))
    panel[matrix.indices[entries], lanes] = matrix.data[entries]
    panel[: profiles.shifted, : stop - start] -= profiles.shift[start:stop]


def left_product(profiles: Profiles, rows: int, panel: np.ndarray) -> np.ndarray:
    """Return the first rows of ``X panel``."""
    matrix, out = profiles.matrix, new_panel(rows)
    sparse_product(matrix.indptr, matrix.indices, matrix.data, panel, out)
    if profiles.shifted:
        out -= np.outer(profiles.shift[:rows], panel[: profiles.shifted].sum(axis=0))
    return out


class Transposed:
    """Multiplies by X'."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles, self._by_feature = profiles, profiles.matrix.tocsc()

    def times(self, dense: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set the panel ``out`` to ``X' dense``, for at most a panel's width of columns."""
        matrix, panel = self._by_feature, new_panel(len(dense))
        panel[:, : dense.shape[1]] = dense
        sparse_product(matrix.indptr, matrix.indices, matrix.data, panel, out)
        out[: self._profiles.shifted] -= self._profiles.shift @ panel
        return out


class FeatureSum:
    """The sum of ``X[:, j] r_j'`` over the features j, in the order that they come."""

    def __init__(self, profiles: Profiles, width: int) -> None:
        self._profiles, self._by_feature = profiles, profiles.matrix.tocsc()
        self._out, self._shifts = np.zeros((len(profiles), width)), np.zeros(width)

    def needs(self, span: tuple[int, int]) -> bool:
        ends = self._by_feature.indptr
        return span[0] < self._profiles.shifted or ends[span[0]] < ends[span[1]]

    def add(self, span: tuple[int, int], rows: np.ndarray) -> None:
        (start, stop), matrix = span, self._by_feature
        ends = matrix.indptr[start : stop + 1]
        _add_outer_products(ends, matrix.indices, matrix.data, rows, self._out)
        shifted = max(min(stop, self._profiles.shifted) - start, 0)
        self._shifts += rows[:shifted].sum(axis=0)

    def finish(self) -> np.ndarray:
        for sample in np.flatnonzero(self._profiles.shift):
            self._out[sample] -= self._profiles.shift[sample] * self._shifts
        return self._out


@njit
def _add_outer_products(
    ends: np.ndarray,
    samples: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    for j in range(len(ends) - 1):
        for entry in range(ends[j], ends[j + 1]):
            value, source, target = values[entry], rows[j], out[samples[entry]]
            for column in range(len(target)):
                target[column] += value * source[column]
