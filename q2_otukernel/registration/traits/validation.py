"""Registration of the cross-validation of trait models, and of its steps."""

from typing import Any

from q2_types.sample_data import SampleData
from qiime2 import Artifact
from qiime2.plugin import Int, List, Plugin, Range, Visualization

from q2_otukernel.actions import trait_reports, trait_validation
from q2_otukernel.actions.pipelines.traits import cross_validate_traits
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import (
    SEED,
    SEQUENCES,
    TABLE,
    THREADS,
    Arguments,
    register_action,
)
from q2_otukernel.registration.partition_arguments import NUM_PARTITIONS, PARTITION
from q2_otukernel.registration.traits.arguments import (
    CITATIONS,
    INTERVAL,
    SEARCH,
    TAXONOMY,
    TRAIT,
)
from q2_otukernel.registration.traits.models import STUDY
from q2_otukernel.types.trait_model import GPTraitModel
from q2_otukernel.types.trait_tables import (
    TraitModelScores,
    TraitPredictions,
    TraitValidationPart,
)

MOST_FOLDS = 1000

FOLDS: Arguments = {
    "folds": (
        Int % Range(2, MOST_FOLDS, inclusive_end=True),
        "The number of folds. With fewer subjects than this, each is a fold.",
    )
}
RESULTS: Arguments = {
    "predictions": (
        SampleData[TraitPredictions],
        "Each sample's held-out prediction, with its observed value and its fold.",
    ),
    "scores": (
        TraitModelScores,
        "For each fold, the training objective (lml) and the held-out log predictive "
        "density (lpd) of the string model and of the linear one.",
    ),
}
_SETTINGS = {**TRAIT, **FOLDS, **SEARCH, **INTERVAL}
_EXAMPLE = {"column": "trait", "subject_column": "subject", "folds": 3}
_TYPES = {"predictions": "SampleData[TraitPredictions]", "scores": "TraitModelScores"}


def _example_part() -> Artifact:
    inputs = example_data.table(), example_data.sequences(), example_data.metadata()
    return example_data.action("cross_validate_traits_part")(*inputs, **_EXAMPLE).part


def _example_results() -> Any:
    return example_data.action("collate_trait_folds")([_example_part()])


def cross_validate_by_subject(use: Any) -> None:
    outputs = {**_TYPES, "visualization": "Visualization"}
    example_data.show(
        use,
        "cross_validate_traits",
        outputs,
        **STUDY,
        metadata=example_data.metadata,
        **_EXAMPLE,
    )


def first_of_three_parts(use: Any) -> None:
    example_data.show(
        use,
        "cross_validate_traits_part",
        {"part": "TraitValidationPart"},
        **STUDY,
        metadata=example_data.metadata,
        **_EXAMPLE,
        partition=0,
        num_partitions=3,
    )


def join_the_parts(use: Any) -> None:
    parts = [use.init_artifact("part", _example_part)]
    example_data.show(use, "collate_trait_folds", _TYPES, parts=parts)


def report_on_folds(use: Any) -> None:
    example_data.show(
        use,
        "summarize_trait_validation",
        {"visualization": "Visualization"},
        predictions=lambda: _example_results().predictions,
        scores=lambda: _example_results().scores,
    )


def register(plugin: Plugin) -> None:
    register_action(
        plugin.pipelines,
        cross_validate_traits,
        name="Cross-validate a trait model",
        description=(
            "Predict each sample with a model that was chosen and fitted without it, or "
            "without any sample of its subject. The report gives the accuracy beside a "
            "trivial baseline, and says whether the trait follows phylogeny."
        ),
        inputs={**TABLE, **SEQUENCES, **TAXONOMY},
        parameters={**_SETTINGS, **NUM_PARTITIONS, **SEED, **THREADS},
        outputs={**RESULTS, "visualization": (Visualization, "The report.")},
        citations=CITATIONS,
        examples=[cross_validate_by_subject],
    )
    register_action(
        plugin.methods,
        trait_validation.cross_validate_traits_part,
        name="Cross-validate a trait model on some of the folds",
        description=(
            "One job of cross-validate-traits: every num_partitions-th fold, starting from "
            "partition. collate-trait-folds joins the jobs."
        ),
        inputs={**TABLE, **SEQUENCES},
        parameters={**_SETTINGS, **PARTITION, **NUM_PARTITIONS, **SEED, **THREADS},
        outputs={"part": (TraitValidationPart, "These folds' predictions and scores.")},
        citations=CITATIONS,
        examples=[first_of_three_parts],
    )
    register_action(
        plugin.methods,
        trait_validation.collate_trait_folds,
        name="Join the parts of a trait model's cross-validation",
        description="Join all parts from cross-validate-traits-part, in any order.",
        inputs={"parts": (List[TraitValidationPart], "All the parts, once each.")},
        parameters={},
        outputs=RESULTS,
        citations=CITATIONS,
        examples=[join_the_parts],
    )
    register_action(
        plugin.visualizers,
        trait_reports.summarize_trait_validation,
        name="Summarize a trait model's cross-validation",
        description="The report of cross-validate-traits, from its predictions and scores.",
        inputs={
            **RESULTS,
            "model": (
                GPTraitModel,
                "The model of all samples, whose search and strongest features are shown.",
            ),
            **TAXONOMY,
        },
        parameters=THREADS,
        citations=CITATIONS,
        examples=[report_on_folds],
    )
