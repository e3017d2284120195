"""Cut test reads from reference sequences: windows, or the region between primers."""

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.sequences.encoding import Sequences

WINDOWS = 10

# Each letter's bases as bits: A 1, C 2, G 4, T 8.
BASE_BITS = bytes.maketrans(b"ACMGRSVTWYHKDBN", bytes(range(1, 16)))


def windows(sequences: Sequences, length: int) -> tuple[Sequences, np.ndarray]:
    """Cut the paper's ten evenly spaced windows; return them and their sources.

    A sequence no longer than a window is taken whole, once.
    """
    slack = np.maximum(sequences.lengths - length, 0)
    sources, numbers = np.nonzero((slack[:, None] > 0) | (np.arange(WINDOWS) == 0))
    starts = slack[sources] * numbers // (WINDOWS - 1)
    return _cut(sequences, sources, starts, starts + length), sources


def amplicons(
    sequences: Sequences, forward: bytes, reverse: bytes, mismatches: int
) -> tuple[Sequences, np.ndarray]:
    """Cut what lies between two primers, each given 5' to 3', where both are found."""
    primers = Sequences.of(["forward", "reverse"], [forward, reverse])
    sites = primers.reverse_complemented().texts()
    bounds = np.zeros((2, len(sequences), 2), np.int64)
    # The reference may be on either strand.
    for found, pair in zip(bounds, ((forward, sites[1]), (reverse, sites[0])), strict=True):
        first, last = (np.frombuffer(text.translate(BASE_BITS), np.uint8) for text in pair)
        _bound(sequences.codes, sequences.offsets, first, last, mismatches, found)
    starts, stops = max(bounds, key=lambda found: np.count_nonzero(np.diff(found))).T
    sources = np.flatnonzero(stops > starts)
    return _cut(sequences, sources, starts[sources], stops[sources]), sources


def _cut(
    sequences: Sequences, sources: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> Sequences:
    texts = sequences.texts()
    cuts = zip(sources.tolist(), starts.tolist(), stops.tolist(), strict=True)
    return Sequences.of(sequences.ids[sources], [texts[i][a:b] for i, a, b in cuts])


@njit
def _bound(
    codes: np.ndarray,
    offsets: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    mismatches: int,
    bounds: np.ndarray,
) -> None:
    for i in range(len(bounds)):
        sequence = codes[offsets[i] : offsets[i + 1]]
        start = _find(sequence, first, mismatches) + len(first)
        if start >= len(first):
            bounds[i, 0] = start
            bounds[i, 1] = start + max(_find(sequence[start:], last, mismatches), 0)


@inline
def _find(sequence: np.ndarray, primer: np.ndarray, allowed: int) -> int:
    """Return the first of the places that match best, or -1."""
    best = -1
    for place in range(len(sequence) - len(primer) + 1):
        missed = j = 0
        while missed <= allowed and j < len(primer):
            missed += 1 - (primer[j] >> sequence[place + j] & 1)
            j += 1
        if missed <= allowed:
            best, allowed = place, missed - 1
    return best
