"""What a user chooses about clustering, and what comes back. No compiler is needed."""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF

# Each method's peak memory for a close pair, in bytes, with the search before it.
BYTES_PER_PAIR = {
    "opticlust": 13,
    "nearest": 13,
    "furthest": 80,
    "average": 80,
    "agc": 13,
    "dgc": 45,
}
METHODS = tuple(BYTES_PER_PAIR)
STARTS = ("singleton", "oneotu")


@dataclass(frozen=True)
class Settings:
    """All but the first two are OptiClust's."""

    cutoff: float = DEFAULT_CUTOFF
    method: str = "opticlust"
    metric: str = "mcc"
    refine: bool = True
    initialize: str = "singleton"
    delta: float = 1e-4
    max_passes: int = 100
    seed: int = 0

    @property
    def needs_distances(self) -> bool:
        return self.method in ("furthest", "dgc")


@dataclass(frozen=True, eq=False)
class Clustering:
    """Each feature's OTU as a number, and the score after each named stage."""

    labels: np.ndarray
    history: list[tuple[str, Confusion]]
    # Close pairs that a split by taxonomy kept apart; they are among the FNs.
    pairs_across_taxa: int = 0
