"""Count the windows of LANES sequences at each Hamming distance from a k-mer.

The count is bit-sliced. A lane is a sequence, and each of its BITS bits a window,
so a *plane* holds one fact about 256 windows. With C chunks, chunk c holds the
windows c, C + c, 2C + c and so on:

    window    0 1 2 3 4 5 6 7 8     C = 3
    chunk     0 1 2 0 1 2 0 1 2
    bit       0 0 0 1 1 1 2 2 2

Base p of chunk c's windows is then the same plane for every c and p of one sum.
Adders turn the k planes "differs from the k-mer here" into the distance's four bits.

Most k-mers follow on from the one numbered before them. Such a k-mer's distance to a
window is the earlier one's to the window before, less one base and plus another.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import full_adder, popcount
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.kernels.words import NumberedWords, Runs, to_sequences
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    convert,
    filled,
    load,
    set_bits,
    store,
)
from q2_otukernel.core.panels import LANES
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.threads import map_blocks, spans

BITS = 8
DISTANCES = 11  # no weight reaches past twice the most mismatches

# A count fits in a byte; times the largest weight, 853,570 at k=15 and m=5, in 31 bits.
_WINDOWS_AT_ONCE = 31 * BITS
_LONGEST_K = 15
# From this k on, most planes have no near window, and it pays to look before tallying.
_SELDOM_NEAR = 12
WIDTH = 64  # windows whose answers fill one mask
# Blocks that are short enough for Ctrl-C to act between them.
_COMPARISONS_AT_ONCE, _PAIRS_AT_ONCE = 2 * 10**9, 10**8


class Windows(NamedTuple):
    """The planes: ``valid[c]``, and in ``differs`` one for each place and base.

    A fifth base, which differs nowhere, pads k-mers to the longest k.
    """

    differs: np.ndarray
    valid: np.ndarray
    k: int


def columns(
    runs: Runs, words: np.ndarray, planes: Iterator[Windows], weights: np.ndarray, rows: int
) -> np.ndarray:
    """Return a panel of Q's first ``rows`` for each row of ``weights``, by distance.

    ``words`` are the runs' k-mers, ``spelled``; ``planes`` are the columns' ``windows``.
    """
    # Words are numbered as they appear, so the first sequences have the first pages.
    pages = np.count_nonzero(runs.sequence[runs.pages[:-1]] < rows)
    out = aligned_zeros((len(weights), rows, LANES), np.float64)
    sums = aligned_zeros((runs.size + 1, LANES), np.float64)
    counts = aligned_zeros((DISTANCES, (runs.size + 1) * LANES), np.uint8)
    latest = aligned_zeros((_WINDOWS_AT_ONCE // BITS * 4 * LANES,), np.uint8)
    limits = np.count_nonzero(weights, axis=1)
    for each in planes:
        step = _COMPARISONS_AT_ONCE // (runs.size * BITS * each.valid.size) + 1
        for stretch in spans(pages, step):
            _compare(runs, stretch, words, each, weights, limits, latest, counts, sums, out)
    return out


@njit
def _compare(
    runs: Runs,
    pages: tuple[int, int],
    words: np.ndarray,
    windows: Windows,
    weights: np.ndarray,
    limits: np.ndarray,
    latest: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add some pages' part of Q. Each term has weights below its limit of distance."""
    limit, before = 0, -1
    for each in limits:
        limit = max(limit, each)
    for page in range(pages[0], pages[1]):
        size = min(runs.size, len(words) - page * runs.size)
        for u in range(size):
            word = words[page * runs.size + u]
            _count_distances(word, before, windows, limit, latest, counts, u * LANES)
            before = word
        # One term at a time, so that its sums stay in cache.
        for term in range(len(weights)):
            for u in range(size):
                total = filled(0, np.int32, LANES)
                for distance in range(np.uint64(limits[term])):
                    found = convert(load(counts, (distance, u * LANES), LANES), np.int32)
                    total += found * weights[term, distance]
                store(sums, (u, 0), total)
            to_sequences(runs, page, sums, out[term])


def spelled(words: np.ndarray, k: int) -> np.ndarray:
    """Give k-mers four bits a base, with the first base lowest, and pad them."""
    out = np.full(len(words), sum(4 << 4 * place for place in range(k, _LONGEST_K)))
    for place in range(k):
        out |= (words >> 2 * (k - 1 - place) & 3) << 4 * place
    return out


