"""The reports of a trait model and of its cross-validation."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from q2_otukernel.common.figures import COLOURS
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.gp import accuracy
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE, IDENTITY
from q2_otukernel.core.gp.effects import effects
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.prediction import (
    MemberProducts,
    left_out_predictions,
    training_products,
)
from q2_otukernel.core.gp.trait import INTERVAL, Trait
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text
from q2_otukernel.traits import figures

STRONGEST = 20


def validation_sections(predictions: pd.DataFrame, scores: pd.DataFrame) -> list[Section]:
    """Report a cross-validation: its accuracy, the verdict on phylogeny, and its folds."""
    string = scores[scores["model"] == "string"]
    return [
        held_out_section(predictions, scores),
        _phylogeny_section(
            string["log_bayes_factor"].mean() if string["log_bayes_factor"].any() else None,
            "the mean over the folds' training samples",
            repeats=bool(predictions.attrs["subject_column"]),
        ),
        _folds_section(scores, _objective(predictions.attrs["classes"])),
    ]


def model_sections(model: TraitModel, taxonomy: Lineages | None = None) -> list[Section]:
    training, selection = model.training, model.selection
    unit = "subject" if training.repeats else "sample"
    method = (
        f"The model was trained on {len(training.rows):,} samples. Here each {unit} is "
        "predicted from the others. The kernels were chosen with all of them, so these "
        "figures are optimistic: cross-validate-traits gives ones to quote."
        + _covariates_note(training.fixed_effects.coding.names)
    )
    known = training_products(model)
    predictions = left_out_predictions(model, known, INTERVAL)
    compared = any(each.kernel != IDENTITY for each in selection.objectives)
    return [
        Section("Fit", [method, *_accuracy_parts(predictions, training.trait, INTERVAL)]),
        _phylogeny_section(
            selection.log_bayes_factor if compared else None,
            f"from {selection.samples:,} training samples",
            repeats=bool(training.repeats),
        ),
        search_section(model),
        features_section(model, taxonomy, known),
    ]


def held_out_section(predictions: pd.DataFrame, scores: pd.DataFrame) -> Section:
    about, string = predictions.attrs, scores[scores["model"] == "string"]
    trait = Trait(about["trait"], about["classes"])
    gains = string["lpd"] - string["trivial_lpd"]
    trivial = "class frequencies" if trait.classes else "mean and spread"
    # A one-sided t test at 5% over the folds.
    clear = gains.mean() > stdtrit(len(gains) - 1, 0.95) * gains.sem()
    verdict = (
        f"The model predicts {trait.name} {'better' if clear else 'not clearly better'} "
        f"than its {trivial} alone do: its held-out density is the higher in "
        f"{(gains > 0).sum():,} of {len(gains):,} folds."
    )
    grouping = (
        f"All samples of one {about['subject_column']} share a fold."
        if about["subject_column"]
        else "Samples were taken to be of different subjects; if not, set subject_column."
    )
    method = (
        f"Each of the {len(predictions):,} samples was predicted by a model that was "
        "chosen and fitted without its fold. "
        f"{grouping}{_covariates_note(about['covariates'])}"
    )
    if about["dropped"]:
        method += f" Samples left out for an empty value: {about['dropped']:,}."
    parts = _accuracy_parts(predictions, trait, about["interval"])
    return Section("Held-out accuracy", [verdict, method, *parts])


def search_section(model: TraitModel) -> Section:
    selection, objective = model.selection, _objective(model.training.trait.classes)
    lead, others = model.members[0], len(model.members) - 1
    text = f"The model of all samples uses the kernel {lead.candidate}"
    if others:
        text += (
            f" with a weight of {lead.weight:.0%}, and {others} more. The weights are "
            "those that best predict left-out subjects, so they need not follow the "
            "objective"
        )
    text += f". Search: {selection.search}."
    if selection.samples < len(model.training.rows):
        text += f" It was run on {selection.samples:,} of the samples."
    table = selection.table()
    listed = table.sort_values(["weight", "objective"], ascending=False, kind="stable")
    caption = (
        "Each candidate: its string kernel, transform and sample kernel. Higher is better."
    )
    return Section(
        "Kernel search",
        [
            text,
            Plot("trait-search", figures.search_figure(table, objective), caption),
            Table("trait-search", listed.drop(columns=["family", "k"]), "Candidates.", 5),
        ],
    )


def features_section(
    model: TraitModel, taxonomy: Lineages | None = None, known: MemberProducts | None = None
) -> Section:
    trait, table = model.training.trait, effects(model, STRONGEST, known)
    means = table.filter(regex="^standardized_effect").to_numpy()
    sds = table.filter(regex="^standardized_sd").to_numpy()
    strongest = np.arange(len(table)), np.abs(means).argmax(axis=1)
    names = [id_ if len(id_) <= 16 else id_[:12] + "…" for id_ in table.index]
    if taxonomy is not None:
        by_id = dict(zip(taxonomy.ids, taxonomy.lineages, strict=True))
        lineages = [by_id.get(id_, ()) for id_ in table.index]
        table.insert(0, "Taxon", [lineage_text(x, taxonomy.separator) for x in lineages])
        names = [
            f"{_short(each)} ({name})" for each, name in zip(lineages, names, strict=True)
        ]
    if len(trait.classes) > 2:
        names = [
            f"{trait.modelled[i]}: {x}" for i, x in zip(strongest[1], names, strict=True)
        ]
    unit = trait.name
    if trait.classes:
        unit = (
            f"the probit of {trait.modelled[0] if len(trait.classes) == 2 else 'the class'}"
        )
    margin = ndtri((1 + INTERVAL) / 2) * sds[strongest]
    caption = (
        f"The {len(table)} features with the largest effects for their spread, with "
        f"{INTERVAL:.0%} intervals. These are associations, and relatives share them."
    )
    return Section(
        "Strongest features",
        [
            Plot(
                "trait-effects",
                figures.effects_figure(names, means[strongest], margin, unit),
                caption,
            ),
            Table(
                "trait-effects",
                table,
                f"An effect is per unit of {model.members[0].candidate.transform} "
                "abundance; trait-effects gives every feature's.",
                5,
            ),
        ],
    )


def _accuracy_parts(
    predictions: pd.DataFrame, trait: Trait, interval: float
) -> list[Facts | Plot | Table]:
    observed, predicted = predictions["observed"], predictions["prediction"]
    trivial = accuracy.trivial_predictions(predictions)
    if trait.classes:
        probabilities = accuracy.class_probabilities(predictions, trait)
        facts = {
            "AUC (0.5 is chance)": f"{accuracy.auc(observed, probabilities):.3f}",
            "Accuracy": f"{(predicted == observed).mean():.1%}",
            "Accuracy of the commonest class": f"{(trivial == observed).mean():.1%}",
        }
        figure = figures.classes_figure(observed, probabilities)
        caption = (
            "Each class against the rest. Calibrated probabilities lie on the diagonal."
        )
        if len(probabilities) > len(COLOURS):
            caption += f" The {len(COLOURS)} commonest classes are shown."
    else:
        percent = f"{100 * interval:g}%"
        facts = {
            "R²": f"{accuracy.r_squared(observed, predicted):.3f}",
            "RMSE": f"{accuracy.rmse(observed, predicted):.3g}",
            "RMSE of the mean": f"{accuracy.rmse(observed, trivial):.3g}",
            f"Inside the {percent} intervals": f"{accuracy.coverage(predictions):.1%}",
        }
        figure = figures.observed_figure(predictions, trait.name)
        caption = f"Each sample's prediction, with its {percent} interval."
    return [
        Facts(facts),
        Plot("trait-accuracy", figure, caption),
        Table("trait-predictions", predictions, "Predictions.", 5),
    ]


def _phylogeny_section(log_factor: float | None, source: str, repeats: bool) -> Section:
    heading = "Does the trait follow phylogeny?"
    if log_factor is None:
        return Section(heading, ["Not tested: no string kernel was fitted."])
    if log_factor > CLEAR_EVIDENCE:
        verdict = "Yes: features with similar sequences have similar effects."
    elif log_factor < -CLEAR_EVIDENCE:
        verdict = "No: the trait is better explained when each feature has its own effect."
    else:
        verdict = "Not shown: the data fit about as well with and without the sequences."
    method = (
        "The string kernels are set against the same models with the identity kernel, in "
        "which features are unrelated. Each side's evidence is averaged over its kernels, "
        f"which allows for the search. The log Bayes factor is {source}; beyond "
        f"±{CLEAR_EVIDENCE:g}, odds of 20 to 1, it counts as clear."
    )
    if repeats:
        method += " With repeated samples of a subject, it is only a guide."
    return Section(
        heading, [verdict, Facts({"Log Bayes factor": f"{log_factor:.1f}"}), method]
    )


def _folds_section(scores: pd.DataFrame, objective: str) -> Section:
    caption = (
        "Bars above zero favour the string model, which is the one that predicts. The "
        "linear model is the paper's: one effect for each feature. A gain may come from "
        "a transform or a sample kernel as well as from the sequences. The training gain "
        "is the best of the search, and so flatters the string model; the held-out gain "
        "does not."
    )
    return Section(
        "Folds",
        [
            Plot("trait-folds", figures.folds_figure(scores, objective), caption),
            Table("trait-scores", scores, "Each fold's scores and leading kernel.", 6),
        ],
    )


def _objective(classes: list[str]) -> str:
    return "ELBO" if classes else "log marginal likelihood"


def _covariates_note(names: list[str]) -> str:
    return f" The predictions also use {', '.join(names)}." if names else ""


def _short(lineage: tuple[str, ...]) -> str:
    """Name a lineage by its last rank; a species keeps its genus."""
    last = 2 if lineage and lineage[-1].startswith("s__") else 1
    return lineage_text(lineage[-last:], " ")
