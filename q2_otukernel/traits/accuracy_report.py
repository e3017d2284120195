"""The section on accuracy, which every report of predictions has."""

import numpy as np
import pandas as pd

from q2_otukernel.common.citing import listed
from q2_otukernel.common.marks import COLOURS
from q2_otukernel.common.page import Facts, Part, Plot, Section, Table
from q2_otukernel.core.gp.accuracy import within_folds
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.gp.trait import CAUTION
from q2_otukernel.traits import figures
from q2_otukernel.traits.evaluation import Labelled

# The measures that may head a report, each with its name and its format.
HEADLINES = {
    "auc_gain": ("AUC that the community adds", "+.3f"),
    "r2_gain": ("R² that the community adds", "+.3f"),
    "auc": ("AUC", ".2f"),
    "r2": ("R²", ".2f"),
    "accuracy": ("Accuracy", ".0%"),
    "rmse": ("RMSE", ".3g"),
}
GAINS = ["auc_gain", "r2_gain"]
# Each {} is the class that is scored.
_MEANINGS = {
    "auc": "Chance that a sample of {} is ranked above another",
    "auc_gain": "AUC that the community adds to the covariates",
    "average_precision": "Area under the curve of precision and recall",
    "sensitivity": "Share of the samples of {} that are found",
    "recall": "The same as sensitivity",
    "specificity": "Share of the other samples that are not taken for {}",
    "precision": "Share of the samples taken for {} that really are",
    "accuracy": "Share of samples that are named rightly",
    "balanced_accuracy": "Accuracy if all classes were equally common",
    "brier": "Squared error of the probabilities; lower is better",
    "brier_gain": "Fall in that error that the community brings",
    "calibration_slope": "Below 1, predictions are too extreme; above 1, too timid",
    "bias": "Mean of the predicted less the observed",
    "r2": "Share of the trait's variation that is predicted",
    "r2_gain": "R² that the community adds to the covariates",
    "rmse": "Root mean square error, in the trait's unit",
    "mae": "Mean error, in the trait's unit",
    "coverage": "Share of true values that lie in their intervals",
}
_SHOWN_MEASURES = 13
_LITTLE = 0.05  # of an AUC or an R²


def accuracy_section(heading: str, labelled: Labelled, method: str) -> Section:
    scores, predictions = labelled.scores(), labelled.predictions
    parts: list[Part] = [_verdict(labelled, scores), _in_words(labelled, scores)]
    if CAUTION in predictions:
        parts.append(
            "This cohort is unlike the training one: "
            f"{(predictions['novelty'] > 1).mean():.0%} of its samples are novel, where 5% "
            "is usual. Its predictions may be shifted, even if their order holds."
        )
    measures = scores.assign(meaning=[_meaning(labelled, name) for name in scores.index])
    parts += [
        Facts(_facts(scores)),
        method,
        *_plots(labelled, scores),
        Table("trait-measures", measures, _about_measures(labelled), _SHOWN_MEASURES),
    ]
    if labelled.trait.classes:
        counts = pd.crosstab(predictions["observed"], predictions["prediction"])
        counts = counts.reindex(columns=labelled.trait.classes, fill_value=0)
        counts = counts.add_prefix("predicted ").rename_axis(columns=None)
        parts.append(
            Table(
                "trait-confusion",
                counts,
                "Samples, by their true class and the predicted one.",
                10,
            )
        )
    caption = (
        (
            "Each sample's prediction. A novelty above 1 marks a sample that is unlike the "
            "training ones; unseen is the share of its reads whose sequences those lacked."
        )
        if "novelty" in predictions
        else "Each sample's prediction."
    )
    return Section(heading, [*parts, Table("trait-predictions", predictions, caption, 5)])


def _meaning(labelled: Labelled, name: str) -> str:
    measure, _, own = name.partition(": ")
    if len(classes := labelled.trait.classes) == 2:
        own = labelled.positive or classes[1]
    return _MEANINGS[measure].format(own or "a class")


