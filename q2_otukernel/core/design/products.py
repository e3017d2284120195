"""Arithmetic on large symmetric matrices, in blocks that threads can share."""

from collections.abc import Callable

import numpy as np

from q2_otukernel.core.threads import map_blocks, spans

# Multiply-adds in a block of about a fifth of a second.
BLOCK_WORK = 2**32
_PANEL = 128


def times(kernel: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``kernel @ columns``, in blocks that threads can share."""
    blocks = spans(len(kernel), max(BLOCK_WORK // max(columns.size, 1), 1))
    return np.vstack(map_blocks(lambda span: kernel[slice(*span)] @ columns, blocks))


def by_rows(
    shape: tuple[int, ...],
    rows_of: Callable[[slice], np.ndarray],
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Fill a matrix a few rows at a time, which needs no temporary of its size."""
    filled = np.empty(shape) if out is None else out

    def fill(span: tuple[int, int]) -> None:
        filled[slice(*span)] = rows_of(slice(*span))

    map_blocks(fill, spans(shape[0], _PANEL))
    return filled


def submatrix(square: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return by_rows((len(kept),) * 2, lambda rows: square[kept[rows]].take(kept, axis=1))


def residual_kernel(
    kernel: np.ndarray,
    basis: np.ndarray,
    scales: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return (I - Q Q') D K D (I - Q Q'), for an orthonormal ``basis`` Q.

    D has the ``scales`` on its diagonal, or ones. ``out`` may be K.
    """
    column = np.ones((len(kernel), 1)) if scales is None else scales[:, None]
    half = column * times(kernel, column * basis)
    half -= basis @ (basis.T @ half) / 2
    left, right = np.hstack([basis, half]), np.vstack([half.T, basis.T])

    def rows_of(rows: slice) -> np.ndarray:
        scaled = kernel[rows] if scales is None else kernel[rows] * (column[rows] * scales)
        return scaled - left[rows] @ right

    return by_rows(kernel.shape, rows_of, out)


def quadratic_forms(kernel: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return v'Kv for each row v, reading only one triangle of K."""
    forms = np.zeros(len(vectors))
    for start, stop in spans(len(kernel), _PANEL):
        panel = vectors[:, start:stop]
        product = vectors[:, :start] @ kernel[start:stop, :start].T
        product *= 2
        product += panel @ kernel[start:stop, start:stop]
        forms += np.einsum("ij,ij->i", product, panel)
    return forms
