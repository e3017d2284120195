"""Align a read to many references at once, by the fewest edits.

The read is cut into pieces, at runs of N (which join mates) and to a bounded
length. Shared 8-mers place each piece on each reference, and Myers's bit-parallel
recurrence then aligns it within a band of 64 diagonals, with a reference in each
vector lane. An ambiguous base, or none, matches anything and counts as unknown.

The result is a *pileup*: a row for each base of the read and a column for each
reference, each cell one byte.

    bits 7 to 3   bases of the reference that are skipped after this one
    bits 2 to 0   the reference's base (0 to 3), UNKNOWN or GAP
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    convert,
    filled,
    leading_zeros,
    load,
    store,
    where,
)
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, GAP, Sequences
from q2_otukernel.core.taxonomy.reference import Reference

UNKNOWN = AMBIGUOUS
MOST_ALIGNED = 64  # the references in a pileup: a bit each in one word
GROUP = 16  # references aligned together

_BAND = 64  # diagonals: a bit each in one word
_LONGEST_PIECE = 512  # short enough that its gaps seldom lead out of the band
JOINT = 5  # this many Ns in a row may stand for any number of bases
ANCHOR = 8  # the length of the shared words that place a piece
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
    anchors: np.ndarray
    diagonals: np.ndarray
    votes: np.ndarray
    window: np.ndarray
    trace: np.ndarray

    @classmethod
    def of(cls, reads: Sequences, reference: Reference) -> "Workspace":
        longest = int(reads.lengths.max(initial=0))
        pieces = longest // JOINT + 2
        return cls(
            pileup=aligned_zeros((longest, MOST_ALIGNED), np.uint8),
            edits=np.zeros(MOST_ALIGNED, np.int32),
            known=np.zeros(MOST_ALIGNED, np.int32),
            match=np.zeros(MOST_ALIGNED, np.int32),
            cuts=np.zeros(pieces + 1, np.int64),
            place_of=np.full(4**ANCHOR, -1, np.int16),
            anchors=np.zeros(np.diff(reference.offsets).max() // 4 + 2, np.int64),
            diagonals=np.zeros((pieces, MOST_ALIGNED), np.int64),
            votes=np.zeros((pieces, MOST_ALIGNED), np.int64),
            window=np.zeros((_LONGEST_PIECE + _BAND, GROUP), np.uint8),
            trace=aligned_zeros((_LONGEST_PIECE, 5, GROUP), np.uint64),
        )


def best_alignments(
    reads: Sequences, reference: Reference, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each read's best match score and identity, over its row of ``members``."""
    edits, known, match = sums = np.zeros((3, *members.shape), np.int32)
    work = Workspace.of(reads, reference)
    _align_all(reads.codes, reads.offsets, Target.of(reference), members, work, sums)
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
    work: Workspace,
    sums: np.ndarray,
) -> None:
    for i in range(len(members)):
        align(codes[offsets[i] : offsets[i + 1]], target, members[i], work)
        for j in range(members.shape[1]):
            sums[0, i, j], sums[1, i, j] = work.edits[j], work.known[j]
            sums[2, i, j] = work.match[j]


@njit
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
    for piece in range(pieces):
        bases = read[cuts[piece] : cuts[piece + 1]]
        for first in range(0, len(members), GROUP):
            for lane, member in enumerate(members[first : first + GROUP]):
                start = cuts[piece] + diagonals[piece, first + lane] - _BAND // 2
                own = target.codes[target.offsets[member] : target.offsets[member + 1]]
                _fill_window(own, start, len(bases) + _BAND, work.window, lane)
            ends = _fill_band(bases, work.window, work.trace)
            _trace_back(bases, ends, work.trace, work.pileup[cuts[piece] :], first)
    _sum_columns(read, work)


@inline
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


