"""Dense factorisations that leave the GIL free, and that Ctrl-C can stop.

scipy's Python wrappers of LAPACK hold the GIL, so the routines are called through
the pointers that scipy exports for Cython.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack

from q2_otukernel.core.threads import map_blocks, progress, spans

_TILE = 400
_QUICK_TILES = 10


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return ``left @ right``, a tile at a time."""
    out = np.empty((len(left), right.shape[1]))

    def multiply(tile: tuple[slice, slice]) -> None:
        out[tile] = left[tile[0]] @ right[:, tile[1]]

    rows, columns = ([slice(*span) for span in spans(size, _TILE)] for size in out.shape)
    map_blocks(multiply, [(row, column) for row in rows for column in columns])
    return out


def invert_cholesky(matrix: np.ndarray) -> np.ndarray:
    """Overwrite a positive definite A with the lower triangular R of A^-1 = R'R."""
    panels = spans(len(matrix), _TILE)
    label = "Factorising" if len(panels) > _QUICK_TILES else None
    for start, stop in progress(panels, label, len(panels)):
        _border(matrix[:stop, :stop], start)
    return matrix


def _border(matrix: np.ndarray, done: int) -> None:
    """Extend R, which fills the first ``done`` rows and columns, to the whole matrix."""
    side, corner = matrix[done:, :done], matrix[done:, done:]
    tiles = spans(done, _TILE)
    factor = np.empty_like(side)

    def solve(span: tuple[int, int]) -> None:
        a, b = span
        factor[:, a:b] = side[:, :b] @ matrix[a:b, :b].T

    def invert(span: tuple[int, int]) -> None:
        a, b = span
        side[:, a:b] = -corner @ (factor[:, a:] @ matrix[a:done, a:b])

    map_blocks(solve, tiles)
    rest = corner - factor @ factor.T if done else np.ascontiguousarray(corner)
    # LAPACK's upper triangle is numpy's lower one.
    _lapack("dpotrf", b"U", len(rest), rest, len(rest))
    _lapack("dtrtri", b"U", b"N", len(rest), rest, len(rest))
    corner[:] = np.tril(rest)
    matrix[:done, done:] = 0
    map_blocks(invert, tiles)


def tridiagonal(matrix: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two diagonals of Q'AQ, where Q's first column lies along ``vector``."""
    size = len(vector) + 1
    # The first reflection turns the border into a multiple of the first axis.
    bordered = np.zeros((size, size))
    bordered[0, 1:], bordered[1:, 1:] = vector, matrix
    main, beside, scales, work = (np.empty(n) for n in (size, size - 1, size, 16 * size))
    _lapack("dsytrd", b"L", size, bordered, size, main, beside, scales, work, len(work))
    return main[1:], beside[1:]


def _lapack(name: str, *arguments: bytes | int | np.ndarray) -> None:
    status = ctypes.c_int()
    _routine(name)(*map(_pointer, arguments), ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"{name} returned {status.value}")


def _pointer(value: bytes | int | np.ndarray) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))


@functools.cache
def _routine(name: str) -> Any:
    capsule, api = cython_lapack.__pyx_capi__[name], ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", api))(capsule)
    address = address_of(("PyCapsule_GetPointer", api))(capsule, signature)
    return ctypes.CFUNCTYPE(None)(address)
