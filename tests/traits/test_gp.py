"""The fits and their algebra, against gpytorch and against plain formulas."""

import gpytorch
import numpy as np
import pytest
import torch

from q2_otukernel.core import linalg
from q2_otukernel.core.gp import classification, regression, solvers
from q2_otukernel.core.gp.candidates import IDENTITY, Candidate, KernelSearch
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.threads import use_threads


def problem(rng, count=40, features=8, fixed=0):
    x = rng.normal(size=(count, features))
    y = x @ rng.normal(size=features) + 2 * rng.normal(size=count)
    return x, x @ x.T, rng.normal(size=(count, fixed)), (y - y.mean()) / y.std()


def prior(posterior, kernel, basis):
    return posterior.variance * kernel + basis @ basis.T


@pytest.mark.parametrize("size", [1, 15, 64, 65, 80, 100])
def test_tiled_algebra_equals_numpys_on_any_number_of_threads(rng, monkeypatch, size):
    monkeypatch.setattr(linalg, "_TILE", 16)
    x = rng.normal(size=(size, size + 3))
    results = []
    for threads in (1, 3):
        with use_threads(threads):
            results.append(linalg.inverted(linalg.cholesky(np.tril(x @ x.T))))
            np.testing.assert_allclose(linalg.product(x, x.T), x @ x.T, atol=1e-12)
            upper = np.triu(x)
            np.testing.assert_allclose(
                linalg.product(x.T, upper, True), x.T @ upper, atol=1e-12
            )
    expected = np.linalg.inv(np.linalg.cholesky(x @ x.T))
    np.testing.assert_allclose(results[0], expected, atol=1e-10)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("fixed", [0, 3])
@pytest.mark.parametrize("features", [3, 100])
def test_regression_maximises_the_marginal_likelihood(rng, fixed, features):
    _, kernel, basis, y = problem(rng, features=features, fixed=fixed)
    basis *= 1000  # As wide a prior as the restricted likelihood assumes.
    fit = regression.fit(kernel, basis, y, np.ones(len(kernel)))

    def lml(variance, noise):
        covariance = variance * kernel + noise * np.eye(len(y)) + basis @ basis.T
        square = y @ np.linalg.solve(covariance, y)
        return -(np.linalg.slogdet(2 * np.pi * covariance)[1] + square) / 2

    assert fit.objective == pytest.approx(lml(fit.variance, fit.noise), abs=1e-5)
    grid = np.geomspace(1e-4, 10, 12)
    assert max(lml(a, b) for a in grid for b in grid) < fit.objective + 1e-4


def test_idle_covariates_neither_silence_the_noise_nor_shrink_a_real_one(rng):
    x, kernel, covariates, _ = problem(rng, count=60, features=200, fixed=6)
    y = 0.6 * covariates[:, 0] + rng.normal(0, 0.7, 60) + 0.02 * x[:, :50].sum(axis=1)
    fit = regression.fit(kernel, 10 * covariates, y, np.ones(len(kernel)))
    assert fit.noise > 0.1
    assert 100 * covariates[:, 0] @ fit.weights == pytest.approx(0.6, abs=0.25)


@pytest.mark.parametrize("fixed", [2, 40, 50])
def test_values_that_the_covariates_give_exactly_are_fitted(rng, fixed):
    _, kernel, basis, _ = problem(rng, fixed=fixed)
    fit = regression.fit(kernel, 10 * basis, basis[:, 0], np.ones(len(kernel)))
    means, _ = Conditioned(fit, kernel, 10 * basis).latent(
        kernel, kernel.diagonal(), 10 * basis
    )
    np.testing.assert_allclose(means, basis[:, 0], atol=1e-3)


