"""Clades that the string kernel finds, with no alignment or phylogeny.

The commonest features are the tips of an average-linkage tree of 1 - S, where S is
the normalised spectrum kernel. Any other feature hangs on a twig of its own, from the
path between its most similar tip and the root. Time so grows only linearly with the
features.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.memo import remembered
from q2_otukernel.core.sequences.encoding import Sequences

# Sequences that are 97% alike share three in four of these words, and at 75% few.
KERNEL = Kernel("spectrum", 10)
# Their matrix takes 50 MB, and their linkage a tenth of a second.
MOST_TIPS = 2_500


@dataclass(frozen=True, eq=False)
class Placement:
    """Feature j hangs from the node ``homes[j]``, on a twig as long as ``twigs[j]``."""

    homes: np.ndarray
    twigs: np.ndarray


@dataclass(frozen=True, eq=False)
class CladeTree:
    """The tips are the first nodes, and a node comes before its parent.

    The root is last, and its own parent. Heights run from 0 at the tips to at most 1.
    """

    tips: Sequences
    parents: np.ndarray
    heights: np.ndarray

    @classmethod
    def of(
        cls, counts: sparse.csr_matrix, sequences: Sequences, most_tips: int | None = None
    ) -> "CladeTree":
        """Join the features that most samples have; ``counts`` has a column for each."""
        samples = np.bincount(counts.indices, minlength=len(sequences))
        reads = np.bincount(counts.indices, counts.data, len(sequences))
        commonest = np.lexsort((-reads, -samples))[
            : min(np.count_nonzero(reads), most_tips or MOST_TIPS)
        ]
        tips = sequences.take(commonest)
        return remembered(lambda: cls._joined(tips), "tree", *_content(tips))

    @classmethod
    def _joined(cls, tips: Sequences) -> "CladeTree":
        parents, heights = np.arange(2 * len(tips) - 1), np.zeros(2 * len(tips) - 1)
        if len(tips) > 1:
            apart = 1 - squareform(similarity(KERNEL, tips).matrix(), checks=False)
            merges = linkage(np.maximum(apart, 0), "average")
            parents[merges[:, :2].astype(int)] = parents[len(tips) :, None].copy()
            heights[len(tips) :] = merges[:, 2]
        return cls(tips, parents, heights)

    @property
    def lengths(self) -> np.ndarray:
        """The length of the branch above each node."""
        return self.heights[self.parents] - self.heights

    def place(self, sequences: Sequences) -> Placement:
        """Hang each sequence on the tree. No sequence's place depends on the others."""
        inputs = *_content(self.tips), self.parents, self.heights, *_content(sequences)
        return remembered(lambda: self._placed(sequences), "placement", *inputs)

    def _placed(self, sequences: Sequences) -> Placement:
        homes, twigs = self.tips.positions_of(sequences), np.zeros(len(sequences))
        if len(others := np.flatnonzero(homes < 0)):
            ids = [*self.tips.ids, *sequences.ids[others]]
            joint = Sequences.of(ids, self.tips.texts() + sequences.texts(others))
            nodes, alike = similarity(KERNEL, joint).most_similar_of_first(len(self.tips))
            twigs[others] = np.maximum(1 - alike, 0)
            # Each climbs to the node on its tip's path whose height is nearest its own.
            middles = np.append((self.heights + self.lengths / 2)[:-1], np.inf)
            while (low := middles[nodes] < twigs[others]).any():
                nodes[low] = self.parents[nodes[low]]
            homes[others] = nodes
        return Placement(homes, twigs)


def _content(sequences: Sequences) -> tuple[object, ...]:
    return sequences.ids, sequences.letters, sequences.offsets
