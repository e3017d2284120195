"""A second sieve above the first, whose members are whole tiles.

A tile misses a word if all of its sequences do, so a tile that misses too many of a
query's words holds no partner. The words are longer, since 512 sequences hold most
short ones, and are hashed: a collision only lets a tile through. Among a million
reads, nine tiles in ten are never opened.
"""

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.sieve import TILE, Sieve, empty_sieve, grade_probes
from q2_otukernel.core.neighbors.word_index import WordIndex, words_of
from q2_otukernel.core.threads import map_blocks, spans

EXTRA_LETTERS = 5
# With fewer tiles than this, opening all of them is as quick.
_FEWEST_TILES = 100
_PROBES_PER_SHORT_WORD = 16


def tile_sieve(index: WordIndex) -> Sieve:
    """Index the tiles. A small index gets a sieve with no probes, which is not used."""
    count = len(index.order)
    tiles = -(-count // TILE)
    if tiles < _FEWEST_TILES:
        return empty_sieve(0, tiles)
    sieve = empty_sieve(_PROBES_PER_SHORT_WORD * 4**index.k, tiles)
    map_blocks(lambda span: _fill(index, sieve, *span), spans(count, 8 * TILE))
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
def _fill(index: WordIndex, sieve: Sieve, start: int, stop: int) -> None:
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
