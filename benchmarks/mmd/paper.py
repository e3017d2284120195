"""The string-kernel paper's first simulation study, on another study's tree."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from benchmarks.harness import THREADS, print_table
from benchmarks.mmd.pilot import distances, pilot, tree
from benchmarks.mmd.support import mmd_test
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.simulation.studies import simulate_groups
from q2_otukernel.core.threads import map_blocks, use_threads

REPLICATES, PERMUTATIONS, LEVEL = 100, 100, 0.1
EPSILONS = (0, 0.001, 0.01, 0.1, 1)
SIZES = (25, 50, 100, 200)
# The paper's control has clusters of the same sizes, with random members.
CONTROL = "random"

# p-values by size, and the squared MMD at the largest, for each kernel.
Outcome = dict[str, tuple[list[float], float]]


@cache
def _branches() -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return features by the branches above them, and the branches' lengths."""
    nodes = list(tree().preorder(include_self=False))
    ids = pilot().table.feature_ids
    below = [np.isin(ids, [tip.name for tip in n.tips(include_self=True)]) for n in nodes]
    return sparse.csr_matrix(np.array(below, float).T), np.array([n.length for n in nodes])


def unifrac(counts: sparse.csr_matrix, weighted: bool) -> np.ndarray:
    """Return UniFrac by matrix products, as scikit-bio's takes a call for each pair."""
    above, lengths = _branches()
    reads = (counts @ above).toarray()
    if weighted:
        return squareform(pdist(reads / counts.sum(axis=1).A * lengths, "cityblock"))
    shared = ((reads > 0) * lengths) @ (reads > 0).T
    union = shared.diagonal() + shared.diagonal()[:, None] - shared
    return 1 - shared / union


def _kernels(counts: sparse.csr_matrix) -> Iterator[tuple[str, np.ndarray, str]]:
    """Yield each kernel's name, distances and sample kernel."""
    clr, relative = (Transform(name)(counts).dense() for name in ("clr", "relative"))
    for k in (2, 10, 20, 30):
        yield f"spectrum k={k}, clr", distances(clr, k), "linear"
    yield "spectrum k=30, relative", distances(relative, 30), "linear"
    yield "unweighted UniFrac", unifrac(counts, False), "energy"
    yield "weighted UniFrac, log1p", unifrac(counts.log1p(), True), "energy"
    euclidean = distances(counts.log1p().toarray(), None)
    yield "RBF, log1p", euclidean, "rbf"
    yield "linear, log1p", euclidean, "linear"


def _replicate(seed: int) -> dict[object, Outcome]:
    rng = np.random.default_rng(seed)
    community, most = pilot().community.shuffled(rng), SIZES[-1]
    partitions: dict[object, np.ndarray] = {
        e: pilot().linkage.partition(e) for e in EPSILONS
    }
    partitions[CONTROL] = rng.permutation(partitions[0.1])
    outcomes: dict[object, Outcome] = {}
    for epsilon, clusters in partitions.items():
        counts, groups = simulate_groups(community, clusters, most, rng)
        outcomes[epsilon] = {}
        for name, matrix, sample_kernel in _kernels(counts):
            tests = [
                mmd_test(
                    matrix[np.ix_(rows, rows)],
                    groups[rows],
                    sample_kernel=sample_kernel,
                    permutations=PERMUTATIONS,
                    seed=seed,
                )
                for rows in (np.r_[:size, most : most + size] for size in SIZES)
            ]
            outcomes[epsilon][name] = (
                [test.p_value for test in tests],
                tests[-1].effect.mmd2,
            )
    return outcomes


def run() -> None:
    with use_threads(THREADS):
        # The first replicate fills the caches, before any thread reads them.
        runs = [_replicate(0), *map_blocks(_replicate, range(1, REPLICATES))]
    names = list(runs[0][0])

    def rejected(name: str, epsilon: float) -> str:
        p_values = np.array([run[epsilon][name][0] for run in runs])
        return " / ".join(f"{100 * rate:.0f}" for rate in (p_values <= LEVEL).mean(axis=0))

    def relative_mmd2(name: str, top: object, bottom: object) -> str:
        return (
            f"{np.median([run[top][name][1] / run[bottom][name][1] for run in runs]):.2f}"
        )

    print_table(
        "Rejections in the paper's study",
        ["Kernel", *(f"ε = {epsilon}" for epsilon in EPSILONS)],
        ([name, *(rejected(name, epsilon) for epsilon in EPSILONS)] for name in names),
    )
    print_table(
        "MMD² and the phylogenetic scale",
        ["Kernel", "ε = 0.1 over ε = 1", "The tree's clusters over random ones"],
        (
            [name, relative_mmd2(name, 0.1, 1), relative_mmd2(name, 0.1, CONTROL)]
            for name in names
        ),
    )
