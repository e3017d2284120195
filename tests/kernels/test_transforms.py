import numpy as np
import pytest
from scipy import sparse

from benchmarks.mmd.support import mmd_test
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.kernels.description import KERNELS, Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.transforms import (
    DEFAULT_TRANSFORM,
    TRANSFORMS,
    Transform,
    rarefied,
)
from tests.kernels import plain
from tests.support import as_sequences


def table(values):
    matrix = sparse.csr_matrix(values, dtype=float)
    return Counts(*(as_ids(map(str, range(n))) for n in matrix.shape), matrix)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_frozen_transform_ignores_other_samples_and_unseen_features(rng, name):
    counts = sparse.csr_matrix(rng.integers(0, 9, (5, 8)))
    frozen = Transform(name, features=8, depth=100)
    wider = sparse.hstack([counts[3], sparse.csr_matrix((1, 4))], "csr")
    expected = np.pad(frozen(counts).dense()[3], (0, 4))
    np.testing.assert_allclose(frozen(wider).dense()[0], expected)


def test_frozen_logarithms_are_taken_at_the_given_depth():
    frozen = Transform("log1p", depth=10)
    found = frozen(sparse.csr_matrix([[300, 700]])).dense()
    np.testing.assert_allclose(found, np.log([[4, 8]]))


@pytest.mark.parametrize("arguments", [("log",), ("clr", -1), ("clr", 2, np.nan)])
def test_an_impossible_transform_is_refused(arguments):
    with pytest.raises(InputError, match="transform"):
        Transform(*arguments)


def test_rarefying_draws_without_replacement():
    original = table([[60, 0, 30, 10], [1, 1, 1, 1], [25, 25, 0, 0]])
    draws = np.array([rarefied(original, 50, seed).matrix.toarray() for seed in range(400)])
    assert original.sample_totals.tolist() == [100, 4, 50]
    assert (draws.sum(axis=2) == 50).all()
    assert (draws[:, 1] == [25, 25, 0, 0]).all()
    np.testing.assert_allclose(draws[:, 0].mean(axis=0), [30, 0, 15, 5], atol=0.4)
    assert draws[:, 0, 0].var() == pytest.approx(50 * 0.6 * 0.4 * 50 / 99, rel=0.25)


def test_a_sample_too_deep_to_rarefy_is_named():
    with pytest.raises(InputError, match="Deeper: '1'"):
        rarefied(table([[5, 5], [1e9, 1]]), 5, 0)


def test_the_default_does_not_mistake_depth_for_biology(rng):
    kernel = Kernel("spectrum", KERNELS["spectrum"].default_k)
    s = similarity(kernel, as_sequences(plain.family(rng, 200, 150)))
    groups, concentrations = np.repeat([0, 1], 15), 5 / np.arange(1, 201)
    rejected = {DEFAULT_TRANSFORM: 0, "presence": 0}
    for seed in range(300):
        shares = rng.dirichlet(concentrations, len(groups))
        counts = sparse.csr_matrix(rng.multinomial(1000 + 9000 * groups, shares))
        for name in rejected:
            distances = to_distances(s.gram(Transform(name)(counts)))
            test = mmd_test(distances, groups, permutations=99, seed=seed)
            rejected[name] += test.p_value <= 0.05
    assert rejected[DEFAULT_TRANSFORM] <= 0.07 * 300
    assert rejected["presence"] > 0.9 * 300
