"""Measure a read against its pileup of aligned references.

The pileup shows which sites vary in this part of the tree, so that a difference can
be weighed by where it falls, and how far a taxon's members are from each other.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, convert, filled, load, mask_of, store, where
from q2_otukernel.core.sequences.encoding import GAP
from q2_otukernel.core.taxonomy.alignment import MOST_ALIGNED, UNKNOWN, Workspace
from q2_otukernel.core.taxonomy.hybrid import measures as m

# A stored network was trained on measures made with these numbers. To change one, give
# the inputs that it affects new names.
_LEAST_COVERAGE = 0.25  # of the members; with fewer, a site lies beyond the gene's end
# Powers of a fraction that weigh a site: near 1 only if nearly all members agree, if
# hardly any differ from the read, and if most do.
_CONSERVED_POWER, _RARE_POWER, _COMMON_POWER = 8, 8, 4
# Added to a member's differences and to the average member's, so that a few sites
# cannot make their ratio extreme.
_PSEUDO_DIFFERENCES = 2
# The whole pileup's frequency at a site weighs as much as this many of a taxon's members.
_PSEUDO_MEMBERS = 0.5
_LEAST_FREQUENCY = 0.02  # keeps the logarithm finite for what no member shows
_UNSEEN_RATE = 1 / 16  # the differences between members that an unknown site stands for


class Variants(NamedTuple):
    """The sites at which some member differs from the read, and each member's measures."""

    places: np.ndarray
    differing: np.ndarray  # a bit for each member
    known: np.ndarray
    frequencies: np.ndarray  # of the known members, that differ
    conservation: np.ndarray  # 1 where all members agree, and soon 0 where they do not
    of_member: np.ndarray
    scratch: np.ndarray

    @classmethod
    def empty(cls, longest: int) -> "Variants":
        kinds = np.int64, np.uint64, np.uint64, np.float32, np.float32
        by_site = [np.zeros(longest, kind) for kind in kinds]
        by_member = [
            np.zeros(shape, np.float32)
            for shape in ((m.OF_MEMBER, MOST_ALIGNED), MOST_ALIGNED)
        ]
        return cls(*by_site, *by_member)


@njit
def measure_members(
    read: np.ndarray, count: int, work: Workspace, variants: Variants, of_read: np.ndarray
) -> tuple[int, int, int]:
    """Fill ``variants`` and ``of_read`` from the first ``count`` columns of the pileup.

    Return the number of variant sites, and the span of the read that the pileup covers.
    """
    zero = filled(0, np.float32, MOST_ALIGNED)
    differences = rare = common = conserved = transversions = gaps = zero
    unseen = expected_unseen = zero
    pileup, used = work.pileup, _columns(0, count)
    start = stop = covered = varied = 0
    expected = variation = np.float32(0)
    in_gap = np.uint64(0)
    for i in range(len(read)):
        cell = load(pileup, (i, 0), MOST_ALIGNED)
        base = cell & 7  # alignment.py draws a cell's bits
        known, gap = bits_of(base != UNKNOWN) & used, bits_of(base == GAP) & used
        opens = gap & ~in_gap | bits_of(cell > 7) & known
        replaced = bits_of(base != read[i]) & known & ~gap
        in_gap, differing = gap, replaced | opens
        if popcount(known) < _LEAST_COVERAGE * count:
            continue
        start, stop, covered = start if covered else i, i + 1, covered + 1
        unseen += _ones(~known)
        if differing == 0:
            continue
        commonest = np.uint64(0)
        for code in range(4):
            commonest = max(commonest, popcount(bits_of(base == code) & used))
        frequency = np.float32(popcount(differing) / popcount(known))
        agreement = np.float32(commonest / popcount(known))
        variants.places[varied], variants.frequencies[varied] = i, frequency
        variants.differing[varied], variants.known[varied] = differing, known
        variants.conservation[varied] = conservation = agreement**_CONSERVED_POWER
        varied, expected, variation = (
            varied + 1,
            expected + frequency,
            variation + (1 - agreement),
        )
        differs = _ones(differing)
        differences += differs
        rare += differs * (1 - frequency) ** _RARE_POWER
        common += differs * frequency**_COMMON_POWER
        conserved += differs * conservation
        transversions += _ones(replaced & bits_of((base ^ read[i]) & 1 == 1))
        gaps += _ones(opens)
        expected_unseen += _ones(~known) * frequency
    of_member = variants.of_member
    store(of_member, (m.DISTANCE, 0), differences)
    store(of_member, (m.RARE, 0), rare)
    store(of_member, (m.COMMON, 0), common)
    store(of_member, (m.CONSERVED, 0), conserved)
    store(of_member, (m.TRANSVERSIONS, 0), transversions)
    store(of_member, (m.GAPS, 0), gaps)
    store(of_member, (m.UNSEEN, 0), unseen)
    store(of_member, (m.EDITS, 0), load(work.edits, 0, MOST_ALIGNED))
    store(of_member, (m.KNOWN, 0), load(work.known, 0, MOST_ALIGNED))
    store(variants.scratch, 0, expected_unseen)
    for column in range(count):
        # Where a member is unknown, it differs at its own rate, relative to the pileup's.
        seen, missed = of_member[m.DISTANCE, column], variants.scratch[column]
        own, average = seen + _PSEUDO_DIFFERENCES, expected - missed + _PSEUDO_DIFFERENCES
        of_member[m.DISTANCE, column] += missed * own / average
        of_read[m.MATCH] = max(of_read[m.MATCH], work.match[column])
    of_read[m.SITES], of_read[m.MEAN_DIFFERENCES] = covered, expected
    of_read[m.VARIATION] = variation
    return varied, start, stop


