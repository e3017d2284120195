"""Measure a read against its pile of aligned references.

The pile shows which sites vary in this part of the tree, so that a difference can
be weighed by where it falls, and how far a taxon's members are from each other.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, convert, filled, load, mask_of, store, where
from q2_otukernel.core.sequences.encoding import GAP
from q2_otukernel.core.taxonomy import measures as m
from q2_otukernel.core.taxonomy.alignment import PILE, UNKNOWN, Workspace


class Survey(NamedTuple):
    """The sites at which some member differs from the read, and each member's measures."""

    places: np.ndarray
    differing: np.ndarray  # a bit for each member
    known: np.ndarray
    shares: np.ndarray  # of the known members, that differ
    conservation: np.ndarray  # 1 where all members agree, and soon 0 where they do not
    of_member: np.ndarray
    spare: np.ndarray

    @classmethod
    def empty(cls, longest: int) -> "Survey":
        kinds = np.int64, np.uint64, np.uint64, np.float32, np.float32
        by_site = [np.zeros(longest, kind) for kind in kinds]
        by_member = [np.zeros(shape, np.float32) for shape in ((m.OF_MEMBER, PILE), PILE)]
        return cls(*by_site, *by_member)


@njit
def measure_members(
    read: np.ndarray, count: int, work: Workspace, survey: Survey, of_read: np.ndarray
) -> tuple[int, int, int]:
    """Fill the survey; return its number of sites, and the span that the pile covers."""
    zero = filled(0, np.float32, PILE)
    differences = rare = common = conserved = transversions = gaps = zero
    unseen = due_unseen = zero
    pile, used = work.pile, _columns(0, count)
    start = stop = covered = varied = 0
    due = variation = np.float32(0)
    in_gap = np.uint64(0)
    for i in range(len(read)):
        cell = load(pile, (i, 0), PILE)
        base = cell & 7
        known, gap = bits_of(base != UNKNOWN) & used, bits_of(base == GAP) & used
        opens = gap & ~in_gap | bits_of(cell > 7) & known
        replaced = bits_of(base != read[i]) & known & ~gap
        in_gap, differing = gap, replaced | opens
        if 4 * popcount(known) < count:
            continue
        start, stop, covered = start if covered else i, i + 1, covered + 1
        unseen += _ones(~known)
        if differing == 0:
            continue
        commonest = np.uint64(0)
        for code in range(4):
            commonest = max(commonest, popcount(bits_of(base == code) & used))
        share = np.float32(popcount(differing) / popcount(known))
        agreement = np.float32(commonest / popcount(known))
        survey.places[varied], survey.shares[varied] = i, share
        survey.differing[varied], survey.known[varied] = differing, known
        survey.conservation[varied] = conservation = agreement**8
        varied, due, variation = varied + 1, due + share, variation + (1 - agreement)
        differs = _ones(differing)
        differences += differs
        rare += differs * (1 - share) ** 8
        common += differs * share**4
        conserved += differs * conservation
        transversions += _ones(replaced & bits_of((base ^ read[i]) & 1 == 1))
        gaps += _ones(opens)
        due_unseen += _ones(~known) * share
    of_member = survey.of_member
    store(of_member, (m.DISTANCE, 0), differences)
    store(of_member, (m.RARE, 0), rare)
    store(of_member, (m.COMMON, 0), common)
    store(of_member, (m.CONSERVED, 0), conserved)
    store(of_member, (m.TRANSVERSIONS, 0), transversions)
    store(of_member, (m.GAPS, 0), gaps)
    store(of_member, (m.UNSEEN, 0), unseen)
    store(of_member, (m.EDITS, 0), load(work.edits, 0, PILE))
    store(of_member, (m.KNOWN, 0), load(work.known, 0, PILE))
    store(survey.spare, 0, due_unseen)
    for column in range(count):
        # Where a member is unknown, it differs at its own rate, relative to the pile's.
        seen, owed = of_member[m.DISTANCE, column], survey.spare[column]
        of_member[m.DISTANCE, column] += owed * (seen + 2) / (due - owed + 2)
        of_read[m.MATCH] = max(of_read[m.MATCH], work.match[column])
    of_read[m.SITES], of_read[m.MEAN_DIFFERENCES] = covered, due
    of_read[m.VARIATION] = variation
    return varied, start, stop


@njit
def measure_taxon(
    columns: tuple[int, int, int, int],
    varied: int,
    pile: np.ndarray,
    survey: Survey,
    out: np.ndarray,
) -> None:
    """``columns`` are the taxon's nearest, its first, the one past its last, and all."""
    nearest, first, last, count = columns
    own, apart = _columns(first, last), filled(0, np.uint16, PILE)
    for measure in range(m.OF_MEMBER):
        out[measure] = survey.of_member[measure, nearest]
    for site in range(varied):
        bases = load(pile, (survey.places[site], 0), PILE) & 7
        base = pile[survey.places[site], nearest] & 7
        if base != UNKNOWN:
            apart += convert((bases != base) & (bases != UNKNOWN), np.uint16)
        differing, known = (
            popcount(survey.differing[site] & own),
            popcount(survey.known[site] & own),
        )
        if differing:
            share = survey.shares[site]
            likelihood = (known - differing + 0.5 * (1.02 - share)) / (known + 0.51)
            out[m.SITE_SURPRISE] -= np.log(np.float32(likelihood))
            if differing < known:
                out[m.MIXED] += 1
            else:
                out[m.UNMATCHED] += 1
                out[m.UNMATCHED_RARE] -= np.log(np.float32(0.02 + 0.98 * share))
                out[m.UNMATCHED_CONSERVED] += survey.conservation[site]
    store(survey.spare, 0, apart)

    distances, least = survey.of_member[m.DISTANCE], out[m.DISTANCE]
    second = third = to_mate = to_rival = np.inf
    for column in range(count):
        # What is unknown of a member must not bring it closer to the others.
        between = survey.spare[column] + survey.of_member[m.UNSEEN, column] / 16
        if not first <= column < last:
            to_rival = min(to_rival, between)
            continue
        distance = distances[column]
        out[m.MEAN_DISTANCE] += distance / (last - first)
        out[m.COMPANY] += np.exp((least - distance) / (1 + 0.2 * least))
        if column != nearest:
            second, third = min(second, distance), min(third, max(second, distance))
            to_mate = min(to_mate, between)
            out[m.TO_MATES] += between / (last - first - 1)
    out[m.SECOND_DISTANCE] = second if last - first > 1 else least
    out[m.THIRD_DISTANCE] = third if last - first > 2 else out[m.SECOND_DISTANCE]
    out[m.TO_MATE], out[m.TO_RIVAL] = (
        to_mate if last - first > 1 else 0,
        min(to_rival, varied),
    )


@inline
def _columns(first: int, last: int) -> np.uint64:
    """Set the bits of a run of the pile's columns, which is not empty."""
    return ~np.uint64(0) >> np.uint64(PILE - (last - first)) << np.uint64(first)


@inline
def _ones(columns: np.uint64) -> object:
    return where(mask_of(columns), filled(1, np.float32, PILE), 0)
