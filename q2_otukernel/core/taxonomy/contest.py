"""Find the taxon that wins a read's words, and each sample of them, by branch and bound.

A taxon scores its log prior and, for each word, its term and the word's weight. Each
GROUP of neighbouring taxa has a *champion*, which scores at least as much as any of them
for the prior and for every word. Where the champion loses, its taxa need no score. A
read starts in its most promising shard, so that there is a high score to beat.

The reads of a block hold much the same words, so they share a *tile*: for each word, a
shard's weights in 16 bits. A group fills one vector, and so do the champions. The tile
has a layer for each pair of groups, in which a word takes one line of the cache. So a
sample is scored for a pair at once.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    convert,
    filled,
    largest,
    load,
    store,
    where,
)
from q2_otukernel.core.taxonomy.bootstrap import RUN, Samples
from q2_otukernel.core.taxonomy.word_table import WIDTH, Shard, WordTable
from q2_otukernel.core.taxonomy.words import Words

GROUP = 16
assert WIDTH == GROUP * GROUP
_PAIR, _PAIRS = 2 * GROUP, GROUP // 2
# A table's weights are logarithms below 64, in units of 2^-24. Samples are scored in
# coarse units of 2^-5, so that the sum of RUN weights fits in 16 bits.
UNIT, _COARSE_UNIT, _SHIFT = 2.0**24, 2.0**5, 19
TIE = 1e-12  # scores within this fraction differ only by rounding
_NEVER = -(2**30)  # a coarse score that wins nothing
_GOLDEN = 0x9E3779B1  # 2^32 over the golden ratio, which scatters the bits of a product
_PLACES = 64  # a tie-breaker's low byte is its taxon's number, modulo this
_AT_ONCE = 64  # samples, of which those open to a group are found
_MANY = 4  # taxa of a shard: a word that more hold makes the shard no more promising


class Winners(NamedTuple):
    """For each read: the highest score, and the first and last taxon to reach it.

    For each of its samples, ``marks`` has the winner's coarse score above its tie-breaker.
    """

    score: np.ndarray
    first: np.ndarray
    last: np.ndarray
    of_samples: np.ndarray
    marks: np.ndarray


class _Entrants(NamedTuple):
    """A shard's taxa, from ``first`` on, and then their champions."""

    first: int
    terms: np.ndarray
    log_priors: np.ndarray
    lags: np.ndarray  # how far a taxon's term is below its champion's, in coarse units
    keys: np.ndarray


class _Scratch(NamedTuple):
    tile: np.ndarray
    champions: np.ndarray
    wanted: np.ndarray  # of its rows
    row: np.ndarray
    bases: np.ndarray  # coarse scores before any weight
    bounds: np.ndarray  # the champions' scores, for each sample
    open: np.ndarray  # for each sample, a bit for each group that may win it
    totals: np.ndarray
    places: np.ndarray


