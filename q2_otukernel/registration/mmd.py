"""Registration of the kernel tests."""

from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from qiime2 import Artifact
from qiime2.plugin import Bool, Plugin

from q2_otukernel.actions.mmd import MOST_PAIRED_GROUPS, mmd_test, summarize_mmd
from q2_otukernel.registration import example_data, simulation
from q2_otukernel.registration.common import (
    SEED,
    THREADS,
    register_action,
)
from q2_otukernel.registration.mmd_arguments import CITED, TEST
from q2_otukernel.types import distance_reader, kernel_test
from q2_otukernel.types.kernel_test import KernelTestResult


def register(plugin: Plugin) -> None:
    distance_reader.register(plugin)
    kernel_test.register(plugin)
    _register_test(plugin)
    _register_summary(plugin)
    simulation.register(plugin)


def _register_test(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        mmd_test,
        name="Test whether communities differ between groups",
        description=(
            "A permutation test of the maximum mean discrepancy (MMD) between two or more "
            "groups, or of the kernel association (HSIC) with a numeric column. It takes "
            "any distance matrix, respects repeated samples of subjects and adjusts for "
            "covariates. summarize-mmd shows the result."
        ),
        inputs={
            "distance_matrix": (
                DistanceMatrix,
                "Distances between samples: string-kernel, UniFrac or any other.",
            )
        },
        parameters={
            **TEST,
            "pairwise": (
                Bool,
                f"With 3 to {MOST_PAIRED_GROUPS} groups, also test each pair, and adjust "
                "those p-values for the false discovery rate.",
            ),
            **SEED,
            **THREADS,
        },
        outputs={"result": (KernelTestResult, "The overall test, then each pair.")},
        citations=CITED,
        examples=[compare_groups_of_subjects, associate_with_a_number],
    )


def _register_summary(plugin: Plugin) -> None:
    register_action(
        plugin.visualizers,
        summarize_mmd,
        name="Summarize a kernel test",
        description=(
            "Show a test's verdict, an ordination, the pairs of groups and the null "
            "distribution, and say what was permuted and what was dropped."
        ),
        inputs={"result": (KernelTestResult, "A result of mmd-test or mmd-scan.")},
        parameters={},
        citations=CITED[:1],
        examples=[summarize_a_test],
    )


def _distance_matrix() -> Artifact:
    distances = example_data.action("beta_string_kernel")
    return distances(example_data.table(), example_data.sequences())[0]


def _result() -> Artifact:
    test = example_data.action("mmd_test")
    return test(_distance_matrix(), example_data.metadata(), "group", "subject")[0]


def compare_groups_of_subjects(use: Any) -> None:
    example_data.show(
        use,
        "mmd_test",
        {"result": "KernelTestResult"},
        distance_matrix=_distance_matrix,
        metadata=example_data.metadata,
        column="group",
        subject_column="subject",
        covariates=["age"],
    )


def associate_with_a_number(use: Any) -> None:
    example_data.show(
        use,
        "mmd_test",
        {"result": "KernelTestResult"},
        distance_matrix=_distance_matrix,
        metadata=example_data.metadata,
        column="trait",
        subject_column="subject",
        sample_kernel="rbf",
    )


def summarize_a_test(use: Any) -> None:
    example_data.show(
        use, "summarize_mmd", {"visualization": "Visualization"}, result=_result
    )
