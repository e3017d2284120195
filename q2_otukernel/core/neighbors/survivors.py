"""Run unaligned queries through the sieve of tiles, and then through that of rows.

Cut the shorter sequence into words that do not overlap. An edit spoils at most one of
them, so a close partner holds all but a few: those words are the probes. Each way to cut
is a round.
"""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.edits import edit_limit
from q2_otukernel.core.neighbors.hits import NO_MARKS, TILE, Marks, list_marked
from q2_otukernel.core.neighbors.sieve import (
    Sieve,
    Sifter,
    mark,
    new_sifter,
    set_round,
    tiles_of,
)
from q2_otukernel.core.neighbors.word_index import (
    EXTRA_LETTERS,
    WordIndex,
    end_margin,
    probes_of,
)

# Rows get one round, since floors.py then finds each survivor's best cut.
_CUTS_FOR_TILES, _CUTS_FOR_ROWS = 3, 1


class Sieves:
    """One thread's pair of sieves, of which a small index has only the second."""

    def __init__(self, index: WordIndex, of_tiles: Sieve | None, cutoff: float) -> None:
        self._index, self._cutoff, longest = index, cutoff, index.packed.lengths[-1]
        self._by_tile = new_sifter(of_tiles, _CUTS_FOR_TILES, longest) if of_tiles else None
        self._by_row = new_sifter(index.sieve, _CUTS_FOR_ROWS, longest)

    def survivors(self, queries: np.ndarray, starts: np.ndarray) -> Marks:
        """Mark the rows that may be close to each query, from its start on."""
        k, stops, opened = self._index.k, self._index.stops[queries], NO_MARKS
        if self._by_tile is not None:
            tiles = np.stack([queries, starts // TILE, -(-stops // TILE)], axis=1)
            opened = self._sift(self._by_tile, k + EXTRA_LETTERS, tiles, NO_MARKS)
            if not len(opened.tiles):
                return opened
        spans = np.stack([queries, starts, stops], axis=1)
        return self._sift(self._by_row, k, spans, opened)

    def _sift(self, sifter: Sifter, k: int, spans: np.ndarray, opened: Marks) -> Marks:
        marks = Marks.empty(len(spans) * len(sifter.every_tile))
        count = _mark(self._index, self._cutoff, sifter, k, spans, opened, marks)
        return marks.part(0, count)


@njit
def _mark(
    index: WordIndex,
    cutoff: float,
    sifter: Sifter,
    k: int,
    spans: np.ndarray,
    opened: Marks,
    marks: Marks,
) -> int:
    """Sift each span's query from its start to its stop, in the ``opened`` tiles if any."""
    words = np.empty(sifter.rows.shape[1], np.int64)
    entries = entry = int(np.int64(0))
    for span in range(len(spans)):
        query, start, stop = spans[span, 0], spans[span, 1], spans[span, 2]
        tiles = tiles_of(sifter, start, stop)
        if len(opened.tiles):
            count = np.int64(0)
            while entry < len(opened.tiles) and opened.queries[entry] == query:
                count = list_marked(opened, entry, sifter.survivors, count)
                entry = entry + 1
            tiles = sifter.survivors[:count]
        limit = edit_limit(index.packed.lengths[query], cutoff)
        margin, cuts = end_margin(limit, k), len(sifter.counts)
        end = max(probes_of(index, sifter.sieve, query, k, words) - margin, 0)
        for cut in range(cuts):
            set_round(sifter, cut, words[margin + cut * k // cuts : end : k])
        before, entries = entries, mark(sifter, limit, start, stop, tiles, marks, entries)
        while before < entries:
            marks.queries[before], before = query, before + 1
    return entries
