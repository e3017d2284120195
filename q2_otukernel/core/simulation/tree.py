"""A phylogenetic tree, and the features' places in it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids, locate, require_unique

if TYPE_CHECKING:
    from q2_otukernel.core.kernels.clades import CladeTree, Placement


@dataclass(frozen=True, eq=False)
class Tips:
    """The features as tips of a tree, in the order that a depth-first walk meets them.

    Tip i is the feature ``features[i]``, at ``depths[i]`` from the root.
    ``forks[i]`` is the depth of its common ancestor with tip i - 1.
    """

    features: np.ndarray
    depths: np.ndarray
    forks: np.ndarray


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in depth-first order. The root comes first, and is its own parent."""

    names: list[str]
    parents: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of_clades(
        cls, clades: "CladeTree", placement: "Placement", feature_ids: np.ndarray
    ) -> "Tree":
        """Give each feature a tip, on its twig of the string kernel's tree."""
        parents = np.append(clades.parents, placement.homes)
        root, nodes = len(clades.parents) - 1, np.arange(len(parents))
        branches = sparse.csr_matrix((nodes + 1, (parents, nodes)), (len(nodes),) * 2)
        order = depth_first_order(branches, root, return_predecessors=False)
        names = [""] * (root + 1) + feature_ids.tolist()
        return cls(
            [names[node] for node in order],
            np.argsort(order)[parents[order]],
            np.append(clades.lengths, placement.twigs)[order],
        )

    def tips(self, feature_ids: np.ndarray) -> Tips:
        """Find each feature's tip. A negative branch length counts as 0."""
        leaves = np.setdiff1d(np.arange(len(self.names)), self.parents)
        wanted, written = set(feature_ids.tolist()), [self.names[i] for i in leaves]
        # Newick writes a space as an underscore, and some programs undo that.
        unmatched = {id_.replace(" ", "_"): id_ for id_ in sorted(wanted - set(written))}
        names = as_ids(
            name if name in wanted else unmatched.get(name.replace(" ", "_"), name)
            for name in written
        )
        kept = np.array([name in wanted for name in names], bool)
        require_unique(names[kept], "the tree's tips")
        remedy = (
            "Give a tree with a tip for every feature, or filter the table by the tree."
        )
        features = np.argsort(locate(feature_ids, names[kept], remedy))
        nodes, depths = leaves[kept], self._depths()
        if not np.isfinite(depths[nodes]).all():
            raise InputError("Give a tree whose branch lengths are all finite numbers.")
        # Between two tips, the walk's highest branch leaves their common ancestor.
        starts = depths[self.parents[: nodes[-1] + 1]]
        return Tips(
            features, depths[nodes], np.minimum.reduceat(starts, np.r_[0, nodes[:-1] + 1])
        )

    def _depths(self) -> np.ndarray:
        depths = np.maximum(self.lengths, 0).tolist()
        depths[0] = 0.0
        for node, parent in enumerate(self.parents.tolist()):
            depths[node] += depths[parent]
        return np.array(depths)
