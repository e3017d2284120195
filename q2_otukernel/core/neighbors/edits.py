"""The distance between unaligned sequences, for 64 pairs at once.

Place the shorter sequence within the longer. Each edit is a difference, and so is
each end at which the longer overhangs. Of the placements with fewest differences,
take the one with most such ends; of two equally long sequences, either may overhang.

    distance = differences / (the shorter's length + overhanging ends)

The table of edit costs has a row for each letter of the query, and only a band of
diagonals that can still end within the limit is kept. A lane holds one partner.
A cell is 4 * differences + how its path starts, so the least cell is also the tie's
winner.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline, inline_no_refcount
from q2_otukernel.core.lanes import (
    bits_of,
    filled,
    load,
    minimum,
    saturating_add,
    store,
    where,
)
from q2_otukernel.core.neighbors.sieve import LANES

WORD_LETTERS = 16
# The most differences that a cell of one byte can tell from "too many".
MOST_IN_A_BYTE = 61

_PARTNER_OVERHANGS, _QUERY_OVERHANGS, _FLUSH = 0, 1, 2
_EDIT = 4
_TRIM_EVERY = 8


class Packed(NamedTuple):
    """Sequences as words of 16 letters, the first lowest; a letter is its code + 1.

    Zeros, which match nothing, follow each sequence: at least one whole word.
    """

    words: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


class Table(NamedTuple):
    """Work space. ``cells`` and ``letters`` are bytes, or wider for long sequences."""

    cells: np.ndarray
    letters: np.ndarray
    gathered: np.ndarray
    results: np.ndarray


@inline
def letter_at(packed: Packed, sequence: int, position: int) -> np.int64:
    word = packed.words[np.uint64(packed.starts[np.uint64(sequence)] + (position >> 4))]
    return np.int64(word) >> 4 * (position & 15) & 15


@inline_no_refcount
def count_substitutions(packed: Packed, query: int, partner: int) -> int:
    """Count the differences of one placement: flush at the start, with no indel."""
    words, length = packed.words, packed.lengths[query]
    a, b = np.uint64(packed.starts[query]), np.uint64(packed.starts[partner])
    whole = np.uint64(length // WORD_LETTERS)
    tail = np.uint64((1 << 4 * (length % WORD_LETTERS)) - 1)
    count = _nonzero_letters((words[a + whole] ^ words[b + whole]) & tail)
    for w in range(whole):
        count += _nonzero_letters(words[a + w] ^ words[b + w])
    return np.int64(count) + (packed.lengths[partner] > length)


@inline
def _nonzero_letters(word: np.uint64) -> np.uint64:
    # A letter has three bits, so adding 7 reaches the fourth unless it is zero.
    return popcount(word + np.uint64(0x7777777777777777) & np.uint64(0x8888888888888888))


@inline_no_refcount
def measure(
    packed: Packed, query: int, partners: np.ndarray, limit: int, table: Table
) -> None:
    """Leave each partner's result in ``table.results``, for ``distance_of``.

    The 1 to 64 partners are sorted by length, and are either all as long as the
    query or all longer. A result is exact if it has at most ``limit`` differences.
    """
    equal = packed.lengths[partners[0]] == packed.lengths[query]
    # Letting both overhang in one pass is right unless each takes one end. That is
    # rare, and then each has a pass of its own.
    for attempt in range(3):
        if attempt < 2:
            table.results[:] = _EDIT * (limit + 1)
        by_partner, by_query = attempt != 2, equal and attempt != 1
        staggered = _align(packed, query, partners, limit, by_partner, by_query, table)
        if attempt == 0 and not staggered:
            break


@inline
def distance_of(result: int, length: int) -> float:
    """Read a result, which is 4 * differences + the number of flush ends."""
    return (result >> 2) / (length + 2 - (result & 3))


@inline_no_refcount
def _align(
    packed: Packed,
    query: int,
    partners: np.ndarray,
    limit: int,
    by_partner: bool,
    by_query: bool,
    table: Table,
) -> bool:
    """Lower each result to its best placement's; tell if any of those is staggered.

    Slot s of the band is the diagonal on which the partner is ``s - limit`` letters
    ahead of the query. The band is whole pairs of slots: a cell waits for the one on
    its left, and two at a step halve that wait.
    """
    cells, letters, gathered, results = table
    length = packed.lengths[query]
    edit, dead = filled(_EDIT, cells.dtype, LANES), filled(-1, cells.dtype, LANES)
    too_many = _EDIT * (limit + 1)
    low, high = 0, packed.lengths[partners[-1]] - length + 2 * limit | 1
    for slot in range(high + 2):
        ahead = slot - limit
        cell = _EDIT * ahead + _FLUSH
        if ahead < 0 or slot > high or (ahead > limit and not by_partner):
            cell = -1
        elif ahead > 0 and by_partner:
            cell = _EDIT + _PARTNER_OVERHANGS
        store(cells, slot * LANES, filled(cell, cells.dtype, LANES))

    query_ends = dead
    unpacked = 0
    for row in range(length):
        while unpacked * WORD_LETTERS <= row + high - limit:
            unpack(packed, partners, unpacked, limit, gathered, letters)
            unpacked += 1
        if by_query and low <= length - row + limit <= high:
            query_ends = minimum(
                query_ends, load(cells, (length - row + limit) * LANES, LANES)
            )

        letter = filled(letter_at(packed, query, row), cells.dtype, LANES)
        left, diagonal = dead, load(cells, low * LANES, LANES)
        for at in range(low * LANES, (high + 1) * LANES, 2 * LANES):
            above = load(cells, at + LANES, LANES)
            beyond = load(cells, at + 2 * LANES, LANES)
            column = at + row * LANES
            same = letter == load(letters, column, LANES)
            first = _from_above(same, diagonal, above, edit)
            same = letter == load(letters, column + LANES, LANES)
            second = _from_above(same, above, beyond, edit)
            second = minimum(second, saturating_add(first, edit))
            store(cells, at, minimum(first, saturating_add(left, edit)))
            left = minimum(second, saturating_add(left, edit + edit))
            store(cells, at + LANES, left)
            diagonal = beyond

        if row < limit:
            if by_query:
                start = filled(_EDIT + _QUERY_OVERHANGS, cells.dtype, LANES)
                store(cells, (limit - row - 1) * LANES, start)
        elif row % _TRIM_EVERY == 0:
            # Differences never fall along a diagonal, so a dead one stays dead.
            while low < high and _both_dead(cells, low, too_many):
                low += 2
            while low < high and _both_dead(cells, high - 1, too_many):
                high -= 2
            if low > high:
                break

    partner_ends = dead
    for slot in range(low, high + 1 if by_partner else 0):
        partner_ends = minimum(partner_ends, load(cells, slot * LANES, LANES))
    store(letters, 0, partner_ends)
    store(letters, LANES, query_ends)
    staggered = False
    for lane in range(len(partners)):
        best = results[lane]
        corner = packed.lengths[partners[lane]] - length + limit
        if low <= corner <= high:
            best = min(best, _started(cells[corner * LANES + lane]) + 1)
        across = best
        for side in (_PARTNER_OVERHANGS, _QUERY_OVERHANGS):
            cell = letters[side * LANES + lane]
            if cell & 3 == 1 - side:
                across = min(across, _started(cell) + _EDIT)
            else:
                best = min(best, _started(cell) + _EDIT)
        results[lane] = best
        staggered |= across < best
    return staggered


@inline
def _from_above(same: Any, diagonal: Any, above: Any, edit: Any) -> Any:
    """Return a cell's least cost by way of the row before."""
    paired = where(same, diagonal, saturating_add(diagonal, edit))
    return minimum(paired, saturating_add(above, edit))


