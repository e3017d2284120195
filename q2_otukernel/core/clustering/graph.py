"""Close pairs as the methods read them: each feature with all of its neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.graph import Neighbors
from q2_otukernel.core.threads import spans

# What a loop visits before it returns to Python, where Ctrl-C can stop it.
BLOCK_LINKS = 1 << 24


class Graph(NamedTuple):
    """Feature i is close to ``partners[offsets[i]:offsets[i + 1]]``, in any order.

    ``distances`` runs beside ``partners``, or is empty. Positions are unsigned, which
    spares a loop the test for a negative index.
    """

    offsets: np.ndarray
    partners: np.ndarray
    distances: np.ndarray

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def pairs(self) -> int:
        return len(self.partners) // 2

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    def blocks(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """Cut a list of features into pieces that take well under a second to visit."""
        return _blocks(self.offsets, features)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of a search that join two of ``size`` features.

    ``positions`` places each of the search's features among those; -1 leaves one out.
    """

    neighbors: Neighbors
    positions: np.ndarray
    size: int

    @classmethod
    def of_all(cls, neighbors: Neighbors) -> "Pairs":
        return cls(neighbors, np.arange(len(neighbors.ids)), len(neighbors.ids))

    def count(self, cutoff: float) -> int:
        return int(self._degrees(cutoff, None).sum()) // 2

    def graph(
        self, cutoff: float, groups: np.ndarray | None = None, with_distances: bool = False
    ) -> Graph:
        """Link the pairs within a cutoff, and within one group if there are groups."""
        offsets = np.concatenate([[0], np.cumsum(self._degrees(cutoff, groups))])
        links = offsets[-1]
        graph = Graph(offsets, np.empty(links, np.uint32), np.empty(links * with_distances))
        # The first scattered writes would fault in every page at once, deaf to Ctrl-C.
        for span in spans(links, BLOCK_LINKS):
            graph.partners[slice(*span)] = graph.distances[slice(*span)] = 0
        self._append(cutoff, groups, offsets[:-1].copy(), graph.partners, graph.distances)
        return graph

    def _degrees(self, cutoff: float, groups: np.ndarray | None) -> np.ndarray:
        degrees = np.zeros(self.size, np.int64)
        self._append(cutoff, groups, degrees, np.empty(0, np.uint32), np.empty(0))
        return degrees

    def _append(self, cutoff: float, groups: np.ndarray | None, *out: np.ndarray) -> None:
        found, positions = self.neighbors, self.positions.astype(np.int32)
        groups = np.where(positions < 0, -1, 0 if groups is None else groups[positions])
        pairs = found.owners, found.offsets, found.partners, found.distances
        for rows in _blocks(found.offsets, np.arange(len(found.owners))):
            _link(*pairs, float(cutoff), positions, groups.astype(np.int32), rows, *out)


def _blocks(offsets: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    if offsets[-1] <= BLOCK_LINKS:
        return iter([rows])
    block = np.cumsum(offsets[rows + 1] - offsets[rows]) // BLOCK_LINKS
    return iter(np.split(rows, np.flatnonzero(np.diff(block)) + 1))


@njit
def _link(
    owners: np.ndarray,
    offsets: np.ndarray,
    partners: np.ndarray,
    distances: np.ndarray,
    cutoff: float,
    positions: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    linked: np.ndarray,
    linked_distances: np.ndarray,
) -> None:
    """Append each chosen pair to both of its features; with no room, only count."""
    for row in rows:
        a, group = positions[owners[row]], groups[owners[row]]
        if group < 0:
            continue
        here = np.uint64(ends[a])
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            partner = np.uint32(partners[pair])
            if groups[partner] != group or (len(distances) and distances[pair] > cutoff):
                continue
            b = np.uint32(positions[partner])
            there = np.uint64(ends[b])
            if len(linked):
                linked[here], linked[there] = b, a
            if len(linked_distances):
                linked_distances[here] = linked_distances[there] = distances[pair]
            ends[b] += 1
            here += np.uint64(1)
        ends[a] = here
