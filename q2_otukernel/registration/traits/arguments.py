"""The arguments that the trait actions share."""

from q2_types.feature_data import FeatureData, Taxonomy
from qiime2.plugin import Bool, Choices, Float, Range, Str

from q2_otukernel.core.gp.candidates import SEARCHES, TRAIT_TRANSFORMS
from q2_otukernel.core.kernels.description import KERNELS
from q2_otukernel.core.mmd.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.registration.common import (
    COVARIATES,
    METADATA,
    SUBJECT_COLUMN,
    Arguments,
)
from q2_otukernel.registration.kernel_arguments import (
    GAPS,
    KERNEL,
    MISMATCHES,
    NORMALIZE,
    TRANSFORM,
    K,
)
from q2_otukernel.types.trait_model import GPTraitModel

CITATIONS = ["ishhorowicz2022string"]

MODEL: Arguments = {"model": (GPTraitModel, "A model from fit-trait-model.")}
TAXONOMY: Arguments = {
    "taxonomy": (FeatureData[Taxonomy], "Names for the strongest features in the report.")
}
TRAIT: Arguments = {
    **METADATA,
    "column": (
        Str,
        "The trait. A numeric column is fitted by regression, and a categorical one by a "
        "classifier. Samples with an empty value are left out.",
    ),
    **SUBJECT_COLUMN,
    **COVARIATES,
}
SEARCH: Arguments = {
    "search": (
        Str % Choices(SEARCHES),
        "How the kernel is chosen. 'auto' weighs 18: identity, spectrum k=30 and spectrum "
        "k=8; on relative, hellinger and log-relative abundances; linear and rbf. 'paper' "
        "picks the best of the paper's 159 string kernels on relative abundances. 'none' "
        "uses the kernel, transform and sample kernel that you give.",
    ),
    "average": (
        Bool,
        "For the auto search: average the kernels, with the weights that best predict "
        "left-out subjects. Otherwise pick the one with the best training objective.",
    ),
    "kernel": (
        Str % Choices(KERNELS),
        f"With search 'none'; by default spectrum. {KERNEL['kernel'][1]}",
    ),
    **K,
    **MISMATCHES,
    **GAPS,
    **NORMALIZE,
    "transform": (
        Str % Choices(TRAIT_TRANSFORMS),
        f"With search 'none'; by default relative. {TRANSFORM['transform'][1]} "
        "'log-relative' is log(1 + reads per 10,000), which does not shift with depth.",
    ),
    "sample_kernel": (
        Str % Choices(SAMPLE_KERNELS),
        "With search 'none'. 'linear', the default, adds up the features' effects. "
        "'energy', 'rbf' and 'matern32' are nonlinear functions of the samples' distance.",
    ),
}
INTERVAL: Arguments = {
    "interval": (
        Float % Range(0.5, 0.999, inclusive_end=True),
        "For a numeric trait: the probability that a value lies between lower and upper.",
    )
}
