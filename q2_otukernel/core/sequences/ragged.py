"""Runs whose reads stop anywhere, as they do when each is trimmed by its quality.

ITS and whole genes vary in length too, but by organism. In a ragged run one organism has
many lengths, so many of a sample's features are the very start of a longer feature. All
reads are cut to a length that nearly all of those samples' reads reach, and each of the
few shorter ones counts as the commonest feature that it is the start of.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import AGREEING, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import (
    END,
    NO_FRAME,
    SIDES,
    START,
    frames_of,
    inward_texts,
    numbered_words,
)
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    FEW_SAMPLES,
    SHORTEST_WINDOW,
    STRAYS,
    Cuts,
    commonest,
    deep_samples,
    least,
    mate_lengths,
)

# So many lengths may be those of runs or of whole amplicons. Any other is odd.
_USUAL_LENGTHS = 3
# In a ragged sample, this fraction of the features is cut short at odd lengths.
_LEAST_CUT_SHORT = 0.1
# A read that lacks this fraction of its length is still close to the whole one. Those
# that lack more are stray fragments, unless they are this many of a sample's features.
_LITTLE, _MANY = 0.1, 0.3
# So many bases may be lacking by a taxon's own length, or by an error at the primer.
_OWN_BASES = 3
# So many of each sample's features, of odd and of usual lengths, are tried first.
_PROBES = 40
# The lengths of a run's reads are scaled to so many.
_READS_COUNTED = 100_000


class Ragged(NamedTuple):
    """The reads of ``samples`` stop anywhere at one side, in the marker of ``features``.

    Both are masks.
    """

    samples: np.ndarray
    features: np.ndarray
    side: int

    def length(self, table: Counts, sequences: Sequences) -> int:
        """Return the bases that nearly all of these samples' reads have.

        If few reads are cut short, as in a blank or by a stray break, none is cut.
        """
        lengths, totals = sequences.lengths, table.sample_totals
        shares = (1 / totals[self.samples]) @ table.matrix[self.samples]
        shares *= self.features & (lengths >= SHORTEST_WINDOW)
        strays = STRAYS
        if self.samples.mean() < FEW_SAMPLES:
            # These may be blanks, so their strays are a fraction of the whole study.
            strays *= totals.sum() / totals[self.samples].sum()
        short = _bases_lacking(sequences, self.side) > _OWN_BASES
        if shares[short].sum() <= strays * shares.sum():
            return int(lengths.max())
        by_length = np.bincount(lengths, shares)
        copies = np.round(_READS_COUNTED * by_length / by_length.sum()).astype(int)
        return least(np.repeat(np.arange(len(copies)), copies), strays)

    def cuts(self, table: Counts, sequences: Sequences) -> Cuts:
        ends = np.zeros((len(sequences), 2), np.int64)
        excess = sequences.lengths - self.length(table, sequences)
        ends[:, self.side] = self.features * excess.clip(0)
        return Cuts(ends, np.zeros_like(ends), 0)

    def completed(self, table: Counts, sequences: Sequences) -> list[bytes]:
        """Return the texts of cut reads, with each short one as its commonest extension."""
        texts, lengths = inward_texts(sequences, 1 - self.side), sequences.lengths
        distinct = sorted(set(texts))
        places = {text: place for place, text in enumerate(distinct)}
        kinds = np.array([places[text] for text in texts])
        whole = self.features & (lengths == lengths[self.features].max())
        weights = np.bincount(kinds, self.features * table.feature_totals)
        # Where reads were cut to one length, any of that length outweighs a shorter one.
        if table.feature_totals[whole].sum() > weights.sum() / 2:
            weights[kinds[whole]] += weights.sum()
        held = Occurrences.of(table.matrix).held_by(self.samples)
        short = held & self.features & ~whole & (lengths >= SHORTEST_WINDOW)
        extensions = {}
        for text in {texts[row] for row in np.flatnonzero(short)}:
            first, stop = places[text], bisect_left(distinct, text + b"~")
            extensions[text] = distinct[first + weights[first:stop].argmax()]
        return [extensions.get(text, text) for text in texts]


def ragged_run(table: Counts, sequences: Sequences) -> Ragged | None:
    """Find the samples whose reads are ragged, if there are enough for a run."""
    lengths = sequences.lengths
    usual = np.argsort(-np.bincount(lengths), kind="stable")[:_USUAL_LENGTHS]
    odd = (lengths >= SHORTEST_WINDOW) & ~np.isin(lengths, usual)
    if not odd.any():
        return None
    held, deep = Occurrences.of(table.matrix), deep_samples(table)
    if not is_run(deep & _varied(held, odd, lengths), deep):
        return None
    # The commonest features clear a study whose lengths are its organisms' own.
    probes = np.zeros_like(odd)
    for part in odd, ~odd:
        probes[np.flatnonzero(part)[commonest(table.matrix[:, part], _PROBES).indices]] = 1
    trial, tried = Occurrences.of(table.matrix[:, probes]), sequences.take(probes)
    for side in END, START:
        short = odd[probes] & (_bases_lacking(tried, side) > _OWN_BASES)
        if not is_run(deep & _varied(trial, short, tried.lengths), deep):
            continue
        lacking = _bases_lacking(sequences, side)
        short = odd & (lacking > _OWN_BASES)
        # Reads that all have one length, or all lack as much, were cut at an edge.
        samples = deep & _varied(held, short, lengths) & _varied(held, short, lacking)
        if is_run(samples, deep) and _matters(held, deep, samples, lengths, lacking):
            own = held.held_by(samples)
            return Ragged(samples, _of_ragged_markers(table, sequences, own, short), side)
    return None


def _of_ragged_markers(
    table: Counts, sequences: Sequences, own: np.ndarray, short: np.ndarray
) -> np.ndarray:
    """Mark the features of each marker of which a run's ``own`` are often cut ``short``."""
    order = np.argsort(-table.feature_totals, kind="stable")
    frames = frames_of(numbered_words(sequences), order)[0] - NO_FRAME
    shares = np.bincount(frames, own & short) / np.bincount(frames, own).clip(1)
    return (shares >= min(_LEAST_CUT_SHORT / 2, shares.max()))[frames]


