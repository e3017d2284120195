"""The feature map Phi, which counts each word in each sequence, stored as runs.

Words are numbered in order of first appearance. Marker genes are alike, so a
sequence's words then mostly have consecutive numbers, and its row of Phi is a
few *runs*. Running sums make a run cost the same whatever its length:

    word numbers   0 1 2 3 4 5 6 7 8 9
    sequence a     [-----------]
    sequence b     [---]     [-] [---]

Runs are grouped by *page*, a stretch of numbers whose sums stay in cache, and
within a page they are in order of sequence.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import mix, trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.panels import get_row, set_row, zero_row
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import NO_WORD, words_at
from q2_otukernel.core.threads import spans

UNPAIRED = -1

_LETTERS_AT_ONCE = 2_000_000


class Runs(NamedTuple):
    """Run r of page p, for ``pages[p] <= r < pages[p + 1]``, holds the word numbers
    from ``p * size + start[r]`` up to, but without, ``p * size + stop[r]``.
    """

    size: int
    pages: np.ndarray
    sequence: np.ndarray
    start: np.ndarray
    stop: np.ndarray


@dataclass(frozen=True, eq=False)
class NumberedWords:
    """Sequence i reads ``distinct[numbers[offsets[i]:offsets[i + 1]]]``."""

    distinct: np.ndarray
    numbers: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sequences: Sequences, k: int, gap: int = UNPAIRED) -> "NumberedWords":
        """Number the k-mers or, given a gap, the pairs of k-mers that far apart."""
        letters = len(sequences.letters)
        most = min(letters, 4 ** (k if gap == UNPAIRED else 2 * k))
        slots = np.zeros(1 << (most + most // 4).bit_length(), np.int32)
        distinct = np.empty(most, np.int64)
        numbers = np.empty(letters, np.int32)
        offsets = np.zeros(len(sequences) + 1, np.int64)
        found = np.empty(sequences.lengths.max(initial=1), np.int64)
        count, codes, table = 0, sequences.codes, (slots, distinct)
        for start, stop in spans(len(sequences), _LETTERS_AT_ONCE // len(found) + 1):
            bounds = sequences.offsets[start : stop + 1]
            ends = offsets[start : stop + 1]
            count = _number(codes, bounds, k, gap, found, *table, count, numbers, ends)
        return cls(distinct[:count], numbers[: offsets[-1]], offsets)

    def runs(self, largest_page: int) -> Runs:
        """``largest_page`` is a power of two, of at most 2**15."""
        size = min(largest_page, 1 << len(self.distinct).bit_length())
        # A counting sort: one pass sizes the pages, and the next fills them.
        sizes = np.zeros(-(-len(self.distinct) // size) + 1, np.int64)
        _list_runs(self.numbers, self.offsets, _empty_runs(size, sizes[1:], 0))
        pages = np.cumsum(sizes)
        runs = _empty_runs(size, pages.copy(), pages[-1])
        _list_runs(self.numbers, self.offsets, runs)
        return runs._replace(pages=pages)


def _empty_runs(size: int, pages: np.ndarray, count: int) -> Runs:
    kinds = np.int32, np.uint16, np.uint16
    return Runs(size, pages, *(np.empty(count, kind) for kind in kinds))


@njit
def _number(
    codes: np.ndarray,
    bounds: np.ndarray,
    k: int,
    gap: int,
    found: np.ndarray,
    slots: np.ndarray,
    distinct: np.ndarray,
    count: int,
    numbers: np.ndarray,
    ends: np.ndarray,
) -> int:
    """``slots`` is an open hash table of word numbers plus one, never full."""
    lag = 0 if gap == UNPAIRED else k + gap
    mask = len(slots) - 1
    end = ends[0]
    for i in range(len(bounds) - 1):
        number = -1
        for position in range(words_at(codes[bounds[i] : bounds[i + 1]], k, found) - lag):
            word, second = found[position], found[position + lag]
            if word == NO_WORD or second == NO_WORD:
                continue
            if lag:
                word = word << 2 * k | second
            number += 1
            # Most words continue a run, and need no look-up.
            if number == count or distinct[number] != word:
                slot = np.int64(mix(word)) & mask
                while slots[slot] and distinct[slots[slot] - 1] != word:
                    slot = (slot + 1) & mask
                if not slots[slot]:
                    distinct[count] = word
                    count += 1
                    slots[slot] = count
                number = slots[slot] - 1
            numbers[end] = number
            end += 1
        ends[i + 1] = end
    return count


@njit
def _list_runs(numbers: np.ndarray, offsets: np.ndarray, runs: Runs) -> None:
    """Advance ``runs.pages`` past each run, and write the run if there is room."""
    shift, mask = trailing_zeros(runs.size), runs.size - 1
    for i in range(len(offsets) - 1):
        first = offsets[i]
        for end in range(first + 1, offsets[i + 1] + 1):
            following = numbers[end - 1] + 1
            if end < offsets[i + 1] and numbers[end] == following and following & mask:
                continue
            page, start = numbers[first] >> shift, numbers[first] & mask
            run = runs.pages[page]
            runs.pages[page] += 1
            if len(runs.sequence):
                runs.sequence[run] = i
                runs.start[run] = start
                runs.stop[run] = start + end - first
            first = end


@njit
def to_word_rows(
    runs: Runs,
    row_of: np.ndarray,
    panel: np.ndarray,
    used: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write ``Phi' panel`` into a panel of zeros, in which word u has row ``row_of[u]``."""
    for page in range(len(runs.pages) - 1):
        if to_words(runs, page, panel, used, sums):
            for u in range(min(runs.size, len(row_of) - page * runs.size)):
                set_row(out, row_of[page * runs.size + u], get_row(sums, u))


