"""Measure a read against its pileup of aligned references.

The pileup shows which sites vary in this part of the tree, so that a difference can
be weighed by where it falls.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline_no_refcount
from q2_otukernel.core.lanes import bits_of, convert, filled, load, mask_of, store, where
from q2_otukernel.core.taxonomy.alignment import (
    GAP,
    MOST_ALIGNED,
    OTHER,
    UNKNOWN,
    Workspace,
    best_match,
)
from q2_otukernel.core.taxonomy.hybrid import measures as m

# A stored network was trained on measures made with these numbers. To change one, give
# the inputs that it affects new names.
_LEAST_COVERAGE = 0.25  # of the members; with fewer, a site lies beyond the gene's end
# Added to a member's differences and to the average member's, so that a few sites
# cannot make their ratio extreme.
_PSEUDO_DIFFERENCES = 2
# The whole pileup's frequency at a site weighs as much as this many of a taxon's members.
_PSEUDO_MEMBERS = 0.5
_LEAST_FREQUENCY = 0.02  # keeps the logarithm finite for what no member shows


class Variants(NamedTuple):
    """The sites at which some member differs from the read, and each member's distance."""

    differing: np.ndarray  # a bit for each member
    known: np.ndarray
    frequencies: np.ndarray  # of the known members, that differ
    distances: np.ndarray
    missed: np.ndarray

    @classmethod
    def empty(cls, longest: int) -> "Variants":
        by_site = [np.zeros(longest, kind) for kind in (np.uint64, np.uint64, np.float32)]
        return cls(*by_site, *np.zeros((2, MOST_ALIGNED), np.float32))


@inline_no_refcount
def measure_members(
    rows: int, count: int, work: Workspace, variants: Variants, of_read: np.ndarray
) -> tuple[int, int, int]:
    """Fill ``variants`` and ``of_read`` from the first ``count`` columns of the pileup.

    Return the number of variant sites, and the span of the read that the pileup covers.
    """
    # For each member: its differences, and the average member's where it is unknown.
    seen, missed = filled(0, np.int16, MOST_ALIGNED), variants.missed
    store(missed, 0, filled(0, np.float32, MOST_ALIGNED))
    pileup, used = work.pileup, _columns(0, count)
    start = stop = covered = varied = 0
    expected = np.float32(0)
    in_gap = np.uint64(0)
    for i in range(rows):
        cell = load(pileup, (i, 0), MOST_ALIGNED)
        base = cell & 3  # alignment.py draws a cell's bits
        known, gap = bits_of(base != UNKNOWN) & used, bits_of(base == GAP) & used
        opens = gap & ~in_gap | bits_of(cell > 3) & known
        in_gap, differing = gap, bits_of(base == OTHER) & used | opens
        if popcount(known) < _LEAST_COVERAGE * count:
            continue
        start, stop, covered = start if covered else i, i + 1, covered + 1
        if differing == 0:
            continue
        frequency = np.float32(popcount(differing) / popcount(known))
        variants.differing[varied], variants.known[varied] = differing, known
        variants.frequencies[varied] = frequency
        varied, expected = varied + 1, expected + frequency
        seen += convert(mask_of(differing), np.int16)
        if known != used:
            before = load(missed, 0, MOST_ALIGNED)
            store(missed, 0, where(mask_of(known), before, before + frequency))
    distances = variants.distances
    store(distances, 0, seen)
    for column in range(count):
        # Where a member is unknown, it differs at its own rate, relative to the pileup's.
        own, unseen = distances[column] + _PSEUDO_DIFFERENCES, missed[column]
        distances[column] += unseen * own / (expected - unseen + _PSEUDO_DIFFERENCES)
    nearest = least(distances, 0, count)
    of_read[m.EDITS], of_read[m.KNOWN] = work.edits[nearest], work.known[nearest]
    of_read[m.SITES], of_read[m.MATCH] = covered, work.match[best_match(work, count)]
    return varied, start, stop


@inline_no_refcount
def measure_taxon(
    first: int, last: int, varied: int, variants: Variants, out: np.ndarray
) -> None:
    """Fill ``out`` from a candidate's run of columns, at the ``varied`` variant sites."""
    own = _columns(first, last)
    for site in range(varied):
        differing = popcount(variants.differing[site] & own)
        if not differing:
            continue
        known, frequency = popcount(variants.known[site] & own), variants.frequencies[site]
        most = 1 + _LEAST_FREQUENCY
        matching = known - differing + _PSEUDO_MEMBERS * (most - frequency)
        likelihood = matching / (known + _PSEUDO_MEMBERS * most)
        out[m.SITE_SURPRISE] -= np.log(np.float32(likelihood))
        if differing == known:
            floored = _LEAST_FREQUENCY + (1 - _LEAST_FREQUENCY) * frequency
            out[m.UNMATCHED_RARE] -= np.log(np.float32(floored))


@inline_no_refcount
def least(values: np.ndarray, start: int, stop: int) -> int:
    """Find the first of the lowest values in a span."""
    place = start
    for i in range(start + 1, stop):
        if values[i] < values[place]:
            place = i
    return place


@inline_no_refcount
def _columns(first: int, last: int) -> np.uint64:
    """Set the bits of a run of the pileup's columns, which is not empty."""
    return ~np.uint64(0) >> np.uint64(MOST_ALIGNED - (last - first)) << np.uint64(first)
