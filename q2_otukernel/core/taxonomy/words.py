"""The words of many sequences at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.jit import njit
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import NO_WORD, words_at
from q2_otukernel.core.taxonomy.reference import Reference


@dataclass(frozen=True, eq=False)
class Words:
    """Sequence i has ``words[offsets[i]:offsets[i + 1]]``, in the order read."""

    words: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(
        cls,
        source: Sequences | Reference,
        k: int,
        distinct: bool = False,
        span: tuple[int, int] | None = None,
    ) -> "Words":
        """List the words of all sequences or a span of them, each once if ``distinct``."""
        bounds = source.offsets if span is None else source.offsets[span[0] : span[1] + 1]
        found = np.empty(bounds[-1] - bounds[0], np.int32)
        offsets = np.zeros(len(bounds), np.int64)
        seen_in = np.zeros(4**k if distinct else 0, np.int32)
        scratch = np.empty(np.diff(bounds).max(initial=0), np.int64)
        _list_words(source.codes, bounds, k, seen_in, scratch, found, offsets)
        return cls(found[: offsets[-1]], offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def profiles(self, k: int, dtype: type) -> sparse.csr_matrix:
        """Give each sequence's word counts over their sum, with an entry a repeat."""
        frequencies = np.repeat((1 / np.maximum(self.counts, 1)).astype(dtype), self.counts)
        return sparse.csr_matrix((frequencies, self.words, self.offsets), (len(self), 4**k))

    def numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct words, and each word's place among them."""
        places = np.zeros(self.words.max(initial=0) + 1, np.uint32)
        places[self.words] = 1
        distinct = np.flatnonzero(places)
        places[distinct] = np.arange(len(distinct))
        return distinct.astype(np.int32), places[self.words]

    def sums(self, values: np.ndarray, span: tuple[int, int]) -> np.ndarray:
        """Add up, for each sequence of a span, the ``values`` of its words."""
        sums = np.empty(span[1] - span[0])
        _sum_values(self.words, self.offsets[span[0] :], values, sums)
        return sums

    def scatter(self, values: np.ndarray, span: tuple[int, int], k: int) -> np.ndarray:
        """Add up, for each word, the ``values`` of the sequences of a span that hold it."""
        sums = np.zeros(4**k)
        _scatter_values(self.words, self.offsets[span[0] :], values[slice(*span)], sums)
        return sums


@njit
def _list_words(
    codes: np.ndarray,
    bounds: np.ndarray,
    k: int,
    seen_in: np.ndarray,
    scratch: np.ndarray,
    found: np.ndarray,
    offsets: np.ndarray,
) -> None:
    total = 0
    for i in range(1, len(bounds)):
        for j in range(words_at(codes[bounds[i - 1] : bounds[i]], k, scratch)):
            word = scratch[j]
            if word == NO_WORD:
                continue
            if len(seen_in):
                if seen_in[np.uint32(word)] == i:
                    continue
                seen_in[np.uint32(word)] = i
            found[np.uint64(total)] = word
            total += 1
        offsets[i] = total


@njit(fastmath={"reassoc"})
def _sum_values(
    found: np.ndarray, offsets: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(sums)):
        total = 0.0
        for j in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            total += values[np.uint32(found[j])]
        sums[i] = total


@njit
def _scatter_values(
    found: np.ndarray, offsets: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for i, value in enumerate(values):
        for j in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            sums[np.uint32(found[j])] += value
