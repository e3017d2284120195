"""Registration of the clustering actions."""

import pandas as pd
from q2_types.feature_data import FeatureData, Sequence
from qiime2 import Artifact
from qiime2.plugin import Plugin

from q2_otukernel.clustering import (
    actions,
    cutoffs,
    fit,
    harmonize,
    peer_formats,
    pipelines,
    types,
)
from q2_otukernel.clustering.arguments import ARGUMENTS
from q2_otukernel.clustering.peer_formats.common import written
from q2_otukernel.clustering.peer_formats.otus import MothurListFormat
from q2_otukernel.clustering.peer_formats.tables import MothurSharedFormat
from q2_otukernel.common.example_data import made_by, reference_reads, sequences, table
from q2_otukernel.common.registration import Topic

_OTUS = ["clustered_table", "clustered_sequences", "assignments", "stats"]
_NEIGHBORS = made_by("find_neighbors")
_ASSIGNMENTS = made_by("cluster_features_de_novo", "assignments")


def _earlier_assignments() -> Artifact:
    """Stand in for an earlier study, which saw every other feature."""
    half = _ASSIGNMENTS().view(pd.Series).iloc[::2]
    return Artifact.import_data("FeatureData[OTUAssignment]", half)


def register(plugin: Plugin) -> None:
    types.register(plugin)
    peer_formats.register(plugin)
    _add_search(Topic(plugin, ARGUMENTS, ["westcott2017opticlust", "schloss2009mothur"]))
    _add_clustering(Topic(plugin, ARGUMENTS, ["westcott2017opticlust"]))
    _add_selection(Topic(plugin, ARGUMENTS, ["schloss2009mothur"]))


def _shared_file() -> Artifact:
    rows = "label Group numOtus Otu1 Otu2", "0.01 gut 2 5 1", "0.03 gut 1 6"
    return Artifact.import_data("OTUTables", written(MothurSharedFormat, rows))


def _list_file() -> Artifact:
    rows = "label numOtus Otu1 Otu2", "0.01 2 a b", "0.03 1 a,b"
    return Artifact.import_data(
        "FeatureData[OTUAssignment]", written(MothurListFormat, rows)
    )


def _add_selection(topic: Topic) -> None:
    topic.add(
        cutoffs.select_otus,
        "Pick one cutoff of a mothur list",
        "Keep the OTUs of one label, from an imported list file that has several.",
        outputs=["selected_assignments"],
        examples={"at_97_percent": {"assignments": _list_file, "label": "0.03"}},
        assignments="An imported list file.",
    )
    topic.add(
        cutoffs.select_otu_table,
        "Pick one cutoff of a mothur shared file",
        "Keep the table of one label, from an imported shared file that has several.",
        outputs=["selected_table"],
        examples={"at_97_percent": {"tables": _shared_file, "label": "0.03"}},
    )


def _add_search(topic: Topic) -> None:
    topic.add(
        actions.find_neighbors,
        "Find every pair of close sequences",
        "Find every pair of sequences within a distance, exactly, without an all-pairs "
        "matrix. The result can be clustered at that cutoff or any lower one, scores any "
        "set of OTUs, and exports as a distance file for mothur.",
        outputs=["neighbors"],
        examples={"close_pairs": {"cutoff": 0.05}},
    )
    topic.add(
        pipelines.find_neighbors_partitioned,
        "Find every pair of close sequences, in partitions",
        "Give the result of find-neighbors from several tasks, which a parallel run of "
        "QIIME 2 spreads over processes or machines.",
        outputs=["neighbors"],
        examples={"in_two_tasks": {"num_partitions": 2}},
    )
    topic.add(
        actions._find_neighbors_part,
        "Find one partition of the close pairs",
        "Run one task of find-neighbors-partitioned.",
        outputs=["part"],
        examples={"first_of_two": {"partition": 0, "num_partitions": 2}},
    )
    parts = [made_by("_find_neighbors_part", partition=i, num_partitions=2) for i in (0, 1)]
    topic.add(
        actions._collate_neighbors,
        "Join the partitions of the close pairs",
        "The last step of find-neighbors-partitioned.",
        outputs=["neighbors"],
        examples={"join_two": {"parts": parts}},
    )


