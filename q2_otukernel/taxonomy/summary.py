"""summarize-classification."""

import pandas as pd
from q2_types.feature_data import TSVTaxonomyFormat

from q2_otukernel.common.inputs import require_content
from q2_otukernel.common.lineages import read_taxonomy
from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import locate
from q2_otukernel.taxonomy.changes import changes


def summarize_classification(
    output_dir: str,
    classification: TSVTaxonomyFormat,
    table: Counts = None,  # type: ignore[assignment]
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.taxonomy.summary_report import classification_sections

    calls, reads = read_taxonomy(classification), None
    if table is not None:
        require_content(table)
        remedy = "Give a classification of every feature of the table."
        calls = calls.iloc[locate(table.feature_ids, calls.index.to_numpy(), remedy)]
        reads = pd.Series(table.feature_totals, calls.index)
        if not reads.any():
            raise InputError("Give a table that has reads, or leave it out. This has none.")
    calls = calls.sort_index()
    # A taxonomy holds no notes, so those of classify are made again from its columns.
    for text, ids in changes(calls):
        warn(text, ids)
    render(output_dir, "Classification", classification_sections(calls, reads))
