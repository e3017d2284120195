"""A permutation test of one contrast for each of many features.

With s_i a feature's residual in the independent unit i, and u_i that unit's card,

    t = sum of u_i s_i / sqrt(sum of u_i^2 s_i^2)

Each unit brings its own variance, so unequal spread is no difference in average. The
distribution of t depends on how sparse the feature is, so each feature is ranked among
its own rearrangements. Those that few rearrangements outdo get more, as in Besag and
Clifford's sequential test. With groups of unequal size the distribution is lopsided, and
the p-value is twice that of the tail on the observed side.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from q2_otukernel.core.mmd.contrasts import Contrast
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.threads import map_blocks, spans

# Every feature meets this many deals, or all if there are at most _ALL_DEALS.
_FIRST_DEALS, _ALL_DEALS, _MOST_DEALS = 1_000, 5_000, 64_000
# A p-value that rests on this many deals is within about 15% of the exact one.
_ENOUGH_AS_LARGE = 50
# Deals times cards in all, which bounds the time and memory of drawing them.
_MOST_CARDS = 2**24
# Where many features have small p-values, none needs to be very small to be a discovery.
# So later rounds stop at about the work of the first, or at this many multiply-adds.
_SMALL_WORK = 2**28
# Sums are in single precision. Statistics this close are one value.
_TIE = 1e-4
# A largest statistic that this many deals reach is taken to be the largest possible.
_TIED_AT_THE_TOP = 3
_NOTHING_LEFT = 1e-9
_FEATURES_AT_ONCE, _DEALS_AT_ONCE = 256, 1_000


@dataclass(frozen=True, eq=False)
class FeatureTests:
    """``least_p`` is the smallest p-value that a feature could have had, or 0 if tiny."""

    statistics: np.ndarray
    p_values: np.ndarray
    least_p: np.ndarray


def feature_tests(logs: sparse.csc_matrix, contrast: Contrast, seed: int) -> FeatureTests:
    """Test each column of ``logs``, which has a row for each sample."""
    tests = _permuted(logs, contrast, seed)
    return replace(tests, p_values=np.maximum(tests.p_values, _of_noise(logs, contrast)))


def _of_noise(logs: sparse.csc_matrix, contrast: Contrast) -> np.ndarray:
    """Return the chance of each difference from the scatter among a row's samples alone.

    Rows that are means of unequally many samples cannot quite be exchanged: a sparse
    feature is absent from most single samples, and present in most means of eight. So no
    p-value may be below this one, which takes a row's noise from its number of samples.
    """
    members = 1.0 * (contrast.design.fit.rows.means != 0)
    sizes = np.diff(members.indptr)
    if not np.ptp(sizes):
        return np.zeros(logs.shape[1])
    squares = (np.ones(len(sizes)) @ members) @ logs.power(2)
    within = squares - (1 / sizes) @ (members @ logs).power(2)
    noise = np.square(contrast.weights).sum() * within / (sizes - 1).sum()
    return 2 * ndtr(-np.abs(contrast.weights @ logs) / np.sqrt(np.maximum(noise, 1e-30)))


def _permuted(logs: sparse.csc_matrix, contrast: Contrast, seed: int) -> FeatureTests:
    design, count = contrast.design, logs.shape[1]
    plan = _plan(contrast, seed)
    rows = sparse.csc_matrix(design.fit.rows.means @ logs)
    deals = plan.count if plan.exact else _FIRST_DEALS
    observed, as_large, largest, tied = _ranked(rows, contrast, plan, (0, deals))
    tails = 1 if contrast.symmetric else 2
    if plan.exact:
        p_values, least_p = np.minimum(tails * np.maximum([as_large, tied], 1) / deals, 1)
        return FeatureTests(observed, p_values, least_p)
    least_p = np.where(tied >= _TIED_AT_THE_TOP, tails * tied / deals, 0)
    met = np.full(count, deals)
    work = max(count * _FIRST_DEALS, _SMALL_WORK // design.units)
    while len(unsure := np.flatnonzero(as_large < _ENOUGH_AS_LARGE)):
        more = min(4 * deals, _MOST_DEALS, _MOST_CARDS // len(design.cards))
        if more <= deals or len(unsure) * more > work:
            break
        _, also_as_large, top, _ = _ranked(rows[:, unsure], contrast, plan, (deals, more))
        as_large[unsure] += also_as_large
        largest[unsure] = np.maximum(largest[unsure], top)
        met[unsure] = deals = more
    p_values = np.minimum(tails * (1 + as_large) / (1 + met), 1)
    beyond = as_large == 0
    p_values[beyond] = _tail(observed[beyond], largest[beyond], p_values[beyond])
    return FeatureTests(observed, p_values, np.minimum(least_p, p_values))


def least_p_of(contrast: Contrast) -> float:
    """Return the p-value of a perfect difference, or 0 if the deals are too many to try."""
    if not _plan(contrast, 0).exact:
        return 0.0
    perfect = sparse.csc_matrix(contrast.column[:, None])
    return float(_permuted(perfect, contrast, 0).least_p[0])


def _plan(contrast: Contrast, seed: int) -> Permutations:
    return Permutations(contrast.design.kinds, contrast.design.decks, _ALL_DEALS, seed)


def _tail(observed: np.ndarray, largest: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Go on past a feature's largest rearranged statistic, along a normal tail.

    The tail is stretched to pass through that statistic, but is never made narrower.
    """
    reach = -ndtri(counted / 2)
    tail = 2 * ndtr(-observed * reach / np.maximum(largest, reach))
    return np.clip(tail, np.finfo(float).tiny, counted)


