"""The taxonomy actions' arguments and outputs, as name: (type, help)."""

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, RelativeFrequency
from qiime2.plugin import Choices, Float, Int, List, Range, Str

from q2_otukernel.common.arguments import Arguments, between
from q2_otukernel.core.taxonomy.methods import (
    CONFIDENCE,
    LONGEST_WORD,
    METHODS,
    SHORTEST_WORD,
)
from q2_otukernel.core.taxonomy.model import PRIORS
from q2_otukernel.core.taxonomy.validation import LEAVE_OUT
from q2_otukernel.taxonomy.types import KmerTaxonomyModel, TaxonomyValidationScores

_METHOD = Str % Choices(list(METHODS))
_WORD_LENGTH = between(Int, SHORTEST_WORD, LONGEST_WORD)

ARGUMENTS: Arguments = {
    "reference_reads": (
        FeatureData[Sequence],
        "Reference sequences. Whole genes serve reads of any region.",
    ),
    "reference_taxonomy": (
        FeatureData[Taxonomy],
        "Their lineages, which may differ in depth and have empty ranks.",
    ),
    "method": (_METHOD, " ".join(f"{name} {row.help}." for name, row in METHODS.items())),
    "word_length": (_WORD_LENGTH, "The k of the k-mers; hybrid uses at least 7."),
    "priors": (
        Str % Choices(PRIORS),
        "For the paper's methods: whether taxa are equally likely beforehand, or as "
        "likely as they are common in the reference.",
    ),
    "components": (
        between(Int, 0, 2000),
        "For plsnn: the number of PLS components; 0 means as many as the reference "
        "allows, up to 2,000.",
    ),
    "reads": (FeatureData[Sequence], "The sequences to name, on either strand."),
    "classifier": (KmerTaxonomyModel, "A classifier from fit-classifier."),
    "class_weight": (
        FeatureTable[RelativeFrequency],
        "How common each reference taxon is in the habitat, as q2-clawback writes it.",
    ),
    "confidence": (
        between(Float, 0, 1),
        "Name a read down to the last rank that has this confidence; 0 names every read. "
        f"By default {METHODS['hybrid'].confidence} for hybrid, whose confidence is the "
        f"chance of being right, and {CONFIDENCE} for the others' bootstrap.",
    ),
    "novel_share": (
        between(Float, 0.001, 0.999),
        "For hybrid: the share of the sequences that you expect to be of taxa that the "
        "reference lacks. Confidence is the chance of being right, given this share.",
    ),
    "methods": (
        List[_METHOD],
        "The methods to compare. By default, all but the slow plsnn.",
    ),
    "word_lengths": (List[_WORD_LENGTH], "The word lengths to try. By default, 8."),
    "folds": (between(Int, 2, 100), "The number of folds."),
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
        between(Int, 0, 5),
        "Mismatches allowed in each primer. A sequence that lacks either is not tested.",
    ),
    "classification": (
        FeatureData[Taxonomy],
        "Each read's lineage and confidence, with its strand, its identity to the "
        "nearest reference, the best guess with its confidence at each rank, the taxa "
        "that are equally near, and any tail that was clipped or join of mates.",
    ),
    "scores": (
        TaxonomyValidationScores,
        "For each method, word length and rank: reads of known taxa that were right, "
        "wrong or unnamed, and reads of novel taxa that were over-classified. The rank "
        "'lowest' is the last name of each lineage.",
    ),
}
