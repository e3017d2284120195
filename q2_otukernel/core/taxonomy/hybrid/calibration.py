"""Train the hybrid classifier's network on reads cut from its own reference.

A *known* read is of another strain of a taxon, and is classified with its own sequence
hidden; or it is a near copy of a strain that the reference holds, which shows what an
exact match is worth. A *novel* read has its whole taxon hidden, or now and then a higher
clade. Reads come from anywhere in the gene and at any length. Where the reference has too
few of either kind, as when its taxa have one sequence each, altered copies of its
sequences stand in. A reference of one clade is also shown *outsiders*, so that it does
not claim every read.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.hybrid.classifier import usual_priors
from q2_otukernel.core.taxonomy.hybrid.evidence import Gatherer
from q2_otukernel.core.taxonomy.hybrid.inputs import (
    input_names,
    network_inputs,
    outcome_depths,
    outcome_log_priors,
)
from q2_otukernel.core.taxonomy.hybrid.measures import CANDIDATES, Evidence
from q2_otukernel.core.taxonomy.hybrid.network import Network, train
from q2_otukernel.core.taxonomy.reference import Reference, require_room
from q2_otukernel.core.threads import map_blocks, spans, thread_count

_FEWEST_READS, _MOST_READS = 3000, 48_000
_READS_SCALE, _READS_POWER = 120, 0.6  # between those, scale * sequences ** power
_NOVEL_ODDS = 1 / 2  # a third of them are novel; any outsiders come on top
_OWN_STRAINS = 1 / 3  # of the known reads, at least: those of strains that it holds
_FAR_COPIES = 130  # less one for each sequence that the reference has
_NOVEL_SIZE = 5  # a taxon that is large in the reference is seldom missing from it
_HIGHER_CLADE = 0.2  # the chance of hiding one rank more, again and again
_LENGTHS = 50, 220, 3000  # least, commonest and most, on a log scale
_WHOLE = 0.1  # the fraction of reads that are whole sequences regardless
# Substitutions in a copy that stands for the same taxon: the mean rate. In one that
# stands for another: the range of rates, and the rate at which no rank is left.
_NEAR_RATE = 0.003
_FAR_RATES, _UNRELATED_RATE = (0.05, 0.35), 0.25
_OUTSIDERS = 0.5  # for each novel read, where the reference is of one clade
_RATE_A_RANK = 0.05  # the substitutions that take an outsider up one rank more
_PATCH = 12  # a far copy's rate varies from one stretch of this many bases to the next
# The most known reads that may find an identical twin of their hidden sequence. Beyond
# that, the twins tell of how the reference was put together, not of samples.
_MOST_TWINNED = 0.25
_READS_AT_ONCE, _SCRATCH_BYTES = 128, 2**24
_LETTERS = np.frombuffer(b"ACGTN", np.uint8)


class _Plan(NamedTuple):
    """For each read: its source, and what is done to it and to the reference."""

    source: np.ndarray
    hidden: np.ndarray  # a span of references
    rate: np.ndarray  # of substitutions
    ranks: np.ndarray  # of the source's lineage, that the read is taken to keep
    novel: np.ndarray


def calibrate(reference: Reference, k: int, seed: int) -> Network:
    """Train the network, for a shortlist by words of length ``k``."""
    rng = np.random.default_rng(seed)
    # A larger reference has more to teach, but less for each further sequence.
    reads = _READS_SCALE * len(reference) ** _READS_POWER
    third = int(np.clip(reads, _FEWEST_READS, _MOST_READS)) // 3
    plans = [_known_reads(reference, 2 * third, rng), _novel_reads(reference, third, rng)]
    if trunk := reference.trunk:
        plans.append(_outsiders(reference, trunk, int(_OUTSIDERS * third), rng))
    # In the reference's order, neighbouring reads meet the same parts of the index.
    order = np.argsort(np.concatenate([plan.source for plan in plans]), kind="stable")
    plan = _Plan(*(np.concatenate(each)[order] for each in zip(*plans, strict=True)))
    return train(*_examples(reference, k, plan, seed), rng)


def _examples(
    reference: Reference, k: int, plan: _Plan, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each read's inputs, the log priors of its outcomes, and the true ones."""
    gatherer = Gatherer.of(reference, k, usual_priors(reference))
    names = input_names(reference)
    # Three copies of the inputs; for each thread, its reads' counts and its scratch.
    held = 3 * 4 * len(plan.source) * CANDIDATES * (len(names) + reference.depths.max())
    each = 2 * _READS_AT_ONCE * len(reference) + _SCRATCH_BYTES
    require_room(held + thread_count() * each, len(reference))

    def examples(span: tuple[int, int]) -> tuple[np.ndarray, ...]:
        own = _Plan(*(column[slice(*span)] for column in plan))
        rng = np.random.default_rng([seed, span[0]])
        evidence = gatherer.evidence(_reads(reference, own, rng), own.hidden)
        return (
            network_inputs(
                evidence, reference, _sizes(evidence, reference, own, rng), names
            ),
            log_priors := outcome_log_priors(evidence, reference, _NOVEL_ODDS),
            _true_outcomes(evidence, reference, own) & np.isfinite(log_priors),
        )

    parts = map_blocks(
        examples, spans(len(plan.source), _READS_AT_ONCE), "Classifying the reference"
    )
    inputs, log_priors, true = map(np.concatenate, zip(*parts, strict=True))
    return inputs, log_priors, true


