"""The difference between two simulated groups: related features change places."""

import numpy as np
from scipy import sparse


def draw_swaps(clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return, for each feature, the one of its cluster whose abundance it takes."""
    sources = np.empty(len(clusters), np.int64)
    sources[np.argsort(clusters, kind="stable")] = np.lexsort(
        (rng.random(len(clusters)), clusters)
    )
    return sources


def swapped(pilot: sparse.csr_matrix, swaps: np.ndarray) -> sparse.csr_matrix:
    """Make the swaps in a pilot's samples, as they would act in new ones.

    A feature that only one sample has is among the swaps because of that sample. It stands
    for the features of a new sample that the pilot lacks (Good and Turing), so its reads
    stay where they are. Moving them would make the groups more alike than chance does.
    """
    shared = pilot.copy()
    shared.data *= np.bincount(pilot.indices)[pilot.indices] > 1
    return (shared[:, swaps] + (pilot - shared)).sorted_indices()
