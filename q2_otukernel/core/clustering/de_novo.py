"""Cluster by any method, with or without a split by taxonomy."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from q2_otukernel.core.clustering.components import components
from q2_otukernel.core.clustering.graph import Graph, Pairs
from q2_otukernel.core.clustering.greedy import greedy
from q2_otukernel.core.clustering.linkage import average_neighbor, furthest_neighbor
from q2_otukernel.core.clustering.opticlust import objective_for, opticlust
from q2_otukernel.core.clustering.otus import OTUs, otus_of
from q2_otukernel.core.clustering.refine import refine
from q2_otukernel.core.clustering.settings import Clustering, Settings
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.neighbors.graph import Neighbors
from q2_otukernel.core.threads import progress

# Finds the pairs of some features within a distance.
Search = Callable[[np.ndarray, float], Neighbors]


def cluster(
    pairs: Pairs,
    abundances: np.ndarray,
    settings: Settings,
    groups: np.ndarray | None = None,
    search: Search | None = None,
) -> Clustering:
    """Form OTUs, none of which spans two of the numbered ``groups``.

    Average neighbour needs distances beyond the cutoff, and gets them from
    ``search`` if there is one.
    """
    cutoff, method = settings.cutoff, settings.method
    graph = pairs.graph(cutoff, groups, settings.needs_distances)
    close = graph.pairs if groups is None else pairs.count(cutoff)
    if method == "opticlust":
        stages = _opticlust_stages(graph, close, settings, groups)
    else:
        if method == "nearest":
            labels = components(graph)
        elif method == "furthest":
            labels = furthest_neighbor(graph, cutoff)
        elif method != "average":
            labels = greedy(graph, abundances)
        elif search is None:
            labels = _average_of_given(pairs, abundances, cutoff, groups)
        else:
            labels = _average_by_search(graph, search, abundances, cutoff)
        stages = iter([(method, otus_of(graph, labels))])
    history = {}
    for stage, otus in stages:
        history[stage] = otus.confusion(close)
    return Clustering(otus.labels, history, close - graph.pairs)


def evaluate(pairs: Pairs, labels: np.ndarray, cutoff: float) -> Clustering:
    graph = pairs.graph(cutoff)
    return Clustering(labels, {"given": otus_of(graph, labels).confusion(graph.pairs)})


def _opticlust_stages(
    graph: Graph, close: int, settings: Settings, groups: np.ndarray | None
) -> Iterator[tuple[str, OTUs]]:
    """Cluster each group on its own confusion matrix, then refine on the whole one."""
    degrees, rng = graph.degrees, np.random.default_rng(settings.seed)
    groups = np.zeros(graph.size, np.int64) if groups is None else groups
    by_group = np.argsort(groups, kind="stable")
    memberships = np.split(by_group, np.flatnonzero(np.diff(groups[by_group])) + 1)
    memberships = [members for members in memberships if degrees[members].any()]

    labels = np.arange(graph.size)
    if settings.initialize == "oneotu":
        for members in memberships:
            linked = members[degrees[members] > 0]
            labels[linked] = linked[0]
    otus = otus_of(graph, labels)
    yield "start", otus

    runs = [
        opticlust(
            graph,
            otus.among(members),
            rng.permutation(members[degrees[members] > 0]),
            objective_for(settings.metric, degrees[members].sum() // 2, len(members)),
            settings.delta,
            settings.max_passes,
        )
        for members in memberships
    ]
    passes = progress(itertools.zip_longest(*runs), "OptiClust passes", total=0)
    for number, _ in enumerate(passes, 1):
        yield f"pass {number}", otus

    if settings.refine and graph.pairs:
        objective = objective_for(settings.metric, close, graph.size)
        otus = otus.among(np.arange(graph.size))
        yield (
            "refined",
            refine(graph, otus, np.flatnonzero(degrees), objective, settings.seed),
        )


def _average(
    pairs: Pairs,
    abundances: np.ndarray,
    cutoff: float,
    radius: float,
    groups: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return labels, and a mask of the features with a mate at an unknown distance."""
    graph = pairs.graph(radius, groups, with_distances=True)
    labels = average_neighbor(graph, abundances, cutoff, radius)
    # At a radius of 1, only pairs that cannot be compared are absent: they count as 1.
    return labels, (otus_of(graph, labels).far_mates > 0) & (radius < 1)


def _average_of_given(
    pairs: Pairs, abundances: np.ndarray, cutoff: float, groups: np.ndarray | None
) -> np.ndarray:
    radius = pairs.neighbors.cutoff
    if radius is None:
        radius = pairs.neighbors.distances.max(initial=cutoff)
    labels, unsure = _average(pairs, abundances, cutoff, radius, groups)
    if unsure.any():
        wider = min(max(0.15, 2 * radius), 0.5)
        again = f"Find the neighbors at a cutoff of {wider:g}, or use"
        raise InputError(
            f"{again if wider > radius else 'Use'} "
            "cluster-features-de-novo, which measures what it needs. Average neighbour at "
            f"{cutoff:g} depends on distances above {radius:g}, which these neighbors do "
            f"not hold, for {unsure.sum():,} features."
        )
    return labels


def _average_by_search(
    graph: Graph, search: Search, abundances: np.ndarray, cutoff: float
) -> np.ndarray:
    """Widen the search, for only the components whose OTUs are not yet certain.

    A merge within the cutoff needs one close pair, so components do not interact.
    """
    labels, component = np.arange(graph.size), components(graph)
    pending, radius = np.flatnonzero(graph.degrees), max(2 * cutoff, 0.01)
    while len(pending):
        pairs = Pairs.of_all(search(pending, radius))
        found, unsure = _average(
            pairs, abundances[pending], cutoff, radius, component[pending]
        )
        labels[pending] = pending[found]
        pending = pending[np.isin(component[pending], component[pending[unsure]])]
        radius = min(1.5 * radius, 1.0)
    return labels
