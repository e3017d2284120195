"""Reads that fall short of the window, in too few samples to shorten the others.

They are those of a lone sample that was trimmed further, and the shortest of a ragged run.
Left as they are, they would share no feature and no OTU with their own organisms. So each
counts as the commonest feature that holds it. Where reads were not denoised, one with an
error is in none, and counts as the nearest of the common features.
"""

import numpy as np

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import AGREEING
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.sequences.windows import (
    COMMON,
    SHORTEST_WINDOW,
    common_features,
    commonest,
    deep_samples,
)

# A sample is alone if others have under this fraction of its common reads.
_MOST_SHARED = 0.1
# It is short if so many of its commonest features are parts of the others', cut alike.
_ENOUGH_PARTS = 3
# They are sought in the commonest features that have so many letters in all.
_LETTERS_SEARCHED = 200_000
# Reads were not denoised if over this fraction of the features were seen only once.
_SEEN_ONCE = 1 / 3
# Errors change at most this fraction of a read.
_MOST_ERRORS = 0.03
# A read may be so many bases shorter than its organism's by errors alone.
_BY_ERRORS = 2


def lone_short_samples(table: Counts, sequences: Sequences) -> np.ndarray:
    """Mark the samples that share few features, and hold parts of the others' instead."""
    lengths, matrix = sequences.lengths, table.matrix
    lone = np.zeros(len(table.sample_ids), bool)
    if np.ptp(lengths) == 0:
        return lone
    common = common_features(table)
    held = Occurrences.of(matrix[:, common]).among(table.feature_totals[common] != 1)
    shares = held.reads / table.sample_totals[held.samples]
    # Only deep samples bear others out, since a few failed ones may be short together.
    counted = shares * deep_samples(table)[held.samples]
    elsewhere = np.bincount(held.features, counted)[held.features] - counted
    shared = np.minimum(shares, elsewhere) - _MOST_SHARED * shares
    alone = np.bincount(held.samples, shared, len(lone)) <= 0
    common = common[np.cumsum(lengths[common]) <= _LETTERS_SEARCHED]
    texts = np.array(sequences.texts(common), object)
    for sample in np.flatnonzero(alone):
        own = sequences.texts(commonest(row := matrix[sample]).indices)
        others = texts[row.toarray()[0, common] == 0]
        lone[sample] = _are_cut_alike(own, b" %b " % b" ".join(others))
    return lone


def _are_cut_alike(texts: list[bytes], others: bytes) -> bool:
    """Tell whether several texts are parts of others, as long or lacking as much."""
    parts = []
    for text in texts:
        if len(text) >= SHORTEST_WINDOW and (start := others.find(text)) >= 0:
            stop = start + len(text)
            before = start - others.rfind(b" ", 0, start) - 1
            after = others.find(b" ", stop) - stop
            parts.append((before, after, len(text) if before or after else 0))
    alike = (np.bincount(each)[1:].max(initial=0) for each in np.transpose(parts))
    return max(alike, default=0) >= max(_ENOUGH_PARTS, AGREEING * len(parts))


def wholes(
    table: Counts, sequences: Sequences, short: np.ndarray, ranked: np.ndarray
) -> np.ndarray:
    """Return the feature that each counts as; only those of the mask ``short`` may move.

    Of several that hold a read, the first in ``ranked`` wins.
    """
    lengths, rows = sequences.lengths, np.arange(len(sequences))
    short = short & (lengths >= SHORTEST_WINDOW) & (lengths < lengths.max())
    # The common features settle most reads, which are in many of the rare ones too.
    found, left = rows.copy(), short.copy()
    for candidates in np.split(ranked, [COMMON]):
        reads, holders = _nearest(sequences, left, candidates, 0.0)
        found[reads] = np.where(lengths[holders] > lengths[reads], holders, reads)
        left[reads] = False
    if np.sum(table.feature_totals[short] == 1) <= _SEEN_ONCE * short.sum():
        return found

    unmoved = found == rows
    sound = unmoved & (~short | (np.bincount(found, minlength=len(rows)) > 1))
    common = ranked[sound[ranked]][:COMMON]
    left = unmoved & ~sound & (lengths + _BY_ERRORS < lengths[common].max(initial=0))
    reads, holders = _nearest(sequences, left, common, _MOST_ERRORS)
    longer = lengths[reads] + _BY_ERRORS < lengths[holders]
    found[reads[longer]] = holders[longer]
    return found


def _nearest(
    sequences: Sequences, reads: np.ndarray, candidates: np.ndarray, cutoff: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return those reads of a mask that a candidate holds, and the first of the nearest."""
    from q2_otukernel.core.neighbors.nearest import nearest_references

    rows = np.flatnonzero(reads)
    if not (len(rows) and len(candidates)):
        return rows[:0], rows[:0]
    hits = nearest_references(sequences.take(rows), sequences.take(candidates), cutoff, 1.0)
    first = np.full(len(rows), len(candidates))
    np.minimum.at(first, hits.reads, hits.references)
    held = first < len(candidates)
    return rows[held], candidates[first[held]]
