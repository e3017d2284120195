"""Lower bounds on the edits of the sieve's survivors, from each pair's own best cut.

The sieve cuts a query into words in one way for all partners, so two edits may hide in one
word. Here, from the end backwards, a word is taken if the partner lacks it and it overlaps
none that was taken. Each costs an edit, which shows most far survivors to be far.
With words of five letters, and two edits (x):

    query           . . . . . x . . x . . . . .
    the sieve's               [-------]           one word holds both
    taken                 [-------] [-------]     two

All 512 partners of a tile do this at once, with a bit each, and the sieve's counters add
up their words.

At a wide cutoff nearly every pair of long reads still passes, but only just. After any row
of the table, the words that are left give a floor to the edits to come. Little of the limit
then remains for the rows before, the band is narrow, and a far pair ends early. This is the
seed heuristic of A*PA (Groot Koerkamp and Ivanov 2024).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import below, trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    convert,
    filled,
    load,
    mask_of,
    set_bits,
    store,
    summed,
)
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.edits import (
    NO_FLOORS,
    STRIDE,
    Candidates,
    Floors,
    edit_limit,
)
from q2_otukernel.core.neighbors.hits import TILE, TILE_WORDS, Marks, list_marked
from q2_otukernel.core.neighbors.sieve import (
    LANES,
    LOW_BITS,
    add_eights,
    counter_bits,
    new_counter,
    start_counter,
)
from q2_otukernel.core.neighbors.word_index import WordIndex, end_margin, words_of

# With a lower limit on the differences, the band is narrow enough without floors.
LEAST_LIMIT = 24
# Fewer survivors than this in a tile are as quickly aligned.
_FEWEST_SURVIVORS = 24
# The pairs that a thread lists at a time, and their floors. These bound its memory.
_MOST_PAIRS, _MOST_FLOORS = 1 << 17, 1 << 23
# Words have 5 to 9 letters. So at most one of a group of positions in a row is taken, and
# at most seven in a stride, which the counter's low bits hold. The ring spans any word.
_GROUP, _RING = 4, 16
_LOW_MASK = (1 << LOW_BITS) - 1
# The partners whose counts become numbers together: the bits of a uint16.
_PART = 16


@typed_once
class _Space(NamedTuple):
    rows: np.ndarray  # where the sieve has the word at each position of the query
    taken: np.ndarray  # a ring of the latest positions: the partners that took its word
    first_longer: np.ndarray  # for each length, the first row that has more
    longer: np.ndarray  # marks the partners that are longer than the query
    counter: np.ndarray
    lows: np.ndarray  # the counter's low bits at the start of each stride
    totals: np.ndarray  # the floors of one part's partners, by stride


class Lister:
    """One thread's way from marks to lists of pairs.

    Short reads get their best cuts only with ``always_cut``, and no floors.
    """

    def __init__(self, index: WordIndex, cutoff: float, *, always_cut: bool) -> None:
        self._index, self._cutoff, self._always_cut = index, cutoff, always_cut
        lengths = index.packed.lengths
        strides = lengths[-1] // STRIDE + 2
        self._space = _Space(
            rows=np.empty(STRIDE * strides, np.int64),
            taken=aligned_zeros((_RING, LANES), np.uint8),
            first_longer=np.searchsorted(lengths, np.arange(lengths[-1] + 1), "right"),
            longer=np.empty(TILE_WORDS, np.uint64),
            counter=new_counter(),
            lows=aligned_zeros((strides, LOW_BITS, LANES), np.uint8),
            totals=np.empty((strides, _PART), np.int16),
        )
        self._lists = np.empty((3, _MOST_PAIRS), np.int32)

    def pairs(self, marks: Marks) -> Iterator[tuple[Candidates, Floors]]:
        """List the pairs that may be close, some at a time, in arrays that are reused."""
        if not len(marks.tiles):
            return
        index, cutoff, floors, room = self._index, self._cutoff, NO_FLOORS, _MOST_PAIRS
        shortest, longest = index.packed.lengths[marks.queries[[0, -1]]]
        if edit_limit.py_func(shortest, cutoff) >= LEAST_LIMIT:
            strides = -(-longest // STRIDE)
            room = min(room, _MOST_FLOORS // strides)
            floors = Floors(np.empty((room, strides), np.int16), -(-STRIDE // index.k))
        elif not self._always_cut:
            queries = np.repeat(marks.queries, marks.counts())
            yield Candidates(queries, marks.partners(), np.empty_like(queries)), floors
            return
        entry, out = 0, Candidates(*self._lists[:, :room])
        while entry < len(marks.tiles):
            entry, count = _list(index, cutoff, marks, entry, self._space, out, floors)
            yield Candidates(*self._lists[:, :count]), floors


@njit
def _list(
    index: WordIndex,
    cutoff: float,
    marks: Marks,
    entry: int,
    space: _Space,
    out: Candidates,
    floors: Floors,
) -> tuple[int, int]:
    """List pairs from an ``entry`` on, while they fit; return the next, and their count."""
    lengths, row_bytes, rows = index.packed.lengths, index.sieve.stride, space.rows
    empty_row = len(index.sieve.grades)
    # A count that began as a constant would have list_marked compiled again.
    count, last_query, words = int(np.int64(0)), -1, 0
    while entry < len(marks.tiles) and count + TILE <= len(out.partners):
        query = int(np.int64(marks.queries[entry]))
        survivors = summed(set_bits(load(marks.masks, (entry, 0), TILE_WORDS)))
        if len(floors.edits) or survivors >= _FEWEST_SURVIVORS:
            if query != last_query:
                last_query, words = query, len(words_of(index, query, index.k, rows))
                for place in range(words + _GROUP):
                    is_word = place < words and rows[place] >= 0
                    rows[place] = row_bytes * (rows[place] if is_word else empty_row)
            for word in range(TILE_WORDS):
                first = TILE * marks.tiles[entry] + 64 * word
                space.longer[word] = ~below(space.first_longer[lengths[query]] - first)
            # The table has paid for an overhang in its first row, so no floor may count it.
            limit = edit_limit(lengths[query], cutoff)
            margin = limit if len(floors.edits) else end_margin(limit, index.k)
            _drop_far(index, marks, entry, words, limit, margin, space)
            if len(floors.edits):
                _write_floors(marks, entry, words, space, floors, count)
        before, count = count, list_marked(marks, entry, out.partners, count)
        for pair in range(np.uint64(before), np.uint64(count)):
            out.queries[pair] = query
        entry += 1
    return entry, count


@inline_no_refcount
def _drop_far(
    index: WordIndex,
    marks: Marks,
    entry: int,
    words: int,
    limit: int,
    margin: int,
    space: _Space,
) -> None:
    """Unmark the partners that take more than ``limit`` of the query's words.

    Within the ``margin`` of its ends, only the longer partners take any.
    """
    rows, taken, lows = space.rows, space.taken, space.lows
    at, bits = LANES * marks.tiles[entry], counter_bits(limit)
    none = far = overlapped = filled(0, np.uint8, LANES)
    longer, masks = space.longer.view(np.uint8), marks.masks.view(np.uint8)
    for place in range(_RING):
        store(taken, (place, 0), none)
    ones, twos, fours = start_counter(space.counter, bits, limit)
    for stride in range(-(-words // STRIDE), -1, -1):
        top, eights = STRIDE * stride, none
        last_group = (min(top + STRIDE, words) - 1) & -_GROUP
        for group in range(last_group, top - 1, -_GROUP):
            any_word = none
            for step in range(_GROUP):
                start = group + _GROUP - 1 - step
                word = load(index.sieve.misses, rows[np.uint64(start)] + at, LANES)
                if not margin <= start < words - margin:
                    word &= load(longer, 0, LANES)
                word &= ~overlapped
                store(taken, (start & (_RING - 1), 0), word)
                # The next word, one letter earlier, is clear of one taken k - 1 on.
                cleared = (start + index.k - 1) & (_RING - 1)
                overlapped ^= word ^ load(taken, (cleared, 0), LANES)
                any_word |= word
            ones, any_word = ones ^ any_word, ones & any_word
            twos, any_word = twos ^ any_word, twos & any_word
            fours, eights = fours ^ any_word, eights | (fours & any_word)
        far |= add_eights(space.counter, bits, eights)
        store(lows, (stride, 0, 0), ones)
        store(lows, (stride, 1, 0), twos)
        store(lows, (stride, 2, 0), fours)
    store(masks, (entry, 0), load(masks, (entry, 0), LANES) & ~far)


@inline_no_refcount
def _write_floors(
    marks: Marks, entry: int, words: int, space: _Space, floors: Floors, pair: int
) -> None:
    """Turn the counts into numbers, a part at a time, for the pairs from one on.

    Only the low bits were kept, so a stride's words are their rise, modulo eight.
    """
    lows, masks = space.lows.view(np.uint16), marks.masks.view(np.uint16)
    last = -(-words // STRIDE)
    for part in range(TILE // _PART):
        marked = np.uint64(masks[entry, part])
        total = before = filled(0, np.int16, _PART)
        for stride in range(last if marked else -1, -1, -1):
            low = filled(0, np.int16, _PART)
            for bit in range(LOW_BITS):
                low += convert(mask_of(lows[np.uint64(stride), bit, part]), np.int16) << bit
            # The last stride has no words: its bits are those that the counter began with.
            rise = (low - before) & (_LOW_MASK if stride < last else 0)
            total, before = total + rise, low
            store(space.totals, (stride, 0), total)
        while marked:
            for stride in range(floors.edits.shape[1]):
                place = np.uint64(min(stride, last)), trailing_zeros(marked)
                floors.edits[np.uint64(pair), stride] = space.totals[place]
            marked, pair = marked & (marked - np.uint64(1)), pair + 1
