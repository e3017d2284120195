"""A study to learn from, and the model that is learnt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import CLADE, Candidate
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.trait import Forecast, Trait
from q2_otukernel.core.sequences.encoding import Sequences

# The prior SD of a fixed effect, which is weak for a standardised number. For
# a probit it is narrower, since a covariate may separate the classes.
_FIXED_EFFECT_SD, _PROBIT_FIXED_EFFECT_SD = 10.0, 2.0


@dataclass(frozen=True, eq=False)
class Study:
    """Samples with known values. ``subjects`` numbers each sample's subject."""

    table: Counts
    sequences: Sequences
    values: pd.Series
    subjects: np.ndarray
    covariates: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Clades:
    """A study's tree and its features' places, as in core/kernels/clades.py.

    ``tips`` are positions among the features.
    """

    tips: np.ndarray
    parents: np.ndarray
    heights: np.ndarray
    homes: np.ndarray
    twigs: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.heights[self.parents] - self.heights


@dataclass(frozen=True)
class FixedEffects:
    """The basis H: an intercept, if there is one, and the covariates."""

    coding: CovariateCoding
    intercept: bool
    sd: float

    @classmethod
    def learn(
        cls, covariates: pd.DataFrame, trait: Trait, intercept: bool
    ) -> "FixedEffects":
        coding = CovariateCoding.learn(covariates)
        if trait.classes:
            return cls(coding, intercept or bool(coding.names), _PROBIT_FIXED_EFFECT_SD)
        return cls(coding, intercept or bool(coding.names), _FIXED_EFFECT_SD)

    def basis(self, covariates: pd.DataFrame, allow_unseen: bool = False) -> np.ndarray:
        columns = self.coding.matrix(covariates, allow_unseen=allow_unseen)
        ones = np.ones((len(covariates), int(self.intercept)))
        return self.sd * np.hstack([ones, columns])


@dataclass(frozen=True, eq=False)
class Posterior:
    """A fitted latent function, whose mean at x is C(x, training samples) @ ``weights``.

    ``objective`` is the log marginal likelihood, or its lower bound (the ELBO).
    conditioning.py gives the algebra of the other fields.
    """

    objective: float
    variance: float
    noise: float
    precisions: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Training:
    """Some samples of a study, coded with constants that were learnt from them alone.

    The exception is ``shares``, each class's share of the whole study. A fold's own
    would be lowest for the class that it holds out, and noise would score below chance.
    """

    rows: np.ndarray
    values: np.ndarray
    subjects: np.ndarray
    trait: Trait
    fixed_effects: FixedEffects
    basis: np.ndarray
    shares: np.ndarray
    depth: Depth | None

    @classmethod
    def of(
        cls, study: Study, rows: np.ndarray, intercept: bool, depth: Depth | None = None
    ) -> "Training":
        values, covariates = study.values.iloc[rows], study.covariates.iloc[rows]
        trait = Trait.learn(values)
        fixed = FixedEffects.learn(covariates, trait, intercept)
        subjects, basis = study.subjects[rows], fixed.basis(covariates)
        shares = class_shares(trait, study.values.to_numpy())
        return cls(rows, values.to_numpy(), subjects, trait, fixed, basis, shares, depth)

    def unseen_variances(self, covariates: pd.DataFrame, fit: Posterior) -> np.ndarray:
        """Return what new levels of the covariates add to each sample's variance."""
        fixed = self.fixed_effects
        coefficients = fixed.sd * (fit.weights @ self.basis)[int(fixed.intercept) :]
        return fixed.coding.unseen_variances(covariates, coefficients)

    @cached_property
    def targets(self) -> np.ndarray:
        return self.trait.targets(self.values)

    @cached_property
    def centred_targets(self) -> np.ndarray:
        return self.targets - self.targets.mean(axis=1, keepdims=True)

    @cached_property
    def repeats(self) -> list[np.ndarray]:
        """The positions of each subject's samples, where it has several but not all."""
        order = np.argsort(self.subjects, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(self.subjects[order])) + 1)
        return [rows for rows in groups if 1 < len(rows) < len(self.rows)]


def class_shares(trait: Trait, values: np.ndarray) -> np.ndarray:
    return np.array([np.mean(values == name) for name in trait.classes])


@dataclass(frozen=True, eq=False)
class Member:
    """One candidate, fitted: a posterior for each of the trait's latent functions.

    With no ``lengthscale``, it is the median distance between the training samples.
    """

    candidate: Candidate
    weight: float
    posteriors: list[Posterior]
    lengthscale: float | None = None

    @property
    def objective(self) -> float:
        return sum(posterior.objective for posterior in self.posteriors)


@dataclass(frozen=True, eq=False)
class Selection:
    """What a search found on ``samples`` training samples; only ``weights`` above 0."""

    search: str
    samples: int
    objectives: dict[Candidate, float]
    weights: dict[Candidate, float]
    log_bayes_factor: float

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "kernel": each.kernel_name,
                "family": CLADE if each.clades else each.kernel.name,
                "k": each.kernel.k,
                "transform": each.transform,
                "sample_kernel": each.sample_kernel,
                "objective": objective,
                "weight": self.weights.get(each, 0.0),
            }
            for each, objective in self.objectives.items()
        )


@dataclass(frozen=True, eq=False)
class TraitModel:
    """A GP keeps its training samples. ``members`` come heaviest first.

    A blend has a ``calibration``; any other model is a mixture of its members.
    """

    table: Counts
    sequences: Sequences
    covariates: pd.DataFrame
    training: Training
    selection: Selection
    members: list[Member]
    clades: Clades | None
    calibration: Calibration | None

    def forecast(self, members: Forecast) -> Forecast:
        """Turn the members' forecasts into the model's."""
        return self.calibration(members) if self.calibration else members
