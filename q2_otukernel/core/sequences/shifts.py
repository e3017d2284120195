"""Runs of which one has a base or two more at a primer.

Where reads vary in length, so small a step is lost among those that taxa and errors make.
But it shows in pairs of common features that are equal once those bases are off:

    some samples    GTACGGAGGATCCGAGCGTTATCC...
    the others       TACGGAGGATCCGAGCGTTATCC...

Each sample sides with the longer or the shorter of such pairs. The two sides are runs if
far more of their features meet after the shift than did before it.
"""

import numpy as np
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import SLACK, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import inward_texts
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    SHORTEST_WINDOW,
    by_mean_share,
    deep_samples,
)

# So many features are compared, over nearly as many bases as all but a fraction have.
_PROBES, _SHORTER = 1000, 0.1
# So many times as many features must meet after a shift as before it.
_LEAST_GAIN = 3
# A sample is akin to a run that holds the features of this fraction of its reads.
_AKIN = 0.1


def extra_bases(table: Counts, sequences: Sequences, sides: list[int]) -> np.ndarray:
    """Return the bases to take off each feature's start and end, at these sides."""
    ends = np.zeros((len(sequences), 2), np.int64)
    probes = by_mean_share(table)[:_PROBES]
    size = int(np.quantile(sequences.lengths[probes], _SHORTER)) - 2 * SLACK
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
    for shift in range(SLACK, 0, -1):
        twins = {
            kind: numbers[stretch]
            for kind, text in zip(kinds, texts, strict=True)
            if (stretch := text[shift : shift + size]) in numbers
        }
        if len(twins) < ENOUGH_FEATURES:
            continue
        of_kind = sparse.csr_matrix((np.ones(len(kinds)), kinds, np.arange(len(kinds) + 1)))
        longer = _longer_run(table, table.matrix[:, probes] @ of_kind, twins)
        if longer.any():
            cuts = shift * (longer @ table.matrix > table.feature_totals / 2)
            texts = [text[cut:] for text, cut in zip(texts, cuts[probes], strict=True)]
            numbers, kinds = _kinds(texts, size)
            extra += cuts
    return extra


def _kinds(texts: list[bytes], size: int) -> tuple[dict[bytes, int], list[int]]:
    numbers: dict[bytes, int] = {}
    return numbers, [numbers.setdefault(text[:size], len(numbers)) for text in texts]


def _longer_run(
    table: Counts, reads: sparse.csr_matrix, twins: dict[int, int]
) -> np.ndarray:
    """Mark the samples whose reads are longer than those of a run; none, if it is not so.

    ``reads`` are by sample and kind. ``twins`` has what each kind is after the shift.
    """
    long, short = np.transpose(list(twins.items()))
    leaning = (reads[:, long] - reads[:, short]).sign().sum(axis=1).A1
    ours, theirs = (leaning > 0) @ reads, (leaning < 0) @ reads
    meet = (ours[long] > ours[short]) & (theirs[short] > theirs[long])
    met = (ours > 0) & (theirs > 0)
    met[long[meet]] = met[short[meet]] = False
    deep = deep_samples(table)
    clear = meet.sum() >= max(ENOUGH_FEATURES, _LEAST_GAIN * met.sum())
    if not (clear and is_run(deep & (leaning < 0), deep)):
        return np.zeros_like(deep)
    # A sample with none of the pairs goes with those that it shares its features with.
    sides = np.sign(np.sign(leaning) @ table.matrix)
    akin = table.matrix @ sides > _AKIN * (table.matrix @ (table.feature_totals != 1))
    return (leaning > 0) | (leaning == 0) & akin
