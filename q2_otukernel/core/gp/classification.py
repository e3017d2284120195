"""The variational probit classifier: P(y = 1 | f) = Phi(f).

q(f) is a Gaussian of full covariance over the training samples, and maximises

    ELBO = sum of E_q log p(y_i | f_i) - KL(q || prior)

together with the kernel's variance. The best q is the prior times one Gaussian
site a sample (Opper and Archambeau 2009), so 2n numbers describe it. A natural
gradient step sets the sites from the gradients of the first term (Khan and Lin
2017), which gpytorch's likelihood gives. The variance takes MacKay's fixed-point
step, and Anderson's extrapolation speeds up both.

Importing this module imports torch.
"""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from gpytorch.likelihoods import BernoulliLikelihood

from q2_otukernel.core.gp.posterior import Posterior, inverse_factor, spread

# In units of the kernel's spread.
_LOG_VARIANCES = np.log(1e-5), np.log(1e4)
# (1 - B^-1[i, i]) / precision keeps eight digits.
_LEAST_ROOT_PRECISION = 1e-4
_TOLERANCE, _MOST_STEPS, _MEMORY = 1e-4, 200, 5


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
    evaluate = functools.partial(_evaluate, kernel, spread(kernel), basis, labels)
    # Start from the sites of f = 0, which are Newton's first step.
    sites = np.full(len(labels), np.sqrt(2 / np.pi)), np.sqrt(2 / np.pi) * (2 * labels - 1)
    state = np.concatenate([*sites, [0.0]])
    best, step = evaluate(state)
    states, steps, damping, calm = [state], [step], 1.0, 0
    for _ in range(_MOST_STEPS):
        state = _feasible(_extrapolated(states, steps, damping), states[-1])
        posterior, step = evaluate(state)
        gain = posterior.objective - best.objective
        if gain >= 0:
            best, damping = posterior, min(1.0, 1.5 * damping)
            states, steps = [*states[-_MEMORY:], state], [*steps[-_MEMORY:], step]
        else:
            # A plain step that is short enough always climbs.
            damping /= 2 if len(states) == 1 else 1
            states, steps = states[-1:], steps[-1:]
        calm = calm + 1 if abs(gain) < _TOLERANCE else 0
        if calm == 2:
            break
    return best


def objective(kernel: np.ndarray, basis: np.ndarray, labels: np.ndarray) -> float:
    """Return the ELBO of the fit."""
    return fit(kernel, basis, labels).objective


def _evaluate(
    kernel: np.ndarray,
    scale: float,
    basis: np.ndarray,
    labels: np.ndarray,
    state: np.ndarray,
) -> tuple[Posterior, np.ndarray]:
    """Return the posterior of a state, and the step to the next.

    A state is each site's root precision, each site's precision times its mean, and
    the log of the variance.
    """
    count = len(labels)
    root, shifts = state[:count], state[count:-1]
    variance = np.exp(state[-1]) / scale
    factor = inverse_factor(kernel, basis, variance, 1.0, root**2)
    weights = root * (factor.T @ (factor @ (shifts / root)))
    signal = variance * (kernel @ weights)
    means = signal + basis @ (basis.T @ weights)
    explained = 1 - np.einsum("ij,ij->j", factor, factor)
    divergence = (weights @ means - explained.sum()) / 2 - np.log(factor.diagonal()).sum()
    expected, slopes, precisions = _expected_log_likelihood(
        labels, means, np.maximum(explained / root**2, 1e-12)
    )
    # The ELBO is level in the variance where these two are equal.
    size = weights @ signal
    freedom = explained.sum() - np.square(factor @ (root[:, None] * basis)).sum()
    growth = np.log(max(size, 1e-12) / max(freedom, 1e-12))
    following = np.concatenate(
        [np.sqrt(precisions), slopes + precisions * means, [state[-1] + growth]]
    )
    posterior = Posterior(
        float(expected - divergence), float(variance), 1.0, root**2, weights
    )
    return posterior, _feasible(following, state) - state


def _expected_log_likelihood(
    labels: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the ELBO's first term, its slope in each mean, and each site's precision."""
    with torch.enable_grad():
        moments = [torch.tensor(each, requires_grad=True) for each in (means, variances)]
        latent = torch.distributions.Normal(
            moments[0], moments[1].sqrt(), validate_args=False
        )
        total = _LIKELIHOOD.expected_log_prob(torch.tensor(labels), latent).sum()
        by_mean, by_variance = torch.autograd.grad(total, moments)
    precisions = np.maximum(-2 * by_variance.numpy(), _LEAST_ROOT_PRECISION**2)
    return total.item(), by_mean.numpy(), precisions


def _extrapolated(
    states: list[np.ndarray], steps: list[np.ndarray], damping: float
) -> np.ndarray:
    """Anderson's method: step from the mixture of past states whose step is shortest."""
    moves, changes = np.diff(states, axis=0), np.diff(steps, axis=0)
    mixture = np.linalg.lstsq(changes.T, steps[-1], rcond=1e-8)[0]
    return states[-1] + damping * steps[-1] - mixture @ (moves + damping * changes)


def _feasible(state: np.ndarray, previous: np.ndarray) -> np.ndarray:
    count = len(state) // 2
    state[:count] = np.maximum(state[:count], _LEAST_ROOT_PRECISION)
    state[-1] = np.clip(
        np.clip(state[-1], previous[-1] - 2, previous[-1] + 2), *_LOG_VARIANCES
    )
    return state
