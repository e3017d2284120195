"""False positives under each design, on real samples that have no true effect."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import sparse

from benchmarks.harness import print_table
from benchmarks.mmd.contrasts import samples_of, whole_study
from benchmarks.mmd.designs import designs
from benchmarks.mmd.power import PEERS, unifrac_branches
from benchmarks.mmd.support import (
    peer_distances,
    permanova_p_value,
)
from q2_otukernel.common.depth import least_depth
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.sample_kernels import centre, centred_kernel
from q2_otukernel.core.kernels.communities import WHITENED, Communities, community_kernels
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.kernel_test import kernel_test
from q2_otukernel.core.mmd.multiple import combined, joint_p_value
from q2_otukernel.core.mmd.units import codes_of
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads

REPLICATES, PERMUTATIONS, LEVEL = 1_000, 99, 0.05
SCANNED = (30, 10, 4)
# The shares of features that a main effect lowers, leaves and raises.
CHANGED = (0.15, 0.7, 0.15)
TINY_GROUPS = [(2, 10), (3, 10), (3, 40), (4, 4), (4, 12), (6, 6), (8, 40)]
TINY_STUDIES = {
    "Chosen on": ["udca", "soils", "ravel", "mouse-age"],
    "Confirmed on": ["twins", "colitis", "tumour", "mackerel"],
}


def _kernels(table: Counts, sequences: Sequences) -> list[np.ndarray]:
    """Return the kernels of compare-communities, and then those of a scan."""
    profiles = Transform("relative")(table.matrix)
    spectra = [similarity(Kernel("spectrum", k), sequences).gram(profiles) for k in SCANNED]
    return community_kernels(Communities.of(table.matrix, sequences)) + [
        centred_kernel("linear", to_distances(gram)) for gram in spectra
    ]


def _p_values(kernels: list[np.ndarray], design: Design, seed: int) -> list[float]:
    spectra = kernels[-len(SCANNED) :]
    scan = [kernel_test(kernel, design, PERMUTATIONS, seed).average for kernel in spectra]
    return [
        joint_p_value(kernels[: -len(SCANNED)], design, PERMUTATIONS, seed, WHITENED),
        scan[0].p_value,
        combined(scan).p_value,
    ]


def _designs() -> Iterator[list[object]]:
    metadata = whole_study("udca")[2]
    grams = _kernels(*samples_of("udca", np.flatnonzero(metadata["visit"] == "pre")))
    for name, null in designs().items():
        design, p_values = Design.of(null.question), []
        for seed in range(REPLICATES):
            # With replacement, so that the draws are independent.
            drawn = np.random.default_rng(seed).integers(
                len(grams[0]), size=null.weights.shape[1]
            )
            places = np.arange(len(drawn)), drawn
            choice = sparse.csr_matrix(
                (np.ones(len(drawn)), places), (len(drawn), len(grams[0]))
            )
            weights = sparse.csr_matrix(null.weights) @ choice
            kernels = [centre(weights @ (weights @ gram).T) for gram in grams]
            p_values.append(_p_values(kernels, design, seed))
        yield [name, *_rates(p_values)]
    metadata = whole_study("parkinsons")[2]
    kernels = _kernels(*samples_of("parkinsons", np.arange(len(metadata))))
    cages, mice = (
        codes_of(metadata[name].to_numpy(str)) for name in ("cage_id", "mouse_id")
    )
    second = mice != np.array([mice[cages == cage].min() for cage in cages])
    p_values = []
    for seed in range(REPLICATES):
        labels = (second + np.random.default_rng(seed).integers(2, size=6)[cages]) % 2
        p_values.append(_p_values(kernels, Design.of(Question(labels, [cages])), seed))
    yield ["parkinsons, a random label for each cage's two mice", *_rates(p_values)]


@cache
def _kernels_of_study(study: str) -> list[np.ndarray]:
    """Leave out the samples that failed, as the actions do."""
    table, _, metadata = whole_study(study)
    kept = table.sample_totals >= least_depth(table)
    if study == "udca":
        kept &= (metadata["visit"] == "pre").to_numpy()
    return _kernels(*samples_of(study, np.flatnonzero(kept)))[: len(WHITENED) + 1]


def _scattered_rates(study: str, sizes: tuple[int, int], scatter: int) -> np.ndarray:
    grams, groups = _kernels_of_study(study), np.repeat([0, 1], sizes)
    design, scales = Design.of(Question(groups)), np.where(groups, 1, scatter)
    p_values = []
    for seed in range(REPLICATES):
        drawn = np.random.default_rng(seed).integers(len(grams[0]), size=sum(sizes))
        *kernels, papers = (
            centre(gram[np.ix_(drawn, drawn)] * np.outer(scales, scales)) for gram in grams
        )
        p_values.append(
            [
                joint_p_value(kernels, design, PERMUTATIONS, seed, WHITENED),
                joint_p_value([papers], design, PERMUTATIONS, seed, [False]),
                permanova_p_value(to_distances(papers), groups, seed, PERMUTATIONS),
            ]
        )
    return 100 * np.mean(np.array(p_values) <= LEVEL, axis=0)


def _tiny_groups() -> Iterator[list[object]]:
    for half, studies in TINY_STUDIES.items():
        for sizes in TINY_GROUPS:
            rates = np.array(
                [
                    _scattered_rates(each, sizes, times)
                    for each in studies
                    for times in (2, 4)
                ]
            )
            ranges = (f"{each.mean():.1f}% ({each.max():.1f}%)" for each in rates.T)
            yield [half, "{}:{}".format(*sizes), *ranges]


def _changed_counts() -> Iterator[list[object]]:
    """Give real samples the main effects of a design, as fold changes in their reads."""
    whole = whole_study("mouse-age")[0]
    table, sequences = samples_of("mouse-age", np.flatnonzero(whole.sample_totals >= 5000))
    found, reads = Communities.of(table.matrix, sequences), table.matrix.toarray()
    for name, null in designs().items():
        design, others = Design.of(null.question), null.question.adjusted
        if not others.size or name.startswith(("A skewed", "Groups of")):
            continue
        if null.question.interaction is not None:
            others = np.column_stack(null.question.factors)
        p_values = []
        for seed in range(REPLICATES):
            rng = np.random.default_rng(seed)
            signs = rng.choice([-1, 0, 1], (others.shape[1], reads.shape[1]), p=CHANGED)
            shares = reads[rng.choice(len(reads), len(others), False)] * 4.0 ** (
                others @ signs
            )
            counts = rng.multinomial(3_000, shares / shares.sum(axis=1, keepdims=True))
            matrix = sparse.csr_matrix(1.0 * counts)
            drawn = Communities.on(found.tree, found.placement, matrix, Thinning.of(matrix))
            kernels = community_kernels(drawn)
            p_values.append([joint_p_value(kernels, design, PERMUTATIONS, seed, WHITENED)])
        yield [name, *_rates(p_values)]


def _depths() -> Iterator[list[object]]:
    whole = whole_study("mouse-age")[0]
    table, sequences = samples_of("mouse-age", np.flatnonzero(whole.sample_totals >= 5000))
    found = Communities.of(table.matrix, sequences)
    branches = unifrac_branches("mouse-age", table, found.tree, found.placement)
    reads = table.matrix.toarray().astype(np.int64)
    for fold, floor, shallow in np.ndindex(2, 2, 3):
        fold, floor, shallow = (3, 10)[fold], floor + 1, (20, 10, 30)[shallow]
        groups = 1 * (np.arange(40) < shallow)
        design, p_values = Design.of(Question(groups)), []
        for seed in range(REPLICATES):
            rng = np.random.default_rng(seed)
            counts = reads[rng.choice(len(reads), 40, replace=False)]
            counts[:shallow] = rng.binomial(counts[:shallow], 1 / fold)
            counts[counts < floor] = 0
            matrix = sparse.csr_matrix(1.0 * counts)
            drawn = Communities.on(found.tree, found.placement, matrix, Thinning.of(matrix))
            peers = peer_distances(counts, branches, seed)
            p_values.append(
                [
                    joint_p_value(
                        community_kernels(drawn), design, PERMUTATIONS, seed, WHITENED
                    ),
                    *(
                        permanova_p_value(peers[name], groups, seed, PERMUTATIONS)
                        for name in PEERS
                    ),
                ]
            )
        singletons = "removed" if floor > 1 else "kept"
        yield [f"{fold} times", singletons, f"{shallow}:{40 - shallow}", *_rates(p_values)]


def _rates(p_values: list[list[float]]) -> list[str]:
    return [f"{rate:.1%}" for rate in (np.array(p_values) <= LEVEL).mean(axis=0)]


def by_design() -> None:
    with use_threads(1):
        header = ["Design", "compare-communities", "mmd-test", "mmd-scan"]
        print_table("False positives by design", header, _designs())


def in_tiny_groups() -> None:
    with use_threads(1):
        header = ["Studies", "Groups", "compare-communities", "mmd-test", "PERMANOVA"]
        print_table("False positives in tiny, scattered groups", header, _tiny_groups())


def by_depth() -> None:
    with use_threads(1):
        header = ["Deeper by", "Singletons", "Shallow:deep", "compare-communities", *PEERS]
        print_table("False positives by depth", header, _depths())


def by_main_effect() -> None:
    with use_threads(1):
        header = ["Design", "compare-communities"]
        print_table("False positives with changed reads", header, _changed_counts())
