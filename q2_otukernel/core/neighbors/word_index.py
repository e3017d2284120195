"""Unaligned sequences, ordered and packed, with two sieves whose probes are words.

The members of the first are sequences, and those of the second are whole tiles. A tile
misses a word if all of its sequences do, so a tile that misses too many of a query's
words holds no partner. Its words are longer, since 512 sequences hold most short ones,
and are hashed: a collision only lets a tile through. Among a million reads, nine tiles
in ten are never opened.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, load
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.graph import ROUNDING
from q2_otukernel.core.neighbors.sieve import LANES, TILE, Sieve, empty_sieve, grade_probes
from q2_otukernel.core.neighbors.slices import PLANES, Packed
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words_at
from q2_otukernel.core.threads import map_blocks, spans

EXTRA_LETTERS = 5
# With fewer tiles than this, opening all of them is as quick.
_FEWEST_TILES = 100
_PROBES_PER_SHORT_WORD = 16


@typed_once
class WordIndex(NamedTuple):
    """Row r is sequence ``order[r]``: by length, then alphabetically.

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
    return ((8 * int(np.median(sequences.lengths)) - 1).bit_length() + 1) // 2


def index_words(sequences: Sequences, k: int, min_coverage: float) -> WordIndex:
    """Index the words of ``k`` letters that each sequence lacks."""
    texts = sequences.texts()
    alphabetical = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int32)
    order = alphabetical[np.argsort(sequences.lengths[alphabetical], kind="stable")]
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
    k, packed, sieve = index.k, index.packed, index.sieve
    misses, stride = sieve.misses, sieve.stride
    words = np.empty(packed.lengths[stop - 1], np.int64)
    held = np.empty((len(sieve.grades), LANES), np.uint8)
    chunk_codes = np.zeros(64, np.uint8)
    for first in range(start, stop, TILE):
        held[:] = 0
        size = min(TILE, stop - first)
        for place in range(size):
            row = first + place
            letters = codes_of(index, row)
            for chunk in range(len(letters) // 64 + 1):
                for i in range(min(64, len(letters) - 64 * chunk)):
                    chunk_codes[i] = letters[np.uint64(64 * chunk + i)]
                for plane in range(PLANES):
                    bits = bits_of(load(chunk_codes, 0, 64) & 1 << plane != 0)
                    packed.words[packed.starts[row] + PLANES * chunk + plane] = bits
            for word in words[: words_at(letters, k, words)]:
                if word >= 0:
                    held[word, place >> 3] |= 1 << (place & 7)
        for word in range(len(held)):
            at = word * stride + first // 8
            for byte in range((size + 7) // 8):
                misses[np.uint64(at + byte)] = ~held[word, byte]
            if size % 8:
                misses[at + size // 8] &= (1 << size % 8) - 1


def tile_sieve(index: WordIndex) -> Sieve:
    """Index the tiles. A small index gets a sieve with no probes, which is not used."""
    count = len(index.order)
    tiles = -(-count // TILE)
    if tiles < _FEWEST_TILES:
        return empty_sieve(0, tiles)
    sieve = empty_sieve(_PROBES_PER_SHORT_WORD * 4**index.k, tiles)
    map_blocks(lambda span: _fill_tiles(index, sieve, *span), spans(count, 8 * TILE))
    grade_probes(sieve, tiles)
    return sieve


@inline
def long_words_of(index: WordIndex, sieve: Sieve, row: int, out: np.ndarray) -> np.ndarray:
    """Return the probe at each position of a row, negative where it is ambiguous."""
    words = words_of(index, row, index.k + EXTRA_LETTERS, out)
    for position, word in enumerate(words):
        if word >= 0:
            words[position] = np.int64(mix(word)) & len(sieve.grades) - 1
    return words


@njit
def _fill_tiles(index: WordIndex, sieve: Sieve, start: int, stop: int) -> None:
    """Mark the probes that each of up to eight tiles lacks: one byte of every row."""
    words = np.empty(index.packed.lengths[stop - 1], np.int64)
    missed = np.full(
        len(sieve.grades), (1 << (stop - start + TILE - 1) // TILE) - 1, np.uint8
    )
    for row in range(start, stop):
        others = ~(1 << (row - start) // TILE)
        for probe in long_words_of(index, sieve, row, words):
            if probe >= 0:
                missed[probe] &= others
    for probe, byte in enumerate(missed):
        sieve.misses[probe * sieve.stride + start // (8 * TILE)] = byte
