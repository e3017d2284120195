"""A trait as the targets of latent functions, and those functions as predictions.

A number is one function, on the standardised scale. Two classes are one function, for
the second, and more are one each. A probit function is its class against the rest,
and the probabilities are scaled to add up to 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp, ndtri

from q2_otukernel.core.errors import InputError, quoted

MOST_CLASSES = 100
INTERVAL = 0.9
# With fewer subjects, each changes the model that lacks it so much that predictions from
# different folds cannot be ranked together.
FEW_SUBJECTS = 30
# Columns that only some tables of predictions have.
SUBJECT, CAUTION, COVARIATES_ONLY = "subject_id", "caution", "covariates_only"


@dataclass(frozen=True, eq=False)
class Forecast:
    """A mixture of Gaussians over the noisy latent values.

    ``means`` and ``variances`` are members by functions by samples.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, functions: Iterable[tuple[np.ndarray, np.ndarray, float]]) -> "Forecast":
        """Make one member's forecast from each function's means, variances and noise."""
        means, variances, noises = map(np.array, zip(*functions, strict=True))
        return cls(np.ones(1), means[None], (variances + noises[:, None])[None])

    @classmethod
    def alike(cls, means: np.ndarray, variances: np.ndarray) -> "Forecast":
        """Make one member's forecast, whose functions share their noisy ``variances``."""
        return cls(np.ones(1), means[None], np.tile(variances, (1, len(means), 1)))

    @classmethod
    def mixture(cls, parts: Sequence["Forecast"], weights: Iterable[float]) -> "Forecast":
        """Join single members' forecasts."""
        means = np.concatenate([part.means for part in parts])
        variances = np.concatenate([part.variances for part in parts])
        return cls(np.fromiter(weights, float), means, variances)

    def log_probabilities(self) -> np.ndarray:
        """Return classes by samples."""
        scores = self.means / np.sqrt(self.variances)
        if scores.shape[1] == 1:
            scores = np.concatenate([-scores, scores], axis=1)
        logs = log_ndtr(scores)
        return self._mixed(logs - logsumexp(logs, axis=1, keepdims=True))

    def log_normal_densities(self, values: np.ndarray) -> np.ndarray:
        means, variances = self.means[:, 0], self.variances[:, 0]
        return self._mixed(
            -(np.log(2 * np.pi * variances) + (values - means) ** 2 / variances) / 2
        )

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mixture's means and standard deviations, functions by samples."""
        mean = np.einsum("m,mfs->fs", self.weights, self.means)
        squares = self.variances + (self.means - mean) ** 2
        return mean, np.sqrt(np.einsum("m,mfs->fs", self.weights, squares))

    def _mixed(self, logs: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce((logs.T + np.log(self.weights)).T, axis=0)


class LogProbabilities(Forecast):
    """One member, whose means are the classes' log probabilities."""

    def log_probabilities(self) -> np.ndarray:
        return self.means[0]


@dataclass(frozen=True)
class Trait:
    """A column's ``classes``, sorted, or else its training ``mean`` and ``sd``."""

    name: str
    classes: list[str]
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def learn(cls, values: pd.Series) -> "Trait":
        if values.dtype.kind == "f":
            return cls(values.name, [], float(values.mean()), float(values.std(ddof=0)))
        classes = sorted(set(values))
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"Choose a column of numbers, or of at most {MOST_CLASSES} classes: "
                f"{values.name!r} has {len(classes):,}, such as {quoted(classes)}."
            )
        return cls(values.name, classes)

    @property
    def modelled(self) -> list[str]:
        """The class of each latent function; the trait's name for a number."""
        return self.classes[1:] if len(self.classes) == 2 else self.classes or [self.name]

    @property
    def probability_columns(self) -> list[str]:
        """The classes' own names, unless one could not head a metadata column."""
        if any(name.casefold() in _RESERVED or name[0] == "#" for name in self.classes):
            return [f"P({name})" for name in self.classes]
        return self.classes

    @property
    def baseline_columns(self) -> list[str]:
        """The columns of what the covariates predict alone."""
        return [f"{COVARIATES_ONLY}: {name}" for name in self.classes] or [COVARIATES_ONLY]

    def baseline(self, forecast: Forecast) -> dict[str, np.ndarray]:
        """Return those columns, from the forecast of the covariates."""
        if self.classes:
            values = np.exp(forecast.log_probabilities())
        else:
            values = self.mean + self.sd * forecast.moments()[0]
        return dict(zip(self.baseline_columns, values, strict=True))

    def description(self, interval: float) -> dict[str, object]:
        """Return what a reader needs to know of a table of predictions."""
        return {"trait": self.name, "classes": self.classes, "interval": interval}

    def targets(self, values: np.ndarray) -> np.ndarray:
        """Return functions by samples."""
        if self.classes:
            return np.array([values == name for name in self.modelled], float)
        return (values[None] - self.mean) / self.sd

    def log_densities(self, forecast: Forecast, values: np.ndarray) -> np.ndarray:
        """Return each observed value's log predictive density, the terms of the LPD."""
        if self.classes:
            rows = pd.Index(self.classes).get_indexer(values)
            return forecast.log_probabilities()[rows, np.arange(len(values))]
        return forecast.log_normal_densities(self.targets(values)[0])

    def trivial_log_densities(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The same, knowing only the classes' ``shares``, or the mean and the SD."""
        if self.classes:
            return np.log(shares[pd.Index(self.classes).get_indexer(values)])
        standard = Forecast(np.ones(1), np.zeros((1, 1, 1)), np.ones((1, 1, 1)))
        return self.log_densities(standard, values)

    def predictions(
        self, forecast: Forecast, ids: np.ndarray, interval: float
    ) -> pd.DataFrame:
        if self.classes:
            probabilities = np.exp(forecast.log_probabilities())
            columns = {
                "prediction": np.array(self.classes, object)[probabilities.argmax(axis=0)],
                **dict(zip(self.probability_columns, probabilities, strict=True)),
            }
        else:
            mean, sd = (self.sd * moment[0] for moment in forecast.moments())
            mean, margin = mean + self.mean, ndtri((1 + interval) / 2) * sd
            columns = {
                "prediction": mean,
                "sd": sd,
                "lower": mean - margin,
                "upper": mean + margin,
            }
        return pd.DataFrame(columns, index=pd.Index(ids, name="id"))


# The other columns of a table of predictions, and the headers that QIIME 2 keeps for ids.
_RESERVED = frozenset(
    {"prediction", "novelty", "unseen", "observed", "fold", "id", "sample_name"}
    | {SUBJECT, CAUTION}
    | {f"{kind}{gap}id" for kind in ("sample", "feature") for gap in ("", " ", "-")}
)
