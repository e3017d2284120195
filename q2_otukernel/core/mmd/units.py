"""What a study's design allows to be permuted.

A test permutes *units* within *strata*. A subject whose label varies is a
stratum, and its samples are the units. A subject whose label is constant is one
unit, the mean of its samples in feature space, and all such subjects share one
stratum. The four schemes are the cases of that one rule.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.products import by_rows

FREE, WITHIN, WHOLE, MIXED = "samples", "within subjects", "whole subjects", "mixed"
SCHEMES = (FREE, WITHIN, WHOLE, MIXED)


@dataclass(frozen=True, eq=False)
class Units:
    """``of_sample`` is each sample's unit; ``whole`` marks the units that are subjects."""

    subjects: np.ndarray
    of_sample: np.ndarray
    strata: np.ndarray
    whole: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, subjects: np.ndarray | None) -> "Units":
        """Find the units; with no ``subjects``, each sample is its own subject."""
        samples = np.arange(len(values))
        _, first, subjects = np.unique(
            samples if subjects is None else subjects,
            return_index=True,
            return_inverse=True,
        )
        varies = np.bincount(subjects, values != values[first][subjects])[subjects] > 0
        # Units keep the order of their first samples.
        leaders, of_sample = np.unique(
            np.where(varies, samples, first[subjects]), return_inverse=True
        )
        strata = np.where(varies, subjects, -1)[leaders]
        strata = np.unique(strata, return_inverse=True)[1]
        return cls(subjects, of_sample, strata, ~varies[leaders])

    def __len__(self) -> int:
        return len(self.strata)

    @property
    def scheme(self) -> str:
        if self.whole.all():
            return FREE if len(self) == len(self.of_sample) else WHOLE
        return MIXED if self.whole.any() else WITHIN

    def means(self, rows: np.ndarray) -> np.ndarray:
        """Turn a row for each sample into a row for each unit."""
        return rows if len(self) == len(rows) else _means_by(self.of_sample, rows)

    def kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the inner products of the units, from those of the samples."""
        if len(self) == len(kernel):
            return kernel
        means = _averaging(self.of_sample)
        return by_rows((len(self),) * 2, lambda rows: (means @ (means[rows] @ kernel).T).T)

    def deviation_kernel(self, kernel: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Return the inner products of the units' ``deviations``, each times its scale."""
        means = _means_by(self.strata, kernel)

        def rows_of(rows: slice) -> np.ndarray:
            centred = self.deviations((kernel[rows] - means[self.strata[rows]]).T)
            return centred.T * scales * scales[rows, None]

        return by_rows(kernel.shape, rows_of)

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """Subtract from each unit's row the mean of its stratum."""
        means = _means_by(self.strata, rows)
        return rows - (means if len(means) == 1 else means[self.strata])

    def spreads(self, kernel: np.ndarray) -> np.ndarray:
        """Return each unit's squared distance from the mean of its stratum."""
        to_mean = with_own_mean(self.strata, kernel)
        return kernel.diagonal() - to_mean - self.deviations(to_mean)


def _means_by(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Average the rows that share a code."""
    if not codes.any():
        return rows.mean(axis=0, keepdims=True)
    return _averaging(codes) @ rows


def with_own_mean(codes: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Return each point's inner product with the mean of those that share its code."""
    sums = by_rows(
        codes.shape, lambda rows: kernel[rows].sum(axis=1, where=codes[rows, None] == codes)
    )
    return sums / np.bincount(codes)[codes]


def _averaging(codes: np.ndarray) -> sparse.csr_matrix:
    shares = 1 / np.bincount(codes)[codes]
    return sparse.csr_matrix((shares, (codes, np.arange(len(codes)))))
