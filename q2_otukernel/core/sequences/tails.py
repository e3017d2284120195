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
from q2_otukernel.core.threads import map_blocks, spans

# A tail scores one for each letter that continues it, and loses this for any other.
_MISCALL_COST = 4
_LEAST_SCORE = 15
# A read with less than this beside its tail is left whole: it is nothing but tail.
_LEAST_REST = 16
# How many of the gene's own last letters may look like the start of a tail.
_MOST_MISTAKEN = 12
# How Illumina's adapters begin: Nextera's, and TruSeq's for each mate.
_ILLUMINA = Sequences.of(
    "abc", [b"CTGTCTCTTATACACATCT", b"AGATCGGAAGAGCACACGT", b"AGATCGGAAGAGCGTCGTG"]
)
# Their codes, by the side of a read that they would be on.
_ADAPTERS = np.reshape(
    [_ILLUMINA.reverse_complemented().codes, _ILLUMINA.codes], (2, 3, -1)
)
# So many letters of an adapter are compared before asking whether any place still fits.
_FIRST_LETTERS = 6
_LANES, _BLOCK = 64, 4096
# The search reads a vector and an adapter past the last letter.
_PADDING = np.full(_LANES + _ADAPTERS.shape[-1], AMBIGUOUS, np.uint8)


def tail_lengths(sequences: Sequences) -> np.ndarray:
    """Return the letters of tail at the start and at the end of each sequence."""
    tails, offsets = np.zeros((len(sequences), 2), np.int64), sequences.offsets
    codes = sequences.codes

    def measure(span: tuple[int, int]) -> None:
        bounds = offsets[span[0] : span[1] + 1]
        padded = np.append(codes[bounds[0] : bounds[-1]], _PADDING)
        _measure(padded, bounds - bounds[0], _ADAPTERS, tails[slice(*span)])

    map_blocks(measure, spans(len(sequences), _BLOCK))
    if tails.any():
        _spare_the_gene(sequences, tails)
    return tails


def _spare_the_gene(sequences: Sequences, tails: np.ndarray) -> None:
    """V4 ends in GG. A read that is known without a tail shows where the tail begins."""
    rows, lengths = np.flatnonzero(tails.any(axis=1)), sequences.lengths
    # By read, letters spared, and side.
    shorter = (tails[rows, None] - np.arange(_MOST_MISTAKEN + 1)[:, None]).clip(0)
    fitting = np.isin(lengths, lengths[rows, None] - shorter.sum(axis=2))
    clean = set(sequences.texts(fitting & ~tails.any(axis=1)))
    for row, text, choices in zip(rows, sequences.texts(rows), shorter, strict=True):
        for start, end in choices.tolist():
            if text[start : len(text) - end] in clean:
                tails[row] = start, end
                break


@njit
def _measure(
    codes: np.ndarray, offsets: np.ndarray, adapters: np.ndarray, tails: np.ndarray
) -> None:
    """Write each read's tails, with any adapter and all beyond it if enough is left."""
    beyond = np.zeros_like(tails)
    for side in range(2):
        for each in range(adapters.shape[1]):
            _mark(codes, offsets, adapters[side, each], side, beyond)
    for i in range(len(tails)):
        read = codes[offsets[i] : offsets[i + 1]]
        start, end = _leading_run(read), _leading_run(read[::-1])
        if len(read) - start - end < _LEAST_REST:
            start = end = 0
        further = max(start, beyond[i, 0]), max(end, beyond[i, 1])
        enough = len(read) - further[0] - further[1] >= _LEAST_REST
        tails[i, 0], tails[i, 1] = further if enough else (start, end)


@inline
def _mark(
    codes: np.ndarray, offsets: np.ndarray, word: np.ndarray, side: int, beyond: np.ndarray
) -> None:
    """Raise ``beyond`` to the letters from a read's side to the far end of a word in it."""
    row = 0
    for first in range(0, offsets[-1], _LANES):
        fits = load(codes, first, _LANES) ^ word[0]
        for letter in range(1, _FIRST_LETTERS):
            fits |= load(codes, first + letter, _LANES) ^ word[letter]
        mask = bits_of(fits == 0)
        for letter in range(_FIRST_LETTERS, len(word) if mask else 0):
            mask &= bits_of(load(codes, first + letter, _LANES) == word[letter])
        while mask:
            start = first + np.int64(trailing_zeros(mask))
            stop = start + len(word)
            while offsets[row + 1] <= start:
                row += 1
            if stop <= offsets[row + 1]:
                length = offsets[row + 1] - start if side else stop - offsets[row]
                beyond[row, side] = max(beyond[row, side], length)
            mask &= mask - np.uint64(1)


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
