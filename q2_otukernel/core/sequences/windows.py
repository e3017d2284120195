"""The window of the gene that every sample's reads cover, and how to cut them to it.

Each marker's reads are placed on common coordinates (landmarks.py), and each side is
cut back to the edge of the run that stops first (edges.py). An edge at a primer is found
in each read by its words. One where reads were trimmed is a count of bases from the
other side, as the trimming was. Mates that are joined by Ns have two inner edges too.

A study is first judged by each sample's commonest features, which clears a clean one.
"""

import re
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.sequences.edges import AGREEING, SLACK, Edge, Marker, is_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import (
    END,
    NO_FRAME,
    SIDES,
    START,
    frames_of,
    inward_texts,
    numbered_words,
    of_one_region,
    overhangs,
    reconciled,
)
from q2_otukernel.core.sequences.occurrences import Occurrences

# Fewer bases than this tell few genera apart. Primer dimers are shorter too.
SHORTEST_WINDOW = 50
# So many tell organisms apart.
TELLING = 2 * SHORTEST_WINDOW

# So many features of a study are common, and so many of a sample are its commonest.
COMMON, _COMMONEST = 1000, 16
# A sample has a say if it has this many features of a marker, or half as many as is
# usual, and this many reads, or a tenth of the usual.
ENOUGH_FEATURES, _ENOUGH_READS = 5, 500
# A sample covers a marker that has this fraction of its features.
_LEAST_SHARE = 0.1
# So many of a sample's reads may be those of another that was sequenced with it.
_CROSS_TALK = 0.01
# So few samples of another marker, with so few of the usual features, are blanks.
FEW_SAMPLES, _BLANKS_RICHNESS = 0.2, 1 / 3
# The fraction of a run's reads that may fall short of the length that it sets.
STRAYS = 0.03
_SHIFTS = sorted(range(-3, 4), key=abs)
_SHORTEST_JOINT = b"NNNN"
_JOINT = re.compile(_SHORTEST_JOINT + b"+")


@dataclass(frozen=True, eq=False)
class Cuts:
    """What each feature loses.

    ``ends`` has the bases to take off its start and its end. Of the rest, a feature
    with ``mates`` above 0 keeps only so many first and last bases, with ``joint`` Ns.
    """

    ends: np.ndarray
    mates: np.ndarray
    joint: int

    def any(self) -> bool:
        return bool(self.ends.any() or self.mates.any())

    def applied(self, sequences: Sequences) -> Sequences:
        sequences = sequences.without_ends(self.ends)
        if sequences.aligned or not self.mates.any():
            return sequences
        kept = sequences.texts()
        for row in np.flatnonzero(self.mates.any(axis=1)):
            pieces, (first, last) = _JOINT.split(kept[row]), self.mates[row]
            mates = pieces[0][:first], pieces[-1][-last:] if last else b""
            kept[row] = (b"N" * self.joint).join(filter(None, mates)) or kept[row]
        return Sequences.of(sequences.ids, kept)


class NoSharedWindowError(InputError):
    """Two runs cover regions that do not overlap."""


def shared_window(
    table: Counts, sequences: Sequences, regions_may_differ: bool
) -> tuple[Cuts, np.ndarray]:
    """Return the cuts that leave what all runs share, and the samples that lack it.

    Runs that share nothing are refused or, if ``regions_may_differ``, not cut at all.
    """
    common = commonest(table.matrix)
    probes = np.unique(common.indices)
    nothing = np.zeros((len(sequences), 2), np.int64)
    apart = np.zeros(len(table.sample_ids), bool)
    try:
        if len(probes):
            trial, apart = _cuts(table, common[:, probes], sequences.take(probes))
            if trial.any():
                return _cuts(table, table.matrix, sequences)
    except NoSharedWindowError:
        if not regions_may_differ:
            raise
        apart[:] = False
    return Cuts(nothing, nothing, 0), apart


def deep_samples(table: Counts) -> np.ndarray:
    """Mark the samples with enough reads to have a say."""
    totals = table.sample_totals
    # Where most samples failed, the median is that of the failures.
    usual = max(np.median(totals), totals.mean() / 10)
    return totals >= min(_ENOUGH_READS, usual / 10)


