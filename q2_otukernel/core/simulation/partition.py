"""A tree's epsilon-partition: complete linkage of its tips, with no distance matrix.

Two tips are depth(a) + depth(b) - 2 fork(a, b) apart, where fork is the depth of
their common ancestor. In a tree, the farthest pair between two clusters runs
through both clusters' centres. A cluster of diameter D therefore acts as one tip:
as deep as its deepest member, and leaving that member's path from the root at the
centre, which is D / 2 higher. Two numbers a cluster are all that linkage needs.
"""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.simulation.tree import Tips
from q2_otukernel.core.threads import progress

_MERGES_A_CALL = 200


@dataclass(frozen=True, eq=False)
class Linkage:
    """Feature i's cluster joins that of ``targets[i]``, at the diameter ``heights[i]``."""

    targets: np.ndarray
    heights: np.ndarray

    @classmethod
    def of(cls, tips: Tips) -> "Linkage":
        n = len(tips.features)
        targets, heights = np.arange(n), np.zeros(n)
        # On a binary grid every sum below is exact, so rounding cannot make a merged
        # cluster nearer than its parts, which would break the chain.
        step = 2.0 ** (np.frexp(tips.depths.max())[1] - 48)
        depths, forks = (np.round(each / step) * step for each in (tips.depths, tips.forks))
        centres = depths.copy()
        neighbours = np.stack([np.arange(n) - 1, np.arange(n) + 1])
        neighbours[1, -1] = -1
        chain = np.zeros(n, np.int64)
        calls = range(n - 1, 0, -_MERGES_A_CALL)
        for left in progress(calls, "Clusters of the tree", len(calls)):
            merges = min(left, _MERGES_A_CALL)
            _merge(depths, centres, forks, neighbours, chain, targets, heights, merges)
        tip_of = np.argsort(tips.features)
        return cls(tips.features[targets][tip_of], heights[tip_of])

    def partition(self, epsilon: float) -> np.ndarray:
        """Number the clusters, no wider than epsilon times the largest distance.

        Epsilon 0 keeps every feature apart, even those at distance 0.
        """
        features = np.arange(len(self.targets))
        if epsilon == 0:
            return features
        joined = self.heights <= epsilon * self.heights.max()
        roots = np.where(joined, self.targets, features)
        while not np.array_equal(roots, further := roots[roots]):
            roots = further
        return np.unique(roots, return_inverse=True)[1]


@njit
def _merge(
    depths: np.ndarray,
    centres: np.ndarray,
    forks: np.ndarray,
    neighbours: np.ndarray,
    chain: np.ndarray,
    targets: np.ndarray,
    heights: np.ndarray,
    merges: int,
) -> None:
    """Follow a chain of nearest neighbours, and merge those that choose each other.

    ``neighbours`` links the remaining clusters leftwards and rightwards, or holds -1.
    ``chain[0]`` is always a remaining cluster.
    """
    top = 0
    while merges:
        a = chain[top]
        previous = chain[top - 1] if top else -1
        b, distance = _nearest(depths, centres, forks, neighbours, a, previous)
        if b != previous:
            top += 1
            chain[top] = b
            continue
        kept, gone = (a, b) if depths[a] >= depths[b] else (b, a)
        centres[kept] = min(centres[kept], depths[kept] - distance / 2)
        targets[gone], heights[gone] = kept, distance
        left, right = neighbours[0, gone], neighbours[1, gone]
        if left >= 0:
            neighbours[1, left] = right
        if right >= 0:
            neighbours[0, right] = left
            forks[right] = min(forks[right], forks[gone])
        chain[top - 1] = kept
        top = max(top - 2, 0)
        merges -= 1


@inline
def _nearest(
    depths: np.ndarray,
    centres: np.ndarray,
    forks: np.ndarray,
    neighbours: np.ndarray,
    a: int,
    previous: int,
) -> tuple[int, float]:
    """Find the cluster nearest to ``a``. ``previous`` wins a tie, so a chain ends."""
    nearest, least = -1, np.inf
    for side in range(2):
        last, b, fork = a, neighbours[side, a], centres[a]
        while b >= 0:
            fork = min(fork, forks[b if side else last])
            if depths[a] - fork > least:
                break
            meeting = min(fork, centres[b])
            distance = (depths[a] - meeting) + (depths[b] - meeting)
            if distance < least or (distance == least and b == previous):
                nearest, least = b, distance
            last, b = b, neighbours[side, b]
    return nearest, least
