"""The mismatch kernel: Q = Phi W Phi', where Phi counts k-mers.

W[u, v] is the number of words within m mismatches of both u and v, which
depends only on their Hamming distance. It is applied in one of two exact ways:

- by comparison of every distinct k-mer with every window of some sequences,
  which gives columns of Q;
- by the Walsh-Hadamard transform over all 4**k words, in which W is diagonal.
  That multiplies Q by anything in time linear in the sequences, for small k.
"""

from functools import cached_property
from math import comb

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.kernels import hamming
from q2_otukernel.core.kernels.hamming import WIDTH, sum_weights
from q2_otukernel.core.kernels.panels import LANES, get_row, new_panel, set_row, zero_row
from q2_otukernel.core.kernels.words import (
    PAGE,
    NumberedWords,
    Runs,
    to_sequences,
    to_words,
)
from q2_otukernel.core.threads import map_blocks, spans

LONGEST_TRANSFORMED = 10  # its panel of 4**k rows takes 268 MB

# The largest weight, at k=15 and m=5, is 853,570: this many of them fit in 32 bits.
_WINDOWS_AT_ONCE = 4096
_COMPARISONS_AT_ONCE = 10**9


def weights(k: int, m: int) -> list[int]:
    """Count the words within m of both of two k-mers, at each distance h from 0 to k.

    Such a word differs from both at i of the positions where they agree. Of the
    other h, it takes neither's letter at c, and the second's at a.
    """
    return [
        sum(
            comb(k - h, i) * 3**i * comb(h, c) * 2**c * comb(h - c, a)
            for i in range(m + 1)
            for c in range(min(h, m) + 1)
            for a in range(m + 1)
            if i + c + a <= m and i + h - a <= m
        )
        for h in range(k + 1)
    ]


def eigenvalues(k: int, m: int) -> list[int]:
    """Return W's eigenvalue for the Walsh functions that vary at 0 to k positions.

    W is the square of "within m mismatches", whose eigenvalues are sums of
    Krawtchouk polynomials.
    """
    return [
        sum(
            (-1) ** j * 3 ** (h - j) * comb(varying, j) * comb(k - varying, h - j)
            for h in range(m + 1)
            for j in range(h + 1)
        )
        ** 2
        for varying in range(k + 1)
    ]


class Kmers:
    """The sequences' k-mers, laid out once for every number of mismatches."""

    def __init__(self, words: NumberedWords, k: int) -> None:
        self.k, self.distinct, self.offsets = k, words.distinct, words.offsets
        self.runs = words.runs()
        planes = hamming.planes(words.distinct)
        self.rows = hamming.in_rows(planes, PAGE)
        self.windows = planes.take(words.numbers, axis=0)


