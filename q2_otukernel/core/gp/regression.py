"""Exact GP regression: y ~ N(0, variance * K + noise * I + H H').

The variance and the noise maximise the log marginal likelihood (LML). At a given
ratio of the two the best noise has a closed form, which leaves a search in one
dimension. One reduction of K to tridiagonal form, a quarter of the work of an
eigendecomposition, then gives the LML at any ratio in O(n).

The prior on the fixed effects H is wide, so the LML is taken as that of the
values' part which H cannot explain (restricted maximum likelihood).
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpttrf
from scipy.optimize import minimize_scalar

from q2_otukernel.core.gp.linalg import tridiagonal
from q2_otukernel.core.gp.posterior import Posterior, inverse_factor, spread

# Signal to noise, in units of the kernel's spread.
_LOG_RATIOS = np.linspace(np.log(1e-6), np.log(1e6), 25)
# A larger reduction is bound by memory, and too long a call to interrupt.
_LARGEST_REDUCTION = 2000
# Keeps the factorisation sound when the values can be fitted exactly.
_LEAST_NOISE = 1e-7

# From the ratio to y' B^-1 y and log |B|, where B = I + ratio * K.
_Terms = Callable[[float], tuple[float, float]]


def fit(kernel: np.ndarray, basis: np.ndarray, values: np.ndarray) -> Posterior:
    """Fit standardised values."""
    objective, ratio, noise = _optimum(kernel, basis, values)
    precisions = np.full(len(values), 1 / noise)
    factor = inverse_factor(kernel, basis, ratio * noise, precisions)
    weights = factor.T @ (factor @ values) / noise
    return Posterior(objective, ratio * noise, noise, precisions, weights)


def objective(kernel: np.ndarray, basis: np.ndarray, values: np.ndarray) -> float:
    """Return the LML of the fit, which is all that a search needs."""
    return _optimum(kernel, basis, values)[0]


def _optimum(
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray
) -> tuple[float, float, float]:
    """Return the highest LML, with its ratio and noise."""
    count, scale = len(values), spread(kernel)
    axes, lengths, _ = np.linalg.svd(basis, full_matrices=False)
    independent = lengths > 1e-8 * lengths.max(initial=0)
    axes, lengths = axes[:, independent], lengths[independent]
    if len(lengths):
        kernel = kernel - axes @ (axes.T @ kernel)
        kernel -= (kernel @ axes) @ axes.T
        values = values - axes @ (axes.T @ values)
    freedom = max(count - len(lengths), 1)
    constant = count * np.log(2 * np.pi) + 2 * np.log(lengths).sum()

    def best_noise(ratio: float) -> tuple[float, float]:
        square, log_determinant = terms(ratio)
        noise = max(square / freedom, _LEAST_NOISE)
        return noise, freedom * np.log(noise) + square / noise + log_determinant

    def loss(log_ratio: float) -> float:
        return (best_noise(np.exp(log_ratio) / scale)[1] + constant) / 2

    if count <= _LARGEST_REDUCTION:
        terms, tolerance = _reduced_terms(kernel, values), 1e-5
        # The LML can have several peaks, so a grid comes first.
        best = int(np.argmin([loss(point) for point in _LOG_RATIOS]))
        bounds = _LOG_RATIOS[[max(best - 1, 0), min(best + 1, len(_LOG_RATIOS) - 1)]]
    else:
        terms, tolerance = _factored_terms(kernel, values), 0.05
        bounds = _LOG_RATIOS[[0, -1]]
    found = minimize_scalar(
        loss, bounds=tuple(bounds), method="bounded", options={"xatol": tolerance}
    )
    ratio = float(np.exp(found.x) / scale)
    return -float(found.fun), ratio, best_noise(ratio)[0]


def _reduced_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    # Reversed, so that the last pivot is 1 / (B^-1)[0, 0] in the reduction's axes.
    main, beside = (diagonal[::-1] for diagonal in tridiagonal(kernel, values))
    square = values @ values

    def terms(ratio: float) -> tuple[float, float]:
        pivots = dpttrf(ratio * main + 1, ratio * beside)[0]
        return square / pivots[-1], np.log(pivots).sum()

    return terms


def _factored_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    @functools.cache
    def terms(ratio: float) -> tuple[float, float]:
        factor = inverse_factor(kernel, np.empty(0), ratio, np.ones(len(values)))
        whitened = factor @ values
        return whitened @ whitened, -2 * np.log(factor.diagonal()).sum()

    return terms
