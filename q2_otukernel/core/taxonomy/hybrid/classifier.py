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
from q2_otukernel.core.taxonomy.hybrid.evidence import Gatherer
from q2_otukernel.core.taxonomy.hybrid.inputs import (
    network_inputs,
    outcome_depths,
    outcome_log_priors,
)
from q2_otukernel.core.taxonomy.hybrid.measures import (
    CANDIDATES,
    EDITS,
    KNOWN,
    MATCH,
    Evidence,
)
from q2_otukernel.core.taxonomy.hybrid.network import probabilities
from q2_otukernel.core.taxonomy.model import MOST_RANKS, Calls, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference

# A taxon's prior grows with its references up to here. Beyond, they tell more of
# what was sequenced often than of what samples hold.
_FULL_SIZE = 50
# Habitat weights are mixed with this much of the usual prior, so that clear
# evidence can still name a taxon that is strange to the habitat.
_USUAL_WEIGHT = 0.01
# What a candidate that abstains keeps of its odds. With none, a read that is far from
# every named taxon would be placed by the ratios of vanishing probabilities.
_KEPT_ODDS = 0.05
_TIE = 1e-9  # probabilities within this fraction differ only by rounding
_SAME_DISTANCE = 0.5  # a reference with unknown bases is a fraction further than its twin
_REFERENCES_AT_ONCE = 16  # counted as bits, this many cost what one taxon's score does


def usual_priors(reference: Reference) -> np.ndarray:
    """Give each taxon's fraction of the known reads that the network is trained on."""
    sizes = np.minimum(reference.sizes, _FULL_SIZE)
    return sizes / sizes.sum()


class HybridClassifier:
    def __init__(self, model: Model, options: Options) -> None:
        self.reference, self.network = model.reference, model.learned
        self.inputs, self.cost = model.inputs, len(model.reference) // _REFERENCES_AT_ONCE
        self.novel_odds = options.novel_share / (1 - options.novel_share)
        priors = usual = usual_priors(model.reference)
        if options.weights is not None:
            priors = (1 - _USUAL_WEIGHT) * options.weights + _USUAL_WEIGHT * usual
        _ = self.reference.trunk  # worked out before the threads that share it start
        self.log_gains = np.log(priors / usual)
        self.gatherer = Gatherer.of(model.reference, model.k, priors)

    def __call__(self, reads: Sequences) -> Calls:
        reference, rows = self.reference, np.arange(len(reads))
        evidence = self.gatherer.evidence_to_classify(reads)
        taxa = evidence.taxa[:, :CANDIDATES]
        log_priors = outcome_log_priors(evidence, reference, self.novel_odds)
        # What is common in a habitat says less about its novel relatives.
        log_priors = log_priors + self.log_gains[taxa, None] / 2
        log_priors[..., -1] += self.log_gains[taxa] / 2
        inputs = network_inputs(evidence, reference, reference.sizes[taxa], self.inputs)
        placements = probabilities(self.network, inputs, log_priors)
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
        of_read = evidence.of_read.astype(float)
        return Calls.of(
            taxon=np.maximum(chosen, 0),
            depth=depth,
            # Rounded, as BLAS may vary in the last digits with a read's place in its block.
            confidence=confidence.round(6),
            match=of_read[:, MATCH].astype(np.int32),
            identity=identities(of_read[:, EDITS], of_read[:, KNOWN]),
            nearest=_nearest_taxa(evidence, reference),
            clipped=evidence.clipped,
            mate_gap=evidence.mate_gap,
        )


def _nearest_taxa(evidence: Evidence, reference: Reference) -> np.ndarray:
    """Keep the shortlisted taxa that are nearest, among those with a whole lineage."""
    listed = evidence.taxa >= 0
    distances = np.where(listed, evidence.distances, np.inf)
    nearest = distances < distances.min(axis=1, keepdims=True) + _SAME_DISTANCE
    return np.where(nearest & ~reference.stops_early[evidence.taxa], evidence.taxa, -1)


def _abstain(
    placements: np.ndarray, outcomes: np.ndarray, taxa: np.ndarray, reference: Reference
) -> None:
    """Redistribute the probability of each candidate that stops early, within its clade.

    The clade keeps its total, and its other placements, novel ones too, their ratios.
    """
    early = reference.stops_early[taxa] & (taxa >= 0)
    for place in np.flatnonzero(early.any(axis=0)):
        rows = np.flatnonzero(early[:, place])
        taxon, chances = taxa[rows, place, None], placements[rows]
        shared = reference.shared_depths(taxa[rows], taxon)[..., None]
        within = np.minimum(outcomes[rows], shared) >= reference.depths[taxon, None]
        before = (chances * within).sum(axis=(1, 2), keepdims=True)
        chances[:, place, -1] *= _KEPT_ODDS
        after = (chances * within).sum(axis=(1, 2), keepdims=True)
        gain = np.divide(before, after, out=np.ones_like(after), where=after > 0)
        placements[rows] = np.where(within, gain * chances, chances)
