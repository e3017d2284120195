"""Bootstrap samples of a read's words (Wang et al. 2007).

Each sample draws an eighth of the words, with replacement, and is classified
against every taxon. A tie is drawn at random. All draws follow from the seed and
the read's words, so nothing else in the file changes a read's result.
"""

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    convert,
    filled,
    largest,
    load,
    store,
    where,
)
from q2_otukernel.core.taxonomy.word_table import WIDTH, Shard, WordTable, add_word
from q2_otukernel.core.taxonomy.words import Words

SAMPLES = 100
# A table's weights are logarithms below 64, in units of 2^-24. Samples are scored
# in units of 2^-5, so that the sum of _RUN weights fits in 16 bits.
FRACTION_BITS = 24
_SHIFT, _RUN = 19, 16
_UNIT = 2.0 ** (FRACTION_BITS - _SHIFT)
_LEAST_DRAWS = 5
_NEVER = -(2**30)


def sample_winners(
    table: WordTable,
    reads: Words,
    taxon_terms: np.ndarray,
    log_priors: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Return the taxon that wins each sample of each read."""
    counts = reads.counts
    draws = np.where(counts > 0, np.maximum(counts // 8, _LEAST_DRAWS), 0)
    starts = np.concatenate([[0], np.cumsum(draws * SAMPLES)])
    picks = np.empty(starts[-1], np.uint16)
    salts = np.empty((len(reads), SAMPLES), np.uint32)
    _draw(reads.words, reads.offsets, seed, starts, picks, salts)

    # The best of each sample so far: its score above the lot that it drew.
    best = np.full((len(reads), SAMPLES), _NEVER << 32, np.int64)
    winners = np.zeros((len(reads), SAMPLES), np.int64)
    places = np.arange(WIDTH, dtype=np.uint32)
    tile = aligned_zeros((counts.max(initial=0), WIDTH), np.int16)
    width = len(table.shards) * WIDTH
    lots = np.random.RandomState(0).randint(2**32, size=width, dtype=np.uint32)
    sizes, size_of = np.unique(draws, return_inverse=True)
    bases = np.full((len(sizes), width), _NEVER, np.int32)
    bases[:, : len(taxon_terms)] = np.rint(
        _UNIT * (sizes[:, None] * taxon_terms + log_priors)
    )
    for number, shard in enumerate(table.shards):
        _contest(
            shard,
            number * WIDTH,
            (reads.words, reads.offsets),
            (starts, picks, salts, lots, places),
            (bases, size_of),
            tile,
            best,
            winners,
        )
    return winners


@njit
def _draw(
    words: np.ndarray,
    offsets: np.ndarray,
    seed: int,
    starts: np.ndarray,
    picks: np.ndarray,
    salts: np.ndarray,
) -> None:
    for read in range(len(offsets) - 1):
        own = words[offsets[read] : offsets[read + 1]]
        key = mix(seed)
        for word in own:
            key = mix(key ^ np.uint64(word))
        drawn = picks[starts[read] : starts[read + 1]]
        for i in range(len(drawn)):
            fraction = mix(key + np.uint64(i)) >> np.uint64(32)
            drawn[i] = fraction * np.uint64(len(own)) >> np.uint64(32)
        for sample in range(SAMPLES):
            salts[read, sample] = mix(key - np.uint64(sample + 1))


@njit
def _contest(
    shard: Shard,
    first: int,
    reads: tuple[np.ndarray, np.ndarray],
    chance: tuple[np.ndarray, ...],
    base_scores: tuple[np.ndarray, np.ndarray],
    tile: np.ndarray,
    best: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Let the taxa of one shard, from ``first`` on, compete for every sample."""
    words, offsets = reads
    starts, picks, salts, lots, places = chance
    bases, base_of = base_scores
    for read in range(len(offsets) - 1):
        for row, word in enumerate(words[offsets[read] : offsets[read + 1]]):
            store(tile, (row, 0), filled(0, np.int16, WIDTH))
            add_word(shard, word, _SHIFT, tile, row, 0)
        draws = (starts[read + 1] - starts[read]) // SAMPLES
        for sample in range(SAMPLES):
            sums = load(bases, (base_of[read], first), WIDTH)
            start = starts[read] + sample * draws
            for run in range(start, start + draws, _RUN):
                some = filled(0, np.int16, WIDTH)
                for draw in range(
                    np.uint64(run), np.uint64(min(run + _RUN, start + draws))
                ):
                    some += load(tile, (picks[draw], 0), WIDTH)
                sums += convert(some, np.int32)
            top = largest(sums)
            if top >= best[read, sample] >> 32:
                lot = (load(lots, first, WIDTH) ^ salts[read, sample]) * 0x9E3779B1
                lot = lot >> 8 << 8 | load(places, 0, WIDTH)
                drawn = np.int64(largest(where(sums == top, lot, 0)))
                if top << 32 | drawn > best[read, sample]:
                    best[read, sample] = top << 32 | drawn
                    winners[read, sample] = first + (drawn & 255)
