"""Registration of the clustering actions."""

from q2_types.feature_data import FeatureData, Taxonomy
from qiime2.plugin import Bool, Choices, Float, Plugin, Range, Str

from q2_otukernel.actions import clustering as actions
from q2_otukernel.actions.cluster_fit import cluster_features_fit
from q2_otukernel.registration import clustering_examples as examples
from q2_otukernel.registration import neighbors as search
from q2_otukernel.registration.clustering_arguments import (
    ASSIGNMENTS,
    CLUSTERED_SEQUENCES,
    CLUSTERED_TABLE,
    DE_NOVO,
    DISTANCE,
    DISTANCE_RULES,
    EITHER_SEQUENCE,
    NEIGHBORS,
    OPTIMIZATION,
    SEQUENCES,
    SPLIT_TAXONOMY,
    STATS,
)
from q2_otukernel.registration.common import SEED, TABLE, THREADS, register_action
from q2_otukernel.types import assignments, neighbors, peer_formats

_OPTICLUST = ["westcott2017opticlust"]
_OTUS = {**CLUSTERED_TABLE, **CLUSTERED_SEQUENCES, **ASSIGNMENTS, **STATS}


def register(plugin: Plugin) -> None:
    for part in (assignments, neighbors, peer_formats, search):
        part.register(plugin)
    _register_clustering(plugin)
    _register_reading(plugin)


def _register_clustering(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        actions.cluster_features_de_novo,
        name="Cluster features into OTUs",
        description=(
            "Find every close pair of sequences, and form the OTUs that best keep close "
            "pairs together and far pairs apart (OptiClust). An OTU is named after its "
            "most abundant feature, whose sequence represents it."
        ),
        inputs={**SEQUENCES, **TABLE, **SPLIT_TAXONOMY},
        parameters={**DE_NOVO, **DISTANCE_RULES, **SEED, **THREADS},
        outputs=_OTUS,
        citations=_OPTICLUST,
        examples=[examples.otus_at_97_percent],
    )
    register_action(
        plugin.methods,
        actions.cluster_neighbors,
        name="Cluster features whose close pairs are known",
        description=(
            "Cluster as cluster-features-de-novo does, from the result of find-neighbors "
            "at the same or a higher cutoff, or from an imported distance file."
        ),
        inputs={**NEIGHBORS, **TABLE, **SPLIT_TAXONOMY},
        parameters={**DE_NOVO, **SEED, **THREADS},
        outputs={**CLUSTERED_TABLE, **ASSIGNMENTS, **STATS},
        citations=_OPTICLUST,
        examples=[examples.at_a_lower_cutoff],
    )
    register_action(
        plugin.methods,
        cluster_features_fit,
        name="Fit features to existing OTUs",
        description=(
            "Add a new table's features to existing OTUs, whose ids and members stay as "
            "they are (OptiFit). The statistics cover the reference and the new "
            "sequences together."
        ),
        inputs={
            **SEQUENCES,
            **TABLE,
            "reference_sequences": (
                EITHER_SEQUENCE,
                "The sequences of all the features that the existing OTUs were made from.",
            ),
            "reference_assignments": (
                FeatureData[assignments.OTUAssignment],
                "The existing OTU of each of those features.",
            ),
        },
        parameters={
            "mode": (
                Str % Choices("open", "closed"),
                "Features that fit no existing OTU form new ones (open), or are left out "
                "and listed in the statistics (closed).",
            ),
            "cutoff": (
                DISTANCE,
                "The largest distance at which two sequences are close. By default the "
                "existing OTUs' cutoff or, if that is not known, 0.03.",
            ),
            "keep_reference": (
                Bool,
                "List the reference's features in the assignments too, so that these can "
                "be the reference of the next fit.",
            ),
            **OPTIMIZATION,
            **DISTANCE_RULES,
            **SEED,
            **THREADS,
        },
        outputs=_OTUS,
        citations=["sovacool2022optifit", *_OPTICLUST],
        examples=[examples.fit_to_a_reference],
    )


def _register_reading(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        actions.evaluate_clustering,
        name="Score any set of OTUs",
        description=(
            "Count the close and far pairs that an assignment puts together and apart, "
            "and give the metrics. The assignment may be imported from mothur, vsearch, "
            "swarm or sumaclust. Features that it does not list are ignored."
        ),
        inputs={**ASSIGNMENTS, **NEIGHBORS},
        parameters={
            "cutoff": (
                DISTANCE,
                "The largest distance at which a pair is close. By default the neighbors' "
                "cutoff; for imported distances, the assignment's, or else 0.03.",
            ),
            **THREADS,
        },
        outputs=STATS,
        citations=_OPTICLUST,
        examples=[examples.score_otus],
    )
    register_action(
        plugin.methods,
        actions.consensus_taxonomy,
        name="Name OTUs by the vote of their reads",
        description=(
            "Give each OTU the deepest taxon that holds more than half of its reads, as "
            "mothur's classify.otu does."
        ),
        inputs={
            **ASSIGNMENTS,
            "taxonomy": (FeatureData[Taxonomy], "The lineage of each feature."),
            "table": (TABLE["table"][0], "The table of features, before clustering."),
        },
        parameters={
            "min_consensus": (
                Float % Range(0.5, 1, inclusive_end=True),
                "The least share of an OTU's reads that a taxon needs. Exactly half is "
                "never enough.",
            )
        },
        outputs={
            "consensus": (
                FeatureData[Taxonomy],
                "The lineage of each OTU, and the share of its reads that agree.",
            )
        },
        citations=["schloss2009mothur"],
        examples=[examples.name_otus],
    )
    register_action(
        plugin.visualizers,
        actions.summarize_clustering,
        name="Report on a clustering",
        description=(
            "Show the confusion matrix, the metric after each pass and the sizes of the "
            "OTUs, with tables to download."
        ),
        inputs={
            **STATS,
            **ASSIGNMENTS,
            "table": (
                TABLE["table"][0],
                "The table of features or of OTUs, to count each OTU's reads.",
            ),
        },
        parameters={},
        citations=_OPTICLUST,
        examples=[examples.report],
    )
