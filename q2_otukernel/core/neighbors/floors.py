"""Lower bounds on the edits that the rest of a long query must have.

At a wide cutoff the sieve lets nearly every pair of long reads through, but only just. So
its words still say much: after any row of the table, each word that the partner lacks will
cost an edit. Little of the limit is then left for the rows before, the band is narrow, and
a far pair ends early. This is the seed heuristic of A*PA (Groot Koerkamp and Ivanov 2024).

Each pair gets its own best cut of the query into words. From the end backwards, a word is
taken if the partner lacks it and it overlaps none that was taken.
"""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import convert, filled, load, mask_of, store
from q2_otukernel.core.neighbors.edits import FAR, STRIDE, Candidates, Floors, edit_limit
from q2_otukernel.core.neighbors.sieve import TILE
from q2_otukernel.core.neighbors.word_index import WordIndex, words_of

# With a lower limit on the differences, the band is narrow enough as it is.
LEAST_LIMIT = 24

_WORDS = TILE // 64
# They count the words that start within one stride, which are at most STRIDE.
_COUNTER_BITS = 4


def with_floors(
    index: WordIndex, candidates: Candidates, chosen: np.ndarray, cutoff: float
) -> tuple[np.ndarray, Floors]:
    """Drop the chosen pairs that their floors show to be far; return the rest and those.

    A batch lasts as long as its closest pair, so each query's go in order of their floors.
    """
    longest = index.packed.lengths[candidates.queries[chosen[-1]]]
    edits = np.empty((chosen[-1] + 1, -(-longest // STRIDE)), np.int16)
    _fill(index, candidates, chosen, cutoff, longest, edits)
    chosen = chosen[candidates.results[chosen] != FAR]
    ranks = candidates.queries[chosen].astype(np.int64) * FAR + edits[chosen, 0]
    return chosen[np.argsort(ranks, kind="stable")], Floors(edits, -(-STRIDE // index.k))


@njit
def _fill(
    index: WordIndex,
    candidates: Candidates,
    chosen: np.ndarray,
    cutoff: float,
    longest: int,
    edits: np.ndarray,
) -> None:
    """Work through the pairs, a query and a tile of its partners at a time."""
    queries, partners, results = candidates
    k, lengths, misses = index.k, index.packed.lengths, index.sieve.misses.view(np.uint64)
    probes = space = np.empty(longest, np.int64)
    taken = np.empty((longest + k, _WORDS), np.uint64)
    marks = np.empty((_COUNTER_BITS + 1, _WORDS), np.uint64)
    counter, longer = marks.view(np.uint16), marks[_COUNTER_BITS]
    totals = np.empty((edits.shape[1] + 1, TILE), np.int16)
    none = filled(0, np.uint64, _WORDS)
    at, query = 0, -1
    while at < len(chosen):
        if queries[chosen[at]] != query:
            query = int(queries[chosen[at]])
            probes = words_of(index, query, k, space)
        tile, limit = partners[chosen[at]] // TILE, edit_limit(lengths[query], cutoff)
        longer[:] = 0
        for place in range(min(TILE, len(lengths) - tile * TILE)):
            is_longer = lengths[np.uint64(tile * TILE + place)] > lengths[query]
            longer[place >> 6] |= np.uint64(is_longer) << np.uint64(place & 63)

        taken[len(probes) : len(probes) + k] = 0
        totals[-1], overlapped = 0, none
        for stride in range(edits.shape[1] - 1, -1, -1):
            ones = twos = fours = eights = none
            top = STRIDE * stride
            for start in range(min(top + STRIDE, len(probes)) - 1, top - 1, -1):
                probe, word = probes[np.uint64(start)], none
                if probe >= 0:
                    row = probe * (index.sieve.stride // 8) + tile * _WORDS
                    word = load(misses, row, _WORDS) & ~overlapped
                # The query may overhang an equally long partner by this much.
                if start < limit or start >= len(probes) - limit:
                    word &= load(longer, 0, _WORDS)
                store(taken, (start, 0), word)
                overlapped ^= word ^ load(taken, (start + k - 1, 0), _WORDS)
                ones, word = ones ^ word, ones & word
                twos, word = twos ^ word, twos & word
                fours, eights = fours ^ word, eights | fours & word
            for bit, held in enumerate((ones, twos, fours, eights)):
                store(marks, (bit, 0), held)
            for part in range(TILE // 16):
                total = load(totals, (stride + 1, 16 * part), 16)
                for bit in range(_COUNTER_BITS):
                    total += convert(mask_of(counter[bit, part]), np.int16) << bit
                store(totals, (stride, 16 * part), total)

        while at < len(chosen) and queries[chosen[at]] == query:
            pair = np.uint32(chosen[at])
            lane = np.uint64(partners[pair] - tile * TILE)
            if lane >= TILE:
                break
            results[pair] = FAR if totals[0, lane] > limit else 0
            for stride in range(edits.shape[1] if totals[0, lane] <= limit else 0):
                edits[pair, stride] = totals[stride, lane]
            at += 1
