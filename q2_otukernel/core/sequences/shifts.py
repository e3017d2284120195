"""Runs of which one has a base or two more at a primer.

Where reads vary in length, so small a step is lost among those that taxa and errors make.
But it shows in pairs of common features that are equal once those bases are off:

    some samples    GTACGGAGGATCCGAGCGTTATCC...
    the others       TACGGAGGATCCGAGCGTTATCC...

Each sample sides with the longer or the shorter of such pairs. The two sides are runs if
far more of their features meet after the shift than did before it.
"""

import numpy as np

from q2_otukernel.core.clustering.assignments import collapse
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import SLACK, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import inward_texts
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    SHORTEST_WINDOW,
    deep_samples,
)

# Probes are compared over nearly as many bases as all but this fraction of them have,
# and no more than so many.
_SHORTER, _LONGEST = 0.1, 200
# So many times as many features must meet after a shift as before it.
_LEAST_GAIN = 3
# A sample is akin to a run that holds the features of this fraction of its reads.
_AKIN = 0.1


def extra_bases(
    table: Counts, sequences: Sequences, probes: np.ndarray, sides: list[int]
) -> np.ndarray:
    """Return the bases to take off each feature's start and end, at these sides.

    ``probes`` are the common features, among which the pairs are sought.
    """
    ends = np.zeros((len(sequences), 2), np.int64)
    size = min(int(np.quantile(sequences.lengths[probes], _SHORTER)) - 2 * SLACK, _LONGEST)
    if size >= SHORTEST_WINDOW:
        probes = probes[sequences.lengths[probes] >= size + SLACK]
        for side in sides:
            texts = inward_texts(sequences, side, probes)
            ends[:, side] = _extra(table, probes, texts, size)
    return ends


def _extra(table: Counts, probes: np.ndarray, texts: list[bytes], size: int) -> np.ndarray:
    """Try each shift. Probes are of one kind if their first ``size`` letters are equal."""
    extra = np.zeros(len(table.feature_ids), np.int64)
    numbers, kinds = _kinds(texts, size)
    reads = None
    for shift in range(SLACK, 0, -1):
        twins = {
            kind: numbers[stretch]
            for kind, text in zip(kinds, texts, strict=True)
            if (stretch := text[shift : shift + size]) in numbers
        }
        if len(twins) < ENOUGH_FEATURES:
            continue
        if reads is None:
            reads = collapse(
                table.take_features(probes), np.array(kinds), np.arange(len(numbers))
            ).matrix.toarray()
        longer = _longer_run(table, reads, twins)
        if longer.any():
            cuts = shift * (longer @ table.matrix > table.feature_totals / 2)
            texts = [text[cut:] for text, cut in zip(texts, cuts[probes], strict=True)]
            (numbers, kinds), reads = _kinds(texts, size), None
            extra += cuts
    return extra


def _kinds(texts: list[bytes], size: int) -> tuple[dict[bytes, int], list[int]]:
    numbers: dict[bytes, int] = {}
    return numbers, [numbers.setdefault(text[:size], len(numbers)) for text in texts]


def _longer_run(table: Counts, reads: np.ndarray, twins: dict[int, int]) -> np.ndarray:
    """Mark the samples whose reads are longer than those of a run; none, if it is not so.

    ``reads`` are by sample and kind. ``twins`` has what each kind is after the shift.
    """
    long, short = np.transpose(list(twins.items()))
    leaning = np.sign(reads[:, long] - reads[:, short]).sum(axis=1)
    ours, theirs = (leaning > 0) @ reads, (leaning < 0) @ reads
    meet = (ours[long] > ours[short]) & (theirs[short] > theirs[long])
    met = (ours > 0) & (theirs > 0)
    met[long[meet]] = met[short[meet]] = False
    clear = meet.sum() >= max(ENOUGH_FEATURES, _LEAST_GAIN * met.sum())
    if not (clear and is_run((deep := deep_samples(table)) & (leaning < 0), deep)):
        return np.zeros(len(reads), bool)
    # A sample with none of the pairs goes with those that it shares its features with.
    sides = np.sign(np.sign(leaning) @ table.matrix)
    akin = table.matrix @ sides > _AKIN * (table.matrix @ (table.feature_totals != 1))
    return (leaning > 0) | (leaning == 0) & akin
