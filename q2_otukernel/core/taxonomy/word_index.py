"""Which reference sequences hold each word, as bits.

References are taken BLOCK at a time. A word has a row of BLOCK bits in each block
that holds it, and elsewhere shares a row of zeros. Neighbours in the reference
are related and hold much the same words, so most rows are never stored.

A row is eight columns of 64 references. A column deals them to its four 16-bit quarters in
turn, so that sums come out in the references' order when 16 planes of bits are transposed.

    reference   0   1   2   3   4   5   6   7   8  ...
    bit         0  16  32  48   1  17  33  49   2
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import full_adder, popcount
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros, filled, load, store
from q2_otukernel.core.taxonomy.reference import Reference, require_room
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks

BLOCK = 512
_COLUMNS = BLOCK // 64  # of a row
_RUN = 16  # rows that are added at a time
_PLANES = 16  # the bits of a sum
# The bit of each reference of a column, and the bits of all those before each.
_BIT_OF = np.array([1 << place % 4 * 16 + place // 4 for place in range(64)], np.uint64)
_BITS_BEFORE = np.insert(np.cumsum(_BIT_OF), 0, 0)


class WordIndex(NamedTuple):
    """``bits[row_of[b, word]]`` tells which references of block b hold the word."""

    k: int
    row_of: np.ndarray
    bits: np.ndarray

    @classmethod
    def of(cls, reference: Reference, k: int) -> "WordIndex":
        blocks = -(-len(reference) // BLOCK)
        require_room(4 * blocks * 4**k + reference.offsets[-1], len(reference))
        row_of = np.zeros((blocks, 4**k), np.uint32)
        stretches, longest = _stretches(reference, k), np.diff(reference.offsets).max()
        # Where the stretches of each column of each block begin.
        bounds = np.searchsorted(stretches[:, 2], 64 * np.arange(blocks * _COLUMNS + 1))

        def mark(first: int, last: int, marks: np.ndarray) -> None:
            own = stretches[bounds[first] : bounds[last]]
            found = np.empty(longest + 8, np.uint32)
            _mark(reference.packed, own, k, found, marks)

        def number(block: int) -> int:
            marks = np.zeros(4**k, np.uint64)
            mark(block * _COLUMNS, (block + 1) * _COLUMNS, marks)
            held = np.flatnonzero(marks != 0)
            row_of[block, held] = np.arange(1, len(held) + 1)
            return len(held) + 1

        def fill(block: int) -> None:
            marks, held = np.zeros(4**k, np.uint64), np.flatnonzero(row_of[block] != 0)
            for column in range(_COLUMNS):
                mark(block * _COLUMNS + column, block * _COLUMNS + column + 1, marks)
                _move(marks, held, bits[starts[block] + 1 :], column)
            row_of[block] += np.uint32(starts[block])

        # Two passes, so that the rows are written straight to their final places.
        starts = np.cumsum([0, *map_blocks(number, range(blocks))])
        require_room(starts[-1] * BLOCK // 8, len(reference))
        bits = aligned_zeros((starts[-1], _COLUMNS), np.uint64)
        map_blocks(fill, range(blocks), "Indexing words")
        return cls(k, row_of, bits)

    def shared_words(self, reads: Words) -> np.ndarray:
        """Count, for each read and reference, the read's words that the reference holds."""
        shared = np.empty((len(reads), len(self.row_of) * BLOCK), np.uint16)
        distinct, rows = reads.numbered()
        # An empty last row fills each read's rows up to whole runs.
        bits = aligned_zeros(((len(distinct) + 1) * _COLUMNS,), np.uint64)
        padding = -reads.counts % _RUN
        rows = np.insert(rows, np.repeat(reads.offsets[1:], padding), len(distinct))
        offsets = reads.offsets + np.r_[0, np.cumsum(padding)]
        planes = aligned_zeros((_PLANES * _COLUMNS,), np.uint64)
        _count_shared(self, distinct, rows, offsets, bits, planes, shared.view(np.uint64))
        return shared


def _stretches(reference: Reference, k: int) -> np.ndarray:
    """List the start, stop and sequence of each run of k or more unambiguous bases."""
    starts = np.sort(np.r_[reference.offsets[:-1], reference.ambiguous + 1])
    stops = np.sort(np.r_[reference.offsets[1:], reference.ambiguous])
    owners = np.searchsorted(reference.offsets, starts, "right") - 1
    return np.stack([starts, stops, owners], axis=1)[stops - starts >= k]