class Contest:
    """A table's taxa, with a term and a log prior each. Threads share one."""

    def __init__(self, table: WordTable, terms: np.ndarray, log_priors: np.ndarray) -> None:
        self.shards, shape = table.shards, (len(table.shards), GROUP, GROUP)
        padding = 0, -len(terms) % WIDTH
        terms = np.pad(terms, padding, "edge").reshape(shape)
        log_priors = np.pad(log_priors, padding, constant_values=_NEVER / _COARSE_UNIT)
        keys = np.random.RandomState(0).randint(2**32, size=shape, dtype=np.uint32)
        log_priors = log_priors.reshape(shape)
        lags = (_COARSE_UNIT * (terms.max(axis=2, keepdims=True) - terms)).astype(np.int16)
        # One coarse unit covers the rounding of a taxon's own prior and terms.
        best_priors = log_priors.max(axis=2) + 1 / _COARSE_UNIT
        self.entrants = [
            _Entrants(
                first=number * WIDTH,
                terms=np.append(terms[number], terms[number].max(axis=1)),
                log_priors=np.append(log_priors[number], best_priors[number]),
                lags=lags[number].ravel(),
                keys=keys[number].ravel(),
            )
            for number in range(len(self.shards))
        ]

    def winners(self, reads: Words, count: int, seed: int) -> Winners:
        """Classify each read by all its words, and by ``count`` samples of them."""
        words, rows = reads.numbered()
        # The tile's last row stays zero.
        samples = Samples.of(
            reads, rows * np.uint32(GROUP), len(words) * GROUP, count, seed
        )
        out = Winners(
            np.full(len(reads), -np.finfo(float).max / 2),
            np.zeros(len(reads), np.int64),
            np.zeros(len(reads), np.int64),
            np.zeros((len(reads), count), np.int64),
            np.full((len(reads), count), _NEVER << 32, np.int64),
        )
        scratch = _Scratch(
            tile=aligned_zeros((_PAIRS, (len(words) + 1) * _PAIR), np.int16),
            champions=aligned_zeros(((len(words) + 1) * GROUP,), np.int16),
            wanted=np.zeros(len(words), bool),
            row=aligned_zeros((WIDTH,), np.int32),
            bases=aligned_zeros((WIDTH + GROUP,), np.int32),
            bounds=aligned_zeros((count + 1, GROUP), np.int32),
            open=np.zeros(count + _AT_ONCE, np.uint16),
            totals=aligned_zeros((WIDTH,), np.int64),
            places=np.arange(_PLACES, dtype=np.uint32),
        )
        numbered = Words(rows.view(np.int32), reads.offsets)
        favourites = self._favourites(words, numbered)
        for compare in (np.equal, np.not_equal):
            for number, each in enumerate(zip(self.shards, self.entrants, strict=True)):
                if len(chosen := np.flatnonzero(compare(favourites, number))):
                    _compete(
                        *each, chosen, words, rows, reads.offsets, samples, scratch, out
                    )
        return out

    def _favourites(self, words: np.ndarray, reads: Words) -> np.ndarray:
        """Guess the shard of each read's taxon. A wrong guess costs only time."""
        promise = []
        for shard in self.shards:
            holders = shard.pointers[words + 1] - shard.pointers[words]
            promise.append(
                reads.sums(np.minimum(holders, _MANY, dtype=float), (0, len(reads)))
            )
        return np.argmax(promise, axis=0)


