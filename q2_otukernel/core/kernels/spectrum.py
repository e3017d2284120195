"""The spectrum and gappy-pair kernels: Q = Phi Phi', where Phi counts words.

The spectrum kernel's words are k-mers. The gappy-pair kernel is a sum of such
kernels, one for each gap from 0 to g, whose words are two k-mers that far apart.
"""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels.panels import new_panel
from q2_otukernel.core.kernels.words import (
    PAGE,
    NumberedWords,
    Runs,
    to_sequences,
    to_words,
)


class Spectrum:
    """The kernel of one kind of word."""

    def __init__(self, words: NumberedWords) -> None:
        self._runs = words.runs()
        self.diagonal = np.zeros(len(words.offsets) - 1)
        seen = np.zeros(len(words.distinct), np.int32)
        _sum_squared_counts(words.numbers, words.offsets, seen, self.diagonal)

    def add_product(self, panel: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
        """Add ``Q panel`` to ``out``; the panel is zero outside its ``used`` rows."""
        _add_product(self._runs, panel, used, new_panel(PAGE + 1), out)


@njit
def _add_product(
    runs: Runs, panel: np.ndarray, used: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    for page in range(len(runs.pages) - 1):
        if to_words(runs, page, panel, used, sums):
            to_sequences(runs, page, sums, out)


@njit
def _sum_squared_counts(
    numbers: np.ndarray, offsets: np.ndarray, seen: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        own = numbers[offsets[i] : offsets[i + 1]]
        total = 0
        for number in own:
            total += 2 * seen[number] + 1
            seen[number] += 1
        for number in own:
            seen[number] = 0
        out[i] = total
