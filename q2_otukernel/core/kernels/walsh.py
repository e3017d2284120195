"""Multiply by a mismatch kernel through the Walsh-Hadamard transform.

Over all 4**k words, a weight of the Hamming distance is a convolution, which the
transform makes diagonal.
"""

from math import comb

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.kernels.words import Runs, from_word_rows, to_word_rows
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.panels import LANES, get_row, new_panel, set_row

LONGEST_TRANSFORMED = 10  # its panel of 4**k rows takes 268 MB
_FEW_WORDS = 4**8


def eigenvalues(k: int, m: int) -> np.ndarray:
    """Return W's eigenvalue for each Walsh function, over the 4**k that two transforms add.

    W is the square of "within m mismatches", whose eigenvalue is a sum of Krawtchouk
    polynomials in the number of positions at which the function varies.
    """
    roots = [
        sum(
            (-1) ** j * 3 ** (h - j) * comb(varying, j) * comb(k - varying, h - j)
            for h in range(m + 1)
            for j in range(h + 1)
        )
        for varying in range(k + 1)
    ]
    counts = np.zeros(1, np.uint8)
    for _ in range(k):
        counts = np.concatenate([counts, *[counts + 1] * 3])
    return (np.square(roots, dtype=np.float64) / 4**k)[counts]


def add_product(
    runs: Runs,
    distinct: np.ndarray,
    scales: np.ndarray,
    panel: np.ndarray,
    used: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add ``Phi W Phi' panel`` to ``out``, where ``scales`` are W's ``eigenvalues``."""
    if len(scales) > _FEW_WORDS:
        job = f"all {len(scales):,} words of a mismatch kernel"
        require_memory(8 * LANES * len(scales), job, "Use a smaller k or fewer threads")
    every_word, sums = new_panel(len(scales)), new_panel(runs.size + 1)
    to_word_rows(runs, distinct, panel, used, sums, every_word)
    _walsh_hadamard(every_word)
    every_word *= scales[:, None]
    _walsh_hadamard(every_word)
    from_word_rows(runs, distinct, every_word, sums, out)


@njit
def _walsh_hadamard(panel: np.ndarray) -> None:
    """Transform 4**k rows in place, depth first, so that most steps stay in cache."""
    for end in range(4, len(panel) + 1, 4):
        step = 1
        while end & (4 * step - 1) == 0:
            for row in range(end - 4 * step, end - 3 * step):
                _butterfly(panel, row, step)
            step *= 4


@inline
def _butterfly(panel: np.ndarray, row: int, step: int) -> None:
    a, c = get_row(panel, row), get_row(panel, row + step)
    g, t = get_row(panel, row + 2 * step), get_row(panel, row + 3 * step)
    set_row(panel, row, (a + c) + (g + t))
    set_row(panel, row + step, (a - c) + (g - t))
    set_row(panel, row + 2 * step, (a + c) - (g + t))
    set_row(panel, row + 3 * step, (a - c) - (g - t))
