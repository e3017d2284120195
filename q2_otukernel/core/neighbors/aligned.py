"""Close pairs of aligned sequences, under the distances of mothur's dist.seqs.

distance = differences / length. A column with a base in both sequences adds one to
the length, and one to the differences if they are unequal. A gap against a base
adds one to both: for each such column (eachgap), for each run of them in one
sequence (onegap), or never (nogaps). Columns with a gap in both do not exist.

Unequal bases are differences under every rule, so they are the sieve's probes.
"""

import numpy as np

from q2_otukernel.core.bits import below, popcount, trailing_zeros
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.neighbors.graph import EACHGAP, ONEGAP, ROUNDING, Closeness
from q2_otukernel.core.neighbors.hits import NO_MARKS, TILE, Hits, Marks, keep
from q2_otukernel.core.neighbors.sieve import (
    Sieve,
    Sifter,
    empty_sieve,
    grade_probes,
    new_sifter,
    set_round,
    sift,
    tiles_of,
)
from q2_otukernel.core.sequences.encoding import GAP, Sequences
from q2_otukernel.core.threads import map_blocks, spans

# Every ambiguous base is a fifth letter, N.
_LETTERS = GAP
# A sequence is four planes of bits, one bit a column: its code's three, and this one.
_IS_BASE = 3