def _known_reads(reference: Reference, count: int, rng: np.random.Generator) -> _Plan:
    taxon_of = reference.taxon_of
    weights = (usual_priors(reference) / reference.sizes)[taxon_of]
    twins = _twins(reference)
    copies = twins[:, 1] - twins[:, 0]
    twinned = weights[copies > 1].sum()
    has_siblings = reference.sizes[taxon_of] > (copies if twinned > _MOST_TWINNED else 1)
    real = int(min(2 * has_siblings.mean(), 1 - _OWN_STRAINS) * count)
    # A small taxon is mostly met in the very strains that were cultured.
    of_strains = (np.sqrt(usual_priors(reference)) / reference.sizes)[taxon_of]
    source = np.r_[
        _draw(weights * has_siblings, real, rng), _draw(of_strains, count - real, rng)
    ]
    copied = np.arange(count) >= real
    hidden = np.stack([source, np.where(copied, source, source + 1)], axis=1)
    alone = ~copied & (np.arange(count) * twinned > _MOST_TWINNED * real)
    hidden[alone] = twins[source[alone]]
    return _Plan(
        source=source,
        hidden=hidden,
        rate=np.where(copied, rng.exponential(_NEAR_RATE, count), 0),
        ranks=reference.depths[taxon_of[source]],
        novel=np.zeros(count, bool),
    )


def _twins(reference: Reference) -> np.ndarray:
    """Give, for each sequence, the span of those of its taxon that are identical."""
    codes, offsets = reference.codes, reference.offsets
    repeat = (np.diff(reference.taxon_of) == 0) & (np.diff(offsets, 2) == 0)
    for i in np.flatnonzero(repeat).tolist():
        a, b, c = offsets[i : i + 3]
        repeat[i] = np.array_equal(codes[a:b], codes[b:c])
    bounds = np.flatnonzero(np.r_[True, ~repeat, True])
    return np.repeat(np.stack([bounds[:-1], bounds[1:]], axis=1), np.diff(bounds), axis=0)


def _novel_reads(reference: Reference, count: int, rng: np.random.Generator) -> _Plan:
    # A sequence whose lineage stops early may well be of a taxon that stays in view.
    weights = np.minimum(_NOVEL_SIZE / reference.sizes, 1) * ~reference.stops_early
    source = _draw(weights[reference.taxon_of], count, rng)
    taxa = reference.taxon_of[source]
    depths = reference.depths[taxa]
    hidden = np.stack([taxa, taxa + 1], axis=1)
    ranks = np.maximum(depths - rng.geometric(1 - _HIGHER_CLADE, count), 0)
    for rank, clades in enumerate(reference.clades.T):
        higher = (ranks == rank) & (rank < depths - 1)
        hidden[higher] = np.searchsorted(clades, clades[taxa[higher], None] + [0, 1])
    lone = np.sum(~reference.stops_early) == 1
    copied = (np.arange(count) < _FAR_COPIES - len(reference)) | lone
    rate = np.where(copied, rng.uniform(*_FAR_RATES, count), 0)
    kept = (depths * np.maximum(1 - rate / _UNRELATED_RATE, 0)).astype(np.int64)
    hidden = np.where(copied[:, None], 0, reference.starts[hidden])
    return _Plan(source, hidden, rate, ranks=kept, novel=np.ones(count, bool))


