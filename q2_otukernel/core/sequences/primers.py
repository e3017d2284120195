"""A primer that was left on some of a sample's reads, and taken off the others.

cutadapt does that with the reads in which it finds no primer, unless told to drop them.
If all were then trimmed to one length, an organism has two features that each overhang:

    without     ...................TACGGAGGATCCGAGCGTTATCCGGATTTATTGGGTTTAAAGGG
    with        GTGCCAGCAGCCGCGGTAATACGGAGGATCCGAGCGTTATCCGG...................

Such pairs among the commonest features show the primer's last bases. Every feature that
has those in about that place loses them, and what comes before.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import AGREEING, SLACK, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    SHORTEST_WINDOW,
    deep_samples,
)

# A primer, with any spacer before it.
_LENGTHS = range(13, 41)
# So many of its last bases are looked for, and so many of those may differ.
_SOUGHT, _MOST_UNLIKE = 13, 2
_PROBES = 400
# Features that start further in, and have under this share of the reads of the longer
# ones, are fragments. What they lack is gene.
_LEAST_WITHOUT = 0.25


class _Pair(NamedTuple):
    """A feature is another's sequence, with ``length`` more bases before it."""

    longer: int
    shorter: int
    length: int


def primer_lengths(table: Counts, sequences: Sequences) -> np.ndarray:
    """Return the bases to take off the start of each feature."""
    totals, lengths = table.feature_totals, np.zeros(len(sequences), np.int64)
    # In an alignment, an overhang is no difference.
    if sequences.aligned:
        return lengths
    pairs = _pairs(sequences, np.argsort(-totals, kind="stable")[:_PROBES])
    if len({pair.shorter for pair in pairs}) < ENOUGH_FEATURES:
        return lengths
    longer, shorter, extra = np.transpose(pairs)
    ends = _bases_before(sequences, longer, extra)
    primer = np.array([np.bincount(column).argmax() for column in ends.T])
    if (
        np.mean((ends != primer).sum(axis=1) <= _MOST_UNLIKE) < AGREEING
        or totals[np.unique(shorter)].sum() < _LEAST_WITHOUT * totals[longer].sum()
        # One sample that starts further in shortens no other.
        or not is_run(table.matrix[:, shorter].getnnz(axis=1) > 0, deep_samples(table))
    ):
        return lengths
    usual = int(np.median(extra))
    for length in range(max(usual - SLACK, _SOUGHT), usual + SLACK + 1):
        rows = np.flatnonzero(sequences.lengths >= length + SHORTEST_WINDOW)
        unlike = (_bases_before(sequences, rows, length) != primer).sum(axis=1)
        lengths[rows[unlike <= _MOST_UNLIKE]] = length
    return lengths


def _pairs(sequences: Sequences, rows: np.ndarray) -> list[_Pair]:
    """Pair each of these features with the first that it runs into, if there is one."""
    texts = dict(zip(rows.tolist(), sequences.texts(rows), strict=True))
    starting: dict[bytes, list[int]] = {}
    for row, text in texts.items():
        if len(text) >= SHORTEST_WINDOW:
            starting.setdefault(text[:SHORTEST_WINDOW], []).append(row)
    found = {
        row: _Pair(row, other, length)
        for row, text in texts.items()
        for length in _LENGTHS
        for other in reversed(starting.get(text[length : length + SHORTEST_WINDOW], ()))
        if other != row and texts[other].startswith(text[length:])
    }
    return list(found.values())


def _bases_before(
    sequences: Sequences, rows: np.ndarray, places: np.ndarray | int
) -> np.ndarray:
    stops = sequences.offsets[rows] + places
    return sequences.codes[stops[:, None] + np.arange(-_SOUGHT, 0)]
