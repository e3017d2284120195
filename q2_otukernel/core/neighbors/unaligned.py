"""Close pairs of unaligned sequences.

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
    Packed,
    Table,
    count_substitutions,
    distance_of,
    measure,
)
from q2_otukernel.core.neighbors.sieve import (
    GROUP,
    LANES,
    TILE,
    Sieve,
    empty_sieve,
    grade_probes,
    list_rows,
    new_counter,
    sift,
)
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words_at
from q2_otukernel.core.threads import map_blocks, spans


class UnalignedSearch:
    """Row r is sequence ``order[r]``; its partners are in later rows, so no shorter."""

    def __init__(self, sequences: Sequences, cutoff: float, min_coverage: float) -> None:
        texts = sequences.texts()
        alphabetical = np.array(sorted(range(len(texts)), key=texts.__getitem__))
        by_length = np.argsort(sequences.lengths[alphabetical], kind="stable")
        self.order = alphabetical[by_length].astype(np.int32)
        lengths = sequences.lengths[self.order]
        self._cutoff = cutoff
        self._codes, self._offsets = sequences.codes, sequences.offsets
        # The slack makes up for rounding: 200 of 250 letters are 0.8 of them.
        self._stops = np.searchsorted(lengths * min_coverage, lengths + 1e-9, "right")
        self._longest = int(lengths[-1])
        # A typical sequence holds at most an eighth of all words.
        typical = int(lengths[len(lengths) // 2])
        self._k = ((8 * typical - 1).bit_length() + 1) // 2
        self.steps_per_pair = self._longest * (1 + 2 * cutoff * self._longest) / LANES

        starts = np.concatenate([[0], np.cumsum(-(-lengths // WORD_LETTERS) + 1)])
        self._packed = Packed(np.zeros(starts[-1], np.uint64), starts, lengths)
        self._sieve = empty_sieve(4**self._k, len(lengths))
        shared = self._codes, self._offsets, self.order, self._k, self._packed, self._sieve
        map_blocks(lambda span: _index(*shared, *span), spans(len(lengths), 8 * TILE))
        grade_probes(self._sieve, len(lengths))

    def run(
        self, rows: np.ndarray, counts: np.ndarray, found: np.ndarray, distances: np.ndarray
    ) -> None:
        limit = int(self._cutoff * (self._packed.lengths[rows[-1]] + 2) + 1e-9)
        kind = np.uint8 if limit <= MOST_IN_A_BYTE else np.uint32
        size = (self._longest + 2 * limit + 2 * WORD_LETTERS) * LANES
        table = Table(
            cells=aligned_zeros((size,), kind),
            letters=aligned_zeros((size,), kind),
            gathered=aligned_zeros((LANES,), np.uint64),
            results=np.empty(LANES, np.int64),
        )
        _search(
            *(self._codes, self._offsets, self.order, self._k, self._packed, self._sieve),
            *(self._stops, self._cutoff, table, rows, counts, found, distances),
        )


@njit
def _index(
    codes: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    k: int,
    packed: Packed,
    sieve: Sieve,
    start: int,
    stop: int,
) -> None:
    """Pack the rows of some whole tiles, and mark the words that each lacks."""
    misses, stride = sieve.misses, sieve.stride
    words = np.empty(packed.lengths[stop - 1], np.int64)
    held = np.empty((len(sieve.grades), LANES), np.uint8)
    for first in range(start, stop, TILE):
        held[:] = 0
        size = min(TILE, stop - first)
        for place in range(size):
            row = first + place
            letters = codes[offsets[order[row]] : offsets[order[row] + 1]]
            for w in range(0, len(letters), WORD_LETTERS):
                word = 0
                for i in range(min(WORD_LETTERS, len(letters) - w)):
                    word |= letters[np.uint64(w + i)] + 1 << 4 * i
                packed.words[packed.starts[row] + w // WORD_LETTERS] = word
            for word in words[: words_at(letters, k, words)]:
                if word >= 0:
                    held[word, place >> 3] |= 1 << (place & 7)
        for word in range(len(held)):
            at = word * stride + first // 8
            for byte in range((size + 7) // 8):
                misses[np.uint64(at + byte)] = ~held[word, byte]
            if size % 8:
                misses[at + size // 8] &= (1 << size % 8) - 1


@njit
def _search(
    codes: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    k: int,
    packed: Packed,
    sieve: Sieve,
    stops: np.ndarray,
    cutoff: float,
    table: Table,
    queries: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    lengths = packed.lengths
    words = np.empty(lengths[queries[-1]], np.int64)
    rows = np.empty((k, len(words) // k + GROUP + 1), np.int64)
    row_counts = np.empty(k, np.int64)
    counter, survivors = new_counter(), np.empty(len(order) + 1, np.int32)
    total = 0
    for q, query in enumerate(queries):
        length, before = lengths[query], total
        limit = int(cutoff * (length + 2) + 1e-9)
        count = words_at(codes[offsets[order[query]] : offsets[order[query] + 1]], k, words)
        # The query may overhang an equally long partner by limit - 1 letters, at the
        # cost of one difference. Inside this margin, that spoils only one word.
        margin = max(limit - 1 - k, 0)
        for cut in range(k):
            probes = words[margin + cut : max(count - margin, 0) : k]
            row_counts[cut] = list_rows(sieve, probes, rows[cut])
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
