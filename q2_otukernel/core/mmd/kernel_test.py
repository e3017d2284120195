"""The kernel test: MMD between groups, or HSIC against a numeric column."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.effects import Effect, effect_of
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.mmd.statistic import TIE, Statistics
from q2_otukernel.core.mmd.widths import unequal_widths
from q2_otukernel.core.threads import map_blocks, spans

if TYPE_CHECKING:
    from q2_otukernel.core.mmd.group_sums import GroupStatistics

# Multiply-adds in a job that repays loading a compiled loop.
_LARGE_WORK = 2**33


@dataclass(frozen=True, eq=False)
class Ranked:
    """A statistic, and the reference set that it is ranked in.

    That set has the observed arrangement once, so p = (1 + b) / (1 + B) for B random
    permutations, and p is exact if the set holds every arrangement.
    """

    observed: float
    reference: np.ndarray

    @property
    def p_value(self) -> float:
        return float(self.p_values(np.array([self.observed]))[0])

    @property
    def least_p(self) -> float:
        """The p-value of the most extreme arrangement."""
        return float(self.p_values(self.reference.max(keepdims=True))[0])

    def p_values(self, values: np.ndarray) -> np.ndarray:
        """Return the part of the reference set that is at least as large as each value."""
        smaller = np.searchsorted(np.sort(self.reference), values - TIE)
        return (len(self.reference) - smaller) / len(self.reference)


@dataclass(frozen=True, eq=False)
class KernelTest:
    """The tests of the ``average`` community and of the ``spread`` about it.

    ``distances`` are those of the samples from their group's centroid, or from their fit.
    """

    effect: Effect
    distances: np.ndarray
    average: Ranked
    spread: Ranked
    exact: bool

    @property
    def p_value(self) -> float:
        return self.average.p_value

    @property
    def permutations(self) -> int:
        return len(self.average.reference) - 1


def kernel_test(
    kernel: np.ndarray,
    design: Design,
    permutations: int,
    seed: int,
    *,
    whiten: bool = False,
    missing_noise: np.ndarray | float = 0.0,
    label: str | None = "Permutations",
    with_effect: bool = True,
) -> KernelTest:
    """Test the samples' centred kernel. The deals depend only on the design and seed.

    ``whiten`` needs a kernel with no negative eigenvalue, and changes no effect size.
    ``missing_noise`` is added to each sample's squared spread. ``label`` names the
    progress bar. Without ``with_effect``, only the average is tested.
    """
    residual = design.fit.of_kernel(kernel)
    effect, distances, spreads = Effect(), np.zeros(len(kernel)), np.zeros(len(residual))
    if not np.trace(residual) > 1e-12 * np.trace(kernel) > 0:
        residual[:] = 0
    elif with_effect:
        effect, distances, spreads = effect_of(kernel, residual, design, missing_noise)
    if not design.testable:
        nothing = Ranked(0.0, np.zeros(1))
        return KernelTest(effect, distances, nothing, nothing, exact=True)
    plan = Permutations(design.kinds, design.decks, permutations, seed)
    widths = unequal_widths(residual, design)
    exact = Statistics(design, residual, spreads, whiten)
    del residual
    average, spread = _ranked(exact, plan, label)
    if widths is not None:
        even = design.rescaled(widths)
        exact = Statistics(even, even.fit.of_kernel(kernel), 0 * spreads, whiten)
        average = max(average, _ranked(exact, plan, label)[0], key=lambda x: x.p_value)
    return KernelTest(effect, distances, average, spread, plan.exact)


def _ranked(exact: Statistics, plan: Permutations, label: str | None) -> list[Ranked]:
    """Rank the statistics of the average and of the spread among the plan's deals."""
    observed = exact(np.arange(len(exact.design.cards))[None])
    score = _fastest(exact, plan.count)
    blocks = spans(plan.count, score.block_size)
    permuted = map_blocks(lambda span: score(plan.block(*span)), blocks, label)
    references = np.hstack(permuted if plan.exact else [observed, *permuted])
    return list(map(Ranked, observed[:, 0], references))


def _fastest(exact: Statistics, deals: int) -> "Statistics | GroupStatistics":
    design, n = exact.design, len(exact.kernel)
    if design.groups is None or deals * design.cards.size * max(n, 256) <= _LARGE_WORK:
        return exact
    from q2_otukernel.core.mmd.group_sums import GroupStatistics

    return GroupStatistics(exact, design.groups)
