"""From a blend's mean to probabilities or an interval, learnt on left-out subjects.

For classes, each function is a regression on the class's 0/1 label less its mean.
One softmax over all classes turns them into probabilities, with a positive slope and an
offset for each. The offsets are fitted beside the training set's shares of the classes,
which those of the whole study then replace. A few subjects cannot prove a class
certain, so each class keeps a floor: its share of half a subject more.

For a number, the blend's variance is scaled to the errors that it really makes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from q2_otukernel.core.gp.trait import Forecast, LogProbabilities

# The log slopes' prior is about that of a linear discriminant. These are the SDs of the
# part that all classes share, of a class's own part, and of an offset.
_SHARED_SD, _OWN_SD, _OFFSET_SD = 0.5, 0.7, 0.5
_LEAST_VARIANCE = 1e-7
# About as many parameters as tuning is worth, and the subjects that it needs.
_TUNED, _FEW = 2, 20
# Left-out errors near 0 would make a few subjects look like proof.
_LEAST_LABEL_ERROR = 0.04
_MOST_STEPS, _SMALL_STEP = 50, 1e-4


@dataclass(frozen=True)
class Calibration:
    """``scales`` multiply each class's function, or a number's variance."""

    scales: list[float]
    offsets: list[float]
    floors: list[float]

    @classmethod
    def of_number(
        cls, left_out: Forecast, values: np.ndarray, weights: np.ndarray
    ) -> "Calibration":
        """``weights`` add up to the number of independent samples."""
        (means,), (variances,) = _blended(left_out)
        scale = np.average((values - means) ** 2 / variances, weights=weights)
        # Student's variance, since the scale is itself an estimate.
        freedom = max(weights.sum() - 1, 3)
        scale *= freedom / (freedom - 2)
        # These errors also tuned the model, and so are too small (Akaike's final
        # prediction error). In a very small study the priors leave little to tune.
        scale *= 1 + 2 * _TUNED / (max(freedom, _FEW) - _TUNED)
        return cls([max(float(scale), _LEAST_VARIANCE)], [], [])

    @classmethod
    def of_classes(
        cls, left_out: Forecast, labels: np.ndarray, weights: np.ndarray, shares: np.ndarray
    ) -> "Calibration":
        """``labels`` are functions by samples, and ``shares`` the classes' prior."""
        scores = _of_each_class(_blended(left_out)[0])
        labels = np.vstack([1 - labels, labels]) if len(labels) == 1 else labels
        errors = labels - labels.mean(axis=1, keepdims=True) - scores
        error = np.square(errors).sum(axis=0).mean() / (len(labels) - 1)
        usual = 1 / max(error, _LEAST_LABEL_ERROR)
        slopes, offsets = _softmax_fit(scores, labels, weights, usual)
        floors = shares / (2 * weights.sum() + 1)
        return cls(slopes.tolist(), (offsets + np.log(shares)).tolist(), floors.tolist())

    def __call__(self, members: Forecast) -> Forecast:
        means, variances = _blended(members)
        if not self.offsets:
            return Forecast(np.ones(1), means[None], self.scales[0] * variances[None])
        chances = softmax(_of_each_class(means).T * self.scales + self.offsets, axis=1)
        logs = np.log(chances * (1 - sum(self.floors)) + self.floors).T[None]
        return LogProbabilities(np.ones(1), logs, np.zeros(logs.shape))

    def slopes(self, members: Forecast) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and SD of a change in each function: for classes, in log odds."""
        means, variances = _blended(members)
        if not self.offsets:
            return means, np.sqrt(self.scales[0] * variances)
        # As in a linear discriminant, the noise's variance is about one over the slope.
        scales = np.array([sum(self.scales)] if len(means) == 1 else self.scales)[:, None]
        return scales * means, np.sqrt(scales * variances)


def _blended(members: Forecast) -> tuple[np.ndarray, np.ndarray]:
    means = np.tensordot(members.weights, members.means, 1)
    return means, np.tensordot(members.weights, members.variances, 1)


def _of_each_class(functions: np.ndarray) -> np.ndarray:
    return np.vstack([-functions, functions]) if len(functions) == 1 else functions


def _softmax_fit(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, usual_slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable slopes and offsets, by Newton's method.

    A point is each class's log slope, and then each one's offset.
    """
    count, identity = len(labels), np.eye(len(labels))
    centre = np.repeat([np.log(usual_slope), 0], count)
    covariance = block_diag(_SHARED_SD**2 + _OWN_SD**2 * identity, _OFFSET_SD**2 * identity)
    precision, log_shares = np.linalg.inv(covariance), np.log(labels.mean(axis=1))

    def logs(point: np.ndarray) -> np.ndarray:
        logits = (scores.T * np.exp(point[:count]) + point[count:] + log_shares).T
        return logits - np.logaddexp.reduce(logits, axis=0)

    def objective(point: np.ndarray) -> float:
        prior = (point - centre) @ precision @ (point - centre) / 2
        return (labels * logs(point)).sum(axis=0) @ weights - prior

    point, same_class = centre, np.tile(identity, (2, 2))
    both_labels = np.tile(labels, (2, 1))
    ones = np.ones(scores.shape)
    reached = objective(point)
    for _ in range(_MOST_STEPS):
        chances = np.concatenate([np.exp(logs(point))] * 2)
        # How each parameter moves its class's logit.
        moves = np.concatenate([np.exp(point[:count, None]) * scores, ones])
        gradient = (moves * (both_labels - chances)) @ weights
        weighted = moves * chances * weights
        information = same_class * (weighted @ moves.T) - weighted @ (moves * chances).T
        # The curvature that comes of the slopes being logs, where it is of the safe sign.
        information[range(count), range(count)] += np.maximum(-gradient[:count], 0)
        step = np.linalg.solve(
            information + precision, gradient - precision @ (point - centre)
        )
        step /= max(np.abs(step[:count]).max(), 1)
        before = reached
        while (
            np.abs(step).max() > _SMALL_STEP
            and (reached := objective(point + step)) < before
        ):
            step /= 2
        point = point + step
        if np.abs(step).max() <= _SMALL_STEP:
            break
    return np.exp(point[:count]), point[count:]