@njit
def _mark(
    packed: np.ndarray, stretches: np.ndarray, k: int, found: np.ndarray, marks: np.ndarray
) -> None:
    """Set, in the mark of each word of the stretches, the bit of its sequence."""
    mask = (1 << 2 * k) - 1
    for i in range(len(stretches)):
        start, stop, bases = stretches[i, 0], stretches[i, 1], 0
        # Four words end in each packed byte.
        for byte in range((stop + 3) // 4 - start // 4):
            bases = bases << 8 | packed[np.uint64(start // 4 + byte)]
            for base in range(4):
                found[np.uint64(4 * byte + base)] = bases >> 6 - 2 * base & mask
        bit = _BIT_OF[stretches[i, 2] % 64]
        for end in range(np.uint64(start % 4 + k - 1), np.uint64(start % 4 + stop - start)):
            marks[found[end]] |= bit


@njit
def _move(marks: np.ndarray, held: np.ndarray, bits: np.ndarray, column: int) -> None:
    for row in range(len(held)):
        word = np.uint64(held[row])
        bits[row, np.uint64(column)], marks[word] = marks[word], 0


@njit
def _count_shared(
    index: WordIndex,
    distinct: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    bits: np.ndarray,
    planes: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Fill ``shared``, of which each element holds four references' counts."""
    row_of, stored = index.row_of, index.bits
    for block in range(len(row_of)):
        # Fetched in rising order and once for all the reads, which memory serves best.
        for row, word in enumerate(distinct):
            held = load(stored, (row_of[block, np.uint32(word)], 0), _COLUMNS)
            store(bits, row * _COLUMNS, held)
        for read in range(len(shared)):
            _add_rows(bits, rows, offsets[read], offsets[read + 1], planes)
            _transpose(planes, 8, 0x00FF00FF00FF00FF)
            _transpose(planes, 4, 0x0F0F0F0F0F0F0F0F)
            _transpose(planes, 2, 0x3333333333333333)
            _transpose(planes, 1, 0x5555555555555555)
            for column in range(_COLUMNS):
                first = (block * _COLUMNS + column) * _PLANES
                for plane in range(_PLANES):
                    shared[read, np.uint64(first + plane)] = planes[
                        plane * _COLUMNS + column
                    ]


@inline_no_refcount
def _add_rows(
    bits: np.ndarray, rows: np.ndarray, first: int, last: int, planes: np.ndarray
) -> None:
    """Add rows bit by bit, with Harley and Seal's carry-save adders.

    Plane p gets bit p of each reference's sum.
    """
    ones = twos = fours = eights = zero = filled(0, np.uint64, _COLUMNS)
    for plane in range(4, _PLANES):
        store(planes, plane * _COLUMNS, zero)
    depth = 4
    while last - first >> depth:
        depth += 1
    for start in range(first, last, _RUN):
        ones, twos, a = _add_four(bits, rows, start, ones, twos)
        ones, twos, b = _add_four(bits, rows, start + 4, ones, twos)
        fours, early = full_adder(fours, a, b)
        ones, twos, a = _add_four(bits, rows, start + 8, ones, twos)
        ones, twos, b = _add_four(bits, rows, start + 12, ones, twos)
        fours, late = full_adder(fours, a, b)
        eights, carry = full_adder(eights, early, late)
        for at in range(4 * _COLUMNS, depth * _COLUMNS, _COLUMNS):
            plane = load(planes, at, _COLUMNS)
            store(planes, at, plane ^ carry)
            carry &= plane
    for number, plane in enumerate((ones, twos, fours, eights)):
        store(planes, number * _COLUMNS, plane)


@inline_no_refcount
def _transpose(planes: np.ndarray, step: int, mask: int) -> None:
    """Take one of the four steps that move bit b of plane p to bit p of plane b."""
    for plane in range(_PLANES):
        if not plane & step:
            at, other = plane * _COLUMNS, (plane + step) * _COLUMNS
            low, high = load(planes, at, _COLUMNS), load(planes, other, _COLUMNS)
            swapped = (low >> step ^ high) & mask
            store(planes, at, low ^ swapped << step)
            store(planes, other, high ^ swapped)


@inline_no_refcount
def _add_four(
    bits: np.ndarray, rows: np.ndarray, start: int, ones: object, twos: object
) -> tuple:
    ones, a = full_adder(ones, _row(bits, rows, start), _row(bits, rows, start + 1))
    ones, b = full_adder(ones, _row(bits, rows, start + 2), _row(bits, rows, start + 3))
    twos, carry = full_adder(twos, a, b)
    return ones, twos, carry


@inline_no_refcount
def _row(bits: np.ndarray, rows: np.ndarray, place: int) -> object:
    return load(bits, np.int64(rows[np.uint64(place)]) * _COLUMNS, _COLUMNS)


@inline_no_refcount
def add_holders(
    index: WordIndex, found: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Add to ``out``, for each word, the references in a span that hold it."""
    row_of, bits = index.row_of, index.bits
    while start < stop:
        width = min(stop - start, 64 - start % 64)
        mask = _BITS_BEFORE[start % 64 + width] ^ _BITS_BEFORE[start % 64]
        block, column = np.uint64(start // BLOCK), np.uint64(start % BLOCK // 64)
        for j in range(np.uint64(len(found))):
            row = row_of[block, np.uint32(found[j])]
            out[j] += np.int64(popcount(bits[row, column] & mask))
        start += width
