"""The scores of cross-validated classifiers, and the parts of work that is split."""

from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.core.partitions import Part
from q2_otukernel.core.taxonomy.protocol import TALLIES, Protocol
from q2_otukernel.types.bundle import (
    Bundle,
    BundleFormat,
    register_bundle,
    register_table_views,
)

TaxonomyValidationScores = SemanticType("TaxonomyValidationScores")
TaxonomyValidationPart = SemanticType("TaxonomyValidationPart")
KmerClassificationPart = SemanticType("KmerClassificationPart")


class TaxonomyValidationScoresFormat(BundleFormat):
    """A row for each method, word length and rank; errors by taxon size are in ``info``."""

    columns = ("method", "word_length", "rank", *TALLIES, "error")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Protocol(**bundle.info["protocol"])
        if set(bundle.info["by_size"]) != {
            "method",
            "word_length",
            "size",
            "known",
            "error",
        }:
            raise ValueError("it lacks the errors by taxon size")


class TaxonomyValidationPartFormat(BundleFormat):
    columns = ("method", "word_length", "level", "rank", "size", *TALLIES)

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Protocol(**bundle.info["protocol"])
        Part(**bundle.info["part"])


class KmerClassificationPartFormat(BundleFormat):
    columns = ("Taxon", "Confidence")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Part(**bundle.info["part"])


def register(plugin: Plugin) -> None:
    for semantic_type, format_, description in (
        (
            TaxonomyValidationScores,
            TaxonomyValidationScoresFormat,
            "How cross-validated classifiers did, rank by rank.",
        ),
        (
            TaxonomyValidationPart,
            TaxonomyValidationPartFormat,
            "One partition of a cross-validation of classifiers.",
        ),
        (
            KmerClassificationPart,
            KmerClassificationPartFormat,
            "The classification of one partition of the reads.",
        ),
    ):
        plugin.register_semantic_types(semantic_type)
        register_bundle(plugin, semantic_type, format_, description)
        register_table_views(plugin, format_)
