"""The scores of cross-validated classifiers, and the parts of work that is split."""

from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.partitions import Part
from q2_otukernel.core.taxonomy.protocol import TALLIES, Protocol

TaxonomyValidationScores = SemanticType("TaxonomyValidationScores")
TaxonomyValidationPart = SemanticType("TaxonomyValidationPart")
KmerClassificationPart = SemanticType("KmerClassificationPart")


class TaxonomyValidationScoresDirectoryFormat(BundleFormat):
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


class TaxonomyValidationPartDirectoryFormat(BundleFormat):
    columns = ("method", "word_length", "level", "rank", "size", *TALLIES)

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Protocol(**bundle.info["protocol"])
        Part(**bundle.info["part"])


class KmerClassificationPartDirectoryFormat(BundleFormat):
    columns = ("Taxon", "Confidence")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Part(**bundle.info["part"])


def register(plugin: Plugin) -> None:
    for semantic_type, format_, description in (
        (
            TaxonomyValidationScores,
            TaxonomyValidationScoresDirectoryFormat,
            "How cross-validated classifiers did, rank by rank.",
        ),
        (
            TaxonomyValidationPart,
            TaxonomyValidationPartDirectoryFormat,
            "One partition of a cross-validation of classifiers.",
        ),
        (
            KmerClassificationPart,
            KmerClassificationPartDirectoryFormat,
            "The classification of one partition of the reads.",
        ),
    ):
        register_bundle(plugin, semantic_type, format_, description, table_views(format_))
