"""Fit one candidate to training sets, and predict with what was fitted."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd

from q2_otukernel.core.design.sample_kernels import WITH_LENGTHSCALE
from q2_otukernel.core.gp import regression
from q2_otukernel.core.gp.blend import Blender, Regression, inverses
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Products
from q2_otukernel.core.gp.model import Posterior, Training, TraitModel
from q2_otukernel.core.gp.novelty import held_out_novelties, novelty
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.linalg import whitener
from q2_otukernel.core.threads import map_jobs, spans

# Samples cubed times functions: a fit of about a second, the longest that shares the pool.
MOST_POOLED_WORK = 4 * 10**9
# Smaller fits spend their time in Python, where threads only wait for each other.
LEAST_POOLED_WORK = 200**3
_ENTRIES_AT_ONCE = 2 * 10**7  # a block of 160 MB


@dataclass(frozen=True, eq=False)
class Prediction:
    """One member's forecast of some samples, and their novelty."""

    forecast: Forecast
    novelty: np.ndarray

    def take(self, rows: np.ndarray) -> "Prediction":
        whole = self.forecast
        own = replace(
            whole, means=whole.means[..., rows], variances=whole.variances[..., rows]
        )
        return Prediction(own, self.novelty[rows])


@dataclass(frozen=True, eq=False)
class Fit:
    """A candidate's functions. Only one in a blend has the last three fields."""

    posteriors: list[Posterior]
    prediction: Prediction | None
    log_ratio: float | None = None
    left_out: Forecast | None = None
    lengthscale: float | None = None

    @property
    def objective(self) -> float:
        return sum(each.objective for each in self.posteriors)


def fit_candidate(
    candidate: Candidate,
    training: Training,
    known: Products,
    new: tuple[Products, np.ndarray] | None = None,
) -> Fit:
    """Fit by the marginal likelihood.

    ``new`` has the products and the basis of samples to predict while the fit is at hand.
    """
    covariance, kernel = Covariance.learn(candidate.sample_kernel, known)
    posteriors, prediction = _posteriors(kernel, training), None
    if new:
        functions = Conditioned.each(posteriors, kernel, training.basis)
        prediction = predict_member(functions, covariance, training, known, *new)
    return Fit(posteriors, prediction)


def fit_for_blend(
    candidate: Candidate,
    products: Products,
    subjects: np.ndarray,
    blenders: Sequence[Blender],
    log_ratios: Sequence[float | None],
) -> list[Fit]:
    """Fit each blender's training set, and predict what it holds out.

    ``products`` and ``subjects`` are of all those samples. A missing ratio is searched for.
    """
    splits, name = [each.split for each in blenders], candidate.sample_kernel
    lengthscales = [
        products.rounded_lengthscale(each.rows) if name in WITH_LENGTHSCALE else None
        for each in splits
    ]
    found: dict[int, Regression] = {}
    for lengthscale in dict.fromkeys(lengthscales):
        covariance, kernel = Covariance.learn(name, products, lengthscale)
        inverse = inverses(kernel)
        for i in (i for i, own in enumerate(lengthscales) if own == lengthscale):
            scale = covariance.scale(kernel, splits[i].rows)
            found[i] = blenders[i].fit(inverse, scale, log_ratios[i])
    predictions = {}
    if folds := [i for i, each in enumerate(splits) if len(each.held_out)]:
        novelties = held_out_novelties(products, subjects, [splits[i] for i in folds])
        for i, own in zip(folds, novelties, strict=True):
            predictions[i] = Prediction(found[i].held_out, own)
    return [
        Fit(x.posteriors, predictions.get(i), x.log_ratio, x.left_out, lengthscales[i])
        for i, x in sorted(found.items())
    ]


def fit_alone(candidate: Candidate, products: Products, blender: Blender) -> Fit:
    """Search for the ratio on one training set, which may be part of the ``products``."""
    rows, subjects = blender.training.rows, blender.training.subjects
    own = products.between(rows, rows)
    return fit_for_blend(candidate, own, subjects, [blender], [None])[0]