@njit
def from_word_rows(
    runs: Runs, row_of: np.ndarray, panel: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Add ``Phi panel`` to ``out``, where word u has row ``row_of[u]`` of the panel."""
    for page in range(len(runs.pages) - 1):
        for u in range(min(runs.size, len(row_of) - page * runs.size)):
            set_row(sums, u, get_row(panel, row_of[page * runs.size + u]))
        to_sequences(runs, page, sums, out)


@inline_no_refcount
def to_words(
    runs: Runs, page: int, panel: np.ndarray, used: np.ndarray, sums: np.ndarray
) -> bool:
    """Set ``sums``, a panel of ``runs.size + 1`` rows, to one page of ``Phi' panel``.

    Only the ``used`` rows are not zero. If none has a word here, do nothing and say so.
    """
    first, end = runs.pages[page], _end(runs, page, len(panel))
    while first < end and not used[runs.sequence[first]]:
        first += 1
    if first == end:
        return False
    for word in range(runs.size + 1):
        set_row(sums, word, zero_row())
    for run in range(first, end):
        row, start, stop = runs.sequence[run], runs.start[run], runs.stop[run]
        if used[row]:
            value = get_row(panel, row)
            set_row(sums, start, get_row(sums, start) + value)
            set_row(sums, stop, get_row(sums, stop) - value)
    total = zero_row()
    for word in range(runs.size):
        total += get_row(sums, word)
        set_row(sums, word, total)
    return True


@inline_no_refcount
def to_sequences(runs: Runs, page: int, sums: np.ndarray, out: np.ndarray) -> None:
    """Add one page of ``Phi sums`` to as many rows as ``out`` has; overwrite ``sums``."""
    total = zero_row()
    for word in range(runs.size + 1):
        value = get_row(sums, word)
        set_row(sums, word, total)
        total += value
    for run in range(runs.pages[page], _end(runs, page, len(out))):
        row = runs.sequence[run]
        value = get_row(sums, runs.stop[run]) - get_row(sums, runs.start[run])
        set_row(out, row, get_row(out, row) + value)


@inline_no_refcount
def _end(runs: Runs, page: int, sequences: int) -> int:
    """Return where a page's runs of the first so many sequences end."""
    low, high = runs.pages[page], runs.pages[page + 1]
    while low < high:
        middle = (low + high) // 2
        if runs.sequence[middle] < sequences:
            low = middle + 1
        else:
            high = middle
    return low
