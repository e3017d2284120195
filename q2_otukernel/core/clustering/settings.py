"""What a user chooses about clustering, and what comes back. No compiler is needed."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF

# Each method's peak memory for a close pair, in bytes, with the search before it.
BYTES_PER_PAIR = {
    "opticlust": 16,
    "nearest": 16,
    "furthest": 80,
    "average": 80,
    "agc": 16,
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

    def described(self) -> dict[str, object]:
        """Return the settings that had an effect."""
        if self.method == "opticlust":
            return asdict(self)
        return {"cutoff": self.cutoff, "method": self.method}


@dataclass(frozen=True, eq=False)
class Clustering:
    """Each feature's OTU as a number, and the score after each stage."""

    labels: np.ndarray
    history: dict[str, Confusion]
    # Close pairs that a split by taxonomy kept apart; they are among the FNs.
    pairs_across_taxa: int = 0

    def stats(self, info: dict[str, object], **columns: float) -> pd.DataFrame:
        """Make the table of ``OTUClusteringStats``, with any columns more."""
        rows = [confusion.reported() for confusion in self.history.values()]
        table = pd.DataFrame(rows, pd.Index(self.history, name="stage"))
        table = table.assign(pairs_across_taxa=self.pairs_across_taxa, **columns)
        sizes = np.bincount(self.labels)
        histogram = np.unique(sizes[sizes > 0], return_counts=True)
        table.attrs = info | {"otu_sizes": np.transpose(histogram).tolist()}
        return table
