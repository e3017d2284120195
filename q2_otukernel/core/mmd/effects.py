"""How large a difference is: in average, and in spread."""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.design.products import by_rows, times
from q2_otukernel.core.design.subjects import variance_components
from q2_otukernel.core.mmd.design import Design, Fit
from q2_otukernel.core.mmd.units import averaging, codes_of

# Less than this share of the variation is a rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Effect:
    """``r2`` and ``spread_f`` are of the samples, and the others of the design's rows."""

    mmd2: float = 0.0
    unbiased_mmd2: float = 0.0
    r2: float = 0.0
    pseudo_f: float = 0.0
    spread_f: float = 0.0


def effect_of(
    kernel: np.ndarray,
    residual: np.ndarray,
    design: Design,
    missing_noise: np.ndarray | float,
) -> tuple[Effect, np.ndarray, np.ndarray]:
    """Return the effect, each sample's distance to its fit, and the rows' spreads to test.

    ``kernel`` is the samples', centred, and ``residual`` that of the rows' residuals.
    ``missing_noise`` is the variance that each sample lacks for being deeper than others.

    The biased MMD of two groups is mean(K_xx) + mean(K_yy) - 2 mean(K_xy). Each row's
    noise adds to it in proportion to the row's squared weight; taking that away gives
    the U-statistic that leaves out the diagonal of K.
    """
    fit, samples = design.fit, design.of_samples
    fitted, squares = fitted_on(residual, fit.tested)
    contrasts = fit.coefficients
    for values in design.question.factors:
        # Groups' effects sum to zero, so their mean squared difference over pairs is
        # 2 / (g - 1) of their sum of squares.
        if values.dtype.kind != "f":
            contrasts = contrasts * np.sqrt(2 / max(len(set(values)) - 1, 1))
    biased = np.sum(contrasts @ fitted * contrasts)
    # A row that the model fits exactly says nothing of its own noise.
    freedom = fit.freedom - np.square(fit.tested).sum(axis=1)
    pooled = np.full(len(residual), squares.sum() / max(fit.residual_df, 1))
    noise = np.divide(squares, freedom, out=pooled, where=freedom > 1e-8)
    unbiased = biased - np.square(fit.tested @ contrasts.T).sum(axis=1) @ noise
    pseudo_f = _f_ratio(np.trace(fitted), squares.sum(), fit)

    basis = np.hstack([samples.tested, samples.adjusted])
    fitted, squares = fitted_on(kernel, basis)
    r2 = fitted.diagonal()[: samples.tested_df].sum() / np.trace(kernel)
    # With distances that are not Euclidean a square can be negative, as in vegan.
    distances = np.sqrt(np.abs(squares) * (np.abs(squares) > _ROUNDING * squares.max()))
    distances *= squares.max() > _ROUNDING * kernel.diagonal().max()
    left = samples.residuals(distances)
    explained = np.square(left @ samples.tested).sum()
    spread_f = 0.0
    if left @ left > _ROUNDING * distances @ distances:
        spread_f = _f_ratio(explained, left @ left - explained, samples)
    effect = Effect(*map(float, (biased, unbiased, r2, pseudo_f, spread_f)))
    squares = distances**2 / _shrinkage(kernel, basis, design) + missing_noise
    return effect, distances, _fair_spreads(np.sqrt(np.maximum(squares, 0)), fit)


def fitted_on(kernel: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Q'KQ, and each row's squared distance from its fit on the orthonormal Q."""
    products = times(kernel, basis)
    fitted = basis.T @ products
    return fitted, kernel.diagonal() + np.sum(
        (basis @ fitted - 2 * products) * basis, axis=1
    )


def _f_ratio(explained: float, left: float, fit: Fit) -> float:
    """It is infinite where nothing is left."""
    if abs(left) <= _ROUNDING * abs(explained):
        return np.inf if explained else 0.0
    return explained / max(fit.tested_df, 1) / left * max(fit.residual_df, 1)


def _shrinkage(kernel: np.ndarray, basis: np.ndarray, design: Design) -> np.ndarray:
    """Return the share of its squared distance that a sample keeps, being part of the fit.

    A small group is nearer to its own centroid, and so is one of few subjects.
    """
    n = len(kernel)
    basis = np.column_stack([np.full(n, n**-0.5), basis])
    kept = 1 - np.square(basis).sum(axis=1)
    nesting = design.question.nesting
    if nesting and 1 < (subjects := codes_of(nesting[0])).max() + 1 < n:
        sizes = np.bincount(subjects)
        with_own = by_rows(
            (n,),
            lambda rows: kernel[rows].sum(axis=1, where=subjects[rows, None] == subjects),
        )
        of_means = np.sum(with_own / sizes[subjects])
        between, within = variance_components(sizes, np.trace(kernel), of_means)
        sums = sizes[:, None] * (averaging(subjects) @ basis)
        of_subject = 1 + np.sum((basis @ (sums.T @ sums) - 2 * sums[subjects]) * basis, 1)
        kept += between / (between + within) * (of_subject - kept)
    return np.maximum(kept, 1e-8)


def _fair_spreads(distances: np.ndarray, fit: Fit) -> np.ndarray:
    """Return the rows' residual spreads, with their scatter about the fit restored.

    Distances to one centroid are more alike than independent ones, by about
    (n - 2) / (n - 1) in a group of n, as in O'Brien's test. In a group of two they are
    equal, and so are no evidence.
    """
    spreads = fit.rows.means @ distances
    leverages = 1 / len(spreads) + np.square(np.hstack([fit.tested, fit.adjusted])).sum(
        axis=1
    )
    if not (usable := leverages < 0.5 - 1e-8).any():
        return np.zeros(len(spreads))
    spreads = np.where(usable, spreads, spreads[usable].mean())
    left = fit.residuals(spreads)
    if left @ left <= _ROUNDING * spreads @ spreads:
        return np.zeros(len(spreads))
    scatter = left - fit.tested @ (left @ fit.tested)
    more = np.divide(leverages, 1 - 2 * leverages, out=np.zeros(len(left)), where=usable)
    return fit.residuals(left + more * scatter)
