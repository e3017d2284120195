"""Tails that a sequencer writes when it has nothing left to read.

Two-colour machines call darkness G, others run into poly-A, and some programs pad with
N. A read that is longer than its insert first runs into an adapter. On the other strand,
such a tail leads the read.
"""

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, load
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences

# A tail scores one for each letter that continues it, and loses this for any other.
_MISCALL_COST = 4
_LEAST_SCORE = 15
# A read with less than this beside its tail is left whole: it is nothing but tail.
_LEAST_REST = 16
# How many of the gene's own last letters may look like the start of a tail.
_MOST_MISTAKEN = 12
# How Illumina's adapters begin: Nextera's, and TruSeq's for each mate.
_ADAPTERS = Sequences.of(
    "abc", [b"CTGTCTCTTATACACATCT", b"AGATCGGAAGAGCACACGT", b"AGATCGGAAGAGCGTCGTG"]
)
# So many letters of an adapter are compared before asking whether any place still fits.
_FIRST_LETTERS = 6


def tail_lengths(sequences: Sequences) -> np.ndarray:
    """Return the letters of tail at the start and at the end of each sequence."""
    tails = _tails(sequences.codes, sequences.offsets)
    _add_adapters(sequences, tails)
    tailed = tails.any(axis=1)
    if not tailed.any():
        return tails
    # V4 ends in GG. A read that is known without a tail shows where the tail begins.
    clean = set(sequences.texts(np.flatnonzero(~tailed)))
    rows = np.flatnonzero(tailed)
    for row, text in zip(rows, sequences.texts(rows), strict=True):
        for spared in range(_MOST_MISTAKEN + 1):
            start, end = (max(tail - spared, 0) for tail in tails[row].tolist())
            if text[start : len(text) - end] in clean:
                tails[row] = start, end
                break
    return tails


def _add_adapters(sequences: Sequences, tails: np.ndarray) -> None:
    """Lengthen the tails to take in any adapter, and all that lies beyond it."""
    offsets, size, found = sequences.offsets, _ADAPTERS.lengths[0], tails.copy()
    codes = np.append(sequences.codes, np.full(64 + size, AMBIGUOUS, np.uint8))
    places = np.empty(len(codes) // _FIRST_LETTERS, np.int64)
    for side, adapters in enumerate((_ADAPTERS.reverse_complemented(), _ADAPTERS)):
        for adapter in adapters.codes.reshape(-1, size):
            starts = places[: _find(codes, adapter, places)]
            rows = np.searchsorted(offsets, starts, "right") - 1
            whole = starts + size <= offsets[rows + 1]
            lengths = offsets[rows + 1] - starts if side else starts + size - offsets[rows]
            np.maximum.at(found[:, side], rows[whole], lengths[whole])
    enough = sequences.lengths - found.sum(axis=1) >= _LEAST_REST
    tails[enough] = found[enough]


@njit
def _find(codes: np.ndarray, word: np.ndarray, places: np.ndarray) -> int:
    """List and count the places of a word, as far as there is room, 64 at a time."""
    count = 0
    for first in range(0, len(codes) - 63 - len(word), 64):
        fits = load(codes, first, 64) ^ word[0]
        for letter in range(1, _FIRST_LETTERS):
            fits |= load(codes, first + letter, 64) ^ word[letter]
        mask = bits_of(fits == 0)
        for letter in range(_FIRST_LETTERS, len(word) if mask else 0):
            mask &= bits_of(load(codes, first + letter, 64) == word[letter])
        while mask and count < len(places):
            places[count] = first + np.int64(trailing_zeros(mask))
            count, mask = count + 1, mask & mask - np.uint64(1)
    return count


@njit
def _tails(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    tails = np.zeros((len(offsets) - 1, 2), np.int64)
    for i in range(len(tails)):
        read = codes[offsets[i] : offsets[i + 1]]
        start, end = _leading_run(read), _leading_run(read[::-1])
        if len(read) - start - end >= _LEAST_REST:
            tails[i, 0], tails[i, 1] = start, end
    return tails


@inline
def _leading_run(read: np.ndarray) -> int:
    """Return the length of the best-scoring run of one letter, or 0 if it is no tail."""
    best, length = _LEAST_SCORE - 1, 0
    for letter in range(AMBIGUOUS + 1):
        score = 0
        for position in range(len(read)):
            score += 1 if read[position] == letter else -_MISCALL_COST
            if score > best:
                best, length = score, position + 1
            elif score < -2 * _MISCALL_COST:
                break
    return length
