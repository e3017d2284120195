"""Registration of cross-validate-classifiers and its steps."""

from typing import Any

from qiime2 import Artifact
from qiime2.plugin import Choices, Int, List, Plugin, Range, Str, Visualization

from q2_otukernel.actions.pipelines.taxonomy import cross_validate_classifiers
from q2_otukernel.actions.taxonomy import validate
from q2_otukernel.core.taxonomy.protocol import LEAVE_OUT
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import SEED, THREADS, Arguments, register_action
from q2_otukernel.registration.example_data import show
from q2_otukernel.registration.partition_arguments import NUM_PARTITIONS, PARTITION
from q2_otukernel.registration.taxonomy.arguments import (
    CITED,
    EXAMPLE_REFERENCE,
    NOVEL_SHARE,
    REFERENCE,
    TRAINING,
    Confidence,
    Method,
    WordLength,
)
from q2_otukernel.types.classifier_tables import (
    TaxonomyValidationPart,
    TaxonomyValidationScores,
)

_PARAMETERS: Arguments = {
    "methods": (
        List[Method],
        "The methods to compare. By default, all but the slow plsnn.",
    ),
    "word_lengths": (List[WordLength], "The word lengths to try. By default, 8."),
    "folds": (Int % Range(2, 100, inclusive_end=True), "The number of folds."),
    "leave_out": (
        Str % Choices(LEAVE_OUT),
        "Deal sequences to the folds, as the paper does, or whole taxa, to see how "
        "often a taxon that the reference lacks is named all the same.",
    ),
    "fragment_length": (
        Int % Range(25, None),
        "Test on ten evenly spaced windows of this length from each sequence.",
    ),
    "forward_primer": (Str, "Test on the region after this primer, given 5' to 3'."),
    "reverse_primer": (Str, "The primer that ends that region, given 5' to 3'."),
    "primer_mismatches": (
        Int % Range(0, 5, inclusive_end=True),
        "Mismatches allowed in each primer. A sequence that lacks either is not tested.",
    ),
    "confidence": (
        Confidence,
        "The confidence that a name needs. By default 0, which names every read as the "
        "paper does, or 0.8 when taxa are left out.",
    ),
    **NOVEL_SHARE,
    **TRAINING,
    **THREADS,
    **SEED,
    **NUM_PARTITIONS,
}
_SCORES: Arguments = {
    "scores": (
        TaxonomyValidationScores,
        "For each method, word length and rank: reads of known taxa that were right, "
        "wrong or unnamed, and reads of novel taxa that were over-classified. The rank "
        "'lowest' is the last name of each lineage.",
    )
}


def register(plugin: Plugin) -> None:
    register_action(
        plugin.pipelines,
        cross_validate_classifiers,
        name="Compare classifiers on a reference",
        description=(
            "Cross-validate methods and word lengths on a reference: on whole sequences, "
            "on fragments or on a primer pair's region, leaving out sequences or taxa."
        ),
        inputs=REFERENCE,
        parameters=_PARAMETERS,
        outputs={**_SCORES, "visualization": (Visualization, "A report of the scores.")},
        citations=CITED,
        examples=[compare_on_v4],
    )
    register_action(
        plugin.methods,
        validate.cross_validate_classifiers_part,
        name="Run one partition of a comparison of classifiers",
        description="Run one task of cross-validate-classifiers.",
        inputs=REFERENCE,
        parameters={**_PARAMETERS, **PARTITION},
        outputs={"part": (TaxonomyValidationPart, "The tallies of this task's folds.")},
        citations=CITED,
        examples=[first_of_two],
    )
    register_action(
        plugin.methods,
        validate.collate_classifier_folds,
        name="Join the partitions of a comparison of classifiers",
        description="Add up the results of cross-validate-classifiers-part.",
        inputs={"parts": (List[TaxonomyValidationPart], "Every part of one comparison.")},
        parameters={},
        outputs=_SCORES,
        citations=CITED,
        examples=[join_the_folds],
    )
    register_action(
        plugin.visualizers,
        validate.summarize_classifier_scores,
        name="Report on a comparison of classifiers",
        description="Plot error by word length and by taxon size, and outcomes by rank.",
        inputs=_SCORES,
        parameters={},
        citations=CITED,
        examples=[report_the_scores],
    )


def _part() -> Artifact:
    reference = (factory() for factory in EXAMPLE_REFERENCE.values())
    run = example_data.action("cross_validate_classifiers_part")
    return run(*reference, methods=["rdp"], folds=3).part


def _scores() -> Artifact:
    return example_data.action("collate_classifier_folds")([_part()]).scores


def compare_on_v4(use: Any) -> None:
    show(
        use,
        "cross_validate_classifiers",
        {"scores": "TaxonomyValidationScores", "visualization": "Visualization"},
        **EXAMPLE_REFERENCE,
        methods=["rdp", "multinomial"],
        word_lengths=[6, 8],
        forward_primer="GTGYCAGCMGCCGCGGTAA",
        reverse_primer="GGACTACNVGGGTWTCTAAT",
    )


def first_of_two(use: Any) -> None:
    show(
        use,
        "cross_validate_classifiers_part",
        {"part": "TaxonomyValidationPart"},
        **EXAMPLE_REFERENCE,
        methods=["rdp"],
        num_partitions=2,
    )


def join_the_folds(use: Any) -> None:
    parts = [use.init_artifact("part", _part)]
    show(
        use, "collate_classifier_folds", {"scores": "TaxonomyValidationScores"}, parts=parts
    )


def report_the_scores(use: Any) -> None:
    show(
        use,
        "summarize_classifier_scores",
        {"visualization": "Visualization"},
        scores=_scores,
    )
