"""Exact GP regression: y ~ N(0, variance * K + noise * I + H H').

The variance and the noise maximise the log marginal likelihood (LML). At a given
ratio of the two the best noise has a closed form, which leaves a search in one
dimension (solvers.py).

Each sample's likelihood is raised to the power of its weight, which is below 1
where a subject's samples repeat one another. Otherwise the noise would be only that
within subjects, and predictions for a new one too sure.

The prior on the fixed effects H is wide, so the LML is taken as that of the
values' part which H cannot explain (restricted maximum likelihood).
"""

import numpy as np
from scipy.linalg import cho_solve

from q2_otukernel.core.design.products import residual_kernel
from q2_otukernel.core.design.subjects import variance_components
from q2_otukernel.core.gp.conditioning import factor, kernel_scale
from q2_otukernel.core.gp.model import Posterior
from q2_otukernel.core.gp.solvers import regression_solver

# Keeps the factorisation sound when the values can be fitted exactly.
_LEAST_NOISE = 1e-7
# A singular value of H this far below the largest comes from collinear covariates.
_COLLINEAR = 1e-8


def design_weights(
    basis: np.ndarray, values: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """Return one over each sample's design effect, 1 + (m - 1) r (Kish 1965).

    m is the number of its subject's samples, and r the correlation within subjects of
    what the fixed effects leave, from a one-way analysis of variance. So repeats of a
    value that is fixed for a subject count as one sample, and those of one that varies
    freely count in full.
    """
    _, subjects, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    count, groups = len(values), len(sizes)
    if groups in (1, count):
        return np.ones(count)
    if basis.size:
        values = values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]
    means = np.bincount(subjects, values) / sizes
    total = np.square(values - values.mean()).sum()
    of_means = sizes @ np.square(means - values.mean())
    between, within = variance_components(sizes, total, of_means)
    correlation = between / (between + within) if between else 0
    return 1 / (1 + (sizes[subjects] - 1) * correlation)


def fit(
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray, sample_weights: np.ndarray
) -> Posterior:
    """Fit standardised ``values``, given K as ``kernel`` and H as ``basis``."""
    objective, ratio, noise = optimum(kernel, basis, values, sample_weights)
    precisions = sample_weights / noise
    root, upper = np.sqrt(precisions), factor(kernel, basis, ratio * noise, precisions).T
    weights = root * cho_solve((upper, False), root * values, check_finite=False)
    return Posterior(objective, ratio * noise, noise, precisions, weights)


def optimum(
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray, sample_weights: np.ndarray
) -> tuple[float, float, float]:
    """Return the highest LML, with its ratio of variance to noise, and its noise."""
    count, scale, root = sample_weights.sum(), kernel_scale(kernel), np.sqrt(sample_weights)
    axes, lengths, _ = np.linalg.svd(root[:, None] * basis, full_matrices=False)
    independent = lengths > _COLLINEAR * lengths.max(initial=0)
    axes, lengths = axes[:, independent], lengths[independent]
    restricted, residuals = kernel, root * values
    if len(lengths) or count < len(kernel):
        restricted = residual_kernel(kernel, axes, root)
        residuals = residuals - axes @ (axes.T @ residuals)
    freedom = max(count - len(lengths), 1)
    constant = count * np.log(2 * np.pi) + 2 * np.log(lengths).sum()

    def best_noise(ratio: float) -> tuple[float, float]:
        square, log_determinant = terms(ratio)
        noise = max(square / freedom, _LEAST_NOISE)
        return noise, freedom * np.log(noise) + square / noise + log_determinant

    def loss(log_ratio: float) -> float:
        return (best_noise(np.exp(log_ratio) / scale)[1] + constant) / 2

    def first_guess(step: int) -> float:
        subsample = kernel[::step, ::step].copy(), basis[::step], values[::step]
        return np.log(optimum(*subsample, sample_weights[::step])[1] * scale)

    terms, minimize = regression_solver(restricted, residuals, first_guess)
    best = minimize(loss)
    ratio = float(np.exp(best) / scale)
    return -float(loss(best)), ratio, best_noise(ratio)[0]
