"""Registration of the kernel tests."""

from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from qiime2 import Artifact
from qiime2.plugin import Bool, List, Plugin, Visualization

from q2_otukernel.actions.mmd import MOST_PAIRED_GROUPS, mmd_test, summarize_mmd
from q2_otukernel.actions.mmd_scan import K_VALUES, mmd_scan_result
from q2_otukernel.actions.pipelines.mmd import mmd_scan
from q2_otukernel.registration import example_data, simulation
from q2_otukernel.registration.common import (
    SEED,
    SEQUENCES,
    TABLE,
    THREADS,
    Arguments,
    register_action,
)
from q2_otukernel.registration.kernel_arguments import (
    GAPS,
    MISMATCHES,
    NORMALIZE,
    SAMPLING_DEPTH,
    STRING_KERNEL,
    TRANSFORM,
    WORD_LENGTH,
)
from q2_otukernel.registration.mmd_arguments import CITED, TEST
from q2_otukernel.types import distance_reader, kernel_test
from q2_otukernel.types.kernel_test import KernelTestResult


def register(plugin: Plugin) -> None:
    distance_reader.register(plugin)
    kernel_test.register(plugin)
    _register_test(plugin)
    _register_scan(plugin)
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


def _register_scan(plugin: Plugin) -> None:
    defaults = "; ".join(f"{str(ks)[1:-1]} for {name}" for name, ks in K_VALUES.items())
    parameters: Arguments = {
        **TEST,
        **STRING_KERNEL,
        "k_values": (List[WORD_LENGTH], f"The word lengths to try. By default {defaults}."),
        **MISMATCHES,
        **GAPS,
        **NORMALIZE,
        **TRANSFORM,
        **SAMPLING_DEPTH,
        **SEED,
        **THREADS,
    }
    result = {"result": (KernelTestResult, "The scan as a whole, then each k.")}
    register_action(
        plugin.pipelines,
        mmd_scan,
        name="Test at many word lengths at once",
        description=(
            "Run mmd-test on the string kernel of each word length k, and give one p-value "
            "that allows for having tried them all. The effect against k shows the "
            "phylogenetic scale of the difference: short words see only distant lineages."
        ),
        inputs={**TABLE, **SEQUENCES},
        parameters=parameters,
        outputs={**result, "visualization": (Visualization, "The scan's report.")},
        citations=CITED,
        examples=[scan_word_lengths],
    )
    register_action(
        plugin.methods,
        mmd_scan_result,
        name="Test at many word lengths, with no report",
        description="The test that mmd-scan runs, for scripts that need only its table.",
        inputs={**TABLE, **SEQUENCES},
        parameters=parameters,
        outputs=result,
        citations=CITED,
        examples=[scan_without_a_report],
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


def _show_scan(use: Any, action_id: str, **more_outputs: str) -> None:
    example_data.show(
        use,
        action_id,
        {"result": "KernelTestResult", **more_outputs},
        table=example_data.table,
        sequences=example_data.sequences,
        metadata=example_data.metadata,
        column="group",
        subject_column="subject",
        k_values=[4, 8, 16, 30],
    )


def scan_word_lengths(use: Any) -> None:
    _show_scan(use, "mmd_scan", visualization="Visualization")


def scan_without_a_report(use: Any) -> None:
    _show_scan(use, "mmd_scan_result")


def summarize_a_test(use: Any) -> None:
    example_data.show(
        use, "summarize_mmd", {"visualization": "Visualization"}, result=_result
    )
