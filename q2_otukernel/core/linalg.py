"""Dense factorisations that leave the GIL free, and that Ctrl-C can stop.

scipy's Python wrappers of LAPACK hold the GIL, so the routines are called through
the pointers that scipy exports for Cython.
"""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack, lapack

from q2_otukernel.core.threads import map_blocks, progress, spans

_TILE = 400  # a tile of 1.3 MB stays in cache
# Up to this many tiles a side, one call to LAPACK is faster.
_WHOLE_TILES = 4
_PANEL = 128
_QUICK_TILES = 16  # up to this many need no progress bar
_ROUNDING = 1e-12  # a pivot this far below the largest counts as zero


def product(left: np.ndarray, right: np.ndarray, upper: bool = False) -> np.ndarray:
    """Return ``left @ right``, a tile at a time. ``right`` may be ``upper`` triangular."""
    if max(len(left), right.shape[1]) <= _TILE or len(right) <= _PANEL:
        return left @ right
    out = np.empty((len(left), right.shape[1]))

    def multiply(tile: tuple[slice, slice]) -> None:
        inner = slice(tile[1].stop if upper else None)
        out[tile] = left[tile[0], inner] @ right[inner, tile[1]]

    rows, columns = ([slice(*span) for span in spans(size, _TILE)] for size in out.shape)
    map_blocks(multiply, [(row, column) for row in rows for column in columns])
    return out


def inner_products(columns: np.ndarray, lower: bool = False) -> np.ndarray:
    """Return A'A, multiplying each pair of tiles once. A may be ``lower`` triangular."""
    size = columns.shape[1]
    out = np.empty((size, size))

    def multiply(tile: tuple[slice, slice]) -> None:
        part = columns[tile[0].start if lower else 0 :]
        out[tile] = part[:, tile[0]].T @ part[:, tile[1]]
        out[tile[::-1]] = out[tile].T

    step = _PANEL if lower and size <= _WHOLE_TILES * _TILE else _TILE
    sides = [slice(*span) for span in spans(size, step)]
    map_blocks(multiply, [(a, b) for i, a in enumerate(sides) for b in sides[: i + 1]])
    return out


def whitener(matrix: np.ndarray) -> np.ndarray:
    """Return the lower triangular R of A^-1 = R'R."""
    if not matrix.size:
        return matrix
    if len(matrix) > _PANEL:
        return inverted(cholesky(np.tril(matrix)))
    # So short a call may hold the GIL, and costs less by scipy's own wrapper.
    return lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """Overwrite the lower triangle of A, which has zeros above, with the L of A = L L'."""
    for start, stop in _panels(len(matrix), "Factorising"):
        _factor_columns(matrix[start:, :stop], start)
    return matrix


def _factor_columns(rows: np.ndarray, done: int) -> None:
    """Extend L, which fills the first ``done`` columns, to the others."""
    width = rows.shape[1] - done
    corner, below = rows[:width, done:], rows[width:, done:]

    def update(span: tuple[int, int]) -> None:
        rows[slice(*span), done:] -= rows[slice(*span), :done] @ rows[:width, :done].T

    def solve(span: tuple[int, int]) -> None:
        below[slice(*span)] = below[slice(*span)] @ inverse.T

    if done:
        map_blocks(update, spans(len(rows), _TILE))
        corner[:] = np.tril(corner)
    _in_place("dpotrf", corner)
    if len(below):
        inverse = inverted(corner.copy())
        map_blocks(solve, spans(len(below), _TILE))


def inverted(lower: np.ndarray) -> np.ndarray:
    """Overwrite a lower triangular matrix with its inverse."""
    for start, stop in _panels(len(lower), "Inverting"):
        _invert_rows(lower[:stop, :stop], start)
    return lower


def _invert_rows(lower: np.ndarray, done: int) -> None:
    """Extend the inverse, which fills the first ``done`` rows, to the others."""
    side, corner = lower[done:, :done].copy(), lower[done:, done:]

    def multiply(span: tuple[int, int]) -> None:
        a, b = span
        lower[done:, a:b] = corner @ -(side[:, a:] @ lower[a:done, a:b])

    _in_place("dtrtri", corner, b"N")
    map_blocks(multiply, spans(done, _TILE))


def _panels(size: int, label: str) -> Iterable[tuple[int, int]]:
    panels = spans(size, size if size <= _WHOLE_TILES * _TILE else _TILE)
    return progress(panels, label if len(panels) > _QUICK_TILES else None, len(panels))


def _in_place(name: str, lower: np.ndarray, *options: bytes) -> None:
    # LAPACK's upper triangle is numpy's lower one.
    _lapack(name, b"U", *options, len(lower), lower, lower.strides[0] // lower.itemsize)


def low_rank(matrix: np.ndarray, most: int) -> np.ndarray | None:
    """Return the F of A = F'F, by pivoted Cholesky; None if it needs over ``most`` rows."""
    rows, rest = np.empty((most, len(matrix))), matrix.diagonal().copy()
    rounding = _ROUNDING * rest.max()
    for rank in range(most):
        if rest[pivot := rest.argmax()] <= max(rounding, 0):
            return rows[:rank]
        residual = matrix[pivot] - rows[:rank, pivot] @ rows[:rank]
        rows[rank] = residual / np.sqrt(rest[pivot])
        rest -= rows[rank] ** 2
    return None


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
