"""Registration of the trait models."""

from typing import Any

from qiime2.plugin import Plugin

from q2_otukernel.common.example_data import made_by
from q2_otukernel.common.registration import Topic
from q2_otukernel.traits import (
    actions,
    evaluation,
    model_type,
    pipelines,
    table_types,
    validation,
)
from q2_otukernel.traits.arguments import ARGUMENTS

_TRAIT = {"column": "trait", "subject_column": "subject"}


def register(plugin: Plugin) -> None:
    model_type.register(plugin)
    table_types.register(plugin)
    topic = Topic(plugin, ARGUMENTS, ["ishhorowicz2022string"])
    _add_models(topic)
    _add_validation(topic)
    _add_evaluation(topic)


def _add_models(topic: Topic) -> None:
    fitted = {"model": made_by("fit_trait_model", column="trait")}
    topic.add(
        actions.fit_trait_model,
        "Fit a Gaussian process that predicts a host trait",
        "Learn a number or a class from communities, with calibrated uncertainty. Close "
        "relatives share their effects, so the model can use sequences that it has not "
        "seen, and samples are compared at one depth. The model holds the training table "
        "and values. Use cross-validate-traits to learn how accurate it is.",
        outputs=["model"],
        examples={"fit_a_numeric_trait": _TRAIT},
        model="The fitted model.",
    )
    topic.add(
        actions.predict_traits,
        "Predict a host trait",
        "Predict each sample, with an interval or class probabilities. Features are "
        "recognised by their sequences, so the table may come from another run, with other "
        "ids, trimming or strand. No sample's prediction depends on the others.",
        outputs=["predictions"],
        examples={"predict_samples": fitted},
        metadata="The samples' covariates, if the model has any.",
        predictions="Predictions and their uncertainty. A 'novelty' above 1 marks a sample "
        "that is unusually far from all training samples; 'unseen' is the share of its "
        "reads whose sequences training did not have. A 'caution' column is added if the "
        "whole cohort is unlike the training one.",
    )
    topic.add(
        actions.trait_effects,
        "Each feature's effect on a trait",
        "Give the posterior mean and SD of each feature's effect: the slope of the "
        "prediction in the feature's transformed abundance, averaged over the training "
        "samples. For a linear sample kernel this is its coefficient. A classifier's "
        "effects are log odds, or probits outside the auto search; with two classes, for "
        "the one that sorts last. To learn which taxa differ, use compare-features.",
        outputs=["effects"],
        examples={"effects_of_features": fitted},
    )
    topic.add(
        actions.summarize_trait_model,
        "Summarize a trait model",
        "Show how well the model predicts left-out training samples, whether the trait "
        "follows phylogeny, the clades that it relies on, and what it is made of.",
        examples={"report_on_a_model": fitted},
    )


def _add_validation(topic: Topic) -> None:
    folds = {**_TRAIT, "folds": 3}
    parts = [made_by("_cross_validate_traits_part", **folds)]
    results = ["predictions", "scores"]
    topic.add(
        pipelines.cross_validate_traits,
        "Cross-validate a trait model",
        "Predict each sample with a model that was chosen and fitted without it, or "
        "without any sample of its subject. The report gives the accuracy beside guessing, "
        "or beside the covariates alone, and says whether the trait follows phylogeny.",
        outputs=[*results, "visualization"],
        examples={"cross_validate_by_subject": folds},
    )
    topic.add(
        validation._cross_validate_traits_part,
        "Cross-validate a trait model on some of the folds",
        "One job of cross-validate-traits: every num_partitions-th fold, starting from "
        "partition.",
        outputs=["part"],
        examples={"first_of_three_parts": {**folds, "partition": 0, "num_partitions": 3}},
    )
    topic.add(
        validation._collate_trait_folds,
        "Join the parts of a trait model's cross-validation",
        "Join the jobs of cross-validate-traits, in any order.",
        outputs=results,
        examples={"join_the_parts": {"parts": parts}},
    )
    joined = {name: made_by("_collate_trait_folds", name, parts=parts) for name in results}
    topic.add(
        actions._summarize_trait_validation,
        "Summarize a trait model's cross-validation",
        "The report of cross-validate-traits, from its predictions and scores.",
        examples={"report_on_folds": joined},
        part="The job that explained the model of all samples.",
    )


def _add_evaluation(topic: Topic) -> None:
    model = made_by("fit_trait_model", column="group")
    example = {"predictions": made_by("predict_traits", model=model), "column": "group"}
    own: dict[str, Any] = {
        "predictions": "From predict-traits or cross-validate-traits.",
        "column": "The true values. Samples with an empty value are left out.",
        "subject_column": "The column that names each sample's subject, where subjects "
        "were sampled more than once. By default, the subjects of the cross-validation.",
        "scores": (
            table_types.TraitPredictionScores,
            "Each measure's value, 95% interval and baseline.",
        ),
    }
    topic.add(
        pipelines.evaluate_predictions,
        "Score predictions against the true values",
        "For classes: AUC, precision and recall, sensitivity and specificity, accuracy, "
        "Brier score and calibration. For a number: R2, errors and coverage. "
        "Each has a baseline, and a confidence interval that respects subjects.",
        outputs=["scores", "visualization"],
        examples={"evaluate_on_a_cohort": example},
        **own,
    )
    topic.add(
        evaluation._evaluate_predictions_result,
        "Score predictions, with no report",
        "The scores of evaluate-predictions.",
        outputs=["scores"],
        examples={"score_a_cohort": example},
        **own,
    )
    topic.add(
        evaluation._evaluate_predictions_report,
        "Report on predictions beside the true values",
        "The report of evaluate-predictions.",
        examples={"report_on_a_cohort": example},
        **own,
    )
