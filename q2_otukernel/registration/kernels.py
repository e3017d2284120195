"""Registration of the string-kernel actions."""

from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from qiime2.plugin import Plugin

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
    TRANSFORM,
    K,
)

_CITATIONS = ["ishhorowicz2022string"]
_OPTIONS = {**K, **MISMATCHES, **GAPS, **NORMALIZE}


def distances_between_samples(use: Any) -> None:
    example_data.show(
        use,
        "beta_string_kernel",
        {"distance_matrix": "DistanceMatrix"},
        table=example_data.table,
        sequences=example_data.sequences,
    )


def register(plugin: Plugin) -> None:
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
