"""Runs whose reads stop anywhere, as they do when each is trimmed by its quality.

ITS and whole genes vary in length too, but by organism. In a ragged run one organism has
many lengths, so many of a sample's features are the very start of a commoner feature. A
read with an error is the start of nothing, so only reads that another bears out are
counted, and the share of them that is cut short is the same at any rate of error.

All reads are cut to a length that nearly all of those samples' reads reach. The few
shorter ones are left to short_reads.py.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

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
# Reads stop each by itself if this fraction of those is in the sample at two lengths.
_LEAST_AGAIN = 1 / 3
# A sample lacks much if this fraction of the length is lacking in this one of its reads,
_LITTLE, _MANY_READS = 0.1, 0.08
# or this fraction, which keeps a read out of its OTU, in this one of its features.
_MUCH, _FEW_FEATURES = 0.2, 0.02
# So many bases may be lacking by a taxon's own length, or by an error at the primer.
_OWN_BASES = 3
# So many of the commonest features of each length are tried first.
_PROBES = 8
# The lengths of a run's reads are scaled to so many.
_READS_COUNTED = 100_000


class Ragged(NamedTuple):
    """The reads of ``samples`` stop anywhere at one side, in the marker of ``features``.

    Both are masks. Unless they stop ``by_read``, each organism has one length in a sample,
    which may be the end of its amplicon.
    """

    samples: np.ndarray
    features: np.ndarray
    side: int
    is_run: bool
    by_read: bool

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
        holders, sure = _holders(sequences, table.feature_totals, self.side)
        if (
            shares[lengths[holders] - lengths > _OWN_BASES].sum()
            <= strays * shares[sure].sum()
        ):
            return int(lengths.max())
        by_length = np.bincount(lengths, shares)
        copies = np.round(_READS_COUNTED * by_length / by_length.sum()).astype(int)
        return least(np.repeat(np.arange(len(copies)), copies), strays)

    def cuts(self, table: Counts, sequences: Sequences) -> Cuts:
        ends = np.zeros((len(sequences), 2), np.int64)
        excess = sequences.lengths - self.length(table, sequences)
        ends[:, self.side] = self.features * excess.clip(0)
        return Cuts(ends, np.zeros_like(ends), 0)


def ragged_samples(table: Counts, sequences: Sequences) -> Ragged | None:
    """Find the samples whose reads are ragged, if there are any."""
    lengths, totals = sequences.lengths, table.feature_totals
    usual = np.argsort(-np.bincount(lengths), kind="stable")[:_USUAL_LENGTHS]
    odd = (lengths >= SHORTEST_WINDOW) & ~np.isin(lengths, usual)
    if odd.sum() < ENOUGH_FEATURES:
        return None
    # A few features of each length clear a study whose lengths are its organisms' own.
    probes = _commonest_of_each(lengths, totals)
    probes[commonest(table.matrix).indices] = True
    tried, deep = sequences.take(probes), deep_samples(table)
    found, most = None, 0
    for side in END, START:
        lacking = tried.lengths[_holders(tried, totals[probes], side)[0]] - tried.lengths
        if np.sum(odd[probes] & (lacking > _OWN_BASES)) < ENOUGH_FEATURES:
            continue
        holders, sure = _holders(sequences, totals, side)
        held, lacking = Occurrences.of(table.matrix).among(sure), lengths[holders] - lengths
        short = odd & (lacking > _OWN_BASES)
        samples = _ragged(held, deep, short, lengths, lacking)
        if (evidence := np.sum(short & held.held_by(samples))) > most:
            found, most = (samples, held, short, holders, side), evidence
    if not found:
        return None
    samples, held, short, holders, side = found
    features = _of_ragged_markers(table, sequences, held.held_by(samples), short)
    organisms = pd.Index(held.samples * np.int64(len(lengths)) + holders[held.features])
    again = organisms.duplicated(keep=False)[samples[held.samples] & short[held.features]]
    run = is_run(samples & deep, deep)
    return Ragged(samples, features, side, run, by_read=again.mean() >= _LEAST_AGAIN)


def _commonest_of_each(lengths: np.ndarray, totals: np.ndarray) -> np.ndarray:
    order = np.lexsort((-totals, lengths))
    ranks = np.arange(len(order)) - np.searchsorted(lengths[order], lengths[order])
    return np.bincount(order, ranks < _PROBES) > 0


def _of_ragged_markers(
    table: Counts, sequences: Sequences, own: np.ndarray, short: np.ndarray
) -> np.ndarray:
    """Mark the features of each marker of which a run's ``own`` are often cut ``short``."""
    order = np.argsort(-table.feature_totals, kind="stable")
    frames = frames_of(numbered_words(sequences), order)[0] - NO_FRAME
    shares = np.bincount(frames, own & short) / np.bincount(frames, own).clip(1)
    return (shares >= min(_LEAST_CUT_SHORT / 2, shares.max()))[frames]


