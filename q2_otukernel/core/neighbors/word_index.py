"""Unaligned sequences, ordered and packed, with two sieves whose probes are words.

The members of the first are sequences, and those of the second are whole tiles. A tile
misses a word if all of its sequences do, so a tile that misses too many of a query's
words holds no partner. Its words are longer, since 512 sequences hold most short ones,
and are hashed: a collision only lets a tile through. Among a million reads, nine tiles
in ten are never opened.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import below
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, load
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.graph import ROUNDING
from q2_otukernel.core.neighbors.hits import TILE, TILE_WORDS
from q2_otukernel.core.neighbors.sieve import Sieve, empty_sieve, grade_probes
from q2_otukernel.core.neighbors.slices import PLANES, Packed
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words_at
from q2_otukernel.core.threads import map_blocks, spans

_SHORTEST_WORD = 5
# The words of tiles are so much longer.
EXTRA_LETTERS = 5
# With fewer tiles than this, opening all of them is as quick.
_FEWEST_TILES = 300
_PROBES_PER_SHORT_WORD = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@typed_once
class WordIndex(NamedTuple):
    """Row r is sequence ``order[r]``: by length, with similar ones together.

    It covers enough of the rows before ``stops[r]`` to be compared with them.
    """

    codes: np.ndarray
    offsets: np.ndarray
    order: np.ndarray
    stops: np.ndarray
    k: int
    packed: Packed
    sieve: Sieve


def word_length(sequences: Sequences) -> int:
    """Return the k at which a typical sequence holds at most an eighth of all words."""
    bits = (8 * int(np.median(sequences.lengths)) - 1).bit_length()
    return max((bits + 1) // 2, _SHORTEST_WORD)


@inline
def end_margin(limit: int, k: int) -> int:
    """Return the letters at each end of a query in which no word counts.

    A query may overhang an equally long partner by limit - 1 letters, at the cost of one
    difference. Inside this margin, that spoils only one word.
    """
    return max(limit - 1 - k, 0)


def index_words(
    sequences: Sequences, k: int, min_coverage: float, order: np.ndarray | None = None
) -> WordIndex:
    """Index the words of ``k`` letters that each sequence lacks.

    Sequences of one length are put in the given ``order``, or else alphabetically.
    """
    if order is None:
        texts = sequences.texts()
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int32)
    order = order[np.argsort(sequences.lengths[order], kind="stable")]
    lengths = sequences.lengths[order]
    stops = np.searchsorted(lengths * min_coverage, lengths + ROUNDING, "right")
    starts = np.concatenate([[0], np.cumsum(PLANES * (lengths // 64 + 1))])
    packed = Packed(
        np.zeros(starts[-1] + PLANES * (lengths[-1] // 32 + 3), np.uint64), starts, lengths
    )
    sieve = empty_sieve(4**k, len(order))
    index = WordIndex(sequences.codes, sequences.offsets, order, stops, k, packed, sieve)
    map_blocks(lambda span: _fill(index, *span), spans(len(order), 8 * TILE))
    grade_probes(sieve, len(order))
    return index


@inline
def codes_of(index: WordIndex, row: int) -> np.ndarray:
    sequence = index.order[row]
    return index.codes[index.offsets[sequence] : index.offsets[sequence + 1]]


@inline
def words_of(index: WordIndex, row: int, k: int, out: np.ndarray) -> np.ndarray:
    """Return the word at each position of a row, negative where it is ambiguous."""
    return out[: words_at(codes_of(index, row), k, out)]


@njit
def _fill(index: WordIndex, start: int, stop: int) -> None:
    """Pack the rows of some whole tiles, and mark the words that each lacks."""
    packed, sieve = index.packed, index.sieve
    misses, probes = sieve.misses.view(np.uint64), len(sieve.grades)
    words = np.empty(packed.lengths[stop - 1], np.int64)
    # The first column takes the ambiguous words.
    held = np.empty((TILE_WORDS, probes + 1), np.uint64)
    chunk_codes = np.zeros(64, np.uint8)
    for first in range(start, stop, TILE):
        held[:] = 0
        for row in range(first, min(first + TILE, stop)):
            letters = codes_of(index, row)
            for chunk in range(len(letters) // 64 + 1):
                for i in range(min(64, len(letters) - 64 * chunk)):
                    chunk_codes[i] = letters[np.uint64(64 * chunk + i)]
                for plane in range(PLANES):
                    bits = bits_of(load(chunk_codes, 0, 64) & 1 << plane != 0)
                    packed.words[packed.starts[row] + PLANES * chunk + plane] = bits
            part, bit = np.uint64(row - first >> 6), np.uint64(1 << row % 64)
            for place in range(words_at(letters, index.k, words)):
                held[part, np.uint64(words[place] + 1)] |= bit
        for probe in range(probes):
            at = np.uint64(probe * (sieve.stride // 8) + first // 64)
            for word in range(TILE_WORDS):
                lacking = ~held[word, np.uint64(probe + 1)] & below(
                    stop - first - 64 * word
                )
                misses[at + np.uint64(word)] = lacking


def tile_sieve(index: WordIndex) -> Sieve | None:
    """Index the tiles, unless they are few."""
    count = len(index.order)
    tiles = -(-count // TILE)
    if tiles < _FEWEST_TILES:
        return None
    sieve = empty_sieve(_PROBES_PER_SHORT_WORD * 4**index.k, tiles)
    map_blocks(lambda span: _fill_tiles(index, sieve, *span), spans(count, 8 * TILE))
    grade_probes(sieve, tiles)
    return sieve


@inline
def probes_of(index: WordIndex, sieve: Sieve, row: int, k: int, out: np.ndarray) -> int:
    """Write the probe at each position of a row, negative if ambiguous; count them."""
    count = words_at(codes_of(index, row), k, out)
    for place in range(count if k > index.k else 0):
        # Knuth's hash: these bits of the product depend on every letter.
        hashed = np.int64(np.uint64(out[place]) * _GOLDEN >> np.uint64(32))
        out[place] = hashed & len(sieve.grades) - 1 if out[place] >= 0 else -1
    return count


@njit
def _fill_tiles(index: WordIndex, sieve: Sieve, start: int, stop: int) -> None:
    """Mark the probes that each of up to eight tiles lacks: one byte of every row."""
    words = np.empty(index.packed.lengths[stop - 1], np.int64)
    missed = np.full(
        len(sieve.grades), (1 << (stop - start + TILE - 1) // TILE) - 1, np.uint8
    )
    for row in range(start, stop):
        others = ~(1 << (row - start) // TILE)
        for probe in words[: probes_of(index, sieve, row, index.k + EXTRA_LETTERS, words)]:
            if probe >= 0:
                missed[probe] &= others
    for probe, byte in enumerate(missed):
        sieve.misses[probe * sieve.stride + start // (8 * TILE)] = byte
