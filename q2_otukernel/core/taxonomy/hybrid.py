"""The hybrid classifier: evidence from words and alignments, weighed by a network.

The network gives the probability of each placement of the read: in a candidate
taxon, or in a novel one beside it at some rank. The read goes to the likeliest
taxon, and the confidence at a rank is the probability of all placements within
that clade.

A lineage that stops early, as ``f__A; g__`` or ``f__A; g__uncultured`` beside named
genera of A, says that the genus is unknown, not that it is another. Such a candidate
speaks for the ranks that it names, and abstains below them.
"""

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.alignment import identities
from q2_otukernel.core.taxonomy.evidence import Search
from q2_otukernel.core.taxonomy.features import features, outcome_depths, outcome_offsets
from q2_otukernel.core.taxonomy.measures import CANDIDATES, DISTANCE, EDITS, KNOWN, MATCH
from q2_otukernel.core.taxonomy.model import MOST_RANKS, Calls, Model, Options
from q2_otukernel.core.taxonomy.network import probabilities
from q2_otukernel.core.taxonomy.reference import Reference

# Shorter words are in nearly every sequence, and so shortlist nothing.
LEAST_WORD_LENGTH = 7
# A taxon's prior grows with its references up to here. Beyond, they tell more of
# what was sequenced often than of what samples hold.
_FULL_SIZE = 50
# Habitat weights are mixed with this much of the usual prior, so that clear
# evidence can still name a taxon that is strange to the habitat.
_USUAL_SHARE = 0.01
# What a candidate that abstains keeps of its odds. With none, a read that is far from
# every named taxon would be placed by the ratios of vanishing probabilities.
_DISSENT = 0.05
_TIE = 1e-9


def usual_priors(reference: Reference) -> np.ndarray:
    """Give each taxon's share of the known reads that the network is trained on."""
    sizes = np.minimum(reference.sizes, _FULL_SIZE)
    return sizes / sizes.sum()


def search_of(reference: Reference, word_length: int, priors: np.ndarray) -> Search:
    return Search.of(reference, max(word_length, LEAST_WORD_LENGTH), priors)


class Hybrid:
    def __init__(self, model: Model, options: Options) -> None:
        self.reference, self.network = model.reference, model.learned
        self.novel_odds = options.novel_share / (1 - options.novel_share)
        priors = usual = usual_priors(model.reference)
        if options.weights is not None:
            priors = (1 - _USUAL_SHARE) * options.weights + _USUAL_SHARE * usual
        _ = self.reference.stops_early  # worked out before the threads that share it start
        self.log_gains = np.log(priors / usual)
        self.search = search_of(model.reference, model.word_length, priors)

    def __call__(self, reads: Sequences) -> Calls:
        reference, rows = self.reference, np.arange(len(reads))
        evidence = self.search.evidence(reads, np.zeros((len(reads), 2), np.int64))
        taxa = evidence.taxa[:, :CANDIDATES]
        offsets = outcome_offsets(evidence, reference, self.novel_odds)
        # What is common in a habitat says less about its novel relatives.
        offsets = offsets + self.log_gains[taxa, None] / 2
        offsets[..., -1] += self.log_gains[taxa] / 2
        inputs = features(evidence, reference, reference.sizes[taxa])
        placements = probabilities(self.network, inputs, offsets)
        outcomes = outcome_depths(evidence, reference)
        _abstain(placements, outcomes, taxa, reference)

        own = placements[..., -1]
        best = own.argmax(axis=1)
        chosen = taxa[rows, best]
        shared = reference.shared_depths(taxa, chosen[:, None]) * (taxa >= 0)
        depths = np.minimum(outcomes, shared[..., None])
        ranks = range(reference.clades.shape[1])
        confidence = np.stack([(placements * (depths > r)).sum((1, 2)) for r in ranks], 1)

        tied = own >= own[rows, best, None] * (1 - _TIE)
        ceilings = reference.ceilings[evidence.nearest[rows, best]]
        depth = np.minimum(np.where(tied, shared, MOST_RANKS).min(axis=1), ceilings)
        distances = np.where(taxa >= 0, evidence.of_candidate[..., DISTANCE], np.inf)
        nearest = evidence.of_candidate[rows, distances.argmin(axis=1)].astype(float)
        return Calls(
            taxon=np.maximum(chosen, 0),
            depth=depth,
            # Rounded, as BLAS may vary in the last digits with a read's place in its block.
            confidence=confidence.round(6),
            match=evidence.of_read[:, MATCH].astype(np.int32),
            identity=identities(nearest[:, EDITS], nearest[:, KNOWN]),
            turned=np.zeros(len(reads), bool),
        )


def _abstain(
    placements: np.ndarray, outcomes: np.ndarray, taxa: np.ndarray, reference: Reference
) -> None:
    """Share out the probability of each candidate that stops early, within its clade.

    The clade keeps its total, and its other placements, novel ones too, their ratios.
    """
    early = reference.stops_early[taxa] & (taxa >= 0)
    for place in np.flatnonzero(early.any(axis=0)):
        rows = np.flatnonzero(early[:, place])
        taxon, shares = taxa[rows, place, None], placements[rows]
        shared = reference.shared_depths(taxa[rows], taxon)[..., None]
        within = np.minimum(outcomes[rows], shared) >= reference.telling_depths[taxon, None]
        before = (shares * within).sum(axis=(1, 2), keepdims=True)
        shares[:, place, -1] *= _DISSENT
        after = (shares * within).sum(axis=(1, 2), keepdims=True)
        gain = np.divide(before, after, out=np.ones_like(after), where=after > 0)
        placements[rows] = np.where(within, gain * shares, shares)