@inline
def _place(
    read: np.ndarray, piece: int, target: Target, members: np.ndarray, work: Workspace
) -> None:
    """Find the diagonal that most of a piece's anchors agree on, in each reference."""
    place_of, anchors, packed = work.place_of, work.anchors, target.packed
    start, stop = work.cuts[piece], work.cuts[piece + 1]
    mark_anchors(read, start, stop, place_of, True)
    for column, member in enumerate(members):
        origin, end = target.offsets[member], target.offsets[member + 1]
        found = 0
        # Every fourth 8-mer of the reference is two of its packed bytes.
        for byte in range(np.uint64((origin + 3) // 4), np.uint64(max(end // 4 - 1, 0))):
            word = np.uint16(packed[byte] * 256 + packed[byte + np.uint64(1)])
            place = place_of[word]
            anchors[np.uint64(found)] = 4 * np.int64(byte) - origin - place
            found += place >= 0
        leader = lead = 0  # Boyer and Moore's majority vote
        for diagonal in anchors[:found]:
            if lead == 0:
                leader = diagonal
            lead += 1 if abs(diagonal - leader) <= _DRIFT else -1
        low, high, agreeing = leader, leader, 0
        for diagonal in anchors[:found]:
            if abs(diagonal - leader) <= _DRIFT:
                low, high = min(low, diagonal), max(high, diagonal)
                agreeing += 1
        work.diagonals[piece, column] = (low + high) // 2
        work.votes[piece, column] = agreeing
    mark_anchors(read, start, stop, place_of, False)


@inline
def mark_anchors(
    read: np.ndarray, start: int, stop: int, place_of: np.ndarray, on: bool
) -> None:
    """Note where each 8-mer of a piece begins, or forget it."""
    word = run = 0
    for end in range(start, stop):
        word = (word << 2 | read[end] & 3) & 4**ANCHOR - 1
        run = run + 1 if read[end] < AMBIGUOUS else 0
        if run >= ANCHOR:
            place_of[word] = end + 1 - ANCHOR if on else -1


@inline
def _fill_window(
    sequence: np.ndarray, start: int, length: int, window: np.ndarray, lane: int
) -> None:
    low = min(max(-start, 0), length)
    high = max(min(len(sequence) - start, length), low)
    for row in range(low):
        window[row, lane] = UNKNOWN
    for row, code in enumerate(sequence[start + low :][: high - low]):
        window[np.uint64(low + row), np.uint64(lane)] = code
    for row in range(high, length):
        window[row, lane] = UNKNOWN


@inline
def _fill_band(bases: np.ndarray, window: np.ndarray, trace: np.ndarray) -> object:
    """Run the recurrence, and return the diagonal at which each best alignment ends.

    At base i, bit b of a word stands for ``window[i + b]``. The band moves along the
    reference as it goes down the read (Hyyro 2003), and it may start anywhere.
    """
    zero = filled(0, np.uint64, GROUP)
    low = high = wild = rises = falls = zero
    for i in range(1 - _BAND, len(bases)):
        entering = convert(load(window, (i + _BAND - 1, 0), GROUP), np.uint64)
        low = low >> 1 | entering << 63
        high = high >> 1 | entering >> 1 << 63
        wild = wild >> 1 | entering >> 2 << 63
        if i < 0:
            continue
        code = np.int64(bases[i])
        equal = ~(low ^ -(code & 1) | high ^ -(code >> 1 & 1)) | wild | -(code >> 2)
        level = ((equal & rises) + rises ^ rises) | equal | falls
        store(trace, (i, 0, 0), equal | ~level)  # a match or a substitution is best
        store(trace, (i, 1, 0), falls)  # an insertion is
        store(trace, (i, 2, 0), low)
        store(trace, (i, 3, 0), high)
        store(trace, (i, 4, 0), wild)
        up, down = falls | ~(level | rises), level & rises
        rises, falls = down | ~(level >> 1 | up), level >> 1 & up
    cost = least = zero + _BAND
    ends = zero
    for bit in range(_BAND - 1):
        cost = cost + (rises >> bit & 1) - (falls >> bit & 1)
        ends = where(cost > least, ends, bit + 1)
        least = where(cost > least, least, cost)
    return ends


@inline
def _trace_back(
    bases: np.ndarray, bit: np.ndarray, trace: np.ndarray, pileup: np.ndarray, first: int
) -> None:
    for i in range(len(bases) - 1, -1, -1):
        straight = load(trace, (i, 0, 0), GROUP)
        # Bit 0 always has one of the two moves, and bit 63 is never an insertion.
        skipped = leading_zeros((straight | load(trace, (i, 1, 0), GROUP)) << (bit ^ 63))
        bit = bit - skipped
        low, high = load(trace, (i, 2, 0), GROUP), load(trace, (i, 3, 0), GROUP)
        base = (low >> bit & 1) | (high >> bit & 1) << 1
        known = (load(trace, (i, 4, 0), GROUP) >> bit & 1 | bases[i] >> 2) == 0
        inserted = ~straight >> bit & 1
        symbol = where(inserted == 0, where(known, base, UNKNOWN), GAP)
        store(pileup, (i, first), symbol | where(skipped < 31, skipped, 31) << 3)
        bit = bit + inserted


@inline
def _sum_columns(read: np.ndarray, work: Workspace) -> None:
    """Count edits and known bases, and find the best stretch: +1 a match, -2 an edit."""
    edits = known = run = match = filled(0, np.int32, MOST_ALIGNED)
    for i in range(len(read)):
        cell = convert(load(work.pileup, (i, 0), MOST_ALIGNED), np.int32)
        seen = cell & 7 != UNKNOWN
        same = convert(seen & (cell & 7 == read[i]), np.int32)
        cost = convert(seen, np.int32) - same + (cell >> 3)
        edits, known = edits + cost, known + convert(seen, np.int32)
        run = run + same - cost * 2
        run = where(run > 0, run, 0)
        match = where(run > match, run, match)
    store(work.edits, 0, edits)
    store(work.known, 0, known)
    store(work.match, 0, match)
