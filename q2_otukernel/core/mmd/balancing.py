"""Make samples comparable feature by feature: in composition, and in depth.

When one taxon blooms, every other's share falls. So sizes are corrected until the
commonest effect among the features is none, as in LinDA and ANCOM-BC. That presumes that
most features change alike. Where they do not, as between gut and skin, any one's change
would be an arbitrary zero, and the sizes stay as they are.

A feature is also missed more often where fewer reads are left for it, whether through a
bloom or a shallow run. No scaling cures that. So where the corrected sizes go with the
question, reads are drawn at random from the deeper side until they no longer do. Depths
that merely vary from sample to sample cost no reads.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.mmd.abundances import log_and_slope, log_fold_changes, scaled
from q2_otukernel.core.mmd.contrasts import Contrast
from q2_otukernel.core.mmd.scatter import Scatter, scatters

# No feature counts in a sample's size for more than this share of it, or so.
_LARGEST_SHARE = 0.1
# The mode is that of so many of the commonest features.
_COMMON_FEATURES = 400
# A feature agrees with the mode within two standard errors, or within this logarithm.
_ALIKE = np.log(1.5)
_LEAST_AGREEING = 0.55
# The mode is of features that the smaller side lacks with at most this chance, or of so
# many of the commonest.
_MISSED_BY_CHANCE, _FEWEST_FEATURES = 0.1, 20
# A mode varies more than the weighted mean that it equals, since the weights move too.
_MODE_OVER_MEAN = 2.0
_ROUNDS, _SWEEPS, _MEAN_SHIFTS = 3, 20, 50


@dataclass(frozen=True, eq=False)
class Balanced:
    """The ``counts`` that were kept, each with its sample's chance in ``rates``.

    A count over its sample's entry in ``sizes`` is an abundance. ``centred`` is whether
    effects are measured from their mode, and ``mode_errors`` are its standard errors.
    """

    counts: sparse.csc_matrix
    sizes: np.ndarray
    rates: np.ndarray
    centred: bool
    mode_errors: dict[Contrast, float]
    scatters: dict[Contrast, Scatter]


@dataclass(frozen=True)
class _Mode:
    """The commonest effect, its error, and the share of the evidence that agrees."""

    effect: float = 0.0
    error: float = 0.0
    agreeing: float = 0.0


def balanced(
    counts: sparse.csr_matrix, contrasts: Sequence[Contrast], seed: int
) -> Balanced:
    """Every sample must have reads."""
    floor, sizes = Thinning.of(counts).floor, _sizes(counts)
    columns = sparse.csc_matrix(counts)
    candidates = _commonest(columns, 5 * _COMMON_FEATURES)

    def common_ratios(sizes: np.ndarray) -> sparse.csc_matrix:
        # Before thinning, the commonest features lean towards the deeper side.
        rates = _rates(sizes, contrasts)
        kept = _thinned(candidates, rates, floor, seed)
        return scaled(_commonest(kept, _COMMON_FEATURES), sizes * rates)

    ratios = common_ratios(sizes)
    modes = {each: _mode(ratios, each) for each in contrasts}
    centred = all(mode.agreeing >= _LEAST_AGREEING for mode in modes.values())
    errors = {each: mode.error for each, mode in modes.items() if centred}
    for contrast in [*contrasts] * _ROUNDS if centred else ():
        sizes = sizes * np.exp(
            _mode(common_ratios(sizes), contrast).effect * contrast.values
        )
    rates = _rates(sizes, contrasts)
    return Balanced(
        counts=_thinned(columns, rates, floor, seed),
        sizes=sizes * rates,
        rates=rates,
        centred=centred,
        mode_errors=errors,
        scatters=scatters(common_ratios(sizes), contrasts, centred=centred),
    )


def _sizes(counts: sparse.csr_matrix) -> np.ndarray:
    """Add up each sample's reads, so that no one bloom decides the sum."""
    samples = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    sizes = np.bincount(samples, counts.data)
    for _ in range(2):
        sizes = np.bincount(
            samples, np.minimum(counts.data, _LARGEST_SHARE * sizes[samples])
        )
    return sizes


def _rates(sizes: np.ndarray, contrasts: Sequence[Contrast]) -> np.ndarray:
    """Return the chances of keeping a read that leave no contrast an effect on size."""
    logs, excess = np.log(sizes), np.zeros(len(sizes))
    for _ in range(_SWEEPS):
        for contrast in contrasts:
            excess += contrast.weights @ (logs - excess) * contrast.values
    return np.exp(excess.min() - excess)


def _thinned(
    counts: sparse.csc_matrix, rates: np.ndarray, floor: int, seed: int
) -> sparse.csc_matrix:
    """Counts that fall below the table's floor are lost, as in the denoiser."""
    kept, chances = counts.copy(), rates[counts.indices]
    fractions, reads = np.modf(counts.data)
    drawn = np.random.default_rng(seed).binomial(reads.astype(np.int64), chances)
    kept.data = drawn + fractions * chances
    kept.data[kept.data < floor] = 0
    kept.eliminate_zeros()
    return kept


def _commonest(counts: sparse.csc_matrix, most: int) -> sparse.csc_matrix:
    samples = np.diff(counts.indptr)
    return counts[:, np.argsort(-samples, kind="stable")[:most]]


def _mode(ratios: sparse.csc_matrix, contrast: Contrast) -> _Mode:
    """Find the commonest effect.

    Each feature's kernel is as wide as its own error. The errors never see the labels:
    with unequal groups they would favour one sign.
    """
    logs, slopes = log_and_slope(ratios.toarray())
    errors = logs.std(axis=0) * np.linalg.norm(contrast.weights)
    usable = (errors > 1e-9) & _seldom_missed(ratios, contrast)
    if not usable.any():
        return _Mode()
    effects = log_fold_changes(ratios[:, usable], contrast)
    logs, slopes = logs[:, usable], slopes[:, usable].mean(axis=0)
    errors = errors[usable] / slopes
    widths = np.hypot(errors, np.quantile(errors, 0.25))

    def densities(at: np.ndarray | float) -> np.ndarray:
        return np.exp(-0.5 * ((at - effects) / widths) ** 2) / widths

    mode = effects[densities(effects[:, None]).sum(axis=1).argmax()]
    for _ in range(_MEAN_SHIFTS):
        mode = np.average(effects, weights=densities(mode) / widths**2)
    agree = np.abs(effects - mode) < np.hypot(2 * errors, _ALIKE / np.ptp(contrast.column))
    # Features that one side lacks have like effects, but are no common ground. They count
    # against the mode.
    shared = logs[contrast.weights > 0].any(axis=0) & logs[contrast.weights < 0].any(axis=0)
    agreeing = np.average(agree & shared, weights=1 / widths)
    of_samples = np.average(logs / slopes, axis=1, weights=densities(mode) / widths**2)
    error = _MODE_OVER_MEAN * contrast.standard_error(of_samples)
    return _Mode(float(mode), error, agreeing)


def _seldom_missed(ratios: sparse.csc_matrix, contrast: Contrast) -> np.ndarray:
    """Three samples lack most rare features, whose like effects would pass for the mode."""
    samples = np.diff(ratios.indptr)
    fewest = min(np.count_nonzero(side * contrast.weights > 0) for side in (1, -1))
    missed = (1 - samples / ratios.shape[0]) ** fewest
    allowed = np.sort(missed)[:_FEWEST_FEATURES].max(initial=_MISSED_BY_CHANCE)
    return (missed <= allowed) & (samples >= 3)
