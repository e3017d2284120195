"""Sum a weight of the Hamming distance over k-mers, WIDTH of them at a time.

A k-mer is held as two bit planes, the low and the high bits of its bases, so a
base differs where either plane does:

    A C G T   ->   low 0 1 0 1   high 0 0 1 1
"""

import numpy as np

from q2_otukernel.core.jit import inline
from q2_otukernel.core.lanes import filled, load, look_up, set_bits, store

WIDTH = 64
DISTANCES = 16


def planes(words: np.ndarray) -> np.ndarray:
    """Return the low and high plane of each k-mer, as two columns."""
    bits = np.stack([words, words >> 1], axis=1).astype(np.uint32) & 0x55555555
    for shift, mask in ((1, 0x33333333), (2, 0x0F0F0F0F), (4, 0x00FF00FF), (8, 0xFFFF)):
        bits = (bits | bits >> shift) & np.uint32(mask)
    return bits


def in_rows(pairs: np.ndarray, size: int) -> np.ndarray:
    """Lay planes out as two rows, padded to a multiple of ``size`` k-mers."""
    return np.pad(pairs, ((0, -len(pairs) % size), (0, 0))).T.copy()


@inline
def sum_weights(
    rows: np.ndarray, first: int, windows: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out[u]`` to the sum over windows of ``weights[distance(first + u, window)]``.

    All arrays are uint32, and the caller keeps the sums below 2**32.
    """
    table = load(weights, 0, DISTANCES)
    low, high = load(rows, (0, first), WIDTH), load(rows, (1, first), WIDTH)
    sums = filled(0, np.uint32, WIDTH)
    for window in range(len(windows)):
        differ = (low ^ windows[window, 0]) | (high ^ windows[window, 1])
        sums += look_up(table, set_bits(differ))
    store(out, 0, sums)
