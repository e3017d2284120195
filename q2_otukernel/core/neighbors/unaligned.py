"""Close pairs of unaligned sequences, by edit distance.

Cut the shorter sequence into words that do not overlap. An edit spoils at most one
of them, so a close partner holds all but a few: those words are the sieve's probes.
Each of the k ways to cut is a round. Survivors that pivots.py does not prove close, nor
floors.py far, are measured in edits.py.
"""

import threading
from collections import ChainMap

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.edits import (
    DOUBTFUL,
    FAR,
    NO_FLOORS,
    Candidates,
    distance_of,
    edit_limit,
    measure,
    new_table,
)
from q2_otukernel.core.neighbors.floors import LEAST_LIMIT, with_floors
from q2_otukernel.core.neighbors.graph import Closeness
from q2_otukernel.core.neighbors.pivots import LEAST_CROWD, Layouts, lay_out, settle
from q2_otukernel.core.neighbors.sieve import (
    Hits,
    Sifter,
    new_sifter,
    set_round,
    sift,
    tiles_of,
)
from q2_otukernel.core.neighbors.slices import BATCH
from q2_otukernel.core.neighbors.word_index import (
    EXTRA_LETTERS,
    WordIndex,
    index_words,
    long_words_of,
    tile_sieve,
    word_length,
    words_of,
)
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans

# The sieve of tiles only saves work, so it tries just a few of the ways to cut.
_CUTS_FOR_TILES = 3
# Above this, most survivors are far, and one pass drops them before the exact passes.
_LEAKY_CUTOFF = 0.045
# Pivots are sought among one row in so many. They do not repay their compiling among few
# sequences, nor their alignments where a close pair may have more than so many edits.
_SAMPLE_STEP, _FEWEST_FOR_PIVOTS, _MOST_FOR_PIVOTS = 48, 4000, 48


