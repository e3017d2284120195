"""The Gaussian posterior of a latent function, which both likelihoods share.

The prior covariance is C = variance * K + H H', where K is the samples'
kernel matrix and H a basis of fixed effects: an intercept and covariates, or
nothing. Each training sample acts as a Gaussian observation of some precision:
1 / noise in regression, and a variational parameter in classification. With T the
diagonal of those precisions, all goes through B = I + T^1/2 C T^1/2, whose
eigenvalues are at least 1 (Rasmussen and Williams 2006, section 3.4.3).
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from q2_otukernel.core.gp.model import Posterior
from q2_otukernel.core.jit import njit
from q2_otukernel.core.linalg import cholesky, inner_products, inverted, product
from q2_otukernel.core.threads import map_blocks, spans

_ENTRIES_AT_ONCE = 4 * 10**6  # a block of 32 MB


def kernel_scale(kernel: np.ndarray) -> float:
    """Return the prior variance between samples, the unit of a fit's bounds."""
    return variance_between(kernel.diagonal().mean(), kernel.mean())


def variance_between(diagonal: float, mean: float) -> float:
    """The floor keeps K's rounding errors below the noise when samples are all alike."""
    return max(diagonal - mean, 1e-4 * diagonal) or 1.0


def factor(
    kernel: np.ndarray, basis: np.ndarray, variance: float, precisions: np.ndarray
) -> np.ndarray:
    """Return the lower triangular L of B = L L', from K, H and the diagonal of T."""
    out, root, columns = np.empty(kernel.shape), np.sqrt(precisions), basis.T.copy()
    kernel = np.ascontiguousarray(kernel)
    map_blocks(
        lambda span: _fill(span, kernel, columns, float(variance), root, out),
        spans(len(out), _ENTRIES_AT_ONCE // len(out) + 1),
    )
    return cholesky(out)


def inverse_factor(
    kernel: np.ndarray, basis: np.ndarray, variance: float, precisions: np.ndarray
) -> np.ndarray:
    """Return the lower triangular R of B^-1 = R'R."""
    return inverted(factor(kernel, basis, variance, precisions))


@njit
def _fill(
    span: tuple[int, int],
    kernel: np.ndarray,
    columns: np.ndarray,
    variance: float,
    root: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write some rows of B's lower triangle, with zeros above it."""
    for i in range(span[0], span[1]):
        row, source = out[i], kernel[i]
        for j in range(i + 1):
            row[j] = variance * source[j]
        for effect in range(len(columns)):
            column, own = columns[effect], columns[effect, i]
            for j in range(i + 1):
                row[j] += own * column[j]
        own = root[i]
        for j in range(i + 1):
            row[j] *= own * root[j]
        row[i] += 1
        row[i + 1 :] = 0


def by_size(groups: list[np.ndarray]) -> list[np.ndarray]:
    """Stack the groups of each size, so that one call inverts all their blocks."""
    sizes = sorted(set(map(len, groups)))
    return [np.array([each for each in groups if len(each) == size]) for size in sizes]


def left_out(
    diagonal: np.ndarray,
    blocks: Callable[[np.ndarray], np.ndarray],
    whitened: np.ndarray,
    stacks: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each observation's error and its variance, when the others predict it.

    ``diagonal`` is that of B^-1, and ``blocks`` gives its block for each group of a stack.
    ``whitened`` has B^-1 y for each function in its rows. Both results are in SDs of the
    noise. The samples of each group are left out together.
    """
    variances = 1 / diagonal
    errors = whitened * variances
    for rows in stacks:
        covariances = np.linalg.inv(blocks(rows))
        variances[rows] = np.einsum("gii->gi", covariances)
        errors[:, rows] = np.einsum("gij,fgj->fgi", covariances, whitened[:, rows])
    return errors, variances


class Conditioned:
    """A posterior with its factorisation R, ready to predict."""

    def __init__(self, posterior: Posterior, kernel: np.ndarray, basis: np.ndarray) -> None:
        self.posterior, self._kernel, self._basis = posterior, kernel, basis
        self._factor = inverse_factor(
            kernel, basis, posterior.variance, posterior.precisions
        )
        self._root = np.sqrt(posterior.precisions)

    @classmethod
    def each(
        cls, posteriors: Sequence[Posterior], kernel: np.ndarray, basis: np.ndarray
    ) -> Iterator["Conditioned"]:
        """Yield the functions in turn. Those of one variance and noise share an R."""
        current = cls(posteriors[0], kernel, basis)
        for posterior in posteriors:
            last = current.posterior
            if posterior.variance == last.variance and np.array_equal(
                posterior.precisions, last.precisions
            ):
                current = current._with(posterior)
            else:
                current = cls(posterior, kernel, basis)
            yield current

    @classmethod
    def regressions(
        cls, targets: np.ndarray, variance: float, kernel: np.ndarray, basis: np.ndarray
    ) -> list["Conditioned"]:
        """Fit each row of ``targets``, with the kernel's ``variance`` and a noise of 1."""
        prior = Posterior(0.0, variance, 1.0, np.ones(len(kernel)), np.zeros(len(kernel)))
        shared = cls(prior, kernel, basis)
        weights = targets @ shared._factor.T @ shared._factor
        return [shared._with(replace(prior, weights=each)) for each in weights]

    def _with(self, posterior: Posterior) -> "Conditioned":
        """Return another function that has the same R."""
        other = copy.copy(self)
        other.posterior = posterior
        return other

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
        whitened = self.whitened(covariance)
        explained = np.einsum("ij,ij->i", whitened, whitened)
        return covariance @ posterior.weights, np.maximum(prior - explained, 0)

    def whitened(self, covariance: np.ndarray) -> np.ndarray:
        """Return rows whose inner products are what the training samples explain."""
        return product(covariance * self._root, self._factor.T, upper=True)

    def explained(self, covariance: np.ndarray | None) -> np.ndarray:
        """Return those inner products, for a ``covariance`` that may be the identity."""
        if covariance is None:
            return inner_products(self._factor * self._root, lower=True)
        return inner_products(self.whitened(covariance).T)

    def left_out(self, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the mean, variance and noise at each training sample, without it.

        The samples of each group are left out together. The variance and the noise
        stay as fitted, and so do a classifier's other sites.
        """
        posterior, basis = self.posterior, self._basis
        weights, precisions = posterior.weights, posterior.precisions
        fitted = posterior.variance * (self._kernel @ weights) + basis @ (basis.T @ weights)

        def blocks(rows: np.ndarray) -> np.ndarray:
            columns = self._factor.T[rows]
            return columns @ columns.transpose(0, 2, 1)

        diagonal = np.einsum("ij,ij->j", self._factor, self._factor)
        whitened = (weights / self._root)[None]
        (errors,), variances = left_out(diagonal, blocks, whitened, by_size(groups))
        means = fitted + weights / precisions - errors / self._root
        return means, np.maximum((variances - 1) / precisions, 0), posterior.noise

    def weights_without(self, groups: list[np.ndarray]) -> np.ndarray:
        """Return a row for each group: the weights of a posterior that never saw it."""
        rows, whitened = np.concatenate(groups), self.posterior.weights / self._root
        columns = product(self._factor.T[rows], self._factor)
        ends = np.cumsum([len(each) for each in groups])
        changes = [
            np.linalg.solve(block[:, group], whitened[group]) @ block
            for group, block in zip(groups, np.split(columns, ends[:-1]), strict=True)
        ]
        return (whitened - np.array(changes)) * self._root
