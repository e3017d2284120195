"""Kernels between samples, as functions of their distance d.

linear     -d^2 / 2, centred: the inner products behind a Euclidean distance
energy     -d / 2, centred: the paper's UniFrac kernel
rbf        exp(-d^2 / (2 l^2))
matern32   (1 + s) exp(-s), with s = sqrt(3) d / l
"""

import numpy as np
from scipy.spatial.distance import squareform

from q2_otukernel.core.design.products import by_rows
from q2_otukernel.core.threads import interruptible

SAMPLE_KERNELS = ("linear", "energy", "rbf", "matern32")
WITH_LENGTHSCALE = ("rbf", "matern32")


@interruptible
def median_heuristic(distances: np.ndarray) -> float:
    """Return l, whose square is the median squared distance between two samples.

    Where most samples are identical, the median is taken over the other pairs.
    """
    pairs = squareform(distances, checks=False)
    if (apart := np.count_nonzero(pairs)) < len(pairs) / 2:
        pairs = pairs[pairs > 0]
    if not apart:
        return 1.0
    middle = [(len(pairs) - 1) // 2, len(pairs) // 2]
    pairs.partition(middle)
    return float(np.sqrt(np.mean(np.square(pairs[middle]))))


def kernel_values(name: str, distances: np.ndarray, lengthscale: float = 1.0) -> np.ndarray:
    """Apply a kernel to distances of any shape. linear and energy still need centring."""
    if name == "energy":
        return -0.5 * distances
    if name == "matern32":
        scaled = distances * (np.sqrt(3) / lengthscale)
        return (1 + scaled) * np.exp(-scaled)
    return of_squared_distances(name, np.square(distances), lengthscale)


def of_squared_distances(name: str, values: np.ndarray, lengthscale: float) -> np.ndarray:
    """The same from squared distances, which may be overwritten."""
    if name in ("energy", "matern32"):
        return kernel_values(name, np.sqrt(values, out=values), lengthscale)
    if name == "linear":
        values *= -0.5
        return values
    if name == "rbf":
        values *= -0.5 / lengthscale**2
        return np.exp(values, out=values)
    raise ValueError(f"Choose a sample kernel among {SAMPLE_KERNELS}, not {name!r}.")


def centre(values: np.ndarray, training_means: np.ndarray | None = None) -> np.ndarray:
    """Move the origin of the feature space to the samples' mean: J K J, in place.

    For new samples (rows) against training samples (columns), give the column
    means of the uncentred training kernel.
    """
    values -= values.mean(axis=0) if training_means is None else training_means
    values -= values.mean(axis=1, keepdims=True)
    return values


def centred_kernel(name: str, distances: np.ndarray) -> np.ndarray:
    """Return the centred kernel of a distance matrix, with the median heuristic."""
    lengthscale = median_heuristic(distances) if name in WITH_LENGTHSCALE else 1.0
    return centre(
        by_rows(
            distances.shape, lambda rows: kernel_values(name, distances[rows], lengthscale)
        )
    )
