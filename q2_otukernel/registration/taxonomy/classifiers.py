"""Registration of training and classifying."""

from typing import Any

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, RelativeFrequency
from qiime2 import Artifact
from qiime2.plugin import Plugin

from q2_otukernel.actions.taxonomy.classify import classify
from q2_otukernel.actions.taxonomy.fit import fit_classifier
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import SEED, THREADS, Arguments, register_action
from q2_otukernel.registration.taxonomy.arguments import (
    ABSTAINING,
    CITED,
    REFERENCE,
    TRAINING,
    Method,
    WordLength,
)
from q2_otukernel.types.classifier import KmerTaxonomyModel

_CLASSIFY_INPUTS: Arguments = {
    "reads": (FeatureData[Sequence], "The sequences to name, on either strand."),
    "classifier": (KmerTaxonomyModel, "A classifier from fit-classifier."),
    "class_weight": (
        FeatureTable[RelativeFrequency],
        "How common each reference taxon is in the habitat, as q2-clawback writes it.",
    ),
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
        parameters={**ABSTAINING, **THREADS, **SEED},
        outputs=_CLASSIFICATION,
        citations=CITED,
        examples=[name_the_features],
    )


def example_classifier() -> Artifact:
    reference = example_data.reference_reads(), example_data.reference_taxonomy()
    return example_data.action("fit_classifier")(*reference, method="rdp").classifier


def train_on_a_reference(use: Any) -> None:
    example_data.show(
        use,
        "fit_classifier",
        {"classifier": "KmerTaxonomyModel"},
        reference_reads=example_data.reference_reads,
        reference_taxonomy=example_data.reference_taxonomy,
    )


def name_the_features(use: Any) -> None:
    example_data.show(
        use,
        "classify",
        {"classification": "FeatureData[Taxonomy]"},
        reads=example_data.sequences,
        classifier=example_classifier,
    )
