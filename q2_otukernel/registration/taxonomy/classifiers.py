"""Registration of training and classifying."""

from typing import Any

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, RelativeFrequency
from qiime2 import Artifact
from qiime2.plugin import List, Plugin

from q2_otukernel.actions.pipelines.taxonomy import classify_partitioned
from q2_otukernel.actions.taxonomy.classify import (
    classify,
    classify_part,
    collate_classifications,
)
from q2_otukernel.actions.taxonomy.fit import fit_classifier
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
from q2_otukernel.types.classifier import KmerTaxonomyModel
from q2_otukernel.types.classifier_tables import KmerClassificationPart

_CLASSIFY_INPUTS: Arguments = {
    "reads": (FeatureData[Sequence], "The sequences to name, on either strand."),
    "classifier": (KmerTaxonomyModel, "A classifier from fit-classifier."),
    "class_weight": (
        FeatureTable[RelativeFrequency],
        "How common each reference taxon is in the habitat, as q2-clawback writes it.",
    ),
}
_CLASSIFY_PARAMETERS: Arguments = {
    "confidence": (
        Confidence,
        "Name a read down to the last rank that has this confidence; 0 names every read.",
    ),
    **NOVEL_SHARE,
    **THREADS,
    **SEED,
}
_CLASSIFICATION: Arguments = {
    "classification": (
        FeatureData[Taxonomy],
        "Each read's lineage and confidence, with its strand, its identity to the "
        "nearest reference, and the best guess with its confidence at each rank.",
    )
}


def register(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        fit_classifier,
        name="Train a taxonomic classifier",
        description=(
            "Train a k-mer classifier on reference sequences and their lineages. The "
            "model holds plain arrays, so it keeps working when libraries change."
        ),
        inputs=REFERENCE,
        parameters={
            "method": (
                Method,
                "hybrid joins k-mer evidence with alignment to the nearest references, "
                "and calibrates its confidence on the reference. rdp, multinomial and "
                "markov are naive Bayes; nn and plsnn take the nearest reference by word "
                "frequencies, plsnn after a PLS projection.",
            ),
            "word_length": (WordLength, "The k of the k-mers; hybrid uses at least 7."),
            **TRAINING,
            **THREADS,
            **SEED,
        },
        outputs={"classifier": (KmerTaxonomyModel, "The trained classifier.")},
        citations=CITED,
        examples=[train_on_a_reference],
    )
    register_action(
        plugin.methods,
        classify,
        name="Assign taxonomy",
        description=(
            "Name each read as far down as the classifier is confident. The strand is "
            "found read by read, and reads of another gene are Unassigned."
        ),
        inputs=_CLASSIFY_INPUTS,
        parameters=_CLASSIFY_PARAMETERS,
        outputs=_CLASSIFICATION,
        citations=CITED,
        examples=[name_the_features],
    )
    register_action(
        plugin.pipelines,
        classify_partitioned,
        name="Assign taxonomy, in partitions",
        description=(
            "Give the result of classify from several tasks, which a parallel run of "
            "QIIME 2 spreads over processes or machines."
        ),
        inputs=_CLASSIFY_INPUTS,
        parameters={**_CLASSIFY_PARAMETERS, **NUM_PARTITIONS},
        outputs=_CLASSIFICATION,
        citations=CITED,
        examples=[in_two_tasks],
    )
    register_action(
        plugin.methods,
        classify_part,
        name="Assign taxonomy to one partition of the reads",
        description="Run one task of classify-partitioned.",
        inputs=_CLASSIFY_INPUTS,
        parameters={**_CLASSIFY_PARAMETERS, **NUM_PARTITIONS, **PARTITION},
        outputs={"part": (KmerClassificationPart, "The lineages of this task's reads.")},
        citations=CITED,
        examples=[first_half],
    )
    register_action(
        plugin.methods,
        collate_classifications,
        name="Join the partitions of a classification",
        description="Join the results of classify-part, one for each partition.",
        inputs={"parts": (List[KmerClassificationPart], "Every part of one job.")},
        parameters={},
        outputs=_CLASSIFICATION,
        citations=CITED,
        examples=[join_the_reads],
    )


def example_classifier() -> Artifact:
    reference = (factory() for factory in EXAMPLE_REFERENCE.values())
    return example_data.action("fit_classifier")(*reference, method="rdp").classifier


def _part() -> Artifact:
    return example_data.action("classify_part")(
        example_data.sequences(), example_classifier()
    ).part


_EXAMPLE = {"reads": example_data.sequences, "classifier": example_classifier}
_NAMED = {"classification": "FeatureData[Taxonomy]"}


def train_on_a_reference(use: Any) -> None:
    show(use, "fit_classifier", {"classifier": "KmerTaxonomyModel"}, **EXAMPLE_REFERENCE)


def name_the_features(use: Any) -> None:
    show(use, "classify", _NAMED, **_EXAMPLE)


def in_two_tasks(use: Any) -> None:
    show(use, "classify_partitioned", _NAMED, **_EXAMPLE, num_partitions=2)


def first_half(use: Any) -> None:
    show(
        use,
        "classify_part",
        {"part": "KmerClassificationPart"},
        **_EXAMPLE,
        num_partitions=2,
    )


def join_the_reads(use: Any) -> None:
    show(use, "collate_classifications", _NAMED, parts=[use.init_artifact("part", _part)])
