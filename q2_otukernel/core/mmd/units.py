"""What a study's design allows to be permuted.

A test permutes *units* within *strata*. A subject whose label varies is a
stratum, and its samples are the units. A subject whose label is constant is one
unit, the mean of its samples in feature space, and all such subjects share one
stratum. The four schemes are the cases of that one rule.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

FREE, WITHIN, WHOLE, MIXED = "samples", "within subjects", "whole subjects", "mixed"
SCHEMES = (FREE, WITHIN, WHOLE, MIXED)

# Identical replicates must not get an infinite weight.
_LEAST_NOISE = 0.01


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
        return rows if len(self) == len(rows) else _means(self.of_sample, rows)

    def kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the inner products of the units, from those of the samples."""
        return self.means(self.means(kernel).T).T

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """Subtract from each unit's row the mean of its stratum."""
        means = _means(self.strata, rows)
        return rows - (means if len(means) == 1 else means[self.strata])

    def spreads(self, kernel: np.ndarray) -> np.ndarray:
        """Return each unit's squared distance from the mean of its stratum."""
        to_mean = _means(self.strata, kernel)[self.strata, np.arange(len(self))]
        return kernel.diagonal() - to_mean - self.deviations(to_mean)

    def weights(self, kernel: np.ndarray) -> np.ndarray | None:
        """Return each unit's precision, or None where all are alike.

        The mean of few samples is noisier than the mean of many. If one group was
        sampled more often, an unweighted test takes that for a difference. The
        variances between and within subjects come from a one-way analysis of the
        centred kernel, which never sees the labels and so leaves the test exact.
        """
        sizes = np.bincount(self.of_sample)
        if self.scheme != MIXED and (sizes == sizes[0]).all():
            return None
        counts, n, total = np.bincount(self.subjects), len(kernel), np.trace(kernel)
        if total <= 0:
            return None
        own = _means(self.subjects, kernel)[self.subjects, np.arange(n)].sum()
        within = max((total - own) / (n - len(counts)), _LEAST_NOISE * total / n)
        between = max(own - (len(counts) - 1) * within, 0) / (n - counts @ counts / n)
        return within / (between * self.whole + within / sizes)


def _means(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Average the rows that share a code."""
    shares = 1 / np.bincount(codes)[codes]
    return sparse.csr_matrix((shares, (codes, np.arange(len(codes))))) @ rows
