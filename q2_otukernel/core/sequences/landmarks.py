"""Where reads lie on their gene, judged by the words that they share.

A frame is one set of coordinates. It grows from one read: any other that shares words
with the frame is placed by them, and gives coordinates to its own new words. Reads of
another marker, or of a region that overlaps nothing, start a frame of their own.

Indels make coordinates rough. ``overhangs`` is the exact measure: it carries the edge of
some reads over to others by way of the shared word that is nearest to that edge.

    an edge's read          |TACGGAGGATCCGAGCGTTATCC...
    another read     GCCGCGGTAATACGTAGGATCCGAGCGTTATCC...
                     <--------><--->^ the nearest shared word
                      overhang  distance
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.sequences.kmers import NO_WORD, words_at

START, END = SIDES = 0, 1
NO_FRAME = -1
# The distance of a read that shares no word with an edge's reads.
UNPLACED = 1 << 30

# Long enough that few words are shared by chance, even among a million.
WORD = 16
_LEAST_SHARED = 4
_REACH = 2 * WORD
# So many of the nearest words decide an overhang, lest one odd read's word do so.
_VOTING_WORDS = 15
# Bounds the time, for input in which few sequences are related.
_MOST_FRAMES = 64
# Two coordinates are one edge if this fraction of the reads at the rarer one have nearly
# the outermost bases that are usual at the other. One read in 27,000 has them by chance.
_OUTERMOST, _MOST_UNLIKE, _LEAST_ALIKE = 12, 2, 0.25
# Only coordinates that have this fraction of the reads are compared.
_LEAST_AT_AN_EDGE = 0.01
# The lengths of indel that matter to an edge. That of V3 has up to 27 bases.
_INDELS = range(3, 49)
# Two frames are of one region if reads of each agree in this fraction of so many outermost
# bases. Reads of different regions agree in about 0.28.
_COMPARED, _AGREEING_IN_A_REGION = 32, 0.5


class Words(NamedTuple):
    """The word that starts at each letter, as a number below ``distinct``, or NO_WORD."""

    numbers: np.ndarray
    offsets: np.ndarray
    distinct: int


def inward_texts(
    sequences: Sequences, side: int, rows: np.ndarray | slice = slice(None)
) -> list[bytes]:
    """Return the reads' letters from this side on."""
    texts = sequences.texts(rows)
    return texts if side == START else [text[::-1] for text in texts]


def numbered_words(sequences: Sequences) -> Words:
    """Number the words, less repeats of one or two letters, which mark no place."""
    numbers = np.full(len(sequences.letters), NO_WORD, np.int32)
    distinct = _number_words(sequences.codes, sequences.offsets, numbers)
    return Words(numbers, sequences.offsets, distinct)


