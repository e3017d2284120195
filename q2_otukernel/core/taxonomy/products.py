"""The two matrix products of PLSNN, in forms that are quicker than BLAS's.

Each row of a result is worked out alone, so the other rows never change its digits.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from q2_otukernel.core import panels
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    filled,
    load,
    pair_products,
    summed,
)
from q2_otukernel.core.panels import LANES
from q2_otukernel.core.threads import map_blocks

_PAIRS = LANES // 2
_TILE = 4  # rows on each side, whose products are taken together
_LENGTH = 32_000  # of a rounded row, so that a product of two fits in 32 bits


def in_strips(matrix: np.ndarray) -> np.ndarray:
    """Cut a matrix into strips of LANES columns, each small enough to stay in a cache."""
    strips = aligned_zeros((-(-matrix.shape[1] // LANES), len(matrix), LANES), np.float32)
    for number, strip in enumerate(strips):
        part = matrix[:, number * LANES :][:, :LANES]
        strip[:, : part.shape[1]] = part
    return strips


def from_strips(strips: np.ndarray) -> np.ndarray:
    """Join strips again; the last one's padding stays."""
    return strips.transpose(1, 0, 2).reshape(strips.shape[1], len(strips) * LANES)


def sparse_product(left: sparse.csr_matrix, strips: np.ndarray) -> np.ndarray:
    """Multiply by a matrix in strips, and return strips."""
    out = aligned_zeros((len(strips), left.shape[0], LANES), np.float32)
    entries = (
        left.indptr.astype(np.int64),
        left.indices.astype(np.uint32),
        left.data.astype(np.float32, copy=False),
    )
    map_blocks(
        lambda i: panels.sparse_product(*entries, strips[i], out[i]), range(len(strips))
    )
    return out


class Rounded(NamedTuple):
    """Rows as ``units`` times 16-bit integers, which are padded to whole tiles."""

    exact: np.ndarray
    integers: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Rounded":
        rows = np.ascontiguousarray(rows, np.float32)
        count, width = rows.shape
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
        units = np.maximum(lengths, 1e-30) / _LENGTH
        integers = aligned_zeros((count + -count % _TILE, width + -width % LANES), np.int16)
        integers[:count, :width] = np.rint(rows / units[:, None].astype(np.float32))
        return cls(rows, integers, units)


def products_less(left: Rounded, right: Rounded, terms: np.ndarray) -> np.ndarray:
    """Return left @ right.T - terms, exact wherever it may be a row's highest."""
    products = np.empty((len(left.integers), len(right.integers)), np.int32)
    _multiply(left.integers, right.integers, products)
    # Rounding moves a row by at most half a unit in each column, and float32 a little more.
    moved = 0.51 * np.sqrt(left.exact.shape[1])
    out = np.empty((len(left.exact), len(right.exact)))
    _refine(products, left, right, terms, moved * (2 * _LENGTH + moved), out)
    return out


@njit
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    zero = filled(0, np.int32, _PAIRS)
    for j in range(0, len(right), _TILE):
        for i in range(0, len(left), _TILE):
            a = b = c = d = zero, zero, zero, zero
            for at in range(0, left.shape[1], LANES):
                others = (
                    load(right, (j, at), LANES),
                    load(right, (j + 1, at), LANES),
                    load(right, (j + 2, at), LANES),
                    load(right, (j + 3, at), LANES),
                )
                a = _plus_products(a, load(left, (i, at), LANES), others)
                b = _plus_products(b, load(left, (i + 1, at), LANES), others)
                c = _plus_products(c, load(left, (i + 2, at), LANES), others)
                d = _plus_products(d, load(left, (i + 3, at), LANES), others)
            for row, sums in enumerate((a, b, c, d)):
                for column, lanes in enumerate(sums):
                    out[i + row, j + column] = summed(lanes)


@inline
def _plus_products(sums: tuple, one: object, others: tuple) -> tuple:
    return (
        sums[0] + pair_products(one, others[0]),
        sums[1] + pair_products(one, others[1]),
        sums[2] + pair_products(one, others[2]),
        sums[3] + pair_products(one, others[3]),
    )


@njit
def _refine(
    products: np.ndarray,
    left: Rounded,
    right: Rounded,
    terms: np.ndarray,
    error: float,
    out: np.ndarray,
) -> None:
    """``error`` bounds how far an integer product is from the exact one, in its units."""
    for i in range(len(out)):
        surely = -np.inf
        for j in range(len(terms)):
            unit = left.units[i] * right.units[j]
            out[i, j] = unit * products[i, j] - terms[j]
            if out[i, j] - unit * error > surely:
                surely = out[i, j] - unit * error
        for j in range(len(terms)):
            if out[i, j] + left.units[i] * right.units[j] * error >= surely:
                total = 0.0
                for column in range(left.exact.shape[1]):
                    total += np.float64(left.exact[i, column]) * right.exact[j, column]
                out[i, j] = total - terms[j]