@inline_no_refcount
def _both_dead(cells: np.ndarray, slot: int, too_many: int) -> bool:
    first, second = load(cells, slot * LANES, LANES), load(cells, (slot + 1) * LANES, LANES)
    return not bits_of(minimum(first, second) < too_many)


@inline
def _started(cell: int) -> np.int64:
    """Turn a cell into 4 * differences, plus 1 if its start is flush."""
    return (np.int64(cell) & ~3) + (cell & 3 == _FLUSH)


@inline_no_refcount
def unpack(
    packed: Packed,
    partners: np.ndarray,
    word: int,
    margin: int,
    gathered: np.ndarray,
    letters: np.ndarray,
) -> None:
    """Spread one word of every partner over 16 vectors, one for each position."""
    for lane in range(LANES):
        # Spare lanes repeat the last partner, and so keep no diagonal alive.
        partner = np.uint64(partners[np.uint64(min(lane, len(partners) - 1))])
        place = min(
            packed.starts[partner] + word, packed.starts[partner + np.uint64(1)] - 1
        )
        gathered[lane] = packed.words[np.uint64(place)]
    words = load(gathered, 0, LANES)
    for position in range(0, WORD_LETTERS, 2):
        at = (margin + word * WORD_LETTERS + position) * LANES
        store(letters, at, words >> 4 * position)
        two = load(letters, at, LANES)
        store(letters, at, two & 15)
        store(letters, at + LANES, two >> 4 & 15)
