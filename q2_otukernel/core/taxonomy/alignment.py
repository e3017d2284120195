"""Align a read to many references at once, by the fewest edits.

The read is cut into pieces, at runs of N (which join mates) and to a bounded
length. Shared 8-mers place each piece on each reference, and Myers's bit-parallel
recurrence then aligns it within a band of 64 diagonals, with a reference in each
vector lane. An ambiguous base, or none, matches anything and counts as unknown.

The result is a *pileup*: a row for each base of the read and a column for each
reference, each cell one byte.

    bits 6 to 2   bases of the reference that are skipped after this one
    bits 1 and 0  what the read's base meets: OTHER, SAME, GAP or UNKNOWN
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    convert,
    filled,
    load,
    store,
    where,
)
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.taxonomy.reference import Reference

OTHER, SAME, GAP, UNKNOWN = range(4)
MOST_ALIGNED = 64  # the references in a pileup: a bit each in one word
GROUP = 16  # references aligned together

_BAND = 64  # diagonals: a bit each in one word
_STRIDE = _BAND - 1  # from one stretch of a reference's bits to the next
_WILD = AMBIGUOUS + 1  # after a plane for each of the read's codes, the unknown bases'
_LONGEST_PIECE = 512  # short enough that its gaps seldom lead out of the band
JOINT = 5  # this many Ns in a row may stand for any number of bases
ANCHOR = 8  # the length of the shared words that place a piece
_AT_ONCE = 64  # words of a reference that are told from anchors
_UNROLLED = 8
_DRIFT = 24  # anchors this near in diagonal agree
_LEAST_ANCHORS = 3  # with fewer, a piece takes the diagonal of the read's surest one


class Target(NamedTuple):
    """A reference's sequences, as loops take them."""

    codes: np.ndarray
    packed: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, reference: Reference) -> "Target":
        return cls(reference.codes, reference.packed, reference.offsets)


class Workspace(NamedTuple):
    """The pileup, its columns' sums, and the scratch arrays of one thread."""

    pileup: np.ndarray
    edits: np.ndarray
    known: np.ndarray
    match: np.ndarray
    cuts: np.ndarray
    place_of: np.ndarray
    places: np.ndarray
    anchors: np.ndarray
    diagonals: np.ndarray
    votes: np.ndarray
    window: np.ndarray
    planes: np.ndarray
    trace: np.ndarray

    @classmethod
    def of(cls, reads: Sequences, reference: Reference) -> "Workspace":
        longest = int(reads.lengths.max(initial=0))
        pieces, stretches = longest // JOINT + 2, _LONGEST_PIECE // _STRIDE + 2
        anchors = np.diff(reference.offsets).max() // 4 + 2
        return cls(
            pileup=aligned_zeros((longest, MOST_ALIGNED), np.uint8),
            edits=np.zeros(MOST_ALIGNED, np.int32),
            known=np.zeros(MOST_ALIGNED, np.int32),
            match=np.zeros(MOST_ALIGNED, np.int32),
            cuts=np.zeros(pieces + 1, np.int64),
            place_of=np.full(4**ANCHOR, -1, np.int16),
            places=np.zeros(anchors + _AT_ONCE, np.int16),
            anchors=np.empty((anchors, MOST_ALIGNED), np.int32),
            diagonals=np.zeros((pieces, MOST_ALIGNED), np.int32),
            votes=np.zeros((pieces, MOST_ALIGNED), np.int32),
            window=np.zeros(_BAND, np.uint8),
            planes=aligned_zeros((stretches, _WILD + 1, GROUP), np.uint64),
            trace=aligned_zeros((_LONGEST_PIECE * 3 * GROUP,), np.uint64),
        )


