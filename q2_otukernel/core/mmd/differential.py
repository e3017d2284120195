"""Which features differ: an effect, its interval, a p-value and a q-value for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import ndtr
from scipy.stats import t as student

from q2_otukernel.core.mmd.abundances import (
    divided_out,
    log_and_slope,
    log_fold_changes,
    scaled,
)
from q2_otukernel.core.mmd.balancing import Balanced
from q2_otukernel.core.mmd.contrasts import Contrast
from q2_otukernel.core.mmd.feature_tests import feature_tests
from q2_otukernel.core.threads import progress

CONFIDENCE = 0.95
# A feature in fewer samples is not tested.
LEAST_SAMPLES = 3
# An interval that the data do not bound reaches this many doublings past zero.
_UNBOUNDED = 10


@dataclass(frozen=True, eq=False)
class Differential:
    """Each feature's strongest contrast, by its position, and that one's effect in log2.

    The interval is the effect plus and minus its margin.
    """

    contrasts: np.ndarray
    effects: np.ndarray
    margins: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray


def differential(
    even: Balanced,
    contrasts: Sequence[Contrast],
    background: Sequence[Contrast],
    seed: int,
    members: sparse.spmatrix | None = None,
) -> Differential:
    """Test balanced counts. The p-values allow for trying each contrast (Bonferroni).

    With ``members``, which is features by taxa, the taxa's sums are tested. A large taxon
    can be steadier than the mode that its effect is measured from, so its p-value is never
    below the chance that the mode is off by the effect.
    """
    counts = even.counts if members is None else even.counts @ members
    ratios = reduce(divided_out, background, scaled(counts, even.sizes))
    logs = ratios.copy()
    logs.data = log_and_slope(ratios.data)[0]
    tested = np.diff(ratios.indptr) >= LEAST_SAMPLES
    shape = len(contrasts), len(tested)
    statistics, p_values, least_p = np.zeros(shape), np.ones(shape), np.ones(shape)
    for row, contrast in enumerate(progress(contrasts, "Contrasts", len(contrasts))):
        tests = feature_tests(logs[:, tested], contrast, seed)
        statistics[row, tested] = tests.statistics
        p_values[row, tested], least_p[row, tested] = tests.p_values, tests.least_p
    differences = np.abs([contrast.weights @ logs for contrast in contrasts])
    strongest = np.lexsort((-differences, p_values), axis=0)[0]
    p, least = p_values.min(axis=0), np.minimum(len(contrasts) * least_p.min(axis=0), 1)
    effects, margins = np.zeros(len(p)), np.zeros(len(p))
    for row, contrast in enumerate(contrasts):
        own = strongest == row
        changes = log_fold_changes(ratios[:, own], contrast)
        chances = even.scatters[contrast].allowed_for(
            p[own], changes, logs[:, own], contrast
        )
        if members is not None and (error := even.mode_errors.get(contrast)):
            chances = np.maximum(chances, 2 * ndtr(-np.abs(changes) / error))
        effects[own], p[own] = changes / np.log(2), np.minimum(len(contrasts) * chances, 1)
        margins[own] = _margins(effects[own], statistics[row, own], p[own], contrast)
    return Differential(strongest, effects, margins, p, discrete_q_values(p, least))


def _margins(
    effects: np.ndarray, statistics: np.ndarray, p_values: np.ndarray, contrast: Contrast
) -> np.ndarray:
    """Take the standard error at which Student's t would have given the p-value.

    So an interval leaves out zero just when p is below 1 - CONFIDENCE. A p-value near 1
    says little about the error, and there the statistic stands in for it.
    """
    design = contrast.design
    errors = student(max(min(design.units - 1, design.fit.residual_df), 1))
    distinct, positions = np.unique(np.clip(p_values, 1e-100, 0.5), return_inverse=True)
    t = errors.isf(distinct / 2)[positions]
    t = np.where(p_values > 0.5, np.minimum(statistics, t), t)
    widest = np.abs(effects) + _UNBOUNDED / np.ptp(contrast.column)
    reach = np.abs(effects) * errors.isf((1 - CONFIDENCE) / 2)
    return np.minimum(np.divide(reach, t, out=widest.copy(), where=t > 1e-4), widest)


def discrete_q_values(p_values: np.ndarray, least_p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, counting at each p only the tests that could reach it.

    That is Tarone's idea: a feature in four samples cannot be a false discovery at 0.001.
    """
    rising = np.argsort(p_values)
    p = p_values[rising]
    able = np.searchsorted(np.sort(least_p), p, side="right")
    rates = p * able / np.searchsorted(p, p, side="right")
    q_values = np.empty(len(p))
    q_values[rising] = np.minimum.accumulate(rates[::-1])[::-1]
    return q_values
