"""The arguments that several taxonomy actions take."""

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from qiime2.plugin import Choices, Float, Int, Range, Str

from q2_otukernel.core.taxonomy.model import LONGEST_WORD, METHODS, PRIORS, SHORTEST_WORD
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import Arguments

CITED = ["vinje2015kmer", "wang2007rdp"]

EXAMPLE_REFERENCE = {
    "reference_reads": example_data.reference_reads,
    "reference_taxonomy": example_data.reference_taxonomy,
}

Confidence = Float % Range(0, 1, inclusive_end=True)
Method = Str % Choices(METHODS)
WordLength = Int % Range(SHORTEST_WORD, LONGEST_WORD, inclusive_end=True)

REFERENCE: Arguments = {
    "reference_reads": (
        FeatureData[Sequence],
        "Reference sequences. Whole genes serve reads of any region.",
    ),
    "reference_taxonomy": (
        FeatureData[Taxonomy],
        "Their lineages, which may differ in depth and have empty ranks.",
    ),
}
TRAINING: Arguments = {
    "priors": (
        Str % Choices(PRIORS),
        "For the paper's methods: whether taxa are equally likely beforehand, or as "
        "likely as they are common in the reference.",
    ),
    "components": (
        Int % Range(0, 2000, inclusive_end=True),
        "For plsnn: the number of PLS components; 0 means as many as the reference "
        "allows, up to 2,000.",
    ),
}
NOVEL_SHARE: Arguments = {
    "novel_share": (
        Float % Range(0.001, 0.999, inclusive_end=True),
        "For hybrid: the share of the sequences that you expect to be of taxa that the "
        "reference lacks. Confidence is the chance of being right, given this share.",
    ),
}
