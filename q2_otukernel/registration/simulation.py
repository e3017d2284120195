"""Registration of the simulations."""

from typing import Any

from q2_types.feature_table import FeatureTable, Frequency
from q2_types.sample_data import SampleData
from q2_types.tree import Phylogeny, Rooted, Unrooted
from qiime2.plugin import Bool, Float, Int, List, Plugin, Range

from q2_otukernel.actions.power import EPSILONS, SAMPLE_SIZES, mmd_power
from q2_otukernel.actions.simulation import simulate_groups, simulate_trait
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import (
    SEED,
    SEQUENCES,
    THREADS,
    Arguments,
    register_action,
)
from q2_otukernel.registration.kernel_arguments import (
    GAPS,
    KERNEL,
    MISMATCHES,
    NORMALIZE,
    TRANSFORM,
    K,
)
from q2_otukernel.registration.mmd_arguments import PERMUTATIONS, SAMPLE_KERNEL
from q2_otukernel.types import newick, simulated_labels
from q2_otukernel.types.simulated_labels import SimulatedLabels

_CITED = ["ishhorowicz2022string"]
_EPSILON = Float % Range(0, 1, inclusive_end=True)
_SAMPLES = Int % Range(2, 100_000, inclusive_end=True)
_SCALE_HELP = (
    "The widest cluster of related features, as a share of the largest distance in the "
    "tree."
)

_PILOT_TABLE: Arguments = {
    "table": (FeatureTable[Frequency], "A pilot study, which simulated samples resemble.")
}
_PHYLOGENY: Arguments = {
    "phylogeny": (
        Phylogeny[Rooted | Unrooted],
        "A tree with branch lengths, and a tip for each of the pilot's features.",
    )
}
_POPULATION: Arguments = {
    "mean_depth": (
        Int % Range(1, 10**9, inclusive_end=True),
        "Mean reads in a sample. By default the pilot's; the paper used 100,000.",
    ),
    "depth_size": (
        Float % Range(0.01, 10**6, inclusive_end=True),
        "The negative binomial's size: depths have variance mean + mean^2 / size. By "
        "default the pilot's; the paper used 10.",
    ),
    "shuffle_features": (
        Bool,
        "First deal the pilot's abundances out to the features at random, as the paper "
        "does for each data set.",
    ),
    **SEED,
    **THREADS,
}
_STUDY = {
    "simulated_table": "FeatureTable[Frequency]",
    "labels": "SampleData[SimulatedLabels]",
}


def register(plugin: Plugin) -> None:
    newick.register(plugin)
    simulated_labels.register(plugin)
    _register_groups(plugin)
    _register_trait(plugin)
    _register_power(plugin)


def _outputs(labels: str) -> Arguments:
    return {
        "simulated_table": (FeatureTable[Frequency], "The simulated reads."),
        "labels": (SampleData[SimulatedLabels], f"Sample metadata, with {labels}."),
    }


def _register_groups(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        simulate_groups,
        name="Simulate two groups that differ at a phylogenetic scale",
        description=(
            "Fit a Dirichlet-multinomial to a pilot table and draw group A from it. Group "
            "B has the same concentrations, shuffled within clusters of related features."
        ),
        inputs={**_PILOT_TABLE, **_PHYLOGENY},
        parameters={
            "epsilon": (
                _EPSILON,
                f"{_SCALE_HELP} At 0 the groups do not differ; at 1 any features may swap.",
            ),
            "samples_per_group": (_SAMPLES, "Samples to draw for each group."),
            "phylogenetic": (
                Bool,
                "Take the clusters from the tree. Otherwise they have the same sizes but "
                "random members, which is the paper's control.",
            ),
            **_POPULATION,
        },
        outputs=_outputs("the column 'group'"),
        citations=_CITED,
        examples=[simulate_two_groups],
    )


def _register_trait(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        simulate_trait,
        name="Simulate a host trait that depends on the community",
        description=(
            "Draw samples from a Dirichlet-multinomial fitted to a pilot table, with a "
            "trait that is linear in their relative abundances. Ten of the twenty most "
            "abundant clusters of related features have an effect."
        ),
        inputs={**_PILOT_TABLE, **_PHYLOGENY},
        parameters={
            "epsilon": (_EPSILON, _SCALE_HELP),
            "samples": (_SAMPLES, "Samples to draw."),
            "phylogenetic": (
                Bool,
                "A cluster's features share one effect (the paper's Scenario 1). Otherwise "
                "the effects are shuffled among features (Scenario 2).",
            ),
            "binary": (
                Bool,
                "Label a sample 'case' if its trait is above 0, else 'control'.",
            ),
            "noise_variance": (
                Float % Range(0, 10**6, inclusive_end=True),
                "Variance of the noise added to a signal of variance 1. By default 0.3, or "
                "0.1 for a binary trait.",
            ),
            **_POPULATION,
        },
        outputs=_outputs("the columns 'trait' and, free of noise, 'signal'"),
        citations=_CITED,
        examples=[simulate_a_trait],
    )


def _register_power(plugin: Plugin) -> None:
    register_action(
        plugin.visualizers,
        mmd_power,
        name="Plot the power of the MMD test, to plan a study",
        description=(
            "Simulate many two-group studies from a pilot, as simulate-groups does, test "
            "each, and plot the share that reach significance against sample size and the "
            "phylogenetic scale of the difference."
        ),
        inputs={**_PILOT_TABLE, **SEQUENCES, **_PHYLOGENY},
        parameters={
            "sample_sizes": (
                List[Int % Range(2, 5_000, inclusive_end=True)],
                f"Samples per group. By default {str(SAMPLE_SIZES)[1:-1]}.",
            ),
            "epsilons": (
                List[_EPSILON],
                f"{_SCALE_HELP} 0 gives the false-positive rate. By default "
                f"{str(EPSILONS)[1:-1]}.",
            ),
            "replicates": (
                Int % Range(1, 100_000, inclusive_end=True),
                "Studies to simulate at each size and epsilon.",
            ),
            "level": (
                Float % Range(1e-6, 0.5, inclusive_end=True),
                "The p-value at or below which a study counts as significant.",
            ),
            **KERNEL,
            **K,
            **MISMATCHES,
            **GAPS,
            **NORMALIZE,
            **TRANSFORM,
            "sampling_depth": (
                Int % Range(0, 10**9, inclusive_end=True),
                "Give every sample this many reads, as rarefying would. By default, or at "
                "0, depths vary, and alike in both groups.",
            ),
            **SAMPLE_KERNEL,
            **PERMUTATIONS,
            **_POPULATION,
        },
        citations=_CITED,
        examples=[plan_a_study],
    )


def simulate_two_groups(use: Any) -> None:
    example_data.show(
        use,
        "simulate_groups",
        _STUDY,
        table=example_data.table,
        phylogeny=example_data.phylogeny,
        epsilon=0.1,
        samples_per_group=25,
    )


def simulate_a_trait(use: Any) -> None:
    example_data.show(
        use,
        "simulate_trait",
        _STUDY,
        table=example_data.table,
        phylogeny=example_data.phylogeny,
        epsilon=0.2,
    )


def plan_a_study(use: Any) -> None:
    example_data.show(
        use,
        "mmd_power",
        {"visualization": "Visualization"},
        table=example_data.table,
        sequences=example_data.sequences,
        phylogeny=example_data.phylogeny,
        sample_sizes=[5, 10, 20],
        epsilons=[0.0, 0.2],
        replicates=20,
    )
