"""What a search finds for a block of rows: partners in a list, or as bits."""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount
from q2_otukernel.core.neighbors.dispatch import typed_once

# A tile is so many consecutive rows, with a bit for each.
TILE_WORDS = 8
TILE = 64 * TILE_WORDS


@typed_once
class Hits(NamedTuple):
    """Row ``queries[q]`` has ``counts[q]`` partners, which follow those of the rows before.

    They are rows too, in order. ``distances`` runs beside ``partners``, or is empty if
    only closeness matters.
    """

    queries: np.ndarray
    counts: np.ndarray
    partners: np.ndarray
    distances: np.ndarray


@typed_once
class Marks(NamedTuple):
    """Entry e pairs row ``queries[e]`` with the rows ``masks[e]`` of tile ``tiles[e]``.

    The entries are in order of their queries, and then of their tiles.
    """

    queries: np.ndarray
    tiles: np.ndarray
    masks: np.ndarray

    @classmethod
    def empty(cls, entries: int) -> "Marks":
        queries, tiles = np.empty((2, entries), np.int32)
        return cls(queries, tiles, np.empty((entries, TILE_WORDS), np.uint64))

    def part(self, start: int, stop: int) -> "Marks":
        return Marks(*(array[start:stop] for array in self))

    def counts(self) -> np.ndarray:
        """Count each entry's marks."""
        return self._bits().sum(axis=1, dtype=np.uint16).astype(np.int64)

    def partners(self) -> np.ndarray:
        """List the marked rows."""
        entries, places = np.divmod(np.flatnonzero(self._bits().view(bool)), TILE)
        return (TILE * self.tiles[entries] + places).astype(np.int32)

    def _bits(self) -> np.ndarray:
        return np.unpackbits(self.masks.view(np.uint8), axis=1, bitorder="little")


NO_MARKS = Marks.empty(0)


@inline_no_refcount
def keep(hits: Hits, total: int, partner: int, distance: float) -> int:
    """Add a partner after the ``total`` so far, and return the new total."""
    hits.partners[total] = partner
    if len(hits.distances):
        hits.distances[total] = distance
    return total + 1


@inline_no_refcount
def list_marked(marks: Marks, entry: int, out: np.ndarray, total: int) -> int:
    """Add an entry's rows after the ``total`` so far, and return the new total."""
    for word in range(TILE_WORDS):
        mask, first = marks.masks[entry, word], TILE * marks.tiles[entry] + 64 * word
        while mask:
            out[np.uint64(total)] = first + np.int64(trailing_zeros(mask))
            mask, total = mask & mask - np.uint64(1), total + 1
    return total
