"""The reports of a trait model and of its cross-validation."""

from collections import Counter

import numpy as np
import pandas as pd

from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE
from q2_otukernel.core.gp.fitting import covariates_left_out
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.phylogeny import SHUFFLES
from q2_otukernel.core.gp.prediction import (
    MemberProducts,
    left_out_forecast,
    training_products,
)
from q2_otukernel.core.gp.reliance import reliance
from q2_otukernel.core.gp.trait import INTERVAL, Forecast
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text
from q2_otukernel.traits import figures
from q2_otukernel.traits.accuracy_report import accuracy_section
from q2_otukernel.traits.evaluation import Labelled

# A clade takes the deepest name that this share of its reads have.
_NAMED_SHARE = 0.7
_DRAWN = 12


def validation_sections(predictions: pd.DataFrame, scores: pd.DataFrame) -> list[Section]:
    """Report a cross-validation: its accuracy, the verdict on phylogeny, and its folds."""
    string = scores[scores["model"] == "string"]
    factors, about = string["log_bayes_factor"], predictions.attrs
    tested = (
        factors.any() or about["search"] != "none" or set(string["kernel"]) != {"identity"}
    )
    return [
        _held_out_section(predictions),
        _phylogeny_section(
            factors.mean() if tested else None, bool(about["subject_column"])
        ),
        _folds_section(scores, about["classes"], about.get("blended", False)),
    ]


def model_sections(model: TraitModel, taxonomy: Lineages | None = None) -> list[Section]:
    training, selection, trait = model.training, model.selection, model.training.trait
    unit = "subject" if training.repeats else "sample"
    method = (
        f"The model was trained on {len(training.rows):,} samples. Here each {unit} is "
        "predicted from the others. The kernels were chosen with all of them, so these "
        "figures are optimistic: cross-validate-traits gives ones to quote."
    )
    known = training_products(model)
    left_out = left_out_forecast(model, known)
    predictions = trait.predictions(
        model.forecast(left_out), model.table.sample_ids, INTERVAL
    )
    if covariates := list(model.covariates):
        predictions = predictions.assign(**trait.baseline(covariates_left_out(training)))
    subjects = training.subjects if training.repeats else np.arange(len(predictions))
    labelled = Labelled(
        predictions.assign(observed=training.values),
        trait.description(INTERVAL) | {"covariates": covariates},
        pd.factorize(subjects)[0],
        cross_validated=True,
    )
    tested = any(each != each.control for each in selection.objectives)
    return [
        accuracy_section("Fit", labelled, method),
        _phylogeny_section(
            selection.log_bayes_factor if tested else None, bool(training.repeats)
        ),
        search_section(model),
        _reliance_section(model, taxonomy, known, left_out),
    ]


def _held_out_section(predictions: pd.DataFrame) -> Section:
    about = predictions.attrs
    grouping = (
        f"All samples of one {about['subject_column']} share a fold."
        if about["subject_column"]
        else "Samples were taken to be of different subjects; if not, set subject_column."
    )
    method = (
        f"Each of the {len(predictions):,} samples was predicted by a model that was "
        f"chosen and fitted without its fold, one of {predictions['fold'].nunique():,}. "
        f"{grouping}"
    )
    if about["dropped"]:
        method += f" Samples left out for an empty value: {about['dropped']:,}."
    return accuracy_section("Held-out accuracy", Labelled.of(predictions, about), method)


def search_section(model: TraitModel) -> Section:
    selection, depth = model.selection, model.training.depth
    lead, others = model.members[0], len(model.members) - 1
    text = f"The model of all samples uses the kernel {lead.candidate}"
    if others:
        text += (
            f" with a weight of {lead.weight:.0%}, and {others} more. The weights are "
            "those that best predict left-out subjects together"
        )
    text += f". Search: {selection.search}."
    if selection.samples < len(model.training.rows):
        text += f" It was run on {selection.samples:,} of the samples."
    if depth and any(member.candidate.thinned for member in model.members):
        text += f" Samples are compared as if each had {depth.reads:,.0f} reads."
    table = selection.table()
    listed = table.sort_values(["weight", "objective"], ascending=False, kind="stable")
    listed = listed.drop(columns=["family", "k"])
    if model.calibration:
        caption = "The objective is the left-out subjects' log density. Higher is better."
        return Section("Kernel search", [text, Table("trait-search", listed, caption)])
    figure = figures.search_figure(table, _objective(model.training.trait.classes))
    caption = "Each candidate: its kernel, transform and sample kernel. Higher is better."
    plot = Plot("trait-search", figure, caption)
    return Section(
        "Kernel search", [text, plot, Table("trait-search", listed, "Candidates.", 5)]
    )


def features_section(model: TraitModel, taxonomy: Lineages | None = None) -> Section:
    known = training_products(model)
    return _reliance_section(model, taxonomy, known, left_out_forecast(model, known))


