"""Turn evidence into the network's inputs, and name its outcomes.

Nothing here knows the marker or any taxon's name. Counts of differences
become square roots of rates, whose noise is much the same at any rate, and are set
against the best rival's and against the read's wider neighbourhood.

A stored model lists its inputs by name, and gets them in its own order. So a name must
keep its meaning: an input that is worked out in another way needs another name.

A candidate has an outcome for each depth d from 0 up to the reference's deepest but
one: the read is of a taxon that the reference lacks, which shares d ranks with the
candidate. Its last outcome is that the read is of the candidate itself.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.measures import CANDIDATES, Evidence
from q2_otukernel.core.taxonomy.reference import Reference

# A difference spoils about 8 words, and each of those costs about 3 in log likelihood.
_WORDS, _SURPRISE = 8, 24
# Measures that are compared between candidates, and how many make one difference.
_CONTESTED = {
    "distance": (m.DISTANCE, 1),
    "rare": (m.RARE, 1),
    "conserved": (m.CONSERVED, 1),
    "transversions": (m.TRANSVERSIONS, 1),
    "second_distance": (m.SECOND_DISTANCE, 1),
    "third_distance": (m.THIRD_DISTANCE, 1),
    "mean_distance": (m.MEAN_DISTANCE, 1),
    "unmatched": (m.UNMATCHED, 1),
    "unmatched_rare": (m.UNMATCHED_RARE, 1),
    "unmatched_conserved": (m.UNMATCHED_CONSERVED, 1),
    "site_surprise": (m.SITE_SURPRISE, 1),
    "unshared": (m.UNSHARED, _WORDS),
    "mean_unshared": (m.MEAN_UNSHARED, _WORDS),
    "absent": (m.ABSENT, _WORDS),
    "word_surprise": (m.WORD_SURPRISE, _SURPRISE),
    "sharp_word_surprise": (m.SHARP_WORD_SURPRISE, _SURPRISE),
}
_NEIGHBOURS = [0, 2, 12, 24]  # the n-th nearest taxa, whose distances give the scale
_FAR = 0.4  # the rate of differences that stands for a missing taxon


def input_names(reference: Reference) -> tuple[str, ...]:
    """Name every input, of which a reference has more the more ranks it has."""
    return tuple(_inputs(Evidence.empty(0), reference, np.ones((0, CANDIDATES))))


def network_inputs(
    evidence: Evidence, reference: Reference, sizes: np.ndarray, names: Sequence[str]
) -> np.ndarray:
    """Return reads by candidates by ``names``; ``sizes`` are the candidates' own."""
    columns = _inputs(evidence, reference, sizes)
    inputs = np.empty((*sizes.shape, len(names)), np.float32)
    for i, name in enumerate(names):
        inputs[..., i : i + 1] = columns[name]
    return inputs


