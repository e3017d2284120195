"""The arguments that several topics take, each written once as name: (type, help)."""

from collections.abc import Mapping
from typing import Any

from q2_types.distance_matrix import DistanceMatrix
from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Bool, Choices, Int, List, Metadata, Range, Str, Visualization

from q2_otukernel.common.framework import Threads
from q2_otukernel.core.design.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.core.kernels.description import (
    KERNELS,
    PARAMETERS,
    STRING_KERNELS,
)
from q2_otukernel.core.kernels.transforms import TRANSFORMS
from q2_otukernel.core.partitions import MOST_PARTITIONS

Arguments = Mapping[str, tuple[Any, str]]

PERMUTATIONS = 999
EXPECTED_DEPTH = (
    "Compare the samples as if each had this many reads, and drop those with fewer. By "
    "default it is the depth of the shallowest sample that did not fail. 0 compares all "
    "reads, which mistakes depth for biology."
)


def between(kind: Any, least: float, most: float) -> Any:
    """Bound ``Int`` or ``Float``, with both ends allowed."""
    return kind % Range(least, most, inclusive_end=True)


WORD_LENGTH = between(Int, 1, max(row.longest_k for row in KERNELS.values()))
_K_HELP = ", ".join(
    f"{row.default_k} for {name} (at most {row.longest_k})"
    for name, row in STRING_KERNELS.items()
)


def kernel_argument(kernels: Mapping[str, Any]) -> tuple[Any, str]:
    rows = " ".join(f"'{name}' {row.help}." for name, row in kernels.items())
    return Str % Choices(list(kernels)), f"How sequences are compared. {rows}"


SHARED: Arguments = {
    "table": (FeatureTable[Frequency], "Reads of each feature in each sample."),
    "sequences": (
        FeatureData[Sequence],
        "The features' sequences. Any that are clearly on the other strand are "
        "reverse-complemented.",
    ),
    "taxonomy": (FeatureData[Taxonomy], "The lineage of each feature."),
    "distance_matrix": (DistanceMatrix, "The distances between samples."),
    "visualization": (Visualization, "The report."),
    "metadata": (Metadata, "Sample metadata, with a row for every sample."),
    "subject_column": (
        Str,
        "The column that names each sample's subject (or family, or cage), where "
        "subjects were sampled more than once.",
    ),
    "covariates": (List[Str], "Metadata columns to adjust for."),
    "nested_in": (
        List[Str],
        "Columns for the levels above the subject, innermost first: cage, then room. The "
        "label is permuted at the level that received it.",
    ),
    "interaction": (
        Str,
        "Ask whether the column's effect depends on this other column, as in whether the "
        "arms of a trial changed differently between visits.",
    ),
    "second_column": (
        Str,
        "A metadata column that the ordination shows by shape. If it is a number, such as "
        "the day, a subject's samples are joined in its order. By default it is a column "
        "of the design. It changes no result.",
    ),
    "independent_samples": (
        Bool,
        "Declare that a subject's samples are independent of each other, so that they can "
        "be permuted within it. That is wrong for replicates and time series, and leaves "
        "something to test with only two or three subjects.",
    ),
    "kernel": kernel_argument(KERNELS),
    "k": (
        WORD_LENGTH,
        f"Word length. Longer words tell closer relatives apart. By default {_K_HELP}.",
    ),
    **{
        name: (between(Int, 0, each.most), f"{each.help} By default {each.default}.")
        for name, each in PARAMETERS.items()
    },
    "normalize": (
        Bool,
        "Scale each sequence's similarity with itself to 1, so that long sequences "
        "count no more than short ones.",
    ),
    "transform": (
        Str % Choices(TRANSFORMS),
        "What is compared: counts ('none'), proportions ('relative'), their square roots "
        "('hellinger'), log(1 + count) ('log1p'), the same centred in each sample "
        "('clr'), or 'presence'.",
    ),
    "sampling_depth": (
        Int % Range(0, None),
        "Rarefy each sample to this many reads, and drop those with fewer; 0 keeps every "
        "read. Every transform but 'relative' mistakes depth for biology: log1p, clr "
        "and presence require this, and none and hellinger warn without it.",
    ),
    "sample_kernel": (
        Str % Choices(SAMPLE_KERNELS),
        "How distances become similarities. 'linear' compares average communities, as "
        "PERMANOVA does. 'energy', 'rbf' and 'matern32' also see differences in spread "
        "and shape; the last two take the median distance as their lengthscale.",
    ),
    "permutations": (
        between(Int, 1, 10**7),
        "Random permutations to draw. If the design has no more than this many, each is "
        "tried once and the p-value is exact.",
    ),
    "num_partitions": (
        between(Int, 1, MOST_PARTITIONS),
        "Split the work into this many jobs, which a parallel configuration can run on "
        "several machines. Results do not depend on it.",
    ),
    "partition": (Int % Range(0, MOST_PARTITIONS), "Which job this is, counted from 0."),
    "seed": (
        between(Int, 0, 2**32 - 1),
        "Seed of the random draws. The same seed gives the same result.",
    ),
    "threads": (
        Threads,
        "Threads to use; 0 means every permitted core. Results do not depend on it.",
    ),
}
