"""The clustering actions' arguments and outputs, as name: (type, help)."""

from q2_types.feature_data import AlignedSequence, FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Bool, Choices, Float, Int, List, Range, Str

from q2_otukernel.clustering.types import (
    OTUAssignment,
    OTUClusteringStats,
    OTUNeighbors,
    OTUNeighborsPart,
    OTUTables,
)
from q2_otukernel.common.arguments import Arguments, between
from q2_otukernel.core.clustering.metrics import METRICS
from q2_otukernel.core.clustering.settings import METHODS, STARTS
from q2_otukernel.core.neighbors.graph import ALIGNERS, GAP_RULES

ARGUMENTS: Arguments = {
    "sequences": (
        FeatureData[Sequence | AlignedSequence],
        "The features' sequences. Aligned ones get mothur's distances. Unaligned ones "
        "get edit distances, once they are all on one strand and without poly-G tails.",
    ),
    "taxonomy": (
        FeatureData[Taxonomy],
        "The features' lineages. If given, no OTU spans two taxa at split_level.",
    ),
    "reference_sequences": (
        FeatureData[Sequence | AlignedSequence],
        "A reference, of whole genes or of one region, on either strand. With "
        "reference_assignments, all the sequences that those OTUs were made from.",
    ),
    "reference_assignments": (
        FeatureData[OTUAssignment],
        "The OTU of each reference sequence. Without it, each is an OTU of its own.",
    ),
    "cutoff": (
        # Open above, so that the action can answer 0.97 with the cutoff that was meant.
        Float % Range(0, None),
        "The largest distance at which two sequences are close, from 0 to 0.5: 0.03 is "
        "97% identity.",
    ),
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
        between(Float, 0, 1),
        "Two sequences are far unless the shorter has this fraction of the longer's "
        "length, so that fragments do not bridge OTUs. mothur's dist.seqs has no such "
        "rule: 0 gives its pairs.",
    ),
    "aligner": (
        Str % Choices(ALIGNERS),
        "For unaligned sequences: count the fewest edits (edits), or align each pair as "
        "mothur's pairwise.seqs does and apply the rules on gaps (needleman, slower).",
    ),
    "method": (
        Str % Choices(list(METHODS)),
        "opticlust; nearest, furthest or average neighbor; or greedy clustering that "
        "joins the most abundant (agc) or the nearest (dgc) close centroid. Only "
        "opticlust uses metric, refine, initialize, delta, max_passes and seed.",
    ),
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
    "delta": (
        between(Float, 0, 1),
        "OptiClust stops when a pass changes the metric by at most this.",
    ),
    "max_passes": (Int % Range(1, None), "OptiClust stops after this many passes."),
    "split_level": (
        Int % Range(1, None),
        "The rank of the taxonomy to split at: 1 is the first, and 6 is usually genus. "
        "By default 3, class.",
    ),
    "initialize": (
        Str % Choices(STARTS),
        "OptiClust starts with each feature alone (singleton) or all together (oneotu).",
    ),
    "mode": (
        Str % Choices("open", "closed"),
        "Features that fit no existing OTU form new ones (open), or are left out and "
        "listed in the statistics (closed).",
    ),
    "keep_reference": (
        Bool,
        "List the reference's features in the assignments too, so that these can be the "
        "reference of the next fit.",
    ),
    "min_consensus": (
        between(Float, 0.5, 1),
        "The least fraction of an OTU's reads that a taxon needs. Exactly half is never "
        "enough.",
    ),
    "label": (Str, "The cutoff to keep, as mothur labels it: 0.03, or unique."),
    "tables": (OTUTables, "An imported shared file."),
    "selected_assignments": (FeatureData[OTUAssignment], "The OTUs at that cutoff."),
    "selected_table": (FeatureTable[Frequency], "The table of OTUs at that cutoff."),
    "neighbors": (OTUNeighbors, "The close pairs of features, with their distances."),
    "part": (OTUNeighborsPart, "This task's part of the close pairs."),
    "parts": (List[OTUNeighborsPart], "Every part of one search."),
    "clustered_table": (FeatureTable[Frequency], "Reads of each OTU in each sample."),
    "clustered_sequences": (
        FeatureData[Sequence],
        "The sequence that represents each OTU, without gaps.",
    ),
    "harmonized_table": (
        FeatureTable[Frequency],
        "The table, in which features that became equal are one, under one of their ids.",
    ),
    "harmonized_sequences": (FeatureData[Sequence], "Its features' sequences, as cut."),
    "assignments": (FeatureData[OTUAssignment], "The OTU of each feature."),
    "stats": (
        OTUClusteringStats,
        "The confusion matrix of pairs and its metrics, after each pass.",
    ),
    "consensus": (
        FeatureData[Taxonomy],
        "The lineage of each OTU, and the fraction of its reads that agree.",
    ),
}