@njit
def _number_words(codes: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> int:
    """Relatives share runs of words, so the word after the last one is tried first.

    That finds most without a look at the hash table, several times as fast as pandas.
    """
    table = np.full(1 << 12, NO_WORD, np.int32)
    known, distinct = np.full(len(codes) + 1, NO_WORD, np.int32), 0
    own = np.empty(_longest(offsets), np.int64)
    for read in range(len(offsets) - 1):
        start, number = offsets[read], NO_WORD
        count = words_at(codes[start : offsets[read + 1]], np.int64(WORD), own)
        while 2 * (distinct + count) > len(table):
            table = np.full(4 * len(table), NO_WORD, np.int32)
            for each in range(distinct):
                table[_slot(table, known, known[each])] = each
        for at in range(count):
            if own[at] == NO_WORD or own[at] >> 4 == own[at] & (1 << 2 * WORD - 4) - 1:
                continue
            word, number = np.int32(own[at]), number + 1
            if known[number] != word:
                slot = _slot(table, known, word)
                if table[slot] == NO_WORD:
                    table[slot], known[distinct] = distinct, word
                    distinct += 1
                number = table[slot]
            numbers[start + at] = number
    return distinct


@inline
def _longest(offsets: np.ndarray) -> int:
    longest = 0
    for read in range(len(offsets) - 1):
        longest = max(longest, offsets[read + 1] - offsets[read])
    return longest


@inline_no_refcount
def _slot(table: np.ndarray, known: np.ndarray, word: np.int32) -> np.int64:
    """Return where a word's number is in a hash table, or where it would go."""
    slot = np.int64(mix(word)) & len(table) - 1
    while table[slot] != NO_WORD and known[table[slot]] != word:
        slot = slot + 1 & len(table) - 1
    return slot


@njit
def frames_of(words: Words, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each read's frame, and the coordinates of its two edges.

    Reads start frames in this ``order``. The end's coordinate is negated, so that on
    either side a higher number is further inside the gene.
    """
    frames = np.full(len(order), NO_FRAME)
    edges = np.zeros((len(order), 2), np.int64)
    owners = np.full(words.distinct, NO_FRAME, np.int8)
    places = np.zeros(words.distinct, np.int32)
    shifts = np.empty(_longest(words.offsets), np.int64)
    for frame in range(_MOST_FRAMES):
        seeded = False
        # A word that is far from any known one may lie past an indel. It waits for a
        # second round, since another read may place it better.
        for reach in (_REACH, len(shifts)):
            done, growing = np.zeros(len(order), np.bool_), True
            while growing:
                growing = False
                for read in order:
                    if done[read] or NO_FRAME != frames[read] != frame:
                        continue
                    own = words.numbers[words.offsets[read] : words.offsets[read + 1]]
                    if not seeded:
                        shifts[:] = 0
                    elif _find_shifts(own, owners, places, frame, shifts) < _LEAST_SHARED:
                        continue
                    _fill_shifts(own, shifts, reach)
                    for at, word in enumerate(own):
                        new = word != NO_WORD and owners[word] != frame
                        if new and shifts[at] != UNPLACED:
                            owners[word], places[word] = frame, at + shifts[at]
                    edges[read, START] = shifts[0]
                    edges[read, END] = -(len(own) + shifts[len(own) - 1])
                    frames[read] = frame
                    done[read] = seeded = growing = True
    return frames, edges


@inline
def _find_shifts(
    own: np.ndarray, owners: np.ndarray, places: np.ndarray, frame: int, shifts: np.ndarray
) -> int:
    """Write coordinate less position where two words in a row agree on it; count those."""
    shared, previous = 0, UNPLACED
    for at, word in enumerate(own):
        shift = places[word] - at if word != NO_WORD and owners[word] == frame else UNPLACED
        shifts[at] = shift if shift == previous else UNPLACED
        shared += shifts[at] != UNPLACED
        previous = shift
    return shared


@inline
def _fill_shifts(own: np.ndarray, shifts: np.ndarray, reach: int) -> None:
    """Spread the shifts by up to ``reach`` positions; across Ns only as a last resort."""
    for across_ns in range(2 if reach >= len(own) else 1):
        for first, stop, step in ((0, len(own), 1), (len(own) - 1, -1, -1)):
            shift, left = UNPLACED, 0
            for at in range(first, stop, step):
                if shifts[at] != UNPLACED:
                    shift, left = shifts[at], reach
                elif left and (across_ns or own[at] != NO_WORD):
                    shifts[at], left = shift, left - 1
                else:
                    left = 0


def reconciled(edges: np.ndarray, frames: np.ndarray, sequences: Sequences) -> np.ndarray:
    """Give one coordinate to an edge that has two, by way of the reads' outermost bases.

    A read that stops soon after an indel may have no known word beyond it. Its edge is
    then off by the indel's length, as are those of all reads that it goes on to place.
    """
    edges, rows = edges.copy(), np.flatnonzero(frames != NO_FRAME)
    for side in SIDES:
        bases = outermost(sequences, rows, side, _OUTERMOST)
        labels = edges[rows, side] * _MOST_FRAMES + frames[rows]
        distinct, counts = np.unique(labels, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        settled: list[tuple[int, int, np.ndarray]] = []
        for label in distinct[order][counts[order] >= _LEAST_AT_AN_EDGE * len(rows)]:
            (place, frame), here = divmod(int(label), _MOST_FRAMES), labels == label
            for other_place, other_frame, usual in settled:
                near = frame == other_frame and abs(place - other_place) in _INDELS
                if near and _end_alike(bases[here], usual):
                    edges[rows[here], side] = other_place
                    break
            else:
                usual = np.array([np.bincount(each).argmax() for each in bases[here].T])
                settled.append((place, frame, usual))
    return edges


def outermost(sequences: Sequences, rows: np.ndarray, side: int, count: int) -> np.ndarray:
    """Return the first or last codes of some reads, none of which is shorter."""
    first = sequences.offsets[rows + side] - (count if side == END else 0)
    return sequences.codes[first[:, None] + np.arange(count)]


def of_one_region(frames: np.ndarray, frame: int, sequences: Sequences) -> np.ndarray:
    """Mark the frames whose reads start or end like those of this one.

    Short reads of distant taxa may share no word, and yet agree base by base at a primer.
    """
    rows = np.flatnonzero(frames != NO_FRAME)
    frames = frames[rows]
    alike, sizes = np.arange(frames.max() + 1) == frame, np.bincount(frames)
    for side in SIDES:
        bases = outermost(sequences, rows, side, _COMPARED)
        agreeing = sum(
            np.bincount(column[frames == frame], minlength=AMBIGUOUS + 1)[column]
            for column in bases.T
        )
        compared = _COMPARED * sizes[frame] * sizes
        alike |= np.bincount(frames, agreeing) > _AGREEING_IN_A_REGION * compared
    return alike


def _end_alike(bases: np.ndarray, usual: np.ndarray) -> bool:
    return np.mean((bases != usual).sum(axis=1) <= _MOST_UNLIKE) >= _LEAST_ALIKE


@njit
def overhangs(
    words: Words, marking: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each read passes the edge of the ``marking`` reads, and the distance.

    A word's distance from the edge is that in most of the marking reads that hold it.
    """
    marks = np.full(words.distinct, UNPLACED, np.int32)
    leads = np.zeros(words.distinct, np.int32)
    for read in marking:
        for at, word in enumerate(_inwards(words, read, side)):
            if word != NO_WORD:
                marks[word], leads[word] = _voted(marks[word], leads[word], at)

    beyond = np.zeros(len(words.offsets) - 1, np.int64)
    distances = np.full(len(beyond), UNPLACED)
    for read in range(len(beyond)):
        own = _inwards(words, read, side)
        shared, nearest = 0, UNPLACED
        for word in own:
            if word != NO_WORD and marks[word] != UNPLACED:
                shared, nearest = shared + 1, min(nearest, marks[word])
        if shared >= _LEAST_SHARED:
            distances[read], lead = nearest, 0
            for at, word in enumerate(own):
                if word != NO_WORD and marks[word] < nearest + _VOTING_WORDS:
                    beyond[read], lead = _voted(beyond[read], lead, at - marks[word])
    return beyond, distances


@inline
def _voted(leader: int, lead: int, vote: int) -> tuple[int, int]:
    """Take one step of Boyer and Moore's count, whose last leader has any majority."""
    if not lead:
        return vote, 1
    return leader, lead + (1 if vote == leader else -1)


@inline
def _inwards(words: Words, read: int, side: int) -> np.ndarray:
    """Return a read's words, from the one at this side on."""
    start, stop = words.offsets[read], words.offsets[read + 1]
    own = words.numbers[start : max(stop - WORD + 1, start)]
    return own[:: 1 if side == START else -1]
