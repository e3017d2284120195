"""The one report of core-analysis: its answers first, then each area's evidence."""

from dataclasses import replace

import pandas as pd

from q2_otukernel.analysis.composition import composition_section
from q2_otukernel.analysis.methods_text import methods_section
from q2_otukernel.analysis.results import Results
from q2_otukernel.clustering.report import quality_section
from q2_otukernel.common.citing import listed
from q2_otukernel.common.page import Answers, Facts, Section, shown
from q2_otukernel.comparison import feature_report, report
from q2_otukernel.comparison.method_report import method_section
from q2_otukernel.comparison.sample_report import depth_section
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.mmd.findings import Setup
from q2_otukernel.traits.accuracy_report import GAINS, HEADLINES
from q2_otukernel.traits.evaluation import Labelled
from q2_otukernel.traits.model_report import reliance_section
from q2_otukernel.traits.report import validation_sections


def analysis_sections(results: Results, second: pd.Series | None) -> list[Section]:
    """Lay out the report. The ordination shows the column ``second`` by shape."""
    findings = results.findings
    taxonomy = results.taxonomy
    differences = results.differences
    setup = findings.setup
    accuracy, phylogeny, *_ = validation_sections(results.predictions, results.scores)
    hits = [feature_report.hits_section(each) for each in differences[::-1]]
    if hits:
        reading = feature_report.reading(differences[0])
        hits[0] = replace(hits[0], parts=[*reading, *hits[0].parts])
    return [
        # The section on accuracy opens with its verdict, and how often the model is right.
        _brief_section(results, *map(str, accuracy.parts[:2])),
        *([depth_section(setup)] if setup.depths else []),
        composition_section(results.table, taxonomy, results.otus, setup),
        *report.evidence_sections(findings, second),
        *hits,
        accuracy,
        reliance_section(results.explanation, taxonomy if any(taxonomy.lineages) else None),
        phylogeny,
        method_section(findings),
        quality_section(results.stats),
        methods_section(results),
    ]


def _brief_section(results: Results, verdict: str, in_words: str) -> Section:
    findings, differences = results.findings, results.differences
    setup, column = findings.setup, findings.setup.column
    scores = Labelled.of(results.predictions, results.predictions.attrs).scores()
    facts = {
        "p-value": findings.table["p-value"].iloc[0],
        "Variation explained (R²)": report.explained(findings),
        **feature_report.hit_counts(differences),
    }
    if gain := next((name for name in GAINS if name in scores.index), None):
        # The covariates alone may account for all of the model's accuracy.
        name, style = HEADLINES[gain]
        facts[name] = _estimate(scores.loc[gain], style)
        verdict += (
            f" The {name} is {_estimate(scores.loc[gain], style, True)}. The next figures "
            f"are of {listed(['the community', *setup.covariates])} together."
        )
    elif "accuracy" in scores.index:
        facts["Accuracy of predictions"] = _estimate(scores.loc["accuracy"], ".0%")
    else:
        facts["R² of predictions"] = _estimate(scores.loc["r2"], ".2f")
    question = f"Do the communities differ with {column}?"
    if setup.interaction:
        question = f"Does the change with {setup.interaction} depend on {column}?"
    answers = {question: report.verdict(findings)}
    if differences:
        answers["Which taxa differ?"] = feature_report.verdict(differences)
    on_accuracy = f"{verdict} {in_words} {_accuracy(results.predictions, scores)}"
    if setup.interaction:
        on_accuracy += (
            f" The model sees each sample alone, whatever its {setup.interaction}, so "
            "this is no test of change."
        )
    answers[f"Can {column} be predicted from a sample's community?"] = on_accuracy
    answers["What do these answers rest on?"] = f"{_size(results)} {_design(setup)}"
    return Section("In brief", [Facts(facts), Answers(answers)])


def _estimate(score: pd.Series, style: str, named: bool = False) -> str:
    value, lower, upper = (format(score[key], style) for key in ("value", "lower", "upper"))
    return f"{value} ({f'{LEVEL:.0%} interval ' * named}{lower} to {upper})"


def _accuracy(predictions: pd.DataFrame, scores: pd.DataFrame) -> str:
    if predictions.attrs["classes"]:
        text = f"That is an accuracy of {_estimate(scores.loc['accuracy'], '.0%', True)}"
        if "auc" in scores.index:
            text += f", with an AUC of {_estimate(scores.loc['auc'], '.2f')}"
    else:
        text = f"Its R² is {_estimate(scores.loc['r2'], '.2f', True)}"
    if subject := predictions.attrs["subject_column"]:
        return (
            f"{text}. Each sample was predicted by a model that had not seen its {subject}."
        )
    return f"{text}. Each sample was predicted by a model that had not seen it."


def _size(results: Results) -> str:
    table, setup = results.table, results.findings.setup
    text = (
        f"{len(table.sample_ids):,} samples, with {table.matrix.sum():,.0f} reads of "
        f"{len(table.feature_ids):,} features in {len(set(results.otus.otus)):,} OTUs."
    )
    if len(setup.sample_ids) < len(table.sample_ids):
        text += f" {len(setup.sample_ids):,} samples were tested."
    if setup.depth:
        text += f" They were compared as if each had {shown(setup.depth)} reads."
    return text


def _design(setup: Setup) -> str:
    if setup.independent_samples and setup.subject_column:
        return (
            f"The tests take the samples of one {setup.subject_column} to be "
            "independent, so their answers are about these subjects only."
        )
    if levels := [name for name in (setup.subject_column, *setup.nested_in) if name]:
        return (
            "The tests and the model allow for samples that share a "
            f"{' or a '.join(levels)}."
        )
    return (
        "Each sample is taken to come from a different subject. If any subject was sampled "
        "twice, these results are too hopeful: run again with subject_column."
    )
