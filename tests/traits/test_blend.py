"""The default model's steps, against plain refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from q2_otukernel.core.gp.blend import Blender, inverses
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import USUAL_CANDIDATES, KernelSearch
from q2_otukernel.core.gp.conditioning import Conditioned, by_size
from q2_otukernel.core.gp.held_out import Split
from q2_otukernel.core.gp.model import Study, Training
from q2_otukernel.core.gp.trait import Forecast


def training_of(values, subjects):
    values = pd.Series(values, name="y")
    study = Study(None, None, values, subjects, pd.DataFrame(index=values.index))
    return Training.of(study, np.arange(len(values)), True)


def test_left_out_forecasts_and_weights_equal_refits(rng):
    x, subjects = rng.normal(size=(30, 5)), rng.integers(0, 12, 30)
    training = training_of(np.array(list("abc"), object)[x[:, :3].argmax(axis=1)], subjects)
    kernel, labels = x @ x.T, training.targets
    found = Blender(training).fit(inverses(kernel), 5.0)
    prior = found.posteriors[0].variance * kernel + training.basis @ training.basis.T
    centred = labels - labels.mean(axis=1, keepdims=True)
    groups = [np.flatnonzero(subjects == each) for each in set(subjects)]
    without = Conditioned(found.posteriors[1], kernel, training.basis).weights_without(
        groups
    )
    for rows, weights in zip(groups, without, strict=True):
        rest = np.setdiff1d(np.arange(30), rows)
        solved = np.linalg.solve(
            prior[np.ix_(rest, rest)] + np.eye(len(rest)), centred[:, rest].T
        )
        expected = prior[np.ix_(rows, rest)] @ solved - centred[:, rest].mean(axis=1)
        np.testing.assert_allclose(found.left_out.means[0][:, rows].T, expected, atol=1e-9)
        np.testing.assert_allclose(weights[rest], solved[:, 1], atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_split_of_one_inverse_equals_its_own_fit(seed):
    rng = np.random.default_rng(seed)
    x, basis = rng.normal(size=(150, 9)), 10 * rng.normal(size=(150, seed + 1))
    held, rows = map(np.sort, np.split(rng.permutation(150), [1 + 20 * seed]))
    targets, groups = rng.normal(size=(2, len(rows))), [np.array([0, 5]), np.arange(7, 10)]
    found = Split(rows, held, basis, targets, by_size(groups)).solve(
        inverses(x @ x.T)(seed)
    )
    prior = np.exp(1.5 * seed) * x @ x.T + basis @ basis.T + np.eye(150)

    def refit(new, known, values):
        solved = np.linalg.solve(prior[np.ix_(known, known)], prior[np.ix_(known, new)])
        left = prior[np.ix_(new, new)] - prior[np.ix_(new, known)] @ solved
        return values @ solved, left.diagonal()

    means, variances = refit(held, rows, targets)
    np.testing.assert_allclose(found.new_means, means, atol=1e-8)
    np.testing.assert_allclose(found.new_variances, variances)
    np.testing.assert_allclose(
        found.weights @ prior[np.ix_(rows, rows)], targets, atol=1e-7
    )
    for own in [*groups, np.array([3])]:
        means, variances = refit(
            rows[own], np.delete(rows, own), np.delete(targets, own, 1)
        )
        np.testing.assert_allclose(found.errors[:, own], targets[:, own] - means, atol=1e-8)
        np.testing.assert_allclose(found.variances[own], variances)


@pytest.mark.parametrize(("noise", "least", "most"), [(0.01, 5, 13), (100, -5, 0)])
def test_the_ratio_follows_the_signal(rng, noise, least, most):
    x = rng.normal(size=(100, 20))
    training = training_of(x.sum(axis=1) + rng.normal(0, noise, 100), np.arange(100))
    assert least <= Blender(training).fit(inverses(x @ x.T), 20.0).log_ratio <= most


@pytest.mark.parametrize("count", [6, 2000])
def test_only_a_large_study_moves_the_weights_far(rng, count):
    training = training_of(rng.normal(size=count), np.arange(count))
    shared, candidates = rng.normal(size=count), KernelSearch.auto().candidates
    ones = np.ones(count)
    left_out = {
        x: Forecast.of([(training.targets[0] + shared, ones, 0)]) for x in candidates
    }
    best = left_out[candidates[-1]]
    left_out[candidates[-1]] = replace(best, means=best.means - 0.2 * shared)
    weights = Blender(training).weigh(left_out)
    assert sum(weights.values()) == pytest.approx(1)
    usual = sum(weights.get(each, 0) for each in USUAL_CANDIDATES)
    assert usual > 0.8 if count == 6 else usual < 0.1


def test_calibration_recovers_the_true_probabilities(rng):
    scores = rng.normal(0, 0.2, (3, 20_000))
    chances = softmax(scores.T * [3, 6, 10] + [0.5, 0, -0.5], axis=1)
    labels = np.eye(3)[(rng.random((20_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)].T
    forecast = Forecast(np.ones(1), scores[None], np.ones((1, 3, 20_000)))
    found = Calibration.of_classes(forecast, labels, np.ones(20_000), labels.mean(axis=1))
    assert np.abs(np.exp(found(forecast).log_probabilities()).T - chances).mean() < 0.01


def test_a_few_subjects_prove_no_class_certain():
    labels = np.resize([0.0, 1.0], (1, 8))
    forecast = Forecast(np.ones(1), labels[None] - 0.5, np.ones((1, 1, 8)))
    found = Calibration.of_classes(forecast, labels, np.ones(8), np.full(2, 0.5))
    assert 0.9 < np.exp(found(forecast).log_probabilities()).max() < 0.98
