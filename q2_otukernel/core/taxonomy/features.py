"""Turn evidence into the network's inputs, and name its outcomes.

Nothing here knows the marker or any taxon's name. Counts of differences
become square roots of rates, whose noise is much the same at any rate, and are set
against the best rival's and against the read's wider neighbourhood.

A candidate has an outcome for each depth d from 0 up to the reference's deepest but
one: the read is of a taxon that the reference lacks, which shares d ranks with the
candidate. Its last outcome is that the read is of the candidate itself.
"""

import numpy as np

from q2_otukernel.core.taxonomy import measures as m
from q2_otukernel.core.taxonomy.measures import CANDIDATES, Evidence
from q2_otukernel.core.taxonomy.reference import Reference

# Measures that are compared between candidates, and how many make one difference.
_CONTESTED = {
    m.DISTANCE: 1,
    m.RARE: 1,
    m.CONSERVED: 1,
    m.TRANSVERSIONS: 1,
    m.SECOND_DISTANCE: 1,
    m.THIRD_DISTANCE: 1,
    m.MEAN_DISTANCE: 1,
    m.UNMATCHED: 1,
    m.UNMATCHED_RARE: 1,
    m.UNMATCHED_CONSERVED: 1,
    m.SITE_SURPRISE: 1,
    m.UNSHARED: 8,
    m.MEAN_UNSHARED: 8,
    m.ABSENT: 8,
    m.WORD_SURPRISE: 24,
    m.SHARP_WORD_SURPRISE: 24,
}
_UNITS = np.array(list(_CONTESTED.values()), np.float32)
_PLAIN = [m.COMMON, m.GAPS, m.UNSEEN, m.MIXED, m.TO_MATE, m.TO_MATES, m.TO_RIVAL]
_NEIGHBOURS = [0, 2, 12, 24]  # the n-th nearest taxa, whose distances give the scale
_FAR = 0.4  # the rate of differences that stands for a missing taxon


def features(evidence: Evidence, reference: Reference, sizes: np.ndarray) -> np.ndarray:
    """Return reads by candidates by features; ``sizes`` are the candidates' own."""
    listed = evidence.taxa >= 0
    real = listed[:, :CANDIDATES]
    of_read = evidence.of_read[:, None, :]
    sites = np.maximum(of_read[..., [m.SITES]], 1)
    far = _FAR * sites

    def rate(counts: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(counts, 0) / sites)

    own = evidence.of_candidate[..., list(_CONTESTED)] / _UNITS
    own = np.where(real[..., None], own, far)
    best, second = np.split(np.sort(own, axis=1)[:, :2], 2, axis=1)
    rival = np.where(own == best, second, best)
    distance = own[..., :1]

    distances = np.where(listed[:, None], evidence.distances[:, None], far)
    ranked = np.sort(distances)
    least = ranked[..., :1]
    closeness = np.exp((least - distances) / (1 + 0.2 * least))
    crowd = closeness.sum(axis=-1, keepdims=True)
    # Rank by rank: the nearest taxon outside the candidate's clade, and the clade's
    # share of the near taxa.
    farthest = np.max(distances * listed[:, None], axis=-1, keepdims=True)
    outside, inside = [], []
    for clade in reference.clades.T[1:-1]:
        within = clade[evidence.taxa[:, :CANDIDATES, None]] == clade[evidence.taxa[:, None]]
        within &= listed[:, None]
        nearest = np.where(within, farthest, distances).min(axis=-1, keepdims=True)
        outside.append(rate(nearest) - rate(distance))
        inside.append((within * closeness).sum(axis=-1, keepdims=True) / crowd)

    sizes = np.where(real, sizes, 1)[..., None].astype(np.float32)
    words = np.maximum(of_read[..., [m.WORDS]], 1)
    columns = [
        rate(own),
        np.arcsinh(rival - own),
        rate(rival[..., :1]),
        np.log1p(distance),
        rate(evidence.of_candidate[..., _PLAIN]),
        np.log(np.maximum(evidence.of_candidate[..., [m.COMPANY]], 1)),
        np.log(sizes),
        1 / sizes,
        np.log(sizes).mean(axis=1, keepdims=True),
        _depths(evidence, reference)[..., None],
        *outside,
        *inside,
        np.log(crowd),
        rate(ranked[..., _NEIGHBOURS]),
        rate(of_read[..., [m.MEAN_DIFFERENCES, m.VARIATION]]),
        np.minimum(of_read[..., [m.MEAN_SHARED]] / words, 1),
        np.log(sites),
        of_read[..., [m.START, m.STOP]].clip(0, 1),
    ]
    columns = [np.broadcast_to(each, (*real.shape, each.shape[-1])) for each in columns]
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def feature_count(reference: Reference) -> int:
    """Count what ``features`` returns: 14 single columns, and the groups."""
    groups = 2 * len(_CONTESTED) + len(_PLAIN) + len(_NEIGHBOURS)
    return 14 + groups + 2 * len(reference.clades.T[1:-1])


def outcome_depths(evidence: Evidence, reference: Reference) -> np.ndarray:
    """Give the ranks that the read has in common with the candidate, in each outcome."""
    own = _depths(evidence, reference)[..., None]
    return np.minimum(np.arange(reference.clades.shape[1] + 1), own)


def outcome_offsets(
    evidence: Evidence, reference: Reference, novel_odds: float
) -> np.ndarray:
    """Give the log prior of each outcome, which is -inf where it cannot be."""
    depths = np.arange(reference.clades.shape[1] + 1)
    possible = depths <= _depths(evidence, reference)[..., None]
    offsets = np.where(possible, np.float32(np.log(novel_odds)), np.float32(-np.inf))
    offsets[..., -1] = 0
    # A read with no candidate keeps one, so that its probabilities are defined.
    offsets[:, 1:][evidence.taxa[:, 1:CANDIDATES] < 0] = -np.inf
    return offsets


def _depths(evidence: Evidence, reference: Reference) -> np.ndarray:
    taxa = evidence.taxa[:, :CANDIDATES]
    return np.where(taxa >= 0, reference.depths[taxa], 0)
