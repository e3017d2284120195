"""The Gaussian posterior of a latent function, which both likelihoods share.

The prior covariance is C = variance * K + H H', where K is the samples'
kernel matrix and H a basis of fixed effects: an intercept and covariates, or
nothing. Each training sample acts as a Gaussian observation of some precision:
1 / noise in regression, and a variational parameter in classification. With T the
diagonal of those precisions, all goes through B = I + T^1/2 C T^1/2, whose
eigenvalues are at least 1 (Rasmussen and Williams 2006, section 3.4.3).
"""

from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.gp.linalg import invert_cholesky, product


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior mean at x is C(x, training samples) @ ``weights``.

    ``objective`` is the log marginal likelihood, or its lower bound (the ELBO).
    """

    objective: float
    variance: float
    noise: float
    precisions: np.ndarray
    weights: np.ndarray


def spread(kernel: np.ndarray) -> float:
    """Return the prior variance between samples, the unit of a fit's bounds.

    The floor keeps K's rounding errors below the noise when samples are all alike.
    """
    size = kernel.diagonal().mean()
    return max(size - kernel.mean(), 1e-4 * size) or 1.0


def inverse_factor(
    kernel: np.ndarray, basis: np.ndarray, variance: float, precisions: np.ndarray
) -> np.ndarray:
    """Return the lower triangular R of B^-1 = R'R."""
    root = np.sqrt(precisions)
    matrix = kernel * (variance * root)
    matrix *= root[:, None]
    if basis.size:
        scaled = basis * root[:, None]
        matrix += scaled @ scaled.T
    matrix.flat[:: len(root) + 1] += 1
    return invert_cholesky(matrix)


class Conditioned:
    """A posterior with its factorisation, ready to predict."""

    def __init__(self, posterior: Posterior, kernel: np.ndarray, basis: np.ndarray) -> None:
        self.posterior, self._basis = posterior, basis
        variance, weights = posterior.variance, posterior.weights
        self._factor = inverse_factor(kernel, basis, variance, posterior.precisions)
        self._root = np.sqrt(posterior.precisions)
        self._fitted = variance * (kernel @ weights) + basis @ (basis.T @ weights)

    def latent(
        self, cross: np.ndarray, diagonal: np.ndarray, basis: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of the function, or of any linear functional of it.

        ``cross`` is the kernel between these and the training samples, ``diagonal``
        the kernel of each with itself, and ``basis`` their rows of H.
        """
        posterior = self.posterior
        covariance, prior = posterior.variance * cross, posterior.variance * diagonal
        if basis is not None and basis.size:
            covariance += basis @ self._basis.T
            prior = prior + np.einsum("ij,ij->i", basis, basis)
        whitened = product(covariance * self._root, self._factor.T)
        explained = np.einsum("ij,ij->i", whitened, whitened)
        return covariance @ posterior.weights, np.maximum(prior - explained, 0)

    def left_out(self, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the function's mean and variance at each training sample, without it.

        The samples of each group are left out together. The variance and the noise
        stay as fitted, and so do a classifier's other sites.
        """
        weights, precisions = self.posterior.weights, self.posterior.precisions
        variances = (1 / np.einsum("ij,ij->j", self._factor, self._factor) - 1) / precisions
        means = self._fitted - variances * weights
        for rows in groups:
            columns, root = self._factor[:, rows], self._root[rows]
            covariance = np.linalg.inv(columns.T @ columns) - np.eye(len(rows))
            covariance /= np.outer(root, root)
            variances[rows] = covariance.diagonal()
            means[rows] = self._fitted[rows] - covariance @ weights[rows]
        return means, np.maximum(variances, 0)
