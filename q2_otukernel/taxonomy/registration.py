"""Registration of the taxonomy actions."""

from qiime2.plugin import List, Plugin

from q2_otukernel.common import example_data
from q2_otukernel.common.example_data import made_by
from q2_otukernel.common.registration import Topic
from q2_otukernel.taxonomy import (
    actions,
    lineage_fasta,
    pipelines,
    summary,
    types,
    validate,
)
from q2_otukernel.taxonomy.arguments import ARGUMENTS
from q2_otukernel.taxonomy.types import KmerClassificationPart, TaxonomyValidationPart


def register(plugin: Plugin) -> None:
    types.register(plugin)
    lineage_fasta.register(plugin)
    topic = Topic(plugin, ARGUMENTS, ["vinje2015kmer", "wang2007rdp"])
    _add_classifiers(topic)
    _add_validation(topic)


def _add_classifiers(topic: Topic) -> None:
    trained = {"classifier": made_by("fit_classifier", method="rdp")}
    topic.add(
        actions.fit_classifier,
        "Train a taxonomic classifier",
        "Train a k-mer classifier on reference sequences and their lineages. The model "
        "holds plain arrays, so it keeps working when libraries change.",
        outputs=["classifier"],
        examples={"train_on_a_reference": {}},
        classifier="The trained classifier.",
    )
    topic.add(
        actions.classify,
        "Assign taxonomy",
        "Name each read as far down as the classifier is confident. The strand is found "
        "read by read, and reads of another gene are Unassigned.",
        outputs=["classification"],
        examples={"name_the_features": trained},
    )
    topic.add(
        summary.summarize_classification,
        "Report on a classification",
        "Show how far the features and reads are named, how close they are to the "
        "reference, and the abundant ones that look novel, off-target or of the host.",
        examples={
            "check_the_names": {
                "classification": made_by("classify", classifier=made_by("fit_classifier")),
                "table": example_data.table,
            }
        },
        classification="The result of classify, or of any other classifier.",
        table="Reads of each feature in each sample. Without it, features are counted.",
    )
    topic.add(
        pipelines.classify_partitioned,
        "Assign taxonomy, in partitions",
        "Give the result of classify from several tasks, which a parallel run of QIIME 2 "
        "spreads over processes or machines.",
        outputs=["classification"],
        examples={"in_two_tasks": {**trained, "num_partitions": 2}},
    )
    topic.add(
        actions._classify_part,
        "Assign taxonomy to one partition of the reads",
        "Run one task of classify-partitioned.",
        outputs=["part"],
        examples={"first_half": {**trained, "num_partitions": 2}},
        part=(KmerClassificationPart, "The lineages of this task's reads."),
    )
    topic.add(
        actions._collate_classifications,
        "Join the partitions of a classification",
        "The last step of classify-partitioned.",
        outputs=["classification"],
        examples={"join_the_reads": {"parts": [made_by("_classify_part", **trained)]}},
        parts=(List[KmerClassificationPart], "Every part of one job."),
    )


def _add_validation(topic: Topic) -> None:
    confidence = (
        "The confidence that a name needs. By default 0, which names every read as the "
        "paper does, or 0.8 when taxa are left out."
    )
    parts = [made_by("_cross_validate_classifiers_part", methods=["rdp"], folds=3)]
    topic.add(
        pipelines.cross_validate_classifiers,
        "Compare classifiers on a reference",
        "Cross-validate methods and word lengths on a reference: on whole sequences, on "
        "fragments or on a primer pair's region, leaving out sequences or taxa.",
        outputs=["scores", "visualization"],
        examples={
            "compare_on_v4": {
                "methods": ["rdp", "multinomial"],
                "word_lengths": [6, 8],
                "forward_primer": "GTGYCAGCMGCCGCGGTAA",
                "reverse_primer": "GGACTACNVGGGTWTCTAAT",
            }
        },
        confidence=confidence,
    )
    topic.add(
        validate._cross_validate_classifiers_part,
        "Run one partition of a comparison of classifiers",
        "Run one task of cross-validate-classifiers.",
        outputs=["part"],
        examples={"first_of_two": {"methods": ["rdp"], "num_partitions": 2}},
        confidence=confidence,
        part=(TaxonomyValidationPart, "The tallies of this task's folds."),
    )
    topic.add(
        validate._collate_classifier_folds,
        "Join the partitions of a comparison of classifiers",
        "Add up the tasks of cross-validate-classifiers.",
        outputs=["scores"],
        examples={"join_the_folds": {"parts": parts}},
        parts=(List[TaxonomyValidationPart], "Every part of one comparison."),
    )
    scores = made_by("_collate_classifier_folds", parts=parts)
    topic.add(
        validate._summarize_classifier_scores,
        "Report on a comparison of classifiers",
        "Plot error by word length and by taxon size, and outcomes by rank.",
        examples={"report_the_scores": {"scores": scores}},
    )
