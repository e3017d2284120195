"""The arguments that every action with a kernel test shares."""

from qiime2.plugin import Choices, Int, Range, Str

from q2_otukernel.core.mmd.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.registration.common import COVARIATES, METADATA, SUBJECT_COLUMN, Arguments

CITED = [
    "ishhorowicz2022string",
    "gretton2005hsic",
    "anderson2001permanova",
    "freedman1983permutation",
]

SAMPLE_KERNEL: Arguments = {
    "sample_kernel": (
        Str % Choices(SAMPLE_KERNELS),
        "How distances become similarities. 'linear' compares average communities, as "
        "PERMANOVA does. 'energy', 'rbf' and 'matern32' also see differences in spread "
        "and shape; the last two take the median distance as their lengthscale.",
    )
}
PERMUTATIONS: Arguments = {
    "permutations": (
        Int % Range(1, 10**7, inclusive_end=True),
        "Random permutations to draw. If the design has no more than this many, each is "
        "tried once and the p-value is exact.",
    )
}
TEST: Arguments = {
    **METADATA,
    "column": (
        Str,
        "The metadata column to test: groups if it is categorical, a trend if it is "
        "numeric. Samples with an empty value are dropped.",
    ),
    **SUBJECT_COLUMN,
    **COVARIATES,
    **SAMPLE_KERNEL,
    **PERMUTATIONS,
}
