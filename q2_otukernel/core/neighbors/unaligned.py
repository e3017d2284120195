"""Close pairs of unaligned sequences, by edit distance.

Cut the shorter sequence into words that do not overlap. An edit spoils at most one
of them, so a close partner holds all but a few: those words are the sieve's probes.
Each of the k ways to cut is a round. Survivors are then measured exactly.
"""

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import aligned_zeros
from q2_otukernel.core.neighbors.edits import (
    MOST_IN_A_BYTE,
    WORD_LETTERS,
    Table,
    count_substitutions,
    distance_of,
    measure,
)
from q2_otukernel.core.neighbors.graph import Distance
from q2_otukernel.core.neighbors.sieve import (
    GROUP,
    LANES,
    list_rows,
    new_counter,
    sift,
)
from q2_otukernel.core.neighbors.word_index import WordIndex, index_words, words_of
from q2_otukernel.core.sequences.encoding import Sequences


class EditSearch:
    """Row r is sequence ``order[r]``; its partners are in later rows, so no shorter."""

    def __init__(self, sequences: Sequences, cutoff: float, distance: Distance) -> None:
        # A typical sequence holds at most an eighth of all words.
        k = ((8 * int(np.median(sequences.lengths)) - 1).bit_length() + 1) // 2
        self._index = index_words(sequences, k, distance.min_coverage)
        self.order = self._index.order
        self._cutoff, self._longest = cutoff, int(sequences.lengths.max())
        self.steps_per_pair = self._longest * (1 + 2 * cutoff * self._longest) / LANES

    def run(
        self, rows: np.ndarray, counts: np.ndarray, found: np.ndarray, distances: np.ndarray
    ) -> None:
        limit = int(self._cutoff * (self._index.packed.lengths[rows[-1]] + 2) + 1e-9)
        kind = np.uint8 if limit <= MOST_IN_A_BYTE else np.uint32
        size = (self._longest + 2 * limit + 2 * WORD_LETTERS) * LANES
        table = Table(
            cells=aligned_zeros((size,), kind),
            letters=aligned_zeros((size,), kind),
            gathered=aligned_zeros((LANES,), np.uint64),
            results=np.empty(LANES, np.int64),
        )
        _search(self._index, self._cutoff, table, rows, counts, found, distances)


@njit
def _search(
    index: WordIndex,
    cutoff: float,
    table: Table,
    queries: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    _, _, order, stops, k, packed, sieve = index
    lengths = packed.lengths
    words = np.empty(lengths[queries[-1]], np.int64)
    rows = np.empty((k, len(words) // k + GROUP + 1), np.int64)
    row_counts = np.empty(k, np.int64)
    counter, survivors = new_counter(), np.empty(len(order) + 1, np.int32)
    total = 0
    for q, query in enumerate(queries):
        length, before = lengths[query], total
        limit = int(cutoff * (length + 2) + 1e-9)
        held = words_of(index, query, words)
        # The query may overhang an equally long partner by limit - 1 letters, at the
        # cost of one difference. Inside this margin, that spoils only one word.
        margin = max(limit - 1 - k, 0)
        for cut in range(k):
            probes = held[margin + cut : max(len(held) - margin, 0) : k]
            # Few tiles outlast the first round, so only its order matters.
            row_counts[cut] = list_rows(sieve, probes, rows[cut], cut == 0)
        count = sift(
            sieve.misses,
            rows,
            row_counts,
            limit,
            query + 1,
            stops[query],
            counter,
            survivors,
        )

        if not len(distances):
            # Where only closeness matters, one good placement settles it.
            doubtful = 0
            for partner in survivors[:count]:
                ends = lengths[partner] > length
                close = (
                    count_substitutions(packed, query, partner) / (length + ends) <= cutoff
                )
                found[total] = order[partner]
                survivors[doubtful] = partner
                total += close
                doubtful += not close
            count = doubtful

        start = 0
        while start < count:
            partners = _next_batch(survivors[start:count], lengths, length)
            measure(packed, query, partners, limit, table)
            for lane, partner in enumerate(partners):
                distance = distance_of(table.results[lane], length)
                if distance <= cutoff:
                    found[total] = order[partner]
                    if len(distances):
                        distances[total] = distance
                    total += 1
            start += len(partners)
        counts[q] = total - before


@inline
def _next_batch(partners: np.ndarray, lengths: np.ndarray, length: int) -> np.ndarray:
    """Take up to 64 partners that are all as long as the query, or all longer."""
    size = min(LANES, len(partners))
    if lengths[partners[0]] == length:
        while lengths[partners[size - 1]] > length:
            size -= 1
    return partners[:size]
