"""Our tests and the peers', from arrays."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.kernel_test import KernelTest, kernel_test


def mmd_test(
    distances: np.ndarray,
    values: np.ndarray,
    *,
    subjects: np.ndarray | None = None,
    sample_kernel: str = "linear",
    permutations: int = 999,
    seed: int = 0,
    **design: Any,
) -> KernelTest:
    question = Question(values, [] if subjects is None else [subjects], **design)
    kernel = centred_kernel(sample_kernel, distances)
    return kernel_test(kernel, Design.of(question), permutations, seed)


def permanova_p_value(
    distances: np.ndarray, groups: np.ndarray, seed: int, permutations: int
) -> float:
    """PERMANOVA, by matrix products, as scikit-bio's takes a call for each permutation."""
    rows = np.tile(groups, (permutations + 1, 1))
    rows[1:] = np.random.default_rng(seed).permuted(rows[1:], axis=1)
    within = sum(
        np.sum((rows == group) @ distances**2 * (rows == group), axis=1) / size
        for group, size in enumerate(np.bincount(groups))
    )
    return float(np.mean(within <= within[0] * (1 + 1e-12)))


def peer_distances(
    counts: np.ndarray, branches: tuple[sparse.csr_matrix, np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Rarefy to the shallowest sample, and return the usual distances.

    ``branches`` are features by the branches above them, and those branches' lengths.
    """
    rng, seen = np.random.default_rng(seed), counts.any(axis=0)
    counts, (above, lengths) = counts[:, seen].astype(np.int64), branches
    depth = counts.sum(axis=1).min()
    counts = np.array([rng.multivariate_hypergeometric(row, depth) for row in counts])
    logs = np.log1p(counts[:, counts.any(axis=0)])
    return {
        "Bray-Curtis": squareform(pdist(counts, "cityblock")) / (2 * depth),
        "Jaccard": _unshared(counts > 0, 1.0),
        "Aitchison": squareform(pdist(logs - logs.mean(axis=1, keepdims=True))),
        "UniFrac": _unshared(counts @ above[seen] > 0, lengths),
    }


def _unshared(present: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
    both = (present * lengths) @ present.T
    return 1 - both / (both.diagonal() + both.diagonal()[:, None] - both)


def branches_of(homes: np.ndarray, parents: np.ndarray) -> sparse.csr_matrix:
    """Return features by the nodes at or above their ``homes``."""
    features, rows, columns = np.arange(len(homes)), [], []
    while len(features):
        rows.append(features)
        columns.append(homes)
        below_root = parents[homes] != homes
        features, homes = features[below_root], parents[homes][below_root]
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_matrix(
        (np.ones(len(places[0])), places), (len(rows[0]), len(parents))
    )
