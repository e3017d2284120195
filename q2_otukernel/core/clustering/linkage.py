"""Furthest and average neighbour on a sparse graph, by nearest-neighbour chains.

Follow nearest neighbours until two clusters are each other's, and merge those: the
tree is the one that merging the closest pair first gives. A pair that the graph
lacks is given the least distance that it could have. That can only make a merge
look too good, so the result is exact if no OTU holds such a pair.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.clustering.components import root_of, roots
from q2_otukernel.core.clustering.graph import BLOCK_LINKS, Graph
from q2_otukernel.core.jit import inline, njit

# Averages are rounded to this, so that the order of a sum decides no tie.
_PRECISION = 1e-12


class _Links(NamedTuple):
    """A cluster's links fill the graph's rows of its members, which form a list."""

    offsets: np.ndarray
    used: np.ndarray  # entries in each row
    next_row: np.ndarray
    last_row: np.ndarray
    other: np.ndarray  # a member of the cluster at the far end
    total: np.ndarray  # the weighted sum, or the largest, of the known distances
    known: np.ndarray  # the weight of the pairs whose distance is known


def furthest_neighbor(graph: Graph, cutoff: float) -> np.ndarray:
    return _agglomerate(graph, np.ones(graph.size), cutoff, np.inf)


def average_neighbor(
    graph: Graph, abundances: np.ndarray, cutoff: float, radius: float
) -> np.ndarray:
    """Cluster a graph of every pair within ``radius``, weighing features by their reads."""
    weights = np.where(abundances > 0, abundances, 1.0)
    return _agglomerate(graph, weights, cutoff, min(radius + _PRECISION, 1.0))


def _agglomerate(
    graph: Graph, weights: np.ndarray, cutoff: float, absent: float
) -> np.ndarray:
    """Merge up to the cutoff. An infinite ``absent`` distance means furthest neighbour.

    The graph's distances are used up.
    """
    size = graph.size
    known = np.repeat(weights, graph.degrees)
    known *= weights[graph.partners]
    total = np.multiply(graph.distances, known, out=graph.distances)
    lists = graph.offsets, graph.degrees, np.full(size, -1), np.arange(size)
    links = _Links(*lists, graph.partners.copy(), total, known)
    parents = np.arange(size)
    chain, heights = np.empty(size + 1, np.int64), np.empty(size + 1)
    start = depth = 0
    while start < size:
        start, depth = _follow_chains(
            links, parents, weights, float(cutoff), absent, chain, heights, start, depth
        )
    return roots(parents)


@njit
def _follow_chains(
    links: _Links,
    parents: np.ndarray,
    weights: np.ndarray,
    cutoff: float,
    absent: float,
    chain: np.ndarray,
    heights: np.ndarray,
    start: int,
    depth: int,
) -> tuple[int, int]:
    """Work for a while; return the first unfinished feature and the chain's depth.

    ``heights[i]`` is the distance from ``chain[i - 1]`` to ``chain[i]``, and falls.
    """
    size = len(parents)
    others, totals, knowns = np.empty(size, np.int64), np.zeros(size), np.zeros(size)
    work = 0
    while start < size and work < BLOCK_LINKS:
        if not depth:
            if parents[start] != start:
                start += 1
                continue
            chain[0], heights[0], depth = start, np.rint(cutoff / _PRECISION) + 1, 1
        top = chain[depth - 1]
        count = _gather(links, parents, top, absent == np.inf, others, totals, knowns)
        work += count + 1
        nearest, height = -1, heights[depth - 1]
        for other in others[:count]:
            pairs = weights[top] * weights[other]
            if absent == np.inf:
                distance = totals[other] if knowns[other] == pairs else absent
            else:
                distance = (totals[other] + (pairs - knowns[other]) * absent) / pairs
            distance = np.rint(distance / _PRECISION)
            totals[other] = knowns[other] = 0
            in_chain = depth > 1 and other == chain[depth - 2]
            if not in_chain and (distance, other) < (height, nearest):
                nearest, height = other, distance

        if nearest >= 0:
            chain[depth], heights[depth] = nearest, height
            depth += 1
        elif depth == 1:
            start, depth = start + 1, 0
        else:
            kept, gone = min(top, chain[depth - 2]), max(top, chain[depth - 2])
            parents[gone] = kept
            weights[kept] += weights[gone]
            links.next_row[links.last_row[kept]] = gone
            links.last_row[kept] = links.last_row[gone]
            depth -= 2
    return start, depth


@inline
def _gather(
    links: _Links,
    parents: np.ndarray,
    cluster: int,
    largest: bool,
    others: np.ndarray,
    totals: np.ndarray,
    knowns: np.ndarray,
) -> int:
    """Add up a cluster's links by today's clusters, store them so, and count those."""
    count, row = 0, cluster
    while row >= 0:
        for link in range(links.offsets[row], links.offsets[row] + links.used[row]):
            other = root_of(parents, np.int64(links.other[link]))
            if other != cluster:
                others[count] = other
                count += knowns[other] == 0
                knowns[other] += links.known[link]
                so_far, more = totals[other], links.total[link]
                totals[other] = max(so_far, more) if largest else so_far + more
        row = links.next_row[row]

    stored, row = 0, cluster
    while True:
        first = links.offsets[row]
        links.used[row] = min(links.offsets[row + 1] - first, count - stored)
        for link, other in enumerate(others[stored : stored + links.used[row]], first):
            links.other[link] = other
            links.total[link], links.known[link] = totals[other], knowns[other]
        stored += links.used[row]
        if stored == count:
            links.next_row[row], links.last_row[cluster] = -1, row
            return count
        row = links.next_row[row]
