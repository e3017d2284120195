"""Samples as their expected presence and logs at one depth, by feature and by clade.

The expectation of a deep sample is smoother than that of a shallow one, which a
distance would see. So each sample also has a *spread*, its total variance under
thinning. With both spreads added, a squared distance is what rarefying would give on
average, whatever the two depths.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from q2_otukernel.core.gp.candidates import IDENTITY, LOGS, PRESENCE
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.linalg import product
from q2_otukernel.core.gp.model import Clades
from q2_otukernel.core.ids import locate
from q2_otukernel.core.kernels.clades import CladeTree
from q2_otukernel.core.kernels.similarity import Similarity
from q2_otukernel.core.kernels.thinning import Thinning, expectations
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.sequences.encoding import Sequences

# Four times as many predicted no better, and the tree's time grows with them.
MOST_TIPS = 640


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
            gram += product(self.nodes, (other or self).nodes.T)
        return gram

    def profiles(self) -> Profiles:
        return Profiles(self.features, np.zeros(len(self.spreads)))


def clades_of(counts: sparse.csr_matrix, sequences: Sequences) -> Clades:
    tree = CladeTree.of(counts, sequences, MOST_TIPS)
    tips, places = locate(tree.tips.ids, sequences.ids, ""), tree.place(sequences)
    return Clades(tips, tree.parents, tree.heights, places.homes, places.twigs)


def with_new_features(clades: Clades, sequences: Sequences) -> Clades:
    """Place the ``sequences`` that come after the study's own."""
    tree = CladeTree(sequences.take(clades.tips), clades.parents, clades.heights)
    new = tree.place(sequences.take(np.arange(len(clades.homes), len(sequences))))
    homes, twigs = np.append(clades.homes, new.homes), np.append(clades.twigs, new.twigs)
    return replace(clades, homes=homes, twigs=twigs)


def thinned_profiles(
    counts: sparse.csr_matrix, clades: Clades, depth: Depth
) -> dict[tuple[str, bool], ThinnedProfiles]:
    """Return the profiles of each transform, with clades and without."""
    thinning = Thinning(depth.reads, depth.floor)
    presence, logs, squared_logs = expectations(
        counts, thinning, clades.homes, clades.parents, with_squares=True
    )
    made, no_nodes = {}, np.empty((counts.shape[0], 0))
    for name, mean, square in ((PRESENCE, presence, presence), (LOGS, logs, squared_logs)):
        by_feature = square.features - mean.features.power(2)
        by_node = square.clades - mean.clades**2
        # The quadrature's error can leave a sample that is not thinned a little below 0.
        spreads = np.maximum(by_feature @ np.ones(counts.shape[1]), 0)
        made[name, False] = ThinnedProfiles(mean.features, no_nodes, spreads)
        made[name, True] = ThinnedProfiles(
            (mean.features @ sparse.diags(np.sqrt(clades.twigs))).sorted_indices(),
            mean.clades * np.sqrt(clades.lengths),
            np.maximum(by_feature @ clades.twigs + by_node @ clades.lengths, 0),
        )
    return made


def lineages(clades: Clades) -> sparse.csr_matrix:
    """Return nodes by nodes: each row marks a node, and all that are above it."""
    rows = nodes = np.arange(len(clades.parents))
    pairs = [(rows, nodes)]
    while (climbing := clades.parents[nodes] != nodes).any():
        rows, nodes = rows[climbing], clades.parents[nodes[climbing]]
        pairs.append((rows, nodes))
    below, above = np.concatenate(pairs, axis=1)
    return sparse.csr_matrix((np.ones(len(below)), (below, above)))
