"""The variational probit classifier: P(y = 1 | f) = Phi(f).

q(f) is a Gaussian of full covariance over the training samples, and maximises

    ELBO = sum of E_q log p(y_i | f_i) - KL(q || prior)

together with the kernel's variance. The best q is the prior times one Gaussian
site a sample (Opper and Archambeau 2009), so 2n numbers describe it. A natural
gradient step sets the sites from the gradients of the first term (Khan and Lin
2017), which gpytorch's likelihood gives. The variance takes MacKay's fixed-point
step, and Anderson's extrapolation speeds up both. Every step factorises an n by n
matrix, so a large fit starts from that of a third of its samples.

Importing this module imports torch.
"""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from gpytorch.likelihoods import BernoulliLikelihood
from scipy.special import ndtri

from q2_otukernel.core.gp.conditioning import Conditioned, inverse_factor, spread
from q2_otukernel.core.gp.posterior import Posterior

# In units of the kernel's spread.
_LOG_VARIANCES = np.log(1e-5), np.log(1e4)
# (1 - B^-1[i, i]) / precision keeps eight digits.
_LEAST_ROOT_PRECISION = 1e-4
# A fit ends at two gains in a row of less than this a sample.
_TOLERANCE, _MOST_STEPS, _MEMORY = 2e-6, 200, 10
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
    """Fit labels of 0 and 1."""
    scale = spread(kernel)
    evaluate = functools.partial(_evaluate, kernel, scale, basis, labels)
    means, variances, variance = _guess(kernel, basis, labels)
    sites = _sites(labels, means, variances)[1]
    state = np.append(sites, np.log(variance * scale).clip(*_LOG_VARIANCES))
    best, step, metric = evaluate(state)
    states, steps, damping, calm = [state], [step], 1.0, 0
    for _ in range(_MOST_STEPS):
        state = _feasible(_extrapolated(states, steps, damping, metric), states[-1])
        posterior, step, scales = evaluate(state)
        gain = posterior.objective - best.objective
        if gain >= 0:
            best, metric, damping = posterior, scales, min(1.0, 1.5 * damping)
            states, steps = [*states[-_MEMORY:], state], [*steps[-_MEMORY:], step]
        elif len(states) > 1:
            states, steps = states[-1:], steps[-1:]
        else:
            # A short enough step of the sites alone always climbs.
            damping /= 2
            steps[0][-1] /= 2
        calm = calm + 1 if abs(gain) < _TOLERANCE * len(labels) else 0
        if calm == 2:
            break
    return best


def _guess(
    kernel: np.ndarray, basis: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return first means and variances of the function, and the kernel's variance."""
    count = len(labels)
    if count <= _LARGEST_COLD_START:
        # What predicts the labels' frequency, or a half if there is no intercept.
        share = (labels.sum() + 0.5) / (count + 1) if basis.size else 0.5
        variances = np.full(count, 0.5)
        return ndtri(share) * np.sqrt(1 + variances), variances, 1 / spread(kernel)
    rows = np.argsort(-labels, kind="stable")[::3]
    part = kernel[np.ix_(rows, rows)], basis[rows]
    rough = fit(*part, labels[rows])
    moments = Conditioned(rough, *part).latent(kernel[:, rows], kernel.diagonal(), basis)
    # The ELBO is level near a variance of zero, where a third may see no signal.
    return *moments, max(rough.variance, 1 / spread(kernel))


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
    variance = np.exp(state[-1]) / scale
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
    growth = np.log(max(size, 1e-12) / max(freedom, 1e-12))
    following = np.append(sites, state[-1] + growth)
    posterior = Posterior(
        float(expected - divergence), float(variance), 1.0, root**2, weights
    )
    information = np.hstack([2 * explained**2, abs(explained), explained @ explained / 2])
    return posterior, _feasible(following, state) - state, np.sqrt(information)


def _sites(
    labels: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the ELBO's first term, and the sites that its gradients give.

    These are each site's log root precision, then each one's mean in its own SDs:
    the scales on which the steps are nearest to linear.
    """
    variances = np.maximum(variances, 1e-12)
    with torch.enable_grad():
        moments = [torch.tensor(each, requires_grad=True) for each in (means, variances)]
        latent = torch.distributions.Normal(
            moments[0], moments[1].sqrt(), validate_args=False
        )
        total = _LIKELIHOOD.expected_log_prob(torch.tensor(labels), latent).sum()
        by_mean, by_variance = torch.autograd.grad(total, moments)
    root = np.sqrt(np.maximum(-2 * by_variance.numpy(), _LEAST_ROOT_PRECISION**2))
    sites = np.log(root), by_mean.numpy() / root + root * means
    return total.item(), np.concatenate(sites)


def _extrapolated(
    states: list[np.ndarray], steps: list[np.ndarray], damping: float, metric: np.ndarray
) -> np.ndarray:
    """Anderson's method: step from the mixture of past states whose step is shortest."""
    moves, changes = np.diff(states, axis=0), np.diff(steps, axis=0)
    mixture = np.linalg.lstsq((changes * metric).T, steps[-1] * metric, rcond=1e-8)[0]
    return states[-1] + damping * steps[-1] - mixture @ (moves + damping * changes)


def _feasible(state: np.ndarray, previous: np.ndarray) -> np.ndarray:
    count = len(state) // 2
    # The curvature of log Phi, and so a site's precision, is below 1.
    state[:count] = np.minimum(np.maximum(state[:count], np.log(_LEAST_ROOT_PRECISION)), 0)
    near = min(max(state[-1], previous[-1] - 2), previous[-1] + 2)
    state[-1] = min(max(near, _LOG_VARIANCES[0]), _LOG_VARIANCES[1])
    return state
