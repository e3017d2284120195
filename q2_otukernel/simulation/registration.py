"""Registration of the simulations."""

from q2_types.feature_table import FeatureTable, Frequency
from q2_types.sample_data import SampleData
from q2_types.tree import Phylogeny, Rooted, Unrooted
from qiime2.plugin import Bool, Float, Int, List, Plugin

from q2_otukernel.common.arguments import SHARED, Arguments, between
from q2_otukernel.common.registration import Topic
from q2_otukernel.core.simulation.power import REACH
from q2_otukernel.simulation import actions, newick, power, types

_EPSILON = between(Float, 0, 1)
_SAMPLES = between(Int, 2, 100_000)
_SCALE = (
    "The widest cluster of related features, as a share of the largest distance in the "
    "tree."
)
ARGUMENTS: Arguments = {
    "table": (FeatureTable[Frequency], "A pilot study, which simulated samples resemble."),
    "phylogeny": (
        Phylogeny[Rooted | Unrooted],
        "A tree with branch lengths, and a tip for each of the pilot's features.",
    ),
    "epsilon": (_EPSILON, _SCALE),
    "samples_per_group": (_SAMPLES, "Samples to draw for each group."),
    "samples": (_SAMPLES, "Samples to draw."),
    "phylogenetic": (
        Bool,
        "Take the clusters from the tree. Otherwise they have the same sizes but random "
        "members, which is the paper's control.",
    ),
    "binary": (Bool, "Label a sample 'case' if its trait is above 0, else 'control'."),
    "noise_variance": (
        between(Float, 0, 10**6),
        "Variance of the noise added to a signal of variance 1. By default 0.3, or 0.1 for "
        "a binary trait.",
    ),
    "mean_depth": (
        between(Int, 1, 10**9),
        "Mean reads in a sample. By default the pilot's; the paper used 100,000.",
    ),
    "depth_size": (
        between(Float, 0.01, 10**6),
        "The negative binomial's size: depths have variance mean + mean^2 / size. By "
        "default the pilot's; the paper used 10.",
    ),
    "shuffle_features": (
        Bool,
        "First deal the pilot's abundances out to the features at random, as the paper "
        "does for each data set.",
    ),
    "sample_sizes": (
        List[between(Int, 2, 5_000)],
        f"Samples per group. By default {str(power.SAMPLE_SIZES)[1:-1]}. Sizes above "
        f"{REACH} times the pilot's samples cannot be predicted, and the report says so.",
    ),
    "epsilons": (
        List[_EPSILON],
        f"{_SCALE} 0 gives the false-positive rate. By default "
        f"{str(power.EPSILONS)[1:-1]}; or, with no phylogeny, "
        f"{str(power.CLADE_EPSILONS)[1:-1]}.",
    ),
    "replicates": (
        between(Int, 1, 100_000),
        "Studies to simulate at each size and epsilon.",
    ),
    "level": (
        between(Float, 1e-6, 0.5),
        "The p-value at or below which a study counts as significant.",
    ),
    "simulated_table": (FeatureTable[Frequency], "The simulated reads."),
    "labels": (
        SampleData[types.SimulatedLabels],
        "Sample metadata, with the column 'group'.",
    ),
}


def register(plugin: Plugin) -> None:
    newick.register(plugin)
    types.register(plugin)
    topic = Topic(plugin, ARGUMENTS, ["ishhorowicz2022string"])
    topic.add(
        actions.simulate_groups,
        "Simulate two groups that differ at a phylogenetic scale",
        "Fit a Dirichlet-multinomial to a pilot table and draw group A from it. Group B "
        "has the same concentrations, shuffled within clusters of related features.",
        outputs=["simulated_table", "labels"],
        examples={"simulate_two_groups": {"epsilon": 0.1, "samples_per_group": 25}},
        epsilon=f"{_SCALE} At 0 the groups do not differ; at 1 any features may swap.",
    )
    topic.add(
        actions.simulate_trait,
        "Simulate a host trait that depends on the community",
        "Draw samples from a Dirichlet-multinomial fitted to a pilot table, with a trait "
        "that is linear in their relative abundances. Ten of the twenty most abundant "
        "clusters of related features have an effect.",
        outputs=["simulated_table", "labels"],
        examples={"simulate_a_trait": {"epsilon": 0.2}},
        phylogenetic="A cluster's features share one effect (the paper's Scenario 1). "
        "Otherwise the effects are shuffled among features (Scenario 2).",
        labels="Sample metadata, with the columns 'trait' and, free of noise, 'signal'.",
    )
    topic.add(
        power.mmd_power,
        "Plot the power of a two-group test, to plan a study",
        "Draw many two-group studies of samples like the pilot's, in which related "
        "features change places in one group. Test each as compare-communities does, and "
        "plot the share that reach significance against sample size and the phylogenetic "
        "scale of the difference. Name a string kernel or any of its options for the power "
        "of mmd-test instead.",
        examples={
            "plan_a_study": {
                "sample_sizes": [5, 10, 20],
                "epsilons": [0.0, 0.2],
                "replicates": 20,
            }
        },
        phylogeny="A tree with branch lengths, and a tip for each of the pilot's features. "
        "By default it is the tree of clades that the string kernel finds.",
        **{
            name: f"{SHARED[name][1]} Naming this plans for mmd-test, where it is by "
            f"default '{default}'."
            for name, default in power.STRING_KERNEL_DEFAULTS.items()
        },
        sampling_depth=(
            between(Int, 0, 10**9),
            "Compare the samples at this many reads, and drop those of the pilot that have "
            "fewer. By default compare-communities takes the shallowest sample that did "
            "not fail, and mmd-test all reads. 0 takes all reads in both.",
        ),
    )
