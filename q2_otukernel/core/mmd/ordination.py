"""Principal coordinates: the leading eigenvectors of a centred kernel."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import eigsh

from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.threads import interruptible

# Up to this many samples, all eigenvectors cost no more than a few by Lanczos.
_SMALL = 150


@dataclass(frozen=True, eq=False)
class Ordination:
    """Samples by axes, with each axis's eigenvalue and share of the total variation."""

    coordinates: np.ndarray
    eigenvalues: np.ndarray
    explained: np.ndarray


def principal_coordinates(distances: np.ndarray, axes: int) -> Ordination:
    """Return Gower's principal coordinates, on at most one axis a sample."""
    return kernel_coordinates(centred_kernel("linear", distances), axes)


def kernel_coordinates(kernel: np.ndarray, axes: int) -> Ordination:
    """Return the principal components of the samples in a centred kernel's feature space.

    An axis whose eigenvalue is not positive is all zeros.
    """
    n, total = len(kernel), np.trace(kernel)
    axes = min(axes, n)
    if total <= 0:
        return Ordination(np.zeros((n, axes)), np.zeros(axes), np.zeros(axes))
    if n <= max(_SMALL, 3 * axes):
        values, vectors = interruptible(np.linalg.eigh)(kernel)
    else:
        start = np.random.default_rng(0).standard_normal(n)
        values, vectors = eigsh(kernel, axes, which="LA", v0=start, tol=1e-10)
    leading = np.argsort(values)[::-1][:axes]
    values, vectors = values[leading], vectors[:, leading]
    values[values < 1e-12 * total] = 0
    # An eigenvector's sign is arbitrary: make its largest entry positive.
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(axes)])
    return Ordination(vectors * np.sqrt(values), values, values / total)
