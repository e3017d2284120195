"""Power of a two-group test, for planning a study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from q2_otukernel.common.depth import deep_samples, thinned_to, without_shallow
from q2_otukernel.common.inputs import on_one_footing, require_content
from q2_otukernel.common.kernel_inputs import chosen_kernel, require_size
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.description import PARAMETERS
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform, rarefied
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.power import (
    largest_group,
    simulated_p_values,
    wilson_interval,
)
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.core.threads import use_threads
from q2_otukernel.simulation.pilot import clusters_at, linkage_of, usable_pilot

if TYPE_CHECKING:
    from q2_otukernel.core.simulation.planned_test import PlannedTest

SAMPLE_SIZES = (5, 10, 25, 50, 100)
EPSILONS = (0.0, 0.01, 0.1, 1.0)
# In the tree of clades, reads that differ in one base are already 0.04 to 0.07 apart.
CLADE_EPSILONS = (0.0, 0.1, 0.2, 1.0)
STRING_KERNEL_DEFAULTS = {
    "kernel": "spectrum",
    "transform": DEFAULT_TRANSFORM,
    "sample_kernel": "linear",
}
# Samples over all simulated studies: some hours of work.
MOST_TESTED = 5 * 10**7
# Five kernels, a study's part of each, and the test's own copies.
_BYTES_A_PAIR = 14 * 8


def mmd_power(
    output_dir: str,
    table: Counts,
    sequences: Sequences,
    phylogeny: Tree = None,  # type: ignore[assignment]
    sample_sizes: list | None = None,
    epsilons: list | None = None,
    replicates: int = 100,
    level: float = 0.05,
    kernel: str | None = None,
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str | None = None,
    sampling_depth: int | None = None,
    sample_kernel: str | None = None,
    permutations: int = 199,
    shuffle_features: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> None:
    string_options = _string_options(locals())
    from q2_otukernel.common.page import render
    from q2_otukernel.core.kernels.clades import CladeTree
    from q2_otukernel.core.simulation.planned_test import communities_test
    from q2_otukernel.simulation.report import Plan, power_sections

    table = _without_failed(table, sampling_depth)
    if string_options and sampling_depth:
        table = rarefied(table, sampling_depth, seed)
    table = usable_pilot(table)
    asked, most = sample_sizes or SAMPLE_SIZES, largest_group(len(table.sample_ids))
    sizes = sorted({min(size, most) for size in asked} - {1})
    usual = CLADE_EPSILONS if phylogeny is None else EPSILONS
    scales = sorted(set(map(float, epsilons or usual)))
    _require_feasible(table, sizes, len(scales), replicates, level, permutations)
    with use_threads(threads):
        footing = on_one_footing(table, sequences)
        table, sequences = footing.table, footing.sequences
        if phylogeny is None or not string_options:
            clades = CladeTree.of(table.matrix, sequences)
            placement = clades.place(sequences)
        if string_options:
            test, described = _string_test(string_options, sequences)
        else:
            test = communities_test(clades, placement, thinned_to(sampling_depth))
            described = "compare-communities"
        tree = phylogeny or Tree.of_clades(clades, placement, table.feature_ids)
        linkage = linkage_of(table, tree)
        partitions = [clusters_at(linkage, epsilon) for epsilon in scales]
        p_values = simulated_p_values(
            table.matrix,
            partitions,
            sizes,
            test,
            replicates=replicates,
            permutations=permutations,
            seed=seed,
            shuffle_features=shuffle_features,
        )
    plan = Plan(
        pilot=table,
        too_large=sorted({size for size in asked if size > most}),
        test=described,
        sampling_depth=sampling_depth or (0 if string_options else sampling_depth),
        has_phylogeny=phylogeny is not None,
        shuffled=shuffle_features,
        replicates=replicates,
        permutations=permutations,
        level=level,
    )
    power = _power_table(p_values <= level, scales, partitions, sizes)
    render(output_dir, "Power to find a difference", power_sections(power, plan))


def _string_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the options of a string kernel, or return none if the user named none."""
    names = [*STRING_KERNEL_DEFAULTS, "k", *PARAMETERS]
    named = {name: arguments[name] for name in names if arguments[name] is not None}
    if not named and arguments["normalize"]:
        return {}
    return {**arguments, **STRING_KERNEL_DEFAULTS, **named}


def _string_test(
    options: Mapping[str, Any], sequences: Sequences
) -> tuple["PlannedTest", str]:
    """Return mmd-test on a string kernel, and its description."""
    from q2_otukernel.core.simulation.planned_test import string_kernel_test

    kernel = chosen_kernel(options)
    require_size(kernel, sequences)
    transform, sample_kernel = options["transform"], options["sample_kernel"]
    return (
        string_kernel_test(kernel, sequences, Transform(transform), sample_kernel),
        f"mmd-test on {kernel}, with the {transform} transform and the {sample_kernel} "
        "sample kernel",
    )


def _without_failed(table: Counts, sampling_depth: int | None) -> Counts:
    """Drop the samples that compare-communities would."""
    require_content(table)
    _, needed = deep_samples(table, sampling_depth)
    return without_shallow(table, needed)


def _require_feasible(
    pilot: Counts,
    sizes: list[int],
    scales: int,
    replicates: int,
    level: float,
    permutations: int,
) -> None:
    if 1 / (permutations + 1) > level:
        raise InputError(
            f"Draw at least {np.ceil(1 / level) - 1:,.0f} permutations: with "
            f"{permutations:,}, no p-value can reach the level {level:g}."
        )
    if (tested := replicates * scales * 2 * sum(sizes)) > MOST_TESTED:
        raise InputError(
            "Use fewer replicates, epsilons or sample sizes: these would test "
            f"{tested:,} samples in all, and the limit is {MOST_TESTED:,}."
        )
    most, samples = max(sizes, default=0), len(pilot.sample_ids)
    # A model of new samples needs the kernel of the whole pilot, before and after swaps.
    rows = 2 * (max(most, samples) if 2 * most > samples else most)
    require_memory(
        _BYTES_A_PAIR * rows**2, f"{rows:,} samples", "Give smaller sample_sizes"
    )


def _power_table(
    significant: np.ndarray,
    scales: list[float],
    partitions: list[np.ndarray],
    sizes: list[int],
) -> pd.DataFrame:
    """``significant`` is replicates by epsilons by sizes."""
    power = significant.mean(axis=0).ravel()
    lower, upper = wilson_interval(power, len(significant))
    members = [np.bincount(clusters) for clusters in partitions]
    columns = {
        "epsilon": np.repeat(scales, len(sizes)),
        "clusters": np.repeat([len(each) for each in members], len(sizes)),
        "features that can swap": np.repeat(
            [each[each > 1].sum() for each in members], len(sizes)
        ),
        "samples per group": np.tile(sizes, len(scales)),
        "power": power,
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(columns)
