"""The precision of each unit, where units are not alike.

The mean of few samples is noisier than the mean of many. If one group was sampled
more often, an unweighted test takes that for a difference. The weights never see
the tested column, so a test that is exact without them is exact with them.
"""

import numpy as np

from q2_otukernel.core.design.products import residual_kernel
from q2_otukernel.core.design.subjects import variance_components
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.units import MIXED, Units, with_own_mean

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
    with_subject = with_own_mean(units.subjects, kernel)
    total = float(np.trace(kernel))
    between, within = variance_components(
        np.bincount(units.subjects),
        total,
        with_subject.sum(),
        _LEAST_NOISE * total / len(kernel),
    )
    weights = within / (between * units.whole + within / sizes)
    if len(set(sizes[units.whole])) > 1:
        # With few subjects the components are rough, so half of a subject's variance
        # is taken from how far it really lies from the rest.
        outlying = _outlyingness(kernel, units, units.means(with_subject), weights)
        weights[units.whole] *= 2 / (1 + outlying)
    return weights


def _outlyingness(
    kernel: np.ndarray, units: Units, lengths: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return whole subjects' squared studentised distances from their weighted mean.

    They are scaled to average 1. ``lengths`` are the subjects' own inner products.
    """
    shares = units.whole * weights / weights[units.whole].sum()
    to_mean = units.means(kernel @ (shares / np.bincount(units.of_sample))[units.of_sample])
    squares = np.maximum(lengths - 2 * to_mean + shares @ to_mean, 0)
    squares = (squares * weights / (1 - shares))[units.whole]
    return squares / squares.mean() if squares.any() else np.ones(len(squares))
