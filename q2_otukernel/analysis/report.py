"""The one report of core-analysis: its answers first, then each area's evidence."""

from dataclasses import replace

import pandas as pd

from q2_otukernel.analysis.composition import composition_section
from q2_otukernel.clustering.report import quality_section
from q2_otukernel.common.page import Facts, Section
from q2_otukernel.comparison.report import result_sections
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.model import TraitModel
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
) -> list[Section]:
    """Lay out the report; ``of_features`` gives each feature its OTU's lineage."""
    findings = _with_shallow_samples(findings, table)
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
    return [
        Section("In brief", [Facts(size), *verdicts, _design(findings)]),
        composition_section(table, of_otus, findings.setting),
        *(test, *test_details, accuracy, features, phylogeny),
        quality_section(stats),
    ]


def _with_shallow_samples(findings: Findings, table: Counts) -> Findings:
    """List among the dropped the samples that rarefying kept out of the distances."""
    setting = findings.setting
    given = set(setting.sample_ids).union(*setting.dropped.values())
    if not (shallow := [id_ for id_ in table.sample_ids if id_ not in given]):
        return findings
    dropped = {"having fewer reads than sampling_depth": shallow, **setting.dropped}
    return replace(findings, setting=replace(setting, dropped=dropped))


def _design(findings: Findings) -> str:
    if subject := findings.setting.subject_column:
        return f"The test and the model both allow for repeated samples of one {subject}."
    return (
        "Each sample is taken to come from a different subject. If any subject was sampled "
        "twice, these results are too hopeful: run again with subject_column."
    )
