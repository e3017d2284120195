"""Power of the two-group test, for planning a study."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.common.kernel_inputs import chosen_kernel, kernel_sequences
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM, Transform
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.power import simulated_p_values, wilson_interval
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.core.threads import use_threads
from q2_otukernel.simulation.actions import require_drawable
from q2_otukernel.simulation.pilot import fit_pilot

SAMPLE_SIZES = (5, 10, 25, 50, 100)
EPSILONS = (0.0, 0.01, 0.1, 1.0)
# Samples times features over all replicates: some hours of work.
MOST_DRAWS = 10**11

_MOST_DENSE_FEATURES = 5_000


def mmd_power(
    output_dir: str,
    table: Counts,
    sequences: Sequences,
    phylogeny: Tree,
    sample_sizes: list | None = None,
    epsilons: list | None = None,
    replicates: int = 100,
    level: float = 0.05,
    kernel: str = "spectrum",
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str = DEFAULT_TRANSFORM,
    sampling_depth: int | None = None,
    sample_kernel: str = "linear",
    permutations: int = 199,
    mean_depth: int | None = None,
    depth_size: float | None = None,
    shuffle_features: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.simulation.report import power_sections

    sizes = sorted(set(sample_sizes or SAMPLE_SIZES))
    scales = sorted(set(map(float, epsilons or EPSILONS)))
    string_kernel = chosen_kernel(locals())
    _require_feasible(table, sizes[-1], len(scales), replicates, level, permutations)
    with use_threads(threads):
        pilot = fit_pilot(table, phylogeny, mean_depth, depth_size)
        community = pilot.community
        if sampling_depth:
            # Rarefying a Dirichlet-multinomial gives the same model at a fixed depth.
            community = replace(community, mean_depth=sampling_depth, depth_size=np.inf)
        partitions = [pilot.partition(epsilon) for epsilon in scales]
        sequences = kernel_sequences(pilot.table, sequences, string_kernel)
        p_values = simulated_p_values(
            community,
            partitions,
            sizes,
            _distances(string_kernel, sequences, Transform(transform)),
            shuffle_features=shuffle_features,
            sample_kernel=sample_kernel,
            replicates=replicates,
            permutations=permutations,
            seed=seed,
        )
    cells = pd.MultiIndex.from_product(
        [scales, sizes], names=["epsilon", "samples per group"]
    )
    power = cells.to_frame(index=False)
    power.insert(1, "clusters", np.repeat([c.max() + 1 for c in partitions], len(sizes)))
    power["power"] = rejected = (p_values <= level).mean(axis=0).ravel()
    power["lower"], power["upper"] = wilson_interval(rejected, replicates)
    test = (
        f"{string_kernel} with the {transform} transform, the {sample_kernel} sample "
        f"kernel and {permutations:,} permutations"
    )
    sections = power_sections(power, pilot.table, community, test, replicates, level)
    render(output_dir, "Power of the MMD test", sections)


def _require_feasible(
    table: Counts, size: int, scales: int, replicates: int, level: float, permutations: int
) -> None:
    if 1 / (permutations + 1) > level:
        raise InputError(
            f"Draw at least {np.ceil(1 / level) - 1:,.0f} permutations: with "
            f"{permutations:,}, no p-value can reach the level {level:g}."
        )
    require_drawable(2 * size, table)
    if (draws := replicates * (scales + 1) * size * len(table.feature_ids)) > MOST_DRAWS:
        raise InputError(
            "Use fewer replicates, epsilons, samples or features: these need "
            f"{draws:.1e} draws, and the limit is {MOST_DRAWS:.0e}."
        )


def _distances(
    kernel: Kernel, sequences: Sequences, transform: Transform
) -> Callable[[sparse.csr_matrix], np.ndarray]:
    """Prepare a kernel for many tables of the same features."""
    from q2_otukernel.core.kernels.samples import to_distances
    from q2_otukernel.core.kernels.similarity import similarity

    s = similarity(kernel, sequences)
    if kernel.name != "mismatch" or len(sequences) > _MOST_DENSE_FEATURES:
        return lambda counts: to_distances(s.gram(transform(counts)))
    # The mismatch kernel would compare its k-mers again for each table.
    matrix = s.matrix()

    def dense(counts: sparse.csr_matrix) -> np.ndarray:
        profiles = transform(counts).dense()
        return to_distances(profiles @ matrix @ profiles.T)

    return dense
