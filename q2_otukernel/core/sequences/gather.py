"""Copy pieces of a long text. It is apart because ``Sequences`` must load without numba."""

import numpy as np

from q2_otukernel.core.jit import njit


def gathered(text: bytes, starts: np.ndarray, lengths: np.ndarray) -> bytes:
    """Join pieces that each lie within the text; slicing them takes ten times as long."""
    out = np.empty(lengths.sum(), np.uint8)
    _copy(np.frombuffer(text, np.uint8), starts, lengths, out)
    return out.tobytes()


@njit
def _copy(
    text: np.ndarray, starts: np.ndarray, lengths: np.ndarray, out: np.ndarray
) -> None:
    done = 0
    for piece in range(len(starts)):
        source, target = text[starts[piece] :], out[done:]
        for at in range(lengths[piece]):
            target[at] = source[at]
        done += lengths[piece]
