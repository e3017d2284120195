"""Which reference sequences hold each word, as bits.

References are taken BLOCK at a time. A word has a row of BLOCK bits in each block
that holds it, and elsewhere shares a row of zeros. Neighbours in the reference
are related and hold much the same words, so most rows are never stored.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import aligned_zeros, convert, filled, load, mask_of, store
from q2_otukernel.core.sequences.kmers import words
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks, spans

BLOCK = 512


class WordIndex(NamedTuple):
    """``bits[row_of[b, word]]`` tells which references of block b hold the word."""

    k: int
    row_of: np.ndarray
    bits: np.ndarray

    @classmethod
    def of(cls, reference: Reference, k: int) -> "WordIndex":
        blocks = spans(len(reference), BLOCK)
        row_of = np.zeros((len(blocks), 4**k), np.uint32)
        codes, spare = reference.codes, np.diff(reference.offsets).max()
        bounds = [reference.offsets[start : stop + 1] for start, stop in blocks]

        # Two passes, so that the rows are written straight to their final places.
        def number(b: int) -> int:
            _mark_words(codes, bounds[b], k, np.empty(spare, np.int64), row_of[b])
            held = np.flatnonzero(row_of[b])
            row_of[b, held] = np.arange(1, len(held) + 1)
            return len(held) + 1

        starts = np.cumsum([0, *map_blocks(number, range(len(blocks)))])
        row_of += starts[:-1, None].astype(np.uint32)
        bits = aligned_zeros((starts[-1], BLOCK // 64), np.uint64)
        map_blocks(
            lambda b: _set_bits(
                codes, bounds[b], k, np.empty(spare, np.int64), row_of[b], bits
            ),
            range(len(blocks)),
            "Indexing words",
        )
        return cls(k, row_of, bits)

    def shared_words(self, reads: Words) -> np.ndarray:
        """Count, for each read and reference, the read's words that the reference holds."""
        shared = np.empty((len(reads), len(self.row_of) * BLOCK), np.uint16)
        _count_shared(self, reads.words, reads.offsets, shared)
        return shared


@njit
def _mark_words(
    codes: np.ndarray, bounds: np.ndarray, k: int, spare: np.ndarray, marks: np.ndarray
) -> None:
    for i in range(len(bounds) - 1):
        for j in range(words(codes[bounds[i] : bounds[i + 1]], k, spare)):
            marks[np.uint64(spare[j])] = 1


@njit
def _set_bits(
    codes: np.ndarray,
    bounds: np.ndarray,
    k: int,
    spare: np.ndarray,
    row_of: np.ndarray,
    bits: np.ndarray,
) -> None:
    for i in range(len(bounds) - 1):
        column, bit = np.uint64(i // 64), np.uint64(1) << np.uint64(i % 64)
        for j in range(words(codes[bounds[i] : bounds[i + 1]], k, spare)):
            bits[row_of[np.uint64(spare[j])], column] |= bit


@njit
def _count_shared(
    index: WordIndex, found: np.ndarray, offsets: np.ndarray, shared: np.ndarray
) -> None:
    rows = np.empty(255, np.uint32)  # as many as a byte can count
    # Block by block, so that each is fetched into the cache once for all the reads.
    for block, row_of in enumerate(index.row_of):
        for read in range(len(shared)):
            store(shared, (read, block * BLOCK), filled(0, np.uint16, BLOCK))
            for start in range(offsets[read], offsets[read + 1], len(rows)):
                some = found[start : min(start + len(rows), offsets[read + 1])]
                for j in range(len(some)):
                    rows[j] = row_of[np.uint32(some[j])]
                _add_rows(index.bits, rows[: len(some)], shared[read], block * BLOCK)


@inline
def _add_rows(bits: np.ndarray, rows: np.ndarray, shared: np.ndarray, first: int) -> None:
    a = b = c = d = e = f = g = h = filled(0, np.uint8, 64)
    for row in rows:
        a, b = a + _ones(bits[row, 0]), b + _ones(bits[row, 1])
        c, d = c + _ones(bits[row, 2]), d + _ones(bits[row, 3])
        e, f = e + _ones(bits[row, 4]), f + _ones(bits[row, 5])
        g, h = g + _ones(bits[row, 6]), h + _ones(bits[row, 7])
    for part, counts in enumerate((a, b, c, d, e, f, g, h)):
        at = first + 64 * part
        store(shared, at, load(shared, at, 64) + convert(counts, np.uint16))


@inline
def _ones(word: np.uint64) -> object:
    return convert(mask_of(word), np.uint8)


@inline
def add_holders(
    index: WordIndex, found: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Add to ``out``, for each word, the references in a span that hold it."""
    row_of, bits = index.row_of, index.bits
    while start < stop:
        width = min(stop - start, 64 - start % 64)
        mask = ~np.uint64(0) >> np.uint64(64 - width) << np.uint64(start % 64)
        block, column = np.uint64(start // BLOCK), np.uint64(start % BLOCK // 64)
        for j in range(len(found)):
            row = row_of[block, np.uint32(found[j])]
            out[j] += np.int64(popcount(bits[row, column] & mask))
        start += width