def _add_clustering(topic: Topic) -> None:
    topic.add(
        harmonize.harmonize_features,
        "Put merged runs on one footing",
        "Put the features on one strand, cut them to the stretch of the gene that all "
        "runs cover, and add up those that are then equal. This undoes other trim lengths, "
        "primers and spacers left on, and poly-G tails, with no reference or primer list. "
        "Each sample keeps all its reads, and a clean study is not changed.",
        outputs=["harmonized_table", "harmonized_sequences"],
        examples={"after_merging_runs": {}},
        sequences=(FeatureData[Sequence], "The sequences of the features of all runs."),
        table="The merged table of all runs.",
    )
    topic.add(
        actions.cluster_features_de_novo,
        "Cluster features into OTUs",
        "Find every close pair of sequences, and form the OTUs that best keep close pairs "
        "together and far pairs apart (OptiClust). An OTU is named after its most abundant "
        "feature, whose sequence represents it.",
        outputs=_OTUS,
        examples={"otus_at_97_percent": {}},
    )
    topic.add(
        actions.cluster_neighbors,
        "Cluster features whose close pairs are known",
        "Cluster as cluster-features-de-novo does, from the result of find-neighbors at "
        "the same or a higher cutoff, or from an imported distance file.",
        outputs=["clustered_table", "assignments", "stats"],
        examples={"at_a_lower_cutoff": {"neighbors": _NEIGHBORS, "cutoff": 0.01}},
    )
    topic.add(
        fit.cluster_features_fit,
        "Fit features to a reference, or to existing OTUs",
        "Make closed- or open-reference OTUs. Each feature goes to the nearest sequence of "
        "a plain reference or of one of whole genes, whatever region it is from. To OTUs "
        "of their own region, features are fitted by OptiFit. The reference's ids stay.",
        outputs=_OTUS,
        examples={
            "fit_to_a_reference": {
                "reference_sequences": sequences,
                "reference_assignments": _earlier_assignments,
                "cutoff": 0.03,
            },
            "match_a_plain_reference": {"reference_sequences": reference_reads},
        },
        citations=["sovacool2022optifit", "westcott2017opticlust"],
        cutoff="The largest distance at which two sequences are close. By default the "
        "existing OTUs' cutoff, or 0.03 for a plain reference. It is required for imported "
        "OTUs, unless a mothur list gave it.",
    )
    topic.add(
        actions.evaluate_clustering,
        "Score any set of OTUs",
        "Count the close and far pairs that an assignment puts together and apart, and "
        "give the metrics. The assignment may be imported from mothur, vsearch, swarm or "
        "sumaclust. Features that it does not list are ignored.",
        outputs=["stats"],
        examples={"score_otus": {"assignments": _ASSIGNMENTS, "neighbors": _NEIGHBORS}},
        cutoff="The largest distance at which a pair is close. By default the cutoff that "
        "made the OTUs. It is required for imported OTUs, unless a mothur list gave it.",
    )
    taxonomy = made_by("classify", classifier=made_by("fit_classifier", method="rdp"))
    topic.add(
        actions.consensus_taxonomy,
        "Name OTUs by the vote of their reads",
        "Give each OTU the deepest taxon that holds more than half of its reads, as "
        "mothur's classify.otu does.",
        outputs=["consensus"],
        examples={"name_otus": {"assignments": _ASSIGNMENTS, "taxonomy": taxonomy}},
        citations=["schloss2009mothur"],
        taxonomy="The lineage of each feature.",
        table="The table of features, before clustering.",
    )
    stats = made_by("cluster_features_de_novo", "stats")
    topic.add(
        actions.summarize_clustering,
        "Report on a clustering",
        "Show the confusion matrix, the metric after each pass and the sizes of the OTUs, "
        "with tables to download.",
        examples={"report": {"stats": stats, "assignments": _ASSIGNMENTS, "table": table}},
        table="The table of features or of OTUs, to count each OTU's reads.",
    )
