"""The nearest-neighbour classifiers NN and PLSNN (Vinje et al. 2015).

A sequence's *profile* is its word counts over their sum. NN takes the reference
with the nearest profile; PLSNN first projects profiles on PLS components. As
|a - x|^2 = |a|^2 - 2 (a.x - |x|^2 / 2), the nearest x has the highest bracket.
"""

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_index import WordIndex
from q2_otukernel.core.taxonomy.word_table import WordTable
from q2_otukernel.core.taxonomy.words import Words

# BLAS treats the rows of a ragged last tile differently, which would let a read's
# place in its block change its last digits.
_ROW_TILE = 48


class NearestProfile:
    def __init__(self, reference: Reference, k: int) -> None:
        self.k = k
        each = np.arange(len(reference) + 1)
        # A word's first occurrence in a reference is a bit; few long words have more.
        self.index = WordIndex.of(reference, k)
        self.repeats = WordTable.of(reference, each, k, lambda rows, counts: counts - 1)
        self.scales = 1 / np.maximum(self.repeats.totals, 1)

    def products(self, reads: Sequences) -> np.ndarray:
        """Multiply each read's profile with each reference's."""
        words = Words.of(reads, self.k)
        counts = self.repeats.sums(words, np.int32)
        counts += self.index.shared_words(words)[:, : counts.shape[1]]
        products = counts * self.scales
        products /= np.maximum(words.counts, 1)[:, None]
        return products

    def scores(self, reads: Sequences) -> np.ndarray:
        scores = self.products(reads)
        scores -= self.repeats.squares * self.scales**2 / 2
        return scores


class NearestProjection(NearestProfile):
    """``learned`` is what ``pls.fit_projection`` returned."""

    def __init__(
        self, reference: Reference, k: int, learned: dict[str, np.ndarray]
    ) -> None:
        super().__init__(reference, k)
        self.centre, self.duals = learned["centre"], learned["duals"]
        # Equal references must tie exactly, so each distinct one is scored once.
        self.points, self.point_of = learned["points"], learned["point_of"]
        self.halves = np.square(self.points).sum(axis=1, dtype=np.float64) / 2

    def scores(self, reads: Sequences) -> np.ndarray:
        products = self.products(reads) - self.centre
        centred = np.zeros(
            (len(reads) + -len(reads) % _ROW_TILE, len(self.duals)), np.float32
        )
        centred[: len(reads)] = products - products.mean(axis=1, keepdims=True)
        brackets = (centred @ self.duals @ self.points.T)[: len(reads)] - self.halves
        return brackets[:, self.point_of]
