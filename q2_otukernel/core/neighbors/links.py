"""Which pairs are close, as a sparse matrix of bits.

Similar sequences have nearby rows, so a row keeps only its words of 64 columns that are
not empty. Among undenoised reads such a word holds dozens of pairs.

    row 5    word 0: 0110 ... 1    word 7: 1111 ... 0     close to 1, 2, 63, 448, ...
"""

import itertools
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount, trailing_zeros
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import bits_of, filled, load, store
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.hits import NO_MARKS, TILE, TILE_WORDS, Hits, Marks
from q2_otukernel.core.threads import map_blocks

# What a loop visits before it returns to Python, where Ctrl-C can stop it.
BLOCK_WORDS = 1 << 22
# Peak memory for a word: as one of ``Words``, and then in the graph.
BYTES_PER_WORD = 16 + 12
# The threads sort words in lots, each of which takes a count for every row.
_LEAST_IN_A_LOT, _MOST_LOTS = 1 << 20, 8


@typed_once
class Graph(NamedTuple):
    """Row r has the entries from ``offsets[r]`` to ``offsets[r + 1]``, in any order.

    Entry e links it to row ``64 * words[e] + b`` for each bit b of ``masks[e]``. Every pair
    is there both ways. Row r is feature ``features[r]``, and ``rows`` is the way back.
    """

    offsets: np.ndarray
    words: np.ndarray
    masks: np.ndarray
    degrees: np.ndarray
    features: np.ndarray
    rows: np.ndarray

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def pairs(self) -> int:
        return int(self.degrees.sum()) // 2

    def linked(self, rows: np.ndarray) -> np.ndarray:
        """Return those of the rows that have a neighbour."""
        return rows[self.degrees[rows] > 0]

    def within(self, groups: np.ndarray) -> "Graph":
        """Keep the pairs whose features are in one group."""
        kept = self._replace(masks=self.masks.copy(), degrees=self.degrees.copy())
        by_row = groups[self.features].astype(np.int64)
        for rows in blocks_of(self.offsets, np.arange(self.size)):
            _unlink_strangers(kept, by_row, rows)
        return kept


class Links(NamedTuple):
    """Which features are close, without their distances."""

    ids: np.ndarray
    graph: Graph


@typed_once
class Words(NamedTuple):
    """Entries of a graph, in any order."""

    rows: np.ndarray
    words: np.ndarray
    masks: np.ndarray


