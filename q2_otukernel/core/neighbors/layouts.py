"""Prove most pairs of undenoised reads close, without aligning them.

Each read is aligned once, to its crowd's pivot, and laid out in that pivot's columns. Two
layouts then make an alignment of their own:

    pivot    A C G T T A C
    read 1   A C - T T A C
    read 2   A C - T T G C     they differ in one column, and share the deletion

Its differences are at least those of the best alignment, whatever the pivots were, so the
pivots change only the time. They are counted as slices, for a batch of 256 partners at
once. A batch keeps its counts for the last query that met it. The next is usually of the
same crowd, and only the few columns in which the two queries differ are counted again.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    filled,
    load,
    set_bits,
    store,
    summed,
)
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.edits import sure_limit
from q2_otukernel.core.neighbors.hits import TILE, TILE_WORDS, Marks
from q2_otukernel.core.neighbors.slices import BATCH, LETTERS, PLANES, WORDS, add
from q2_otukernel.core.neighbors.word_index import WordIndex, codes_of
from q2_otukernel.core.threads import map_blocks, spans

# A column is a byte: its letter's code in the low half, and in the high half that of a
# letter inserted before it. These codes mean no letter, and that the read has ended.
_NOTHING, _ENDED = LETTERS, LETTERS + 1
_HALF = 4
# Set in a half where whatever a partner has is part of its overhang, and costs no more.
_IGNORED = 1 << PLANES
_BLANK = (_NOTHING | _IGNORED) << _HALF | _ENDED | _IGNORED
# An alignment keeps this many diagonals on each side of the one that has come furthest.
_BAND = 16
_UNREACHED = -(1 << 20)
# Fewer candidates than this in a batch are as quickly aligned.
_FEWEST_CANDIDATES = 3


@typed_once
class Layouts(NamedTuple):
    """The rows' layouts, by row and as slices."""

    columns: np.ndarray  # by row; the last is blank
    slices: np.ndarray  # by batch, column, half and bit of the code
    # The letters that have no place, such as the second of two that are inserted.
    spilled: np.ndarray


@typed_once
class Tallies(NamedTuple):
    """One thread's counts of each batch's differences from row ``queries[batch]``."""

    queries: np.ndarray
    differences: np.ndarray


