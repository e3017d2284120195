"""Panels: the matrices of LANES columns by which S is multiplied.

A loop handles each row of a panel as one vector. All lanes see the same
operations in the same order, so equal columns give exactly equal results, which
BLAS does not promise.
"""

import threading
from typing import Any

import numpy as np

from q2_otukernel.core.jit import borrowing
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


@borrowing
def zero_row() -> Any:
    return filled(0, np.float64, LANES)


@borrowing
def get_row(panel: np.ndarray, row: int) -> Any:
    return load(panel, (row, 0), LANES)


@borrowing
def set_row(panel: np.ndarray, row: int, value: Any) -> None:
    store(panel, (row, 0), value)
