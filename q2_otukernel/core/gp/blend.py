"""The default model: a weighted mean of GP regressions, judged on left-out subjects.

Classes are regressed on their 0/1 labels, so every fit has a closed form, and one
factorisation serves all classes. It also gives each subject's prediction from the
others. Those errors choose each candidate's ratio of signal to noise, the candidates'
weights and the calibration. The marginal likelihood would not do: it takes a subject's
samples for independent, and finds no signal in a paired study.

A small study cannot learn much of this, so each choice has a prior. The noise is 1
until the calibration scales it. A kernel's variance is a rung of a ladder, so that
folds which choose the same one can share its inverse (held_out.py).
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import USUAL_CANDIDATES, Candidate
from q2_otukernel.core.gp.conditioning import by_size, inverse_factor
from q2_otukernel.core.gp.held_out import Split
from q2_otukernel.core.gp.model import Posterior, Training
from q2_otukernel.core.gp.regression import design_weights
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.linalg import inner_products

# The log ratio's prior, and the most steps that its search may take.
_USUAL_LOG_RATIO, _LOG_RATIO_SD, _MOST_STEPS = 1.0, 2.5, 8
_RUNG = 1.5  # in the log of the variance
# After a step that gains less than this, the prior alone would undo the next.
_SMALL_GAIN, _GOOD_FIT = 0.5, 0.5
# The prior SD of a candidate's weight. A number tells more than a class does.
_CLASS_WEIGHT_SD, _NUMBER_WEIGHT_SD = 0.15, 0.3
# A lighter member would cost a whole fit at each prediction, and hardly move it.
_LEAST_WEIGHT, _WEIGHING_STEPS = 0.02, 6
_TINY = 1e-12  # keeps an exact fit out of logs
_HELD_ENTRIES = 2 * 10**7  # of one kernel's inverses: 160 MB

# From the rung of a variance v to (I + v K)^-1.
Inverses = Callable[[int], np.ndarray]


def inverses(kernel: np.ndarray) -> Inverses:
    no_basis, ones = np.empty((len(kernel), 0)), np.ones(len(kernel))

    @functools.lru_cache(max(_HELD_ENTRIES // kernel.size, 1))
    def inverse(rung: int) -> np.ndarray:
        root = inverse_factor(kernel, no_basis, np.exp(_RUNG * rung), ones)
        return inner_products(root, lower=True)

    return inverse


@dataclass(frozen=True, eq=False)
class Regression:
    """One candidate's fit. ``log_ratio`` is that of signal to noise.

    ``left_out`` is each training subject's forecast from the others.
    """

    log_ratio: float
    posteriors: list[Posterior]
    left_out: Forecast
    held_out: Forecast

    @property
    def log_posterior(self) -> float:
        prior = ((self.log_ratio - _USUAL_LOG_RATIO) / _LOG_RATIO_SD) ** 2 / 2
        return sum(each.objective for each in self.posteriors) - prior


class Blender:
    """Fits, weighs and calibrates candidates on one training set.

    Kernels are over the training samples alone or, given the ``held_out`` rows and their
    basis, over all of a study's.
    """

    def __init__(
        self, training: Training, held_out: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        self.training, labels = training, training.targets
        self._targets = training.centred_targets
        rows, held, basis = np.arange(len(training.rows)), np.arange(0), training.basis
        if held_out:
            rows, held = training.rows, held_out[0]
            basis = np.vstack([basis, held_out[1]])[np.argsort(np.append(rows, held))]
        self.split = Split(rows, held, basis, self._targets, by_size(training.repeats))
        # Classes cost one analysis of variance each, and a few tell enough.
        weights = [design_weights(training.basis, y, training.subjects) for y in labels[:5]]
        self._weights = np.mean(weights, axis=0)
        self.drift = self._mean_of_others() if training.trait.classes else 0.0

    def _mean_of_others(self) -> np.ndarray:
        """Leaving a subject out moves the mean away from its class; this is how far."""
        sums, sizes = self._targets.copy(), np.ones(self._targets.shape[1])
        for rows in self.split.groups:
            sums[:, rows] = sums[:, rows].sum(axis=2, keepdims=True)
            sizes[rows] = rows.shape[1]
        return -sums / (len(sizes) - sizes)

    def fit(
        self, inverse: Inverses, scale: float, log_ratio: float | None = None
    ) -> Regression:
        """Fit near this log ratio, or else walk from the usual one while that gains.

        ``scale`` is the kernel's variance between samples, the unit of the ratio.
        """
        wanted = _USUAL_LOG_RATIO if log_ratio is None else log_ratio
        place = start = round((wanted - np.log(scale)) / _RUNG)
        best = self._fit(inverse, scale, start)
        if log_ratio is not None:
            return best
        # A fit that explains much most often gains from a higher ratio.
        errors = self._targets - best.left_out.means[0]
        upward = np.square(errors).sum() < _GOOD_FIT * np.square(self._targets).sum()
        for step in (1, -1) if upward else (-1, 1):
            for _ in range(_MOST_STEPS):
                trial = self._fit(inverse, scale, place + step)
                if (gain := trial.log_posterior - best.log_posterior) > 0:
                    best, place = trial, place + step
                if gain < _SMALL_GAIN:
                    break
            if place != start:
                break
        return best

    def _fit(self, inverse: Inverses, scale: float, rung: int) -> Regression:
        found, log_variance = self.split.solve(inverse(rung)), _RUNG * rung
        means = self._targets - found.errors - self.drift
        # The left-out log density of a normal error, shared among the functions.
        squares = np.square(self._targets - means).mean(axis=0)
        error = squares @ self._weights / self._weights.sum()
        objective = -self._weights.sum() * (np.log(2 * np.pi * max(error, _TINY)) + 1) / 2
        share, variance = float(objective / len(means)), float(np.exp(log_variance))
        ones = np.ones(len(squares))
        return Regression(
            log_variance + np.log(scale),
            [Posterior(share, variance, 1.0, ones, each) for each in found.weights],
            Forecast.alike(means, found.variances),
            Forecast.alike(found.new_means, found.new_variances),
        )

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
        sd = _CLASS_WEIGHT_SD if self.training.trait.classes else _NUMBER_WEIGHT_SD
        for _ in range(_WEIGHING_STEPS):
            size = np.linalg.norm(triangle @ weights) / np.sqrt(self._weights.sum()) + _TINY
            # The last row holds the sum at 1.
            rows = [triangle / size, np.eye(count) / sd, np.full(count, 1e4)]
            wanted = [np.zeros(len(triangle)), usual / sd, 1e4]
            weights = nnls(np.vstack(rows), np.hstack(wanted), maxiter=100 * count)[0]
        return heaviest(dict(zip(left_out, weights, strict=True)), count)

    def calibrate(self, left_out: Forecast) -> Calibration:
        training = self.training
        if training.trait.classes:
            labels, shares = training.targets, training.shares
            return Calibration.of_classes(left_out, labels, self._weights, shares)
        return Calibration.of_number(left_out, self._targets[0], self._weights)


def heaviest(weights: dict[Candidate, float], most: int) -> dict[Candidate, float]:
    """Keep the heaviest candidates, in order, with weights that add up to 1 again."""
    kept = sorted(weights, key=lambda each: -weights[each])[:most]
    kept = [each for each in kept if weights[each] >= _LEAST_WEIGHT]
    return {each: float(weights[each] / sum(weights[x] for x in kept)) for each in kept}