@njit
def _compete(
    shard: Shard,
    entrants: _Entrants,
    chosen: np.ndarray,
    words: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    samples: Samples,
    scratch: _Scratch,
    out: Winners,
) -> None:
    """Let a shard's taxa compete for the ``chosen`` reads, which hold ``words[rows]``."""
    for read in chosen:
        for row in rows[offsets[read] : offsets[read + 1]]:
            scratch.wanted[row] = True
    for row in range(len(words)):
        if scratch.wanted[row]:
            scratch.wanted[row] = False
            _fill_row(shard, words[row], entrants.lags, scratch, row * GROUP)
    draws = -1
    for read in chosen:
        own = rows[offsets[read] : offsets[read + 1]]
        start = samples.starts[read]
        weights = _champions_weights(samples.picks, start, len(own), scratch)
        ceilings = _ceilings(entrants, GROUP, len(own), weights)
        store(scratch.bounds, (0, 0), ceilings)
        leader = np.int64(trailing_zeros(bits_of(ceilings == largest(ceilings))))
        for turn in range(GROUP):
            group, floor = (leader + turn) % GROUP, _COARSE_UNIT * out.score[read]
            if scratch.bounds[0, group] >= floor:
                weights = _weights(samples.picks, start, len(own), scratch, group)
                if largest(_ceilings(entrants, group, len(own), weights)) >= floor:
                    _add_exactly(shard, words, own, group, scratch.totals)
                    _take_best(entrants, group, len(own), scratch.totals, read, out)

        if draws != samples.draws[read]:
            draws = samples.draws[read]
            for i in range(WIDTH + GROUP):
                base = draws * entrants.terms[i] + entrants.log_priors[i]
                scratch.bases[i] = np.rint(_COARSE_UNIT * base)
        start += len(own) + -len(own) % RUN
        groups = _bound_samples(samples, start, read, scratch, out.marks)
        for turn in range(_PAIRS):
            pair = (leader // 2 + turn) % _PAIRS
            if groups >> 2 * pair & 3:
                _score_samples(entrants, pair, samples, start, read, scratch, out)


@inline_no_refcount
def _fill_row(
    shard: Shard, word: int, lags: np.ndarray, scratch: _Scratch, at: int
) -> None:
    """Put a word's coarse weights in the tile, and its champions' beside it."""
    pointers, columns, weights, prefixes = shard
    exact, tile, champions = scratch.row, scratch.tile, scratch.champions[at:]
    if not prefixes and pointers[word + 1] - pointers[word] < WIDTH:
        for pair in range(_PAIRS):
            store(tile, (pair, 2 * at), filled(0, np.int16, _PAIR))
        store(champions, 0, filled(0, np.int16, GROUP))
        for entry in range(pointers[word], pointers[word + 1]):
            column, weight = columns[entry], _coarse(weights[entry])
            tile[column // _PAIR, np.uint64(2 * at + column % _PAIR)] = weight
            champions[column // GROUP] = max(
                champions[column // GROUP], weight - lags[column]
            )
        return
    for layer in range(1 + (prefixes > 0)):
        row = np.uint32(layer * prefixes + (word >> 2 * layer))
        start, stop = pointers[row], pointers[row + np.uint32(1)]
        if stop - start == WIDTH:
            for column in range(0, WIDTH, GROUP):
                added = load(weights, start + column, GROUP)
                store(exact, column, load(exact, column, GROUP) + added)
        else:
            for entry in range(start, stop):
                exact[columns[entry]] += weights[entry]
    for group in range(GROUP):
        column = group * GROUP
        coarse = convert(_coarse(load(exact, column, GROUP)), np.int16)
        store(exact, column, filled(0, np.int32, GROUP))
        store(tile, (group // 2, 2 * at + column % _PAIR), coarse)
        champions[group] = largest(coarse - load(lags, column, GROUP))


@inline_no_refcount
def _coarse(weights: Any) -> Any:
    return weights + (1 << _SHIFT - 1) >> _SHIFT


@inline_no_refcount
def _champions_weights(picks: np.ndarray, start: int, count: int, scratch: _Scratch) -> Any:
    return _picked(picks, start, count, scratch.champions, 1)


@inline_no_refcount
def _weights(
    picks: np.ndarray, start: int, count: int, scratch: _Scratch, group: int
) -> Any:
    return _picked(picks, start, count, scratch.tile[group // 2, group % 2 * GROUP :], 2)


@inline_no_refcount
def _picked(picks: np.ndarray, start: int, count: int, own: np.ndarray, step: int) -> Any:
    """Add the coarse weights of so many picks, whose vectors are ``step`` apart."""
    sums = filled(0, np.int32, GROUP)
    for run in range(start, start + count, RUN):
        partial = filled(0, np.int16, GROUP)
        for i in range(RUN):
            partial += load(own, picks[np.uint64(run + i)] * step, GROUP)
        sums += convert(partial, np.int32)
    return sums


@inline_no_refcount
def _ceilings(entrants: _Entrants, group: int, count: int, weights: Any) -> Any:
    """Bound, in coarse units, the scores with all words; group GROUP is the champions."""
    terms = load(entrants.terms, group * GROUP, GROUP) * count
    bases = (terms + load(entrants.log_priors, group * GROUP, GROUP)) * _COARSE_UNIT
    # An exact weight is at most half a unit above the coarse one.
    return weights + convert(bases, np.int32) + (count // 2 + 2)


@inline_no_refcount
def _add_exactly(
    shard: Shard, words: np.ndarray, rows: np.ndarray, group: int, totals: np.ndarray
) -> None:
    """Set a group's ``totals`` to the sums of its weights; the rest become rubbish."""
    pointers, columns, weights, prefixes = shard
    column, sums = group * GROUP, filled(0, np.int64, GROUP)
    store(totals, column, sums)
    for layer in range(1 + (prefixes > 0)):
        for place in range(len(rows)):
            row = np.uint32(layer * prefixes + (words[rows[place]] >> 2 * layer))
            start, stop = pointers[row], pointers[row + np.uint32(1)]
            if stop - start == WIDTH:
                sums += convert(load(weights, start + column, GROUP), np.int64)
            else:
                for entry in range(start, stop):
                    totals[columns[entry]] += weights[entry]
    store(totals, column, load(totals, column, GROUP) + sums)


@inline_no_refcount
def _take_best(
    entrants: _Entrants, group: int, count: int, totals: np.ndarray, read: int, out: Winners
) -> None:
    for i in range(group * GROUP, (group + 1) * GROUP):
        score = totals[i] / UNIT + (count * entrants.terms[i] + entrants.log_priors[i])
        best, taxon = out.score[read], entrants.first + i
        if best < score - TIE * abs(score):
            out.score[read], out.first[read], out.last[read] = score, taxon, taxon
        elif score >= best - TIE * abs(best):
            out.first[read] = min(out.first[read], taxon)
            out.last[read] = max(out.last[read], taxon)


@inline_no_refcount
def _bound_samples(
    samples: Samples, start: int, read: int, scratch: _Scratch, marks: np.ndarray
) -> int:
    """Score the champions, and return a bit for each that does not lose every sample."""
    draws, groups = samples.draws[read], 0
    for sample in range(marks.shape[1]):
        at = start + sample * (draws + -draws % RUN)
        bounds = load(scratch.bases, WIDTH, GROUP) + _champions_weights(
            samples.picks, at, draws, scratch
        )
        store(scratch.bounds, (sample, 0), bounds)
        scratch.open[sample] = bits_of(bounds >= marks[read, sample] >> 32)
        groups |= scratch.open[sample]
    return groups


@inline_no_refcount
def _score_samples(
    entrants: _Entrants,
    pair: int,
    samples: Samples,
    start: int,
    read: int,
    scratch: _Scratch,
    out: Winners,
) -> None:
    """Let two groups compete for the samples that their champions do not both lose."""
    draws, marks, layer = samples.draws[read], out.marks[read], scratch.tile[pair]
    base, group = load(scratch.bases, pair * _PAIR, _PAIR), np.uint64(2 * pair)
    for first in range(0, len(marks), _AT_ONCE):
        left = bits_of(load(scratch.open, first, _AT_ONCE) & 3 << 2 * pair != 0)
        while left:
            sample = np.uint64(first) + trailing_zeros(left)
            left &= left - np.uint64(1)
            # The score to beat may have risen since.
            bound = largest(load(scratch.bounds, (sample, group), 2))
            if bound >= marks[sample] >> 32:
                at = start + np.int64(sample) * (draws + -draws % RUN)
                scores = base
                for run in range(at, at + draws, RUN):
                    partial = filled(0, np.int16, _PAIR)
                    for i in range(RUN):
                        partial += load(layer, samples.picks[np.uint64(run + i)] * 2, _PAIR)
                    scores += convert(partial, np.int32)
                if bits_of(scores >= marks[sample] >> 32):
                    salt = samples.salts[read, sample]
                    _take_sample(
                        entrants, pair, scores, salt, scratch.places, (read, sample), out
                    )


@inline_no_refcount
def _take_sample(
    entrants: _Entrants,
    pair: int,
    scores: Any,
    salt: int,
    places: np.ndarray,
    at: tuple[int, int],
    out: Winners,
) -> None:
    column, top = pair * _PAIR, largest(scores)
    keys = (load(entrants.keys, column, _PAIR) ^ salt) * _GOLDEN
    keys = keys >> 8 << 8 | load(places, column % _PLACES, _PAIR)
    key = np.int64(largest(where(scores == top, keys, 0)))
    if top << 32 | key > out.marks[at]:
        out.marks[at] = top << 32 | key
        out.of_samples[at] = entrants.first + column + key % _PAIR
