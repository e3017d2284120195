"""The kernel between more samples than a pilot has.

Copies of a pilot's samples will not do. They are more alike than new samples are, and
they turn what is chance in the pilot into a difference that a large study would find.
So new samples are drawn where the kernel is an inner product, from a normal distribution
that is fitted only to products of *different* samples. Those have no such bias. With x a
pilot sample, y the same after the swaps, and C the covariance of samples:

    the squared difference of the groups    the mean of (y_i - x_i) . (y_j - x_j)
    tr(C^2), which sets the test's noise    the mean square of the centred x_i . x_j

The pilot's principal axes are kept, but shortened until tr(C^2) is right. The variance
that they lose goes to new axes, which stand for all that the pilot was too small to show.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Chosen on half of the studies in docs/benchmarks/power.md. Fewer predict too little power.
NEW_AXES = 1_000
_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class Population:
    """Two groups, in terms of a pilot's m samples and then the same m after the swaps.

    ``kernel`` is between those 2m. ``loadings`` turn m normal scores into the weights of
    a group's m samples, and ``shift`` has the weights of the groups' difference.
    ``new_variance`` is that along each new axis.
    """

    kernel: np.ndarray
    loadings: np.ndarray
    shift: np.ndarray
    new_variance: float

    @classmethod
    def fit(cls, kernel: np.ndarray) -> "Population":
        """The pilot needs at least four samples."""
        m = len(kernel) // 2
        within = (kernel[:m, :m] + kernel[m:, m:]) / 2
        changes = 2 * within - kernel[:m, m:] - kernel[m:, :m]
        seen, real = changes.mean(), (changes.sum() - changes.trace()) / (m * (m - 1))
        share = np.sqrt(real / seen) if min(real, seen) > 0 else 0.0

        centring = np.eye(m) - 1 / m
        variances, axes = np.linalg.eigh(centring @ within @ centring / (m - 1))
        variances = np.maximum(variances, 0)
        squares = (_squared_trace(kernel[:m, :m]) + _squared_trace(kernel[m:, m:])) / 2
        kept = _shortened(variances, squares)
        scales = np.sqrt(np.divide(kept, variances, out=np.zeros(m), where=kept > 0))
        return cls(
            kernel,
            loadings=(axes * scales) @ axes.T @ centring / np.sqrt(m - 1),
            shift=share * np.repeat([-1, 1], m) / m,
            new_variance=(variances - kept).sum() / NEW_AXES,
        )

    def kernel_of(
        self, groups: np.ndarray, scores: np.ndarray, along: np.ndarray
    ) -> np.ndarray:
        """Return the kernel of new samples, without their part on the new axes.

        ``scores`` place them on the pilot's axes, and ``along`` on the groups' difference.
        """
        own, second = scores @ self.loadings, groups[:, None]
        weights = np.hstack([own * (1 - second), own * second]) + second * self.shift
        if (squared := self.shift @ self.kernel @ self.shift) > 0:
            weights += np.outer(along * np.sqrt(self.new_variance / squared), self.shift)
        return weights @ self.kernel @ weights.T


def new_kernels(
    populations: Sequence[Population], groups: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw samples whose ``groups`` are 0 or 1, and return their kernel of each kind."""
    scores = rng.standard_normal((len(groups), len(populations[0].loadings)))
    new = rng.standard_normal((len(groups), NEW_AXES))
    # Samples vary along the groups' difference too, so it is the first new axis.
    along, others = new[:, 0], new[:, 1:] @ new[:, 1:].T
    return [
        each.kernel_of(groups, scores, along) + each.new_variance * others
        for each in populations
    ]


def _squared_trace(kernel: np.ndarray) -> float:
    """Estimate tr(C^2) without bias, by Szekely and Rizzo's U-centring."""
    m, apart = len(kernel), kernel - np.diag(kernel.diagonal())
    means = apart.sum(axis=0) / (m - 2)
    centred = apart - means - means[:, None] + means.sum() / (m - 1)
    np.fill_diagonal(centred, 0)
    return float(np.square(centred).sum() / (m * (m - 3)))


def _shortened(variances: np.ndarray, squares: float) -> np.ndarray:
    """Take one amount off each variance, so that all axes' squares sum to ``squares``."""
    low, high = 0.0, variances.max()
    for _ in range(_HALVINGS):
        kept = np.maximum(variances - (cut := (low + high) / 2), 0)
        if kept @ kept + (variances - kept).sum() ** 2 / NEW_AXES > squares:
            low = cut
        else:
            high = cut
    return kept
