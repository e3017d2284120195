"""Registration of the simulations."""

from typing import Any

from q2_types.feature_table import FeatureTable, Frequency
from q2_types.sample_data import SampleData
from q2_types.tree import Phylogeny, Rooted, Unrooted
from qiime2.plugin import Bool, Float, Int, Plugin, Range

from q2_otukernel.actions.simulation import simulate_groups, simulate_trait
from q2_otukernel.registration import example_data
from q2_otukernel.registration.common import SEED, THREADS, Arguments, register_action
from q2_otukernel.types import simulated_labels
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
    simulated_labels.register(plugin)
    _register_groups(plugin)
    _register_trait(plugin)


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
