"""The reports of a trait model and of its cross-validation."""

import numpy as np
import pandas as pd

from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE
from q2_otukernel.core.gp.covariance import Grams
from q2_otukernel.core.gp.fitting import covariates_left_out
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.phylogeny import SHUFFLES
from q2_otukernel.core.gp.reliance import reliance
from q2_otukernel.core.gp.trait import INTERVAL
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.traits import figures
from q2_otukernel.traits.accuracy_report import accuracy_section
from q2_otukernel.traits.evaluation import Labelled
from q2_otukernel.traits.explanation import Explanation
from q2_otukernel.traits.model_report import reliance_section, search_section


def validation_sections(predictions: pd.DataFrame, scores: pd.DataFrame) -> list[Section]:
    """Report a cross-validation: its accuracy, the verdict on phylogeny, and its folds."""
    string = scores[scores["model"] == "string"]
    factors, about = string["log_bayes_factor"], predictions.attrs
    tested = (
        factors.any() or about["search"] != "none" or set(string["kernel"]) != {"identity"}
    )
    return [
        _held_out_section(predictions),
        _phylogeny_section(factors.mean() if tested else None),
        _folds_section(scores, about.get("blended", False)),
    ]


def model_sections(model: TraitModel, taxonomy: Lineages | None = None) -> list[Section]:
    training, selection, trait = model.training, model.selection, model.training.trait
    unit = "subject" if training.repeats else "sample"
    method = (
        f"The model was trained on {len(training.rows):,} samples. Here each {unit} is "
        "predicted from the others. The model was tuned with all of them, so these "
        "figures are optimistic: cross-validate-traits gives ones to quote."
    )
    relied_on = reliance(model, Grams.of(model))
    predictions = trait.predictions(
        model.forecast(relied_on.left_out), model.table.sample_ids, INTERVAL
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
    explanation = Explanation.of(model, relied_on)
    return [
        accuracy_section("How well does the model fit?", labelled, method),
        reliance_section(explanation, taxonomy),
        _phylogeny_section(selection.log_bayes_factor if tested else None),
        search_section(explanation),
    ]


def _held_out_section(predictions: pd.DataFrame) -> Section:
    about = predictions.attrs
    grouping = (
        f"All samples of one {about['subject_column']} were kept in one part."
        if about["subject_column"]
        else "Samples were taken to be of different subjects; if not, set subject_column."
    )
    method = (
        f"The {len(predictions):,} samples were split into "
        f"{predictions['fold'].nunique():,} parts (folds), and each part was predicted by "
        f"a model that was tuned and trained on the others. {grouping}"
    )
    if about["dropped"]:
        method += f" Samples left out for an empty value: {about['dropped']:,}."
    heading = "How well are new samples predicted?"
    return accuracy_section(heading, Labelled.of(predictions, about), method)


def _phylogeny_section(log_factor: float | None) -> Section:
    heading = "Does the trait follow phylogeny?"
    if log_factor is None:
        return Section(heading, ["Not tested: this model does not use the sequences."])
    if log_factor > CLEAR_EVIDENCE:
        verdict = "Yes: features with similar sequences have similar effects."
    elif log_factor < -CLEAR_EVIDENCE:
        verdict = "No: the trait is better explained when each feature has its own effect."
    else:
        verdict = "Not shown: the data fit as well with shuffled sequences, or none."
    method = (
        "The real sequences must explain the trait better than treating all features as "
        f"unrelated, and better than each of {SHUFFLES} shuffles of the sequences among "
        "the features: a trait that only follows diversity would suit those as well. A yes "
        f"needs odds of 20 to 1, which is evidence above {CLEAR_EVIDENCE:g}."
    )
    return Section(
        heading,
        [
            verdict,
            Facts({"Evidence (log Bayes factor)": f"{round(log_factor, 1) + 0:.1f}"}),
            method,
        ],
    )


def _folds_section(scores: pd.DataFrame, blended: bool) -> Section:
    table = Table(
        "trait-scores", scores, "Each fold's scores, which the manual explains.", 0
    )
    if blended:
        return Section("Folds", [table])
    caption = (
        "Bars above zero favour the model that predicts over a linear one with an effect "
        "for each feature. A gain may come from a transform or a sample kernel as well as "
        "from the sequences. The gain on training samples flatters the model, which was "
        "chosen on them; that on new samples does not."
    )
    return Section(
        "Folds", [Plot("trait-folds", figures.folds_figure(scores), caption), table]
    )
