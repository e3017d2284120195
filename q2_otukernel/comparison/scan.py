"""One test over the string kernels of many word lengths."""

from dataclasses import replace

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.common.inputs import require_content
from q2_otukernel.common.kernel_inputs import (
    at_sampling_depth,
    chosen_kernel,
    kernel_sequences,
)
from q2_otukernel.comparison.hypothesis import hypothesis_of, table_row
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.distances import require_testable
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.kernels.description import KERNELS
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform
from q2_otukernel.core.mmd.findings import OVERALL, Findings
from q2_otukernel.core.mmd.multiple import scan
from q2_otukernel.core.mmd.ordination import kernel_coordinates
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import progress, use_threads


def mmd_scan_result(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    kernel: str = "spectrum",
    k_values: list | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str = DEFAULT_TRANSFORM,
    sampling_depth: int | None = None,
    sample_kernel: str = "linear",
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    threads: int = 1,
) -> Findings:
    from q2_otukernel.core.kernels.samples import to_distances
    from q2_otukernel.core.kernels.similarity import similarities

    usual = KERNELS[kernel].scanned_k
    longest = chosen_kernel({**locals(), "k": max(k_values or usual)})
    lengths = k_values or [k for k in usual if k > longest.mismatches]
    kernels = [replace(longest, k=k) for k in sorted(set(lengths))]
    require_content(table)
    require_testable(len(table.sample_ids))
    with use_threads(threads):
        deep = at_sampling_depth(table, transform, sampling_depth, seed)
        hypothesis = hypothesis_of(
            metadata, deep.sample_ids, column, subject_column, covariates, sample_kernel
        )
        profiles = Transform(transform)(deep.matrix[hypothesis.rows])
        sample_kernels = (
            centred_kernel(sample_kernel, to_distances(similarity.gram(profiles)))
            for similarity in similarities(
                kernels, kernel_sequences(deep, sequences, longest)
            )
        )
        found = scan(
            progress(sample_kernels, "Word lengths", len(kernels)),
            hypothesis.design,
            permutations,
            seed,
        )
        axes = kernel_coordinates(found.best_kernel, 2)
    rows = [
        table_row(f"k={each.k}", hypothesis.design, test)
        | {"q-value": adjusted, "k": each.k}
        for each, test, adjusted in zip(kernels, found.tests, found.adjusted, strict=True)
    ]
    overall = rows[found.best] | {"comparison": OVERALL, "p-value": found.adjusted.min()}
    dropped = dict(hypothesis.setting.dropped)
    if shallow := np.setdiff1d(table.sample_ids, deep.sample_ids).tolist():
        dropped[f"having fewer than {sampling_depth:,} reads"] = shallow
    scanned = f"{kernels[0]} to {longest}, with the {transform} transform"
    return Findings(
        replace(hypothesis.setting, dropped=dropped, scanned=scanned),
        pd.DataFrame([overall, *rows]),
        found.tests[found.best].null_f,
        axes.coordinates,
        axes.explained,
    )
