"""What unequal scatter does to the tests of single features, and how they allow for it.

Both allowances rest on how widely each sample scatters over all the common features.

- Abundances level off near zero. So on the side that scatters more, variable features
  seem higher, and steady ones lower than their mode. That adds to every effect's error.
- Permuting hands a small side's wide values to the large side, where they weigh little.
  So where the small side scatters more, p-values move towards those of Welch's test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtr

from q2_otukernel.core.mmd.abundances import divided_out, log_and_slope
from q2_otukernel.core.mmd.contrasts import Contrast
from q2_otukernel.core.threads import map_blocks, spans

# Scatter is measured in the features that this share of the samples have.
_COMMON = 0.3
# A difference in scatter counts past this many standard errors, and up to this share of
# the scatter. Twice the scatter in logs shows as about 0.25, since zeros hide the rest.
_BY_CHANCE, _LARGEST = 3, 0.3
# The error of an effect, as a natural logarithm, for each unit of that share.
_ERROR = 1.5
# Welch's test counts from not at all to in full, as the small side is wider by so many
# standard errors; or farther out by so many, if it has as few units as this.
_WIDER, _FARTHER, _FEW_UNITS = (0, 2), (2, 4), (4, 8)
_LEAST_P = 1e-300
_FEATURES_AT_ONCE = 1_024


@dataclass(frozen=True)
class Scatter:
    """``error`` is that of every effect. ``welch`` is the weight of Welch's test, to 1."""

    error: float = 0.0
    welch: float = 0.0
    degrees_of_freedom: float = 1.0

    def allowed_for(
        self,
        p_values: np.ndarray,
        effects: np.ndarray,
        logs: sparse.csc_matrix,
        contrast: Contrast,
    ) -> np.ndarray:
        """Raise the p-values of a contrast, whose ``effects`` are natural logarithms."""
        if not (self.error or self.welch):
            return p_values
        z = _normal_scores(p_values)
        if self.welch:
            welch = 2 * stdtr(self.degrees_of_freedom, -welch_statistics(logs, contrast))
            z -= self.welch * np.maximum(z - _normal_scores(welch), 0)
        z /= np.hypot(1, self.error * z / np.maximum(np.abs(effects), 1e-30))
        return np.clip(2 * ndtr(-z), p_values, 1)


def scatters(
    ratios: sparse.csc_matrix, contrasts: Sequence[Contrast], *, centred: bool
) -> dict[Contrast, Scatter]:
    """Measure the scatter that the contrasts leave in the commonest ``scaled`` features.

    Sides that are too unlike to be ``centred`` on a mode scatter in different features,
    and get no added error.
    """
    common = np.diff(ratios.indptr) >= _COMMON * ratios.shape[0]
    if not common.any():
        return dict.fromkeys(contrasts, Scatter())
    logs = log_and_slope(ratios[:, common].toarray())[0]
    left = log_and_slope(reduce(divided_out, contrasts, ratios[:, common]).toarray())[0]
    model = np.column_stack([np.ones(len(left)), *(each.values for each in contrasts)])
    left -= model @ np.linalg.lstsq(model, left, rcond=1e-8)[0]
    return {
        each: Scatter(_error(left, each) if centred else 0.0, *_welch(left, logs, each))
        for each in contrasts
    }


def welch_statistics(logs: sparse.csc_matrix, contrast: Contrast) -> np.ndarray:
    """Return each |t|, with the units' variances taken about the fitted difference."""
    design, cards = contrast.design, contrast.cards
    fitted = contrast.unit_scores(design.fit.rows.means @ contrast.values[:, None])[:, 0]
    fitted /= cards @ fitted
    freedom = np.maximum(1 - 1 / len(cards) - cards * fitted, 1e-8)

    def statistics(span: tuple[int, int]) -> np.ndarray:
        rows = design.fit.rows.means @ logs[:, slice(*span)]
        scores = contrast.unit_scores(rows.toarray())
        differences = cards @ scores
        variances = (cards**2 / freedom) @ (scores - np.outer(fitted, differences)) ** 2
        return np.abs(differences) / np.sqrt(np.maximum(variances, 1e-30))

    blocks = spans(logs.shape[1], _FEATURES_AT_ONCE)
    return np.concatenate([np.empty(0), *map_blocks(statistics, blocks)])


def _error(residuals: np.ndarray, contrast: Contrast) -> float:
    widths = _widths(contrast.design.of_samples.residuals(residuals))
    difference = abs(contrast.weights @ widths)
    error = contrast.standard_error(widths - (contrast.weights @ widths) * contrast.values)
    if difference <= max(_BY_CHANCE * error, 1e-8):
        return 0.0
    difference -= (_BY_CHANCE * error) ** 2 / difference
    return _ERROR * min(difference, _LARGEST / np.ptp(contrast.column))


def _welch(
    residuals: np.ndarray, logs: np.ndarray, contrast: Contrast
) -> tuple[float, float]:
    """Return the weight of Welch's test, and Satterthwaite's degrees of freedom.

    A few samples leave small ``residuals`` however widely they scatter, since each
    feature's effect is fitted to them. So for those, how far their ``logs`` lie from the
    others' counts too, though true effects add to that.
    """
    weights = contrast.cards**2
    if contrast.symmetric or np.ptp(weights) <= 1e-8 * weights.max():
        return 0.0, 1.0
    leverages = weights / weights.sum() + 1 / len(weights)
    kept = np.sqrt(np.maximum(1 - leverages, 0.25))
    evidence, usual = _wider(_unit_widths(residuals, contrast) / kept, weights)
    variances = weights * usual**2
    units = variances.sum() ** 2 / max(variances @ variances, 1e-30)
    farther = _wider(_unit_widths(logs, contrast), weights)[0]
    few = float(np.interp(units, _FEW_UNITS, (1, 0)))
    weight = float(
        max(np.interp(evidence, _WIDER, (0, 1)), np.interp(farther, _FARTHER, (0, few)))
    )
    if contrast.design.question.interaction is not None:
        # An arm's main effect lets a feature change more, or less, than in the other arm.
        sides = [np.count_nonzero(side * contrast.cards > 0) for side in (1, -1)]
        weight = max(weight, 1 - min(sides) / max(sides))
    return weight, max(units - 1, 1.0)


def _wider(widths: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit the units' widths to their weights. Return the slope's z-score, and the fit."""
    heavier = weights - weights.mean()
    usual = widths.mean() + heavier * (heavier @ widths) / (heavier @ heavier)
    error = np.linalg.norm(heavier) * np.std(widths - usual)
    return heavier @ widths / max(error, 1e-8), usual


def _unit_widths(values: np.ndarray, contrast: Contrast) -> np.ndarray:
    return _widths(contrast.unit_scores(contrast.design.fit.rows.means @ values))


def _widths(residuals: np.ndarray) -> np.ndarray:
    """Return each row's mean distance from zero, where that of all rows is 1."""
    distances = np.abs(residuals)
    typical = distances.mean(axis=0)
    if not (varies := typical > 1e-9).any():
        return np.ones(len(residuals))
    return np.mean(distances[:, varies] / typical[varies], axis=1)


def _normal_scores(p_values: np.ndarray) -> np.ndarray:
    return -ndtri(np.maximum(p_values, _LEAST_P) / 2)
