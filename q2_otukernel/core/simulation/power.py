"""The power of the two-group test, by simulation."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.kernel_test import kernel_test
from q2_otukernel.core.simulation.communities import Community
from q2_otukernel.core.threads import map_jobs

# Threads take whole replicates up to this many values, and share the steps of larger
# ones, so that memory does not grow with the threads.
_SMALL_REPLICATE = 4 * 10**6


def simulated_p_values(
    community: Community,
    partitions: Sequence[np.ndarray],
    sizes: Sequence[int],
    distances_of: Callable[[sparse.csr_matrix], np.ndarray],
    *,
    shuffle_features: bool,
    sample_kernel: str,
    replicates: int,
    permutations: int,
    seed: int,
) -> np.ndarray:
    """Return p-values, as replicates by partitions by samples per group.

    Within a replicate the first group is drawn once, and a smaller study is the
    start of the largest. That saves draws, and makes the curves smoother.
    """
    most = max(sizes)
    designs = [Design.of(Question(np.repeat([0, 1], size))) for size in sizes]

    def replicate(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        population = community.shuffled(rng) if shuffle_features else community
        first = population.draw(most, rng)
        p_values = np.empty((len(partitions), len(sizes)))
        for i, clusters in enumerate(partitions):
            second = population.shuffled(rng, clusters).draw(most, rng)
            distances = distances_of(sparse.vstack([first, second], "csr"))
            for j, size in enumerate(sizes):
                rows = np.r_[:size, most : most + size]
                kernel = centred_kernel(sample_kernel, distances[np.ix_(rows, rows)])
                test = kernel_test(
                    kernel, designs[j], permutations, rng.integers(2**32), label=None
                )
                p_values[i, j] = test.p_value
        return p_values

    values = most * (len(community.concentrations) + most + permutations)
    small = values <= _SMALL_REPLICATE
    return np.array(map_jobs(replicate, range(replicates), "Replicates", small=small))


def wilson_interval(share: np.ndarray, trials: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the 95% score interval of a binomial share."""
    pull = 1.959964**2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)
