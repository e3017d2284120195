"""String kernels between features, and the distances between samples that they give."""

import numpy as np
from q2_types.distance_matrix import DistanceMatrixDirectoryFormat

from q2_otukernel.common.inputs import (
    on_one_footing,
    require_content,
    require_matrix_ids,
    sequences_of,
    sorted_sequences,
)
from q2_otukernel.common.kernel_inputs import (
    at_sampling_depth,
    chosen_kernel,
    ready_for,
    require_size,
)
from q2_otukernel.common.matrices import write_square
from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import locate
from q2_otukernel.core.kernels.matrix import MOST_FEATURES, SimilarityMatrix
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads


def string_kernel(
    sequences: Sequences,
    kernel: str = "spectrum",
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    threads: int = 1,
) -> SimilarityMatrix:
    from q2_otukernel.core.kernels.similarity import similarity

    chosen = chosen_kernel(locals())
    if (count := len(sequences)) > MOST_FEATURES:
        raise InputError(
            f"Give at most {MOST_FEATURES:,} sequences, or use beta-string-kernel, which "
            f"needs no such matrix. That of {count:,} sequences would take "
            f"{8 * count**2 / 1e9:,.0f} GB."
        )
    # The triangle that is stored is a copy.
    require_memory(12 * count**2, f"{count:,} sequences", "Give fewer sequences")
    with use_threads(threads):
        sequences = ready_for(chosen, sorted_sequences(sequences))
        values = similarity(chosen, sequences).matrix()
    return SimilarityMatrix(sequences.ids, values, str(chosen))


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
) -> DistanceMatrixDirectoryFormat:
    from q2_otukernel.core.kernels.samples import by_first_sample, gram_bytes, to_distances
    from q2_otukernel.core.kernels.similarity import similarity

    chosen = chosen_kernel(locals())
    require_matrix_ids(table)
    with use_threads(threads):
        require_size(chosen, sequences := sequences_of(table, sequences))
        samples = len(table.sample_ids)
        require_memory(
            gram_bytes(chosen, sequences, samples),
            f"{samples:,} samples of {len(sequences):,} features",
            "Give fewer features or fewer samples",
        )
        table, sequences, *_ = on_one_footing(table, sequences)
        table = at_sampling_depth(table, transform, sampling_depth, seed)
        counts, sequences = by_first_sample(table.matrix, sequences)
        gram = similarity(chosen, sequences).gram(Transform(transform)(counts))
        result = DistanceMatrixDirectoryFormat()
        write_square(
            result.path / "distance-matrix.tsv", table.sample_ids, to_distances(gram)
        )
    return result


def plot_string_kernel(
    output_dir: str,
    similarity: SimilarityMatrix,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    table: Counts = None,  # type: ignore[assignment]
    level: int = 4,
    most_abundant: int = 100,
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.kernels.report import kernel_sections

    if table is not None:
        require_content(table)
        remedy = "Run string-kernel on sequences that include the table's features."
        rows = locate(table.feature_ids, similarity.ids, remedy)
        ranked = rows[np.argsort(-table.feature_totals, kind="stable")]
        if len(shown := ranked[:most_abundant]) < len(similarity.ids):
            warn(
                f"Only the table's {len(shown):,} most abundant features are shown, of the "
                f"{len(similarity.ids):,} in the matrix.",
                minor=True,
            )
        similarity = similarity.take(np.sort(shown))
    if taxonomy is not None:
        remedy = "Give a taxonomy with a row for every feature."
        taxonomy = taxonomy.take(locate(similarity.ids, taxonomy.ids, remedy))
    render(output_dir, "String kernel", kernel_sections(similarity, taxonomy, level))