@njit
def measure_taxon(
    columns: tuple[int, int, int, int],
    varied: int,
    pileup: np.ndarray,
    variants: Variants,
    out: np.ndarray,
) -> None:
    """Fill ``out`` with a candidate's measures, from the ``varied`` variant sites.

    ``columns`` are the taxon's nearest, its first, the one past its last, and all.
    """
    nearest, first, last, count = columns
    own, apart = _columns(first, last), filled(0, np.uint16, MOST_ALIGNED)
    for measure in range(m.OF_MEMBER):
        out[measure] = variants.of_member[measure, nearest]
    for site in range(varied):
        bases = load(pileup, (variants.places[site], 0), MOST_ALIGNED) & 7
        base = pileup[variants.places[site], nearest] & 7
        if base != UNKNOWN:
            apart += convert((bases != base) & (bases != UNKNOWN), np.uint16)
        differing = popcount(variants.differing[site] & own)
        known = popcount(variants.known[site] & own)
        if differing:
            frequency = variants.frequencies[site]
            most = 1 + _LEAST_FREQUENCY
            matching = known - differing + _PSEUDO_MEMBERS * (most - frequency)
            likelihood = matching / (known + _PSEUDO_MEMBERS * most)
            out[m.SITE_SURPRISE] -= np.log(np.float32(likelihood))
            if differing < known:
                out[m.MIXED] += 1
            else:
                out[m.UNMATCHED] += 1
                floored = _LEAST_FREQUENCY + (1 - _LEAST_FREQUENCY) * frequency
                out[m.UNMATCHED_RARE] -= np.log(np.float32(floored))
                out[m.UNMATCHED_CONSERVED] += variants.conservation[site]
    store(variants.scratch, 0, apart)

    distances, least = variants.of_member[m.DISTANCE], out[m.DISTANCE]
    second = third = to_sibling = to_rival = np.inf
    for column in range(count):
        # What is unknown of a member must not bring it closer to the others.
        between = (
            variants.scratch[column] + variants.of_member[m.UNSEEN, column] * _UNSEEN_RATE
        )
        if not first <= column < last:
            to_rival = min(to_rival, between)
            continue
        distance = distances[column]
        out[m.MEAN_DISTANCE] += distance / (last - first)
        out[m.NEAR_MEMBERS] += np.exp((least - distance) / (1 + m.NEARNESS_SCALE * least))
        if column != nearest:
            second, third = min(second, distance), min(third, max(second, distance))
            to_sibling = min(to_sibling, between)
            out[m.TO_SIBLINGS] += between / (last - first - 1)
    out[m.SECOND_DISTANCE] = second if last - first > 1 else least
    out[m.THIRD_DISTANCE] = third if last - first > 2 else out[m.SECOND_DISTANCE]
    out[m.TO_SIBLING] = to_sibling if last - first > 1 else 0
    out[m.TO_RIVAL] = min(to_rival, varied)


@inline
def _columns(first: int, last: int) -> np.uint64:
    """Set the bits of a run of the pileup's columns, which is not empty."""
    return ~np.uint64(0) >> np.uint64(MOST_ALIGNED - (last - first)) << np.uint64(first)


@inline
def _ones(columns: np.uint64) -> object:
    return where(mask_of(columns), filled(1, np.float32, MOST_ALIGNED), 0)
