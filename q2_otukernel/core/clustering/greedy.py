"""Abundance- and distance-based greedy clustering, as vsearch and USEARCH define them.

Features are taken from the most abundant down. Each joins a close centroid or, if
there is none, becomes one.
"""

import numpy as np

from q2_otukernel.core.clustering.graph import Graph
from q2_otukernel.core.jit import njit


def greedy(graph: Graph, abundances: np.ndarray) -> np.ndarray:
    """Join the nearest centroid if the graph has distances, else the most abundant."""
    order = np.argsort(-abundances, kind="stable")
    ranks, labels = np.argsort(order), np.full(graph.size, -1)
    for features in graph.blocks(order):
        _assign(graph, features, ranks, labels)
    return labels


@njit
def _assign(
    graph: Graph, features: np.ndarray, ranks: np.ndarray, labels: np.ndarray
) -> None:
    for feature in features:
        best, labels[feature] = (np.inf, 0), feature
        for link in range(graph.offsets[feature], graph.offsets[feature + 1]):
            neighbor = graph.partners[link]
            if labels[neighbor] == neighbor:
                distance = graph.distances[link] if len(graph.distances) else 0.0
                if (distance, ranks[neighbor]) < best:
                    best, labels[feature] = (distance, ranks[neighbor]), neighbor
