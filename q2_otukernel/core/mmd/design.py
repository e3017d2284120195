"""The linear model behind a test: units, the tested column and the covariates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q2_otukernel.core.mmd.units import Units

# A column is redundant if less than this share of its length is its own.
_REDUNDANT = 1e-8


@dataclass(frozen=True, eq=False)
class Design:
    """A row for each unit. Each stratum has its own intercept, which stays implicit.

    ``adjusted`` is an orthonormal basis of the covariates, and ``tested`` of what
    the column adds to them. Each row of ``contrasts`` weighs the units so that
    the squared lengths of the weighted sums add up to the squared MMD.
    ``of_samples`` is a basis of the centred covariates with a row for each sample.
    """

    units: Units
    groups: np.ndarray | None
    kinds: np.ndarray
    adjusted: np.ndarray
    tested: np.ndarray
    contrasts: np.ndarray
    of_samples: np.ndarray

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        subjects: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
    ) -> "Design":
        """``values`` are measurements if they are floats, and otherwise group labels."""
        units = Units.of(values, subjects)
        values = values[np.unique(units.of_sample, return_index=True)[1]]
        kinds = np.unique(values, return_inverse=True)[1]
        if values.dtype.kind == "f":
            groups, columns = None, (values[:, None] - values.mean()) / values.std()
        else:
            groups, columns = kinds, np.eye(kinds.max() + 1)[kinds]
        adjusted = np.empty((len(units), 0))
        of_samples = np.empty((len(units.of_sample), 0))
        if covariates is not None and covariates.size:
            of_samples = _decomposed(covariates - covariates.mean(axis=0), covariates)[0]
            covariates = units.means(covariates)
            adjusted = _decomposed(units.deviations(covariates), covariates)[0]
            if adjusted.size:
                rows = np.column_stack([kinds, covariates])
                kinds = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
        own = units.deviations(columns)
        own -= adjusted @ (adjusted.T @ own)
        tested, lengths, directions = _decomposed(own, columns)
        # The least-squares coefficients. Those of groups sum to zero, so their
        # mean squared difference over pairs is 2 / (g - 1) of their sum of squares.
        contrasts = (directions.T / lengths) @ tested.T
        if groups is not None:
            contrasts *= np.sqrt(2 / groups.max())
        return cls(units, groups, kinds, adjusted, tested, contrasts, of_samples)

    @cached_property
    def basis(self) -> np.ndarray:
        return np.hstack([self.adjusted, self.tested])

    @property
    def tested_df(self) -> int:
        return self.tested.shape[1]

    @property
    def residual_df(self) -> int:
        return int(len(self.units) - self.units.strata.max() - 1 - self.basis.shape[1])

    @property
    def leverages(self) -> np.ndarray:
        strata = self.units.strata
        return 1 / np.bincount(strata)[strata] + np.square(self.basis).sum(axis=1)


def _decomposed(
    part: np.ndarray, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the SVD of ``part``, without what is only rounding error in ``whole``."""
    left, lengths, right = np.linalg.svd(part, full_matrices=False)
    kept = lengths > _REDUNDANT * np.linalg.norm(whole)
    return left[:, kept], lengths[kept], right[kept]