def _ranked(
    rows: sparse.csc_matrix, contrast: Contrast, plan: Permutations, deals: tuple[int, int]
) -> np.ndarray:
    """Return |t|, the deals as large, their largest, and the ties at the rarer end."""
    first, last = deals
    dealt = map_blocks(
        lambda span: _Cards.of(contrast, plan.block(first + span[0], first + span[1])),
        spans(last - first, _DEALS_AT_ONCE),
    )
    as_observed = _Cards.of(contrast, np.arange(len(contrast.design.cards))[None])

    def rank(span: tuple[int, int]) -> np.ndarray:
        scores = _unit_scores(rows[:, slice(*span)].toarray(), contrast)
        observed = as_observed.statistics(scores)[0]
        null = np.vstack([cards.statistics(scores) for cards in dealt])
        if contrast.symmetric:
            sides = [np.abs(null, out=null)]
        else:
            null *= np.where(observed < 0, np.float32(-1), np.float32(1))
            sides = [null, -null]
        tied = np.min([_as_large(side, side.max(axis=0)) for side in sides], axis=0)
        observed = np.abs(observed)
        return np.array(
            [observed, _as_large(null, observed), null.max(axis=0), tied], float
        )

    found = map_blocks(rank, spans(rows.shape[1], _FEATURES_AT_ONCE))
    return np.hstack([np.empty((4, 0)), *found])


def _as_large(null: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.count_nonzero(null >= values - _TIE, axis=0)


def _unit_scores(rows: np.ndarray, contrast: Contrast) -> np.ndarray:
    scores = contrast.unit_scores(rows).astype(np.float32)
    scores[np.abs(scores) < _NOTHING_LEFT] = 0
    return scores


@dataclass(frozen=True, eq=False)
class _Cards:
    """Deals by units: the cards, and their squares."""

    cards: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, contrast: Contrast, deals: np.ndarray) -> "_Cards":
        design = contrast.design
        cards = design.cards[:, 0][deals[:, contrast.places]]
        squares = cards**2
        if design.fit.adjusted.size:
            # The residuals have no part along the covariates, so a deal's sum varies only
            # with the share of its column that those do not explain.
            lengths = squares @ (contrast.summing.power(2) @ np.ones(len(design.places)))
            along = np.square(cards @ (contrast.summing @ design.fit.adjusted)).sum(axis=1)
            squares *= np.maximum(1 - along / lengths, _TIE)[:, None]
        return cls(cards.astype(np.float32), squares.astype(np.float32))

    def statistics(self, scores: np.ndarray) -> np.ndarray:
        variances = np.maximum(self.squares @ scores**2, np.finfo(np.float32).tiny)
        return self.cards @ scores / np.sqrt(variances)
