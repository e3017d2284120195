"""An assignment of features to OTUs, with the running counts that score it."""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.links import Graph, bit_of, entries_of

# The entries of ``OTUs.tally``.
TRUE_PAIRS, FALSE_PAIRS, SPARE_SLOTS = range(3)


@typed_once
class OTUs(NamedTuple):
    """There is a slot for each feature, and an OTU is a slot that is not empty.

    Features are in the order of a graph's rows.
    """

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
    labels = labels.astype(np.uint32)
    return OTUs.counted(labels, count_close_mates(graph, labels))


@njit
def count_close_mates(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Mark the members of one OTU at a time, and count each one's marked neighbours."""
    size = len(labels)
    close_mates, marked = np.zeros(size, np.int32), np.zeros(size // 64 + 1, np.uint64)
    # Each OTU's members form a list.
    firsts, nexts = np.full(size, -1), np.empty(size, np.int64)
    for row in range(size - 1, -1, -1):
        nexts[row], firsts[labels[row]] = firsts[labels[row]], row
    for first in firsts:
        if first < 0 or nexts[first] < 0:
            continue
        row = first
        while row >= 0:
            marked[row >> 6] |= bit_of(row)
            row = nexts[row]
        row = first
        while row >= 0:
            count = np.uint64(0)
            for entry in entries_of(graph, row):
                count += popcount(graph.masks[entry] & marked[graph.words[entry]])
            close_mates[row], row = count, nexts[row]
        row = first
        while row >= 0:
            marked[row >> 6], row = 0, nexts[row]
    return close_mates
