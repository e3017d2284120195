"""A pilot study, as the model that simulations draw from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from q2_otukernel.common.inputs import require_content, require_reads
from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.simulation.communities import Community
from q2_otukernel.core.simulation.tree import Tree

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
        return clusters_at(self.linkage, epsilon)


def fit_pilot(
    table: Counts,
    phylogeny: Tree,
    mean_depth: float | None = None,
    depth_size: float | None = None,
) -> Pilot:
    """Fit the community and cluster the tree. Depths default to the pilot's."""
    require_content(table)
    require_reads(table)
    if len(unseen := table.feature_ids[table.feature_totals == 0]):
        warn(
            f"{len(unseen):,} features have no reads in the pilot and were left out.",
            unseen,
        )
    table = usable_pilot(table)
    linkage = linkage_of(table, phylogeny)
    fitted = Community.fit(table.matrix)
    community = replace(
        fitted,
        mean_depth=mean_depth or fitted.mean_depth,
        depth_size=depth_size or fitted.depth_size,
    )
    return Pilot(table, community, linkage)


def usable_pilot(table: Counts) -> Counts:
    """Check a table whose samples all have reads, and keep the features that have some."""
    if (least := table.matrix.data.min()) < 1:
        raise InputError(
            "Give a pilot table of read counts, not proportions: the model takes its "
            f"depths and its noise from them. This one has a count of {least:.3g}."
        )
    table = table.without_absent_features()
    samples, features = table.matrix.shape
    if samples < 2 or not 2 <= features <= MOST_FEATURES:
        raise InputError(
            f"Give a pilot table with at least 2 samples and 2 to {MOST_FEATURES:,} "
            f"features with reads. This one has {samples:,} and {features:,}."
        )
    return table


def linkage_of(table: Counts, phylogeny: Tree) -> "Linkage":
    from q2_otukernel.core.simulation.partition import Linkage

    linkage = Linkage.of(phylogeny.tips(table.feature_ids))
    if not linkage.heights.any():
        raise InputError("Give a tree with branch lengths: all its features are 0 apart.")
    return linkage


def clusters_at(linkage: "Linkage", epsilon: float) -> np.ndarray:
    """Cluster the features, and say so if an epsilon above 0 joins none."""
    clusters = linkage.partition(epsilon)
    if epsilon and clusters.max() == len(clusters) - 1:
        warn(
            f"No two features are within epsilon={epsilon:g} of each other, so the "
            "groups were drawn from one population."
        )
    return clusters
