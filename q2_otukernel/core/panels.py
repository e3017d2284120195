"""Panels: matrices of LANES columns, by which larger ones are multiplied.

A loop handles each row of a panel as one vector. All lanes see the same
operations in the same order, so equal columns give exactly equal results, which
BLAS does not promise.
"""

import threading
from typing import Any

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros, filled, load, store

LANES = 32


def new_panel(rows: int) -> np.ndarray:
    return aligned_zeros((rows, LANES), np.float64)


class Scratch(threading.local):
    """Some panels for each thread. Fresh memory would cost as much as a product."""

    def __init__(self, rows: int, count: int = 2) -> None:
        self._panels = [new_panel(rows) for _ in range(count)]

    def __call__(self, rows: int) -> list[np.ndarray]:
        return [panel[:rows] for panel in self._panels]


@inline_no_refcount
def zero_row() -> Any:
    return filled(0, np.float64, LANES)


@inline_no_refcount
def get_row(panel: np.ndarray, row: int) -> Any:
    return load(panel, (row, 0), LANES)


@inline_no_refcount
def set_row(panel: np.ndarray, row: int, value: Any) -> None:
    store(panel, (row, 0), value)


@njit
def sparse_product(
    ends: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to the first rows of a CSR matrix times a panel, of either float type.

    Rows past the panel's end count as zero.
    """
    for row in range(len(out)):
        total = filled(0, out.dtype, LANES)
        for entry in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
            if columns[entry] < len(panel):
                total += get_row(panel, columns[entry]) * values[entry]
        set_row(out, row, total)
