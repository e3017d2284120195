"""A feature table."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Counts:
    """Reads of each feature (a column) in each sample (a row), as float64 CSR."""

    sample_ids: np.ndarray
    feature_ids: np.ndarray
    matrix: sparse.csr_matrix

    @property
    def sample_totals(self) -> np.ndarray:
        return np.asarray(self.matrix.sum(axis=1)).ravel()

    @property
    def feature_totals(self) -> np.ndarray:
        return np.asarray(self.matrix.sum(axis=0)).ravel()

    def take_samples(self, rows: np.ndarray) -> "Counts":
        return Counts(self.sample_ids[rows], self.feature_ids, self.matrix[rows])

    def take_features(self, columns: np.ndarray) -> "Counts":
        matrix = self.matrix[:, columns]
        matrix.sort_indices()
        return Counts(self.sample_ids, self.feature_ids[columns], matrix)

    def without_absent_features(self) -> "Counts":
        return self.take_features(np.flatnonzero(self.feature_totals))
