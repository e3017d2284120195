"""Close pairs as the methods read them: each feature with all of its neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.graph import Neighbors
from q2_otukernel.core.neighbors.hits import Hits
from q2_otukernel.core.neighbors.links import (
    BLOCK_WORDS,
    Links,
    Packer,
    Words,
    blocks_of,
    graph_of,
)
from q2_otukernel.core.threads import map_blocks, spans


class Measured(NamedTuple):
    """Feature i is close to ``partners[offsets[i]:offsets[i + 1]]``, in any order.

    ``distances`` runs beside ``partners``. Positions are unsigned, which spares a loop the
    test for a negative index.
    """

    offsets: np.ndarray
    partners: np.ndarray
    distances: np.ndarray

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)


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

    def among(self, members: np.ndarray) -> "Pairs":
        """Keep some of the features, in the order given."""
        places = np.full(self.size + 1, -1)
        places[members] = np.arange(len(members))
        return Pairs(self.neighbors, places[self.positions], len(members))

    def links(self, cutoff: float) -> Links:
        """Link the pairs within a cutoff. A feature that the search lacks has no id."""
        found, known = self.neighbors, self.positions >= 0
        ids = np.full(self.size, "", object)
        ids[self.positions[known]] = found.ids[known]
        # The search's order keeps similar sequences together.
        owners = found.owners[known[found.owners]]
        row_of = np.full(len(known), -1, np.int32)
        row_of[owners] = np.arange(len(owners))
        lacking = np.setdiff1d(np.arange(self.size), self.positions, assume_unique=True)
        packer = Packer(self.size)

        def pack(block: np.ndarray) -> Words:
            offsets = found.offsets[block[0] : block[-1] + 2]
            pairs, rows = slice(offsets[0], offsets[-1]), row_of[found.owners[block]]
            wanted = found.distances[pairs] <= cutoff
            wanted &= np.repeat(rows >= 0, np.diff(offsets))
            partners = np.where(wanted, row_of[found.partners[pairs]], np.int32(-1))
            return packer.words(
                Hits(rows.astype(np.int64), np.diff(offsets), partners, np.empty(0))
            )

        blocks = blocks_of(found.offsets, np.arange(len(found.owners)))
        pieces = map_blocks(pack, [block for block in blocks if len(block)])
        return Links(ids, graph_of(pieces, np.append(self.positions[owners], lacking)))

    def measured(self, cutoff: float, groups: np.ndarray | None = None) -> Measured:
        """List the pairs within a cutoff, and within one group if there are groups."""
        degrees = np.zeros(self.size, np.int64)
        self._append(cutoff, groups, degrees, np.empty(0, np.uint32), np.empty(0))
        offsets = np.concatenate([[0], np.cumsum(degrees)])
        out = Measured(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1]))
        # The first scattered writes would fault in every page at once, deaf to Ctrl-C.
        for span in spans(offsets[-1], BLOCK_WORDS):
            out.partners[slice(*span)] = out.distances[slice(*span)] = 0
        self._append(cutoff, groups, offsets[:-1].copy(), out.partners, out.distances)
        return out

    def _append(self, cutoff: float, groups: np.ndarray | None, *out: np.ndarray) -> None:
        found, positions = self.neighbors, self.positions.astype(np.int32)
        groups = np.where(positions < 0, -1, 0 if groups is None else groups[positions])
        pairs = found.owners, found.offsets, found.partners, found.distances
        for rows in blocks_of(found.offsets, np.arange(len(found.owners))):
            _link(*pairs, float(cutoff), positions, groups.astype(np.int32), rows, *out)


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
            if groups[partner] != group or distances[pair] > cutoff:
                continue
            b = np.uint32(positions[partner])
            there = np.uint64(ends[b])
            if len(linked):
                linked[here], linked[there] = b, a
                linked_distances[here] = linked_distances[there] = distances[pair]
            ends[b] += 1
            here += np.uint64(1)
        ends[a] = here
