"""Which pairs are close, as a sparse matrix of bits.

Similar sequences have nearby rows, so a row keeps only its words of 64 columns that are
not empty. Among undenoised reads such a word holds dozens of pairs.

    row 5    word 0: 0110 ... 1    word 7: 1111 ... 0     close to 1, 2, 63, 448, ...
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount, trailing_zeros
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.dispatch import typed_once

# What a loop visits before it returns to Python, where Ctrl-C can stop it.
BLOCK_WORDS = 1 << 22
# Peak memory for a word: as one of ``Words``, and then in the graph.
BYTES_PER_WORD = 16 + 12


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


class Packer(threading.local):
    """Turns lists of partners among ``size`` rows into words, on any thread."""

    def __init__(self, size: int) -> None:
        self._columns = np.zeros(size, np.uint64)
        self._touched = np.empty(size + 1, np.uint32)

    def words(self, rows: np.ndarray, counts: np.ndarray, partners: np.ndarray) -> Words:
        """Link each row with its count of the partners, but for negative ones."""
        most = 2 * len(partners) + 1
        out = Words(*(np.empty(most, kind) for kind in (np.uint32, np.uint32, np.uint64)))
        count = _pack(rows, counts, partners, self._columns, self._touched, out)
        return Words(*(array[:count].copy() for array in out))


def graph_of(pieces: list[Words], features: np.ndarray) -> Graph:
    """Sort the pieces into a graph, and empty their list."""
    offsets, degrees = (
        np.zeros(len(features) + 1, np.int64),
        np.zeros(len(features), np.int64),
    )
    rows = np.empty_like(degrees)
    rows[features] = np.arange(len(features))
    nothing = np.empty(0, np.uint32), np.empty(0, np.uint64)
    graph = Graph(offsets, *nothing, degrees, features.astype(np.int64), rows)
    for piece in pieces:
        _append(piece, offsets[1:], graph)
    total = np.cumsum(offsets, out=offsets)[-1]
    graph = graph._replace(
        words=np.empty(total, np.uint32), masks=np.empty(total, np.uint64)
    )
    ends = offsets[:-1].copy()
    while pieces:
        _append(pieces.pop(), ends, graph)
    return graph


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


@njit
def _pack(
    rows: np.ndarray,
    counts: np.ndarray,
    partners: np.ndarray,
    columns: np.ndarray,
    touched: np.ndarray,
    out: Words,
) -> int:
    """Write a row's words as they fill, and its partners' after each 64 rows."""
    one = np.uint64(1)
    pair = total = waiting = np.uint64(0)
    for i, row in enumerate(rows):
        word, mask = -1, np.uint64(0)
        for _ in range(counts[i]):
            partner, pair = partners[pair], pair + one
            if partner < 0:
                continue
            total += np.uint64(partner >> 6 != word)
            mask = (mask if partner >> 6 == word else np.uint64(0)) | bit_of(partner)
            word, last = partner >> 6, total - one
            out.rows[last], out.words[last], out.masks[last] = row, word, mask
            touched[waiting] = partner
            waiting += np.uint64(columns[np.uint32(partner)] == 0)
            columns[np.uint32(partner)] |= bit_of(row)
        if i + 1 == len(rows) or rows[i + 1] >> 6 != row >> 6:
            for place in range(waiting):
                column = touched[place]
                out.rows[total], out.words[total] = column, row >> 6
                out.masks[total], columns[column] = columns[column], 0
                total += one
            waiting = np.uint64(0)
    return int(np.int64(total))


@njit
def _append(piece: Words, ends: np.ndarray, graph: Graph) -> None:
    """Put each word at the end of its row; in a graph with no room, only count."""
    for i, row in enumerate(piece.rows):
        if len(graph.words):
            end = np.uint64(ends[row])
            graph.words[end], graph.masks[end] = piece.words[i], piece.masks[i]
        else:
            graph.degrees[row] += np.int64(popcount(piece.masks[i]))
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
