"""The RDP, multinomial and Markov classifiers (Vinje et al. 2015).

A taxon g scores log2 of its prior, plus log2 q_gj for each word j of the read:

    rdp          q_gj = (m_gj + p_j) / (M_g + 1),  p_j = (n_j + 0.5) / (N + 1)
    multinomial  q_gj = (c_gj + 1/D) / (sum of c_gj over j + 1)
    markov       q_gj = (c_gj + 1/D) / (sum of c_gh + 1/D over words h of j's prefix)

Of the N references, n_j hold word j; of g's M_g, m_gj hold it, c_gj times in all;
D = 4^k. rdp takes each of the read's words once. Each log q is a term for the word,
which ranks no taxon above another, a term for the taxon, and an increment that is
zero where g lacks the word. Only the increments are stored.
"""

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.alignment import GROUP, best_alignments
from q2_otukernel.core.taxonomy.bootstrap import FRACTION_BITS, sample_winners, support
from q2_otukernel.core.taxonomy.model import Calls, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_table import WordTable
from q2_otukernel.core.taxonomy.words import Words, sequences_holding

_UNIT = 2.0**FRACTION_BITS
_TIE = 1e-12  # scores within this fraction differ only by rounding


class BayesClassifier:
    """Call the taxon that scores highest, or the common ancestor of those that tie."""

    def __init__(self, model: Model, options: Options) -> None:
        self.reference, self.options = model.reference, options
        self.cost = len(model.reference.taxa)
        priors = taxon_log_priors(model, options)
        self.bayes = NaiveBayes(model.reference, model.method, model.k, priors)

    def __call__(self, reads: Sequences) -> Calls:
        reference = self.reference
        if self.options.with_confidence:
            scores, winners = self.bayes.bootstrap(reads, self.options.seed)
        else:
            scores, winners = self.bayes.scores(reads), None
        first, last = first_and_last(highest(scores))
        # Members at even steps through the taxon show whether the read is of its gene.
        steps = reference.sizes[first, None] * np.arange(GROUP) // GROUP
        match, _ = best_alignments(reads, reference, reference.starts[first, None] + steps)
        return Calls(
            taxon=first,
            depth=reference.shared_depths(first, last),
            confidence=support(reference, winners, first),
            match=match,
            identity=np.full(len(reads), np.nan),
            reverse=np.zeros(len(reads), bool),
            nearest=np.empty((len(reads), 0), np.int64),
        )


def taxon_log_priors(model: Model, options: Options) -> np.ndarray:
    if options.weights is not None:
        return np.log2(options.weights)
    if model.priors == "proportional":
        return np.log2(model.reference.sizes)
    return np.zeros(len(model.reference.taxa))


def highest(scores: np.ndarray) -> np.ndarray:
    """Mark each row's highest score, and those that tie with it."""
    top = scores.max(axis=1, keepdims=True)
    return scores >= top - _TIE * np.abs(top)


def first_and_last(tied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the ends of each row's tie. Taxa are sorted, so these two give its ancestor."""
    return tied.argmax(axis=1), tied.shape[1] - 1 - tied[:, ::-1].argmax(axis=1)


class NaiveBayes:
    """The scores of one of the three methods; ``log_priors`` has a log2 for each taxon."""

    def __init__(
        self, reference: Reference, method: str, k: int, log_priors: np.ndarray
    ) -> None:
        self.k, self.log_priors = k, log_priors
        self.distinct = method == "rdp"
        # An increment is log2(1 + count / pseudo-count), with a pseudo-count for each row.
        if method == "rdp":
            pseudo_counts = (sequences_holding(reference, k) + 0.5) / (len(reference) + 1)
        else:
            pseudo_counts = np.repeat([1 / 4**k, 4 / 4**k], [4**k, 4 ** (k - 1)])

        def weigh(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
            weights = np.rint(_UNIT * np.log2(1 + counts / pseudo_counts[rows]))
            # A prefix's count is in the denominator.
            return np.negative(weights, out=weights, where=rows >= 4**k)

        self.table = WordTable.of(
            reference,
            reference.starts,
            k,
            weigh,
            distinct=self.distinct,
            chain=method == "markov",
        )
        self.taxon_terms = {
            "rdp": -np.log2(reference.sizes + 1),
            "multinomial": -np.log2(self.table.totals + 1),
            "markov": np.zeros(len(reference.taxa)),
        }[method]

    def scores(self, reads: Sequences) -> np.ndarray:
        """Score every taxon for each read, up to a constant for the read."""
        words = Words.of(reads, self.k, self.distinct)
        return self._scores(words, self.table.sums(words, np.int64))

    def bootstrap(self, reads: Sequences, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, and the taxon that wins each sample of each read's words."""
        words = Words.of(reads, self.k, self.distinct)
        winners, sums = sample_winners(
            self.table, words, self.taxon_terms, self.log_priors, seed
        )
        return self._scores(words, sums), winners

    def _scores(self, words: Words, sums: np.ndarray) -> np.ndarray:
        scores = sums / _UNIT
        counts, count_of = np.unique(words.counts, return_inverse=True)
        scores += (counts[:, None] * self.taxon_terms + self.log_priors)[count_of]
        return scores
