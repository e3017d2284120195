"""The precision of each unit, where units are not alike.

The mean of few samples is noisier than the mean of many. If one group was sampled
more often, an unweighted test takes that for a difference. The weights never see
the tested column, so a test that is exact without them is exact with them.
"""

import numpy as np

from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.products import residual_kernel
from q2_otukernel.core.mmd.units import MIXED, means_by

# Identical replicates must not get an infinite weight.
_LEAST_NOISE = 0.01


def unit_weights(kernel: np.ndarray, design: Design) -> np.ndarray | None:
    """Return weights from the samples' centred kernel, or None if all would be equal."""
    units = design.units
    sizes = np.bincount(units.of_sample)
    if units.scheme != MIXED and np.ptp(sizes) == 0:
        return None
    floor = 1e-12 * np.trace(kernel)
    if design.of_samples.size:
        kernel = residual_kernel(kernel, design.of_samples)
    if np.trace(kernel) <= floor:
        return None
    between, within = _variance_components(kernel, units.subjects)
    weights = within / (between * units.whole + within / sizes)
    if len(set(sizes[units.whole])) > 1:
        # With few subjects the components are rough, so half of a subject's variance
        # is taken from how far it really lies from the rest.
        subjects = units.kernel(kernel)[np.ix_(units.whole, units.whole)]
        weights[units.whole] *= 2 / (1 + _outlyingness(subjects, weights[units.whole]))
    return weights


def _variance_components(kernel: np.ndarray, subjects: np.ndarray) -> tuple[float, float]:
    """Return the variances between and within subjects, by one-way analysis of variance."""
    counts, n, total = np.bincount(subjects), len(kernel), np.trace(kernel)
    of_means = means_by(subjects, kernel)[subjects, np.arange(n)].sum()
    within = max((total - of_means) / (n - len(counts)), _LEAST_NOISE * total / n)
    between = max(of_means - (len(counts) - 1) * within, 0) / (n - counts @ counts / n)
    return between, within


def _outlyingness(kernel: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return squared studentised distances from the weighted mean, which average 1."""
    shares = weights / weights.sum()
    to_mean = kernel @ shares
    squares = np.maximum(kernel.diagonal() - 2 * to_mean + shares @ to_mean, 0)
    squares *= weights / (1 - shares)
    return squares / squares.mean() if squares.any() else np.ones(len(squares))
