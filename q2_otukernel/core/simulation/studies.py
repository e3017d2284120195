"""The paper's two simulation studies: two groups, and a host trait."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.simulation.communities import Community

CANDIDATE_CLUSTERS = 20
CAUSAL_CLUSTERS = 10
EFFECT_VARIANCE = 10.0


@dataclass(frozen=True, eq=False)
class SimulatedTrait:
    """``trait`` is ``signal`` plus noise or, if binary, 1.0 where that is positive."""

    counts: sparse.csr_matrix
    effects: np.ndarray
    signal: np.ndarray
    trait: np.ndarray


def simulate_groups(
    community: Community, clusters: np.ndarray, per_group: int, rng: np.random.Generator
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return counts and their groups, all of 0 and then all of 1.

    The second group's concentrations are the first's, shuffled within each cluster.
    """
    populations = community, community.shuffled(rng, clusters)
    counts = sparse.vstack([each.draw(per_group, rng) for each in populations], "csr")
    return counts, np.repeat([0, 1], per_group)


def simulate_trait(
    community: Community,
    clusters: np.ndarray,
    samples: int,
    rng: np.random.Generator,
    *,
    phylogenetic: bool = True,
    noise_variance: float = 0.3,
    binary: bool = False,
) -> SimulatedTrait:
    """Simulate a trait that is linear in relative abundances.

    Ten of the twenty most abundant clusters of two or more features each get one
    effect, which their features share (Scenario 1). If not ``phylogenetic``, the
    effects are then shuffled among the features of all twenty (Scenario 2).
    """
    counts = community.draw(samples, rng)
    sizes = np.bincount(clusters)
    if sizes.max() < 2:
        raise InputError(
            "Raise epsilon: no cluster of the tree has two features to share an effect."
        )
    reads = np.bincount(clusters, np.asarray(counts.sum(axis=0)).ravel())
    ranked = np.argsort(-reads, kind="stable")
    candidates = ranked[sizes[ranked] > 1][:CANDIDATE_CLUSTERS]
    causal = rng.permutation(candidates)[:CAUSAL_CLUSTERS]
    shared = np.zeros(len(sizes))
    shared[causal] = rng.normal(0, np.sqrt(EFFECT_VARIANCE), len(causal))
    effects = shared[clusters]
    if not phylogenetic:
        eligible = np.isin(clusters, candidates)
        effects[eligible] = rng.permutation(effects[eligible])
    signal = counts @ effects / np.asarray(counts.sum(axis=1)).ravel()
    if signal.std() <= 1e-9 * np.abs(effects).max():
        raise InputError(
            "Choose another epsilon, above 0 and below 1: the clusters that carry the "
            "effects hold the same share of the reads in every sample."
        )
    signal = (signal - signal.mean()) / signal.std()
    trait = signal + rng.normal(0, np.sqrt(noise_variance), samples)
    return SimulatedTrait(counts, effects, signal, (trait > 0) * 1.0 if binary else trait)
