"""The kernel test: MMD between groups, or HSIC against a numeric column."""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.design.products import times
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.mmd.statistic import TIE, Statistic
from q2_otukernel.core.mmd.weights import unit_weights
from q2_otukernel.core.threads import map_blocks, spans


@dataclass(frozen=True, eq=False)
class KernelTest:
    """A test's outcome.

    ``shares`` is the reference set that the observed statistic is ranked in: it
    includes the observed arrangement once, so p = (1 + b) / (1 + B) for B random
    permutations, and p is exact if the set holds every arrangement.
    """

    mmd2: float
    unbiased_mmd2: float
    r2: float
    pseudo_f: float
    share: float
    shares: np.ndarray
    null_f: np.ndarray
    exact: bool

    @property
    def p_value(self) -> float:
        return float(self.p_values(np.array([self.share]))[0])

    @property
    def permutations(self) -> int:
        return len(self.shares) - 1

    def p_values(self, shares: np.ndarray) -> np.ndarray:
        """Return the part of the reference set that is at least as large as each share."""
        smaller = np.searchsorted(np.sort(self.shares), shares - TIE)
        return (len(self.shares) - smaller) / len(self.shares)


def mmd_test(
    distances: np.ndarray,
    values: np.ndarray,
    *,
    subjects: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    sample_kernel: str = "linear",
    permutations: int = 999,
    seed: int = 0,
) -> KernelTest:
    """Test whether samples differ with ``values``: group labels, or floats."""
    design = Design.of(values, subjects, covariates)
    return kernel_test(centred_kernel(sample_kernel, distances), design, permutations, seed)


def kernel_test(
    kernel: np.ndarray,
    design: Design,
    permutations: int,
    seed: int,
    label: str | None = "Permutations",
) -> KernelTest:
    """Test a centred kernel. The permutations depend only on the design and seed."""
    weights = unit_weights(kernel, design)
    kernel = design.units.kernel(kernel)
    effect = _effect(kernel, design)
    if not design.tested_df or design.residual_df < 1:
        return KernelTest(*effect, 0.0, 0.0, np.zeros(1), np.zeros(1), True)
    plan = Permutations(design.kinds, design.units.strata, permutations, seed)
    statistic = Statistic(design, kernel, weights, plan.count)
    observed = np.array([statistic.observed])
    permuted = map_blocks(
        lambda span: statistic.shares(plan.block(*span)),
        spans(plan.count, statistic.block_size),
        label,
    )
    shares = np.concatenate(permuted if plan.exact else [observed, *permuted])
    pseudo_f, null_f = statistic.pseudo_f(observed)[0], statistic.pseudo_f(shares)
    return KernelTest(*effect, float(pseudo_f), observed[0], shares, null_f, plan.exact)


def _effect(kernel: np.ndarray, design: Design) -> tuple[float, float, float]:
    """Return the biased and the unbiased squared MMD, and the share of variation.

    The biased estimate of two groups is mean(K_xx) + mean(K_yy) - 2 mean(K_xy). Each
    unit's noise adds to it in proportion to the unit's squared weight; taking that
    away gives the U-statistic that leaves out the diagonal of K.
    """
    units, basis = design.units, design.basis
    diagonal = kernel.diagonal()
    total = diagonal.sum() - kernel.sum() / len(kernel)
    if total <= 0:
        return 0.0, 0.0, 0.0
    products = units.deviations(times(kernel, basis))
    fitted = basis.T @ products
    coefficients = design.contrasts @ basis
    biased = np.sum(coefficients @ fitted * coefficients)
    explained = fitted.diagonal()[design.adjusted.shape[1] :].sum()
    residuals = units.spreads(kernel) + np.sum((basis @ fitted - 2 * products) * basis, 1)
    # A unit that the model fits exactly says nothing of its own noise.
    freedom = 1 - design.leverages
    pooled = np.full(len(kernel), residuals.sum() / max(design.residual_df, 1))
    noise = np.divide(residuals, freedom, out=pooled, where=freedom > 1e-8)
    unbiased = biased - np.square(design.contrasts).sum(axis=0) @ noise
    return float(biased), float(unbiased), float(explained / total)
