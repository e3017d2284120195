"""String kernels between features, and the distances between samples that they give."""

import skbio

from q2_otukernel.actions.kernel_inputs import (
    at_sampling_depth,
    chosen_kernel,
    kernel_sequences,
)
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads


def beta_string_kernel(
    table: Counts,
    sequences: Sequences,
    kernel: str = "spectrum",
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str = DEFAULT_TRANSFORM,
    sampling_depth: int | None = None,
    seed: int = 0,
    threads: int = 1,
) -> skbio.DistanceMatrix:
    from q2_otukernel.core.kernels.samples import to_distances
    from q2_otukernel.core.kernels.similarity import similarity

    chosen = chosen_kernel(kernel, k, mismatches, gaps, normalize)
    with use_threads(threads):
        sequences = kernel_sequences(table, sequences, chosen)
        table = at_sampling_depth(table, transform, sampling_depth, seed)
        gram = similarity(chosen, sequences).gram(Transform(transform)(table.matrix))
        return skbio.DistanceMatrix(to_distances(gram), table.sample_ids, validate=False)
