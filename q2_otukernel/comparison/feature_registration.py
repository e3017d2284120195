"""Registration of the comparison of features."""

from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin, Str

from q2_otukernel.common.arguments import Arguments
from q2_otukernel.common.example_data import made_by, reference_taxonomy
from q2_otukernel.common.registration import Topic
from q2_otukernel.comparison import difference_type, feature_actions

_DIFFERENCES = FeatureData[difference_type.AbundanceDifferences]
ARGUMENTS: Arguments = {
    "column": (
        Str,
        "The metadata column to test. Of two groups, the first in sorted order is the "
        "reference. Of more, each is set against the rest. A number's effect is for one "
        "unit. Samples with an empty value are dropped.",
    ),
    "features": (
        _DIFFERENCES,
        "Each feature's log2 fold change, with its 95% interval, p-value and q-value.",
    ),
    "clades": (
        _DIFFERENCES,
        "The same for the named taxa at every rank or, with no taxonomy, for clades of "
        "similar sequences.",
    ),
}


def register(plugin: Plugin) -> None:
    difference_type.register(plugin)
    topic = Topic(plugin, ARGUMENTS, ["zhou2022linda", "dekker2007sensitivity"])
    groups = {"column": "group", "subject_column": "subject"}
    topic.add(
        feature_actions.compare_features,
        "Find the features and taxa that differ",
        "Give each feature, and each named taxon or sequence clade, a log2 fold change "
        "with its interval, p-value and q-value. It allows for compositions, sequencing "
        "depth and unequal spread, and respects subjects, cages and covariates. Failed "
        "samples are left out, and listed in the results. summarize-features shows them.",
        outputs=["features", "clades"],
        examples={"find_taxa_that_differ": {**groups, "taxonomy": reference_taxonomy}},
        taxonomy="The lineage of each feature, to name it and to pool it in taxa.",
        sampling_depth="Drop the samples with fewer reads than this; the others are not "
        "rarefied to it. By default only failed samples are dropped, as in "
        "compare-communities.",
    )
    topic.add(
        feature_actions.summarize_features,
        "Summarize the features and taxa that differ",
        "Plot the effects of those that differ, and their abundances by group.",
        examples={
            "plot_the_hits": {
                name: made_by("compare_features", name, **groups)
                for name in ("features", "clades")
            }
        },
        features="The features of compare-features.",
        clades="The clades of the same run.",
    )