def _reliance_section(
    model: TraitModel, taxonomy: Lineages | None, known: MemberProducts, left_out: Forecast
) -> Section:
    found, ids, reads = (
        reliance(model, known, left_out),
        model.table.feature_ids,
        model.table.feature_totals,
    )
    table, leads = found.table, [ids[each[reads[each].argmax()]] for each in found.features]
    names = [id_ if len(id_) <= 16 else id_[:8] + "…" for id_ in leads]
    table.insert(0, "commonest_feature", leads)
    if taxonomy is None:
        names = [f"clade of {name}" for name in names]
    else:
        by_id = dict(zip(taxonomy.ids, taxonomy.lineages, strict=True))
        lineages = [
            _consensus([by_id.get(id_, ()) for id_ in ids[each]], reads[each])
            for each in found.features
        ]
        table.insert(0, "Taxon", [lineage_text(x, taxonomy.separator) for x in lineages])
        names = [f"{_short(x)} ({name})" for x, name in zip(lineages, names, strict=True)]
    table.insert(0, "clade", np.arange(len(table)) + 1)
    members = pd.DataFrame(
        {
            "Feature ID": ids[np.concatenate(found.features)],
            "clade": table["clade"].repeat(table["features"]).to_numpy(),
        }
    )
    text = (
        "Each clade of similar sequences was shuffled among the samples, which were then "
        "predicted by the model without their subject. The loss is how far that lowers the "
        "correlation of prediction and trait. Clades that rise and fall together share it. "
        "This is no test of which taxa differ: compare-features gives that."
    )
    caption = (
        f"The leading clades of the {len(table)} most widespread, each with its commonest "
        f"feature and a {LEVEL:.0%} interval."
    )
    return Section(
        "What the model relies on",
        [
            text,
            Plot(
                "trait-clades",
                figures.reliance_figure(names[:_DRAWN], table[:_DRAWN]),
                caption,
            ),
            Table("trait-clades", table, "Each clade's loss.", 5),
            Table("trait-clade-features", members, "The features of each clade.", 3),
        ],
    )


def _consensus(lineages: list[tuple[str, ...]], reads: np.ndarray) -> tuple[str, ...]:
    """Return the deepest lineage that most of the reads have."""
    shares: Counter[tuple[str, ...]] = Counter()
    for lineage, share in zip(lineages, reads / reads.sum(), strict=True):
        for depth in range(len(lineage) + 1):
            shares[lineage[:depth]] += share
    return max((each for each, share in shares.items() if share >= _NAMED_SHARE), key=len)


def _phylogeny_section(log_factor: float | None, repeats: bool) -> Section:
    heading = "Does the trait follow phylogeny?"
    if log_factor is None:
        return Section(heading, ["Not tested: no kernel of the sequences was fitted."])
    if log_factor > CLEAR_EVIDENCE:
        verdict = "Yes: features with similar sequences have similar effects."
    elif log_factor < -CLEAR_EVIDENCE:
        verdict = "No: the trait is better explained when each feature has its own effect."
    else:
        verdict = "Not shown: the data fit as well with shuffled sequences, or none."
    method = (
        "The real sequences are set against a model in which features are unrelated, and "
        f"against the best of {SHUFFLES} shuffles of the sequences among the features, "
        "which a trait that follows diversity would suit as well. A yes needs odds of 20 "
        f"to 1 over both: a log Bayes factor above {CLEAR_EVIDENCE:g}."
    )
    if repeats:
        method += " With repeated samples of a subject, it is only a guide."
    return Section(
        heading, [verdict, Facts({"Log Bayes factor": f"{log_factor:.1f}"}), method]
    )


def _folds_section(scores: pd.DataFrame, classes: list[str], blended: bool) -> Section:
    table = Table("trait-scores", scores, "Each fold's scores and leading kernel.", 4)
    if blended:
        text = (
            "The string rows are the model that predicts. The linear rows have one effect "
            "for each feature's relative abundance. A higher lpd is better."
        )
        return Section("Folds", [text, table])
    caption = (
        "Bars above zero favour the string model, which is the one that predicts. The "
        "linear model is the paper's: one effect for each feature. A gain may come from "
        "a transform or a sample kernel as well as from the sequences. The training gain "
        "is the best of the search, and so flatters the string model; the held-out gain "
        "does not."
    )
    figure = figures.folds_figure(scores, _objective(classes))
    return Section("Folds", [Plot("trait-folds", figure, caption), table])


def _objective(classes: list[str]) -> str:
    return "ELBO" if classes else "log marginal likelihood"


def _short(lineage: tuple[str, ...]) -> str:
    """Name a lineage by its last rank; a species keeps its genus."""
    last = 2 if lineage and lineage[-1].startswith("s__") else 1
    return lineage_text(lineage[-last:], " ")
