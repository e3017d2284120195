"""Words of k bases, two bits a base with the first base highest.

    A C G T  ->  00 01 10 11

Words so sort alphabetically. No word spans an ambiguous base or a gap.
"""

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.sequences.encoding import AMBIGUOUS

LONGEST_WORD = 31  # what a non-negative int64 holds
NO_WORD = -1


@njit
def words_at(codes: np.ndarray, k: int, out: np.ndarray) -> int:
    """Write the word that starts at each position, or NO_WORD; return the count."""
    mask = (1 << 2 * k) - 1
    word = run = 0
    for end in range(len(codes)):
        word = (word << 2 | codes[end] & 3) & mask
        run = run + 1 if codes[end] < AMBIGUOUS else 0
        if end >= k - 1:
            out[np.uint64(end - k + 1)] = word if run >= k else NO_WORD
    return max(len(codes) - k + 1, 0)


@njit
def words(codes: np.ndarray, k: int, out: np.ndarray) -> int:
    """Write one sequence's words in order, with repeats; return the count."""
    count = 0
    for position in range(words_at(codes, k, out)):
        word = out[position]
        out[count] = word
        count += word != NO_WORD
    return count


@inline
def reverse_complement(word: int, k: int) -> np.int64:
    """Return the word that the other strand reads."""
    x = ~np.uint64(word)
    for shift, low in (
        (np.uint64(2), np.uint64(0x3333333333333333)),
        (np.uint64(4), np.uint64(0x0F0F0F0F0F0F0F0F)),
        (np.uint64(8), np.uint64(0x00FF00FF00FF00FF)),
        (np.uint64(16), np.uint64(0x0000FFFF0000FFFF)),
        (np.uint64(32), np.uint64(0x00000000FFFFFFFF)),
    ):
        x = (x >> shift) & low | (x & low) << shift
    return np.int64(x >> np.uint64(64 - 2 * k))
