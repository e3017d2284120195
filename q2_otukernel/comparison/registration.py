"""Registration of the kernel tests."""

from qiime2.plugin import Bool, List, Plugin, Str

from q2_otukernel.common.arguments import WORD_LENGTH, Arguments, kernel_argument
from q2_otukernel.common.example_data import made_by
from q2_otukernel.common.registration import Topic
from q2_otukernel.comparison import mmd, pipelines, scan, types
from q2_otukernel.core.kernels.description import STRING_KERNELS

CITED = [
    "ishhorowicz2022string",
    "gretton2005hsic",
    "anderson2001permanova",
    "freedman1983permutation",
]
_SCANNED = "; ".join(
    f"{str(row.scanned_k)[1:-1]} for {name}" for name, row in STRING_KERNELS.items()
)
ARGUMENTS: Arguments = {
    "column": (
        Str,
        "The metadata column to test: groups if it is categorical, a trend if it is "
        "numeric. Samples with an empty value are dropped.",
    ),
    "pairwise": (
        Bool,
        f"With 3 to {mmd.MOST_PAIRED_GROUPS} groups, also test each pair, and adjust "
        "those p-values for the false discovery rate.",
    ),
    "kernel": kernel_argument(STRING_KERNELS),
    "k_values": (List[WORD_LENGTH], f"The word lengths to try. By default {_SCANNED}."),
    "result": (types.KernelTestResult, "The scan as a whole, then each k."),
}

_GROUPS = {"column": "group", "subject_column": "subject"}
_DISTANCES = {"distance_matrix": made_by("beta_string_kernel")}
_SCAN = {**_GROUPS, "k_values": [4, 8, 16, 30]}


def register(plugin: Plugin) -> None:
    types.register(plugin)
    topic = Topic(plugin, ARGUMENTS, CITED)
    topic.add(
        mmd.mmd_test,
        "Test whether communities differ between groups",
        "A permutation test of the maximum mean discrepancy (MMD) between two or more "
        "groups, or of the kernel association (HSIC) with a numeric column. It takes any "
        "distance matrix, respects repeated samples of subjects and adjusts for "
        "covariates. summarize-mmd shows the result.",
        outputs=["result"],
        examples={
            "compare_groups_of_subjects": {**_DISTANCES, **_GROUPS, "covariates": ["age"]},
            "associate_with_a_number": _DISTANCES
            | {"column": "trait", "subject_column": "subject", "sample_kernel": "rbf"},
        },
        distance_matrix="Distances between samples: string-kernel, UniFrac or any other.",
        result="The overall test, then each pair.",
    )
    topic.add(
        pipelines.mmd_scan,
        "Test at many word lengths at once",
        "Run mmd-test on the string kernel of each word length k, and give one p-value "
        "that allows for having tried them all. The effect against k shows the "
        "phylogenetic scale of the difference: short words see only distant lineages.",
        outputs=["result", "visualization"],
        examples={"scan_word_lengths": _SCAN},
    )
    topic.add(
        scan.mmd_scan_result,
        "Test at many word lengths, with no report",
        "The test that mmd-scan runs, for scripts that need only its table.",
        outputs=["result"],
        examples={"scan_without_a_report": _SCAN},
    )
    topic.add(
        mmd.summarize_mmd,
        "Summarize a kernel test",
        "Show a test's verdict, an ordination, the pairs of groups and the null "
        "distribution, and say what was permuted and what was dropped.",
        examples={
            "summarize_a_test": {"result": made_by("mmd_test", **_DISTANCES, **_GROUPS)}
        },
        citations=CITED[:1],
        result="A result of mmd-test or mmd-scan.",
    )
