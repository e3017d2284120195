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


def _power(contrast: Contrast) -> np.ndarray:
    table, sequences, labels = pool(contrast)
    tree = CladeTree.of(table.matrix, sequences)
    placement = tree.place(sequences)
    branches = unifrac_branches(contrast.study, table, tree, placement)
    spectrum = similarity(Kernel("spectrum", 30), sequences)
    papers = to_distances(spectrum.gram(Transform("relative")(table.matrix)))
    groups = np.repeat([0, 1], contrast.size)
    design, rng, p_values = Design.of(Question(groups)), np.random.default_rng(2), []
    for seed in range(DRAWS):
        members = (np.flatnonzero(labels == group) for group in (0, 1))
        rows = np.concatenate([rng.choice(each, contrast.size, False) for each in members])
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


def _rows() -> Iterator[list[object]]:
    def row(name: str, powers: np.ndarray) -> list[object]:
        return [name, *(f"{power:.0f}" for power in powers)]

    every = []
    for half, contrasts in (("chosen on", CHOSEN_ON), ("confirmed on", CONFIRMED_ON)):
        for contrast in contrasts:
            every.append(_power(contrast))
            yield row(f"{contrast.name} ({contrast.size})", every[-1])
        yield row(f"**Mean of those {half}**", np.mean(every[-len(contrasts) :], axis=0))


def run() -> None:
    header = [
        "Contrast (samples a group)",
        "compare-communities",
        "The paper's kernel",
        *PEERS,
    ]
    with use_threads(1):
        print_table("Power on real contrasts", header, _rows())