class EditSearch:
    """Rows are in order of length, so a partner is no shorter than its query."""

    def __init__(self, sequences: Sequences, closeness: Closeness) -> None:
        k = word_length(sequences)
        self._index = index_words(sequences, k, closeness.min_coverage)
        self._tile_sieve = tile_sieve(self._index)
        self.order = self._index.order
        self._cutoff, self._longest = closeness.cutoff, int(sequences.lengths.max())
        typical = np.sqrt(np.mean(sequences.lengths**2.0))
        self.steps_per_pair = typical * (1 + 2 * self._cutoff * typical) / BATCH
        self._spaces = threading.local()
        self._layouts: Layouts | None = None

    def lay_out_crowds(self) -> None:
        """Spend a little on pivots, for a search that needs no distances."""
        lengths = self._index.packed.lengths
        limit = edit_limit.py_func(lengths[len(lengths) // 2], self._cutoff)
        if len(lengths) < _FEWEST_FOR_PIVOTS or limit > _MOST_FOR_PIVOTS:
            return

        def crowds_among(rows: np.ndarray) -> dict[int, np.ndarray]:
            counts = np.empty_like(rows)
            found = np.empty(len(rows) * len(lengths), np.int32)
            self._list(Hits(rows, counts, found, np.empty(0)))
            lists = zip(rows, np.split(found, np.cumsum(counts)), strict=False)
            return {row: each.copy() for row, each in lists if len(each) >= LEAST_CROWD}

        sample = np.arange(0, len(lengths), _SAMPLE_STEP)
        blocks = [sample[slice(*span)].copy() for span in spans(len(sample), 32)]
        crowds = dict(ChainMap(*map_blocks(crowds_among, blocks)))
        if sum(map(len, crowds.values())) * _SAMPLE_STEP >= LEAST_CROWD * len(lengths):
            self._layouts = lay_out(self._index, crowds, 2 * limit + 4)

    def _list(self, hits: Hits) -> None:
        index, space = self._index, self._spaces
        if not hasattr(space, "by_row"):
            space.by_tile = new_sifter(self._tile_sieve, _CUTS_FOR_TILES, self._longest)
            space.by_row = new_sifter(index.sieve, index.k, self._longest)
        _list_survivors(index, self._cutoff, space.by_tile, space.by_row, hits)

    def run(self, hits: Hits) -> None:
        index, cutoff, space = self._index, self._cutoff, self._spaces
        if not hasattr(space, "table"):
            space.table = new_table(self._longest, cutoff)
            space.lists = np.empty((3, len(hits.partners)), np.int32)
        queries, results, chosen = space.lists
        candidates, floors = Candidates(queries, hits.partners, results), NO_FLOORS
        self._list(hits)
        if self._layouts is None:
            count = hits.counts.sum()
            queries[:count] = np.repeat(hits.queries, hits.counts)
            chosen[:count] = np.arange(count)
        else:
            count = settle(
                self._layouts, index.packed.lengths, cutoff, hits, candidates, chosen
            )
        chosen = chosen[:count]

        # One pass settles nearly every pair; the exact passes take what it leaves.
        length = index.packed.lengths[hits.queries[0]]
        if long := count and edit_limit.py_func(length, cutoff) >= LEAST_LIMIT:
            chosen, floors = with_floors(index, candidates, chosen, cutoff)
        if long or cutoff > _LEAKY_CUTOFF or not len(hits.distances):
            measure(index.packed, candidates, chosen, cutoff, False, floors, space.table)
            found = results.take(chosen)
            chosen = chosen[found != FAR if len(hits.distances) else found == DOUBTFUL]
        if len(chosen):
            measure(index.packed, candidates, chosen, cutoff, True, floors, space.table)
        _keep_close(index.packed.lengths, cutoff, results, hits)


@njit
def _list_survivors(
    index: WordIndex, cutoff: float, by_tile: Sifter, by_row: Sifter, hits: Hits
) -> None:
    """Make a hit of whatever the sieves let through."""
    lengths = index.packed.lengths
    words = np.empty(lengths[hits.queries[-1]], np.int64)
    total = 0
    for q, query in enumerate(hits.queries):
        limit = edit_limit(lengths[query], cutoff)
        survivors = _candidates(index, query, limit, by_tile, by_row, words)
        for place in range(len(survivors)):
            hits.partners[np.uint64(total + place)] = survivors[place]
        hits.counts[q], total = len(survivors), total + len(survivors)


@njit
def _keep_close(
    lengths: np.ndarray, cutoff: float, results: np.ndarray, hits: Hits
) -> None:
    first, total = 0, np.uint64(0)
    for q, query in enumerate(hits.queries):
        before, length = total, lengths[query]
        for pair in range(np.uint64(first), np.uint64(first + hits.counts[q])):
            distance = distance_of(results[pair], length)
            hits.partners[total] = hits.partners[pair]
            if len(hits.distances):
                hits.distances[total] = distance
            total += np.uint64(distance <= cutoff)
        first, hits.counts[q] = first + hits.counts[q], total - before


@inline
def _candidates(
    index: WordIndex,
    query: int,
    limit: int,
    by_tile: Sifter,
    by_row: Sifter,
    words: np.ndarray,
) -> np.ndarray:
    """Return the later rows that may be within ``limit`` differences of the query."""
    start, stop = query + 1, index.stops[query]
    tiles = tiles_of(by_row, start, stop)
    if len(by_tile.sieve.grades) and len(tiles):
        probes = long_words_of(index, by_tile.sieve, query, words)
        _set_cuts(by_tile, probes, index.k + EXTRA_LETTERS, limit)
        first, end = np.int64(tiles[0]), tiles[-1] + 1
        tiles = sift(by_tile, limit, first, end, tiles_of(by_tile, first, end))
    _set_cuts(by_row, words_of(index, query, index.k, words), index.k, limit)
    return sift(by_row, limit, start, stop, tiles)


@inline
def _set_cuts(sifter: Sifter, probes: np.ndarray, k: int, limit: int) -> None:
    # The query may overhang an equally long partner by limit - 1 letters, at the cost
    # of one difference. Inside this margin, that spoils only one word.
    margin, cuts = max(limit - 1 - k, 0), len(sifter.counts)
    for cut in range(cuts):
        set_round(
            sifter, cut, probes[margin + cut * k // cuts : max(len(probes) - margin, 0) : k]
        )
