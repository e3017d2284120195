"""Connected components, by union-find. A set's root is its lowest member."""

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.links import Graph, blocks_of, entries_of, lowest_row


def components(graph: Graph) -> np.ndarray:
    """Label each row with the lowest that a chain of links leads to."""
    parents, joined = np.arange(graph.size), np.zeros(graph.size // 64 + 1, np.uint64)
    for rows in blocks_of(graph.offsets, np.arange(graph.size)):
        _join_neighbors(graph, rows, parents, joined)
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
def _join_neighbors(
    graph: Graph, rows: np.ndarray, parents: np.ndarray, joined: np.ndarray
) -> None:
    """``joined`` marks rows of each word that are in one set, so one stands for all."""
    for row in rows:
        for entry in entries_of(graph, row):
            word, mask = graph.words[entry], graph.masks[entry]
            known = mask & joined[word]
            joined[word] = joined[word] | mask if known else mask
            mask ^= known & known - np.uint64(1)
            while mask:
                _join(parents, row, np.int64(lowest_row(word, mask)))
                mask &= mask - np.uint64(1)
