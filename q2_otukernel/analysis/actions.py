"""The steps of core-analysis that belong to no one area."""

from collections.abc import Callable

import pandas as pd
from q2_types.feature_data import TSVTaxonomyFormat
from qiime2 import Metadata
from skbio import OrdinationResults

from q2_otukernel.common import notes
from q2_otukernel.common.depth import without_shallow
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.common.kernel_inputs import at_sampling_depth
from q2_otukernel.common.lineages import lineages_of, read_taxonomy, taxonomy_frame
from q2_otukernel.common.metadata import column_to_show
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.distances import Distances
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.ids import id_order, locate
from q2_otukernel.core.mmd import ordination
from q2_otukernel.core.mmd.differences import Differences
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.core.threads import use_threads
from q2_otukernel.kernels.clades import deep_enough
from q2_otukernel.taxonomy.actions import classify, warn_if_outdated, with_changes_noted
from q2_otukernel.traits.validation import FOLDS, _collate_trait_folds, validated


def principal_coordinates(distance_matrix: Distances, axes: int = 10) -> OrdinationResults:
    rows = id_order(distance_matrix.ids)
    with use_threads(1):
        found = ordination.principal_coordinates(distance_matrix.among(rows), axes)
    names = [f"PC{axis + 1}" for axis in range(len(found.eigenvalues))]
    return OrdinationResults(
        "PCoA",
        "Principal Coordinate Analysis",
        eigvals=pd.Series(found.eigenvalues, names),
        samples=pd.DataFrame(found.coordinates, distance_matrix.ids[rows], names),
        proportion_explained=pd.Series(found.explained, names),
    )


def _leave_unassigned(
    reads: Sequences,
    table: Counts = None,  # type: ignore[assignment]
) -> pd.DataFrame:
    reads = reads if table is None else sequences_of(table, reads)
    return taxonomy_frame(reads.ids, Confidence=0.0).sort_index()


def _classify_result(
    table: Counts, sequences: Sequences, classifier: Model, seed: int = 0, threads: int = 1
) -> pd.DataFrame:
    return classify(sequences_of(table, sequences), classifier, seed=seed, threads=threads)


def _cross_validate_traits_result(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    threads: int = 1,
) -> (pd.DataFrame, pd.DataFrame, TraitModel):  # type: ignore[syntax]
    # The tests leave out a sample with no reads, so it must not stop the last step.
    table = without_shallow(table, 1)
    given = table, sequences, metadata, column, subject_column, covariates
    part, model = validated(*given, KernelSearch.auto(), folds, seed, threads)
    return _collate_trait_folds([part])[0], part, model


def _summarize_analysis(
    output_dir: str,
    table: Counts,
    assignments: Assignments,
    stats: pd.DataFrame,
    classification: TSVTaxonomyFormat,
    result: Findings,
    part: pd.DataFrame,
    features: Differences = None,  # type: ignore[assignment]
    clades: Differences = None,  # type: ignore[assignment]
    classifier: Model = None,  # type: ignore[assignment]
    metadata: Metadata | None = None,
    second_column: str | None = None,
    transform: str | None = None,
    sampling_depth: int | None = None,
) -> None:
    from q2_otukernel.analysis.report import analysis_sections
    from q2_otukernel.analysis.results import Results
    from q2_otukernel.common.page import render
    from q2_otukernel.traits.explanation import Explanation

    # QIIME 2's own types hold no notes, so those steps' checks are made again here.
    if transform is None:
        _note_again("beta-clade-kernel", deep_enough, table, sampling_depth, True)
    else:
        given = table, transform, sampling_depth, 0
        _note_again("beta-string-kernel", at_sampling_depth, *given)
    if classifier is not None:
        _note_again("classify", warn_if_outdated, classifier)
    calls = read_taxonomy(classification)
    if "Strand" in calls:
        _note_again("classify", with_changes_noted, calls)
    taxonomy = lineages_of(calls)
    ids, remedy = table.feature_ids, "Give the results of this table's features."
    second = column_to_show(metadata, second_column, result.setup.sample_ids)
    predictions, scores = _collate_trait_folds([part])
    results = Results(
        table=table,
        taxonomy=taxonomy.take(locate(ids, taxonomy.ids, remedy)),
        classifier=classifier,
        otus=assignments.take(locate(ids, assignments.ids, remedy)),
        stats=stats,
        findings=result,
        differences=[each for each in (features, clades) if each is not None],
        predictions=predictions,
        scores=scores,
        explanation=Explanation.from_stored(part.attrs["explanation"]),
        transform=transform,
        sampling_depth=sampling_depth,
    )
    sections = analysis_sections(results, second)
    render(output_dir, f"Communities and {result.setup.column}", sections)


def _note_again(step: str, check: Callable[..., object], *arguments: object) -> None:
    with notes.notebook(step):
        check(*arguments)
        found = notes.current()
    notes.keep(found)
