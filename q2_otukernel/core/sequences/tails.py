"""Tails that a sequencer writes when it has nothing left to read.

Two-colour machines call darkness G, others run into poly-A, and some programs pad with
N. On the other strand, such a tail leads the read.
"""

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences

# A tail scores one for each letter that continues it, and loses this for any other.
_MISCALL_COST = 4
_LEAST_SCORE = 15
# A read with less than this beside its tail is left whole: it is nothing but tail.
_LEAST_REST = 16
# How many of the gene's own last letters may look like the start of a tail.
_MOST_MISTAKEN = 12


def tail_lengths(sequences: Sequences) -> np.ndarray:
    """Return the letters of tail at the start and at the end of each sequence."""
    tails = _tails(sequences.codes, sequences.offsets)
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
