"""An assignment of features to OTUs, with the running counts that score it."""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.clustering.graph import Graph
from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.jit import inline, njit

# The entries of ``OTUs.tally``.
TRUE_PAIRS, FALSE_PAIRS, SPARE_SLOTS = range(3)


class OTUs(NamedTuple):
    """There is a slot for each feature, and an OTU is a slot that is not empty."""

    labels: np.ndarray  # each feature's slot
    sizes: np.ndarray  # each slot's count of features
    close_mates: np.ndarray  # each feature's count of neighbours in its own OTU
    spare: np.ndarray  # a stack of the empty slots
    tally: np.ndarray

    @classmethod
    def counted(cls, labels: np.ndarray, close_mates: np.ndarray) -> "OTUs":
        sizes = np.bincount(labels, minlength=len(labels)).astype(np.int32)
        bare = cls(labels.astype(np.uint32), sizes, close_mates, np.empty(0), np.empty(0))
        return bare.among(np.arange(len(labels)))

    @property
    def far_mates(self) -> np.ndarray:
        return self.sizes[self.labels] - 1 - self.close_mates

    def among(self, members: np.ndarray) -> "OTUs":
        """Count the pairs of some features only, which keep to their own slots.

        The result shares the assignment, and moves in it leave this tally behind.
        """
        spare = members.astype(np.uint32)
        empty = members[self.sizes[members] == 0]
        spare[: len(empty)] = empty[::-1]
        close = self.close_mates[members].sum(dtype=np.int64)
        mates = self.sizes[self.labels[members]].sum(dtype=np.int64) - len(members)
        tally = np.array([close // 2, (mates - close) // 2, len(empty)])
        return self._replace(spare=spare, tally=tally)

    def confusion(self, close: int) -> Confusion:
        """Score the whole assignment, given the count of close pairs."""
        size = len(self.labels)
        tp, fp, spare = self.among(np.arange(size)).tally.tolist()
        tn = size * (size - 1) // 2 - close - fp
        return Confusion(size - spare, tp, tn, fp, close - tp)


def otus_of(graph: Graph, labels: np.ndarray) -> OTUs:
    """Count the pairs of an assignment, whose labels are less than its length."""
    joined = np.flatnonzero(np.bincount(labels)[labels] > 1)
    labels, close_mates = labels.astype(np.uint32), np.zeros(graph.size, np.int32)
    for features in graph.blocks(joined):
        _count_close_mates(graph, labels, features, close_mates)
    return OTUs.counted(labels, close_mates)


@inline
def neighbors_of(graph: Graph, feature: int) -> np.ndarray:
    return graph.partners[graph.offsets[feature] : graph.offsets[feature + 1]]


@njit
def _count_close_mates(
    graph: Graph, labels: np.ndarray, features: np.ndarray, close_mates: np.ndarray
) -> None:
    for feature in features:
        own, count = labels[feature], 0
        for neighbor in neighbors_of(graph, feature):
            count += labels[neighbor] == own
        close_mates[feature] = count
