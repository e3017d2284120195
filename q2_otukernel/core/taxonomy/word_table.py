"""A sparse table of integer weights: a row for each word, a column for each class.

A class is a run of reference sequences: a taxon, or a single one. The table is
cut into shards of WIDTH columns. Related classes share most of their words, so
in a shard a row is nearly empty or well filled, and a well-filled one is stored
whole, to be added as vectors.

For a Markov chain, the table has 4^(k-1) more rows, one for each word's prefix,
and a word weighs its own row plus its prefix's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import aligned_zeros, convert, load, store
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks, spans

WIDTH = 256
_WELL_FILLED = WIDTH // 8
STRIP = 64  # the columns that are added at once

# Turns the rows and counts of a shard's entries into their weights.
Weigh = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
        weigh: Weigh,
        *,
        distinct: bool = False,
        chain: bool = False,
    ) -> "WordTable":
        """Count the words of the classes that begin at ``starts``, and weigh the counts.

        If ``distinct``, a sequence counts a word once. A ``chain`` counts prefixes too.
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
            return _laid_out(rows, weigh(rows, counts), ends, height, prefixes)

        shards = map_blocks(build, spans(len(totals), WIDTH), "Counting words")
        return cls(shards, totals, squares)

    def sums(self, reads: Words, dtype: type) -> np.ndarray:
        """Add the weights of each read's words, for each class."""
        sums: np.ndarray = np.zeros((len(reads), len(self.shards) * WIDTH), dtype)
        for number, shard in enumerate(self.shards):
            out = sums.ravel()[number * WIDTH :]
            _sum_rows(shard, reads.words, reads.offsets, out, sums.shape[1], STRIP)
        return sums[:, : len(self.totals)]

    def strips(self, words: np.ndarray) -> Iterator[np.ndarray]:
        """Yield added words' rows in full, STRIP columns at a time, in a reused array."""
        strips = aligned_zeros((WIDTH // STRIP, len(words), STRIP), np.int32)
        each = np.arange(len(words) + 1)
        for number, shard in enumerate(self.shards):
            strips.fill(0)
            _sum_rows(shard, words, each, strips.ravel(), STRIP, len(words) * STRIP)
            yield from strips[: -((number * WIDTH - len(self.totals)) // STRIP)]


def _laid_out(
    rows: np.ndarray, weights: np.ndarray, ends: np.ndarray, height: int, prefixes: int
) -> Shard:
    lengths = np.bincount(rows[weights != 0], minlength=height)
    lengths[lengths >= _WELL_FILLED] = WIDTH
    pointers = np.zeros(height + 1, np.uint32)
    pointers[1:] = np.cumsum(lengths)
    size = pointers[-1]
    shard = Shard(pointers, np.zeros(size, np.uint8), np.zeros(size, np.int32), prefixes)
    _place(shard, rows, weights.astype(np.int32, copy=False), ends, pointers.copy())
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
def _sum_rows(
    shard: Shard,
    words: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    read_step: int,
    strip_step: int,
) -> None:
    """Add each read's rows to ``out``, in which reads and strips are these steps apart."""
    pointers, columns, weights, prefixes = shard
    for layer in range(1 + (prefixes > 0)):
        for read in range(len(offsets) - 1):
            first = read * read_step
            for place in range(np.uint64(offsets[read]), np.uint64(offsets[read + 1])):
                row = np.uint32(layer * prefixes + (words[place] >> 2 * layer))
                start, stop = pointers[row], pointers[row + np.uint32(1)]
                if stop - start == WIDTH:
                    for strip in range(WIDTH // STRIP):
                        at = first + strip * strip_step
                        added = convert(
                            load(weights, start + strip * STRIP, STRIP), out.dtype
                        )
                        store(out, at, load(out, at, STRIP) + added)
                else:
                    for entry in range(start, stop):
                        column = int(columns[entry])
                        at = first + column // STRIP * strip_step + column % STRIP
                        out[np.uint64(at)] += weights[entry]
