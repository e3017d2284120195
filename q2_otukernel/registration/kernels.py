"""Registration of the string-kernel actions."""

from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2 import Artifact
from qiime2.plugin import Int, Plugin, Range

from q2_otukernel.actions import kernels
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import (
    SEED,
    SEQUENCES,
    TABLE,
    THREADS,
    register_action,
)
from q2_otukernel.registration.kernel_arguments import (
    GAPS,
    KERNEL,
    MISMATCHES,
    NORMALIZE,
    SAMPLING_DEPTH,
    STRING_KERNEL,
    TRANSFORM,
    K,
)
from q2_otukernel.types import string_kernel
from q2_otukernel.types.string_kernel import StringKernelMatrix

_CITATIONS = ["ishhorowicz2022string"]
_OPTIONS = {**K, **MISMATCHES, **GAPS, **NORMALIZE}


def _similarity() -> Artifact:
    return example_data.action("string_kernel")(example_data.sequences(), k=10).similarity


def mismatch_kernel(use: Any) -> None:
    example_data.show(
        use,
        "string_kernel",
        {"similarity": "StringKernelMatrix"},
        sequences=example_data.sequences,
        kernel="mismatch",
        k=10,
        mismatches=2,
    )


def heat_map_of_abundant_features(use: Any) -> None:
    example_data.show(
        use,
        "plot_string_kernel",
        {"visualization": "Visualization"},
        similarity=_similarity,
        table=example_data.table,
    )


def distances_between_samples(use: Any) -> None:
    example_data.show(
        use,
        "beta_string_kernel",
        {"distance_matrix": "DistanceMatrix"},
        table=example_data.table,
        sequences=example_data.sequences,
    )


def register(plugin: Plugin) -> None:
    string_kernel.register(plugin)
    similarity = {"similarity": (StringKernelMatrix, "The similarity between features.")}
    register_action(
        plugin.methods,
        kernels.string_kernel,
        name="Similarity between features, from a string kernel",
        description=(
            "Compute the exact spectrum, mismatch or gappy-pair kernel between each two "
            "sequences. No word spans an ambiguous base, and a sequence with no word is "
            "similar only to itself."
        ),
        inputs=SEQUENCES,
        parameters={**STRING_KERNEL, **_OPTIONS, **THREADS},
        outputs=similarity,
        citations=_CITATIONS,
        examples=[mismatch_kernel],
    )
    register_action(
        plugin.visualizers,
        kernels.plot_string_kernel,
        name="Heat map of a string kernel",
        description=(
            "Draw the similarity between features, with relatives side by side, to see "
            "which taxa a kernel and word length treat as alike."
        ),
        inputs={
            **similarity,
            "taxonomy": (
                FeatureData[Taxonomy],
                "Adds bars that show each feature's taxon.",
            ),
            "table": (FeatureTable[Frequency], "Limits the plot to its abundant features."),
        },
        parameters={
            "level": (
                Int % Range(1, None),
                "The rank of the bars, counted from the top: 2 is usually the phylum, 4 "
                "the order and 6 the genus.",
            ),
            "most_abundant": (
                Int % Range(1, None),
                "With a table: how many features to show, those with the most reads.",
            ),
        },
        citations=_CITATIONS,
        examples=[heat_map_of_abundant_features],
    )
    register_action(
        plugin.methods,
        kernels.beta_string_kernel,
        name="Distances between samples, from a string kernel",
        description=(
            "Compare samples by their sequences, so that close relatives count as alike, "
            "with no alignment or tree. For transformed abundances x and y and the "
            "similarity S between features, the distance is sqrt((x - y)' S (x - y)). "
            "It is Euclidean, so a PCoA of it has no negative eigenvalue."
        ),
        inputs={**TABLE, **SEQUENCES},
        parameters={**KERNEL, **_OPTIONS, **TRANSFORM, **SAMPLING_DEPTH, **SEED, **THREADS},
        outputs={"distance_matrix": (DistanceMatrix, "The distances between samples.")},
        citations=_CITATIONS,
        examples=[distances_between_samples],
    )
