"""Confidence intervals for a score, from the jackknife over subjects.

A score is computed with each subject left out in turn, and the spread of those gives
its standard error. The interval has Student's quantile, and is made on a scale that
suits the score: Wilson's for a share (Korn and Graubard 1998), or the logarithm.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
# More subjects than this are left out in this many groups.
_MOST_GROUPS = 200
# In cross-validation each sample also trains the models of the others. With no signal,
# that doubles a score's variance, since every pair of samples then counts twice.
_CROSS_VALIDATION_VARIANCE = 2.0
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float


class Jackknife:
    """``weights`` are replicates by samples; the first replicate has every sample.

    The methods take a score for each replicate, which is NaN where it has none.
    """

    def __init__(self, subjects: np.ndarray, cross_validated: bool) -> None:
        """``subjects`` count from 0, and there are at least two."""
        self._subjects, groups = subjects, subjects % _MOST_GROUPS
        self._count = int(groups.max()) + 1
        self.weights = 1.0 * (np.arange(-1, self._count)[:, None] != groups)
        self._inflation = _CROSS_VALIDATION_VARIANCE if cross_validated else 1.0

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Return each replicate's mean of the values, or of those ``among`` a mask."""
        among = np.ones(len(values)) if among is None else among
        return ratio(self.weights @ (values * among), self.weights @ among)

    def of_subjects(self, values: np.ndarray) -> bool:
        """Say whether each subject's samples all have one value."""
        return len(set(zip(self._subjects, values, strict=True))) == len(
            set(self._subjects)
        )

    def plain(
        self, scores: np.ndarray, widest: float, least_variance: float = 0.0
    ) -> Estimate:
        """The margin is at most ``widest``, and is that if some replicate has no score."""
        margin = np.fmin(
            self._quantile(self._count)
            * np.sqrt(np.maximum(self._variance(scores), least_variance)),
            widest,
        )
        return Estimate(scores[0], scores[0] - margin, scores[0] + margin)

    def positive(self, scores: np.ndarray) -> Estimate:
        """For a mean of errors, which is skewed."""
        logs = self.plain(np.log(np.maximum(scores, _ROUNDING * scores[0] or 1)), 30)
        return Estimate(
            scores[0],
            *(scores[0] * np.exp(np.array([logs.lower, logs.upper]) - logs.value)),
        )

    def share(
        self,
        scores: np.ndarray,
        among: np.ndarray | None = None,
        counted: bool = True,
        by_subject: bool = False,
    ) -> Estimate:
        """For a score from 0 to 1, of all samples or of those ``among`` a mask.

        A ``counted`` share is never surer than one of independent samples would be. One
        that few subjects decide, ``by_subject``, is never surer than a perfect score.
        """
        value, variance = float(np.clip(scores[0], 0, 1)), self._variance(scores)
        subjects = self._subjects if among is None else self._subjects[among]
        if np.isnan(variance) or (units := len(np.unique(subjects))) < 2:
            return Estimate(value, 0.0, 1.0)
        # As many independent trials would give this variance.
        trials = units / self._inflation
        if variance > _ROUNDING**2 and 0 < value < 1:
            trials = value * (1 - value) / variance
        elif 0 < value < 1 and not (counted or by_subject):
            return Estimate(value, value, value)
        if counted:
            trials = min(trials, len(subjects))
        if by_subject:
            trials = min(trials, units / self._inflation)
        pull = self._quantile(min(units, self._count)) ** 2 / trials
        centre = (value + pull / 2) / (1 + pull)
        margin = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        return Estimate(
            value,
            float(np.clip(centre - margin, 0, value)),
            float(np.clip(centre + margin, value, 1)),
        )

    def _variance(self, scores: np.ndarray) -> float:
        return self._inflation * (self._count - 1) * float(np.var(scores[1:]))

    @staticmethod
    def _quantile(units: int) -> float:
        return float(stdtrit(units - 1, (1 + LEVEL) / 2))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the bottom is not positive."""
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