def _varied(held: Occurrences, marked: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the samples in which many features are marked, and differ in their values."""
    own = held.among(marked)
    many = own.richness >= np.maximum(_LEAST_CUT_SHORT * held.richness, ENOUGH_FEATURES)
    return many & (own.share_near(values, own.quantiles(values), 0) < AGREEING)


def _matters(
    held: Occurrences,
    deep: np.ndarray,
    ragged: np.ndarray,
    lengths: np.ndarray,
    lacking: np.ndarray,
) -> bool:
    """Tell whether another run is not ragged, or many reads lack much.

    454 reads differ by a few bases in all samples alike, which parts no OTU and no run.
    """
    short = held.among(lacking > 0)
    much = ragged & (held.share(lacking > _LITTLE * lengths) >= _MANY)
    even = held.share_near(lengths, held.quantiles(lengths), 0) >= AGREEING
    even |= short.richness < _LEAST_CUT_SHORT / 2 * held.richness
    others = deep & even & ~ragged & (held.richness >= ENOUGH_FEATURES)
    return is_run(much, deep) or is_run(others, deep)


def cuts_of_ragged_mates(table: Counts, sequences: Sequences) -> Cuts:
    """Cut mates that were trimmed by their quality, and then joined by Ns."""
    mates, joint = mate_lengths(sequences), 0
    kept = np.zeros_like(mates)
    if (joined := mates.any(axis=1)).any():
        for side in SIDES:
            ends = np.zeros_like(mates)
            ends[:, 1 - side] = sequences.lengths - mates[:, side]
            ragged = ragged_run(table, mate := sequences.without_ends(ends))
            if ragged and ragged.side != side:
                kept[joined] = np.where(kept.any(), kept, mates)[joined]
                kept[joined, side] = ragged.length(table, mate)
        joint = int((sequences.lengths - mates.sum(axis=1))[joined].min())
    return Cuts(np.zeros_like(mates), kept, joint)


def _bases_lacking(sequences: Sequences, side: int) -> np.ndarray:
    """Count the bases at a side by which each read falls short of one that holds it."""
    texts = inward_texts(sequences, 1 - side)
    # In falling order, a text comes just after one that begins with it, if any does.
    longest: dict[bytes, int] = {}
    for text, part in pairwise(sorted(set(texts), reverse=True)):
        if text.startswith(part):
            longest[part] = longest.get(text, len(text))
    return np.array([longest.get(text, len(text)) - len(text) for text in texts])