def common_features(table: Counts) -> np.ndarray:
    """Return the commonest features in order, with equal weight on each sample."""
    totals = table.sample_totals
    shares = (1 / np.where(totals, totals, 1)) @ table.matrix
    lowest = np.partition(shares, rank := max(len(shares) - COMMON, 0))[rank]
    rows = np.flatnonzero(shares >= lowest)
    return rows[np.argsort(-shares[rows], kind="stable")[:COMMON]]


def commonest(matrix: sparse.csr_matrix, count: int = _COMMONEST) -> sparse.csr_matrix:
    """Keep only each sample's commonest features."""
    kept = matrix.copy()
    for row in np.flatnonzero(np.diff(kept.indptr) > count):
        reads = kept.data[kept.indptr[row] : kept.indptr[row + 1]]
        reads[reads.argpartition(-count)[:-count]] = 0
    kept.eliminate_zeros()
    return kept


def _cuts(
    table: Counts, matrix: sparse.csr_matrix, sequences: Sequences
) -> tuple[Cuts, np.ndarray]:
    held, totals = Occurrences.of(matrix), table.sample_totals
    weights = np.bincount(held.features, held.reads / totals[held.samples], len(sequences))
    words = numbered_words(sequences)
    frames, coordinates = frames_of(words, np.argsort(-weights, kind="stable"))
    frames[sequences.lengths < SHORTEST_WINDOW] = NO_FRAME
    coordinates = reconciled(coordinates, frames, sequences)
    joints = mate_lengths(sequences)
    ends, mates = np.zeros((2, len(sequences), 2), np.int64)
    markers, apart = _markers(held, frames, table, sequences)
    joint = 0
    for frame, voters in markers.items():
        marker = Marker(held, frames == frame, voters, words, coordinates, joints.any(1))
        # Off-target reads were cut as the main marker's were.
        main = frame == next(iter(markers))
        own = marker.placed | main & ~np.isin(frames, list(markers))
        _require_overlap(marker, table.sample_ids)
        outer = _outer_cuts(marker, joints, sequences)
        inner, ns = _inner_cuts(marker, joints, outer)
        ends[own], mates[own], joint = outer[own], inner[own], joint or ns
        if main:
            apart |= _short_samples(marker, outer, inner, table.sample_ids)
    return Cuts(ends, mates, joint), apart


