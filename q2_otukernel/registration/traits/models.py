"""Registration of the actions that make and use a trait model."""

from typing import Any

from q2_types.feature_data import FeatureData
from q2_types.sample_data import SampleData
from qiime2 import Artifact
from qiime2.plugin import Metadata, Plugin

from q2_otukernel.actions import trait_reports, traits
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import (
    SEED,
    SEQUENCES,
    TABLE,
    THREADS,
    register_action,
)
from q2_otukernel.registration.traits.arguments import (
    CITATIONS,
    INTERVAL,
    MODEL,
    SEARCH,
    TAXONOMY,
    TRAIT,
)
from q2_otukernel.types.trait_model import GPTraitModel
from q2_otukernel.types.trait_tables import TraitEffects, TraitPredictions

STUDY: dict[str, Any] = {"table": example_data.table, "sequences": example_data.sequences}


def example_model() -> Artifact:
    fit = example_data.action("fit_trait_model")
    return fit(
        example_data.table(), example_data.sequences(), example_data.metadata(), "trait"
    ).model


def fit_a_numeric_trait(use: Any) -> None:
    example_data.show(
        use,
        "fit_trait_model",
        {"model": "GPTraitModel"},
        **STUDY,
        metadata=example_data.metadata,
        column="trait",
        subject_column="subject",
    )


def predict_samples(use: Any) -> None:
    outputs = {"predictions": "SampleData[TraitPredictions]"}
    example_data.show(use, "predict_traits", outputs, model=example_model, **STUDY)


def effects_of_features(use: Any) -> None:
    outputs = {"effects": "FeatureData[TraitEffects]"}
    example_data.show(use, "trait_effects", outputs, model=example_model)


def report_on_a_model(use: Any) -> None:
    outputs = {"visualization": "Visualization"}
    example_data.show(use, "summarize_trait_model", outputs, model=example_model)


def register(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        traits.fit_trait_model,
        name="Fit a Gaussian process that predicts a host trait",
        description=(
            "Learn a number (exact regression) or a class (a variational probit "
            "classifier) from communities. A string kernel lets close relatives share "
            "their effects, so the model can use sequences that it has not seen. The model "
            "holds the training table and values. Use cross-validate-traits to learn how "
            "accurate it is."
        ),
        inputs={**TABLE, **SEQUENCES},
        parameters={**TRAIT, **SEARCH, **SEED, **THREADS},
        outputs={"model": (GPTraitModel, "The fitted model.")},
        citations=CITATIONS,
        examples=[fit_a_numeric_trait],
    )
    register_action(
        plugin.methods,
        traits.predict_traits,
        name="Predict a host trait",
        description=(
            "Predict each sample, with an interval or class probabilities. Features are "
            "recognised by their sequences, so the table may come from another run, with "
            "other ids, trimming or strand. No sample's prediction depends on the others."
        ),
        inputs={**MODEL, **TABLE, **SEQUENCES},
        parameters={
            "metadata": (Metadata, "The samples' covariates, if the model has any."),
            **INTERVAL,
            **THREADS,
        },
        outputs={
            "predictions": (
                SampleData[TraitPredictions],
                "Predictions and their uncertainty. A 'novelty' above 1 marks a sample "
                "that is unusually far from all training samples; 'unseen' is the share of "
                "its reads whose sequences training did not have.",
            )
        },
        citations=CITATIONS,
        examples=[predict_samples],
    )
    register_action(
        plugin.methods,
        traits.trait_effects,
        name="Each feature's effect on a trait",
        description=(
            "Give the posterior mean and SD of each feature's effect: the slope of the "
            "prediction in the feature's transformed abundance, averaged over the training "
            "samples. For a linear sample kernel this is its coefficient. A classifier's "
            "effects are on the probit scale; with two classes, for the one that sorts "
            "last."
        ),
        inputs=MODEL,
        parameters=THREADS,
        outputs={
            "effects": (
                FeatureData[TraitEffects],
                "Effects per unit and, standardized, per SD of the feature. They can be "
                "used as feature metadata.",
            )
        },
        citations=CITATIONS,
        examples=[effects_of_features],
    )
    register_action(
        plugin.visualizers,
        trait_reports.summarize_trait_model,
        name="Summarize a trait model",
        description=(
            "Show how well the model predicts left-out training samples, whether the trait "
            "follows phylogeny, the kernel search, and the strongest features."
        ),
        inputs={**MODEL, **TAXONOMY},
        parameters=THREADS,
        citations=CITATIONS,
        examples=[report_on_a_model],
    )
