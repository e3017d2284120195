"""Fit one candidate to one training set, and predict with what was fitted."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd

from q2_otukernel.core.gp import regression
from q2_otukernel.core.gp.blend import Blender
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.conditioning import Conditioned, kernel_scale
from q2_otukernel.core.gp.covariance import Covariance, Products
from q2_otukernel.core.gp.model import Posterior, Training
from q2_otukernel.core.gp.novelty import novelty
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.threads import map_jobs, spans

# Samples cubed times functions: a fit of about a second, the longest that shares the pool.
MOST_POOLED_WORK = 4 * 10**9
_ENTRIES_AT_ONCE = 2 * 10**7  # a block of 160 MB


@dataclass(frozen=True, eq=False)
class Prediction:
    """One member's forecast of some samples, and their novelty."""

    forecast: Forecast
    novelty: np.ndarray


@dataclass(frozen=True, eq=False)
class Fit:
    """A candidate's functions. One in a blend has a ``log_ratio`` and a ``left_out``."""

    posteriors: list[Posterior]
    prediction: Prediction | None
    log_ratio: float | None = None
    left_out: Forecast | None = None

    @property
    def objective(self) -> float:
        return sum(each.objective for each in self.posteriors)


def fit_candidate(
    candidate: Candidate,
    training: Training,
    known: Products,
    new: tuple[Products, np.ndarray] | None = None,
    blender: Blender | None = None,
    log_ratio: float | None = None,
) -> Fit:
    """Fit for a blend, given a ``blender``, and otherwise by the marginal likelihood.

    ``new`` has the products and the basis of samples to predict while the fit is at hand.
    """
    covariance, kernel = Covariance.learn(candidate.sample_kernel, known)
    inverse = left_out = None
    if blender:
        # Where samples differ by little more than chance, that must not be magnified.
        scale = kernel_scale(kernel) + covariance.lost_to_thinning(known)
        found = blender.fit(kernel, scale, log_ratio)
        posteriors, inverse = found.posteriors, found.inverse
        log_ratio, left_out = found.log_ratio, found.left_out
    else:
        posteriors = _posteriors(kernel, training)
    prediction = None
    if new:
        functions = Conditioned.each(posteriors, kernel, training.basis, inverse)
        prediction = predict_member(functions, covariance, training, known, *new)
    return Fit(posteriors, prediction, log_ratio, left_out)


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


def covariates_alone(
    training: Training, covariates: pd.DataFrame
) -> tuple[Forecast, Posterior]:
    """Predict from the covariates, with a blend whose one kernel is zero."""
    count, blender = len(training.rows), Blender(training)
    basis = training.fixed_effects.basis(covariates, allow_unseen=True)
    kernel = np.zeros((count, count))
    found = blender.fit(kernel, 1.0, 0.0)
    functions = Conditioned.each(found.posteriors, kernel, training.basis, found.inverse)
    nothing = np.zeros((len(basis), count)), np.zeros(len(basis))
    forecast = Forecast.of((*each.latent(*nothing, basis), 1.0) for each in functions)
    return blender.calibrate(found.left_out)(forecast), found.posteriors[0]


def covariates_left_out(training: Training) -> Forecast:
    """Predict each training subject from the others, by the covariates alone."""
    blender = Blender(training)
    left_out = blender.fit(np.zeros((len(training.rows),) * 2), 1.0, 0.0).left_out
    return blender.calibrate(left_out)(left_out)


def torch_for(training: Training, blended: bool) -> AbstractContextManager[None]:
    """Hold torch to one thread, if these fits need it at all."""
    probit = training.trait.classes and not blended
    return _classification().one_torch_thread() if probit else nullcontext()


def _posteriors(kernel: np.ndarray, training: Training) -> list[Posterior]:
    if not training.trait.classes:
        return [regression.fit(kernel, *_numbers(training))]
    fit = partial(_classification().fit, kernel, training.basis)
    label = "Classes" if len(training.targets) > 1 else None
    small = len(kernel) ** 3 <= MOST_POOLED_WORK
    return map_jobs(fit, list(training.targets), label, small=small)


def _numbers(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (values,) = training.targets
    sample_weights = regression.design_weights(training.basis, values, training.subjects)
    return training.basis, values, sample_weights


def _classification() -> ModuleType:
    # It imports torch, which no other model waits for.
    from q2_otukernel.core.gp import classification

    return classification