def _outsiders(
    reference: Reference, trunk: int, count: int, rng: np.random.Generator
) -> _Plan:
    """Plan reads that leave the ``trunk`` of ranks that the reference shares.

    Nothing shows how far the trunk reaches. So a read that is as far from the rest as
    a main branch is has left its last rank, unless that is the first, and substitutions
    take it further.
    """
    source = _draw(1 / reference.sizes[reference.taxon_of], count, rng)
    branches = reference.clades[reference.taxon_of, trunk]
    hidden = np.searchsorted(branches, branches[source, None] + [0, 1])
    most = max(trunk - 1, 1)
    lost = np.maximum(rng.uniform(-1, most + 2, count), 0)
    kept = np.maximum(most - lost.astype(np.int64), 0)
    return _Plan(
        source, hidden, _RATE_A_RANK * lost, ranks=kept, novel=np.ones(count, bool)
    )


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw at even steps through the weights, which repeats the fewest sequences."""
    running = np.cumsum(weights)
    points = (np.arange(count) + rng.random()) / max(count, 1) * running[-1]
    return rng.permutation(np.searchsorted(running, points, "right"))


def _reads(reference: Reference, plan: _Plan, rng: np.random.Generator) -> Sequences:
    firsts = reference.offsets[plan.source]
    whole = reference.offsets[plan.source + 1] - firsts
    least, commonest, most = np.log(_LENGTHS)
    lengths = np.exp(rng.triangular(least, commonest, most, len(whole))).astype(np.int64)
    lengths = np.where(rng.random(len(whole)) < _WHOLE, whole, np.minimum(lengths, whole))
    starts = firsts + rng.integers(whole - lengths + 1)
    texts = []
    for start, length, rate, novel in zip(
        starts, lengths, plan.rate, plan.novel, strict=True
    ):
        codes = reference.codes[start : start + length]
        if rate:
            steps = rng.integers(1, 4, length)
            if novel:
                # As between real relatives: in patches, and transitions above all.
                rate = (
                    rate * rng.uniform(0, 2, length // _PATCH + 1).repeat(_PATCH)[:length]
                )
                steps[rng.random(length) < 1 / 3] = 2
            other = (codes + steps) % 4
            codes = np.where(rng.random(length) < rate, other, codes)
        texts.append(_LETTERS[codes].tobytes())
    return Sequences.of([""] * len(texts), texts)


def _sizes(
    evidence: Evidence, reference: Reference, plan: _Plan, rng: np.random.Generator
) -> np.ndarray:
    """Give the candidates' sizes, less the hidden members where that tells nothing.

    If the taxa were cut to one size, the one that is a member short would be the
    answer. So it shrinks only as often as taxa of the smaller size occur.
    """
    taxa = evidence.taxa[:, :CANDIDATES]
    sizes, of_size = reference.sizes[taxa], np.bincount(reference.sizes)
    own = (taxa == reference.taxon_of[plan.source, None]) & ~plan.novel[:, None]
    less = sizes - own * np.diff(plan.hidden)
    return np.where(rng.random(taxa.shape) * of_size[sizes] < of_size[less], less, sizes)


def _true_outcomes(evidence: Evidence, reference: Reference, plan: _Plan) -> np.ndarray:
    """Mark the read's own taxon or, failing that, its nearest relatives at their depth."""
    taxa, truth = evidence.taxa[:, :CANDIDATES], reference.taxon_of[plan.source, None]
    own = (taxa == truth) & ~plan.novel[:, None]
    shared = np.minimum(reference.shared_depths(taxa, truth), plan.ranks[:, None])
    shared[taxa < 0] = 0
    deepest = shared.max(axis=1, keepdims=True)
    nearest = (shared == deepest) & ~own.any(axis=1, keepdims=True)
    true = nearest[..., None] & (outcome_depths(evidence, reference) == deepest[..., None])
    true[..., -1] = own
    return true
