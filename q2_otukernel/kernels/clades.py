"""Distances between samples, from the clades that a string kernel finds."""

import numpy as np
from q2_types.distance_matrix import DistanceMatrixDirectoryFormat

from q2_otukernel.common.depth import deep_samples, thinned_to, without_shallow
from q2_otukernel.common.inputs import on_one_footing, require_content, require_matrix_ids
from q2_otukernel.common.kernel_inputs import MOST_SAMPLES
from q2_otukernel.common.matrices import write_square
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads

TRANSFORMS = "presence", "log1p", "clr"
# Three expectations and a scaled copy, at 5,000 clades.
_BYTES_A_SAMPLE = 4 * 8 * 5_000


def beta_clade_kernel(
    table: Counts,
    sequences: Sequences,
    transform: str = "presence",
    sampling_depth: int | None = None,
    drop_shallow: bool = False,
    threads: int = 1,
) -> DistanceMatrixDirectoryFormat:
    from q2_otukernel.core.kernels.communities import Communities
    from q2_otukernel.core.kernels.samples import to_distances

    require_content(table)
    require_matrix_ids(table)
    table = deep_enough(table, sampling_depth, drop_shallow)
    if (count := len(table.sample_ids)) > MOST_SAMPLES:
        raise InputError(f"Give at most {MOST_SAMPLES:,} samples, not {count:,}.")
    needed = 8 * count**2 + _BYTES_A_SAMPLE * count
    require_memory(needed, f"{count:,} samples", "Give fewer samples")
    with use_threads(threads):
        table, sequences, *_ = on_one_footing(table.without_absent_features(), sequences)
        communities = Communities.of(table.matrix, sequences, thinned_to(sampling_depth))
        distances = to_distances(communities.gram(transform))
        result = DistanceMatrixDirectoryFormat()
        write_square(result.path / "distance-matrix.tsv", table.sample_ids, distances)
    return result


def deep_enough(table: Counts, sampling_depth: int | None, drop_shallow: bool) -> Counts:
    deep, needed = deep_samples(table, sampling_depth)
    if deep.all() or sampling_depth or drop_shallow:
        return without_shallow(table, needed)
    totals = table.sample_totals
    shallowest_first = np.argsort(totals, kind="stable")[: np.sum(~deep)]
    keep = f", or to {totals.min():.0f} to keep them" if totals.min() >= 1 else ""
    raise InputError(
        f"Set sampling_depth to {totals[deep].min():.0f} to leave out the samples that are "
        f"too shallow to set the depth for all{keep}. {np.sum(~deep):,} of {len(deep):,} "
        f"samples have fewer than {needed:,} reads: "
        f"{quoted(table.sample_ids[shallowest_first])}. The median is "
        f"{np.median(totals):,.0f}."
    )
