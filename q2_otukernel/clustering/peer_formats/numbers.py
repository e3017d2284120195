"""Rows of whole numbers, nearly all of them 0, read a block of text at a time."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from scipy import sparse

from q2_otukernel.core.errors import InputError, quoted

_PLAIN = b"0123456789 \t\n"
_ZERO = ord("0")
# A float holds any count of so many digits exactly.
_MOST_DIGITS = 15
# 12.0, or R's 1e+05. Not 1.000, which is a thousand in much of the world.
_AS_A_FLOAT = re.compile(r"(?<!\S)\d+(\.(?!000(?!\S))\d+|(\.\d+)?[eE]\+?\d\d?)(?!\S)")
# A block of so many letters stays in the processor's cache.
_BLOCK = 1 << 18


class Row(NamedTuple):
    name: str
    text: str


def read_numbers(rows: Iterable[Row]) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return each row's numbers, padded with zeros, and how many it has."""
    if not (blocks := [_numbers(block) for block in _blocks(rows)]):
        raise InputError("Give a whole table. This one has only its header.")
    values, places, filled, sizes = map(np.concatenate, zip(*blocks, strict=True))
    parts = values, places, np.append(0, np.cumsum(filled))
    return sparse.csr_matrix(parts, (len(sizes), max(sizes.max(), 1))), sizes


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    block, letters = [], 0
    for row in rows:
        block.append(row)
        if (letters := letters + len(row.text)) >= _BLOCK:
            yield block
            block, letters = [], 0
    if block:
        yield block


def _numbers(rows: list[Row]) -> tuple[np.ndarray, ...]:
    """Return the numbers but lone zeros, their places, and each row's count of both."""
    text = "\n".join(["", *(row.text for row in rows), ""]).encode()
    if text.translate(None, _PLAIN):
        text = "\n".join(["", *map(_plain, rows), ""]).encode()
    letters = np.frombuffer(text, np.uint8)
    digits = letters >= _ZERO
    before, here, after = digits[:-2], digits[1:-1], digits[2:]
    telling = here & (before | after | (letters[1:-1] != _ZERO))
    firsts, lasts = (np.flatnonzero(telling & ~side) + 1 for side in (before, after))
    if (widest := np.max(lasts - firsts + 1, initial=0)) > _MOST_DIGITS:
        return _numbers([Row(row.name, _plain(row)) for row in rows])
    values = np.zeros(len(firsts))
    for at in (firsts + step for step in range(widest)):
        more = at <= lasts
        values[more] = 10 * values[more] + (letters[at[more]] - _ZERO)

    starts = np.flatnonzero(here & ~before) + 1
    breaks = np.flatnonzero(letters == ord("\n"))
    earlier = np.searchsorted(starts, breaks)
    filled = np.diff(np.searchsorted(firsts, breaks))
    places = np.searchsorted(starts, firsts) - np.repeat(earlier[:-1], filled)
    return values, places.astype(np.int32), filled, np.diff(earlier)


def _plain(row: Row) -> str:
    """Write a row's numbers as digits alone, or refuse it."""
    words = _AS_A_FLOAT.sub(_whole_number, row.text).split()
    if odd := [
        word
        for word in dict.fromkeys(words)
        if not (word.isascii() and word.isdecimal()) or len(word) > _MOST_DIGITS
    ]:
        raise InputError(
            f"Give whole numbers of reads. The row of {row.name!r} has {quoted(odd)}."
        )
    return " ".join(words)


def _whole_number(found: re.Match[str]) -> str:
    value = Decimal(found[0])
    return str(int(value)) if value == int(value) else found[0]
