"""The one report of core-analysis: its answers first, then each area's evidence."""

from dataclasses import replace

import pandas as pd

from q2_otukernel.analysis.composition import composition_section
from q2_otukernel.clustering.report import quality_section
from q2_otukernel.common.page import Facts, Section
from q2_otukernel.comparison.feature_report import hits_section, reading, verdict
from q2_otukernel.comparison.report import doubts, result_sections
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.mmd.differences import Differences
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.traits.report import features_section, validation_sections


def analysis_sections(
    table: Counts,
    stats: pd.DataFrame,
    of_otus: Lineages,
    of_features: Lineages,
    findings: Findings,
    predictions: pd.DataFrame,
    scores: pd.DataFrame,
    model: TraitModel,
    differences: list[Differences],
) -> list[Section]:
    """Lay out the report; ``of_features`` gives each feature its OTU's lineage."""
    test, *test_details = result_sections(findings)
    accuracy, phylogeny, *_ = validation_sections(predictions, scores)
    features = features_section(model, of_features if any(of_otus.lineages) else None)
    if any(of_otus.lineages):
        note = "Each feature is shown with the name of its OTU."
        features = replace(features, parts=[note, *features.parts])
    size = {
        "Samples": len(table.sample_ids),
        "Samples tested": len(findings.setting.sample_ids),
        "Reads": round(table.matrix.sum()),
        "Features": len(of_features),
        "OTUs": len(of_otus),
    }
    # Each of these sections opens with its verdict.
    verdicts = [section.parts[0] for section in (test, accuracy)]
    hits = [hits_section(each) for each in differences]
    if hits:
        verdicts.insert(1, verdict(differences))
        hits[0] = replace(hits[0], parts=[*reading(differences[0]), *hits[0].parts])
    return [
        Section(
            "In brief",
            [Facts(size), *verdicts, _design(findings), *doubts(findings.setting)],
        ),
        composition_section(table, of_otus, findings.setting),
        *(test, *test_details, *hits, accuracy, features, phylogeny),
        quality_section(stats),
    ]


def _design(findings: Findings) -> str:
    setting = findings.setting
    if setting.independent_samples and setting.subject_column:
        return (
            f"The test takes the samples of one {setting.subject_column} to be independent."
        )
    if subject := [setting.subject_column, *setting.nested_in][-1]:
        return f"The test and the model both allow for repeated samples of one {subject}."
    return (
        "Each sample is taken to come from a different subject. If any subject was sampled "
        "twice, these results are too hopeful: run again with subject_column."
    )
