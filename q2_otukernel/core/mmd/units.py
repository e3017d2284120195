"""What a study's design allows to be rearranged.

Samples lie within subjects, and subjects perhaps within cages, within rooms. A label is
compared at the level that received it:

- Where it varies among a cage's subjects, each subject is averaged, and those means are
  permuted within the cage. A cage with one label is averaged in turn, and is compared
  with other such cages; and so on upwards.
- Where it varies within a subject, the samples may be replicates or a time series, and
  cannot be permuted. Instead the subject's whole pattern of change is reversed or not, as
  in a paired test. Subjects that share a cage may change alike, so they go together.

A design may need both, as twins do. Each comparison is a set of *rows*, which are means
of samples, and each row is measured from the mean of its *stratum*.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.products import by_rows

FREE, WITHIN, WHOLE, MIXED = "samples", "within subjects", "whole subjects", "mixed"
SCHEMES = (FREE, WITHIN, WHOLE, MIXED)


@dataclass(frozen=True, eq=False)
class Rows:
    """``means`` turns samples into rows. The other arrays have an entry for each row.

    ``levels`` say what a row is the mean of: 0 for samples of one subject, 1 for a
    subject, 2 for the level above. ``firsts`` name one of its samples. ``scales``, if
    any, are what ``means`` multiplies the rows by, as in weighted least squares.
    """

    means: sparse.csr_matrix
    firsts: np.ndarray
    strata: np.ndarray
    levels: np.ndarray
    scales: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        kinds: np.ndarray,
        nesting: Sequence[np.ndarray],
        merge_replicates: bool,
    ) -> "Rows":
        """Find the comparisons that the samples' ``labels`` allow.

        ``kinds`` are equal for samples whose labels and covariates all are. ``nesting``
        has each sample's subject, then its cage, and so on.
        """
        samples = np.arange(len(labels))
        means, firsts = sparse.identity(len(labels), format="csr"), samples
        if nesting and merge_replicates:
            cells = codes_of(nesting[0], kinds)
            means, firsts = averaging(cells), _firsts(cells)
        parts = []
        for level, above in enumerate([*nesting, np.zeros_like(samples)]):
            parents = codes_of(above[firsts])
            compared = varies_within(parents, labels[firsts])
            if compared.any():
                # A subject with one label still shows what a covariate does.
                kept = varies_within(parents, kinds[firsts]) | compared
                strata = level * len(labels) + parents[kept]
                parts.append(
                    (means[kept], firsts[kept], strata, np.full(kept.sum(), level))
                )
            if compared.all():
                break
            parents = codes_of(parents[~compared])
            means = averaging(parents) @ means[~compared]
            firsts = firsts[~compared][_firsts(parents)]
        if not parts:
            parts = [(means, firsts, np.zeros_like(firsts), np.full(1, len(nesting)))]
        means, firsts, strata, levels = zip(*parts, strict=True)
        return cls(
            sparse.vstack(means, "csr"),
            np.concatenate(firsts),
            codes_of(np.concatenate(strata)),
            np.concatenate(levels),
        )

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, kept: np.ndarray) -> "Rows":
        strata = codes_of(self.strata[kept])
        return Rows(self.means[kept], self.firsts[kept], strata, self.levels[kept])

    def scaled(self, scales: np.ndarray) -> "Rows":
        return replace(self, means=sparse.diags(scales) @ self.means, scales=scales)

    def kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the inner products of the rows, from those of the samples, or those."""
        means = self.means
        if (means.data == 1).all() and np.array_equal(self.firsts, np.arange(len(kernel))):
            return kernel
        return by_rows((len(self),) * 2, lambda rows: (means @ (means[rows] @ kernel).T).T)

    @cached_property
    def intercepts(self) -> np.ndarray:
        """Each row's entry in the column, of length 1, that fits its stratum's mean."""
        scales = np.ones(len(self)) if self.scales is None else self.scales
        return scales / np.sqrt(np.bincount(self.strata, scales**2))[self.strata]

    @cached_property
    def _strata_basis(self) -> sparse.csr_matrix:
        return sparse.csr_matrix((self.intercepts, self.strata, np.arange(len(self) + 1)))

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Subtract from each row's values the mean of its stratum."""
        if not self.strata.any():
            return values - np.multiply.outer(self.intercepts, self.intercepts @ values)
        return values - self._strata_basis @ (self._strata_basis.T @ values)

    def deviation_kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the inner products of the rows' ``deviations``."""
        basis = self._strata_basis
        along = basis.T @ kernel
        return by_rows(
            kernel.shape,
            lambda rows: self.deviations((kernel[rows] - basis[rows] @ along).T).T,
        )


def codes_of(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows of some columns, in the order that they first appear."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in (each for block in columns for each in np.atleast_2d(block.T)):
        own = np.unique(column, return_inverse=True)[1]
        _, firsts, codes = np.unique(codes * len(own) + own, True, True)
        codes = np.argsort(np.argsort(firsts))[codes]
    return codes


def varies_within(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the entries whose parent has more than one value."""
    return np.bincount(parents, values != values[_firsts(parents)][parents])[parents] > 0


def averaging(codes: np.ndarray) -> sparse.csr_matrix:
    """Return the matrix that averages the entries of each code."""
    weights = 1 / np.bincount(codes)[codes]
    return sparse.csr_matrix((weights, (codes, np.arange(len(codes)))))


def _firsts(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]
