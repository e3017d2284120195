"""Runs of which one has a base or two more at a primer.

Where reads vary in length, so small a step is lost among those that taxa and errors make.
But it shows in pairs of common features that are equal once those bases are off:

    some samples    GTACGGAGGATCCGAGCGTTATCC...
    the others       TACGGAGGATCCGAGCGTTATCC...

Each sample sides with the longer or the shorter of such pairs. The two sides are runs if
far more of their features meet after the shift than did before it.
"""

from typing import NamedTuple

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


class _Shift(NamedTuple):
    """So many features meet once the samples of the mask ``longer`` lose ``bases``."""

    bases: int
    longer: np.ndarray
    meeting: int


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
    """Take the shift by which most features meet, for as long as there is one."""
    extra = np.zeros(len(table.feature_ids), np.int64)
    while extra.max() < SLACK and (shifts := _shifts(table, probes, texts, size)):
        best = max(shifts, key=lambda each: each.meeting)
        cuts = best.bases * (best.longer @ table.matrix > table.feature_totals / 2)
        if not cuts.any():
            break
        texts = [text[cut:] for text, cut in zip(texts, cuts[probes], strict=True)]
        extra += cuts
    return extra


def _shifts(
    table: Counts, probes: np.ndarray, texts: list[bytes], size: int
) -> list[_Shift]:
    """Try each shift. Probes are of one kind if their first ``size`` letters are equal."""
    numbers: dict[bytes, int] = {}
    kinds = [numbers.setdefault(text[:size], len(numbers)) for text in texts]
    pairs = {}
    for bases in range(1, SLACK + 1):
        twins = {
            kind: numbers[stretch]
            for kind, text in zip(kinds, texts, strict=True)
            if (stretch := text[bases : bases + size]) in numbers
        }
        pairs[bases] = np.transpose(list(twins.items()))
    # Reads that stop anywhere, as those of 454 machines do, match at every shift.
    usual = float(np.median([each.size / 2 for each in pairs.values()]))
    least = max(ENOUGH_FEATURES, _LEAST_GAIN * usual)
    pairs = {bases: each for bases, each in pairs.items() if each.size / 2 >= least}
    if not pairs:
        return []
    by_kind = collapse(
        table.take_features(probes), np.array(kinds), np.arange(len(numbers))
    )
    reads = by_kind.matrix.toarray()
    return [
        found
        for bases in pairs
        if (found := _between_runs(table, reads, bases, *pairs[bases]))
    ]


def _between_runs(
    table: Counts, reads: np.ndarray, bases: int, long: np.ndarray, short: np.ndarray
) -> _Shift | None:
    """Tell whether the kinds that are ``long`` by these bases are of another run.

    ``reads`` are by sample and kind, and ``short`` has what each is after the shift.
    """
    leaning = np.sign(reads[:, long] - reads[:, short]).sum(axis=1)
    ours, theirs = reads[leaning > 0].sum(axis=0), reads[leaning < 0].sum(axis=0)
    meet = (ours[long] > ours[short]) & (theirs[short] > theirs[long])
    met = (ours > 0) & (theirs > 0)
    met[long[meet]] = met[short[meet]] = False
    clear = meet.sum() >= max(ENOUGH_FEATURES, _LEAST_GAIN * met.sum())
    if not (clear and is_run((deep := deep_samples(table)) & (leaning < 0), deep)):
        return None
    # A sample with none of the pairs goes with those that it shares its features with.
    sides = np.sign(np.sign(leaning) @ table.matrix)
    akin = table.matrix @ sides > _AKIN * (table.matrix @ (table.feature_totals != 1))
    return _Shift(bases, (leaning > 0) | (leaning == 0) & akin, meet.sum())
