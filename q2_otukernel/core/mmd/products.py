"""Matrix products with a symmetric kernel."""

import numpy as np

from q2_otukernel.core.threads import map_blocks, spans

# Multiply-adds in a block of about a fifth of a second.
BLOCK_WORK = 2**32
_PANEL = 128


def times(kernel: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``kernel @ columns``, in blocks that threads can share."""
    blocks = spans(len(kernel), max(BLOCK_WORK // max(columns.size, 1), 1))
    return np.vstack(map_blocks(lambda span: kernel[slice(*span)] @ columns, blocks))


def residual_kernel(kernel: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return (I - Q Q') K (I - Q Q'), for an orthonormal Q."""
    half = times(kernel, basis)
    half -= basis @ (basis.T @ half) / 2
    fitted = times(np.hstack([basis, half]), np.vstack([half.T, basis.T]))
    return np.subtract(kernel, fitted, out=fitted)


def quadratic_forms(kernel: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return v'Kv for each row v, reading only one triangle of K."""
    forms = np.zeros(len(vectors))
    for start, stop in spans(len(kernel), _PANEL):
        panel = vectors[:, start:stop]
        product = vectors[:, :start] @ kernel[start:stop, :start].T
        product *= 2
        product += panel @ kernel[start:stop, start:stop]
        forms += np.einsum("ij,ij->i", product, panel)
    return forms
