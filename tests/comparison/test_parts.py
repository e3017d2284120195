"""Sample kernels, covariates and principal coordinates."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.gaussian_process.kernels import RBF, Matern

from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.design.sample_kernels import centre, kernel_values, median_heuristic
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.mmd.ordination import principal_coordinates
from tests.comparison.support import distances_of


@pytest.mark.parametrize(("name", "oracle"), [("rbf", RBF(2)), ("matern32", Matern(2))])
def test_kernels_equal_scikit_learn(rng, name, oracle):
    points = rng.normal(size=(9, 3))
    assert kernel_values(name, distances_of(points), 2) == pytest.approx(oracle(points))


def test_new_samples_are_centred_on_the_training_mean(rng):
    points = rng.normal(size=(9, 3))
    values = kernel_values("linear", distances_of(points))
    points = points - points[:6].mean(0)
    cross = centre(values[6:, :6], values[:6, :6].mean(axis=0))
    assert cross == pytest.approx(points[6:] @ points[:6].T)


@pytest.mark.parametrize(
    ("points", "expected"), [([0, 1, 3], 2), ([0] * 7 + [5], 5), ([2, 2, 2], 1)]
)
def test_the_median_heuristic_is_never_zero(points, expected):
    assert median_heuristic(distances_of(np.array(points)[:, None])) == expected


@pytest.mark.parametrize("n", [2, 5, 300, 302])
def test_the_median_heuristic_is_the_median_of_the_squares(rng, n):
    points = rng.normal(size=(n, 3))
    assert median_heuristic(distances_of(points)) == np.sqrt(np.median(pdist(points) ** 2))


def test_a_frozen_coding_treats_new_samples_alike():
    frame = pd.DataFrame({"age": [1.0, 3.0, 1.0, 3.0], "site": list("bacc")})
    stored = json.dumps(asdict(CovariateCoding.learn(frame)))
    coding = CovariateCoding(**json.loads(stored))
    assert coding.matrix(frame[:1]).tolist() == [[-1, 1, 0]]
    new = pd.DataFrame({"site": ["d"], "age": [5.0]})
    with pytest.raises(InputError, match="New: 'd'"):
        coding.matrix(new)
    assert coding.matrix(new, allow_unseen=True).tolist() == [[3, 1 / 3, 1 / 3]]


@pytest.mark.parametrize("n", [12, 200])
def test_principal_coordinates_are_principal_components(rng, n):
    points = rng.normal(size=(n, 3)) * [5, 2, 1]
    left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    axes = principal_coordinates(distances_of(points), 5)
    assert np.abs(axes.coordinates[:, :3]) == pytest.approx(np.abs(left * lengths))
    assert axes.explained == pytest.approx([*lengths**2 / np.sum(lengths**2), 0, 0])