def _markers(
    held: Occurrences, frames: np.ndarray, table: Counts, sequences: Sequences
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Return the voters of each marker, the main one first, and the samples without it."""
    ids, richness = table.sample_ids, np.diff(table.matrix.indptr)
    counts = np.zeros((frames.max() + 2, held.shape[0]), np.int64)
    np.add.at(counts, (frames[held.features], held.samples), 1)
    counts = counts[:NO_FRAME]
    enough = min(ENOUGH_FEATURES, max(np.median(held.richness) / 2, 2))
    covers = counts >= np.maximum(_LEAST_SHARE * held.richness, 1)
    votes = covers & deep_samples(table) & (counts >= enough)
    if not votes.any():
        return {}, np.zeros(len(ids), bool)
    main, *others = np.argsort(-votes.sum(axis=1), kind="stable").tolist()
    markers, voters = {main: votes[main]}, votes.any(axis=0)
    region = of_one_region(frames, main, sequences)
    # The reads of a marker with no conserved stretch, as bare ITS, fall into many frames.
    filled = votes & (counts > held.richness / 2)
    filled[main] = votes[main] & (counts[region].sum(axis=0) > held.richness / 2)
    for frame in others:
        alone = filled[frame] & ~covers[region].any(axis=0)
        if alone.any():
            alone &= ~_share_reads(table, alone, votes[main])
        if alone.sum() < FEW_SAMPLES * voters.sum():
            alone &= richness >= _BLANKS_RICHNESS * np.median(richness[votes[main]])
        # Host reads can fill a sample, but they turn up beside the marker too.
        beside = covers[frame] & covers[main]
        runs = is_run(alone, voters) and is_run(filled[main], voters)
        if runs and beside.sum() < alone.sum() / 2:
            _refuse(ids[votes[main] & ~covers[frame]], ids[alone])
        if votes[frame].sum() >= votes[main].sum() / 2:
            markers[frame] = votes[frame]
    region[list(markers)] = True
    return markers, (held.richness > 0) & ~counts[region].any(axis=0)


def _share_reads(table: Counts, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the samples with reads of features that ``others`` have more of than ``some``.

    A sample's commonest features may all be its host's, and hide the marker.
    """
    totals = table.sample_totals
    weights = (others.astype(int) - some) / np.where(totals, totals, 1)
    return table.matrix @ (weights @ table.matrix > 0) > _CROSS_TALK * totals


def _refuse(some: np.ndarray, others: np.ndarray) -> None:
    raise NoSharedWindowError(
        "Fit these samples to a reference of whole genes with cluster-features-fit, mode "
        "'closed', and compare its OTUs; or analyse each region by itself. The reads of "
        f"{len(some):,} samples ({quoted(some)}) and those of {len(others):,} others "
        f"({quoted(others)}) share no stretch of {SHORTEST_WINDOW} bases of the gene."
    )


def mate_lengths(sequences: Sequences) -> np.ndarray:
    """Return each read's bases before and after its Ns, or zeros if it has no joint."""
    joints = np.zeros((len(sequences), 2), np.int64)
    # One letter is far quicker to look for.
    if b"N" in sequences.letters and _SHORTEST_JOINT in sequences.letters:
        for row, text in enumerate(sequences.texts()):
            if len(pieces := _JOINT.split(text)) == 2:
                joints[row] = len(pieces[START]), len(pieces[END])
    return joints


def _outer_cuts(marker: Marker, joints: np.ndarray, sequences: Sequences) -> np.ndarray:
    """Return the bases to take off the start and the end of each feature."""
    lengths, cuts = marker.lengths, np.zeros_like(joints)
    edges = {side: edge for side in SIDES if (edge := marker.edge(side))}
    counted = max((side for side in edges if edges[side].trimmed), default=None)
    if counted == START and END in edges:
        counted = None
    if counted is not None and marker.stop_short(edges[counted], 1 - counted):
        counted = None
    for side in edges.keys() - {counted}:
        cuts[:, side], rough = marker.excess(edges[side], side)
        uncut = marker.held.held_by(edges[side].setters)
        _snap(cuts[:, side], np.flatnonzero(rough), sequences, uncut, side)
    if counted is not None:
        left = lengths - cuts[:, 1 - counted]
        near_mate = joints[:, 1 - counted] - cuts[:, 1 - counted]
        joined = marker.voters & (marker.held.share(marker.joined) >= AGREEING)
        length = _trimmed_length(marker, edges[counted], left)
        if is_run(joined, marker.voters):
            length = min(length, least(marker.held.values_in(joined, near_mate)))
        cuts[:, counted] = (left - length).clip(0)
    cuts[cuts.sum(axis=1) >= lengths] = 0
    return cuts


def _snap(
    cuts: np.ndarray, rows: np.ndarray, sequences: Sequences, uncut: np.ndarray, side: int
) -> None:
    """Move some cuts a little, to leave the very start or end of an uncut read.

    Primers are not always removed to the base, so not all of those reads stop together.
    """
    marking, texts = (inward_texts(sequences, side, each) for each in (uncut, rows))
    longest = least(sequences.lengths[uncut])
    for size in SHORTEST_WINDOW, longest:
        known = {text[:size] for text in marking}
        for row, text in zip(rows, texts, strict=True):
            for cut in (int(cuts[row]) + shift for shift in _SHIFTS):
                if cut >= 0 and text[cut : cut + size] in known:
                    cuts[row] = cut
                    break


def _require_overlap(marker: Marker, ids: np.ndarray) -> None:
    """Refuse two runs that lie apart in one frame, as when longer reads span both."""
    starts, ends = (marker.held.quantiles(marker.coordinates[:, side]) for side in SIDES)
    # A sample with reads of both regions has neither's edges.
    voters = marker.voters & (
        marker.held.share_near(marker.coordinates[:, START], starts, SHORTEST_WINDOW)
        >= AGREEING
    )
    for start in np.unique(starts[voters])[::-1]:
        if is_run(later := voters & (starts >= start), marker.voters):
            earlier = voters & ~later & (-ends - start < SHORTEST_WINDOW)
            if is_run(earlier, marker.voters):
                _refuse(ids[earlier], ids[voters & (starts > start - SHORTEST_WINDOW)])
            return


def _trimmed_length(marker: Marker, edge: Edge, left: np.ndarray) -> int:
    """Return the bases that the reads of the run at an edge have ``left``, at least."""
    length = marker.read_lengths[edge.setters & (marker.read_lengths > 0)].min()
    regular = marker.held.among(marker.lengths == length)
    run = marker.voters & (marker.read_lengths == length)
    return min(least(regular.values_in(each, left)) for each in (edge.setters, run))


def least(values: np.ndarray, strays: float = STRAYS) -> int:
    """Return the lowest value, but for strays that lie well below nearly all."""
    usual = np.quantile(values, strays, method="higher")
    return int(np.quantile(values[values >= usual - SLACK], STRAYS / 10, method="higher"))


def _inner_cuts(
    marker: Marker, joints: np.ndarray, outer: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the bases of each mate to keep, where runs differ in them, and the Ns."""
    held, keep = marker.held, np.zeros_like(joints)
    joined = marker.voters & (held.share(marker.joined) >= AGREEING)
    if not is_run(joined, marker.voters):
        return keep, 0
    ns = marker.lengths - joints.sum(axis=1)
    left = (joints - outer).clip(0)
    layouts = np.column_stack([held.quantiles(each) for each in (*joints.T, ns)])
    for side in SIDES:
        joined &= held.share_near(joints[:, side], layouts[:, side], 0) >= AGREEING
    runs = [joined & (layouts == row).all(1) for row in np.unique(layouts[joined], axis=0)]
    runs = [run for run in runs if is_run(run, marker.voters)]
    whole = marker.voters & (held.share(marker.joined) < 1 - AGREEING)
    if not runs or (
        len(runs) == 1 and not outer.any() and not is_run(whole, marker.voters)
    ):
        return keep, 0
    mates, every_run = held.among(marker.joined), [*runs, whole]
    first, last = (
        min(least(mates.values_in(run, left[:, side])) for run in runs)
        * all(_mate_is_shared(marker, joints, runs, other, side) for other in every_run)
        for side in SIDES
    )
    # A stray fragment has no two ends to keep.
    long = marker.lengths - outer.sum(axis=1) > max(first, last)
    keep[marker.joined | long] = first, last
    return keep, int(min(layouts[run][0, -1] for run in runs))


def _mate_is_shared(
    marker: Marker, joints: np.ndarray, runs: list[np.ndarray], other: np.ndarray, side: int
) -> bool:
    """Tell whether the ``other`` samples' reads reach each joined run's mate at a side."""
    if not is_run(other, marker.voters):
        return True
    marking = np.flatnonzero(marker.held.held_by(other))
    beyond, distances = overhangs(marker.words, marking, side)
    shared = marker.held.share(beyond + distances < joints[:, side])
    return all(shared[run].mean() > 0.5 for run in runs)


def _short_samples(
    marker: Marker, outer: np.ndarray, inner: np.ndarray, ids: np.ndarray
) -> np.ndarray:
    """Mark the samples whose reads fall short of the window."""
    left = marker.lengths - outer.sum(axis=1)
    left = marker.held.quantiles(np.where(inner.any(axis=1), inner.sum(axis=1), left))
    window = np.median(left[marker.voters])
    if outer.any() and window < SHORTEST_WINDOW:
        starts, ends = (marker.held.quantiles(outer[:, side]) > 0 for side in SIDES)
        _refuse(ids[starts], ids[ends & ~starts])
    # A little shorter may be a taxon's own length, unless the reads stop inside the window.
    short = (left < AGREEING * window) | _stop_inside(marker, outer)
    return (marker.held.richness > 0) & short & (left < window - SLACK)


def _stop_inside(marker: Marker, outer: np.ndarray) -> np.ndarray:
    """Mark the voters whose reads all stop before an edge that the others agree on."""
    inside = np.zeros_like(marker.voters)
    for side in SIDES:
        own = marker.coordinates[:, side] + outer[:, side]
        places = marker.held.quantiles(own)[marker.voters]
        usual = np.median(places)
        if np.mean(np.abs(places - usual) <= SLACK) >= AGREEING:
            inside |= marker.held.share(own > usual + SLACK) >= AGREEING
    return inside & marker.voters & (marker.read_lengths > 0)
