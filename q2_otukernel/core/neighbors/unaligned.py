"""Close pairs of unaligned sequences, by edit distance.

Cut the shorter sequence into words that do not overlap. An edit spoils at most one
of them, so a close partner holds all but a few: those words are the sieve's probes.
Each of the k ways to cut is a round. Survivors are then measured exactly.
"""

import numpy as np

from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros
from q2_otukernel.core.neighbors.edits import (
    MOST_IN_A_BYTE,
    WORD_LETTERS,
    Packed,
    Table,
    count_substitutions,
    distance_of,
    measure,
)
from q2_otukernel.core.neighbors.graph import ROUNDING, Closeness
from q2_otukernel.core.neighbors.sieve import (
    LANES,
    Hits,
    Sifter,
    keep,
    new_sifter,
    set_round,
    sift,
    tiles_of,
)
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

# The sieve of tiles only saves work, so it tries just a few of the ways to cut.
_CUTS_FOR_TILES = 3


class EditSearch:
    """Rows are in order of length, so a partner is no shorter than its query."""

    def __init__(self, sequences: Sequences, closeness: Closeness) -> None:
        k = word_length(sequences)
        self._index = index_words(sequences, k, closeness.min_coverage)
        self._tile_sieve = tile_sieve(self._index)
        self.order = self._index.order
        self._cutoff, self._longest = closeness.cutoff, int(sequences.lengths.max())
        self.steps_per_pair = self._longest * (1 + 2 * self._cutoff * self._longest) / LANES

    def run(self, hits: Hits) -> None:
        length = self._index.packed.lengths[hits.queries[-1]]
        limit = int(self._cutoff * (length + 2) + ROUNDING)
        kind = np.uint8 if limit <= MOST_IN_A_BYTE else np.uint16
        size = (self._longest + 2 * limit + 3 * WORD_LETTERS) * LANES
        table = Table(
            cells=aligned_zeros((size,), kind),
            letters=aligned_zeros((size,), kind),
            gathered=aligned_zeros((LANES,), np.uint64),
            results=np.empty(LANES, np.int64),
        )
        by_tile = new_sifter(self._tile_sieve, _CUTS_FOR_TILES, self._longest)
        by_row = new_sifter(self._index.sieve, self._index.k, self._longest)
        _search(self._index, self._cutoff, by_tile, by_row, table, hits)


@njit
def _search(
    index: WordIndex,
    cutoff: float,
    by_tile: Sifter,
    by_row: Sifter,
    table: Table,
    hits: Hits,
) -> None:
    order, packed, lengths = index.order, index.packed, index.packed.lengths
    words = np.empty(lengths[hits.queries[-1]], np.int64)
    total = 0
    for q, query in enumerate(hits.queries):
        length, before = lengths[query], total
        limit = int(cutoff * (length + 2) + ROUNDING)
        survivors = _candidates(index, query, limit, by_tile, by_row, words)
        count = len(survivors)

        if not len(hits.distances):
            found = hits.partners[total:]
            count = _accept_ungapped(packed, order, query, cutoff, survivors, found)
            total += len(survivors) - count

        start = 0
        while start < count:
            partners = _next_batch(survivors[start:count], lengths, length)
            measure(packed, query, partners, limit, table)
            for lane, partner in enumerate(partners):
                distance = distance_of(table.results[lane], length)
                if distance <= cutoff:
                    total = keep(hits, total, order[partner], distance)
            start += len(partners)
        hits.counts[q] = total - before


@inline_no_refcount
def _accept_ungapped(
    packed: Packed,
    order: np.ndarray,
    query: int,
    cutoff: float,
    partners: np.ndarray,
    found: np.ndarray,
) -> int:
    """List the partners that are close with no indel; keep and count the rest.

    Where only closeness matters, one placement within the cutoff settles it.
    """
    length = packed.lengths[query]
    allowed = int(cutoff * length)
    allowed -= allowed / length > cutoff
    close = doubtful = 0
    for partner in partners:
        settled = count_substitutions(packed, query, np.int64(partner)) <= allowed
        found[np.uint64(close)] = order[np.uint32(partner)]
        partners[np.uint64(doubtful)] = partner
        close += settled
        doubtful += not settled
    return doubtful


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


@inline
def _next_batch(partners: np.ndarray, lengths: np.ndarray, length: int) -> np.ndarray:
    """Take up to 64 partners that are all as long as the query, or all longer."""
    size = min(LANES, len(partners))
    if lengths[partners[0]] == length:
        while lengths[partners[size - 1]] > length:
            size -= 1
    return partners[:size]
