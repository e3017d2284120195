"""The nearest-neighbour classifiers NN and PLSNN (Vinje et al. 2015).

A sequence's *profile* is its word counts over their sum. NN takes the reference
with the nearest profile; PLSNN first projects profiles on PLS components. As
|a - x|^2 = |a|^2 - 2 (a.x - |x|^2 / 2), the nearest x has the highest bracket.
"""

from collections.abc import Callable

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.alignment import best_alignments
from q2_otukernel.core.taxonomy.bayes import NaiveBayes, taxon_log_priors
from q2_otukernel.core.taxonomy.bootstrap import support
from q2_otukernel.core.taxonomy.contest import TIE
from q2_otukernel.core.taxonomy.model import Calls, Classifier, Model, Options
from q2_otukernel.core.taxonomy.products import (
    Rounded,
    from_strips,
    in_strips,
    products_less,
    sparse_product,
)
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_index import WordIndex
from q2_otukernel.core.taxonomy.word_table import WordTable
from q2_otukernel.core.taxonomy.words import Words

# The commonest words are projected in advance, which is all of them up to length 8.
_PROJECTED_WORDS = 4**8
_RDP_WORD_LENGTH = 8  # as Wang et al. have it


def nn(model: Model, options: Options) -> Classifier:
    nearest = NearestProfile(model.reference, model.k)
    return _NearestClassifier(model, options, nearest.scores)


def plsnn(model: Model, options: Options) -> Classifier:
    nearest = NearestProjection(model.reference, model.k, model.learned)
    return _NearestClassifier(model, options, nearest.scores)


class _NearestClassifier:
    """Call the taxon of the reference that ``scores`` highest, with rdp's confidence."""

    def __init__(
        self, model: Model, options: Options, scores: Callable[[Sequences], np.ndarray]
    ) -> None:
        self.reference, self.options, self.scores = model.reference, options, scores
        self.cost = len(model.reference)
        if options.with_confidence:
            priors = taxon_log_priors(model, options)
            self.rdp = NaiveBayes(model.reference, "rdp", _RDP_WORD_LENGTH, priors)

    def __call__(self, reads: Sequences) -> Calls:
        reference, options, winners = self.reference, self.options, np.empty(0)
        if options.with_confidence:
            winners = self.rdp.winners(reads, options.samples, options.seed).of_samples
        tied = _highest(self.scores(reads))
        if options.weights is not None:
            tied = _highest(tied * options.weights[reference.taxon_of])
        # References are sorted, so the ends of a tie give its common ancestor.
        first, last = tied.argmax(axis=1), tied.shape[1] - 1 - tied[:, ::-1].argmax(axis=1)
        match, identity = best_alignments(reads, reference, first, np.ones_like(first))
        taxon = reference.taxon_of[first]
        return Calls.of(
            taxon=taxon,
            depth=reference.shared_depths(taxon, reference.taxon_of[last]),
            confidence=support(reference, winners, taxon),
            match=match,
            identity=identity,
        )


def _highest(scores: np.ndarray) -> np.ndarray:
    """Mark each row's highest score, and those that tie with it."""
    top = scores.max(axis=1, keepdims=True)
    return scores >= top - TIE * np.abs(top)


class NearestProfile:
    def __init__(self, reference: Reference, k: int) -> None:
        self.k = k
        each = np.arange(len(reference) + 1)
        # A word's first occurrence in a reference is a bit; few long words have more.
        self.index = WordIndex.of(reference, k)
        self.repeats = WordTable.of(reference, each, k, less=1)
        self.scales = 1 / np.maximum(self.repeats.totals, 1)
        self.halves = self.repeats.squares * self.scales**2 / 2

    def scores(self, reads: Sequences) -> np.ndarray:
        words = Words.of(reads, self.k)
        counts = self.repeats.sums(words)
        counts += self.index.shared_words(words)[:, : counts.shape[1]]
        scores = counts * self.scales
        scores /= np.maximum(words.counts, 1)[:, None]
        scores -= self.halves
        return scores


class NearestProjection:
    """``learned`` is what ``pls.fit_projection`` returned.

    A profile's projection is the mean of its words', less the centre's. A word's is
    the sum of the duals of the references that hold it, each by its frequency there.
    """

    def __init__(
        self, reference: Reference, k: int, learned: dict[str, np.ndarray]
    ) -> None:
        self.k, duals = k, learned["duals"]
        duals = duals - duals.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.origin = np.einsum("i,ij", learned["centre"], duals, dtype=np.float64)
        self.duals = in_strips(duals)
        holders = Words.of(reference, k).profiles(k, np.float32).T.tocsr()
        commonest = np.argsort(-np.diff(holders.indptr), kind="stable")
        self.common, self.rare = map(np.sort, np.split(commonest, [_PROJECTED_WORDS]))
        self.rare_holders = holders[self.rare]
        self.projections = sparse_product(holders[self.common], self.duals)
        # Equal references must tie exactly, so each distinct one is scored once.
        points, self.point_of = learned["points"], learned["point_of"]
        self.points = Rounded.of(points)
        self.halves = np.einsum("ij,ij->i", points, points, dtype=np.float64) / 2

    def scores(self, reads: Sequences) -> np.ndarray:
        profiles = Words.of(reads, self.k).profiles(self.k, np.float32)
        strips = sparse_product(profiles[:, self.common], self.projections)
        strips += sparse_product(profiles[:, self.rare] @ self.rare_holders, self.duals)
        projected = from_strips(strips)[:, : len(self.origin)] - self.origin
        brackets = products_less(Rounded.of(projected), self.points, self.halves)
        return brackets.take(self.point_of, axis=1)
