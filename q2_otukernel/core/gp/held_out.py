"""GP regression on part of the samples, from one inverse over all of them.

Let G = (I + v K)^-1 over all samples, of which T train and H are held out. The inverse
over T alone is G less a term of rank |H|, and the fixed effects take away one more:

    G - W'W - V'V      W = chol(G_HH)^-1 G_H.      V = chol(I + F'Q)^-1 Q'

where F is the basis and Q = (G - W'W) F. These are identities: a fold gets what its own
factorisation would give, at a small part of the cost, and never sees H's values.
"""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.gp.conditioning import left_out
from q2_otukernel.core.linalg import product, whitener

_FEW = 6


@dataclass(frozen=True, eq=False)
class Solution:
    """Values are functions by samples; variances include the noise, which is 1.

    ``errors`` and their ``variances`` are of each training subject, predicted from the
    others. ``new_means`` and ``new_variances`` are of the held-out samples.
    """

    weights: np.ndarray
    errors: np.ndarray
    variances: np.ndarray
    new_means: np.ndarray
    new_variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Split:
    """The ``rows`` that train and those ``held_out``, which together are all.

    ``basis`` has a row for every sample. ``targets`` are of the training rows, and
    ``groups`` are positions among those, as ``conditioning.by_size`` gives them.
    """

    rows: np.ndarray
    held_out: np.ndarray
    basis: np.ndarray
    targets: np.ndarray
    groups: list[np.ndarray]

    def solve(self, inverse: np.ndarray) -> Solution:
        """``inverse`` is G."""
        rows, held, count = self.rows, self.held_out, len(self.targets)
        # The targets and the basis are smoothed alike. Both are 0 where held out.
        given = np.zeros((count + self.basis.shape[1], len(inverse)))
        given[:, rows] = np.vstack([self.targets, self.basis[rows].T])
        beside = inverse[held]
        root = whitener(beside[:, held])
        w = product(root, beside)
        along = given @ w.T
        # For a few rows, BLAS would spend most of a matrix product on copying G.
        solved = [inverse @ x for x in given] if len(given) < _FEW else given @ inverse
        smoothed, solved = -along @ root, solved - along @ w
        fixed = whitener(np.eye(len(given) - count) + given[count:] @ solved[count:].T)
        v = fixed @ solved[count:]
        effects = given[:count] @ v.T
        weights = (solved[:count] - effects @ v)[:, rows]
        unexplained = fixed @ (self.basis[held].T - smoothed[count:])
        lost = np.vstack([w, v]).T[rows]

        def blocks(group: np.ndarray) -> np.ndarray:
            own, part = rows[group], lost[group]
            return inverse[own[:, :, None], own[:, None]] - part @ part.transpose(0, 2, 1)

        diagonal = inverse.diagonal()[rows] - np.einsum("ij,ij->i", lost, lost)
        return Solution(
            weights,
            *left_out(diagonal, blocks, weights, self.groups),
            smoothed[:count] + effects @ unexplained,
            np.square(root).sum(axis=0) + np.square(unexplained).sum(axis=0),
        )
