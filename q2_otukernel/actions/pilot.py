"""A pilot study, as the model that simulations draw from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from skbio import TreeNode

from q2_otukernel.actions.inputs import require_content, require_reads
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids, locate, require_unique
from q2_otukernel.core.simulation.communities import Community
from q2_otukernel.framework import warn

if TYPE_CHECKING:
    from q2_otukernel.core.simulation.partition import Linkage

MOST_FEATURES = 500_000


@dataclass(frozen=True, eq=False)
class Pilot:
    """``table`` has only the features with reads, which the other two follow."""

    table: Counts
    community: Community
    linkage: "Linkage"

    def partition(self, epsilon: float) -> np.ndarray:
        """Cluster the features, and say so if an epsilon above 0 joins none."""
        clusters = self.linkage.partition(epsilon)
        if epsilon and clusters.max() == len(clusters) - 1:
            warn(
                f"No two features are within epsilon={epsilon:g} of each other, so the "
                "groups were drawn from one population."
            )
        return clusters


def fit_pilot(
    table: Counts,
    phylogeny: TreeNode,
    mean_depth: float | None = None,
    depth_size: float | None = None,
) -> Pilot:
    """Fit the community and cluster the tree. Depths default to the pilot's."""
    from q2_otukernel.core.simulation.partition import Linkage, Tips

    require_content(table)
    require_reads(table)
    seen = table.feature_totals > 0
    if not seen.all():
        warn(f"{np.sum(~seen):,} features have no reads in the pilot and were left out.")
        table = table.take_features(np.flatnonzero(seen))
    samples, features = table.matrix.shape
    if samples < 2 or not 2 <= features <= MOST_FEATURES:
        raise InputError(
            f"Give a pilot table with at least 2 samples and 2 to {MOST_FEATURES:,} "
            f"features with reads. This one has {samples:,} and {features:,}."
        )
    linkage = Linkage.of(Tips(*_walk(phylogeny, table.feature_ids)))
    if not linkage.heights.any():
        raise InputError("Give a tree with branch lengths: all its features are 0 apart.")
    fitted = Community.fit(table.matrix)
    community = replace(
        fitted,
        mean_depth=mean_depth or fitted.mean_depth,
        depth_size=depth_size or fitted.depth_size,
    )
    return Pilot(table, community, linkage)


def _walk(tree: TreeNode, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the fields of ``Tips``. A missing or negative branch length counts as 0."""
    wanted = set(ids.tolist())
    names, depths, forks = [], [], []
    fork, pending = 0.0, [(tree, 0.0)]
    while pending:
        node, start = pending.pop()
        fork, depth = min(fork, start), start + max(node.length or 0.0, 0.0)
        if node.children:
            pending += [(child, depth) for child in node.children]
            continue
        # Newick reads an unquoted underscore as a space.
        name = node.name if node.name in wanted else (node.name or "").replace(" ", "_")
        if name in wanted:
            names.append(name)
            depths.append(depth)
            forks.append(fork)
            fork = depth
    tips = as_ids(names)
    require_unique(tips, "the tree's tips")
    remedy = "Give a tree with a tip for every feature, or filter the table by the tree."
    features = np.argsort(locate(ids, tips, remedy))
    if not np.isfinite(depths).all():
        raise InputError("Give a tree whose branch lengths are all finite numbers.")
    return features, np.array(depths), np.array(forks)
