"""Close pairs as they are found and stored. This module needs no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.partitions import Part
from q2_otukernel.core.threads import interruptible

GAP_RULES = ("onegap", "eachgap", "nogaps")
ONEGAP, EACHGAP, NOGAPS = range(3)
ALIGNERS = ("edits", "needleman")
DEFAULT_CUTOFF = 0.03
# Unrelated sequences are about this far apart.
LARGEST_CUTOFF = 0.5
DEFAULT_COVERAGE = 0.8
# Makes up for rounding, so that 200 of 250 letters are 0.8 of them.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Distance:
    """How two sequences are compared. The edit distance has no rules on gaps."""

    gap_rule: str = "onegap"
    count_end_gaps: bool = True
    min_coverage: float = DEFAULT_COVERAGE
    # For unaligned sequences.
    aligner: str = "edits"


class Closeness(NamedTuple):
    """A cutoff and a ``Distance``, as loops take them."""

    cutoff: float
    gap_rule: int
    count_end_gaps: bool
    min_coverage: float


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Each pair of features within ``cutoff``, once, by position in the sorted ``ids``.

    Row r pairs ``owners[r]`` with each of ``partners[offsets[r]:offsets[r + 1]]``.
    Those own later rows, and are in the order of them. ``cutoff`` is None for another
    program's file, in which every pair and every feature that is absent counts as far.
    """

    ids: np.ndarray
    owners: np.ndarray
    offsets: np.ndarray
    partners: np.ndarray
    distances: np.ndarray
    cutoff: float | None

    @classmethod
    def of_pairs(
        cls, ids: np.ndarray, first: np.ndarray, second: np.ndarray, distances: np.ndarray
    ) -> "Neighbors":
        """Take distinct pairs, sorted, each with its earlier feature first."""
        offsets = np.searchsorted(first, np.arange(len(ids) + 1))
        owners = np.arange(len(ids), dtype=np.int32)
        return cls(ids, owners, offsets, second.astype(np.int32), distances, None)

    @interruptible
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pair's earlier feature, later feature and distance, in order."""
        owners = np.repeat(self.owners, np.diff(self.offsets))
        first, second = np.minimum(owners, self.partners), np.maximum(owners, self.partners)
        order = np.argsort(first.astype(np.int64) * len(self.ids) + second)
        return first[order], second[order], self.distances[order]


@dataclass(frozen=True, eq=False)
class NeighborsPart:
    """Some consecutive rows of one search."""

    neighbors: Neighbors
    part: Part


def joined(parts: Sequence[Neighbors]) -> Neighbors:
    """Join searches of consecutive rows of the same sequences."""
    return replace(
        parts[0],
        offsets=np.sum([part.offsets for part in parts], axis=0),
        partners=np.concatenate([part.partners for part in parts]),
        distances=np.concatenate([part.distances for part in parts]),
    )
