"""Registration of core-analysis, and of the steps that only it needs."""

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.ordination import PCoAResults
from qiime2.plugin import Int, Plugin, Range, Str

from q2_otukernel.analysis import actions, pipelines
from q2_otukernel.clustering.arguments import ARGUMENTS as CLUSTERING
from q2_otukernel.common.arguments import EXPECTED_DEPTH, Arguments
from q2_otukernel.common.example_data import made_by, reference_taxonomy
from q2_otukernel.common.registration import Topic
from q2_otukernel.comparison.feature_registration import ARGUMENTS as DIFFERENCES
from q2_otukernel.comparison.types import KernelTestResult
from q2_otukernel.taxonomy.arguments import ARGUMENTS as TAXONOMY
from q2_otukernel.traits.arguments import ARGUMENTS as TRAITS

_OTUS = "clustered_table", "clustered_sequences", "assignments"
ARGUMENTS: Arguments = {
    **{name: CLUSTERING[name] for name in (*_OTUS, "stats", "cutoff")},
    **{name: TRAITS[name] for name in ("folds", "predictions", "part", "model")},
    **{name: DIFFERENCES[name] for name in ("features", "clades")},
    "classifier": TAXONOMY["classifier"],
    "column": (
        Str,
        "The metadata column to test and to predict: groups or numbers. Samples with an "
        "empty value are left out of both.",
    ),
    "reads": (FeatureData[Sequence], "The sequences."),
    "axes": (Int % Range(1, None), "The axes to keep, at most one for each sample."),
    "classification": (
        FeatureData[Taxonomy],
        "Each feature's lineage. It serves the OTUs too, which have the ids of their most "
        "abundant features. With no classifier, all are Unassigned.",
    ),
    "pcoa": (PCoAResults, "The samples' principal coordinates."),
    "result": (KernelTestResult, "The kernel test of the column."),
}


def register(plugin: Plugin) -> None:
    cited = ["westcott2017opticlust", "vinje2015kmer", "ishhorowicz2022string"]
    topic = Topic(plugin, ARGUMENTS, cited)
    distances = {"distance_matrix": made_by("beta_string_kernel")}
    topic.add(
        pipelines.core_analysis,
        "Analyse a study in one command",
        "Name the features and cluster them into OTUs; find distances between samples and "
        "their ordination; test the column; find the features and taxa that differ; and "
        "cross-validate a model that predicts it. The tests and the model respect subjects "
        "and covariates, and use the features as given, not the OTUs.",
        outputs=[
            *(*_OTUS, "classification", "distance_matrix", "pcoa"),
            *("result", "predictions", "visualization", "model", "features", "clades"),
        ],
        examples={
            "analyze_a_trait": {
                "column": "trait",
                "subject_column": "subject",
                "covariates": ["age"],
                "folds": 3,
            }
        },
        transform="By default the distances are those of beta-clade-kernel. With a "
        "transform they are the paper's, from beta-string-kernel. The test is the same.",
        sampling_depth=EXPECTED_DEPTH,
        visualization="One report of it all.",
        model="The model of all samples.",
    )
    topic.add(
        actions.principal_coordinates,
        "Find the samples' principal coordinates",
        "The leading axes of a distance matrix, as Emperor plots them.",
        outputs=["pcoa"],
        examples={"ordinate_samples": distances},
        citations=["gower1966coordinates"],
    )
    topic.add(
        actions._leave_unassigned,
        "Call every sequence Unassigned",
        "The classification that core-analysis gives with no classifier.",
        outputs=["classification"],
        examples={"name_nothing": {}},
        citations=["vinje2015kmer"],
        table="If it is given, only its features are listed.",
    )
    classifier = made_by("fit_classifier", method="rdp")
    topic.add(
        actions._classify_result,
        "Classify a table's features",
        "As classify does, but leaving out any sequences that the table lacks.",
        outputs=["classification"],
        examples={"name_the_features": {"classifier": classifier}},
        citations=["vinje2015kmer"],
    )
    topic.add(
        actions._cross_validate_traits_result,
        "Cross-validate a trait model, and fit it",
        "The work of cross-validate-traits and of fit-trait-model, which share their "
        "kernels.",
        outputs=["predictions", "part", "model"],
        examples={"validate_and_fit": {"column": "trait", "folds": 3}},
        model="The model of all samples.",
    )
    results = {
        "assignments": made_by("cluster_features_de_novo", "assignments"),
        "stats": made_by("cluster_features_de_novo", "stats"),
        "classification": reference_taxonomy,
        "result": made_by("compare_communities", column="trait"),
        "part": made_by("_cross_validate_traits_result", "part", column="trait", folds=3),
    }
    topic.add(
        actions._summarize_analysis,
        "Summarize a whole analysis",
        "The report of core-analysis, from the results of its steps.",
        examples={"report_on_results": results},
        part="The folds, and what the model of all samples relies on.",
    )