def objective(candidate: Candidate, training: Training, known: Products) -> float:
    """Return the marginal likelihood, or its bound, with no more work than it takes."""
    _, kernel = Covariance.learn(candidate.sample_kernel, known)
    if not training.trait.classes:
        return regression.optimum(kernel, *_numbers(training))[0]
    return sum(each.objective for each in _posteriors(kernel, training))


def predict_member(
    functions: Iterable[Conditioned],
    covariance: Covariance,
    training: Training,
    known: Products,
    new: Products,
    basis: np.ndarray,
) -> Prediction:
    """``known`` and ``new`` are the products of training and new samples with training."""
    step = _ENTRIES_AT_ONCE // len(training.rows) + 1
    blocks = [slice(*span) for span in spans(len(basis), step)]
    diagonal = covariance.diagonal(new)

    def moments(function: Conditioned) -> tuple[np.ndarray, np.ndarray, float]:
        parts = [
            function.latent(covariance.matrix(new.take(rows)), diagonal[rows], basis[rows])
            for rows in blocks
        ]
        means, variances = np.concatenate(parts, axis=1)
        return means, variances, function.posterior.noise

    forecast = Forecast.of(map(moments, functions))
    return Prediction(forecast, novelty(known, new, training.subjects))


def averaged(
    predictions: list[Prediction], weights: Iterable[float], calibration: Calibration | None
) -> Prediction:
    """Join the members' predictions into the model's."""
    mixture = Forecast.mixture([each.forecast for each in predictions], weights)
    novelties = np.average([each.novelty for each in predictions], 0, mixture.weights)
    return Prediction(calibration(mixture) if calibration else mixture, novelties)


def left_out_mixture(
    model: TraitModel, parts: Sequence[Forecast], weights: Iterable[float]
) -> Forecast:
    """Join the members' forecasts of each training subject from the others."""
    mixture = Forecast.mixture(parts, weights)
    if model.calibration:
        return replace(mixture, means=mixture.means - Blender(model.training).drift)
    return mixture


def covariates_alone(
    training: Training, covariates: pd.DataFrame
) -> tuple[Forecast, Posterior]:
    """Predict from the covariates, with a blend whose one kernel is zero."""
    blender, found = _without_kernel(training)
    known = training.basis
    basis = training.fixed_effects.basis(covariates, allow_unseen=True)
    effects = np.array([each.weights for each in found.posteriors]) @ known
    whitened = basis @ whitener(np.eye(known.shape[1]) + known.T @ known).T
    forecast = Forecast.alike(effects @ basis.T, 1 + np.square(whitened).sum(axis=1))
    return blender.calibrate(found.left_out)(forecast), found.posteriors[0]


def covariates_left_out(training: Training) -> Forecast:
    """Predict each training subject from the others, by the covariates alone."""
    blender, found = _without_kernel(training)
    return blender.calibrate(found.left_out)(found.left_out)


def _without_kernel(training: Training) -> tuple[Blender, Regression]:
    blender = Blender(training)
    return blender, blender.fit(lambda _: np.eye(len(training.rows)), 1.0, 0.0)


def pooled(work: int) -> bool:
    """Say whether fits of this much work should share the threads, or take turns."""
    return LEAST_POOLED_WORK <= work <= MOST_POOLED_WORK


def torch_for(training: Training) -> AbstractContextManager[None]:
    """Hold torch to one thread, if these fits need it at all."""
    probit = training.trait.classes
    return _classification().one_torch_thread() if probit else nullcontext()


def _posteriors(kernel: np.ndarray, training: Training) -> list[Posterior]:
    if not training.trait.classes:
        return [regression.fit(kernel, *_numbers(training))]
    fit = partial(_classification().fit, kernel, training.basis)
    label = "Classes" if len(training.targets) > 1 else None
    return map_jobs(fit, list(training.targets), label, small=pooled(len(kernel) ** 3))


def _numbers(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (values,) = training.targets
    sample_weights = regression.design_weights(training.basis, values, training.subjects)
    return training.basis, values, sample_weights


def _classification() -> ModuleType:
    # It imports torch, which no other model waits for.
    from q2_otukernel.core.gp import classification

    return classification
