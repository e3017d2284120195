"""The one depth at which a model compares samples.

The shallowest sample would cost the others most of their reads. So the depth is one
that nine in ten samples reach, in every class: the few that fall short of it cannot
tell the classes apart. It is rounded down to a rung of a ladder, so that folds and
shallow new samples share their kernels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

_SHORT_SHARE = 0.1
# A sample has failed at a twentieth of its class's median, or below this many reads.
_FAILED_FACTOR, _FEW_READS = 20, 100
_RUNGS_PER_DOUBLING = 2
# The expectations are accurate up to the last.
_LOWEST, _HIGHEST = 16, 2**18


@dataclass(frozen=True)
class Depth:
    """Samples are thinned to ``reads``, and counts below ``floor`` are lost."""

    reads: float
    floor: int

    def __post_init__(self) -> None:
        known = type(self.floor) is int and 1 <= self.floor <= _HIGHEST
        if not (known and _LOWEST <= self.reads <= _HIGHEST):
            raise ValueError(f"there is no such depth as {self}")

    @classmethod
    def learn(cls, counts: sparse.csr_matrix, values: np.ndarray, floor: int) -> "Depth":
        """A number's classes are the values above its mean, and the others."""
        totals = _totals(counts, floor)
        classes = values > values.mean() if values.dtype.kind == "f" else values
        few, reached = min(_FEW_READS, np.median(totals) / 2), []
        for own in (totals[classes == each] for each in set(classes)):
            if len(sound := own[own >= max(few, np.median(own) / _FAILED_FACTOR)]):
                reached.append(np.sort(sound)[int(_SHORT_SHARE * len(sound))])
        return cls(float(_rungs(min(reached))), floor)

    def topped_up(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Scale up the samples that fall short, or all their taxa would seem scarce."""
        factors = self.reads / np.maximum(_totals(counts, self.floor), 1)
        factors = np.repeat(np.maximum(factors, 1), np.diff(counts.indptr))
        scaled = counts.astype(float)
        scaled.data *= np.where(counts.data >= self.floor, factors, 1)
        return scaled

    def reached(self, counts: sparse.csr_matrix) -> np.ndarray:
        """Return these reads for each sample that has them, and a lower rung for others."""
        return np.minimum(_rungs(_totals(counts, self.floor)), self.reads)


def _rungs(reads: np.ndarray) -> np.ndarray:
    steps = np.floor(_RUNGS_PER_DOUBLING * np.log2(np.clip(reads, _LOWEST, _HIGHEST)))
    return np.floor(2 ** (steps / _RUNGS_PER_DOUBLING))


def _totals(counts: sparse.csr_matrix, floor: int) -> np.ndarray:
    kept = counts.data * (counts.data >= floor) if floor > 1 else counts.data
    matrix = sparse.csr_matrix((kept, counts.indices, counts.indptr), counts.shape)
    return matrix @ np.ones(counts.shape[1])
