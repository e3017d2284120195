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

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.measures import CANDIDATES, Evidence
from q2_otukernel.core.taxonomy.reference import Reference

# A difference spoils about 8 words, and each of those costs about 3 in log likelihood.
_SURPRISE = 24
# Measures that are compared between candidates, and how many make one difference.
_CONTESTED = {
    "distance": (m.DISTANCE, 1),
    "unmatched_rare": (m.UNMATCHED_RARE, 1),
    "site_surprise": (m.SITE_SURPRISE, 1),
    "word_surprise": (m.WORD_SURPRISE, _SURPRISE),
}
# A taxon counts as near by exp(-excess / (1 + this * least)), where excess is its
# distance beyond the least: the further the nearest, the less one difference tells.
_NEARNESS_SCALE = 0.2
_FEW_MEMBERS = 0.01  # keeps the logarithm finite where none is near
_NEIGHBOURS = [2, 12]  # the n-th nearest taxa, whose distances give the scale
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
    sites = np.maximum(evidence.of_read[:, m.SITES, None, None], 1)
    far = _FAR * sites

    def rate(counts: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(counts, 0) / sites)

    measures, units = zip(*_CONTESTED.values(), strict=True)
    own = evidence.of_candidate[..., measures] / np.array(units, np.float32)
    own = np.where(real[..., None], own, far)
    best, second = np.split(np.sort(own, axis=1)[:, :2], 2, axis=1)
    rival = np.where(own == best, second, best)
    distance = own[..., [measures.index(m.DISTANCE)]]

    distances = np.where(listed[:, None], evidence.distances[:, None], far)
    ranked = np.sort(distances)
    least = ranked[..., :1]
    nearness = np.exp((least - distances) / (1 + _NEARNESS_SCALE * least))
    near_taxa = nearness.sum(axis=-1, keepdims=True)
    outside, inside = {}, {}
    for rank, nearest, near in _by_clade(evidence, reference, distances, nearness):
        outside[f"outside_{rank}"] = rate(nearest) - rate(distance)
        inside[f"inside_{rank}"] = near / near_taxa

    sizes = np.where(real, sizes, 1)[..., None].astype(np.float32)
    near = evidence.of_candidate[..., [m.NEAR_MEMBERS]] + _FEW_MEMBERS
    return {
        **_named("{}", _CONTESTED, rate(own)),
        **_named("{}_margin", _CONTESTED, np.arcsinh(rival - own)),
        "log_distance": np.log1p(distance),
        "log_near_count": np.log(near),
        "near_share": near / near.sum(axis=1, keepdims=True),
        "log_size": np.log(sizes),
        "depth": _depths(evidence, reference)[..., None],
        **outside,
        **inside,
        "log_near_taxa": np.log(near_taxa),
        **_named("neighbour_{}", _NEIGHBOURS, rate(ranked[..., _NEIGHBOURS])),
        "log_sites": np.log(sites),
    }


def _by_clade(
    evidence: Evidence, reference: Reference, distances: np.ndarray, nearness: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each rank, with two measures of each candidate's clade there.

    They are the least distance of a taxon outside it, or else the farthest inside, and the
    summed nearness of those inside.
    """
    # As taxa by candidates by reads, which numpy reduces four times as fast.
    taxa, distances, nearness = (
        each.T.copy() for each in (evidence.taxa[:, None], distances, nearness)
    )
    farthest = np.max(distances * (taxa >= 0), axis=0)
    # Not in the trunk: an outgroup is shortlisted only when training hides a whole branch.
    first = max(reference.trunk, 1)
    for rank, clade in enumerate(reference.clades.T[first:-1], first + 1):
        own = clade[taxa]
        within = ((own == own[:CANDIDATES, 0]) & (taxa >= 0)).astype(np.float32)
        nearest = np.maximum(within * farthest, distances).min(axis=0)
        near = (within * nearness).sum(axis=0)
        yield rank, nearest.T[..., None], near.T[..., None]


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
