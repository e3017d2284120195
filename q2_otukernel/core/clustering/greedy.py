"""Abundance- and distance-based greedy clustering, as vsearch and USEARCH define them.

Features are taken from the most abundant down. Each joins a close centroid or, if
there is none, becomes one.
"""

import numpy as np

from q2_otukernel.core.clustering.graph import Measured
from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.links import (
    Graph,
    bit_of,
    blocks_of,
    entries_of,
    lowest_row,
)


def by_abundance(graph: Graph, abundances: np.ndarray) -> np.ndarray:
    """Label each row by its most abundant close centroid."""
    return balls(graph, graph.rows[np.argsort(-abundances, kind="stable")])


def by_distance(measured: Measured, abundances: np.ndarray) -> np.ndarray:
    """Label each feature by its nearest close centroid."""
    order = np.argsort(-abundances, kind="stable")
    ranks, labels = np.argsort(order), np.full(measured.size, -1)
    for features in blocks_of(measured.offsets, order):
        _assign(measured, features, ranks, labels)
    return labels


@njit
def balls(graph: Graph, centres: np.ndarray) -> np.ndarray:
    """Let each centre that is still alone gather the neighbours that are."""
    labels = np.arange(len(graph.rows))
    taken = np.zeros(len(labels) // 64 + 1, np.uint64)
    for centre in centres:
        if not taken[centre >> 6] & bit_of(centre):
            taken[centre >> 6] |= bit_of(centre)
            for entry in entries_of(graph, centre):
                word = graph.words[entry]
                mask = graph.masks[entry] & ~taken[word]
                taken[word] |= mask
                while mask:
                    labels[lowest_row(word, mask)] = centre
                    mask &= mask - np.uint64(1)
    return labels


@njit
def _assign(
    graph: Measured, features: np.ndarray, ranks: np.ndarray, labels: np.ndarray
) -> None:
    for feature in features:
        best, labels[feature] = (np.inf, 0), feature
        for link in range(graph.offsets[feature], graph.offsets[feature + 1]):
            neighbor = graph.partners[link]
            if labels[neighbor] == neighbor:
                distance = graph.distances[link]
                if (distance, ranks[neighbor]) < best:
                    best, labels[feature] = (distance, ranks[neighbor]), neighbor
