"""Each feature's abundances on a scale of its own, and its fold change.

An abundance x is a count over its sample's size, and is compared as

    y = log(1 + (x / c)^2) / 2

which is a logarithm above the feature's offset c, and flat below it. The offset is small
where the feature is in every sample. It grows with the share of zeros, so that the step
from none to some does not drown the differences among the samples that have the feature.
It never sees the labels.

Differences in y understate a fold change. So, as in Hodges and Lehmann's estimate, the
effect is the fold change which, divided out of the abundances, leaves no difference in y.
"""

import numpy as np
from scipy import sparse

from q2_otukernel.core.mmd.contrasts import Contrast
from q2_otukernel.core.threads import map_blocks, spans

# The offset, over the geometric mean where the feature is present: with no zeros, and
# what is added in proportion to their share.
_LEAST_OFFSET, _OFFSET_FOR_ZEROS = 0.15, 2.0
# An effect is drawn towards 0 as if by this many samples that show none. That keeps it
# finite where one group lacks the feature.
_PRIOR_SAMPLES = 0.3
# No effect is beyond this natural logarithm, between a contrast's extreme samples.
_LARGEST_EFFECT = 20.0
_NEWTON_STEPS, _CLOSE_ENOUGH = 30, 1e-6
_FEATURES_AT_ONCE = 512


def scaled(counts: sparse.spmatrix, sizes: np.ndarray) -> sparse.csc_matrix:
    """Return x / c, samples by features. ``counts`` must store no zero."""
    ratios = sparse.csc_matrix(counts, dtype=float, copy=True)
    ratios.data /= sizes[ratios.indices]
    present, features = np.diff(ratios.indptr), _features_of(ratios)
    logs = np.bincount(features, np.log(ratios.data), len(present))
    offsets = _LEAST_OFFSET + _OFFSET_FOR_ZEROS * (1 - present / len(sizes))
    ratios.data /= (offsets * np.exp(logs / np.maximum(present, 1)))[features]
    return ratios


def log_and_slope(ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return y, and its derivative by log x, for ``scaled`` values."""
    squares = ratios**2
    return np.log1p(squares) / 2, squares / (1 + squares)


def log_fold_changes(ratios: sparse.csc_matrix, contrast: Contrast) -> np.ndarray:
    """Return each feature's effect, as a natural logarithm, from its ``scaled`` values."""
    weights, values = contrast.weights, contrast.halved
    blocks = spans(ratios.shape[1], _FEATURES_AT_ONCE)
    found = map_blocks(
        lambda span: _solved(ratios[:, slice(*span)], weights, values), blocks
    )
    return np.concatenate([np.empty(0), *found])


def divided_out(ratios: sparse.csc_matrix, contrast: Contrast) -> sparse.csc_matrix:
    """Take each feature's fold change out of its ``scaled`` values.

    One fold change moves y less where a feature is scarce. Left in, a change that two arms
    share would so pass for an interaction, wherever the arms differ in abundance.
    """
    effects, left = log_fold_changes(ratios, contrast), ratios.copy()
    left.data *= np.exp(-effects[_features_of(ratios)] * contrast.halved[ratios.indices])
    return left


def _solved(
    ratios: sparse.csc_matrix, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Newton's method, which bisects where it would leave what brackets the root."""
    (samples, count), features = ratios.shape, _features_of(ratios)
    prior, limit = _PRIOR_SAMPLES / samples, _LARGEST_EFFECT / np.ptp(values)
    weights, values = weights[ratios.indices], values[ratios.indices]
    effects, low, high = np.zeros(count), np.full(count, -limit), np.full(count, limit)
    for _ in range(_NEWTON_STEPS):
        logs, slopes = log_and_slope(ratios.data * np.exp(-effects[features] * values))
        gaps = np.bincount(features, weights * logs, count) - prior * effects
        slopes = np.bincount(features, weights * values * slopes, count)
        low, high = np.where(gaps > 0, effects, low), np.where(gaps < 0, effects, high)
        steps = gaps / (np.maximum(slopes, 0) + prior)
        inside = (low <= effects + steps) & (effects + steps <= high)
        effects = np.where(inside, effects + steps, (low + high) / 2)
        if np.abs(steps).max() < _CLOSE_ENOUGH * limit:
            break
    return effects


def _features_of(matrix: sparse.csc_matrix) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
