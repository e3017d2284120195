"""How regression.py and classification.py find their optima quickly."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpttrf
from scipy.optimize import minimize_scalar

from q2_otukernel.core.gp.conditioning import factor
from q2_otukernel.core.gp.model import Posterior
from q2_otukernel.core.linalg import low_rank, tridiagonal

# A large fit starts from that of every third sample, which costs a 27th as much.
SUBSAMPLE_STEP = 3
# Signal to noise, in units of the kernel's scale.
_LOG_RATIOS = np.linspace(np.log(1e-6), np.log(1e6), 25)
# A larger reduction is bound by memory, and too long a call to interrupt.
_LARGEST_REDUCTION = 1600
# Looking for a low rank, up to an eighth of the size, costs a few percent of a larger fit.
_LARGEST_QUICK, _MOST_RANK = 700, 600
# The first steps of a large fit in the log ratio, and the last.
_FIRST_STEP, _LEAST_STEP = 0.5, 0.02
# An ascent's steps at most, and the past ones that it extrapolates from.
_MOST_STEPS, _MEMORY = 200, 10

_Terms = Callable[[float], tuple[float, float]]
_Loss = Callable[[float], float]


def regression_solver(
    kernel: np.ndarray, values: np.ndarray, first_guess: Callable[[int], float]
) -> tuple[_Terms, Callable[[_Loss], float]]:
    """Return the likelihood's terms, and a minimiser over the log ratio that suits them.

    The terms of a ratio are y' B^-1 y and log |B|, where B = I + ratio * K.
    ``first_guess(step)`` is the best log ratio for one sample in every ``step``.
    """
    size = len(values)
    rows = low_rank(kernel, min(size // 8, _MOST_RANK)) if size > _LARGEST_QUICK else None
    if rows is not None:
        return _low_rank_terms(rows, values), _lowest_minimum
    if size <= _LARGEST_REDUCTION:
        return _tridiagonal_terms(kernel, values), _lowest_minimum
    start = first_guess(SUBSAMPLE_STEP)
    return _cholesky_terms(kernel, values), functools.partial(_nearest_minimum, start=start)


def _lowest_minimum(loss: _Loss) -> float:
    # The LML can have several peaks, so a grid comes first.
    best = int(np.argmin([loss(point) for point in _LOG_RATIOS]))
    bounds = _LOG_RATIOS[[max(best - 1, 0), min(best + 1, len(_LOG_RATIOS) - 1)]]
    options = {"xatol": 1e-5}
    return minimize_scalar(loss, bounds=tuple(bounds), method="bounded", options=options).x


def _nearest_minimum(loss: _Loss, start: float) -> float:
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


def _tridiagonal_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    """One reduction, a quarter of an eigendecomposition, gives any ratio's in O(n)."""
    # Reversed, so that the last pivot is 1 / (B^-1)[0, 0] in the reduction's axes.
    main, beside = (diagonal[::-1] for diagonal in tridiagonal(kernel, values))
    square = values @ values

    def terms(ratio: float) -> tuple[float, float]:
        pivots = dpttrf(ratio * main + 1, ratio * beside)[0]
        return square / pivots[-1], np.log(pivots).sum()

    return terms


def _low_rank_terms(rows: np.ndarray, values: np.ndarray) -> _Terms:
    """For a kernel of low rank, F'F, whose eigenvectors cost little."""
    axes, lengths, _ = np.linalg.svd(rows.T, full_matrices=False)
    along = values @ axes
    rest = np.square(values - axes @ along).sum()

    def terms(ratio: float) -> tuple[float, float]:
        eigenvalues = 1 + ratio * lengths**2
        return rest + (along**2 / eigenvalues).sum(), np.log(eigenvalues).sum()

    return terms


def _cholesky_terms(kernel: np.ndarray, values: np.ndarray) -> _Terms:
    @functools.cache
    def terms(ratio: float) -> tuple[float, float]:
        lower = factor(kernel, np.empty((len(values), 0)), ratio, np.ones(len(values)))
        whitened = solve_triangular(lower, values, lower=True, check_finite=False)
        return whitened @ whitened, 2 * np.log(lower.diagonal()).sum()

    return terms


def anderson_ascent(
    evaluate: Callable[[np.ndarray], tuple[Posterior, np.ndarray, np.ndarray]],
    state: np.ndarray,
    feasible: Callable[[np.ndarray, np.ndarray], np.ndarray],
    tolerance: float,
) -> Posterior:
    """Climb from ``state``, the sites and then the variance, until two gains are small.

    ``evaluate`` gives a state's posterior, its step and its coordinates' scales, and
    ``feasible`` bounds a state, given the one before. Anderson's method steps from the
    mixture of past states whose step is shortest.
    """
    best, step, metric = evaluate(state)
    states, steps, damping, small_gains = [state], [step], 1.0, 0
    for _ in range(_MOST_STEPS):
        moves, changes = np.diff(states, axis=0), np.diff(steps, axis=0)
        mixture = np.linalg.lstsq((changes * metric).T, steps[-1] * metric, rcond=1e-8)[0]
        state = states[-1] + damping * steps[-1] - mixture @ (moves + damping * changes)
        state = feasible(state, states[-1])
        posterior, step, scales = evaluate(state)
        gain = posterior.objective - best.objective
        if gain >= 0:
            best, metric, damping = posterior, scales, min(1.0, 1.5 * damping)
            states, steps = [*states[-_MEMORY:], state], [*steps[-_MEMORY:], step]
        elif len(states) > 1:
            states, steps = states[-1:], steps[-1:]
        else:
            # A short enough step of the sites alone always climbs.
            damping /= 2
            steps[0][-1] /= 2
        small_gains = small_gains + 1 if abs(gain) < tolerance else 0
        if small_gains == 2:
            break
    return best
