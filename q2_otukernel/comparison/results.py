"""Test each comparison under each kernel, and gather the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_otukernel.common.notes import warn
from q2_otukernel.comparison.hypothesis import Comparison, Hypothesis, permuted
from q2_otukernel.core.design.products import submatrix
from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.mmd.findings import KERNEL, PAIR, Findings, Setup
from q2_otukernel.core.mmd.kernel_test import KernelTest, kernel_test
from q2_otukernel.core.mmd.multiple import (
    benjamini_hochberg,
    combined,
    smallest_p_adjusted,
    strongest,
)
from q2_otukernel.core.mmd.ordination import kernel_coordinates
from q2_otukernel.core.threads import map_jobs

LEVEL = 0.05
# Threads take whole comparisons of up to this many samples, and share larger ones.
_SMALL_COMPARISON = 700


@dataclass(frozen=True, eq=False)
class SampleKernel:
    """A centred kernel between the tested samples, with ``kernel_test``'s options."""

    name: str
    matrix: np.ndarray
    whiten: bool = False
    missing_noise: np.ndarray | None = None


def findings_of(
    hypothesis: Hypothesis,
    kernels: Iterable[SampleKernel],
    permutations: int,
    seed: int,
    *,
    pairwise: bool,
    kernel_rows: bool,
) -> Findings:
    """Hold one kernel at a time. With ``kernel_rows``, each gets a row of its own."""
    setup = hypothesis.setup
    pairs = list(hypothesis.pairs()) if pairwise else []
    comparisons = [hypothesis.overall, *pairs, *hypothesis.terms()]
    names, by_kernel, axes = [], [], []
    for kernel in kernels:
        names.append(kernel.name)
        by_kernel.append(_tests(kernel, comparisons, permutations, seed))
        axes.append(kernel_coordinates(kernel.matrix, 2))
    by_comparison = list(zip(*by_kernel, strict=True))
    rows = [
        _row(setup, comparison, tests)
        | ({"kernel": names[strongest(tests)]} if kernel_rows else {})
        for comparison, tests in zip(comparisons, by_comparison, strict=True)
    ]
    overall = by_comparison[0]
    if kernel_rows:
        adjusted = smallest_p_adjusted([test.average for test in overall])
        rows[1:1] = [
            _row(setup, hypothesis.overall, [test])
            | {"comparison": name, "role": KERNEL, "q-value": q_value, "kernel": name}
            for name, test, q_value in zip(names, overall, adjusted, strict=True)
        ]
    table = pd.DataFrame(rows)
    tested = (table["role"] == PAIR) & (table["permutations"] > 0)
    table.loc[tested, "q-value"] = benjamini_hochberg(table["p-value"][tested].to_numpy())
    if (least := table["least-p"][0]) > LEVEL and table["exact"][0]:
        warn(
            f"No result could have been significant: the least p-value that this design "
            f"allows is {least:.3g}. It permutes {table['permuted'][0]}."
        )
    best = strongest(overall)
    return Findings(
        setup,
        table,
        coordinates=np.array([each.coordinates for each in axes]),
        explained=np.array([each.explained for each in axes]),
        null=overall[best].average.reference,
        distances=overall[best].distances,
        strongest=best,
    )


def _tests(
    kernel: SampleKernel, comparisons: Sequence[Comparison], permutations: int, seed: int
) -> list[KernelTest]:
    noise = (
        np.zeros(len(kernel.matrix))
        if kernel.missing_noise is None
        else kernel.missing_noise
    )

    def test(comparison: Comparison, label: str | None = None) -> KernelTest:
        samples = comparison.samples
        return kernel_test(
            kernel.matrix if samples is None else centre(submatrix(kernel.matrix, samples)),
            comparison.design,
            permutations,
            seed,
            whiten=kernel.whiten,
            missing_noise=noise if samples is None else noise[samples],
            label=label,
        )

    overall, *others = comparisons
    sizes = [len(each.design.question.values) for each in others]
    small = len(others) > 1 and max(sizes) <= _SMALL_COMPARISON
    return [
        test(overall, "Permutations"),
        *map_jobs(test, others, "Other tests", small=small),
    ]


def _row(
    setup: Setup, comparison: Comparison, tests: Sequence[KernelTest]
) -> dict[str, object]:
    """The p-values are over all kernels, and the sizes those of the strongest."""
    design, best = comparison.design, tests[strongest(tests)]
    average = combined([test.average for test in tests])
    return {
        "comparison": comparison.name,
        "n": len(design.question.values),
        "mmd2": best.effect.mmd2,
        "r2": best.effect.r2,
        "p-value": average.p_value,
        "q-value": average.p_value,
        "unbiased-mmd2": best.effect.unbiased_mmd2,
        "pseudo-F": best.effect.pseudo_f,
        "statistic": best.average.observed,
        "spread-F": best.effect.spread_f,
        "spread-p-value": combined([test.spread for test in tests]).p_value,
        "scheme": design.scheme,
        "permuted": permuted(setup, design),
        "units": design.units,
        "permutations": best.permutations,
        "exact": best.exact,
        "least-p": min(average.least_p, average.p_value),
        "role": comparison.role,
    }
