"""Furthest and average neighbour on a sparse graph, by nearest-neighbour chains.

Follow nearest neighbours until two clusters are each other's, and merge those: the
tree is the one that merging the closest pair first gives. A pair that the graph
lacks is given the least distance that it could have. That can only make a merge
look too good, so the result is exact if no OTU holds such a pair.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.clustering.components import components, root_of, roots
from q2_otukernel.core.clustering.graph import Measured, Pairs
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.graph import LARGEST_CUTOFF, Neighbors
from q2_otukernel.core.neighbors.links import BLOCK_WORDS, Graph
from q2_otukernel.core.threads import map_blocks

# Averages are rounded to this, so that the order of a sum decides no tie.
_PRECISION = 1e-12
# A radius must be above 0 to grow, and grows gently since its pairs grow much faster.
_LEAST_RADIUS, _WIDENING = 0.01, 1.5
# The searches among doubtful features alone, before all are searched more widely.
_REPAIRS = 4
_LOTS = 16
# Five times the usual cutoff, so that one more search is likely to be the last.
_LEAST_ADVISED_RADIUS = 0.15

# Finds the pairs of some features within a radius.
WiderSearch = Callable[[np.ndarray, float], Neighbors]


class _Links(NamedTuple):
    """A cluster's links fill the graph's rows of its members, which form a list."""

    offsets: np.ndarray
    used: np.ndarray  # entries in each row
    next_row: np.ndarray
    last_row: np.ndarray
    other: np.ndarray  # a member of the cluster at the far end
    total: np.ndarray  # the weighted sum, or the largest, of the known distances
    known: np.ndarray  # the weight of the pairs whose distance is known


class _Study(NamedTuple):
    """What average neighbour knows of each feature.

    A merge within the cutoff needs one close pair, so components do not interact.
    """

    components: np.ndarray
    degrees: np.ndarray
    weights: np.ndarray
    cutoff: float

    @classmethod
    def of(cls, graph: Graph, abundances: np.ndarray, cutoff: float) -> "_Study":
        weights = np.where(abundances > 0, abundances, 1.0)
        return cls(
            components(graph)[graph.rows], graph.degrees[graph.rows], weights, cutoff
        )

    def lots(self, features: np.ndarray) -> list[np.ndarray]:
        """Deal whole components into lots for the threads, the largest first."""
        _, own = np.unique(self.components[features], return_inverse=True)
        links = np.bincount(own, self.degrees[features])
        ranked, lot_of = np.argsort(-links, kind="stable"), np.empty_like(links)
        lot_of[ranked] = _LOTS * (np.cumsum(links[ranked]) - links[ranked]) // links.sum()
        return [features[lot_of[own] == lot] for lot in np.unique(lot_of)]


def furthest_neighbor(graph: Measured, cutoff: float) -> np.ndarray:
    return _agglomerate(graph, np.ones(graph.size), cutoff, np.inf)


def average_of_given(
    graph: Graph, pairs: Pairs, abundances: np.ndarray, cutoff: float
) -> np.ndarray:
    """Label by average neighbour, or refuse if that depends on pairs not given."""
    radius = pairs.neighbors.cutoff
    if radius is None:
        radius = pairs.neighbors.distances.max(initial=cutoff)
    study, labels = _Study.of(graph, abundances, cutoff), np.arange(graph.size)
    unsure = _average(study, pairs, np.flatnonzero(study.degrees), radius, labels)
    if len(unsure):
        wider = min(max(_LEAST_ADVISED_RADIUS, 2 * radius), LARGEST_CUTOFF)
        again = f"Find the neighbors at a cutoff of {wider:g}, or use"
        raise InputError(
            f"{again if wider > radius else 'Use'} "
            "cluster-features-de-novo, which measures what it needs. Average neighbour at "
            f"{cutoff:g} depends on distances above {radius:g}, which these neighbors do "
            f"not hold, for {len(unsure):,} features."
        )
    return labels


def average_by_search(
    graph: Graph, search: WiderSearch, abundances: np.ndarray, cutoff: float
) -> np.ndarray:
    """Widen the search, for only the components whose OTUs are not yet certain."""
    study, labels = _Study.of(graph, abundances, cutoff), np.arange(graph.size)
    pending, radius = np.flatnonzero(study.degrees), max(2 * cutoff, _LEAST_RADIUS)
    while len(pending):
        near = known = Pairs(search(pending, radius), pending, graph.size)
        doubted, wider = pending[:0], radius
        for repair in range(_REPAIRS + 1):
            unsure = _average(study, known, pending, radius, labels)
            pending = pending[np.isin(study.components[pending], study.components[unsure])]
            if repair == _REPAIRS or not len(pending):
                break
            # Few features have a mate at an unknown distance. Measure further among them.
            doubted = np.intersect1d(np.append(doubted, unsure), pending)
            wider = min(_WIDENING * wider, 1.0)
            known = _with_farther(near, search(doubted, wider), doubted, radius)
        radius = min(_WIDENING * radius, 1.0)
    return labels


def _with_farther(near: Pairs, wide: Neighbors, chosen: np.ndarray, radius: float) -> Pairs:
    """Append as more rows the pairs of the ``chosen`` features beyond ``radius``."""
    old, places = near.neighbors, np.searchsorted(near.positions, chosen).astype(np.int32)
    new = np.flatnonzero(wide.distances > radius)
    ends = old.offsets[-1] + np.searchsorted(new, wide.offsets[1:])
    both = replace(
        old,
        owners=np.append(old.owners, places[wide.owners]),
        offsets=np.append(old.offsets, ends),
        partners=np.append(old.partners, places[wide.partners[new]]),
        distances=np.append(old.distances, wide.distances[new]),
    )
    return replace(near, neighbors=both)


def _average(
    study: _Study, pairs: Pairs, features: np.ndarray, radius: float, labels: np.ndarray
) -> np.ndarray:
    """Set the labels of whole components, whose pairs include all within ``radius``.

    Return the features that then have a mate at an unknown distance.
    """

    def label(members: np.ndarray) -> np.ndarray:
        graph = pairs.among(members).measured(np.inf, study.components[members])
        absent = min(radius + _PRECISION, 1.0)
        found = _agglomerate(graph, study.weights[members], study.cutoff, absent)
        labels[members] = members[found]
        unknown = np.bincount(found)[found] - 1 - _known_mates(graph, found)
        # At a radius of 1, only pairs that cannot be compared are absent: they count as 1.
        return members[(unknown > 0) & (radius < 1)]

    return np.concatenate([features[:0], *map_blocks(label, study.lots(features))])


@njit
def _known_mates(graph: Measured, labels: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(labels), np.int64)
    for feature, label in enumerate(labels):
        for link in range(graph.offsets[feature], graph.offsets[feature + 1]):
            counts[feature] += labels[graph.partners[link]] == label
    return counts


def _agglomerate(
    graph: Measured, weights: np.ndarray, cutoff: float, absent: float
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

    def follow(state: tuple[int, int]) -> tuple[int, int]:
        arrays = links, parents, weights, float(cutoff), absent, chain, heights
        return _follow_chains(*arrays, *state)

    while start < size:
        # As a block, so that Ctrl-C stops it on any thread.
        ((start, depth),) = map_blocks(follow, [(start, depth)])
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
    while start < size and work < BLOCK_WORDS:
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
    """Add up a cluster's links by the current clusters, store them so, and count those."""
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
