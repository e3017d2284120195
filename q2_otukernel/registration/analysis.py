"""Registration of core-analysis, and of the steps that only it needs."""

from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.ordination import PCoAResults
from qiime2 import Artifact
from qiime2.plugin import Int, Plugin, Range, Str, Visualization

from q2_otukernel.actions import analysis
from q2_otukernel.actions.pipelines.analysis import core_analysis
from q2_otukernel.registration import clustering_arguments as otus
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import (
    COVARIATES,
    METADATA,
    SEED,
    SEQUENCES,
    SUBJECT_COLUMN,
    TABLE,
    THREADS,
    Arguments,
    register_action,
)
from q2_otukernel.registration.kernel_arguments import SAMPLING_DEPTH, TRANSFORM
from q2_otukernel.registration.mmd_arguments import PERMUTATIONS
from q2_otukernel.registration.traits.validation import FOLDS, RESULTS
from q2_otukernel.types.classifier import KmerTaxonomyModel
from q2_otukernel.types.kernel_test import KernelTestResult
from q2_otukernel.types.trait_model import GPTraitModel

_CITED = ["westcott2017opticlust", "vinje2015kmer", "ishhorowicz2022string"]
_CLASSIFICATION: Arguments = {
    "classification": (
        FeatureData[Taxonomy],
        "Each OTU's lineage. With no classifier, all are Unassigned.",
    )
}
_DISTANCES: Arguments = {"distance_matrix": (DistanceMatrix, "Distances between samples.")}
_PCOA: Arguments = {"pcoa": (PCoAResults, "The samples' principal coordinates.")}
_RESULT: Arguments = {"result": (KernelTestResult, "The kernel test of the column.")}
_OUTPUTS: Arguments = {
    **otus.CLUSTERED_TABLE,
    **otus.CLUSTERED_SEQUENCES,
    **otus.ASSIGNMENTS,
    **_CLASSIFICATION,
    **_DISTANCES,
    **_PCOA,
    **_RESULT,
    "predictions": RESULTS["predictions"],
    "visualization": (Visualization, "One report of it all."),
}


def _example_distances() -> Artifact:
    inputs = example_data.table(), example_data.sequences()
    return example_data.action("beta_string_kernel")(*inputs).distance_matrix


def analyze_a_trait(use: Any) -> None:
    example_data.show(
        use,
        "core_analysis",
        {name: str(kind) for name, (kind, _) in _OUTPUTS.items()},
        table=example_data.table,
        sequences=example_data.sequences,
        metadata=example_data.metadata,
        column="trait",
        subject_column="subject",
        covariates=["age"],
        folds=3,
    )


def ordinate_samples(use: Any) -> None:
    outputs = {"pcoa": "PCoAResults"}
    example_data.show(
        use, "principal_coordinates", outputs, distance_matrix=_example_distances
    )


def name_nothing(use: Any) -> None:
    outputs = {"classification": "FeatureData[Taxonomy]"}
    example_data.show(use, "leave_unassigned", outputs, reads=example_data.sequences)


def report_on_results(use: Any) -> None:
    def step(name: str, *inputs: Any) -> Any:
        return example_data.action(name)(*inputs)

    table, sequences = example_data.table, example_data.sequences

    def clustering() -> Any:
        return step("cluster_features_de_novo", sequences(), table())

    def of_trait(name: str, *inputs: Any) -> Artifact:
        return step(name, *inputs, example_data.metadata(), "trait")[0]

    def folds() -> Any:
        part = of_trait("cross_validate_traits_part", table(), sequences())
        return step("collate_trait_folds", [part])

    example_data.show(
        use,
        "summarize_analysis",
        {"visualization": "Visualization"},
        clustered_table=lambda: clustering().clustered_table,
        assignments=lambda: clustering().assignments,
        stats=lambda: clustering().stats,
        classification=example_data.reference_taxonomy,
        result=lambda: of_trait("mmd_test", _example_distances()),
        predictions=lambda: folds().predictions,
        scores=lambda: folds().scores,
        model=lambda: of_trait("fit_trait_model", table(), sequences()),
    )


def register(plugin: Plugin) -> None:
    register_action(
        plugin.pipelines,
        core_analysis,
        name="Analyse a study in one command",
        description=(
            "Cluster the features into OTUs and name them; find distances between samples "
            "and their ordination; test the column; and cross-validate a model that "
            "predicts it. The test and the model both respect subjects and covariates, and "
            "both use the features as given, not the OTUs."
        ),
        inputs={
            **TABLE,
            **SEQUENCES,
            "classifier": (KmerTaxonomyModel, "A model from fit-classifier."),
        },
        parameters={
            **METADATA,
            "column": (
                Str,
                "The metadata column to test and to predict: groups or numbers. Samples "
                "with an empty value are left out of both.",
            ),
            **SUBJECT_COLUMN,
            **COVARIATES,
            **otus.CUTOFF,
            **TRANSFORM,
            **SAMPLING_DEPTH,
            **PERMUTATIONS,
            **FOLDS,
            **SEED,
            **THREADS,
        },
        outputs=_OUTPUTS,
        citations=_CITED,
        examples=[analyze_a_trait],
    )
    register_action(
        plugin.methods,
        analysis.principal_coordinates,
        name="Find the samples' principal coordinates",
        description="The leading axes of a distance matrix, as Emperor plots them.",
        inputs=_DISTANCES,
        parameters={
            "axes": (Int % Range(1, None), "The axes to keep, at most one for each sample.")
        },
        outputs=_PCOA,
        citations=["gower1966coordinates"],
        examples=[ordinate_samples],
    )
    register_action(
        plugin.methods,
        analysis.leave_unassigned,
        name="Call every sequence Unassigned",
        description="The classification that core-analysis gives with no classifier.",
        inputs={"reads": (SEQUENCES["sequences"][0], "The sequences.")},
        parameters={},
        outputs=_CLASSIFICATION,
        citations=["vinje2015kmer"],
        examples=[name_nothing],
    )
    register_action(
        plugin.visualizers,
        analysis.summarize_analysis,
        name="Summarize a whole analysis",
        description="The report of core-analysis, from the results of its steps.",
        inputs={
            **otus.CLUSTERED_TABLE,
            **otus.ASSIGNMENTS,
            **otus.STATS,
            **_CLASSIFICATION,
            **_RESULT,
            **RESULTS,
            "model": (GPTraitModel, "The model of all samples."),
        },
        parameters=THREADS,
        citations=_CITED,
        examples=[report_on_results],
    )
