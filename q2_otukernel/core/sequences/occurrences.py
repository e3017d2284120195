"""Which features each sample holds, and each sample's summary of a value of theirs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Sample ``samples[i]`` holds ``reads[i]`` of feature ``features[i]``.

    Summaries count each feature once, so that no one taxon speaks for a sample.
    """

    samples: np.ndarray
    features: np.ndarray
    reads: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: sparse.csr_matrix) -> "Occurrences":
        cells = matrix.tocoo()
        return cls(cells.row, cells.col, cells.data, matrix.shape)

    def among(self, features: np.ndarray) -> "Occurrences":
        """Keep the features of a mask."""
        kept = features[self.features]
        cells = self.samples[kept], self.features[kept], self.reads[kept]
        return Occurrences(*cells, self.shape)

    @cached_property
    def richness(self) -> np.ndarray:
        return np.bincount(self.samples, minlength=self.shape[0])

    @cached_property
    def depths(self) -> np.ndarray:
        return np.bincount(self.samples, self.reads, self.shape[0])

    def held_by(self, samples: np.ndarray) -> np.ndarray:
        """Mark the features that any sample of a mask holds."""
        return np.bincount(self.features, samples[self.samples], self.shape[1]) > 0

    def values_in(self, samples: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a feature's value once for each sample of a mask that holds it."""
        return values[self.features[samples[self.samples]]]

    @cached_property
    def homes(self) -> np.ndarray:
        """The sample that has the most reads of each feature."""
        by_feature = np.lexsort((self.reads, self.features))
        homes = np.zeros(self.shape[1], np.int64)
        homes[self.features[by_feature]] = self.samples[by_feature]
        return homes

    def quantiles(self, values: np.ndarray, fraction: float = 0.5) -> np.ndarray:
        """Return a quantile of whole numbers for each sample; 0 for an empty one."""
        own = values[self.features]
        low, span = own.min(initial=0), np.ptp(np.append(own, 0)) + 1
        ordered = np.sort(self.samples * np.int64(span) + own - low) % span + low
        places = np.cumsum(self.richness) - self.richness + self.richness * fraction
        return np.append(ordered, 0)[np.where(self.richness, places.astype(int), -1)]

    def share(self, marked: np.ndarray) -> np.ndarray:
        """Return the fraction of each sample's features that a mask marks."""
        return self._mean(marked[self.features])

    def share_near(self, values: np.ndarray, centres: np.ndarray, slack: int) -> np.ndarray:
        """Return the fraction of each sample's features within ``slack`` of its centre."""
        return self._mean(np.abs(values[self.features] - centres[self.samples]) <= slack)

    def _mean(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self.samples, cells, self.shape[0]) / self.richness.clip(1)
