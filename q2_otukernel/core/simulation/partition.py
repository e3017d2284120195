"""A tree's epsilon-partition: complete linkage of its tips, with no distance matrix.

Two tips are depth(a) + depth(b) - 2 fork(a, b) apart, where fork is the depth of
their common ancestor. In a tree, the farthest pair between two clusters runs
through both clusters' centres. A cluster of diameter D therefore acts as one tip:
as deep as its deepest member, and leaving that member's path from the root at the
centre, which is D / 2 higher. Two numbers a cluster are all that linkage needs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.simulation.tree import Tips
from q2_otukernel.core.threads import progress

# Merges are made up to each of these shares of the tree's width in turn. Clusters then
# grow at one pace, and a wide one does not search among many that are still narrow.
_CEILINGS = np.geomspace(1e-3, 1, 40)
_SEARCHES_A_CALL = 1000


class _Clusters(NamedTuple):
    """Cluster i stands where tip i does, and remains while it is its own target."""

    depths: np.ndarray
    centres: np.ndarray
    forks: np.ndarray
    beside: np.ndarray  # the remaining clusters to the left and right, or -1
    targets: np.ndarray
    heights: np.ndarray
    shallowest: float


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
        beside = np.stack([np.arange(n) - 1, np.append(np.arange(1, n), -1)])
        clusters = _Clusters(
            depths, depths.copy(), forks, beside, targets, heights, depths.min()
        )
        chain, gaps = np.empty(n + 1, np.int64), np.empty(n + 1)
        for share in progress(_CEILINGS, "Clusters of the tree", len(_CEILINGS)):
            ceiling, start, length = 2 * share * depths.max() + step, 0, 0
            while start < n:
                start, length = _merge(clusters, ceiling, chain, gaps, start, length)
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
    clusters: _Clusters,
    ceiling: float,
    chain: np.ndarray,
    gaps: np.ndarray,
    start: int,
    length: int,
) -> tuple[int, int]:
    """Follow chains of nearest neighbours, and merge those that choose each other.

    Return the first tip that may still merge below the ceiling, and its chain's length.
    ``gaps[i]`` is the distance from ``chain[i - 1]`` to ``chain[i]``, and falls.
    """
    for _ in range(_SEARCHES_A_CALL):
        if not length:
            while start < len(clusters.targets) and clusters.targets[start] != start:
                start += 1
            if start == len(clusters.targets):
                break
            chain[0], gaps[0], length = start, ceiling, 1
        nearer, gap = _nearest(clusters, chain[length - 1], gaps[length - 1])
        if nearer >= 0:
            chain[length], gaps[length] = nearer, gap
            length += 1
        elif length == 1:
            start, length = start + 1, 0
        else:
            _join(clusters, chain[length - 1], chain[length - 2], gap)
            length -= 2
    return start, length


@inline
def _nearest(clusters: _Clusters, a: int, least: float) -> tuple[int, float]:
    """Find the cluster nearest to ``a``, or -1 if none is nearer than ``least``."""
    depths, centres, forks, beside, _, _, shallowest = clusters
    nearest = -1
    for side in range(2):
        last, b, fork = a, beside[side, a], centres[a]
        while b >= 0:
            fork = min(fork, forks[b if side else last])
            if (depths[a] - fork) + max(shallowest - fork, 0) >= least:
                break
            meeting = min(fork, centres[b])
            distance = (depths[a] - meeting) + (depths[b] - meeting)
            if distance < least:
                nearest, least = b, distance
            last, b = b, beside[side, b]
    return nearest, least


@inline
def _join(clusters: _Clusters, a: int, b: int, distance: float) -> None:
    depths, centres, forks, beside, targets, heights, _ = clusters
    kept, gone = (a, b) if depths[a] >= depths[b] else (b, a)
    centres[kept] = min(centres[kept], depths[kept] - distance / 2)
    targets[gone], heights[gone] = kept, distance
    left, right = beside[0, gone], beside[1, gone]
    if left >= 0:
        beside[1, left] = right
    if right >= 0:
        beside[0, right] = left
        forks[right] = min(forks[right], forks[gone])
