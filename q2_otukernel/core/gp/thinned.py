"""Samples as their expected presence and logs at one depth, by feature and by clade.

The expectation of a deep sample is smoother than that of a shallow one, which a
distance would see. So each sample also has a *spread*, its total variance under
thinning. With both spreads added, a squared distance is what rarefying would give on
average, whatever the two depths.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_otukernel.core.gp.candidates import IDENTITY, LOGS, PRESENCE, THINNED
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.model import Clades
from q2_otukernel.core.ids import locate
from q2_otukernel.core.kernels.clades import CladeTree
from q2_otukernel.core.kernels.similarity import Similarity
from q2_otukernel.core.kernels.thinning import Expected, Thinning, expectations
from q2_otukernel.core.kernels.transforms import Profiles, Transform
from q2_otukernel.core.linalg import inner_products, product
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks

# Up to eight times as many predicted no better, and the tree's time grows with them.
MOST_TIPS = 320
_LETTERS_AT_ONCE = 3_000_000


@dataclass(frozen=True, eq=False)
class ThinnedProfiles:
    """Samples by features, and by a tree's nodes, each times the root of its branch."""

    features: sparse.csr_matrix
    nodes: np.ndarray
    spreads: np.ndarray

    def take(self, rows: slice) -> "ThinnedProfiles":
        return ThinnedProfiles(self.features[rows], self.nodes[rows], self.spreads[rows])

    @property
    def squares(self) -> np.ndarray:
        own = self.features.power(2) @ np.ones(self.features.shape[1])
        return own + np.square(self.nodes).sum(axis=1)

    def gram(self, other: "ThinnedProfiles | None" = None) -> np.ndarray:
        """Return the inner products with the ``other`` samples, or else with these."""
        unrelated = Similarity(IDENTITY, self.features.shape[1], [])
        gram = unrelated.gram(self.profiles(), other.profiles() if other else None)
        if self.nodes.size:
            nodes = self.nodes
            gram += product(nodes, other.nodes.T) if other else inner_products(nodes.T)
        return gram

    def profiles(self) -> Profiles:
        return Profiles(self.features, np.zeros(len(self.spreads)))


def clades_of(counts: sparse.csr_matrix, sequences: Sequences) -> Clades:
    tree = CladeTree.of(counts, sequences, MOST_TIPS)
    tips = locate(tree.tips.ids, sequences.ids, "")
    return Clades(tips, tree.parents, tree.heights, *_placed(tree, sequences))


def _placed(tree: CladeTree, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """Return homes and twigs. Blocks number their words apart, and so share that work."""
    count = 2 * -(-len(sequences.letters) // (2 * _LETTERS_AT_ONCE))
    blocks = np.array_split(
        np.arange(len(sequences)), count if len(sequences) > 4 * MOST_TIPS else 1
    )
    places = map_blocks(lambda rows: tree.place(sequences.take(rows)), blocks)
    return np.concatenate([x.homes for x in places]), np.concatenate(
        [x.twigs for x in places]
    )


def with_new_features(clades: Clades, sequences: Sequences) -> Clades:
    """Place the ``sequences`` that come after the study's own."""
    tree = CladeTree(sequences.take(clades.tips), clades.parents, clades.heights)
    new = tree.place(sequences.take(np.arange(len(clades.homes), len(sequences))))
    homes, twigs = np.append(clades.homes, new.homes), np.append(clades.twigs, new.twigs)
    return replace(clades, homes=homes, twigs=twigs)


class Thinned:
    """A table at one depth. Index it by a transform, and by whether clades are pooled.

    Relative abundances are their own expectation at any depth, and are given no spread.
    """

    def __init__(self, counts: sparse.csr_matrix, clades: Clades, depth: Depth) -> None:
        self._counts, self._clades, self._depth = counts, clades, depth

    @cached_property
    def _moments(self) -> dict[str, tuple[Expected, Expected]]:
        clades, depth = self._clades, self._depth
        counts, thinning = depth.topped_up(self._counts), Thinning(depth.reads, depth.floor)
        presence, logs, squared_logs = expectations(
            counts, thinning, clades.homes, clades.parents, with_squares=True
        )
        return {PRESENCE: (presence, presence), LOGS: (logs, squared_logs)}

    @cached_property
    def _relative(self) -> tuple[Expected, Expected]:
        shares, clades = Transform("relative")(self._counts).matrix, self._clades
        homes = sparse.identity(len(clades.parents), format="csr")[clades.homes]
        pooled = (shares @ homes).toarray() @ lineages(clades)
        return Expected(pooled, shares), Expected(pooled**2, shares.power(2))

    def __getitem__(self, key: tuple[str, bool]) -> ThinnedProfiles:
        mean, square = self._moments[key[0]] if key[0] in THINNED else self._relative
        clades = self._clades
        features, variances = mean.features, square.features.copy()
        variances.data -= features.data**2
        nodes, weights, spreads = mean.clades[:, :0], np.ones(features.shape[1]), 0.0
        if key[1]:
            features, weights, lengths = features.copy(), clades.twigs, clades.lengths
            features.data *= np.sqrt(weights)[features.indices]
            features.eliminate_zeros()
            nodes = mean.clades * np.sqrt(lengths)
            spreads = square.clades @ lengths - np.einsum("ij,ij->i", nodes, nodes)
        # The quadrature's error can leave a sample that is not thinned a little below 0.
        return ThinnedProfiles(
            features, nodes, np.maximum(variances @ weights + spreads, 0)
        )


def lineages(clades: Clades) -> sparse.csr_matrix:
    """Return nodes by nodes: each row marks a node, and all that are above it."""
    rows = nodes = np.arange(len(clades.parents))
    pairs = [(rows, nodes)]
    while (climbing := clades.parents[nodes] != nodes).any():
        rows, nodes = rows[climbing], clades.parents[nodes[climbing]]
        pairs.append((rows, nodes))
    below, above = np.concatenate(pairs, axis=1)
    return sparse.csr_matrix((np.ones(len(below)), (below, above)))