class AlignedSearch:
    def __init__(self, sequences: Sequences, closeness: Closeness) -> None:
        codes = sequences.codes.reshape(len(sequences), -1)
        used = codes.min(axis=0) < GAP
        used[0] = True  # so that an alignment of nothing but gaps keeps a column
        self._codes = np.ascontiguousarray(codes.compress(used, axis=1))
        count, width = self._codes.shape
        texts = self._codes.view(f"S{width}").ravel()
        self.order = np.argsort(texts, kind="stable").astype(np.int32)
        self._closeness = closeness
        self.steps_per_pair = width / 16

        planes = np.zeros((count, -(-width // 64), 4), np.uint64)
        self._sieve = empty_sieve(_LETTERS * width, count)
        self._rows = self._codes, self.order, planes, np.empty(count, np.int64)
        map_blocks(
            lambda span: _index(*self._rows, self._sieve, *span), spans(count, 8 * TILE)
        )
        grade_probes(self._sieve, count)

    def run(self, hits: Hits) -> Marks:
        sifter = new_sifter(self._sieve, 1, self._codes.shape[1])
        _search(*self._rows, sifter, self._closeness, hits)
        return NO_MARKS


@njit
def _index(
    codes: np.ndarray,
    order: np.ndarray,
    planes: np.ndarray,
    bases: np.ndarray,
    sieve: Sieve,
    start: int,
    stop: int,
) -> None:
    """Fill the planes of some whole tiles, and mark the letters that each contradicts."""
    width = codes.shape[1]
    misses = sieve.misses.view(np.uint64)
    holders = np.empty((width, 8), np.uint64)
    for first in range(start, stop, 64):
        holders[:] = 0
        for row in range(first, min(first + 64, stop)):
            letters = codes[order[row]]
            bases[row] = 0
            for word in range(planes.shape[1]):
                low = middle = high = base = np.int64(0)
                for bit in range(min(64, width - 64 * word)):
                    code = np.int64(letters[np.uint64(64 * word + bit)])
                    low |= (code & 1) << bit
                    middle |= (code >> 1 & 1) << bit
                    high |= (code >> 2) << bit
                    base |= np.int64(code < GAP) << bit
                for plane, bits in enumerate((low, middle, high, base)):
                    planes[row, word, plane] = bits
                bases[row] += popcount(base)
            for column in range(width):
                holders[column, letters[column]] |= np.uint64(1 << row - first)
        for column in range(width):
            any_base = np.uint64(0)
            for letter in range(_LETTERS):
                any_base |= holders[column, letter]
            for letter in range(_LETTERS):
                at = (_LETTERS * column + letter) * sieve.stride // 8 + first // 64
                misses[at] = any_base ^ holders[column, letter]


@njit
def _search(
    codes: np.ndarray,
    order: np.ndarray,
    planes: np.ndarray,
    bases: np.ndarray,
    sifter: Sifter,
    closeness: Closeness,
    hits: Hits,
) -> None:
    cutoff, gap_rule, count_end_gaps, min_coverage = closeness
    probes = np.empty(codes.shape[1], np.int64)
    total = 0
    for q, query in enumerate(hits.queries):
        before = total
        for column, code in enumerate(codes[order[query]]):
            probes[column] = _LETTERS * column + code if code < GAP else -1
        set_round(sifter, np.int64(0), probes)
        # Gaps only raise a distance, so unequal bases alone stay within the cutoff.
        limit = int(cutoff * bases[query] + ROUNDING)
        tiles = tiles_of(sifter, query + 1, len(order))
        for partner in sift(sifter, limit, query + 1, len(order), tiles):
            ours, theirs = bases[query], bases[partner]
            if min(ours, theirs) + ROUNDING < min_coverage * max(ours, theirs):
                continue
            distance = _distance(planes, query, np.int64(partner), gap_rule, count_end_gaps)
            if distance <= cutoff:
                total = keep(hits, total, partner, distance)
        hits.counts[q] = total - before


@inline
def _distance(
    planes: np.ndarray, first: int, second: int, gap_rule: int, count_end_gaps: bool
) -> float:
    a, b = np.uint64(first), np.uint64(second)
    start, stop = 0, 64 * planes.shape[1]
    if not count_end_gaps:
        start, stop = _overlap(planes, a, b)
    paired = unequal = gaps = np.uint64(0)
    run_in_a = run_in_b = np.uint64(0)
    for word in range(planes.shape[1]):
        in_a, in_b = planes[a, word, _IS_BASE], planes[b, word, _IS_BASE]
        differ = np.uint64(0)
        for plane in range(_IS_BASE):
            differ |= planes[a, word, plane] ^ planes[b, word, plane]
        paired += popcount(in_a & in_b)
        unequal += popcount(in_a & in_b & differ)
        if not count_end_gaps:
            window = below(stop - 64 * word) & ~below(start - 64 * word)
            in_a, in_b = in_a & window, in_b & window
        if gap_rule == EACHGAP:
            gaps += popcount(in_a ^ in_b)
        elif gap_rule == ONEGAP:
            empty = ~(in_a | in_b)
            opened_in_a, run_in_a = _run_starts(in_b & ~in_a, empty, run_in_a)
            opened_in_b, run_in_b = _run_starts(in_a & ~in_b, empty, run_in_b)
            gaps += popcount(opened_in_a | opened_in_b)
    return float(unequal + gaps) / float(paired + gaps) if paired else 1.0


@inline
def _run_starts(
    gaps: np.uint64, empty: np.uint64, carry: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """Return the gaps that open a run, and whether a run is open at the word's end.

    Adding ``empty`` carries each gap's bit across empty columns to the next real one.
    """
    following = (gaps << np.uint64(1) | carry) + empty
    return gaps & ~following, gaps >> np.uint64(63) | np.uint64(following < empty)


@inline
def _overlap(planes: np.ndarray, a: np.uint64, b: np.uint64) -> tuple[int, int]:
    """Return the span from the first to the last column with a base in both."""
    start = stop = 0
    for word in range(planes.shape[1]):
        both = planes[a, word, _IS_BASE] & planes[b, word, _IS_BASE]
        if both:
            if not stop:
                start = 64 * word + int(np.int64(trailing_zeros(both)))
            for shift in (1, 2, 4, 8, 16, 32):
                both |= both >> np.uint64(shift)
            stop = 64 * word + int(np.int64(popcount(both)))
    return start, stop
