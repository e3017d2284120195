"""The arguments that the clustering actions share, with their help."""

from q2_types.feature_data import AlignedSequence, FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Bool, Choices, Float, Int, Range, Str

from q2_otukernel.core.clustering.metrics import METRICS
from q2_otukernel.core.clustering.settings import METHODS, STARTS
from q2_otukernel.core.neighbors.graph import ALIGNERS, GAP_RULES
from q2_otukernel.registration.common import Arguments
from q2_otukernel.types.assignments import OTUAssignment, OTUClusteringStats
from q2_otukernel.types.neighbors import OTUNeighbors

EITHER_SEQUENCE = FeatureData[Sequence | AlignedSequence]
# Open above, so that the action can answer 0.97 with the cutoff that was meant.
DISTANCE = Float % Range(0, None)
FRACTION = Float % Range(0, 1, inclusive_end=True)

SEQUENCES: Arguments = {
    "sequences": (
        EITHER_SEQUENCE,
        "The features' sequences. Aligned ones get mothur's distances. Unaligned ones "
        "get edit distances, and any that are clearly on the other strand are turned.",
    )
}
NEIGHBORS: Arguments = {
    "neighbors": (OTUNeighbors, "The close pairs of features, with their distances.")
}
ASSIGNMENTS: Arguments = {
    "assignments": (FeatureData[OTUAssignment], "The OTU of each feature.")
}
STATS: Arguments = {
    "stats": (
        OTUClusteringStats,
        "The confusion matrix of pairs and its metrics, after each pass.",
    )
}
CLUSTERED_TABLE: Arguments = {
    "clustered_table": (FeatureTable[Frequency], "Reads of each OTU in each sample.")
}
CLUSTERED_SEQUENCES: Arguments = {
    "clustered_sequences": (
        FeatureData[Sequence],
        "The sequence that represents each OTU, without gaps.",
    )
}
SPLIT_TAXONOMY: Arguments = {
    "taxonomy": (
        FeatureData[Taxonomy],
        "The features' lineages. If given, no OTU spans two taxa at split_level.",
    )
}
CUTOFF: Arguments = {
    "cutoff": (
        DISTANCE,
        "The largest distance at which two sequences are close, from 0 to 0.5: 0.03 is "
        "97% identity.",
    )
}
DISTANCE_RULES: Arguments = {
    "gap_rule": (
        Str % Choices(GAP_RULES),
        "In an alignment, a run of gaps is one difference (onegap), one for each "
        "column (eachgap), or none (nogaps).",
    ),
    "count_end_gaps": (
        Bool,
        "In an alignment, count the gaps outside the two sequences' overlap.",
    ),
    "min_coverage": (
        FRACTION,
        "Two sequences are far unless the shorter has this share of the longer's length, "
        "so that fragments do not bridge OTUs. Where no default is shown it is 0.8 for "
        "unaligned sequences and, as in mothur's dist.seqs, 0 for aligned ones.",
    ),
    "aligner": (
        Str % Choices(ALIGNERS),
        "For unaligned sequences: count the fewest edits (edits), or align each pair as "
        "mothur's pairwise.seqs does and apply the rules on gaps (needleman, slower).",
    ),
}
OPTIMIZATION: Arguments = {
    "metric": (
        Str % Choices(METRICS),
        "What OptiClust optimises, under mothur's names. mcc, the Matthews correlation "
        "coefficient, weighs close pairs kept apart against far pairs put together.",
    ),
    "refine": (
        Bool,
        "After OptiClust, take the best of many trials, region by region, so that no "
        "rerun with other seeds is needed. Turn it off for the published algorithm.",
    ),
    "delta": (FRACTION, "OptiClust stops when a pass changes the metric by at most this."),
    "max_passes": (Int % Range(1, None), "OptiClust stops after this many passes."),
}
DE_NOVO: Arguments = {
    **CUTOFF,
    "method": (
        Str % Choices(METHODS),
        "opticlust; nearest, furthest or average neighbor; or greedy clustering that "
        "joins the most abundant (agc) or the nearest (dgc) close centroid.",
    ),
    **OPTIMIZATION,
    "split_level": (
        Int % Range(1, None),
        "The rank of the taxonomy to split at: 1 is the first, and 6 is usually genus. "
        "By default 3, class.",
    ),
    "initialize": (
        Str % Choices(STARTS),
        "OptiClust starts with each feature alone (singleton) or all together (oneotu).",
    ),
}
