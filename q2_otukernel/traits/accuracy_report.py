"""The section on accuracy, which every report of predictions has."""

import pandas as pd

from q2_otukernel.common.figures import COLOURS
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.gp.accuracy import within_folds
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.gp.trait import CAUTION
from q2_otukernel.traits import figures
from q2_otukernel.traits.evaluation import Labelled

# The measures that may head a report, each with its name and its format.
_HEADLINES = {
    "auc_gain": ("AUC that the community adds", "+.3f"),
    "r2_gain": ("R² that the community adds", "+.3f"),
    "auc": ("AUC", ".3f"),
    "r2": ("R²", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
    "rmse": ("RMSE", ".3g"),
}
_SHOWN_MEASURES = 13
_LITTLE = 0.05  # of an AUC or an R²


def accuracy_section(heading: str, labelled: Labelled, method: str) -> Section:
    scores, predictions = labelled.scores(), labelled.predictions
    parts: list[str | Facts | Plot | Table] = [_verdict(labelled, scores)]
    if CAUTION in predictions:
        parts.append(
            "This cohort is unlike the training one: "
            f"{(predictions['novelty'] > 1).mean():.0%} of its samples are novel, where 5% "
            "is usual. Its predictions may be shifted, even if their order holds."
        )
    parts += [
        Facts(_facts(scores)),
        method,
        *_plots(labelled),
        Table("trait-measures", scores, _about_measures(labelled), _SHOWN_MEASURES),
    ]
    if labelled.trait.classes:
        counts = pd.crosstab(predictions["observed"], predictions["prediction"])
        counts = counts.reindex(columns=labelled.trait.classes, fill_value=0)
        counts = counts.add_prefix("predicted ").rename_axis(columns=None)
        parts.append(
            Table("trait-confusion", counts, "Samples, by class and prediction.", 10)
        )
    return Section(
        heading, [*parts, Table("trait-predictions", predictions, "Predictions.", 5)]
    )


def _verdict(labelled: Labelled, scores: pd.DataFrame) -> str:
    trait, covariates = labelled.trait, ", ".join(labelled.about.get("covariates", []))
    measure = next(name for name in _HEADLINES if name in scores.index)
    if measure == "accuracy":
        return "All samples are of one class, so there is no AUC."
    clear = scores["lower"][measure] > scores["baseline"][measure]
    if measure.endswith("_gain"):
        adds = "adds little" if scores["value"][measure] < _LITTLE else "adds"
        return (
            f"The community {adds if clear else 'does not clearly add'} to what "
            f"{covariates} alone can tell of {trait.name}."
        )
    trivial = "class frequencies alone do" if trait.classes else "mean alone does"
    better = "better" if clear else "not clearly better"
    note = f" The predictions also use {covariates}." if covariates else ""
    return f"The model predicts {trait.name} {better} than its {trivial}.{note}"


def _facts(scores: pd.DataFrame) -> dict[str, str]:
    facts, adjusted = {}, scores.index.isin(["auc_gain", "r2_gain"]).any()
    for measure, (name, style) in _HEADLINES.items():
        if measure not in scores.index:
            continue
        value, lower, upper, baseline = (format(x, style) for x in scores.loc[measure])
        facts[f"{name} ({lower} to {upper})"] = value
        if adjusted and measure in ("auc", "r2"):
            facts[f"{name} without the community"] = baseline
        elif not adjusted and measure in ("accuracy", "rmse"):
            guess = "the commonest class" if measure == "accuracy" else "the mean"
            facts[f"{name} of {guess}"] = baseline
    return facts


def _plots(labelled: Labelled) -> list[Plot]:
    predictions, trait = labelled.predictions, labelled.trait
    observed = predictions["observed"]
    if not trait.classes:
        percent = 100 * labelled.about["interval"]
        caption = f"Each sample's prediction, with its {percent:g}% interval."
        return [
            Plot(
                "trait-accuracy", figures.observed_figure(predictions, trait.name), caption
            )
        ]
    if observed.nunique() < 2:
        return []
    columns = dict(zip(trait.classes, trait.probability_columns, strict=True))
    names = [labelled.positive] if labelled.positive else trait.modelled
    probabilities = {x: predictions[columns[x]] for x in names if (observed == x).any()}
    caption = (
        "Each class against the rest. Dashed lines are guessing, and in the last panel "
        "perfect calibration."
    )
    if len(probabilities) > len(COLOURS):
        caption += f" The {len(COLOURS)} commonest classes are shown."
    return [
        Plot("trait-accuracy", figures.classes_figure(observed, probabilities), caption)
    ]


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
        text += " With so few subjects, the AUC compares only samples of the same fold."
    return text