def lay_out(index: WordIndex, pivots: np.ndarray, limit: int) -> Layouts:
    """Align each row to its pivot, unless that takes far more edits than the ``limit``."""
    most = 2 * limit + 4
    lengths, batches = index.packed.lengths, -(-len(pivots) // TILE) * TILE // BATCH
    # A few very long reads must not set the size of all.
    longest = min(lengths[-1], 2 * lengths[len(lengths) // 2])
    width = (longest + _BAND) // 64 * 64 + 64
    layouts = Layouts(
        columns=np.full((batches * BATCH + 1, width), _BLANK, np.uint8),
        slices=aligned_zeros((batches, width, 2, PLANES * WORDS), np.uint64),
        spilled=np.zeros(batches * BATCH, np.int64),
    )
    map_blocks(
        lambda span: _fill(index, pivots, most, layouts, *span),
        spans(len(pivots), 4 * TILE),
    )
    return layouts


def new_tallies(layouts: Layouts) -> Tallies:
    """Start from the blank row, from which a partner differs by its spilled letters."""
    spilled = layouts.spilled.reshape(-1, 1, BATCH)
    bits = np.arange(int(2 * layouts.columns.shape[1] + spilled.max()).bit_length())
    slices = np.packbits(spilled & 1 << bits[:, None] != 0, bitorder="little")
    differences = aligned_zeros((len(spilled), len(bits) * WORDS), np.uint64)
    differences[:] = slices.view(np.uint64).reshape(differences.shape)
    return Tallies(np.full(len(spilled), spilled.size), differences)


@njit
def _fill(
    index: WordIndex, pivots: np.ndarray, most: int, layouts: Layouts, first: int, stop: int
) -> None:
    """Lay out the rows of some whole batches."""
    columns, slices, spilled = layouts
    width = columns.shape[1]
    # By edits, and by how far the pivot is ahead: the letters of the read that are used.
    reaches = np.empty((most + 2, 2 * most + 7), np.int32)
    turned = np.empty((width, 64), np.uint8)
    for row in range(first, stop):
        whole = codes_of(index, row)
        read = whole[: width - 1]
        edits, shift = _reach_an_end(read, codes_of(index, pivots[row]), most, reaches)
        if edits > most or len(read) + shift >= width:
            edits = shift = 0  # it keeps its own columns
        lost = _place(read, edits, shift, reaches, columns[row])
        spilled[row] = lost + len(whole) - len(read)

        for column in range(width):
            turned[column, row & 63] = columns[row, column]
        if row & 63 == 63 or row + 1 == stop:
            batch, word = row // BATCH, row % BATCH // 64
            for column in range(width):
                for plane in range(2 * PLANES):
                    half, bit = plane // PLANES, plane % PLANES
                    held = load(turned, (column, 0), 64) & 1 << _HALF * half + bit
                    slices[batch, column, half, WORDS * bit + word] = bits_of(held != 0)


@inline_no_refcount
def _reach_an_end(
    read: np.ndarray, pivot: np.ndarray, most: int, reaches: np.ndarray
) -> tuple[int, int]:
    """Return the edits and the diagonal with which either sequence first ends.

    This is Landau and Vishkin's method, in a band. The reaches of e edits are in row e + 1.
    """
    low = high = 0
    for edits in range(most + 1):
        furthest, best = -1, 0
        for shift in range(low, high + 1):
            slot, at = most + 3 + shift, 0
            if edits:
                at = max(reaches[edits, slot], reaches[edits, slot + 1]) + 1
                at = max(at, reaches[edits, slot - 1])
            end = min(len(read), len(pivot) - shift)
            while at < end and read[np.uint64(at)] == pivot[np.uint64(at + shift)]:
                at += 1
            reaches[edits + 1, slot] = at
            if at >= end:
                return edits, shift
            if 2 * at + shift > furthest:
                furthest, best = 2 * at + shift, shift
        for beyond in range(1, 3):
            reaches[edits + 1, most + 3 + low - beyond] = _UNREACHED
            reaches[edits + 1, most + 3 + high + beyond] = _UNREACHED
        low, high = max(low - 1, best - _BAND), min(high + 1, best + _BAND)
    return most + 1, 0


@inline_no_refcount
def _place(
    read: np.ndarray, edits: int, shift: int, reaches: np.ndarray, columns: np.ndarray
) -> int:
    """Walk an alignment back, and write its columns; count the letters that spill."""
    last, end, spilled = len(read) + shift, len(read), 0
    for column in range(last):
        columns[column] = _NOTHING << _HALF | _NOTHING
    columns[last] = _BLANK ^ _IGNORED
    while True:
        # The letters after an edit lie ``shift`` columns on.
        start = 0
        slot = reaches.shape[1] // 2 + shift
        is_deletion = False
        is_insertion = False
        if edits:
            changed, deleted = reaches[edits, slot] + 1, reaches[edits, slot - 1]
            start = max(changed, deleted, reaches[edits, slot + 1] + 1)
            is_deletion = start != changed and start == deleted
            is_insertion = start != changed and start != deleted
            start -= start == changed
        for place in range(start, end):
            columns[np.uint64(place + shift)] ^= read[np.uint64(place)] ^ _NOTHING
        if not edits:
            return spilled
        if is_insertion:
            # It belongs to the next column, which may be taken or past the end.
            if columns[start + shift] >> _HALF == _NOTHING:
                columns[start + shift] ^= (read[start - 1] ^ _NOTHING) << _HALF
            else:
                spilled += 1
        edits, end = edits - 1, start - is_insertion
        shift += int(is_insertion) - int(is_deletion)


@njit(_nrt=False)
def settle(
    layouts: Layouts,
    tallies: Tallies,
    lengths: np.ndarray,
    cutoff: float,
    candidates: Marks,
    close: np.ndarray,
) -> None:
    """Move the marks of the pairs that layouts prove close to the masks ``close``."""
    bits = tallies.differences.shape[1] // WORDS
    for entry in range(len(candidates.queries)):
        query = candidates.queries[entry]
        allowed = sure_limit(lengths[query], cutoff) - layouts.spilled[query]
        for word in range(0, TILE_WORDS, WORDS):
            marked = load(candidates.masks, (entry, word), WORDS)
            too_many = filled(-1, np.uint64, WORDS)
            if summed(set_bits(marked)) >= _FEWEST_CANDIDATES and allowed >= 0:
                batch = (TILE_WORDS * candidates.tiles[entry] + word) // WORDS
                _recount(layouts, tallies, batch, query, bits)
                too_many = filled(0, np.uint64, WORDS)
                for bit in range(bits):
                    held = load(tallies.differences, (batch, WORDS * bit), WORDS)
                    too_many = (
                        held & too_many | (held | too_many) & (allowed >> bit & 1) - 1
                    )
            store(close, (entry, word), marked & ~too_many)
            store(candidates.masks, (entry, word), marked & too_many)


@inline_no_refcount
def _recount(layouts: Layouts, tallies: Tallies, batch: int, query: int, bits: int) -> None:
    """Bring a batch's differences from its last query to this one."""
    columns, last = layouts.columns, tallies.queries[batch]
    for first in range(0, columns.shape[1], 64):
        changes = load(columns, (query, first), 64) ^ load(columns, (last, first), 64)
        for half in range(2):
            changed = bits_of(changes & (1 << _HALF) - 1 << _HALF * half != 0)
            while changed:
                column = first + np.int64(trailing_zeros(changed))
                before = _unequal(layouts, batch, column, half, last)
                now = _unequal(layouts, batch, column, half, np.int64(query))
                add(tallies.differences[batch], bits, before ^ now, before)
                changed &= changed - np.uint64(1)
    tallies.queries[batch] = query


@inline_no_refcount
def _unequal(layouts: Layouts, batch: int, column: int, half: int, row: int) -> Any:
    """Mark the partners that differ from a row in one half of a column."""
    code = layouts.columns[np.uint64(row), np.uint64(column)] >> _HALF * half
    differ = filled(0, np.uint64, WORDS)
    for bit in range(PLANES):
        held = load(layouts.slices, (batch, column, half, WORDS * bit), WORDS)
        differ |= held ^ -(code >> bit & 1)
    return differ & (code >> PLANES & 1) - 1