@pytest.mark.parametrize("fixed", [0, 2])
def test_copies_of_a_subjects_sample_change_nothing(rng, fixed):
    _, kernel, basis, y = problem(rng, fixed=fixed)
    expected = regression.fit(kernel, basis, y, np.ones(40))
    rows = np.repeat(np.arange(40), rng.integers(1, 6, 40))
    weights = regression.design_weights(basis[rows], y[rows], rows)
    fit = regression.fit(kernel[np.ix_(rows, rows)], basis[rows], y[rows], weights)
    assert fit.objective == pytest.approx(expected.objective)
    assert fit.noise == pytest.approx(expected.noise, rel=1e-4)
    np.testing.assert_allclose(np.bincount(rows, fit.weights), expected.weights, atol=1e-3)


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_a_samples_weight_is_one_over_its_design_effect(rng, correlation):
    subjects = np.repeat(np.arange(3000), 5)
    shared, own = rng.normal(size=3000)[subjects], rng.normal(size=15_000)
    values = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    covariate = rng.normal(size=(3000, 1))[subjects]
    weights = regression.design_weights(covariate, values + 3 * covariate[:, 0], subjects)
    np.testing.assert_allclose(1 / weights, 1 + 4 * correlation, rtol=0.07)


@pytest.mark.parametrize("fixed", [0, 2])
@pytest.mark.parametrize("features", [0, 1, 8])
def test_a_kernel_of_low_rank_has_the_same_optimum(rng, monkeypatch, features, fixed):
    _, kernel, basis, y = problem(rng, count=80, features=features, fixed=fixed)
    arguments = kernel, basis, y, rng.uniform(0.5, 1, 80)
    expected = regression.optimum(*arguments)[0]
    monkeypatch.setattr(solvers, "_LARGEST_QUICK", 0)
    monkeypatch.delattr(solvers, "_tridiagonal_terms")
    assert regression.optimum(*arguments)[0] == pytest.approx(expected)


def test_large_fits_find_the_same_optimum(rng, monkeypatch):
    _, kernel, basis, y = problem(rng, fixed=2)
    expected = regression.optimum(kernel, basis, y, np.ones(len(kernel)))[0]
    monkeypatch.setattr(solvers, "_LARGEST_REDUCTION", 20)
    monkeypatch.setattr(solvers, "_LARGEST_QUICK", 0)
    assert regression.optimum(kernel, basis, y, np.ones(len(kernel)))[0] == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("start", [-20, -3, 1.3, 9])
@pytest.mark.parametrize("lowest", [-30, -2, 1.4, 30])
def test_a_large_fits_search_reaches_the_minimum_or_a_bound(start, lowest):
    found = solvers._nearest_minimum(lambda x: np.hypot(1, x - lowest), start)
    assert found == pytest.approx(np.clip(lowest, -np.log(1e6), np.log(1e6)), abs=0.1)


