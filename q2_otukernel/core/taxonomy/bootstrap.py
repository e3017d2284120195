"""Bootstrap samples of a read's words (Wang et al. 2007).

Each sample draws an eighth of the words, with replacement, and is classified
against every taxon. A tie is drawn at random. All draws follow from the seed and
the read's words, so nothing else in the file changes a read's result.

Taxa compete a strip at a time, so that a read's rows stay in the fastest cache for
all its samples.
"""

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    convert,
    filled,
    largest,
    load,
    store,
    where,
)
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_table import STRIP, WordTable
from q2_otukernel.core.taxonomy.words import Words

SAMPLES = 100
# A table's weights are logarithms below 64, in units of 2^-24. Samples are scored
# in units of 2^-5, so that the sum of _RUN weights fits in 16 bits.
FRACTION_BITS = 24
_SHIFT, _RUN = 19, 16
_UNIT = 2.0 ** (FRACTION_BITS - _SHIFT)
_LEAST_DRAWS = 5  # an eighth of a very short read would be no word at all
_NEVER = -(2**30)  # the score of a column that pads the last strip
_GOLDEN = 0x9E3779B1  # 2^32 over the golden ratio, which scatters the bits of a product
_PLACES = np.arange(STRIP, dtype=np.uint32)


def support(
    reference: Reference, winners: np.ndarray | None, taxa: np.ndarray
) -> np.ndarray:
    """Give, rank by rank, the fraction of each read's samples won within its lineage.

    ``taxa`` has each read's call. Where no samples were drawn, nothing disputes it.
    """
    clades = reference.clades.T
    if winners is None:
        return np.ones((len(taxa), len(clades)))
    within = (clade[winners] == clade[taxa, None] for clade in clades)
    return np.stack([each.mean(axis=1) for each in within], axis=1)


def sample_winners(
    table: WordTable,
    reads: Words,
    taxon_terms: np.ndarray,
    log_priors: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the taxon that wins each sample of each read, and ``table.sums(reads)``.

    A taxon scores its log prior, and for each word drawn its term and the word's weight.
    The sums cost little here, where their rows are fetched anyway.
    """
    counts = reads.counts
    draws = np.where(counts > 0, np.maximum(counts // 8, _LEAST_DRAWS), 0)
    starts = np.concatenate([[0], np.cumsum(draws * SAMPLES)])
    picks = np.empty(starts[-1], np.uint16)
    salts = np.empty((len(reads), SAMPLES), np.uint32)
    _draw(reads.words, reads.offsets, seed, starts, picks, salts)

    # The best of each sample so far: its score, above the bits of its tie-breaker.
    best = np.full((len(reads), SAMPLES), _NEVER << 32, np.int64)
    winners = np.zeros((len(reads), SAMPLES), np.int64)
    tile = aligned_zeros((counts.max(initial=0) * STRIP,), np.int16)
    width = len(taxon_terms) + -len(taxon_terms) % STRIP
    sums = np.empty((len(reads), width), np.int64)
    taxon_keys = np.random.RandomState(0).randint(2**32, size=width, dtype=np.uint32)
    sizes, size_of = np.unique(draws, return_inverse=True)
    bases = np.full((len(sizes), width), _NEVER, np.int32)
    bases[:, : len(taxon_terms)] = np.rint(
        _UNIT * (sizes[:, None] * taxon_terms + log_priors)
    )
    words, rows = reads.numbered()
    coarse = aligned_zeros((len(words) * STRIP,), np.int16)
    for number, strip in enumerate(table.strips(words)):
        _contest(
            strip.ravel(),
            number * STRIP,
            (rows, reads.offsets),
            (starts, picks, salts, taxon_keys, _PLACES),
            (bases, size_of),
            (coarse, tile),
            (sums, best, winners),
        )
    return winners, sums[:, : len(taxon_terms)]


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
    strip: np.ndarray,
    first: int,
    reads: tuple[np.ndarray, np.ndarray],
    randomness: tuple[np.ndarray, ...],
    base_scores: tuple[np.ndarray, np.ndarray],
    scratch: tuple[np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Let the taxa of one strip, from ``first`` on, compete for every sample."""
    rows, offsets = reads
    starts, picks, salts, taxon_keys, places = randomness
    bases, base_of = base_scores
    coarse, tile = scratch
    totals, best, winners = out
    for at in range(0, len(strip), STRIP):
        store(coarse, at, load(strip, at, STRIP) + (1 << _SHIFT - 1) >> _SHIFT)
    for read in range(len(offsets) - 1):
        total = _fill_tile(strip, coarse, rows, offsets[read], offsets[read + 1], tile)
        store(totals, (read, first), total)

        base = load(bases, (base_of[read], first), STRIP)
        draws = (starts[read + 1] - starts[read]) // SAMPLES
        for sample in range(SAMPLES):
            sums, start = base, starts[read] + sample * draws
            for run in range(start, start + draws, _RUN):
                partial = filled(0, np.int16, STRIP)
                for draw in range(
                    np.uint64(run), np.uint64(min(run + _RUN, start + draws))
                ):
                    partial += load(tile, picks[draw] * STRIP, STRIP)
                sums += convert(partial, np.int32)
            top = largest(sums)
            if top >= best[read, sample] >> 32:
                key = (load(taxon_keys, first, STRIP) ^ salts[read, sample]) * _GOLDEN
                # The low byte names the taxon within the strip.
                key = key >> 8 << 8 | load(places, 0, STRIP)
                drawn = np.int64(largest(where(sums == top, key, 0)))
                if top << 32 | drawn > best[read, sample]:
                    best[read, sample] = top << 32 | drawn
                    winners[read, sample] = first + (drawn & 255)


@inline_no_refcount
def _fill_tile(
    strip: np.ndarray,
    coarse: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    tile: np.ndarray,
) -> object:
    """Copy a read's coarse rows to the tile, and return the sum of its exact ones."""
    total = filled(0, np.int64, STRIP)
    for run in range(start, stop, _RUN):
        wrapped, rounded = filled(0, np.int32, STRIP), filled(0, np.int16, STRIP)
        for word in range(run, min(run + _RUN, stop)):
            at = np.int64(rows[np.uint64(word)]) * STRIP
            weights = load(coarse, at, STRIP)
            store(tile, (word - start) * STRIP, weights)
            wrapped, rounded = wrapped + load(strip, at, STRIP), rounded + weights
        # The exact sum overflows 32 bits, but what the rounded one leaves of it does not.
        left = wrapped - (convert(rounded, np.int32) << _SHIFT)
        total += (convert(rounded, np.int64) << _SHIFT) + convert(left, np.int64)
    return total
