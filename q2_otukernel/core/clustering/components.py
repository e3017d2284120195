"""Connected components, by union-find. A set's root is its lowest member."""

import numpy as np

from q2_otukernel.core.clustering.graph import Graph
from q2_otukernel.core.clustering.otus import neighbors_of
from q2_otukernel.core.jit import inline, njit


def components(graph: Graph) -> np.ndarray:
    """Label each feature with the lowest that a chain of links leads to."""
    parents = np.arange(graph.size)
    for features in graph.blocks(np.arange(graph.size)):
        _join_neighbors(graph, features, parents)
    return roots(parents)


@njit
def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Label the smallest sets of features that no OTU of two assignments reaches out of."""
    parents = np.arange(len(first))
    for labels in (first, second):
        member = np.full(len(labels), -1)
        for feature, label in enumerate(labels):
            if member[label] >= 0:
                _join(parents, member[label], feature)
            member[label] = feature
    return roots(parents)


@njit
def roots(parents: np.ndarray) -> np.ndarray:
    """Point every member at its root, in place."""
    for member in range(len(parents)):
        parents[member] = parents[parents[member]]
    return parents


@inline
def root_of(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@inline
def _join(parents: np.ndarray, a: int, b: int) -> None:
    a, b = root_of(parents, a), root_of(parents, b)
    parents[max(a, b)] = min(a, b)


@njit
def _join_neighbors(graph: Graph, features: np.ndarray, parents: np.ndarray) -> None:
    for feature in features:
        for neighbor in neighbors_of(graph, feature):
            if parents[neighbor] != parents[feature]:
                _join(parents, feature, np.int64(neighbor))
