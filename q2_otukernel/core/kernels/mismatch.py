"""The mismatch kernel: Q = Phi W Phi', where Phi counts k-mers.

W[u, v] is the number of words within m mismatches of both u and v, which
depends only on their Hamming distance. It is applied in one of three exact ways:

- by comparison of every distinct k-mer with every window of some sequences
  (hamming.py), which gives columns of Q for every m at once;
- by a transform over all 4**k words (walsh.py), which multiplies Q by anything in
  time linear in the sequences, for small k;
- by a list of each k-mer's near words (near_words.py), which does the same for long words
  with one mismatch.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from math import comb
from operator import attrgetter

import numpy as np

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels import hamming, near_words, walsh
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.words import NumberedWords
from q2_otukernel.core.panels import LANES
from q2_otukernel.core.sequences.encoding import Sequences

MOST_COMPARISONS = 5 * 10**14  # hours of work
_PAGE = 2**10  # words whose sums, 256 kB, stay in cache


def mismatch_terms(
    kernels: Sequence[Kernel], sequences: Sequences
) -> Iterator[list["Mismatch"]]:
    """Yield each kernel's one term. Neighbouring kernels of one k share their k-mers."""
    for k, alike in groupby(kernels, attrgetter("k")):
        allowed = [kernel.mismatches for kernel in alike]
        kmers = Kmers(sequences, k, max(allowed))
        yield from ([Mismatch(kmers, m)] for m in allowed)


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


class Kmers:
    """The k-mers, laid out once for every number of mismatches up to ``most``."""

    def __init__(self, sequences: Sequences, k: int, most: int) -> None:
        self.k, self.sequences, self.most = k, sequences, most
        self.words = NumberedWords.of(sequences, k)
        self.runs = self.words.runs(_PAGE)
        self.spelled = hamming.spelled(self.words.distinct, k)
        self.own_distances = hamming.within_sequences(self.words, 2 * most + 1)
        self.near_words: near_words.NearWords | None = None

    def prefers_products(self, products: int, kernels: int) -> bool:
        """Say whether so many products with each kernel cost less than all of their Qs."""
        k, runs, words = self.k, len(self.runs.sequence), len(self.words.distinct)
        # In units of one comparison, as measured.
        each = len(self.sequences) * (12 * runs + 40 * words)
        by_comparison = (comparisons(self.words) + kernels * each) // 2
        products = kernels * max(products, LANES)
        if k <= walsh.LONGEST_TRANSFORMED:
            return products * (12 * runs + 40 * k * 4**k) < by_comparison
        by_list = 150_000 * words + products * (12 * runs + 600 * words)
        return self.most <= near_words.MOST_MISMATCHES and by_list < by_comparison

    def prepare_products(self) -> None:
        """Make what products need, before the threads that share it start."""
        if self.k > walsh.LONGEST_TRANSFORMED and self.near_words is None:
            self.near_words = near_words.NearWords(self.words.distinct)


def comparisons(words: NumberedWords) -> int:
    """Count the pairs of k-mers that all columns of Q take."""
    return len(words.distinct) * len(words.numbers)


def require_feasible(kernels: Sequence[Kernel], sequences: Sequences) -> None:
    """Refuse a grid whose long mismatch kernels would together pass the limit."""
    lengths = {each.k for each in kernels if each.name == "mismatch"}
    lengths = {k for k in lengths if k > walsh.LONGEST_TRANSFORMED}
    if len(lengths) * len(sequences.letters) ** 2 > MOST_COMPARISONS:
        words = NumberedWords.of(sequences, max(lengths))
        _require_few(len(lengths) * comparisons(words))


def _require_few(count: int) -> None:
    if count > MOST_COMPARISONS:
        raise InputError(
            "Filter or cluster the features first, or use no mismatch kernel with k above "
            f"{walsh.LONGEST_TRANSFORMED} (search=paper has them): this would compare "
            f"{count:.1e} pairs of k-mers, and the limit is {MOST_COMPARISONS:.0e}."
        )


class Mismatch:
    """The kernel for one number of mismatches."""

    private = np.zeros(1)

    def __init__(self, kmers: Kmers, m: int) -> None:
        self.kmers, self.m = kmers, m
        self.weights = np.zeros(hamming.DISTANCES, np.int32)
        known = weights(kmers.k, m)[: hamming.DISTANCES]
        self.weights[: len(known)] = known
        near = slice(2 * m + 1)
        self.diagonal = kmers.own_distances[:, near] @ (1.0 * self.weights[near])

    def add_product(self, panel: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
        """Add ``Q panel`` to ``out``, once the k-mers are prepared for products."""
        runs, distinct = self.kmers.runs, self.kmers.words.distinct
        if near := self.kmers.near_words:
            near.add_product(runs, self.weights, panel, used, out)
        else:
            walsh.add_product(runs, distinct, self._eigenvalues, panel, used, out)

    @cached_property
    def _eigenvalues(self) -> np.ndarray:
        return walsh.eigenvalues(self.kmers.k, self.m)


def columns(terms: Sequence[Mismatch], span: tuple[int, int], rows: int) -> np.ndarray:
    """Return the first rows of some columns of Q: a panel for each term, all of one k."""
    kmers = terms[0].kmers
    _require_few(comparisons(kmers.words))
    table = np.array([term.weights for term in terms])
    windows = hamming.windows(kmers.sequences, span, kmers.k)
    return hamming.columns(kmers.runs, kmers.spelled, windows, table, rows)
