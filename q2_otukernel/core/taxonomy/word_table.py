"""A sparse table of integer weights: a row for each word, a column for each class.

A class is a run of reference sequences: a taxon, or a single one. The table is
cut into shards of WIDTH columns. Related classes share most of their words, so
in a shard a row is nearly empty or well filled, and a well-filled one is stored
whole, to be added as vectors.

For a Markov chain, the table has 4^(k-1) more rows, one for each word's prefix,
and a word weighs its own row plus its prefix's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import load, store
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks, spans, stream_blocks

WIDTH = 256
_WELL_FILLED = WIDTH // 8


class Shard(NamedTuple):
    """Row r is entries ``pointers[r]:pointers[r + 1]``; prefixes start at ``prefixes``."""

    pointers: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    prefixes: int


@dataclass(frozen=True, eq=False)
class WordTable:
    shards: list[Shard]
    # For each class: the sum of its words' counts, and of their squares.
    totals: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(
        cls,
        reference: Reference,
        starts: np.ndarray,
        k: int,
        *,
        distinct: bool = False,
        chain: bool = False,
        less: int = 0,
    ) -> "WordTable":
        """Count the words of the classes that begin at ``starts``.

        The weights are the counts, ``less`` some. If ``distinct``, a sequence counts a word
        once. A ``chain`` counts prefixes too.
        """
        prefixes = 4**k if chain else 0
        height = 4**k + prefixes // 4
        totals, squares = np.zeros((2, len(starts) - 1), np.int64)

        def build(span: tuple[int, int]) -> Shard:
            own = starts[span[0] : span[1] + 1]
            found = Words.of(reference, k, distinct=distinct, span=(own[0], own[-1]))
            bounds = found.offsets[own - own[0]]
            totals[slice(*span)] = np.diff(bounds)
            room = min(len(found.words) * (2 if chain else 1), height * WIDTH) + 1
            rows, counts = np.empty((2, room), np.int32)
            ends = np.zeros(len(own), np.int64)
            tally = np.zeros(height, np.int32)
            sums = squares[slice(*span)]
            _count(found.words, bounds, prefixes, tally, rows, counts, ends, sums)
            rows, counts = rows[: ends[-1]], counts[: ends[-1]]
            return _laid_out(rows, counts - less, ends, height, prefixes)

        shards = map_blocks(build, spans(len(totals), WIDTH), "Counting words")
        return cls(shards, totals, squares)

    def row_sums(self) -> np.ndarray:
        """Add up each row, over all classes."""

        def add(shard: Shard) -> np.ndarray:
            running = np.zeros(len(shard.weights) + 1, np.int32)
            np.cumsum(shard.weights, out=running[1:])  # may wrap, unlike its differences
            return np.diff(running[shard.pointers])

        return sum(stream_blocks(add, self.shards), np.zeros(1, np.int64))

    def take_logs(self, pseudo_counts: np.ndarray, unit: float) -> None:
        """Turn each count into log2(1 + count / its row's pseudo-count), in these units.

        A prefix's is negative, since its count is in the denominator.
        """
        of_one = np.rint(unit * np.log2(1 + 1 / pseudo_counts))
        map_blocks(
            lambda shard: _take_logs(shard, pseudo_counts, of_one, unit), self.shards
        )

    def sums(self, reads: Words) -> np.ndarray:
        """Add the weights of each read's words, for each class; not for a chain."""
        sums = np.zeros((len(reads), len(self.shards) * WIDTH), np.int32)
        for number, shard in enumerate(self.shards):
            _sum_rows(shard, reads.words, reads.offsets, sums, number * WIDTH)
        return sums[:, : len(self.totals)]


def _laid_out(
    rows: np.ndarray, weights: np.ndarray, ends: np.ndarray, height: int, prefixes: int
) -> Shard:
    lengths = np.bincount(rows[weights != 0], minlength=height)
    lengths[lengths >= _WELL_FILLED] = WIDTH
    pointers = np.zeros(height + 1, np.uint32)
    pointers[1:] = np.cumsum(lengths)
    size = pointers[-1]
    shard = Shard(pointers, np.zeros(size, np.uint8), np.zeros(size, np.int32), prefixes)
    _place(shard, rows, weights, ends, pointers.copy())
    return shard


@njit
def _count(
    words: np.ndarray,
    bounds: np.ndarray,
    prefixes: int,
    tally: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
    squares: np.ndarray,
) -> None:
    """List each class's rows and counts; ``ends`` bounds the classes' entries."""
    size = 0
    for column in range(len(bounds) - 1):
        for layer in range(1 + (prefixes > 0)):
            for word in words[bounds[column] : bounds[column + 1]]:
                row = np.uint32(layer * prefixes + (word >> 2 * layer))
                rows[np.uint64(size)] = row
                size += tally[row] == 0
                tally[row] += 1
        square = 0
        for entry in range(np.uint64(ends[column]), np.uint64(size)):
            row = np.uint32(rows[entry])
            counts[entry] = tally[row]
            square += tally[row] * tally[row]
            tally[row] = 0
        ends[column + 1], squares[column] = size, square


@njit
def _place(
    shard: Shard, rows: np.ndarray, weights: np.ndarray, ends: np.ndarray, free: np.ndarray
) -> None:
    pointers, columns, placed, _ = shard
    for column in range(len(ends) - 1):
        for entry in range(np.uint64(ends[column]), np.uint64(ends[column + 1])):
            if weights[entry] == 0:
                continue
            row = np.uint32(rows[entry])
            whole = pointers[row + np.uint32(1)] - pointers[row] == WIDTH
            slot = np.uint32(free[row] + whole * column)
            free[row] += 1 - whole
            columns[slot], placed[slot] = column, weights[entry]


@njit
def _take_logs(
    shard: Shard,
    pseudo_counts: np.ndarray,
    of_one: np.ndarray,
    unit: float,
) -> None:
    pointers, _, weights, prefixes = shard
    for row in range(len(pseudo_counts)):
        sign = -1 if 0 < prefixes <= row else 1
        for entry in range(pointers[row], pointers[row + 1]):
            count = weights[entry]
            if count > 1:
                weights[entry] = sign * np.rint(
                    unit * np.log2(1 + count / pseudo_counts[row])
                )
            else:
                weights[entry] = sign * count * of_one[row]


@njit
def _sum_rows(
    shard: Shard, words: np.ndarray, offsets: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Add each read's rows to the columns of ``out`` from ``first`` on."""
    pointers, columns, weights, _ = shard
    for read in range(len(out)):
        for place in range(np.uint64(offsets[read]), np.uint64(offsets[read + 1])):
            row = np.uint32(words[place])
            start, stop = pointers[row], pointers[row + np.uint32(1)]
            if stop - start == WIDTH:
                sums = load(out, (read, first), WIDTH) + load(weights, start, WIDTH)
                store(out, (read, first), sums)
            else:
                for entry in range(start, stop):
                    out[read, np.uint64(first + columns[entry])] += weights[entry]
