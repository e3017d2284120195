"""The spectrum and gappy-pair kernels: Q = Phi Phi', where Phi counts words.

The spectrum kernel's words are k-mers. The gappy-pair kernel is a sum of such
kernels, one for each gap from 0 to g, whose words are two k-mers that far apart.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.words import NumberedWords, Runs, to_sequences, to_words
from q2_otukernel.core.panels import get_row, new_panel, set_row
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks

# Words whose running sums, a panel of 2 MB, stay in the second cache.
_PAGE = 2**13


def spectrum_terms(
    kernels: Sequence[Kernel], sequences: Sequences
) -> Iterator[list["Spectrum"]]:
    for kernel in kernels:
        yield [Spectrum(NumberedWords.of(sequences, kernel.k))]


def gappy_pair_terms(
    kernels: Sequence[Kernel], sequences: Sequences
) -> Iterator[list["Spectrum"]]:
    """Yield a term for each gap, which neighbouring kernels of one k share."""

    def term(k: int, gap: int) -> Spectrum:
        return Spectrum(NumberedWords.of(sequences, k, gap))

    for k, alike in groupby(kernels, attrgetter("k")):
        by_gap: list[Spectrum] = []
        for kernel in alike:
            by_gap += map_blocks(partial(term, k), range(len(by_gap), kernel.gaps + 1))
            yield by_gap[: kernel.gaps + 1]


def no_terms(kernels: Sequence[Kernel], sequences: Sequences) -> Iterator[list["Spectrum"]]:
    """The identity kernel has no words."""
    return ([] for _ in kernels)


class Spectrum:
    """The kernel of one kind of word.

    Words that always come together are one *phrase*, which weighs as much as all of
    them. A word that occurs once adds only to the diagonal, and is kept apart as
    its sequence's ``private`` count. Most long words are of one of these kinds.
    """

    def __init__(self, words: NumberedWords) -> None:
        occurrences = np.zeros(len(words.distinct), np.uint8)
        cuts = np.zeros(len(words.distinct) + 1, bool)
        _find_cuts(words.numbers, words.offsets, occurrences, cuts)
        starts = np.flatnonzero(cuts)
        shared = occurrences[starts[:-1]] > 1
        self._weights, starts = np.diff(starts)[shared], starts[:-1][shared]
        renumbered = np.full(len(occurrences), -1, np.int32)
        renumbered[starts] = np.arange(len(starts))
        numbers, offsets = np.empty_like(words.numbers), np.zeros_like(words.offsets)
        _keep(words.numbers, words.offsets, renumbered, numbers, offsets)
        self._runs = NumberedWords(starts, numbers[: offsets[-1]], offsets).runs(_PAGE)
        sums, seen = np.zeros((2, len(offsets) - 1)), np.zeros(len(starts), np.int32)
        _sum_counts(numbers, offsets, self._weights, seen, sums)
        self.private = np.diff(words.offsets) - sums[0]
        self.diagonal = self.private + sums[1]

    def add_product(self, panel: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
        """Add the shared words' part of ``Q panel`` to ``out``.

        The panel is zero outside its ``used`` rows.
        """
        sums = new_panel(self._runs.size + 1)
        _add_product(self._runs, self._weights, panel, used, sums, out)


@njit
def _add_product(
    runs: Runs,
    weights: np.ndarray,
    panel: np.ndarray,
    used: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    for page in range(len(runs.pages) - 1):
        if to_words(runs, page, panel, used, sums):
            for u in range(min(runs.size, len(weights) - page * runs.size)):
                set_row(sums, u, get_row(sums, u) * weights[page * runs.size + u])
            to_sequences(runs, page, sums, out)


@njit
def _find_cuts(
    numbers: np.ndarray, offsets: np.ndarray, occurrences: np.ndarray, cuts: np.ndarray
) -> None:
    """Count each word up to 2, and mark where any run starts or stops."""
    for i in range(len(offsets) - 1):
        following = 0
        for number in numbers[offsets[i] : offsets[i + 1]]:
            occurrences[number] = min(occurrences[number] + 1, 2)
            cuts[number] |= number != following
            cuts[following] |= number != following
            following = number + 1
        cuts[0] = cuts[following] = True


@njit
def _keep(
    numbers: np.ndarray,
    offsets: np.ndarray,
    renumbered: np.ndarray,
    kept: np.ndarray,
    ends: np.ndarray,
) -> None:
    end = 0
    for i in range(len(offsets) - 1):
        for number in numbers[offsets[i] : offsets[i + 1]]:
            kept[end] = renumbered[number]
            end += renumbered[number] >= 0
        ends[i + 1] = end


@njit
def _sum_counts(
    numbers: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    seen: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum each sequence's weighted counts, and their squares."""
    for i in range(len(offsets) - 1):
        own = numbers[offsets[i] : offsets[i + 1]]
        counts = squares = 0
        for number in own:
            counts += weights[number]
            squares += weights[number] * (2 * seen[number] + 1)
            seen[number] += 1
        for number in own:
            seen[number] = 0
        out[0, i], out[1, i] = counts, squares