def _inputs(
    evidence: Evidence, reference: Reference, sizes: np.ndarray
) -> dict[str, np.ndarray]:
    """Give each input as an array that broadcasts to reads by candidates by 1."""
    listed = evidence.taxa >= 0
    real = listed[:, :CANDIDATES]
    # Measure first, so that indexing by one leaves the shape of an input.
    of_read = evidence.of_read.T[..., None, None]
    of_candidate = np.moveaxis(evidence.of_candidate, -1, 0)[..., None]
    sites = np.maximum(of_read[m.SITES], 1)
    far = _FAR * sites

    def rate(counts: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(counts, 0) / sites)

    measures, units = zip(*_CONTESTED.values(), strict=True)
    own = evidence.of_candidate[..., measures] / np.array(units, np.float32)
    own = np.where(real[..., None], own, far)
    best, second = np.split(np.sort(own, axis=1)[:, :2], 2, axis=1)
    rival = np.where(own == best, second, best)
    distance, rival_distance = (x[..., [measures.index(m.DISTANCE)]] for x in (own, rival))

    distances = np.where(listed[:, None], evidence.distances[:, None], far)
    ranked = np.sort(distances)
    least = ranked[..., :1]
    nearness = np.exp((least - distances) / (1 + m.NEARNESS_SCALE * least))
    near_taxa = nearness.sum(axis=-1, keepdims=True)
    # Rank by rank: the nearest taxon outside the candidate's clade, and the fraction of
    # the near taxa that are inside it.
    farthest = np.max(distances * listed[:, None], axis=-1, keepdims=True)
    outside, inside = {}, {}
    for rank, clade in enumerate(reference.clades.T[1:-1], 2):
        within = clade[evidence.taxa[:, :CANDIDATES, None]] == clade[evidence.taxa[:, None]]
        within &= listed[:, None]
        nearest = np.where(within, farthest, distances).min(axis=-1, keepdims=True)
        outside[f"outside_{rank}"] = rate(nearest) - rate(distance)
        inside[f"inside_{rank}"] = (within * nearness).sum(-1, keepdims=True) / near_taxa

    sizes = np.where(real, sizes, 1)[..., None].astype(np.float32)
    words = np.maximum(of_read[m.WORDS], 1)
    return {
        **_named("{}", _CONTESTED, rate(own)),
        **_named("{}_margin", _CONTESTED, np.arcsinh(rival - own)),
        "rival_distance": rate(rival_distance),
        "log_distance": np.log1p(distance),
        "common": rate(of_candidate[m.COMMON]),
        "gaps": rate(of_candidate[m.GAPS]),
        "unseen": rate(of_candidate[m.UNSEEN]),
        "mixed": rate(of_candidate[m.MIXED]),
        "to_sibling": rate(of_candidate[m.TO_SIBLING]),
        "to_siblings": rate(of_candidate[m.TO_SIBLINGS]),
        "to_rival": rate(of_candidate[m.TO_RIVAL]),
        "log_near_members": np.log(np.maximum(of_candidate[m.NEAR_MEMBERS], 1)),
        "log_size": np.log(sizes),
        "inverse_size": 1 / sizes,
        "mean_log_size": np.log(sizes).mean(axis=1, keepdims=True),
        "depth": _depths(evidence, reference)[..., None],
        **outside,
        **inside,
        "log_near_taxa": np.log(near_taxa),
        **_named("neighbour_{}", _NEIGHBOURS, rate(ranked[..., _NEIGHBOURS])),
        "mean_differences": rate(of_read[m.MEAN_DIFFERENCES]),
        "variation": rate(of_read[m.VARIATION]),
        "mean_shared": np.minimum(of_read[m.MEAN_SHARED] / words, 1),
        "log_sites": np.log(sites),
        "start": of_read[m.START].clip(0, 1),
        "stop": of_read[m.STOP].clip(0, 1),
    }


def _named(pattern: str, keys: Iterable, values: np.ndarray) -> dict[str, np.ndarray]:
    return {pattern.format(key): values[..., i : i + 1] for i, key in enumerate(keys)}


def outcome_depths(evidence: Evidence, reference: Reference) -> np.ndarray:
    """Give the ranks that the read has in common with the candidate, in each outcome."""
    own = _depths(evidence, reference)[..., None]
    return np.minimum(np.arange(reference.clades.shape[1] + 1), own)


def outcome_log_priors(
    evidence: Evidence, reference: Reference, novel_odds: float
) -> np.ndarray:
    """Give the log prior of each outcome, which is -inf where it cannot be."""
    depths = np.arange(reference.clades.shape[1] + 1)
    possible = depths <= _depths(evidence, reference)[..., None]
    log_priors = np.where(possible, np.float32(np.log(novel_odds)), np.float32(-np.inf))
    log_priors[..., -1] = 0
    # A read with no candidate keeps one, so that its probabilities are defined.
    log_priors[:, 1:][evidence.taxa[:, 1:CANDIDATES] < 0] = -np.inf
    return log_priors


def _depths(evidence: Evidence, reference: Reference) -> np.ndarray:
    taxa = evidence.taxa[:, :CANDIDATES]
    return np.where(taxa >= 0, reference.depths[taxa], 0)
