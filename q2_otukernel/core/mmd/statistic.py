"""The statistic of a design and of its permutations: a pseudo-F in feature space.

With K the kernel of the residuals from the covariates and H the hat matrix of
the tested column, the column explains tr(H K). Permuting the design's rows
against K is Freedman and Lane's permutation of those residuals. For two groups
and nothing else, tr(H K) is the paper's squared MMD times a constant.
"""

import numpy as np

from q2_otukernel.core.design.products import BLOCK_WORK, quadratic_forms, residual_kernel
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.units import FREE
from q2_otukernel.core.threads import spans

# Shares this close are one value, reached by additions in another order.
TIE = 1e-11

# Multiply-adds in a job that repays loading a compiled loop.
_LARGE_WORK = 2**33
_BLOCK_VALUES = 2**19


class Statistic:
    """The share that the column explains of what the covariates leave unexplained.

    It orders permutations as the pseudo-F does, but stays within [0, 1].
    """

    def __init__(
        self, design: Design, kernel: np.ndarray, weights: np.ndarray | None, planned: int
    ) -> None:
        """``kernel`` is the units'. ``weights`` stay with the units when rows move.

        ``block_size`` says how many of the ``planned`` rearrangements to score at a
        time. No kernel's values change it, so a scan's kernels meet the same blocks.
        """
        self._design, self._roots = design, None
        self._basis, self._untested = design.basis, design.adjusted.shape[1]
        units = design.units
        floor = 1e-12 * abs(np.trace(kernel))
        if weights is not None:
            self._roots = np.sqrt(weights)
            # Weights vary only among whole subjects, so only their intercept is lost.
            self._basis = np.column_stack([units.whole, self._basis])
            self._untested += 1
        own_copy = None
        if units.scheme != FREE:
            roots = np.ones(len(units)) if self._roots is None else self._roots
            kernel = own_copy = units.deviation_kernel(kernel, roots)
        if self._untested:
            untested = self._bases(np.arange(len(units))[None])[0, : self._untested].T
            kernel = residual_kernel(kernel, untested, out=own_copy)
        self._kernel = kernel
        self._total, self._floor = np.trace(kernel), floor
        n, columns = len(kernel), design.basis.shape[1]
        vectors = max(min(BLOCK_WORK // n**2, _BLOCK_VALUES // n), 32)
        self.block_size = self._exact_block = max(vectors // columns, 1)
        self._group_sums = None
        large = planned * columns * n * max(n, 256) > _LARGE_WORK
        if (
            large
            and design.groups is not None
            and not (self._untested or units.strata.any())
        ):
            from q2_otukernel.core.mmd.group_sums import GroupSums

            self.block_size = max(2 * vectors, 128)
            if self._total > floor:
                self._group_sums = GroupSums(self._kernel, design.groups)
        self.observed = float(self._exact_shares(np.arange(n)[None])[0])

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Score rearrangements. Each is exactly placed above, at or below the observed."""
        if self._group_sums is None:
            return self._exact_shares(rows)
        shares = self._group_sums(rows) / self._total
        doubt = self._group_sums.error / self._total + TIE
        close = np.flatnonzero(np.abs(shares - self.observed) <= doubt)
        for span in spans(len(close), self._exact_block):
            shares[close[slice(*span)]] = self._exact_shares(rows[close[slice(*span)]])
        return shares

    def pseudo_f(self, shares: np.ndarray) -> np.ndarray:
        """Turn shares into F ratios, which are infinite where nothing is left."""
        left = 1 - shares
        odds = np.divide(shares, left, out=np.full(len(left), np.inf), where=left > 1e-12)
        return odds * max(self._design.residual_df, 1) / max(self._design.tested_df, 1)

    def _exact_shares(self, rows: np.ndarray) -> np.ndarray:
        bases = self._bases(rows).reshape(-1, len(self._kernel))
        squares = quadratic_forms(self._kernel, bases).reshape(len(rows), -1)
        explained = squares[:, self._untested :].sum(axis=1)
        left = self._total - squares[:, : self._untested].sum(axis=1)
        return np.divide(explained, left, out=np.zeros(len(rows)), where=left > self._floor)

    def _bases(self, rows: np.ndarray) -> np.ndarray:
        """Return orthonormal bases of the rearranged designs: rows by columns by units."""
        bases = self._basis[rows]
        if self._roots is not None:
            bases = np.linalg.qr(bases * self._roots[:, None])[0]
        return bases.transpose(0, 2, 1)