def best_alignments(
    reads: Sequences, reference: Reference, firsts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each read's best match score and identity, in its own run of references.

    Of a long run, GROUP are taken at even steps.
    """
    counts = np.minimum(sizes, GROUP)
    members = firsts[:, None] + sizes[:, None] * np.arange(GROUP) // counts[:, None]
    edits, known, match = sums = np.zeros((3, *members.shape), np.int32)
    target, work = Target.of(reference), Workspace.of(reads, reference)
    _align_all(reads.codes, reads.offsets, target, members, counts, work, sums)
    return match.max(axis=1), identities(edits, known).max(axis=1)


def identities(edits: np.ndarray, known: np.ndarray) -> np.ndarray:
    """One less the edits for each base of the read that meets a known one."""
    return np.maximum(known - edits, 0) / np.maximum(known, 1)


@njit
def _align_all(
    codes: np.ndarray,
    offsets: np.ndarray,
    target: Target,
    members: np.ndarray,
    counts: np.ndarray,
    work: Workspace,
    sums: np.ndarray,
) -> None:
    for i in range(len(members)):
        align(codes[offsets[i] : offsets[i + 1]], target, members[i, : counts[i]], work)
        for j in range(counts[i]):
            sums[0, i, j], sums[1, i, j] = work.edits[j], work.known[j]
            sums[2, i, j] = work.match[j]


@inline_no_refcount
def align(read: np.ndarray, target: Target, members: np.ndarray, work: Workspace) -> None:
    """Fill a column of the pileup, and its sums, for each reference in ``members``."""
    cuts, diagonals, votes = work.cuts, work.diagonals, work.votes
    pieces = _cut(read, cuts)
    for piece in range(pieces):
        _place(read, piece, target, members, work)
    for column in range(len(members)):
        surest = 0
        for piece in range(pieces):
            if votes[piece, column] > votes[surest, column]:
                surest = piece
        for piece in range(pieces):
            if votes[piece, column] < _LEAST_ANCHORS:
                diagonals[piece, column] = diagonals[surest, column]
    codes, offsets, planes = target.codes, target.offsets, work.planes
    for piece in range(pieces):
        bases = read[cuts[piece] : cuts[piece + 1]]
        for first in range(0, len(members), GROUP):
            for lane in range(min(GROUP, len(members) - first)):
                origin = offsets[members[first + lane]]
                end = offsets[members[first + lane] + 1]
                start = origin + cuts[piece] + diagonals[piece, first + lane] - _BAND // 2
                _fill_planes(
                    codes, (origin, end), start, len(bases), work.window, planes, lane
                )
            ends = _fill_band(bases, planes, work.trace)
            _trace_back(len(bases), ends, work.trace, work.pileup, cuts[piece], first)
    _sum_columns(len(read), work)


@inline_no_refcount
def best_match(work: Workspace, count: int) -> int:
    """Find the first of so many columns of the pileup that has the best stretch."""
    best = 0
    for column in range(1, count):
        if work.match[column] > work.match[best]:
            best = column
    return best


@inline_no_refcount
def _cut(read: np.ndarray, cuts: np.ndarray) -> int:
    """Write the bounds of the read's pieces, and return how many there are."""
    pieces = start = run = 0
    for stop in range(1, len(read) + 1):
        run = run + 1 if read[stop - 1] == AMBIGUOUS else 0
        if run == JOINT or stop == len(read):
            parts = (stop - start - 1) // _LONGEST_PIECE + 1
            for part in range(1, parts + 1):
                cuts[pieces + part] = start + (stop - start) * part // parts
            pieces, start = pieces + parts, stop
    return pieces


@inline_no_refcount
def _place(
    read: np.ndarray, piece: int, target: Target, members: np.ndarray, work: Workspace
) -> None:
    """Find the diagonal that most of a piece's anchors agree on, in each reference."""
    place_of = work.place_of
    places = work.places
    anchors = work.anchors
    packed = target.packed
    start, stop = work.cuts[piece], work.cuts[piece + 1]
    mark_anchors(read, start, stop, place_of, True)
    most = 0
    for column, member in enumerate(members):
        origin, end = target.offsets[member], target.offsets[member + 1]
        # Every fourth 8-mer of the reference is two of its packed bytes.
        first = (origin + 3) // 4
        count, found = max(end // 4 - 1 - first, 0), 0
        _look_up(packed[first:], count, place_of, places)
        store(places, count, filled(-1, np.int16, _AT_ONCE))
        for at in range(0, count, _AT_ONCE):
            shared = bits_of(load(places, at, _AT_ONCE) >= 0)
            while shared:
                i = np.uint64(at) + trailing_zeros(shared)
                anchors[np.uint64(found), column] = (
                    4 * (first + np.int64(i)) - origin - places[i]
                )
                shared, found = shared & shared - np.uint64(1), found + 1
        work.votes[piece, column], most = found, max(most, found)
    mark_anchors(read, start, stop, place_of, False)
    for first in range(0, len(members), GROUP):
        _vote(anchors, most, work.diagonals, work.votes, (piece, first))


@inline_no_refcount
def _look_up(
    packed: np.ndarray, count: int, place_of: np.ndarray, places: np.ndarray
) -> None:
    """Find the place in the read, or -1, of the 8-mer that starts at each of some bytes."""
    for run in range(count // _UNROLLED):
        for step in range(_UNROLLED):
            places[np.uint64(run * _UNROLLED + step)] = place_of[
                _key_at(packed, run * _UNROLLED + step)
            ]
    for byte in range(count - count % _UNROLLED, count):
        places[np.uint64(byte)] = place_of[_key_at(packed, byte)]


@inline_no_refcount
def _key_at(packed: np.ndarray, byte: int) -> np.uint16:
    return np.uint16(packed[np.uint64(byte)] + 256 * packed[np.uint64(byte + 1)])


@inline_no_refcount
def _vote(
    anchors: np.ndarray,
    most: int,
    diagonals: np.ndarray,
    votes: np.ndarray,
    at: tuple[int, int],
) -> None:
    """Take Boyer and Moore's majority vote. ``votes`` comes with the anchors' numbers."""
    found, zero = load(votes, at, GROUP), filled(0, np.int32, GROUP)
    leader = lead = agreeing = zero
    for i in range(most):
        diagonal = load(anchors, (i, at[1]), GROUP)
        leader = where((lead == 0) & (found > i), diagonal, leader)
        lead += where(_agree(diagonal, leader), zero + 1, -1)
    low = high = leader
    for i in range(most):
        diagonal = load(anchors, (i, at[1]), GROUP)
        agrees = _agree(diagonal, leader) & (found > i)
        low = where(agrees & (diagonal < low), diagonal, low)
        high = where(agrees & (diagonal > high), diagonal, high)
        agreeing += convert(agrees, np.int32)
    store(diagonals, at, low + high >> 1)
    store(votes, at, agreeing)


@inline_no_refcount
def _agree(a: Any, b: Any) -> Any:
    return (a - b <= _DRIFT) & (b - a <= _DRIFT)


@inline_no_refcount
def mark_anchors(
    read: np.ndarray, start: int, stop: int, place_of: np.ndarray, on: bool
) -> None:
    """Note where each 8-mer of a piece begins, or forget it."""
    word = run = 0
    for end in range(np.uint64(start), np.uint64(stop)):
        word = (word << 2 | read[end] & 3) & 4**ANCHOR - 1
        run = run + 1 if read[end] < AMBIGUOUS else 0
        if run >= ANCHOR:
            place_of[anchor_key(word)] = np.int64(end) + 1 - ANCHOR if on else -1


@inline_no_refcount
def anchor_key(word: int) -> np.uint16:
    """Swap an 8-mer's bytes, so that a packed one is a key as it lies in memory."""
    return np.uint16(word >> 8 | word << 8)


@inline_no_refcount
def _fill_planes(
    codes: np.ndarray,
    gene: tuple[int, int],
    start: int,
    rows: int,
    window: np.ndarray,
    planes: np.ndarray,
    lane: int,
) -> None:
    """Mark where a gene, from ``start`` on, matches each code, and where it is unknown."""
    for stretch in range((rows - 1) // _STRIDE + 2):
        at = start + stretch * _STRIDE
        if gene[0] <= at <= gene[1] - _BAND:
            bases = load(codes, at, _BAND)
        else:
            store(window, 0, filled(AMBIGUOUS, np.uint8, _BAND))
            for place in range(max(at, gene[0]), min(at + _BAND, gene[1])):
                window[np.uint64(place - at)] = codes[np.uint64(place)]
            bases = load(window, 0, _BAND)
        wild = bits_of(bases == AMBIGUOUS)
        for code in range(AMBIGUOUS):
            planes[stretch, code, lane] = bits_of(bases == code) | wild
        planes[stretch, AMBIGUOUS, lane] = ~np.uint64(0)
        planes[stretch, _WILD, lane] = wild


@inline_no_refcount
def _fill_band(bases: np.ndarray, planes: np.ndarray, trace: np.ndarray) -> Any:
    """Run the recurrence, and return the diagonal at which each best alignment ends.

    At base i, bit b of a word stands for the planes' base i + b. The band moves along
    the reference as it goes down the read (Hyyro 2003), and it may start anywhere.
    The trace gets the two low bits that each cell of the pileup would have, and where
    a GAP is best reached by an insertion.
    """
    rises = falls = filled(0, np.uint64, GROUP)
    for stretch in range((len(bases) - 1) // _STRIDE + 1):
        for shift in range(min(_STRIDE, len(bases) - stretch * _STRIDE)):
            i = np.uint64(stretch * _STRIDE + shift)
            code = np.int64(min(bases[i], AMBIGUOUS))
            equal = _band(planes, stretch, code, shift)
            wild = _band(planes, stretch, _WILD - (code == AMBIGUOUS), shift)
            level = ((equal & rises) + rises ^ rises) | equal | falls
            at = np.int64(i) * 3 * GROUP
            store(trace, at, equal)
            store(trace, at + GROUP, level & ~equal | wild)
            store(trace, at + 2 * GROUP, falls)
            up, down = falls | ~(level | rises), level & rises
            rises, falls = down | ~(level >> 1 | up), level >> 1 & up
    cost = least = ends = filled(0, np.int64, GROUP)
    for bit in range(_BAND - 1):
        cost += convert((rises >> bit & 1) - (falls >> bit & 1), np.int64)
        ends = where(cost > least, ends, bit + 1)
        least = where(cost > least, least, cost)
    return convert(ends, np.uint64)


@inline_no_refcount
def _band(planes: np.ndarray, stretch: int, plane: int, shift: int) -> Any:
    early = load(planes, (stretch, plane, 0), GROUP)
    return early >> shift | load(planes, (stretch + 1, plane, 0), GROUP) << _STRIDE - shift


@inline_no_refcount
def _trace_back(
    rows: int, bit: Any, trace: np.ndarray, pileup: np.ndarray, top: int, first: int
) -> None:
    for i in range(rows - 1, -1, -1):
        at = i * 3 * GROUP
        low, high = load(trace, at, GROUP), load(trace, at + GROUP, GROUP)
        cell = convert(low >> bit & 1 | (high >> bit & 1) << 1, np.uint8)
        if bits_of(cell == GAP):
            # Bit 0 is never a deletion, and bit 63 never an insertion.
            deletions = high & ~(low | load(trace, at + 2 * GROUP, GROUP) | 1)
            before = bit
            while bits_of(deletions >> bit & 1 != 0):
                bit -= deletions >> bit & 1
            skipped = convert(before - bit, np.uint8)
            cell = convert(low >> bit & 1 | (high >> bit & 1) << 1, np.uint8)
            cell |= where(skipped < 31, skipped, 31) << 2
            bit += (high & ~low) >> bit & 1
        store(pileup, (top + i, first), cell)


@inline_no_refcount
def _sum_columns(rows: int, work: Workspace) -> None:
    """Count edits and known bases, and find the best stretch: +1 a match, -2 an edit.

    No sum can pass the read's length.
    """
    edits = known = run = match = filled(0, np.int16, MOST_ALIGNED)
    pileup = work.pileup
    for i in range(rows):
        cell = convert(load(pileup, (i, 0), MOST_ALIGNED), np.int16)
        cost = (~cell & 1) + (cell >> 2)
        edits, known = edits + cost, known + convert(cell & 3 != UNKNOWN, np.int16)
        run = run + convert(cell & 3 == SAME, np.int16) - cost - cost
        run = where(run > 0, run, 0)
        match = where(run > match, run, match)
    store(work.edits, 0, edits)
    store(work.known, 0, known)
    store(work.match, 0, match)
