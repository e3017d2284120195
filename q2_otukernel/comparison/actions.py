"""Tests between samples: of given distances, over word lengths, and over clades."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from qiime2 import Metadata

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.common.depth import thinned_to
from q2_otukernel.common.inputs import on_one_footing, require_content, sequences_of
from q2_otukernel.common.kernel_inputs import (
    at_sampling_depth,
    chosen_kernel,
    require_size,
)
from q2_otukernel.common.metadata import column_to_show
from q2_otukernel.comparison.depth import deep_hypothesis
from q2_otukernel.comparison.hypothesis import chosen_samples, hypothesis_of
from q2_otukernel.comparison.results import SampleKernel, findings_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.distances import Distances, require_testable
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.kernels.description import KERNELS
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import progress, use_threads


def compare_communities(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    nested_in: list | None = None,
    interaction: str | None = None,
    independent_samples: bool = False,
    sampling_depth: int | None = None,
    permutations: int = PERMUTATIONS,
    pairwise: bool = True,
    seed: int = 0,
    threads: int = 1,
) -> Findings:
    arguments = dict(locals())
    from q2_otukernel.core.kernels.communities import TESTED_KERNELS, WHITENED, Communities

    require_content(table)
    with use_threads(threads):
        hypothesis = deep_hypothesis(table, metadata, arguments)
        require_testable(len(hypothesis.rows))
        table = table.take_samples(hypothesis.rows).without_absent_features()
        footing = on_one_footing(table, sequences)
        counts, depth = footing.table.matrix, thinned_to(sampling_depth)
        communities = Communities.of(counts, footing.sequences, depth)
        kernels = (
            SampleKernel(name, communities.centred(*kind), whiten, communities.noise(*kind))
            for (name, kind), whiten in zip(TESTED_KERNELS.items(), WHITENED, strict=True)
        )
        found = findings_of(
            hypothesis, kernels, permutations, seed, pairwise=pairwise, kernel_rows=True
        )
    depth = communities.thinning.depth if sampling_depth != 0 else 0
    return replace(found, setup=replace(found.setup, depth=depth))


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
    nested_in: list | None = None,
    interaction: str | None = None,
    independent_samples: bool = False,
) -> Findings:
    arguments = dict(locals())
    with use_threads(threads):
        study = chosen_samples(metadata, distance_matrix.ids, arguments)
        hypothesis = hypothesis_of(metadata, study, arguments)
        matrix = centred_kernel(sample_kernel, distance_matrix.among(hypothesis.rows))
        kernels = [SampleKernel(sample_kernel, matrix)]
        return findings_of(
            hypothesis, kernels, permutations, seed, pairwise=pairwise, kernel_rows=False
        )


def _mmd_scan_result(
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
    nested_in: list | None = None,
    interaction: str | None = None,
    independent_samples: bool = False,
) -> Findings:
    arguments = dict(locals())
    from q2_otukernel.core.kernels.samples import to_distances
    from q2_otukernel.core.kernels.similarity import similarities

    usual = KERNELS[kernel].scanned_k
    longest = chosen_kernel({**arguments, "k": max(k_values or usual)})
    lengths = k_values or [k for k in usual if k > longest.mismatches]
    scanned = {f"k={k}": replace(longest, k=k) for k in sorted(set(lengths))}
    require_content(table)
    require_testable(len(table.sample_ids))

    def sample_kernels() -> Iterator[SampleKernel]:
        profiles = Transform(transform)(deep.matrix[hypothesis.rows])
        made = similarities(list(scanned.values()), footing.sequences)
        for name, similarity in zip(
            progress(scanned, "Word lengths", len(scanned)), made, strict=True
        ):
            distances = to_distances(similarity.gram(profiles))
            yield SampleKernel(name, centred_kernel(sample_kernel, distances))

    with use_threads(threads):
        require_size(longest, sequences := sequences_of(table, sequences))
        footing = on_one_footing(table, sequences)
        deep = at_sampling_depth(footing.table, transform, sampling_depth, seed)
        left_out = {}
        if shallow := np.setdiff1d(table.sample_ids, deep.sample_ids).tolist():
            left_out[f"having fewer than {sampling_depth:,} reads"] = shallow
        study = chosen_samples(metadata, deep.sample_ids, arguments)
        hypothesis = hypothesis_of(metadata, study, arguments, left_out)
        found = findings_of(
            hypothesis,
            sample_kernels(),
            permutations,
            seed,
            pairwise=False,
            kernel_rows=True,
        )
    found.table["k"] = [scanned[name].k for name in found.table.pop("kernel")]
    shortest = next(iter(scanned.values()))
    described = f"{shortest} to {longest}, with the {transform} transform"
    described += f" of counts rarefied to {sampling_depth:,}" if sampling_depth else ""
    return replace(found, setup=replace(found.setup, scanned=described))


def summarize_mmd(
    output_dir: str,
    result: Findings,
    metadata: Metadata | None = None,
    second_column: str | None = None,
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.comparison.report import result_sections

    second = column_to_show(metadata, second_column, result.setup.sample_ids)
    sections = result_sections(result, second)
    render(output_dir, f"Kernel test of {result.setup.column}", sections)
