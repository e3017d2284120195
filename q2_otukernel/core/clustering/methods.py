"""Make OTUs by any method, fit features to existing ones, or score given ones."""

import itertools
from collections.abc import Iterator

import numpy as np

from q2_otukernel.core.clustering.components import components
from q2_otukernel.core.clustering.draws import Draws
from q2_otukernel.core.clustering.graph import Pairs
from q2_otukernel.core.clustering.greedy import by_abundance, by_distance
from q2_otukernel.core.clustering.linkage import (
    WiderSearch,
    average_by_search,
    average_of_given,
    furthest_neighbor,
)
from q2_otukernel.core.clustering.opticlust import NO_ANCHORS, objective_for, opticlust
from q2_otukernel.core.clustering.otus import OTUs, otus_of
from q2_otukernel.core.clustering.refine import refine
from q2_otukernel.core.clustering.settings import Clustering, Settings
from q2_otukernel.core.neighbors.links import Graph, Links
from q2_otukernel.core.threads import progress


def cluster(
    pairs: Pairs | Links,
    abundances: np.ndarray,
    settings: Settings,
    groups: np.ndarray | None = None,
    search: WiderSearch | None = None,
) -> Clustering:
    """Form OTUs, none of which spans two of the numbered ``groups``.

    ``abundances`` are the features' reads, which order the greedy methods and weigh
    average neighbour. That needs distances beyond the cutoff, and gets them from
    ``search`` if there is one. ``Links`` serve the methods that need no others.
    """
    cutoff, method = settings.cutoff, settings.method
    links = pairs if isinstance(pairs, Links) else pairs.links(cutoff)
    close = links.graph.pairs
    graph = links.graph if groups is None else links.graph.within(groups)
    if method == "opticlust":
        draws = Draws.of(links, settings.seed)
        stages = _opticlust_stages(graph, close, settings, groups, draws)
    else:
        if method == "nearest":
            labels = components(graph)
        elif method == "agc":
            labels = by_abundance(graph, abundances)
        elif method == "average" and search is not None:
            labels = average_by_search(graph, search, abundances, cutoff)[graph.features]
        else:
            assert isinstance(pairs, Pairs)
            labels = _by_distances(graph, pairs, abundances, settings, groups)[
                graph.features
            ]
        stages = iter([(method, otus_of(graph, labels))])
    history = {}
    for stage, otus in stages:
        history[stage] = otus.confusion(close)
    return Clustering(otus.labels[graph.rows], history, close - graph.pairs)


def evaluate(graph: Graph, labels: np.ndarray) -> Clustering:
    """Score OTUs that are given as a number for each feature."""
    otus = otus_of(graph, labels[graph.features])
    return Clustering(labels, {"given": otus.confusion(graph.pairs)})


def fit(
    links: Links, reference: np.ndarray, closed: bool, settings: Settings
) -> Clustering:
    """OptiFit: cluster features whose first have the labels ``reference``, from 0 up.

    The metric covers all of them. First a query can only join an OTU in which it has
    a close reference, and if ``closed`` the others stay alone. Otherwise the passes
    go on without that rule, and those queries form new OTUs.
    """
    graph = links.graph
    is_reference = graph.features < len(reference)
    start = np.append(reference, np.arange(len(reference), graph.size))[graph.features]
    queries = graph.linked(graph.rows[len(reference) :])
    draws = Draws.of(links, settings.seed)
    order = draws.shuffled(queries)
    objective = objective_for(settings.metric, graph.pairs, graph.size)

    otus = otus_of(graph, start)
    history = {"start": otus.confusion(graph.pairs)}
    for anchors in [is_reference] if closed else [is_reference, NO_ANCHORS]:
        for _ in opticlust(graph, otus, order, objective, settings, anchors):
            history[f"pass {len(history)}"] = otus.confusion(graph.pairs)
    if settings.refine and len(queries):
        otus = refine(graph, otus, queries, objective, draws, start, anchors)
        history["refined"] = otus.confusion(graph.pairs)
    return Clustering(otus.labels[graph.rows], history)


def _by_distances(
    graph: Graph,
    pairs: Pairs,
    abundances: np.ndarray,
    settings: Settings,
    groups: np.ndarray | None,
) -> np.ndarray:
    if settings.method == "average":
        return average_of_given(graph, pairs, abundances, settings.cutoff)
    measured = pairs.measured(settings.cutoff, groups)
    if settings.method == "furthest":
        return furthest_neighbor(measured, settings.cutoff)
    return by_distance(measured, abundances)


def _opticlust_stages(
    graph: Graph, close: int, settings: Settings, groups: np.ndarray | None, draws: Draws
) -> Iterator[tuple[str, OTUs]]:
    """Cluster each group on its own confusion matrix, then refine on the whole one.

    Rows are listed in the order of their ids, which settles ties between draws.
    """
    degrees = graph.degrees
    groups = np.zeros(graph.size, np.int64) if groups is None else groups
    by_group = np.argsort(groups, kind="stable")
    memberships = np.split(
        graph.rows[by_group], np.flatnonzero(np.diff(groups[by_group])) + 1
    )
    memberships = [members for members in memberships if degrees[members].any()]

    labels = np.arange(graph.size)
    if settings.initialize == "oneotu":
        for linked in map(graph.linked, memberships):
            labels[linked] = linked[0]
    otus = otus_of(graph, labels)
    yield "start", otus

    runs = [
        opticlust(
            graph,
            otus.among(members),
            draws.shuffled(graph.linked(members)),
            objective_for(settings.metric, degrees[members].sum() // 2, len(members)),
            settings,
        )
        for members in memberships
    ]
    passes = progress(itertools.zip_longest(*runs), "OptiClust passes", total=0)
    for number, _ in enumerate(passes, 1):
        yield f"pass {number}", otus

    if settings.refine and graph.pairs:
        objective = objective_for(settings.metric, close, graph.size)
        otus = otus.among(np.arange(graph.size))
        otus = refine(graph, otus, graph.linked(graph.rows), objective, draws)
        yield "refined", otus
