"""OptiFit: add features to OTUs whose members do not move."""

import numpy as np

from q2_otukernel.core.clustering.graph import Pairs
from q2_otukernel.core.clustering.opticlust import NO_ANCHORS, objective_for, opticlust
from q2_otukernel.core.clustering.otus import otus_of
from q2_otukernel.core.clustering.refine import refine
from q2_otukernel.core.clustering.settings import Clustering, Settings


def fit(
    pairs: Pairs, reference: np.ndarray, closed: bool, settings: Settings
) -> Clustering:
    """Cluster features of which the first have the labels ``reference``, from 0 up.

    The metric covers all of them. First a query can only join an OTU in which it has
    a close reference, and if ``closed`` the others stay alone. Otherwise the passes
    go on without that rule, and those queries form new OTUs.
    """
    graph = pairs.graph(settings.cutoff)
    is_reference = np.arange(graph.size) < len(reference)
    start = np.concatenate([reference, np.flatnonzero(~is_reference)])
    queries = np.flatnonzero(~is_reference & (graph.degrees > 0))
    order = np.random.default_rng(settings.seed).permutation(queries)
    objective = objective_for(settings.metric, graph.pairs, graph.size)

    otus = otus_of(graph, start)
    history = {"start": otus.confusion(graph.pairs)}
    stop = settings.delta, settings.max_passes
    for anchors in [is_reference] if closed else [is_reference, NO_ANCHORS]:
        for _ in opticlust(graph, otus, order, objective, *stop, anchors):
            history[f"pass {len(history)}"] = otus.confusion(graph.pairs)
    if settings.refine and len(queries):
        otus = refine(graph, otus, queries, objective, settings.seed, start, anchors)
        history["refined"] = otus.confusion(graph.pairs)
    return Clustering(otus.labels, history)
