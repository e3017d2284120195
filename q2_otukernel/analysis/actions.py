"""The steps of core-analysis that belong to no one area."""

import pandas as pd
from skbio import OrdinationResults

from q2_otukernel.common.lineages import taxonomy_frame
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.distances import Distances
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.ids import id_order, locate
from q2_otukernel.core.mmd import ordination
from q2_otukernel.core.mmd.differences import Differences
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads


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


def _leave_unassigned(reads: Sequences) -> pd.DataFrame:
    return taxonomy_frame(reads.ids, Confidence=0.0).sort_index()


def _summarize_analysis(
    output_dir: str,
    clustered_table: Counts,
    assignments: Assignments,
    stats: pd.DataFrame,
    classification: Lineages,
    result: Findings,
    predictions: pd.DataFrame,
    scores: pd.DataFrame,
    model: TraitModel,
    threads: int = 1,
    features: Differences = None,  # type: ignore[assignment]
    clades: Differences = None,  # type: ignore[assignment]
) -> None:
    from q2_otukernel.analysis.report import analysis_sections
    from q2_otukernel.common.page import render

    remedy = "Give the classification of the OTUs' sequences."
    of_otus, of_members = (
        classification.take(locate(ids, classification.ids, remedy))
        for ids in (clustered_table.feature_ids, assignments.otus)
    )
    of_features = Lineages(assignments.ids, of_members.lineages, of_members.separator)
    with use_threads(threads):
        sections = analysis_sections(
            clustered_table,
            stats,
            of_otus,
            of_features,
            result,
            predictions,
            scores,
            model,
            [each for each in (features, clades) if each is not None],
        )
    render(output_dir, f"Communities and {result.setting.column}", sections)
