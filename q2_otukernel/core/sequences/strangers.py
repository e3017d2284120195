"""Runs of mates that were cut differently, and then joined with no Ns.

Their outer edges agree, and yet they have no feature in common. Nothing marks their seam,
but many of their commonest reads agree for one same number of bases, and few for more.

    one run     TACGGAGGATCCGAGC|ATTAGATACCC
    another     TACGGAGGATCC|GGGATTAGATACCC
    kept        TACGGAGGATCC     ATTAGATACCC
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import AGREEING, SLACK, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import SIDES, inward_texts
from q2_otukernel.core.sequences.overruns import common_start
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    SHORTEST_WINDOW,
    TELLING,
    Cuts,
    commonest,
    deep_samples,
    least,
)

# So many of each sample's features are compared, in so many of the richest groups.
_PROBES, _MOST_RUNS = 48, 16
# So many organisms must show a seam that is seen from one side only.
_ENOUGH_AT_ONE_SIDE = 15
# Past a seam, reads may agree for so many more bases by chance.
_BY_CHANCE = 3
# A seam stops this fraction of the reads that agree for a window. Fewer than a stray
# fraction of those pass it, and more than that stop at the very base.
_LEAST_STOPPED, _STRAY = 0.25, 0.1


class _Run(NamedTuple):
    """A run's commonest reads, and those of all other runs."""

    ours: Sequences
    theirs: Sequences


def cuts_of_strangers(table: Counts, sequences: Sequences) -> Cuts:
    """Keep what the mates of all runs have."""
    ends, mates = np.zeros((2, len(sequences), 2), np.int64)
    kept = _shared_mates(_runs(table, sequences))
    if kept.all():
        mates[sequences.lengths >= kept.sum()] = kept
    elif kept.any():
        ends[:, kept.argmin()] = (sequences.lengths - kept.sum()).clip(0)
    return Cuts(ends, mates, 0)


def _shared_mates(runs: list[_Run]) -> np.ndarray:
    """Return the first and last bases to keep, or zeros if no run has a seam."""
    shared = []
    for run in runs:
        # Joined mates all have one length.
        if np.bincount(run.ours.lengths).max() >= AGREEING * len(run.ours):
            # A side with no seam is the far end of a run of single reads.
            first, last = (_seam(run, side) for side in SIDES)
            ours, theirs = (
                {text[:first] + text[len(text) - last :] for text in each.texts()}
                for each in (run.ours, run.theirs)
            )
            # Unrelated reads, too, part together where a conserved stretch ends.
            enough = ENOUGH_FEATURES if first and last else _ENOUGH_AT_ONE_SIDE
            if first + last >= TELLING and len(ours & theirs) >= enough:
                shared.append((first, last))
    if not shared:
        return np.zeros(2, np.int64)
    first, last = np.min(shared, axis=0)
    # Mates that overlap have more bases than a merged read.
    room = min(least(run.ours.lengths) for run in runs) - first
    return np.array([first, np.clip(room, 0, last)])


def _runs(table: Counts, sequences: Sequences) -> list[_Run]:
    """Group the samples that are linked by any read, if there are several groups."""
    held = table.matrix.copy()
    # Short reads, as primer dimers, may be in any run.
    held.data[sequences.lengths[held.indices] < TELLING] = 0
    held.eliminate_zeros()
    deep = deep_samples(table) & (held.getnnz(axis=1) > 0)
    # Most studies are linked by their ids alone.
    if len(_linked(held, np.arange(len(sequences)), deep)) < 2:
        return []
    kinds, _ = pd.factorize(np.array(sequences.texts(), object))
    if len(runs := _linked(held, kinds, deep)) < 2:
        return []
    runs = sorted(runs, key=np.count_nonzero)[-_MOST_RUNS:]
    probes = np.zeros(len(sequences), bool)
    probes[commonest(held[deep], _PROBES).indices] = True
    probes &= np.any(runs, axis=0)
    return [
        _Run(sequences.take(probes & own), sequences.take(probes & ~own)) for own in runs
    ]


def _linked(
    held: sparse.csr_matrix, kinds: np.ndarray, deep: np.ndarray
) -> list[np.ndarray]:
    """Mask the features of each run of samples that are linked by kinds of feature."""
    samples, features = held.shape
    # The nodes are the samples, and then the kinds.
    offsets = np.pad(held.indptr, (0, features), "edge")
    links = held.data, kinds[held.indices] + samples, offsets
    _, groups = csgraph.connected_components(
        sparse.csr_matrix(links, (samples + features,) * 2)
    )
    return [
        groups[samples + kinds] == group
        for group in np.unique(groups[:samples][deep])
        if is_run(deep & (groups[:samples] == group), deep)
    ]


def _seam(run: _Run, side: int) -> int:
    """Return the bases from a side after which a run's reads part from all others, or 0."""
    known, agreed = sorted(inward_texts(run.theirs, side)), set()
    for text in inward_texts(run.ours, side):
        place = bisect_left(known, text)
        nearest = known[max(place - 1, 0) : place + 1]
        agreed.add(max((common_start(text, each) for each in nearest), key=len))
    sizes = np.array([len(each) for each in agreed if len(each) >= SHORTEST_WINDOW], int)
    for size in np.unique(sizes):
        stopped = sizes[(sizes >= size) & (sizes <= size + _BY_CHANCE)]
        enough = len(stopped) >= max(ENOUGH_FEATURES, _LEAST_STOPPED * len(sizes))
        passing, exact = np.sum(sizes > size + SLACK), np.sum(sizes == size)
        if enough and passing <= _STRAY * len(stopped) <= exact:
            return int(size)
    return 0
