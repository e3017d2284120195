"""Registration of the string-kernel actions."""

from qiime2.plugin import Bool, Choices, Int, Plugin, Range, Str

from q2_otukernel.common.arguments import EXPECTED_DEPTH, Arguments, kernel_argument
from q2_otukernel.common.example_data import made_by, table
from q2_otukernel.common.registration import Topic
from q2_otukernel.core.kernels.description import STRING_KERNELS
from q2_otukernel.kernels import actions, clades, types

ARGUMENTS: Arguments = {
    "similarity": (types.StringKernelMatrix, "The similarity between features."),
    "drop_shallow": (
        Bool,
        "With no sampling_depth: drop the samples that are too shallow to set the depth, "
        "as compare-communities does, instead of stopping to name them.",
    ),
    "level": (
        Int % Range(1, None),
        "The rank of the bars, counted from the top: 2 is usually the phylum, 4 the order "
        "and 6 the genus.",
    ),
    "most_abundant": (
        Int % Range(1, None),
        "With a table: how many features to show, those with the most reads.",
    ),
}


def register(plugin: Plugin) -> None:
    types.register(plugin)
    topic = Topic(plugin, ARGUMENTS, ["ishhorowicz2022string"])
    topic.add(
        actions.string_kernel,
        "Similarity between features, from a string kernel",
        "Compute the exact spectrum, mismatch or gappy-pair kernel between each two "
        "sequences. No word spans an ambiguous base, and a sequence with no word is "
        "similar only to itself.",
        outputs=["similarity"],
        examples={"mismatch_kernel": {"kernel": "mismatch", "k": 10, "mismatches": 2}},
        kernel=kernel_argument(STRING_KERNELS),
    )
    topic.add(
        actions.plot_string_kernel,
        "Heat map of a string kernel",
        "Draw the similarity between features, with relatives side by side, to see which "
        "taxa a kernel and word length treat as alike.",
        examples={
            "heat_map_of_abundant_features": {
                "similarity": made_by("string_kernel", k=10),
                "table": table,
            }
        },
        taxonomy="Adds bars that show each feature's taxon.",
        table="Limits the plot to its abundant features.",
    )
    topic.add(
        actions.beta_string_kernel,
        "Distances between samples, from a string kernel",
        "Compare samples by their sequences, so that close relatives count as alike, with "
        "no alignment or tree. For transformed abundances x and y and the similarity S "
        "between features, the distance is sqrt((x - y)' S (x - y)). It is Euclidean, so a "
        "PCoA of it has no negative eigenvalue.",
        outputs=["distance_matrix"],
        examples={"distances_between_samples": {}},
    )
    topic.add(
        clades.beta_clade_kernel,
        "Distances between samples, from clades of similar sequences",
        "Pool each sample's reads in the clades that a string kernel finds, and compare "
        "the clades, as UniFrac does but with no alignment or tree. Each value is what "
        "rarefying would give on average, so the distances are fair to depth, and nothing "
        "is drawn at random. They are Euclidean.",
        outputs=["distance_matrix"],
        examples={"distances_over_clades": {}},
        citations=["ishhorowicz2022string", "lozupone2005unifrac"],
        transform=(
            Str % Choices(clades.TRANSFORMS),
            "What is compared in each clade: its 'presence', log(1 + count) ('log1p'), or "
            "the same centred in each sample ('clr').",
        ),
        sampling_depth=EXPECTED_DEPTH,
    )