def blocks_of(offsets: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Cut a list of rows into pieces that take well under a second to visit."""
    if offsets[-1] <= BLOCK_WORDS:
        return iter([rows])
    block = np.cumsum(offsets[rows + 1] - offsets[rows]) // BLOCK_WORDS
    return iter(np.split(rows, np.flatnonzero(np.diff(block)) + 1))


@typed_once
class _Strip(NamedTuple):
    """The links of 64 rows, as a square of bits for each word of partners."""

    squares: np.ndarray
    rows: np.ndarray  # marks the rows of each square that are not empty
    used: np.ndarray  # lists the squares that are not


class Packer(threading.local):
    """Turns pairs among ``size`` rows into words, on any thread."""

    def __init__(self, size: int) -> None:
        words = size // 64 + 1
        self._strip = _Strip(
            squares=np.zeros((words, 64), np.int64),
            rows=np.zeros(words, np.uint64),
            used=np.empty(words + 1, np.uint32),
        )

    def words(self, hits: Hits, marks: Marks = NO_MARKS) -> Words:
        """Link each query with its marked and listed partners, but for negative ones."""
        strips = np.count_nonzero(np.diff(hits.queries >> 6)) + 1
        turned = min(TILE * len(marks.tiles), strips * self._strip.squares.size)
        most = 2 * len(hits.partners) + marks.masks.size + turned
        out = Words(*(np.empty(most, kind) for kind in (np.uint32, np.uint32, np.uint64)))
        count = _pack(hits, marks, self._strip, out)
        return Words(*(array[:count].copy() for array in out))


def graph_of(pieces: list[Words], features: np.ndarray) -> Graph:
    """Sort the pieces into a graph. Each lot of them has its own stretch of every row."""
    size, sizes = len(features), np.cumsum([0, *(len(piece.rows) for piece in pieces)])
    count = np.clip(sizes[-1] // _LEAST_IN_A_LOT, 1, _MOST_LOTS)
    lot_of = sizes[:-1] * count // (sizes[-1] + 1)
    ends, degrees = np.zeros((2, count, size), np.int64)

    def append(words: np.ndarray, masks: np.ndarray) -> None:
        def work(lot: int) -> None:
            for piece in itertools.compress(pieces, lot_of == lot):
                _append(piece, ends[lot], degrees[lot], words, masks)

        map_blocks(work, range(count))

    append(np.empty(0, np.uint32), np.empty(0, np.uint64))
    offsets = np.append(0, np.cumsum(ends.sum(axis=0)))
    ends[:] = offsets[:-1] + np.cumsum(ends, axis=0) - ends
    words, masks = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.uint64)
    append(words, masks)
    rows = np.empty(size, np.int64)
    rows[features] = np.arange(size)
    return Graph(
        offsets, words, masks, degrees.sum(axis=0), features.astype(np.int64), rows
    )


@inline
def entries_of(graph: Graph, row: int) -> range:
    return range(np.uint64(graph.offsets[row]), np.uint64(graph.offsets[row + 1]))


@inline
def lowest_row(word: int, mask: np.uint64) -> np.uint64:
    """Return the row that a mask's lowest bit stands for."""
    return np.uint64(64 * word) + trailing_zeros(mask)


@inline
def bit_of(row: int) -> np.uint64:
    return np.uint64(1) << np.uint64(row & 63)


@njit(_nrt=False)
def _pack(hits: Hits, marks: Marks, strip: _Strip, out: Words) -> int:
    """Gather 64 rows at a time, and write their squares by row and by column."""
    pair = entry = total = used = int(np.int64(0))
    for i, row in enumerate(hits.queries):
        for _ in range(hits.counts[i]):
            partner, pair = np.int64(hits.partners[np.uint64(pair)]), pair + 1
            if partner >= 0:
                used = _link(strip, used, row, partner >> 6, bit_of(partner))
        while entry < len(marks.queries) and marks.queries[entry] == row:
            for word in range(TILE_WORDS):
                first, mask = TILE_WORDS * marks.tiles[entry], marks.masks[entry, word]
                if mask:
                    used = _link(strip, used, row, first + word, mask)
            entry += 1
        if i + 1 == len(hits.queries) or hits.queries[i + 1] >> 6 != row >> 6:
            while used:
                used -= 1
                total = _write_square(strip, row >> 6, strip.used[used], out, total)
    return total


@inline_no_refcount
def _link(strip: _Strip, used: int, row: int, word: int, mask: np.uint64) -> int:
    """Add to a row's mask in one square; return the new count of ``used`` squares."""
    square = np.uint64(word)
    strip.used[np.uint64(used)], used = word, used + (strip.rows[square] == 0)
    strip.rows[square] |= bit_of(row)
    strip.squares[square, row & 63] |= np.int64(mask)
    return used


@inline_no_refcount
def _write_square(strip: _Strip, ours: int, theirs: int, out: Words, total: int) -> int:
    """Write and clear the links between two words of rows; return the new total."""
    rows, columns, at = strip.rows[theirs], np.uint64(0), np.uint64(total)
    while rows:
        mask = np.uint64(strip.squares[theirs, trailing_zeros(rows)])
        out.rows[at], out.words[at], out.masks[at] = lowest_row(ours, rows), theirs, mask
        rows, columns, at = rows & rows - np.uint64(1), columns | mask, at + np.uint64(1)
    square = load(strip.squares, (theirs, 0), 64)
    while columns:
        mask = bits_of(square << 63 - np.int64(trailing_zeros(columns)) < 0)
        out.rows[at], out.words[at], out.masks[at] = lowest_row(theirs, columns), ours, mask
        columns, at = columns & columns - np.uint64(1), at + np.uint64(1)
    store(strip.squares, (theirs, 0), filled(0, np.int64, 64))
    strip.rows[theirs] = 0
    return int(np.int64(at))


@njit
def _append(
    piece: Words,
    ends: np.ndarray,
    degrees: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Put each word at the end of its row; with no room for them, only count."""
    for i, row in enumerate(piece.rows):
        if len(words):
            end = np.uint64(ends[row])
            words[end], masks[end] = piece.words[i], piece.masks[i]
        else:
            degrees[row] += np.int64(popcount(piece.masks[i]))
        ends[row] += 1


@njit
def _unlink_strangers(graph: Graph, groups: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        for entry in entries_of(graph, row):
            mask = graph.masks[entry]
            while mask:
                neighbor = lowest_row(graph.words[entry], mask)
                if groups[neighbor] != groups[row]:
                    graph.masks[entry] ^= mask & -mask
                    graph.degrees[row] -= 1
                mask &= mask - np.uint64(1)
