"""What a user chooses about clustering, and what comes back. No compiler is needed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF

STARTS = ("singleton", "oneotu")


class Method(NamedTuple):
    title: str
    bytes_per_pair: int = 0  # peak memory for a distance, with the search before it
    needs_distances: bool = False  # of the close pairs, and not only which they are
    options: tuple[str, ...] = ()  # the settings that it uses, beside the cutoff


OPTIONS = ("metric", "refine", "initialize", "delta", "max_passes", "seed")
METHODS = {
    "opticlust": Method("OptiClust", options=OPTIONS),
    "nearest": Method("Nearest neighbour"),
    "furthest": Method("Furthest neighbour", bytes_per_pair=80, needs_distances=True),
    # It makes a wider search of its own, with distances.
    "average": Method("Average neighbour", bytes_per_pair=80),
    "agc": Method("Greedy, by abundance"),
    "dgc": Method("Greedy, by distance", bytes_per_pair=45, needs_distances=True),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The actions' parameters of the same names, with their defaults."""

    cutoff: float = DEFAULT_CUTOFF
    method: str = "opticlust"
    metric: str = "mcc"
    refine: bool = True
    initialize: str = "singleton"
    delta: float = 1e-4
    max_passes: int = 100
    seed: int = 0

    def described(self) -> dict[str, object]:
        """Return the settings that had an effect."""
        names = "cutoff", "method", *METHODS[self.method].options
        return {name: getattr(self, name) for name in names}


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
