"""The power of a two-group test, in samples like a pilot's."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.multiple import joint_p_value
from q2_otukernel.core.simulation.new_samples import Population, new_kernels
from q2_otukernel.core.simulation.swaps import draw_swaps, swapped
from q2_otukernel.core.threads import map_jobs

if TYPE_CHECKING:
    from q2_otukernel.core.simulation.planned_test import PlannedTest

# Threads take whole replicates up to this many samples, and share the steps of larger
# ones, so that memory does not grow with the threads.
_SMALL_REPLICATE = 700
# New samples are modelled on a pilot of at least this many, and a group may be this many
# times the pilot. docs/benchmarks/power.md checks the predictions that far.
LEAST_PILOT = 8
REACH = 4


def largest_group(pilot_samples: int) -> int:
    """Return the most samples a group whose power a pilot can predict."""
    return REACH * pilot_samples if pilot_samples >= LEAST_PILOT else pilot_samples // 2


def simulated_p_values(
    pilot: sparse.csr_matrix,
    partitions: Sequence[np.ndarray],
    sizes: Sequence[int],
    test: "PlannedTest",
    *,
    replicates: int,
    permutations: int,
    seed: int,
    shuffle_features: bool = False,
) -> np.ndarray:
    """Return p-values, as replicates by partitions by samples per group, which ascend.

    Where the pilot has enough samples for both groups, they are drawn from it. Larger
    studies have new samples. Within a replicate the sizes share their swaps, and a
    smaller study is the start of a larger, which makes the curves smoother.
    """
    samples, features = pilot.shape
    designs = [Design.of(Question(np.repeat([0, 1], size))) for size in sizes]
    real = [size for size in sizes if 2 * size <= samples]

    def replicate(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        counts = pilot[rng.permutation(samples)]
        if shuffle_features:
            counts = counts[:, rng.permutation(features)].sorted_indices()
        p_values = np.empty((len(partitions), len(sizes)))
        for i, clusters in enumerate(partitions):
            second = swapped(counts, draw_swaps(clusters, rng))
            both = sparse.vstack([counts, second], "csr")
            studies = chain(
                (test.kernels(both[np.r_[:size, -size:0]]) for size in real),
                _new_studies(both, sizes[len(real) :], test, rng),
            )
            for j, kernels in enumerate(studies):
                deals = int(rng.integers(2**32))
                p_values[i, j] = joint_p_value(
                    kernels, designs[j], permutations, deals, test.whiten
                )
        return p_values

    small = 2 * max(sizes, default=0) <= _SMALL_REPLICATE
    return np.array(map_jobs(replicate, range(replicates), "Replicates", small=small))


def _new_studies(
    both: sparse.csr_matrix,
    sizes: Sequence[int],
    test: "PlannedTest",
    rng: np.random.Generator,
) -> Iterator[list[np.ndarray]]:
    """Yield the centred kernels of a study of each size, from a pilot and its swaps."""
    if not sizes:
        return
    populations = [Population.fit(kernel) for kernel in test.kernels(both)]
    most = sizes[-1]
    kernels = new_kernels(populations, np.repeat([0, 1], most), rng)
    for size in sizes:
        rows = np.r_[:size, most : most + size]
        yield [centre(kernel[np.ix_(rows, rows)]) for kernel in kernels]


def wilson_interval(share: np.ndarray, trials: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the 95% score interval of a binomial share."""
    pull = 1.959964**2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)