class Mismatch:
    """The kernel for one number of mismatches."""

    def __init__(self, kmers: Kmers, m: int) -> None:
        self._kmers, self._m = kmers, m
        self._weights = np.zeros(hamming.DISTANCES, np.uint32)
        self._weights[: kmers.k + 1] = weights(kmers.k, m)

    @cached_property
    def diagonal(self) -> np.ndarray:
        windows, offsets = self._kmers.windows, self._kmers.offsets
        out = np.zeros(len(offsets) - 1)
        longest = int(np.diff(offsets).max(initial=1))

        def compare(span: tuple[int, int]) -> None:
            start, stop = span
            own = windows[offsets[start] : offsets[stop]]
            bounds = offsets[start : stop + 1] - offsets[start]
            rows = hamming.in_rows(own, WIDTH)
            _compare_within(rows, own, bounds, self._weights, out[start:stop])

        map_blocks(compare, spans(len(out), _COMPARISONS_AT_ONCE // 10 // longest**2 + 1))
        return out

    @property
    def comparisons(self) -> int:
        """The pairs of k-mers that all columns of Q take."""
        return len(self._kmers.distinct) * len(self._kmers.windows)

    def prefers_transform(self, columns: int) -> bool:
        """Say whether that many products cost less than all columns of Q."""
        k, runs = self._kmers.k, len(self._kmers.runs.sequence)
        # In units of one comparison, a run costs about 10 a column and a butterfly 8.
        by_comparison = self.comparisons + 10 * runs * (len(self._kmers.offsets) - 1)
        by_transform = max(columns, LANES) * (20 * runs + 8 * 2 * k * 4**k)
        return k <= LONGEST_TRANSFORMED and by_transform < by_comparison

    def add_columns(self, start: int, stop: int, out: np.ndarray) -> None:
        """Add at most a panel's width of Q's columns to ``out``."""
        kmers = self._kmers
        bounds = kmers.offsets[start : stop + 1]
        step = _COMPARISONS_AT_ONCE // (PAGE * int(bounds[-1] - bounds[0] + 1)) + 1
        sums = new_panel(PAGE + 1)
        for pages in spans(len(kmers.runs.pages) - 1, step):
            _compare(
                kmers.runs,
                pages,
                kmers.rows,
                kmers.windows,
                bounds,
                self._weights,
                sums,
                out,
            )

    def add_product(self, panel: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
        """Add ``Q panel`` to ``out``, by the transform."""
        kmers = self._kmers
        every_word, sums = new_panel(4**kmers.k), new_panel(PAGE + 1)
        _to_every_word(kmers.runs, kmers.distinct, panel, used, sums, every_word)
        _walsh_hadamard(every_word)
        every_word *= self._spectrum[:, None]
        _walsh_hadamard(every_word)
        _from_every_word(kmers.runs, kmers.distinct, every_word, sums, out)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """W's eigenvalue for each Walsh function, over the 4**k that two transforms add."""
        k = self._kmers.k
        varying = np.zeros(1, np.uint8)
        for _ in range(k):
            varying = np.concatenate([varying, *[varying + 1] * 3])
        return (np.array(eigenvalues(k, self._m), np.float64) / 4**k)[varying]


@njit
def _compare(
    runs: Runs,
    pages: tuple[int, int],
    rows: np.ndarray,
    windows: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    found = np.empty(WIDTH, np.uint32)
    for page in range(pages[0], pages[1]):
        for word in range(PAGE):
            set_row(sums, word, zero_row())
        for lane in range(len(bounds) - 1):
            for first in range(bounds[lane], bounds[lane + 1], _WINDOWS_AT_ONCE):
                some = windows[first : min(first + _WINDOWS_AT_ONCE, bounds[lane + 1])]
                for word in range(0, PAGE, WIDTH):
                    sum_weights(rows, page * PAGE + word, some, weights, found)
                    for u in range(WIDTH):
                        sums[word + u, lane] += found[u]
        to_sequences(runs, page, sums, out)


@njit
def _compare_within(
    rows: np.ndarray,
    windows: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Compare each sequence with itself; ``rows`` holds the same windows."""
    found = np.empty(WIDTH, np.uint32)
    for i in range(len(out)):
        start, stop = bounds[i], bounds[i + 1]
        for first in range(start, stop, _WINDOWS_AT_ONCE):
            some = windows[first : min(first + _WINDOWS_AT_ONCE, stop)]
            for base in range(start - start % WIDTH, stop, WIDTH):
                sum_weights(rows, base, some, weights, found)
                for u in range(max(start - base, 0), min(stop - base, WIDTH)):
                    out[i] += found[u]


@njit
def _to_every_word(
    runs: Runs,
    distinct: np.ndarray,
    panel: np.ndarray,
    used: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    for page in range(len(runs.pages) - 1):
        if to_words(runs, page, panel, used, sums):
            for u in range(min(PAGE, len(distinct) - page * PAGE)):
                set_row(out, distinct[page * PAGE + u], get_row(sums, u))


@njit
def _from_every_word(
    runs: Runs, distinct: np.ndarray, panel: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    for page in range(len(runs.pages) - 1):
        for u in range(min(PAGE, len(distinct) - page * PAGE)):
            set_row(sums, u, get_row(panel, distinct[page * PAGE + u]))
        to_sequences(runs, page, sums, out)


@njit
def _walsh_hadamard(panel: np.ndarray) -> None:
    """Transform 4**k rows in place, depth first, so that most steps stay in cache."""
    for end in range(4, len(panel) + 1, 4):
        step = 1
        while end & (4 * step - 1) == 0:
            for row in range(end - 4 * step, end - 3 * step):
                _butterfly(panel, row, step)
            step *= 4


@inline
def _butterfly(panel: np.ndarray, row: int, step: int) -> None:
    a, c = get_row(panel, row), get_row(panel, row + step)
    g, t = get_row(panel, row + 2 * step), get_row(panel, row + 3 * step)
    set_row(panel, row, (a + c) + (g + t))
    set_row(panel, row + step, (a - c) + (g - t))
    set_row(panel, row + 2 * step, (a + c) - (g + t))
    set_row(panel, row + 3 * step, (a - c) - (g - t))