def _ragged(
    held: Occurrences,
    deep: np.ndarray,
    short: np.ndarray,
    lengths: np.ndarray,
    lacking: np.ndarray,
) -> np.ndarray:
    """Mark the samples with many ``short`` features, if some lack much or a run has none.

    454 reads differ by a few bases in all samples alike, which parts no OTU and no run.
    """

    def often(marked: np.ndarray, share: float) -> np.ndarray:
        count = held.among(marked).richness
        return count >= np.maximum(share * held.richness, ENOUGH_FEATURES)

    def even(among: Occurrences, values: np.ndarray) -> np.ndarray:
        return among.share_near(values, among.quantiles(values), 0) >= AGREEING

    # Reads that all have one length, or all lack as much, were cut at an edge.
    varied = ~even(held.among(short), lengths) & ~even(held.among(short), lacking)
    little = short & (lacking > _LITTLE * lengths)
    much = often(little, 0) & (held.among(little).depths >= _MANY_READS * held.depths)
    much = varied & (much | often(short & (lacking > _MUCH * lengths), _FEW_FEATURES))
    ragged = much | varied & often(short, _LEAST_CUT_SHORT)
    rich = deep & (held.richness >= ENOUGH_FEATURES)
    whole = held.share(lacking > _OWN_BASES) < _LEAST_CUT_SHORT / 10
    # Where many samples are neither ragged nor whole, those that are differ by their taxa.
    whole &= np.sum(rich & (whole | ragged)) >= AGREEING * rich.sum()
    others = rich & ~ragged & (whole | even(held, lengths))
    return ragged if is_run(much & deep, deep) or is_run(others, deep) else much


def cuts_of_ragged_mates(table: Counts, sequences: Sequences) -> Cuts:
    """Cut mates that were trimmed by their quality, and then joined by Ns."""
    mates, joint = mate_lengths(sequences), 0
    kept = np.zeros_like(mates)
    if (joined := mates.any(axis=1)).any():
        for side in SIDES:
            ends = np.zeros_like(mates)
            ends[:, 1 - side] = sequences.lengths - mates[:, side]
            ragged = ragged_samples(table, mate := sequences.without_ends(ends))
            if ragged and ragged.is_run and ragged.side != side:
                kept[joined] = np.where(kept.any(), kept, mates)[joined]
                kept[joined, side] = ragged.length(table, mate)
        joint = int((sequences.lengths - mates.sum(axis=1))[joined].min())
    return Cuts(np.zeros_like(mates), kept, joint)


def _holders(
    sequences: Sequences, totals: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the commonest read that runs on at a side from each, if it is no rarer.

    Also mark the reads that another bears out, by being its copy, its part or its whole.
    """
    texts, reads = inward_texts(sequences, 1 - side), totals.tolist()
    holders, sure = list(range(len(texts))), totals != 1
    rows = np.flatnonzero(sequences.lengths >= SHORTEST_WINDOW).tolist()
    # In falling order, a text comes just after all those that begin with it.
    earlier: list[int] = []
    for row in sorted(rows, key=texts.__getitem__, reverse=True):
        while earlier and texts[earlier[-1]].startswith(texts[row]):
            longer = earlier.pop()
            sure[row] = sure[longer] = True
            if reads[holders[longer]] >= reads[holders[row]]:
                holders[row] = holders[longer]
        earlier.append(row)
    return np.array(holders), sure
