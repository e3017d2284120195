"""Kernel tests between samples."""

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.common.framework import warn
from q2_otukernel.comparison.hypothesis import Hypothesis, hypothesis_of, table_row
from q2_otukernel.core.design.distances import Distances
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.mmd.findings import OVERALL, Findings
from q2_otukernel.core.mmd.kernel_test import kernel_test
from q2_otukernel.core.mmd.multiple import benjamini_hochberg, pairwise_tests
from q2_otukernel.core.mmd.ordination import kernel_coordinates
from q2_otukernel.core.threads import use_threads

# These make 4,950 pairs.
MOST_PAIRED_GROUPS = 100


def mmd_test(
    distance_matrix: Distances,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    sample_kernel: str = "linear",
    permutations: int = PERMUTATIONS,
    pairwise: bool = True,
    seed: int = 0,
    threads: int = 1,
) -> Findings:
    with use_threads(threads):
        hypothesis = hypothesis_of(
            metadata, distance_matrix.ids, column, subject_column, covariates, sample_kernel
        )
        kernel = centred_kernel(sample_kernel, distance_matrix.among(hypothesis.rows))
        test = kernel_test(kernel, hypothesis.design, permutations, seed)
        rows = [table_row(OVERALL, hypothesis.design, test)]
        if pairwise and len(hypothesis.groups) > 2:
            rows += _pairs(kernel, hypothesis, permutations, seed)
        axes = kernel_coordinates(kernel, 2)
    table = pd.DataFrame(rows)
    table.loc[1:, "q-value"] = benjamini_hochberg(table["p-value"].to_numpy()[1:])
    return Findings(
        hypothesis.setting, table, test.null_f, axes.coordinates, axes.explained
    )


def _pairs(
    kernel: np.ndarray, hypothesis: Hypothesis, permutations: int, seed: int
) -> list[dict[str, object]]:
    groups = hypothesis.groups
    if len(groups) > MOST_PAIRED_GROUPS:
        warn(
            f"Pairs of groups were not tested: {hypothesis.setting.column!r} has "
            f"{len(groups):,} groups, and the limit for that is {MOST_PAIRED_GROUPS}."
        )
        return []
    columns = hypothesis.values, hypothesis.subjects, hypothesis.covariates
    return [
        table_row(f"{groups[a]} vs {groups[b]}", design, test)
        for (a, b), design, test in pairwise_tests(kernel, *columns, permutations, seed)
    ]


def summarize_mmd(output_dir: str, result: Findings) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.comparison.report import result_sections

    render(output_dir, f"Kernel test of {result.setting.column}", result_sections(result))
