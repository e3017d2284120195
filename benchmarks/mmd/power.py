"""Power on small studies that are drawn from real ones, beside PERMANOVA."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from benchmarks.harness import DATA, load, print_table
from benchmarks.mmd.contrasts import CHOSEN_ON, CONFIRMED_ON, Contrast, pool
from benchmarks.mmd.support import (
    branches_of,
    mmd_test,
    peer_distances,
    permanova_p_value,
)
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.kernels.clades import CladeTree, Placement
from q2_otukernel.core.kernels.communities import WHITENED, Communities, community_kernels
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.multiple import joint_p_value
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.core.threads import use_threads

DRAWS, PERMUTATIONS, LEVEL = 400, 199, 0.05
PEERS = ["Bray-Curtis", "Jaccard", "Aitchison", "UniFrac"]
TESTS = ["compare-communities", "The paper's kernel", *PEERS]
HALVES = {"chosen on": CHOSEN_ON, "confirmed on": CONFIRMED_ON}
TINY = (3, 12)


def unifrac_branches(
    study: str, table: Counts, tree: CladeTree, placement: Placement
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Take the study's phylogeny or, where it has none, the tree of clades."""
    if not (DATA / study / "tree.nwk").exists():
        own = sparse.identity(len(placement.homes))
        above = sparse.hstack([own, branches_of(placement.homes, tree.parents)], "csr")
        return above, np.append(placement.twigs, tree.lengths)
    phylogeny = load("Phylogeny[Rooted]", f"{study}/tree.nwk").view(Tree)
    nodes = {name: node for node, name in enumerate(phylogeny.names)}
    homes = np.array([nodes[id_] for id_ in table.feature_ids])
    return branches_of(homes, phylogeny.parents), np.append(0, phylogeny.lengths[1:])


def _power(contrast: Contrast, sizes: tuple[int, int]) -> np.ndarray:
    """Groups of unequal size take turns to be the smaller."""
    table, sequences, labels = pool(contrast)
    tree = CladeTree.of(table.matrix, sequences)
    placement = tree.place(sequences)
    branches = unifrac_branches(contrast.study, table, tree, placement)
    spectrum = similarity(Kernel("spectrum", 30), sequences)
    papers = to_distances(spectrum.gram(Transform("relative")(table.matrix)))
    groups = np.repeat([0, 1], sizes)
    design, rng, p_values = Design.of(Question(groups)), np.random.default_rng(2), []
    for seed in range(DRAWS):
        first = seed % 2 if sizes[0] != sizes[1] else 0
        members = [np.flatnonzero(labels == group) for group in (first, 1 - first)]
        rows = np.concatenate(
            [
                rng.choice(each, size, False)
                for each, size in zip(members, sizes, strict=True)
            ]
        )
        counts = table.matrix[rows]
        kernels = community_kernels(
            Communities.on(tree, placement, counts, Thinning.of(counts))
        )
        peers = peer_distances(counts.toarray(), branches, seed)
        p_values.append(
            [
                joint_p_value(kernels, design, PERMUTATIONS, seed, WHITENED),
                mmd_test(papers[rows][:, rows], groups, permutations=PERMUTATIONS).p_value,
                *(
                    permanova_p_value(peers[name], groups, seed, PERMUTATIONS)
                    for name in PEERS
                ),
            ]
        )
    return 100 * np.mean(np.array(p_values) <= LEVEL, axis=0)


def _row(name: str, powers: np.ndarray) -> list[object]:
    return [name, *(f"{power:.0f}" for power in powers)]


def _rows() -> Iterator[list[object]]:
    for half, contrasts in HALVES.items():
        powers = []
        for contrast in contrasts:
            powers.append(_power(contrast, (contrast.size, contrast.size)))
            yield _row(f"{contrast.name} ({contrast.size})", powers[-1])
        yield _row(f"**Mean of those {half}**", np.mean(powers, axis=0))


def run() -> None:
    header = ["Contrast (samples a group)", *TESTS]
    with use_threads(1):
        print_table("Power on real contrasts", header, _rows())


def with_a_tiny_group() -> None:
    rows = (
        _row(f"Those {half}", np.mean([_power(each, TINY) for each in contrasts], axis=0))
        for half, contrasts in HALVES.items()
    )
    with use_threads(1):
        print_table("Mean power of 3 samples against 12", ["Contrasts", *TESTS], rows)