def windows(sequences: Sequences, span: tuple[int, int], k: int) -> Iterator[Windows]:
    """Lay out the windows of at most LANES sequences, a stretch of positions at a time."""
    bounds = sequences.offsets[span[0] : span[1] + 1]
    for start, stop in spans(int(np.diff(bounds).max()) - k + 1, _WINDOWS_AT_ONCE):
        chunks = -(-(stop - start) // BITS)
        differs = aligned_zeros((chunks + _LONGEST_K, 5, LANES), np.uint8)
        valid = aligned_zeros((chunks, LANES), np.uint8)
        _slice_bits(sequences.codes, bounds, start, k, differs, valid)
        yield Windows(differs.ravel(), valid, k)


@njit
def _slice_bits(
    codes: np.ndarray,
    bounds: np.ndarray,
    start: int,
    k: int,
    differs: np.ndarray,
    valid: np.ndarray,
) -> None:
    chunks = len(valid)
    for lane in range(len(bounds) - 1):
        for bit in range(BITS):
            first, clean = bounds[lane] + start + bit * chunks, 0
            for place in range(min(chunks + k - 1, bounds[lane + 1] - first)):
                code = codes[first + place]
                for base in range(4):
                    differs[place, base, lane] |= (code != base) << bit
                clean = clean + 1 if code < AMBIGUOUS else 0
                if clean >= k:
                    valid[place - k + 1, lane] |= 1 << bit


@inline_no_refcount
def _count_distances(
    word: int,
    before: int,
    windows: Windows,
    limit: int,
    latest: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    """Count the windows at each distance below ``limit`` from a spelled word.

    ``latest`` has the distances of the word ``before``, if any, and gets this one's.
    """
    last = windows.k - 1
    follows = before >= 0 and not (before >> 4 ^ word) & (1 << 4 * last) - 1
    zero = filled(0, np.uint8, LANES)
    near = middle = far = zero, zero, zero, zero
    for chunk in range(len(windows.valid) - 1, -1, -1):
        if follows and chunk:
            lost = _differs(before, windows, chunk - 1, 0)
            gained = _differs(word, windows, chunk, last)
            bits = _stepped(latest, (chunk - 1) * 4 * LANES, lost, gained)
        else:
            bits = _distance(word, windows, chunk)
        ones, twos, fours, eights = bits
        at = chunk * 4 * LANES
        store(latest, at, ones)
        store(latest, at + LANES, twos)
        store(latest, at + 2 * LANES, fours)
        store(latest, at + 3 * LANES, eights)
        valid = load(windows.valid, (chunk, 0), LANES)
        if windows.k < _SELDOM_NEAR or bits_of(valid & ~(fours | eights) != 0):
            near = _tally(near, ones, twos, valid & ~(fours | eights))
        if limit > 4:
            middle = _tally(middle, ones, twos, valid & fours & ~eights)
        if limit > 8:
            far = _tally(far, ones, twos, valid & ~fours & eights)
    for i in range(4):
        store(out, (i, column), near[i])
        if limit > 4:
            store(out, (4 + i, column), middle[i])
        if limit > 8 and 8 + i < DISTANCES:
            store(out, (8 + i, column), far[i])


@inline_no_refcount
def _stepped(planes: np.ndarray, at: int, lost: Any, gained: Any) -> Any:
    """Count four planes of bits down by one plane and up by another."""
    ones, twos = load(planes, at, LANES), load(planes, at + LANES, LANES)
    fours, eights = load(planes, at + 2 * LANES, LANES), load(planes, at + 3 * LANES, LANES)
    to_ones = lost ^ gained
    to_twos = to_ones & (ones ^ lost)
    to_fours = to_twos & (twos ^ lost)
    to_eights = to_fours & (fours ^ lost)
    return ones ^ to_ones, twos ^ to_twos, fours ^ to_fours, eights ^ to_eights


@inline_no_refcount
def _distance(word: int, windows: Windows, chunk: int) -> Any:
    """Add up 15 planes."""
    a1, a2, a4 = _seven(word, windows, chunk, 0)
    b1, b2, b4 = _seven(word, windows, chunk, 7)
    ones, carry = full_adder(a1, b1, _differs(word, windows, chunk, 14))
    twos, carry = full_adder(a2, b2, carry)
    fours, eights = full_adder(a4, b4, carry)
    return ones, twos, fours, eights


@inline_no_refcount
def _seven(word: int, windows: Windows, chunk: int, first: int) -> Any:
    a1, a2 = _three(word, windows, chunk, first)
    b1, b2 = _three(word, windows, chunk, first + 3)
    ones, carry = full_adder(a1, b1, _differs(word, windows, chunk, first + 6))
    twos, fours = full_adder(a2, b2, carry)
    return ones, twos, fours


@inline_no_refcount
def _three(word: int, windows: Windows, chunk: int, first: int) -> Any:
    return full_adder(
        _differs(word, windows, chunk, first),
        _differs(word, windows, chunk, first + 1),
        _differs(word, windows, chunk, first + 2),
    )


@inline_no_refcount
def _differs(word: int, windows: Windows, chunk: int, position: int) -> Any:
    base = word >> 4 * position & 7
    return load(windows.differs, ((chunk + position) * 5 + base) * LANES, LANES)


@inline_no_refcount
def _tally(counts: Any, ones: Any, twos: Any, among: Any) -> Any:
    """Count some windows by their distance's two low bits."""
    return (
        counts[0] + set_bits(among & ~(ones | twos)),
        counts[1] + set_bits(among & ones & ~twos),
        counts[2] + set_bits(among & ~ones & twos),
        counts[3] + set_bits(among & ones & twos),
    )


def within_sequences(words: NumberedWords, limit: int) -> np.ndarray:
    """Count each sequence's ordered pairs of windows, at each distance below limit."""
    lengths = np.diff(words.offsets)
    text = np.pad(words.distinct.astype(np.uint32)[words.numbers], (0, WIDTH))
    out = np.zeros((len(lengths), limit), np.int64)

    def count(span: tuple[int, int]) -> None:
        _count_pairs(text, words.offsets[span[0] : span[1] + 1], out[slice(*span)])

    longest = int(lengths.max(initial=1))
    map_blocks(count, spans(len(out), _PAIRS_AT_ONCE // longest**2 + 1))
    out *= 2
    out[:, 0] += lengths
    return out


@inline_no_refcount
def distances_from(word: int, words: np.ndarray, first: int) -> Any:
    """Give a word's distances to WIDTH words in a row, all of two bits a base."""
    bits = load(words, first, WIDTH) ^ word
    return convert(set_bits((bits | bits >> 1) & 0x55555555), np.uint8)


@njit
def _count_pairs(text: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        for last in range(bounds[i], bounds[i + 1]):
            for first in range(bounds[i], last, WIDTH):
                distances = distances_from(text[last], text, first)
                earlier = ~np.uint64(0) >> np.uint64(max(first + WIDTH - last, 0))
                for h in range(out.shape[1]):
                    out[i, h] += np.int64(popcount(bits_of(distances == h) & earlier))
