"""Registration of the kernel tests."""

from qiime2.plugin import Bool, List, Plugin, Str

from q2_otukernel.common.arguments import (
    EXPECTED_DEPTH,
    WORD_LENGTH,
    Arguments,
    kernel_argument,
)
from q2_otukernel.common.example_data import made_by
from q2_otukernel.common.registration import Topic
from q2_otukernel.comparison import actions, feature_registration, pipelines, types
from q2_otukernel.comparison.hypothesis import MOST_PAIRED_GROUPS
from q2_otukernel.core.kernels.description import STRING_KERNELS

CITED = [
    "ishhorowicz2022string",
    "gretton2005hsic",
    "anderson2001permanova",
    "chen2010twosample",
    "anderson2006permdisp",
    "dekker2007sensitivity",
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
        f"With 3 to {MOST_PAIRED_GROUPS} groups, also test each pair, and adjust "
        "those p-values for the false discovery rate.",
    ),
    "kernel": kernel_argument(STRING_KERNELS),
    "k_values": (List[WORD_LENGTH], f"The word lengths to try. By default {_SCANNED}."),
    "result": (types.KernelTestResult, "The scan as a whole, then each k and other term."),
}

_GROUPS = {"column": "group", "subject_column": "subject"}
_DISTANCES = {"distance_matrix": made_by("beta_string_kernel")}
_SCAN = {**_GROUPS, "k_values": [4, 8, 16, 30]}


def register(plugin: Plugin) -> None:
    types.register(plugin)
    feature_registration.register(plugin)
    topic = Topic(plugin, ARGUMENTS, CITED)
    topic.add(
        actions.compare_communities,
        "Test whether communities differ, from a table and its sequences",
        "Give one p-value for whether communities differ between groups or with a number. "
        "It joins five kernels, of the presence and the logarithms of clades and of "
        "features. The test is fair to sequencing depth and to unequal spread, and "
        "respects subjects, cages and covariates. Failed samples are left out, and listed "
        "in the result. summarize-mmd shows it.",
        outputs=["result"],
        examples={"compare_two_arms": {**_GROUPS, "covariates": ["age"]}},
        citations=[*CITED, "lozupone2005unifrac"],
        sampling_depth=EXPECTED_DEPTH,
        result="The answer, then each kernel, pair of groups and other term.",
    )
    topic.add(
        actions.mmd_test,
        "Test whether communities differ, from their distances",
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
        result="The overall test, then each pair of groups and other term.",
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
        actions._mmd_scan_result,
        "Test at many word lengths, with no report",
        "The test that mmd-scan runs.",
        outputs=["result"],
        examples={"scan_without_a_report": _SCAN},
    )
    topic.add(
        actions.summarize_mmd,
        "Summarize a kernel test",
        "Show a test's answer, an ordination, the pairs of groups and the samples' depths, "
        "and write the methods for a manuscript.",
        metadata="Sample metadata, if second_column is given.",
        examples={
            "summarize_a_test": {"result": made_by("mmd_test", **_DISTANCES, **_GROUPS)}
        },
        citations=CITED[:1],
        result="A result of compare-communities, mmd-test or mmd-scan.",
    )
