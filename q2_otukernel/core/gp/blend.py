"""The default model: a weighted mean of GP regressions, judged on left-out subjects.

Classes are regressed on their 0/1 labels, so every fit has a closed form, and one
factorisation serves all classes. It also gives each subject's prediction from the
others. Those errors choose each candidate's ratio of signal to noise, the candidates'
weights and the calibration. The marginal likelihood would not do: it takes a subject's
samples for independent, and finds no signal in a paired study.

A small study cannot learn much of this, so each choice has a prior. The noise is 1
until the calibration scales it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import USUAL_CANDIDATES, Candidate
from q2_otukernel.core.gp.conditioning import inverse_factor, left_out
from q2_otukernel.core.gp.model import Posterior, Training
from q2_otukernel.core.gp.regression import design_weights
from q2_otukernel.core.gp.trait import Forecast

# The log ratio's prior, the steps of its search, and how many of them may be taken.
_USUAL_LOG_RATIO, _LOG_RATIO_SD, _STEP, _MOST_STEPS = 1.0, 1.5, 1.0, 12
# After a step that gains less than this, the prior alone would undo the next.
_SMALL_GAIN, _GOOD_FIT = 0.5, 0.5
# The prior SD of a candidate's weight.
_WEIGHT_SD = 0.15
# A lighter member would cost a whole fit at each prediction, and hardly move it.
_LEAST_WEIGHT, _WEIGHING_STEPS = 0.02, 6
_TINY = 1e-12  # keeps an exact fit out of logs


@dataclass(frozen=True, eq=False)
class Regression:
    """One candidate's fit, with its factor R and each subject's forecast from the rest."""

    log_ratio: float
    posteriors: list[Posterior]
    inverse: np.ndarray
    left_out: Forecast


class Blender:
    """Fits, weighs and calibrates candidates on one training set."""

    def __init__(self, training: Training) -> None:
        self._training, labels = training, training.targets
        self._targets = labels - labels.mean(axis=1, keepdims=True)
        # Classes cost one analysis of variance each, and a few tell enough.
        weights = [design_weights(training.basis, y, training.subjects) for y in labels[:5]]
        self._weights = np.mean(weights, axis=0)
        self.drift = self._mean_of_others() if training.trait.classes else 0.0

    def _mean_of_others(self) -> np.ndarray:
        """Leaving a subject out moves the mean away from its class; this is how far."""
        sums, sizes = self._targets.copy(), np.ones(self._targets.shape[1])
        for rows in self._training.repeats:
            sums[:, rows], sizes[rows] = sums[:, rows].sum(axis=1, keepdims=True), len(rows)
        return -sums / (len(sizes) - sizes)

    def fit(
        self, kernel: np.ndarray, scale: float, log_ratio: float | None = None
    ) -> Regression:
        """Fit at this log ratio, or else walk from the usual one while that gains.

        ``scale`` is the kernel's variance between samples, the unit of the ratio.
        """
        if log_ratio is not None:
            return self._fit(kernel, scale, log_ratio)
        best = self._fit(kernel, scale, _USUAL_LOG_RATIO)
        # A fit that explains much most often gains from a higher ratio.
        errors = self._targets - best.left_out.means[0]
        upward = np.square(errors).sum() < _GOOD_FIT * np.square(self._targets).sum()
        for step in (_STEP, -_STEP) if upward else (-_STEP, _STEP):
            for _ in range(_MOST_STEPS):
                trial = self._fit(kernel, scale, best.log_ratio + step)
                if (gain := _log_posterior(trial) - _log_posterior(best)) > 0:
                    best = trial
                if gain < _SMALL_GAIN:
                    break
            if best.log_ratio != _USUAL_LOG_RATIO:
                break
        return best

    def _fit(self, kernel: np.ndarray, scale: float, log_ratio: float) -> Regression:
        training, ones = self._training, np.ones(len(kernel))
        variance = float(np.exp(log_ratio) / scale)
        inverse = inverse_factor(kernel, training.basis, variance, ones)
        weights = (self._targets @ inverse.T) @ inverse
        errors, variances = left_out(inverse, weights, training.repeats)
        means = self._targets - errors - self.drift
        forecast = Forecast.of((each, variances, 0.0) for each in means)
        # The left-out log density of a normal error, shared among the functions.
        squares = np.square(self._targets - means).mean(axis=0)
        error = squares @ self._weights / self._weights.sum()
        objective = -self._weights.sum() * (np.log(2 * np.pi * max(error, _TINY)) + 1) / 2
        share = float(objective / len(weights))
        posteriors = [Posterior(share, variance, 1.0, ones, each) for each in weights]
        return Regression(log_ratio, posteriors, inverse, forecast)

    def weigh(self, left_out: dict[Candidate, Forecast]) -> dict[Candidate, float]:
        """Return the most probable weights above 0, which add up to 1, heaviest first.

        They minimise n log(squared error) + |w - usual|^2 / SD^2. With the error's
        size held, that is a least-squares problem; a few rounds settle both.
        """
        errors = [
            (self._targets - each.means[0]) * np.sqrt(self._weights)
            for each in left_out.values()
        ]
        columns = np.reshape(errors, (len(errors), -1)).T
        triangle, count = np.linalg.qr(columns, "r"), len(errors)
        usual = np.array([each in USUAL_CANDIDATES for each in left_out], float)
        weights = usual = usual / usual.sum()
        for _ in range(_WEIGHING_STEPS):
            size = np.linalg.norm(triangle @ weights) / np.sqrt(self._weights.sum()) + _TINY
            # The last row holds the sum at 1.
            rows = [triangle / size, np.eye(count) / _WEIGHT_SD, np.full(count, 1e4)]
            wanted = [np.zeros(len(triangle)), usual / _WEIGHT_SD, 1e4]
            weights = nnls(np.vstack(rows), np.hstack(wanted), maxiter=100 * count)[0]
        return heaviest(dict(zip(left_out, weights, strict=True)), count)

    def calibrate(self, left_out: Forecast) -> Calibration:
        training = self._training
        if training.trait.classes:
            labels, shares = training.targets, training.shares
            return Calibration.of_classes(left_out, labels, self._weights, shares)
        return Calibration.of_number(left_out, self._targets[0], self._weights)


def heaviest(weights: dict[Candidate, float], most: int) -> dict[Candidate, float]:
    """Keep the heaviest candidates, in order, with weights that add up to 1 again."""
    kept = sorted(weights, key=lambda each: -weights[each])[:most]
    kept = [each for each in kept if weights[each] >= _LEAST_WEIGHT]
    return {each: float(weights[each] / sum(weights[x] for x in kept)) for each in kept}


def _log_posterior(fit: Regression) -> float:
    prior = ((fit.log_ratio - _USUAL_LOG_RATIO) / _LOG_RATIO_SD) ** 2 / 2
    return sum(each.objective for each in fit.posteriors) - prior