def _verdict(labelled: Labelled, scores: pd.DataFrame) -> str:
    trait, covariates = labelled.trait, listed(labelled.about.get("covariates", []))
    measure = next(name for name in HEADLINES if name in scores.index)
    if measure == "accuracy":
        return "All samples are of one class, so there is no AUC."
    clear = scores["lower"][measure] > scores["baseline"][measure]
    if measure.endswith("_gain"):
        adds = "adds little" if scores["value"][measure] < _LITTLE else "adds"
        return (
            f"The community {adds if clear else 'does not clearly add'} to what "
            f"{covariates} alone can tell of {trait.name}."
        )
    note = f" The predictions also use {covariates}." if covariates else ""
    if clear:
        return f"The model predicts {trait.name} better than guessing.{note}"
    return f"The predictions of {trait.name} are not clearly better than guessing.{note}"


def _in_words(labelled: Labelled, scores: pd.DataFrame) -> str:
    """Say how often, or by how much, the predictions are wrong."""
    trait, count = labelled.trait, len(labelled.predictions)
    rival = "guessing the commonest class" if trait.classes else "guessing the mean"
    if trait.baseline_columns[0] in labelled.predictions:
        rival = "the best guess without the community"
    value, baseline = scores.loc[
        "accuracy" if trait.classes else "mae", ["value", "baseline"]
    ]
    if trait.classes:
        return (
            f"The model named the {trait.name} of {value * count:,.0f} of {count:,} "
            f"samples rightly; {rival} gets {baseline * count:,.0f}."
        )
    return f"The model is off by {value:.3g} on average; {rival} is off by {baseline:.3g}."


def _facts(scores: pd.DataFrame) -> dict[str, str]:
    facts, adjusted = {}, scores.index.isin(GAINS).any()
    for measure, (name, style) in HEADLINES.items():
        if measure not in scores.index:
            continue
        value, lower, upper, baseline = (format(x, style) for x in scores.loc[measure])
        facts[f"{name} ({LEVEL:.0%} interval)"] = f"{value} ({lower} to {upper})"
        if adjusted and measure in ("auc", "r2"):
            facts[f"{name} without the community"] = baseline
    return facts


def _plots(labelled: Labelled, scores: pd.DataFrame) -> list[Plot]:
    predictions, trait = labelled.predictions, labelled.trait
    observed = predictions["observed"]
    if not trait.classes:
        percent = 100 * labelled.about["interval"]
        caption = f"Each sample's prediction, with its {percent:g}% interval."
        return [
            Plot(
                "trait-accuracy",
                figures.observed_figure(predictions, trait.name, percent),
                caption,
            )
        ]
    if observed.nunique() < 2:
        return []
    columns = dict(zip(trait.classes, trait.probability_columns, strict=True))
    names = [labelled.positive] if labelled.positive else trait.modelled
    probabilities = {x: predictions[columns[x]] for x in names if (observed == x).any()}
    caption = (
        "How well each class is told from the rest. In the first two panels, higher is "
        "better and dashed lines are guessing. In the last, samples are grouped by their "
        "predicted probability, which is trustworthy if the points follow the dashed line."
    )
    if len(probabilities) > len(COLOURS):
        caption += f" The {len(COLOURS)} commonest classes are shown."
    values = scores["value"]
    areas = {name: values.get(f"auc: {name}", values["auc"]) for name in probabilities}
    within = within_folds(predictions, labelled.subjects)
    folds = predictions["fold"].to_numpy() if within else np.zeros(len(observed))
    figure = figures.classes_figure(observed, probabilities, areas, folds)
    return [Plot("trait-accuracy", figure, caption)]


def _about_measures(labelled: Labelled) -> str:
    trait = labelled.trait
    guess = "guessing from the classes' frequencies" if trait.classes else "the mean"
    if trait.baseline_columns[0] in labelled.predictions:
        guess = f"the covariates alone, or {guess} where that does better"
    text = (
        f"Intervals are {LEVEL:.0%}, over subjects. The baseline is {guess}; for "
        f"calibration{'' if trait.classes else ' and coverage'}, it is the ideal."
    )
    if len(trait.classes) == 2:
        text += f" The positive class is {labelled.positive or trait.classes[1]}."
    elif trait.classes:
        text += " Each class is scored against the rest, and those scores are averaged."
    if trait.classes and within_folds(labelled.predictions, labelled.subjects):
        text += (
            " With so few subjects, the AUC and ROC compare only samples of the same fold."
        )
    return text
