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
from q2_otukernel.core.taxonomy.alignment import best_alignments
from q2_otukernel.core.taxonomy.bootstrap import support
from q2_otukernel.core.taxonomy.contest import UNIT, Contest, Winners
from q2_otukernel.core.taxonomy.model import Calls, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_table import WordTable
from q2_otukernel.core.taxonomy.words import Words

_TAXA_AT_ONCE = 8  # bounded together, this many cost what one score does


class BayesClassifier:
    """Call the taxon that scores highest, or the common ancestor of those that tie."""

    def __init__(self, model: Model, options: Options) -> None:
        self.reference, self.options = model.reference, options
        self.cost = len(model.reference.taxa) // _TAXA_AT_ONCE
        priors = taxon_log_priors(model, options)
        self.bayes = NaiveBayes(model.reference, model.method, model.k, priors)

    def __call__(self, reads: Sequences) -> Calls:
        reference = self.reference
        _, first, last, winners, _ = self.bayes.winners(
            reads, self.options.samples, self.options.seed
        )
        # The taxon's members show whether the read is of its gene.
        match, _ = best_alignments(
            reads, reference, reference.starts[first], reference.sizes[first]
        )
        return Calls.of(
            taxon=first,
            depth=reference.shared_depths(first, last),
            confidence=support(reference, winners, first),
            match=match,
        )


def taxon_log_priors(model: Model, options: Options) -> np.ndarray:
    if options.weights is not None:
        return np.log2(options.weights)
    if model.priors == "proportional":
        return np.log2(model.reference.sizes)
    return np.zeros(len(model.reference.taxa))


class NaiveBayes:
    """The scores of one of the three methods; ``log_priors`` has a log2 for each taxon."""

    def __init__(
        self, reference: Reference, method: str, k: int, log_priors: np.ndarray
    ) -> None:
        self.k, self.distinct = k, method == "rdp"
        table = WordTable.of(
            reference, reference.starts, k, distinct=self.distinct, chain=method == "markov"
        )
        # An increment is log2(1 + count / pseudo-count), with a pseudo-count for each row.
        if method == "rdp":
            pseudo_counts = (table.row_sums() + 0.5) / (len(reference) + 1)
        elif method == "multinomial":
            pseudo_counts = np.full(4**k, 1 / 4**k)
        else:
            pseudo_counts = np.repeat([1 / 4**k, 4 / 4**k], [4**k, 4 ** (k - 1)])
        table.take_logs(pseudo_counts, UNIT)
        terms = {
            "rdp": -np.log2(reference.sizes + 1),
            "multinomial": -np.log2(table.totals + 1),
            "markov": np.zeros(len(reference.taxa)),
        }[method]
        self.contest = Contest(table, terms, log_priors)

    def winners(self, reads: Sequences, samples: int, seed: int) -> Winners:
        """Find each read's best taxa, and the winners of so many samples of its words."""
        return self.contest.winners(Words.of(reads, self.k, self.distinct), samples, seed)
