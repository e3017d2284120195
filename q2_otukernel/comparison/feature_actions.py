"""Which features, and which taxa or clades, differ."""

from qiime2 import Metadata

from q2_otukernel.common.inputs import on_one_footing, require_content
from q2_otukernel.comparison.depth import deep_hypothesis
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import locate
from q2_otukernel.core.mmd.differences import FEATURES, Differences
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads


def compare_features(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    subject_column: str | None = None,
    covariates: list | None = None,
    nested_in: list | None = None,
    interaction: str | None = None,
    independent_samples: bool = False,
    sampling_depth: int | None = None,
    seed: int = 0,
    threads: int = 1,
) -> (Differences, Differences):  # type: ignore[syntax]
    arguments = dict(locals())
    from q2_otukernel.comparison.feature_results import differences_of

    require_content(table)
    if taxonomy is not None:
        remedy = "Give a taxonomy with a row for every feature, or leave it out."
        taxonomy = taxonomy.take(locate(table.feature_ids, taxonomy.ids, remedy))
    with use_threads(threads):
        hypothesis = deep_hypothesis(table, metadata, arguments)
        footing = on_one_footing(table.take_samples(hypothesis.rows), sequences)
        return differences_of(hypothesis, footing, table.feature_ids, taxonomy, seed)


def summarize_features(
    output_dir: str,
    features: Differences,
    clades: Differences = None,  # type: ignore[assignment]
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.comparison.feature_report import difference_sections

    if clades is not None and (
        features.kind != FEATURES
        or clades.kind == FEATURES
        or clades.setup != features.setup
    ):
        raise InputError(
            "Give the features and the clades of one run of compare-features, in that "
            f"order. These are {features.kind} by {features.setup.column!r}, and "
            f"{clades.kind} by {clades.setup.column!r}."
        )
    results = [features] if clades is None else [features, clades]
    title = f"What differs with {features.setup.column}"
    render(output_dir, title, difference_sections(results))
