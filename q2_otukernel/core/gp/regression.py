"""Exact GP regression: y ~ N(0, variance * K + noise * I + H H').

The variance and the noise maximise the log marginal likelihood (LML). At a given
ratio of the two the best noise has a closed form, which leaves a search in one
dimension. One reduction of K to tridiagonal form, a quarter of the work of an
eigendecomposition, then gives the LML at any ratio in O(n). A large fit
factorises at a few ratios instead, starting from that of a third of its samples.
A kernel of low rank, such as a linear one of few features, needs neither.

Each sample's likelihood is raised to the power of its *worth*, which is below 1
where a subject's samples repeat one another. Otherwise the noise would be only that
within subjects, and predictions for a new one too sure.

The prior on the fixed effects H is wide, so the LML is taken as that of the
values' part which H cannot explain (restricted maximum likelihood).
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.lapack import dpttrf
from scipy.optimize import minimize_scalar

from q2_otukernel.core.design.products import residual_kernel
from q2_otukernel.core.design.subjects import variance_components
from q2_otukernel.core.gp.conditioning import factor, spread
from q2_otukernel.core.gp.linalg import low_rank, tridiagonal
from q2_otukernel.core.gp.posterior import Posterior

# Signal to noise, in units of the kernel's spread.
_LOG_RATIOS = np.linspace(np.log(1e-6), np.log(1e6), 25)
# A larger reduction is bound by memory, and too long a call to interrupt.
_LARGEST_REDUCTION = 1600
# Looking for a low rank costs a few percent of a fit that is larger than this.
_LARGEST_QUICK, _MOST_RANK = 700, 600
# The first steps of a large fit in the log ratio, and the last.
_FIRST_STEP, _LEAST_STEP = 0.5, 0.02
# Keeps the factorisation sound when the values can be fitted exactly.
_LEAST_NOISE = 1e-7

# From the ratio to y' B^-1 y and log |B|, where B = I + ratio * K.
_Terms = Callable[[float], tuple[float, float]]


def sample_worths(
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
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray, worths: np.ndarray
) -> Posterior:
    """Fit standardised values."""
    objective, ratio, noise = _optimum(kernel, basis, values, worths)
    precisions = worths / noise
    root, upper = np.sqrt(precisions), factor(kernel, basis, ratio * noise, precisions).T
    weights = root * cho_solve((upper, False), root * values, check_finite=False)
    return Posterior(objective, ratio * noise, noise, precisions, weights)


def objective(
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray, worths: np.ndarray
) -> float:
    """Return the LML of the fit, which is all that a search needs."""
    return _optimum(kernel, basis, values, worths)[0]


def _optimum(
    kernel: np.ndarray, basis: np.ndarray, values: np.ndarray, worths: np.ndarray
) -> tuple[float, float, float]:
    """Return the highest LML, with its ratio and noise."""
    given = kernel, basis, values
    count, scale, root = worths.sum(), spread(kernel), np.sqrt(worths)
    values, basis = root * values, root[:, None] * basis
    axes, lengths, _ = np.linalg.svd(basis, full_matrices=False)
    independent = lengths > 1e-8 * lengths.max(initial=0)
    axes, lengths = axes[:, independent], lengths[independent]
    if len(lengths) or count < len(kernel):
        kernel = residual_kernel(kernel, axes, root)
        values = values - axes @ (axes.T @ values)
    freedom = max(count - len(lengths), 1)
    constant = count * np.log(2 * np.pi) + 2 * np.log(lengths).sum()

    def best_noise(ratio: float) -> tuple[float, float]:
        square, log_determinant = terms(ratio)
        noise = max(square / freedom, _LEAST_NOISE)
        return noise, freedom * np.log(noise) + square / noise + log_determinant

    def loss(log_ratio: float) -> float:
        return (best_noise(np.exp(log_ratio) / scale)[1] + constant) / 2

    size = len(values)
    rows = low_rank(kernel, min(size // 8, _MOST_RANK)) if size > _LARGEST_QUICK else None
    if rows is not None or size <= _LARGEST_REDUCTION:
        terms = _reduced_terms(kernel, values) if rows is None else _few_terms(rows, values)
        best = _lowest_minimum(loss)
    else:
        terms = _factored_terms(kernel, values)
        third = given[0][::3, ::3].copy(), given[1][::3], given[2][::3], worths[::3]
        best = _nearest_minimum(loss, np.log(_optimum(*third)[1] * scale))
    ratio = float(np.exp(best) / scale)
    return -float(loss(best)), ratio, best_noise(ratio)[0]


def _lowest_minimum(loss: Callable[[float], float]) -> float:
    # The LML can have several peaks, so a grid comes first.
    best = int(np.argmin([loss(point) for point in _LOG_RATIOS]))
    bounds = _LOG_RATIOS[[max(best - 1, 0), min(best + 1, len(_LOG_RATIOS) - 1)]]
    options = {"xatol": 1e-5}
    return minimize_scalar(loss, bounds=tuple(bounds), method="bounded", options=options).x


def _nearest_minimum(loss: Callable[[float], float], start: float) -> float:
    """Go downhill in doubling steps, then to the vertex of the parabola around the best."""
    start = np.clip(start, _LOG_RATIOS[1], _LOG_RATIOS[-2])
    points = [start, start + _FIRST_STEP]
    while True:
        best = int(np.argmin([loss(point) for point in points]))
        if 0 < best < len(points) - 1:
            around = points[best - 1 : best + 2]
            a, b, _ = np.polyfit(around, [loss(point) for point in around], 2)
            new = np.clip(-b / (2 * a), around[0], around[2]) if a > 0 else points[best]
        else:
            new = 3 * points[best] - 2 * points[best - 1 if best else 1]
            new = np.clip(new, _LOG_RATIOS[0], _LOG_RATIOS[-1])
        if np.abs(np.subtract(points, new)).min() < _LEAST_STEP:
            return points[best]
        points = sorted([*points, new])


def _reduced_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    # Reversed, so that the last pivot is 1 / (B^-1)[0, 0] in the reduction's axes.
    main, beside = (diagonal[::-1] for diagonal in tridiagonal(kernel, values))
    square = values @ values

    def terms(ratio: float) -> tuple[float, float]:
        pivots = dpttrf(ratio * main + 1, ratio * beside)[0]
        return square / pivots[-1], np.log(pivots).sum()

    return terms


def _few_terms(rows: np.ndarray, values: np.ndarray) -> _Terms:
    """For a kernel of low rank, F'F, whose eigenvectors cost little."""
    axes, lengths, _ = np.linalg.svd(rows.T, full_matrices=False)
    along = values @ axes
    rest = np.square(values - axes @ along).sum()

    def terms(ratio: float) -> tuple[float, float]:
        eigenvalues = 1 + ratio * lengths**2
        return rest + (along**2 / eigenvalues).sum(), np.log(eigenvalues).sum()

    return terms


def _factored_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    @functools.cache
    def terms(ratio: float) -> tuple[float, float]:
        lower = factor(kernel, np.empty((len(values), 0)), ratio, np.ones(len(values)))
        whitened = solve_triangular(lower, values, lower=True, check_finite=False)
        return whitened @ whitened, 2 * np.log(lower.diagonal()).sum()

    return terms
