"""The variational probit classifier: P(y = 1 | f) = Phi(f).

q(f) is a Gaussian of full covariance over the training samples, and maximises

    ELBO = sum of E_q log p(y_i | f_i) - KL(q || prior)

together with the kernel's variance. The best q is the prior times one Gaussian
site a sample (Opper and Archambeau 2009), so 2n numbers describe it. A natural
gradient step sets the sites from the gradients of the first term (Khan and Lin
2017), which gpytorch's likelihood gives. The variance takes MacKay's fixed-point
step, and solvers.py repeats both until they settle. Importing this module imports torch.
"""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from gpytorch.likelihoods import BernoulliLikelihood
from scipy.special import ndtri

from q2_otukernel.core.gp.conditioning import Conditioned, inverse_factor, kernel_scale
from q2_otukernel.core.gp.model import Posterior
from q2_otukernel.core.gp.solvers import SUBSAMPLE_STEP, anderson_ascent

# The variance's bounds in units of the kernel's scale, and its longest trusted step.
_LOG_VARIANCES, _LONGEST_STEP = (np.log(1e-5), np.log(1e4)), 2
_TINY = 1e-12  # keeps what rounding made 0 out of logs and roots
# (1 - B^-1[i, i]) / precision keeps eight digits.
_LEAST_ROOT_PRECISION = 1e-4
# A fit ends at two gains in a row of less than this a sample.
_TOLERANCE = 2e-6
# Every step factorises an n by n matrix, so a larger fit starts from a subsample's.
_LARGEST_COLD_START = 600


class _Probit(BernoulliLikelihood):
    """gpytorch's own log Phi jumps by 0.002 at -1, more than the steps that end a fit."""

    def expected_log_prob(self, observations: torch.Tensor, latent: object) -> torch.Tensor:
        signs = 2 * observations - 1
        return self.quadrature(lambda f: torch.special.log_ndtr(signs * f), latent)


_LIKELIHOOD = _Probit().double()


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """Hold torch, like BLAS, to one thread inside each block of work."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def fit(kernel: np.ndarray, basis: np.ndarray, labels: np.ndarray) -> Posterior:
    """Fit ``labels`` of 0 and 1, given K as ``kernel`` and the fixed effects' ``basis``."""
    scale = kernel_scale(kernel)
    evaluate = functools.partial(_evaluate, kernel, scale, basis, labels)
    means, variances, variance = _guess(kernel, basis, labels)
    sites = _sites(labels, means, variances)[1]
    state = np.append(sites, np.log(variance * scale).clip(*_LOG_VARIANCES))
    return anderson_ascent(evaluate, state, _feasible, _TOLERANCE * len(labels))


def _evaluate(
    kernel: np.ndarray,
    scale: float,
    basis: np.ndarray,
    labels: np.ndarray,
    state: np.ndarray,
) -> tuple[Posterior, np.ndarray, np.ndarray]:
    """Return the posterior of a state, the step to the next, and its coordinates' scales.

    A state is the sites and the log of the variance. A scale is the root of the
    coordinate's Fisher information: most sites hardly matter, however far they move.
    """
    count = len(labels)
    root, whitened = np.exp(state[:count]), state[count:-1]
    variance = float(np.exp(state[-1]) / scale)
    factor = inverse_factor(kernel, basis, variance, root**2)
    weights = root * (factor.T @ (factor @ whitened))
    signal = variance * (kernel @ weights)
    means = signal + basis @ (basis.T @ weights)
    explained = 1 - np.einsum("ij,ij->j", factor, factor)
    divergence = (weights @ means - explained.sum()) / 2 - np.log(factor.diagonal()).sum()
    expected, sites = _sites(labels, means, explained / root**2)
    # The ELBO is level in the variance where these two are equal.
    size = weights @ signal
    freedom = explained.sum() - np.square(factor @ (root[:, None] * basis)).sum()
    growth = np.log(max(size, _TINY) / max(freedom, _TINY))
    following = np.append(sites, state[-1] + growth)
    elbo = float(expected - divergence)
    posterior = Posterior(elbo, variance, noise=1.0, precisions=root**2, weights=weights)
    information = np.hstack([2 * explained**2, abs(explained), explained @ explained / 2])
    return posterior, _feasible(following, state) - state, np.sqrt(information)


def _sites(
    labels: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the ELBO's first term, and the sites that its gradients give.

    These are each site's log root precision, then each one's mean in its own SDs:
    the scales on which the steps are nearest to linear.
    """
    variances = np.maximum(variances, _TINY)
    with torch.enable_grad():
        moments = [_tensor(each).requires_grad_() for each in (means, variances)]
        latent = torch.distributions.Normal(
            moments[0], moments[1].sqrt(), validate_args=False
        )
        total = _LIKELIHOOD.expected_log_prob(_tensor(labels), latent).sum()
        gradients = torch.autograd.grad(total, moments)
    by_mean, by_variance = (np.array(each.tolist()) for each in gradients)
    root = np.sqrt(np.maximum(-2 * by_variance, _LEAST_ROOT_PRECISION**2))
    sites = np.log(root), by_mean / root + root * means
    return total.item(), np.concatenate(sites)


def _tensor(values: np.ndarray) -> torch.Tensor:
    # By lists, both ways: torch 2.2, the last for Intel Macs, cannot exchange with numpy 2.
    return torch.tensor(values.tolist(), dtype=torch.float64)


def _feasible(state: np.ndarray, previous: np.ndarray) -> np.ndarray:
    count = len(state) // 2
    # The curvature of log Phi, and so a site's precision, is below 1.
    state[:count] = np.minimum(np.maximum(state[:count], np.log(_LEAST_ROOT_PRECISION)), 0)
    near = min(max(state[-1], previous[-1] - _LONGEST_STEP), previous[-1] + _LONGEST_STEP)
    state[-1] = min(max(near, _LOG_VARIANCES[0]), _LOG_VARIANCES[1])
    return state


def _guess(
    kernel: np.ndarray, basis: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return first means and variances of the function, and the kernel's variance."""
    count, unit = len(labels), 1 / kernel_scale(kernel)
    if count <= _LARGEST_COLD_START:
        # What predicts the labels' frequency, or a half if there is no intercept.
        frequency = (labels.sum() + 0.5) / (count + 1) if basis.size else 0.5
        variances = np.full(count, 0.5)
        return ndtri(frequency) * np.sqrt(1 + variances), variances, unit
    rows = np.argsort(-labels, kind="stable")[::SUBSAMPLE_STEP]
    part = kernel[np.ix_(rows, rows)], basis[rows]
    rough = fit(*part, labels[rows])
    moments = Conditioned(rough, *part).latent(kernel[:, rows], kernel.diagonal(), basis)
    # The ELBO is level near a variance of zero, where a subsample may see no signal.
    return *moments, max(rough.variance, unit)
