"""The evidence for the default kernel and transform."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy import sparse, stats
from scipy.spatial.distance import squareform
from skbio import TreeNode
from skbio.diversity import beta_diversity

from benchmarks.harness import DATA, print_table, study
from benchmarks.mmd.support import mmd_test
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import Similarity, similarity
from q2_otukernel.core.kernels.transforms import TRANSFORMS, Transform, rarefied
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.studies import simulate_groups, simulate_trait
from q2_otukernel.core.threads import use_threads
from q2_otukernel.simulation.newick import parse_newick
from q2_otukernel.simulation.pilot import fit_pilot

DEFAULT = Kernel("spectrum", 30)
KERNELS = [
    *(Kernel("spectrum", k) for k in (4, 8, 12, 16, 20, 30)),
    Kernel("mismatch", 7, 1),
    Kernel("mismatch", 15, 1),
    Kernel("gappy-pair", 5, gaps=3),
    Kernel("gappy-pair", 15, gaps=1),
    Kernel("identity"),
]
CHOICES = [
    *((kernel, "relative") for kernel in KERNELS),
    *((DEFAULT, name) for name in TRANSFORMS if name != "relative"),
]
WITH_TREES = ("moving-pictures", "mouse-age")
WITH_DEEP_SAMPLES = ("fatigue", "mouse-age")
LEVEL, PERMUTATIONS = 0.05, 99
SIMULATIONS, PER_GROUP, TRAIT_SAMPLES = 300, 15, 30
SHALLOW, DEEP, DRAWS, SPLITS = 1000, 10_000, 10, 200


@cache
def _study(name: str) -> tuple[Counts, Sequences]:
    artifacts = study(name)
    table = artifacts["table"].view(Counts)
    table = table.take_samples(np.flatnonzero(table.sample_totals))
    table = table.take_features(np.flatnonzero(table.feature_totals))
    return table, sequences_of(table, artifacts["sequences"].view(Sequences))


@cache
def _similarity(name: str, kernel: Kernel) -> Similarity:
    return similarity(kernel, _study(name)[1])


def _distances(
    name: str, kernel: Kernel, transform: str, counts: sparse.csr_matrix
) -> np.ndarray:
    return to_distances(_similarity(name, kernel).gram(Transform(transform)(counts)))


def _rejects(distances: np.ndarray, values: np.ndarray, seed: int) -> bool:
    test = mmd_test(distances, values, permutations=PERMUTATIONS, seed=seed)
    return test.p_value <= LEVEL


def _print(title: str, columns: dict[str, list[str]]) -> None:
    rows = zip(*zip(*CHOICES, strict=True), *columns.values(), strict=True)
    print_table(title, ["Kernel", "Transform", *columns], rows)


Simulation = Callable[[np.random.Generator], tuple[sparse.csr_matrix, np.ndarray]]


def _simulations(name: str) -> Iterator[tuple[str, Simulation]]:
    pilot = fit_pilot(_study(name)[0], parse_newick((DATA / name / "tree.nwk").read_text()))
    close, clades = pilot.partition(0.01), pilot.partition(0.1)

    def trait(rng: np.random.Generator) -> tuple[sparse.csr_matrix, np.ndarray]:
        drawn = simulate_trait(pilot.community.shuffled(rng), clades, TRAIT_SAMPLES, rng)
        return drawn.counts, drawn.trait

    def groups(rng: np.random.Generator) -> tuple[sparse.csr_matrix, np.ndarray]:
        return simulate_groups(pilot.community.shuffled(rng), close, PER_GROUP, rng)

    yield "groups", groups
    yield "trait", trait


@use_threads(1)
def power() -> None:
    columns = {}
    for name in WITH_TREES:
        matrices = {kernel: _similarity(name, kernel).matrix() for kernel in KERNELS}
        for design, simulate in _simulations(name):
            rejected = np.zeros(len(CHOICES))
            for seed in range(SIMULATIONS):
                counts, values = simulate(np.random.default_rng(seed))
                profiles = {each: Transform(each)(counts).dense() for each in TRANSFORMS}
                for row, (kernel, transform) in enumerate(CHOICES):
                    gram = profiles[transform] @ matrices[kernel] @ profiles[transform].T
                    distances = to_distances((gram + gram.T) / 2)
                    rejected[row] += _rejects(distances, values, seed)
            columns[f"{name}, {design}"] = [f"{x:.0%}" for x in rejected / SIMULATIONS]
    _print("Power", columns)


@use_threads(1)
def unifrac() -> None:
    columns = {}
    for name in WITH_TREES:
        table = rarefied(_study(name)[0], SHALLOW, 0)
        tree = TreeNode.read(str(DATA / name / "tree.nwk"), convert_underscores=False)
        ours = [squareform(_distances(name, *choice, table.matrix)) for choice in CHOICES]
        for kind in ("weighted", "unweighted"):
            theirs = beta_diversity(
                f"{kind}_unifrac",
                table.matrix.toarray().astype(int),
                otu_ids=table.feature_ids,
                tree=tree,
                validate=False,
            ).condensed_form()
            columns[f"{name}, {kind}"] = [
                f"{stats.spearmanr(x, theirs)[0]:.2f}" for x in ours
            ]
    _print("Agreement with UniFrac", columns)


@use_threads(1)
def depth() -> None:
    """Test real samples, split at random, after thinning one half to fewer reads."""
    columns, rng = {}, np.random.default_rng(0)
    for name in WITH_DEEP_SAMPLES:
        table = _study(name)[0]
        deep = np.flatnonzero(table.sample_totals >= DEEP)
        rejected = np.zeros(len(CHOICES))
        for draw in range(DRAWS):
            chosen = table.take_samples(rng.permutation(deep)[:80])
            both = [rarefied(chosen, reads, draw).matrix for reads in (SHALLOW, DEEP)]
            n = len(chosen.sample_ids)
            splits = [rng.permutation(n) % 2 for _ in range(SPLITS)]
            for row, choice in enumerate(CHOICES):
                distances = _distances(name, *choice, sparse.vstack(both, "csr"))
                for seed, groups in enumerate(splits):
                    rows = np.arange(n) + n * groups
                    among = distances[np.ix_(rows, rows)]
                    rejected[row] += _rejects(among, groups, draw * SPLITS + seed)
        columns[name] = [f"{x:.1%}" for x in rejected / (DRAWS * SPLITS)]
    _print("False positives from depth", columns)
