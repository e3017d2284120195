"""Multiply by the kernel of one mismatch, through a list of each k-mer's near words.

Only words within two bases of each other have a weight, and a k-mer has few of those
however many sequences there are. They are found by the pigeonhole principle: deal the
positions to four pieces, and two such words agree in at least two whole pieces.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount, trailing_zeros
from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels.hamming import WIDTH, distances_from
from q2_otukernel.core.kernels.words import Runs, from_word_rows, to_word_rows
from q2_otukernel.core.lanes import bits_of
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.panels import LANES, Scratch, get_row, new_panel, set_row
from q2_otukernel.core.threads import map_blocks, spans, thread_count

MOST_MISMATCHES = 1

_REACH = 2 * MOST_MISMATCHES
_PIECES = np.array([0x03030303 << 2 * piece for piece in range(4)], np.int64)
_PAIRS = np.array(list(combinations(range(len(_PIECES)), 2)))
_MOST_NEAR = 1 + 15 * 3 + 105 * 9  # a word of 15 bases, with none, one or two changed
_WORDS_AT_ONCE = 4096
_BYTES_A_PAIR = 5


class _Buckets(NamedTuple):
    """A row for each pair of pieces, with the words in order of their bases there.

    Word u agrees in those with ``words[row, starts[row, u]:stops[row, u]]``.
    """

    words: np.ndarray
    numbers: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, words: np.ndarray) -> "_Buckets":
        def row(pair: np.ndarray) -> list[np.ndarray]:
            keys = words & _PIECES[pair].sum()
            _, bucket, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            order, stops = np.argsort(bucket, kind="stable"), np.cumsum(sizes)[bucket]
            return [np.pad(words[order], (0, WIDTH)), order, stops - sizes[bucket], stops]

        fields = zip(*map_blocks(row, list(_PAIRS)), strict=True)
        return cls(*(np.array(rows, np.int32) for rows in fields))


class NearWords:
    """Each of some distinct k-mers' near words, and their distances, as sparse rows."""

    def __init__(self, distinct: np.ndarray) -> None:
        # In alphabetical order, one word's near words lie beside those of the next.
        words, self._row_of = np.unique(distinct.astype(np.int32), return_inverse=True)
        buckets = _Buckets.of(words)

        def listed(rows: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            ends, room = np.zeros(len(rows) + 1, np.int64), _MOST_NEAR * len(rows)
            near, distances = np.empty(room, np.uint32), np.empty(room, np.uint8)
            _list_near(words, np.array(rows, np.int64), buckets, ends, near, distances)
            return ends, near[: ends[-1]].copy(), distances[: ends[-1]].copy()

        step = len(words) // _WORDS_AT_ONCE + 1
        pairs = step * len(listed(range(0, len(words), step))[1])
        require_memory(
            _BYTES_A_PAIR * pairs + thread_count() * 2 * 8 * LANES * len(words),
            f"the {len(words):,} words of a mismatch kernel",
            "Give fewer features or fewer threads",
        )
        blocks = [range(*span) for span in spans(len(words), _WORDS_AT_ONCE)]
        self._blocks = map_blocks(listed, blocks, "Near words")
        self._scratch = Scratch(len(words))

    def add_product(
        self,
        runs: Runs,
        weights: np.ndarray,
        panel: np.ndarray,
        used: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Add ``Phi W Phi' panel`` to ``out``; W has these ``weights`` by distance."""
        (own, spread), sums = self._scratch(len(self._row_of)), new_panel(runs.size + 1)
        own[:] = spread[:] = 0
        to_word_rows(runs, self._row_of, panel, used, sums, own)
        for number, block in enumerate(self._blocks):
            _spread(*block, weights, own[number * _WORDS_AT_ONCE :], spread)
        from_word_rows(runs, self._row_of, spread, sums, out)


@njit
def _spread(
    ends: np.ndarray,
    near: np.ndarray,
    distances: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each word's row to its near words'. A few samples hold few of the words."""
    for word in range(len(ends) - 1):
        row = get_row(own, word)
        if bits_of(row != 0):
            for pair in range(np.uint64(ends[word]), np.uint64(ends[word + 1])):
                added = row * weights[distances[pair]]
                set_row(out, near[pair], get_row(out, near[pair]) + added)


@njit
def _list_near(
    words: np.ndarray,
    rows: np.ndarray,
    buckets: _Buckets,
    ends: np.ndarray,
    near: np.ndarray,
    distances: np.ndarray,
) -> None:
    count = 0
    for i, row in enumerate(rows):
        word = words[row]
        for pair in range(len(_PAIRS)):
            others, stop = buckets.words[pair], int(buckets.stops[pair, row])
            for first in range(buckets.starts[pair, row], stop, WIDTH):
                found = bits_of(distances_from(word, others, first) <= _REACH)
                found &= ~np.uint64(0) >> np.uint64(max(first + WIDTH - stop, 0))
                while found:
                    at = first + np.int64(trailing_zeros(found))
                    found &= found - np.uint64(1)
                    bits, agreeing = word ^ others[at], 0
                    for piece in range(_PAIRS[pair, 1]):
                        agreeing += not bits & _PIECES[piece]
                    # A word is listed under the first two pieces in which it agrees.
                    if agreeing == 1:
                        near[count] = buckets.numbers[pair, at]
                        distances[count] = popcount((bits | bits >> 1) & 0x55555555)
                        count += 1
        ends[i + 1] = count
