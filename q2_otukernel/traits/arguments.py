"""The trait actions' arguments and outputs, as name: (type, help)."""

from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.sample_data import SampleData
from qiime2.plugin import Bool, Choices, Float, Int, List, Str

from q2_otukernel.common.arguments import SHARED, Arguments, between
from q2_otukernel.core.gp.candidates import CLADE, SEARCHES, TRAIT_TRANSFORMS
from q2_otukernel.core.kernels.description import KERNELS
from q2_otukernel.traits import table_types
from q2_otukernel.traits.model_type import GPTraitModel

ARGUMENTS: Arguments = {
    "model": (GPTraitModel, "A model from fit-trait-model."),
    "taxonomy": (FeatureData[Taxonomy], "Names for the clades in the report."),
    "column": (
        Str,
        "The trait. A numeric column is fitted by regression, and a categorical one by a "
        "classifier. Samples with an empty value are left out.",
    ),
    "search": (
        Str % Choices(SEARCHES),
        "How the model is chosen. 'auto' blends five: the log abundance of clades and the "
        "presence of features, at one depth, and three on relative abundances. 'paper' "
        "picks the best of the paper's 159 string kernels on relative abundances. 'none' "
        "uses the kernel, transform and sample kernel that you give.",
    ),
    "average": (
        Bool,
        "For the auto search: average the kernels, with the weights that best predict "
        "left-out subjects. Otherwise pick the one with the least left-out error.",
    ),
    "kernel": (
        Str % Choices([*KERNELS, CLADE]),
        f"With search 'none'; by default spectrum. {SHARED['kernel'][1]} 'clade' pools "
        "reads in the clades of a tree of the sequences, and takes a thinned transform or "
        "relative.",
    ),
    "transform": (
        Str % Choices(TRAIT_TRANSFORMS),
        f"With search 'none'; by default relative. {SHARED['transform'][1]} "
        "'log-relative' is log(1 + reads per 10,000). 'thinned-presence' and "
        "'thinned-log' are what rarefying would give on average, for the clade and "
        "identity kernels. Only those two and 'relative' do not shift with depth.",
    ),
    "sample_kernel": (
        SHARED["sample_kernel"][0],
        "With search 'none'. 'linear', the default, adds up the features' effects. "
        "'energy', 'rbf' and 'matern32' are nonlinear functions of the samples' distance.",
    ),
    "positive_class": (
        Str,
        "Of two classes, the one that sensitivity and precision are about, such as the "
        "disease. By default, the one that sorts last.",
    ),
    "interval": (
        between(Float, 0.5, 0.999),
        "For a numeric trait: the probability that a value lies between lower and upper.",
    ),
    "folds": (
        between(Int, 2, 1000),
        "The number of folds. A study of few subjects has fewer: at most one for each, and "
        "few enough that each fold has every class.",
    ),
    "predictions": (
        SampleData[table_types.TraitPredictions],
        "Each sample's held-out prediction, with its observed value and its fold.",
    ),
    "scores": (
        table_types.TraitModelScores,
        "For specialists: each fold's log likelihood on its training samples (lml) and on "
        "its new ones (lpd). The AUC or R2 to report is in the visualization, and in the "
        "scores of evaluate-predictions.",
    ),
    "effects": (
        FeatureData[table_types.TraitEffects],
        "Effects per unit and, standardized, per SD of the feature. They can be used as "
        "feature metadata.",
    ),
    "explain": (Bool, "Also fit all samples, and find what that model relies on."),
    "part": (table_types.TraitValidationPart, "These folds' predictions and scores."),
    "parts": (List[table_types.TraitValidationPart], "All the parts, once each."),
}
