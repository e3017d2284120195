"""Close pairs of unaligned sequences, as mothur's pairwise.seqs finds them.

A pair that shares enough 7-mers is aligned by Needleman-Wunsch with free end gaps,
and the alignment is measured as any other is. Unlike the search by edits this is
not lossless: a run of gaps can spoil many words at the cost of one difference.
"""

import math

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import aligned_zeros, bits_of, filled, load, store, where
from q2_otukernel.core.neighbors.graph import EACHGAP, ONEGAP, Closeness
from q2_otukernel.core.neighbors.hits import NO_MARKS, Hits, Marks, keep
from q2_otukernel.core.neighbors.sieve import (
    LANES,
    Sifter,
    new_sifter,
    set_round,
    sift,
    tiles_of,
)
from q2_otukernel.core.neighbors.word_index import (
    WordIndex,
    codes_of,
    index_words,
    words_of,
)
from q2_otukernel.core.sequences.encoding import Sequences

# Words and scores are those of pairwise.seqs.
_K = 7
_MATCH, _MISMATCH, _GAP = 1, -1, -2
# Up to each cutoff, the log of the fraction of the shorter's words that may be missed.
_LOG_MISSED = {0.05: -1, 0.15: -0.5, 0.25: -0.25, math.inf: -0.1}
# How a cell is reached. For each cell and way there is a word with a bit for each lane.
_DIAGONAL, _DOWN, _RIGHT = range(3)


class NeedlemanSearch:
    """Rows are in order of length, so a partner is no shorter than its query."""

    def __init__(self, sequences: Sequences, closeness: Closeness) -> None:
        self._index = index_words(sequences, _K, closeness.min_coverage)
        self.order = self._index.order
        logs = (log for most, log in _LOG_MISSED.items() if closeness.cutoff <= most)
        self._closeness, self._missed = closeness, math.exp(next(logs))
        self.steps_per_pair = 2 * int(sequences.lengths.max()) ** 2 / LANES

    def run(self, hits: Hits) -> Marks:
        lengths, last = self._index.packed.lengths, hits.queries[-1]
        height, width = lengths[last], lengths[self._index.stops[last] - 1]
        scores, letters = aligned_zeros((2, (width + 1) * LANES), np.int16)
        ways = np.empty((height + 1, width + 1, 3), np.uint64)
        work = scores, letters, ways
        sifter = new_sifter(self._index.sieve, 1, height)
        _search(self._index, sifter, self._closeness, self._missed, *work, hits)
        return NO_MARKS


@njit
def _search(
    index: WordIndex,
    sifter: Sifter,
    closeness: Closeness,
    missed: float,
    scores: np.ndarray,
    letters: np.ndarray,
    ways: np.ndarray,
    hits: Hits,
) -> None:
    cutoff, gap_rule, count_end_gaps, _ = closeness
    lengths, order = index.packed.lengths, index.order
    words = np.empty(len(ways), np.int64)
    ends = np.empty((LANES, 2, 2), np.int64)
    total = 0
    for q, query in enumerate(hits.queries):
        before, length = total, lengths[query]
        codes = codes_of(index, query)
        probes = words_of(index, query, index.k, words)
        set_round(sifter, np.int64(0), probes)
        allowed, stop = int(missed * len(probes)), index.stops[query]
        tiles = tiles_of(sifter, query + 1, stop)
        survivors = sift(sifter, allowed, query + 1, stop, tiles)
        for start in range(0, len(survivors), LANES):
            partners = survivors[start : start + LANES]
            for lane, partner in enumerate(partners):
                for column, code in enumerate(codes_of(index, np.int64(partner)), 1):
                    letters[column * LANES + lane] = code
            _fill(lengths, codes, partners, scores, letters, ways, ends)
            for lane, partner in enumerate(partners):
                # mothur breaks ties by which sequence comes first; here, by id.
                query_first = order[query] < order[partner]
                (in_row, column), (in_column, row) = ends[lane, 0], ends[lane, 1]
                if in_row + query_first > in_column:
                    row = length
                else:
                    column = lengths[partner]
                cell = np.int64(partner), lane, row, column, query_first
                distance = _trace(
                    lengths, codes, cell, letters, ways, gap_rule, count_end_gaps
                )
                if distance <= cutoff:
                    total = keep(hits, total, partner, distance)
        hits.counts[q] = total - before


@njit
def _fill(
    lengths: np.ndarray,
    codes: np.ndarray,
    partners: np.ndarray,
    scores: np.ndarray,
    letters: np.ndarray,
    ways: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Score every cell, with a row for each of the query's letters.

    A lane's ``ends`` get the best score, and its latest place, in the last row and
    in the last column.
    """
    width = lengths[partners[-1]]
    scores[: (width + 1) * LANES] = 0
    ends[:] = 0
    for row in range(1, len(codes) + 1):
        letter = codes[row - 1]
        left = diagonal = filled(0, np.int16, LANES)
        for column in range(1, width + 1):
            above = load(scores, column * LANES, LANES)
            same = load(letters, column * LANES, LANES) == letter
            paired = where(same, diagonal + _MATCH, diagonal + _MISMATCH)
            down, right = above + _GAP, left + _GAP
            left = where(paired > down, paired, down)
            left = where(left > right, left, right)
            for way, score in enumerate((paired, down, right)):
                ways[np.uint64(row), np.uint64(column), way] = bits_of(score == left)
            store(scores, column * LANES, left)
            diagonal = above
        for lane, partner in enumerate(partners):
            _keep_best(ends, lane, 1, scores[lengths[partner] * LANES + lane], row)
    for lane, partner in enumerate(partners):
        for column in range(lengths[partner] + 1):
            _keep_best(ends, lane, 0, scores[column * LANES + lane], column)


@inline
def _keep_best(ends: np.ndarray, lane: int, edge: int, score: int, place: int) -> None:
    if score >= ends[lane, edge, 0]:
        ends[lane, edge, 0], ends[lane, edge, 1] = score, place


@inline
def _trace(
    lengths: np.ndarray,
    codes: np.ndarray,
    cell: tuple[int, int, int, int, bool],
    letters: np.ndarray,
    ways: np.ndarray,
    gap_rule: int,
    count_end_gaps: bool,
) -> float:
    """Walk back from the cell where one lane's alignment ends, and measure it."""
    partner, lane, row, column, query_first = cell
    after = len(codes) - row + lengths[partner] - column
    preferred, other = (_DOWN, _RIGHT) if query_first else (_RIGHT, _DOWN)
    paired = unequal = gaps = runs = 0
    way, bit = _DIAGONAL, np.uint64(1 << lane)
    while row and column:
        if ways[row, column, _DIAGONAL] & bit:
            way = _DIAGONAL
            paired += 1
            unequal += letters[column * LANES + lane] != codes[row - 1]
        else:
            previous, way = way, preferred if ways[row, column, preferred] & bit else other
            gaps += 1
            runs += way != previous
        row -= way != _RIGHT
        column -= way != _DOWN
    if count_end_gaps:
        gaps += after + row + column
        runs += (after > 0) + (row + column > 0)
    gaps = runs if gap_rule == ONEGAP else gaps if gap_rule == EACHGAP else 0
    return (unequal + gaps) / (paired + gaps) if paired else 1.0