def test_regression_equals_gpytorchs(rng):
    x, kernel, basis, y = problem(rng)
    new = rng.normal(size=(5, x.shape[1]))
    fit = regression.fit(kernel, basis, y, np.ones(len(kernel)))

    class Exact(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(0 * x[:, 0], self.kernel(x))

    inputs, values = torch.tensor(x), torch.tensor(y)
    peer = Exact(inputs, values, gpytorch.likelihoods.GaussianLikelihood())
    peer.kernel = gpytorch.kernels.LinearKernel()
    lml = gpytorch.mlls.ExactMarginalLogLikelihood(peer.likelihood, peer.double())
    best = maximised(peer, lambda: lml(peer(inputs), values) * len(y))
    assert fit.objective == pytest.approx(best, abs=1e-5)
    expected = peer.eval()(torch.tensor(new))
    mean, variance = Conditioned(fit, kernel, basis).latent(new @ x.T, (new**2).sum(axis=1))
    np.testing.assert_allclose(mean, expected.mean.detach(), atol=1e-3)
    np.testing.assert_allclose(variance, expected.variance.detach(), atol=1e-3)


def test_classifier_equals_gpytorchs_full_variational_gp(rng):
    x, _, basis, _ = problem(rng, count=25, features=30)
    x[:, 0] *= 6
    kernel, new = x @ x.T, rng.normal(size=(5, 30))
    labels = (x[:, 0] + rng.normal(0, 4, 25) > 0) * 1.0
    fit = classification.fit(kernel, basis, labels)

    class Variational(gpytorch.models.ApproximateGP):
        def __init__(self):
            q = gpytorch.variational.CholeskyVariationalDistribution(25, mean_init_std=0)
            strategy = gpytorch.variational.VariationalStrategy
            super().__init__(strategy(self, inputs, q, learn_inducing_locations=False))
            self.kernel = gpytorch.kernels.LinearKernel()

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(0 * x[:, 0], self.kernel(x))

    inputs, likelihood = torch.tensor(x), gpytorch.likelihoods.BernoulliLikelihood()
    peer = Variational().double()
    elbo = gpytorch.mlls.VariationalELBO(likelihood, peer, 25)
    best = maximised(peer, lambda: elbo(peer(inputs), torch.tensor(labels)) * 25)
    assert fit.variance > 0.01
    assert fit.objective == pytest.approx(best, abs=0.01)
    moments = Conditioned(fit, kernel, basis).latent(new @ x.T, (new**2).sum(axis=1))
    ours = np.exp(Forecast.of([(*moments, fit.noise)]).log_probabilities()[1])
    expected = likelihood(peer.eval()(torch.tensor(new))).probs.detach()
    np.testing.assert_allclose(ours, expected, atol=0.01)


def maximised(module, objective):
    optimizer = torch.optim.LBFGS(
        module.parameters(), max_iter=150, line_search_fn="strong_wolfe"
    )

    def loss():
        optimizer.zero_grad()
        value = -objective()
        value.backward()
        return value

    with classification.one_torch_thread():
        optimizer.step(loss)
    return objective().item()


@pytest.mark.parametrize("kind", ["separable", "noise", "rare"])
def test_the_classifier_stops_at_its_optimum(rng, monkeypatch, kind):
    x, kernel, _, y = problem(rng, count=80)
    labels = {"separable": x[:, 0] > 0, "noise": rng.random(80) < 0.5, "rare": y > 1.7}
    arguments = kernel, np.ones((80, 1)), labels[kind] * 1.0
    usual = classification.fit(*arguments).objective
    monkeypatch.setattr(classification, "_LARGEST_COLD_START", 20)
    assert usual == pytest.approx(classification.fit(*arguments).objective, abs=0.01)
    monkeypatch.setattr(classification, "_TOLERANCE", 1e-9)
    assert usual == pytest.approx(classification.fit(*arguments).objective, abs=0.01)


def test_the_classifier_gives_torch_no_array(rng, monkeypatch):
    """torch 2.2, the last for Intel Macs, cannot exchange arrays with numpy 2."""
    tensor, x = torch.tensor, rng.normal(size=(20, 2))

    def from_lists(values, **options):
        assert not isinstance(values, np.ndarray)
        return tensor(values, **options)

    monkeypatch.setattr(torch, "tensor", from_lists)
    monkeypatch.setattr(torch, "from_numpy", None)
    monkeypatch.setattr(torch.Tensor, "numpy", None)
    fit = classification.fit(x @ x.T, np.empty((20, 0)), 1.0 * (x[:, 0] > 0))
    assert (np.sign(fit.weights) == np.sign(x[:, 0])).all()


def test_torch_gets_its_threads_back():
    before = torch.get_num_threads()
    with classification.one_torch_thread():
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == before


@pytest.mark.parametrize("likelihood", [regression, classification])
def test_leaving_out_equals_conditioning_on_the_rest(rng, likelihood):
    _, kernel, basis, y = problem(rng, fixed=2)
    data = (y, rng.uniform(0.2, 1, 40)) if likelihood is regression else ((y > 0) * 1.0,)
    fit = likelihood.fit(kernel, basis, *data)
    groups = [np.array([0, 5, 9]), np.array([2, 3])]
    means, variances, _ = Conditioned(fit, kernel, basis).left_out(groups)
    covariance = prior(fit, kernel, basis)
    noisy = covariance + np.diag(1 / fit.precisions)
    observed = noisy @ fit.weights
    for rows in [*groups, np.array([7])]:
        rest = np.setdiff1d(np.arange(len(y)), rows)
        cross = covariance[np.ix_(rest, rows)]
        solved = np.linalg.solve(noisy[np.ix_(rest, rest)], cross)
        np.testing.assert_allclose(means[rows], observed[rest] @ solved, atol=1e-6)
        expected = covariance.diagonal()[rows] - (cross * solved).sum(axis=0)
        np.testing.assert_allclose(variances[rows], expected, atol=1e-6)


def test_one_lucky_kernel_pays_for_the_size_of_the_grid():
    search = KernelSearch.paper()
    objectives = dict.fromkeys(search.compared, -100.0) | {Candidate(IDENTITY): 0.0}
    objectives[search.candidates[7]] = 4.0
    assert search.log_bayes_factor(objectives) == pytest.approx(4 - np.log(159))
