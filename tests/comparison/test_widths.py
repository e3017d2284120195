"""Small groups that scatter more widely than the others, or lie far from them."""

import numpy as np
import pytest

from benchmarks.mmd.support import mmd_test
from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.kernel_test import kernel_test
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.mmd.statistic import Statistics
from q2_otukernel.core.mmd.widths import unequal_widths
from tests.comparison.support import distances_of, hat, indicators, plain_statistic


def widths_of(points, question):
    design = Design.of(question)
    return unequal_widths(design.fit.of_kernel(centre(points @ points.T)), design)


@pytest.mark.parametrize("cages", [np.zeros(12, int), np.arange(12) % 2])
def test_a_rescaled_design_equals_weighted_least_squares(rng, cages):
    groups = np.repeat([0, 1], [4, 8])
    ages, widths = rng.normal(size=(12, 1)), np.where(groups, 0.5, 3.0)
    points = rng.normal(size=(12, 9)) * widths[:, None] + ages + 4 * cages[:, None]
    design = Design.of(Question(groups, [np.arange(12), cages], ages)).rescaled(widths)
    residual = design.fit.of_kernel(centre(points @ points.T))
    orders = Permutations(np.arange(12), cages, 20, 0).block(0, 20)
    untested = np.column_stack([indicators(cages), ages])
    own = widths * (groups - hat(untested) @ groups)
    expected = [
        plain_statistic(points / widths[:, None], own[order], untested / widths[:, None])
        for order in orders
    ]
    found = Statistics(design, residual, np.zeros(12), whiten=False)(orders)[0]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[1] * 3 + [0] * 12, [2.5] * 3 + [0.0] * 12])
def test_widths_are_those_of_the_groups(rng, labels):
    true = np.repeat([4, 1], [3, 12])
    widths = widths_of(
        rng.normal(size=(15, 2000)) * true[:, None], Question(np.array(labels))
    )
    assert widths == pytest.approx(true / true.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("labels", "scatter", "nesting"),
    [
        (np.arange(15) // 12, np.ones(15), []),
        (np.arange(200) // 150, 1 + 3 * (np.arange(200) // 150), []),
        (np.arange(20) // 2 * 1.0, 1 + np.arange(20) / 5, []),
        (np.arange(12) % 2, 1 + 3 * (np.arange(12) % 2), [np.arange(12) // 2]),
    ],
    ids=["alike", "large", "a number", "paired"],
)
def test_other_designs_are_tested_once(rng, labels, scatter, nesting):
    points = rng.normal(size=(len(labels), 500)) * scatter[:, None]
    assert widths_of(points, Question(labels, nesting)) is None


@pytest.mark.parametrize("sizes", [(2, 10), (3, 10)])
def test_a_tiny_scattered_group_keeps_the_level(rng, sizes):
    groups = np.repeat([0, 1], sizes)
    design, rejected = Design.of(Question(groups)), 0
    for seed in range(300):
        points = rng.normal(size=(len(groups), 4)) * np.where(groups, 1, 4)[:, None]
        rejected += kernel_test(centre(points @ points.T), design, 99, seed).p_value <= 0.05
    assert 3 <= rejected <= 24


@pytest.mark.parametrize("sizes", [(3, 10), (3, 100), (4, 40)])
@pytest.mark.parametrize("distance", [3, 10, 1e3, 1e9])
def test_a_tiny_group_differs_however_far_away_it_is(rng, sizes, distance):
    groups = np.repeat([0, 1], sizes)
    points = rng.normal(size=(len(groups), 30)) + distance * groups[:, None]
    assert mmd_test(distances_of(points), groups).p_value < 0.01


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("still", [0, 1])
def test_a_group_of_identical_samples_is_tested(rng, whiten, still):
    groups = np.repeat([0, 1], [5, 8])
    points = rng.normal(size=(13, 30)) * (groups != still)[:, None] + 2 * groups[:, None]
    design = Design.of(Question(groups))
    assert (
        kernel_test(centre(points @ points.T), design, 999, 0, whiten=whiten).p_value < 0.05
    )
