"""Prove most pairs of undenoised reads close, without aligning them.

Such reads lie in crowds, a few edits apart. Each is aligned once, to one of its crowd, and
laid out in that pivot's columns. Two layouts then make an alignment of their own:

    pivot    A C G T T A C
    read 1   A C - T T A C
    read 2   A C - T T G C     they differ in one column, and share the deletion

Its differences take a few instructions to count. They are at least those of the best
alignment, whatever the pivots were, so the pivots change only the time.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros, bits_of, load, set_bits, summed
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.edits import Candidates, sure_limit
from q2_otukernel.core.neighbors.sieve import Hits
from q2_otukernel.core.neighbors.slices import PLANES
from q2_otukernel.core.neighbors.word_index import WordIndex, codes_of
from q2_otukernel.core.threads import map_blocks, spans

# A row with fewer candidates than this is quicker aligned with each.
LEAST_CROWD = 48

# A block of a layout is 256 columns: three planes of letters, and three of insertions.
_WORDS, _COLUMNS = 4, 256
_HALF = PLANES * _WORDS
_BLOCK = 2 * _HALF
# The code of a column with no letter, or no insertion.
_NOTHING = 7
_UNREACHED = -(1 << 20)


@typed_once
class Layouts(NamedTuple):
    """Row r has the words from ``starts[r]`` to ``starts[r + 1]``."""

    words: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    # The inserted letters that follow another, for which a layout has no room.
    spilled: np.ndarray


def lay_out(index: WordIndex, crowds: dict[int, np.ndarray], most: int) -> Layouts:
    """Take some rows with their candidates; align those by at most ``most`` edits."""
    lengths = index.packed.lengths
    pivots = np.full(len(lengths), -1)
    for row in sorted(crowds, key=lambda row: -len(crowds[row])):
        members = np.append(row, crowds[row])
        held = pivots[members]
        # A crowd that lies mostly in another takes its pivot, and so its columns.
        taken = np.sort(held[held >= 0])
        pivots[members[held < 0]] = (
            taken[len(taken) // 2] if 2 * len(taken) > len(held) else row
        )
    pivots = np.where(pivots < 0, np.arange(len(pivots)), pivots)
    blocks = np.maximum(lengths, lengths[pivots]) // _COLUMNS + 1
    starts = np.append(0, np.cumsum(blocks * _BLOCK))
    columns, spilled = np.zeros((2, len(lengths)), np.int64)
    layouts = Layouts(aligned_zeros((starts[-1],), np.uint64), starts, columns, spilled)
    map_blocks(
        lambda span: _fill(index, pivots, most, layouts, *span), spans(len(pivots), 2048)
    )
    return layouts


@njit
def _fill(
    index: WordIndex, pivots: np.ndarray, most: int, layouts: Layouts, first: int, stop: int
) -> None:
    # By edits, and by how far the pivot is ahead: the letters of the read that are used.
    reaches = np.full((most + 2, 2 * most + 5), _UNREACHED)
    codes = np.empty((2, index.packed.lengths[-1] + _COLUMNS + 1), np.uint8)
    for row in range(first, stop):
        read, pivot = codes_of(index, row), codes_of(index, pivots[row])
        room = (layouts.starts[row + 1] - layouts.starts[row]) // _BLOCK * _COLUMNS
        edits, shift = _reach_an_end(read, pivot, most, reaches)
        if edits > most or len(read) + shift > room:
            edits = shift = 0  # it keeps its own columns
        layouts.columns[row] = len(read) + shift
        codes[:, :room] = _NOTHING
        # Walk back. The letters after an edit lie ``shift`` columns on.
        end = len(read)
        while True:
            slot = most + 2 + shift
            changed, deleted = reaches[edits, slot] + 1, reaches[edits, slot - 1]
            inserted = reaches[edits, slot + 1] + 1
            start = max(changed, deleted, inserted) if edits else 0
            for place in range(start, end):
                codes[0, np.uint64(place + shift)] = read[np.uint64(place)]
            if not edits:
                break
            edits, end = edits - 1, start
            if start != changed and start == deleted:
                shift -= 1
            elif start != changed:
                # An insertion belongs to the next column, and the read may have none.
                column = start + shift
                is_last = column == layouts.columns[row]
                layouts.spilled[row] += is_last or codes[1, column] != _NOTHING
                codes[1, column], end, shift = read[start - 1], start - 1, shift + 1
            else:
                codes[0, start - 1 + shift], end = read[start - 1], start - 1
        for word in range(room // 64):
            at = layouts.starts[row] + word // _WORDS * _BLOCK + word % _WORDS
            for plane in range(2 * PLANES):
                bits = load(codes, (plane // PLANES, 64 * word), 64) & 1 << plane % PLANES
                layouts.words[at + plane * _WORDS] = bits_of(bits != 0)


@inline_no_refcount
def _reach_an_end(
    read: np.ndarray, pivot: np.ndarray, most: int, reaches: np.ndarray
) -> tuple[int, int]:
    """Return the edits and the diagonal with which either sequence first ends.

    This is Landau and Vishkin's method. The reaches of e edits are in row e + 1.
    """
    for edits in range(most + 1):
        for shift in range(-edits, edits + 1):
            slot, at = most + 2 + shift, 0
            if edits:
                at = max(reaches[edits, slot], reaches[edits, slot + 1]) + 1
                at = max(at, reaches[edits, slot - 1])
            end = min(len(read), len(pivot) - shift)
            while at < end and read[np.uint64(at)] == pivot[np.uint64(at + shift)]:
                at += 1
            reaches[edits + 1, slot] = at
            if at >= end:
                return edits, shift
    return most + 1, 0


@njit
def settle(
    layouts: Layouts,
    lengths: np.ndarray,
    cutoff: float,
    hits: Hits,
    candidates: Candidates,
    chosen: np.ndarray,
) -> int:
    """Give results to the pairs that layouts prove close; choose and count the rest."""
    words, starts, columns, spilled = layouts
    queries, partners, results = candidates
    ours = np.empty(lengths[-1] // 64 + 2 * _WORDS, np.uint64)
    pair = count = np.uint64(0)
    for q, query in enumerate(hits.queries):
        sure, width = sure_limit(lengths[query], cutoff), columns[query]
        blocks = (width + _COLUMNS - 1) // _COLUMNS
        for word in range(blocks * _WORDS):
            beyond = min(max(64 * word + 64 - width, 0), 64)
            ours[word] = np.uint64(-(beyond < 64)) >> np.uint64(beyond & 63)
        start, least, own = starts[query], max(blocks - 1, 0) * _COLUMNS, spilled[query]
        for _ in range(hits.counts[q]):
            partner, edits = np.uint32(partners[pair]), sure + 1
            if width and columns[partner] > least:
                # What the partner has past the query's columns is one overhang.
                edits = own + spilled[partner] + (columns[partner] > width)
                a, b, word = start, starts[partner], 0
                while word * 64 < width:
                    wanted = load(ours, word, _WORDS)
                    letters = _unequal(words, a, b) & wanted
                    inserted = _unequal(words, a + _HALF, b + _HALF) & wanted
                    edits += int(np.int64(summed(set_bits(letters) + set_bits(inserted))))
                    a, b, word = a + _BLOCK, b + _BLOCK, word + _WORDS
            queries[pair], results[pair], chosen[count] = query, 4 * edits + 2, pair
            pair, count = pair + np.uint64(1), count + np.uint64(edits > sure)
    return int(np.int64(count))


@inline_no_refcount
def _unequal(words: np.ndarray, a: int, b: int) -> Any:
    """Mark the columns in which any of three planes differ."""
    differ = load(words, a, _WORDS) ^ load(words, b, _WORDS)
    for at in range(_WORDS, _HALF, _WORDS):
        differ |= load(words, a + at, _WORDS) ^ load(words, b + at, _WORDS)
    return differ
