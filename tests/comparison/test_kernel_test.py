import itertools

import numpy as np
import pytest
from skbio import DistanceMatrix
from skbio.stats.distance import permanova, permdisp

from benchmarks.mmd.support import mmd_test
from q2_otukernel.core.design.sample_kernels import (
    SAMPLE_KERNELS,
    centred_kernel,
    kernel_values,
    median_heuristic,
)
from q2_otukernel.core.mmd import kernel_test as kernel_test_module
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.group_sums import GroupSums
from q2_otukernel.core.mmd.kernel_test import kernel_test
from q2_otukernel.core.mmd.multiple import benjamini_hochberg, combined, smallest_p_adjusted
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.mmd.units import FREE, MIXED, WHOLE, WITHIN
from q2_otukernel.core.threads import use_threads
from tests.comparison.support import distances_of, hat, indicators, plain_f, plain_statistic

FOUR_AND_FOUR = np.repeat([0, 1], 4)


@pytest.mark.parametrize("name", SAMPLE_KERNELS)
def test_both_estimates_equal_their_textbook_formulas(rng, name):
    distances = distances_of(rng.normal(size=(19, 4)))
    kernel = kernel_values(name, distances, median_heuristic(distances))
    xx, yy, xy = kernel[:7, :7], kernel[7:, 7:], kernel[:7, 7:]
    off_diagonal = sum(k[~np.eye(len(k), dtype=bool)].mean() for k in (xx, yy))
    result = mmd_test(distances, np.repeat([0, 1], [7, 12]), sample_kernel=name)
    assert result.effect.mmd2 == pytest.approx(xx.mean() + yy.mean() - 2 * xy.mean())
    assert result.effect.unbiased_mmd2 == pytest.approx(off_diagonal - 2 * xy.mean())


def test_several_groups_give_the_mean_over_pairs(rng):
    distances, groups = distances_of(rng.normal(size=(30, 4))), np.arange(30) % 7 % 4
    pairs = [np.isin(groups, pair) for pair in itertools.combinations(range(4), 2)]
    tests = [mmd_test(distances[rows][:, rows], groups[rows]) for rows in pairs]
    overall = mmd_test(distances, groups)
    assert overall.effect.mmd2 == pytest.approx(
        np.mean([test.effect.mmd2 for test in tests])
    )
    assert overall.effect.unbiased_mmd2 == pytest.approx(
        np.mean([t.effect.unbiased_mmd2 for t in tests])
    )


def test_a_numeric_column_gives_hsic(rng):
    distances, values = distances_of(rng.normal(size=(25, 3))), rng.normal(9, 4, 25)
    kernel = centred_kernel("rbf", distances)
    scores = (values - values.mean()) / values.std()
    result = mmd_test(distances, values, sample_kernel="rbf")
    assert result.effect.mmd2 == pytest.approx(scores @ kernel @ scores / 25**2)
    assert result.effect.r2 == pytest.approx(
        np.trace(hat(scores) @ kernel) / np.trace(kernel)
    )


@pytest.mark.parametrize("count", [2, 3, 25])
def test_agrees_with_permanova(rng, count):
    distances = distances_of(rng.normal(size=(150, 5))) ** 1.3
    groups = np.arange(150) % count
    theirs = permanova(DistanceMatrix(distances), groups, permutations=1999)
    ours = mmd_test(distances, groups, permutations=9999)
    assert ours.effect.pseudo_f == pytest.approx(theirs["test statistic"])
    assert ours.p_value == pytest.approx(theirs["p-value"], abs=0.06)


@pytest.mark.filterwarnings("ignore:.*(EIGH|negative eigenvalues)")
@pytest.mark.parametrize("sizes", [(30, 30), (12, 25, 40)])
def test_spread_agrees_with_permdisp(rng, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    distances = distances_of(rng.normal(size=(len(groups), 4)) * (1 + groups[:, None] / 8))
    theirs = permdisp(DistanceMatrix(distances), groups, test="centroid", permutations=299)
    ours = mmd_test(distances, groups)
    assert ours.effect.spread_f == pytest.approx(theirs["test statistic"])
    assert ours.spread.p_value == pytest.approx(theirs["p-value"], abs=0.08)


def test_a_small_group_does_not_seem_tighter(rng):
    """Its samples lie nearer to their centroid, which PERMDISP's F takes for an effect."""
    groups = np.repeat([0, 1], [5, 30])
    tests = [mmd_test(distances_of(rng.normal(size=(35, 300))), groups) for _ in range(40)]
    assert np.median([test.effect.spread_f for test in tests]) > 10
    assert sum(test.spread.p_value <= 0.05 for test in tests) <= 5


@pytest.mark.parametrize("name", SAMPLE_KERNELS)
def test_separated_groups_get_the_exact_p_value(rng, name):
    points = rng.normal(size=(8, 3)) + 50 * FOUR_AND_FOUR[:, None]
    result = mmd_test(distances_of(points), FOUR_AND_FOUR, sample_kernel=name)
    assert result.exact
    assert result.p_value == 2 / 70


@pytest.mark.parametrize("name", SAMPLE_KERNELS)
@pytest.mark.parametrize("permutations", [49, 999])
@pytest.mark.parametrize("outlier", [0, 1e-9, 0.37, 1e9])
def test_ties_count_against_the_observed(name, permutations, outlier):
    distances = distances_of(np.eye(8)[:, 2:3] * outlier)
    result = mmd_test(
        distances, FOUR_AND_FOUR, sample_kernel=name, permutations=permutations
    )
    assert result.p_value == 1
    assert np.isfinite(
        [result.effect.mmd2, result.effect.unbiased_mmd2, result.effect.r2]
    ).all()


def test_random_permutations_count_the_observed_one(rng):
    groups = np.repeat([0, 1], 20)
    distances = distances_of(rng.normal(size=(40, 2)) + 9 * groups[:, None])
    assert mmd_test(distances, groups, permutations=199).p_value == 1 / 200


@pytest.mark.parametrize("groups", [[0, 1, 1, 2, 2, 2], [0, 0, 1, 1, 2, 2]])
def test_each_permutation_of_an_adjusted_column_equals_a_plain_twin(
    rng, monkeypatch, groups
):
    monkeypatch.setattr(kernel_test_module, "unequal_widths", lambda *_: None)
    groups, covariates = np.array(groups), rng.normal(size=(6, 1))
    points = rng.normal(size=(6, 9)) + covariates
    untested = np.column_stack([np.ones(6), covariates])
    own = indicators(groups) - hat(untested) @ indicators(groups)
    null = [
        plain_statistic(points, own[list(order)], untested)
        for order in itertools.permutations(range(6))
    ]
    result = mmd_test(distances_of(points), groups, covariates=covariates)
    assert result.average.observed == pytest.approx(null[0])
    assert np.sort(result.average.reference) == pytest.approx(np.sort(null))
    assert result.effect.pseudo_f == pytest.approx(
        plain_f(points, indicators(groups), untested)
    )


def test_an_adjusted_mmd_is_the_distance_between_adjusted_means(rng):
    groups, covariates = np.arange(9) % 2, rng.normal(size=(9, 1))
    points = rng.normal(size=(9, 3)) + covariates
    model = np.column_stack([groups, np.ones(9), covariates])
    difference = np.linalg.lstsq(model, points, None)[0][0]
    result = mmd_test(distances_of(points), groups, covariates=covariates)
    assert result.effect.mmd2 == pytest.approx(difference @ difference)


def test_within_subjects_equals_a_model_with_subject_effects(rng):
    subjects = np.repeat(np.arange(12), np.arange(12) % 3 + 2)
    groups = np.arange(len(subjects)) % 3
    covariates = np.column_stack([rng.normal(size=len(groups)), subjects])
    points = rng.normal(size=(len(groups), 4)) + rng.normal(size=(12, 4))[subjects]
    result = mmd_test(
        distances_of(points), groups, subjects=subjects, covariates=covariates
    )
    untested = np.column_stack([indicators(subjects), covariates])
    assert result.effect.pseudo_f == pytest.approx(
        plain_f(points, indicators(groups), untested)
    )


def test_paired_samples_give_the_paired_estimates(rng):
    points = rng.normal(size=(12, 3))
    changes = points[1::2] - points[::2]
    products = changes @ changes.T
    result = mmd_test(distances_of(points), np.arange(12) % 2, subjects=np.arange(12) // 2)
    assert len(result.average.reference) == 2**6
    assert result.effect.mmd2 == pytest.approx(products.mean())
    assert result.effect.unbiased_mmd2 == pytest.approx(
        products[~np.eye(6, dtype=bool)].mean()
    )


@pytest.mark.parametrize("sizes", [[3] * 8, [1, 5, 2, 2, 7, 1, 3, 4]])
def test_whole_subjects_are_averaged_and_permuted(rng, sizes):
    subjects = np.repeat(np.arange(8), sizes)
    groups = FOUR_AND_FOUR[subjects]
    points = rng.normal(size=(len(groups), 3)) + 20 * groups[:, None]
    means = np.array([points[subjects == s].mean(axis=0) for s in range(8)])
    result = mmd_test(distances_of(points), groups, subjects=subjects)
    averaged = mmd_test(distances_of(means), FOUR_AND_FOUR)
    assert result.p_value == 2 / 70
    assert result.effect.mmd2 == pytest.approx(averaged.effect.mmd2)
    assert result.effect.r2 == pytest.approx(
        mmd_test(distances_of(points), groups).effect.r2
    )


def test_a_mixed_design_reverses_some_subjects_and_permutes_the_others(rng):
    subjects = np.repeat(np.arange(9), [2, 2, 3, 1, 2, 3, 1, 4, 2])
    groups = np.where(subjects < 3, np.arange(20) % 2, subjects % 2)
    points = rng.normal(size=(20, 30)) + rng.normal(size=(9, 30))[subjects]
    result = mmd_test(distances_of(points + 9 * groups[:, None]), groups, subjects=subjects)
    assert len(result.average.reference) == 2**3 * 20
    assert result.p_value == result.average.least_p == 2 / 160


def test_replicates_within_a_subject_are_no_more_evidence(rng):
    subjects, periods = np.arange(16) // 2, np.arange(16) % 2
    points = rng.normal(size=(16, 5))
    copies = np.repeat(np.arange(16), np.arange(16) % 3 + 1)
    once = mmd_test(distances_of(points), periods, subjects=subjects)
    often = mmd_test(
        distances_of(points[copies]), periods[copies], subjects=subjects[copies]
    )
    assert often.p_value == once.p_value


@pytest.mark.parametrize(
    ("label", "arrangements"),
    [("cage", 20), ("mouse", 2**6), ("time", 2**6), ("cage by time", 20)],
)
def test_a_label_is_permuted_at_the_level_that_received_it(rng, label, arrangements):
    samples = np.arange(36)
    columns = {"time": samples % 3, "mouse": samples // 3 % 2, "cage": samples // 6 % 2}
    values, *other = (columns[name] for name in label.split(" by "))
    question = Question(values, [samples // 3, samples // 6], None, *other)
    kernel = centred_kernel("linear", distances_of(rng.normal(size=(36, 4))))
    assert kernel_test(kernel, Design.of(question), 999, 0).permutations + 1 == arrangements


def test_arm_by_visit_is_the_test_of_each_subjects_change(rng):
    subjects, visits = np.arange(22) // 2, np.arange(22) % 2
    arms = 1 * (subjects < 4)
    points = rng.normal(size=(22, 6)) + 5 * visits[:, None] + 7 * arms[:, None]
    both = mmd_test(distances_of(points), arms, subjects=subjects, interaction=visits)
    changes = mmd_test(distances_of(points[1::2] - points[::2]), arms[::2])
    assert both.effect.mmd2 == pytest.approx(changes.effect.mmd2)
    assert both.effect.pseudo_f == pytest.approx(changes.effect.pseudo_f)
    assert both.permutations == changes.permutations
    assert both.p_value == pytest.approx(changes.p_value, abs=0.03)


def test_a_skewed_column_has_the_p_value_of_its_logarithm(rng):
    logs = rng.normal(0, 2, 30)
    distances = distances_of(rng.normal(size=(30, 5)) + logs[:, None] / 9)
    assert mmd_test(distances, np.exp(logs)).p_value == mmd_test(distances, logs).p_value


def test_whitening_sees_past_a_strong_nuisance(rng):
    groups = np.arange(30) % 2
    points = rng.normal(size=(30, 20)) + groups[:, None]
    points[:, 0] += 14 * rng.normal(size=30)
    kernel = centred_kernel("linear", distances_of(points))
    design = Design.of(Question(groups))
    plain, white = (kernel_test(kernel, design, 199, 0, whiten=x) for x in (False, True))
    assert white.p_value <= 0.01 < 0.05 < plain.p_value
    assert white.effect == plain.effect


def test_a_whitened_kernel_of_rounding_errors_shows_no_difference(rng):
    errors = 1e-14 * rng.normal(size=(12, 12))
    kernel = centred_kernel("linear", np.sqrt(np.abs(errors + errors.T)) * (1 - np.eye(12)))
    design = Design.of(Question(np.arange(12) % 2))
    assert np.linalg.eigvalsh(kernel)[0] < -np.trace(kernel) / 12
    assert kernel_test(kernel, design, 199, 0, whiten=True).p_value == 1


@pytest.mark.parametrize(
    ("subjects", "scheme"),
    [("abcdef", FREE), ("aabbcc", WITHIN), ("ababcd", WHOLE), ("aabcbc", MIXED)],
)
def test_the_design_decides_the_scheme(subjects, scheme):
    assert (
        Design.of(Question(np.arange(6) % 2, [np.array(list(subjects))])).scheme == scheme
    )


def test_enumeration_makes_each_arrangement_once():
    kinds, strata = np.array([0, 1, 1, 2, 0, 0, 1, 3]), np.array([0, 1, 0, 0, 1, 0, 1, 2])
    plan = Permutations(kinds, strata, 35, 0)
    rows = np.vstack([plan.block(0, 10), plan.block(10, plan.count)])
    expected = {
        tuple(kinds[list(order)])
        for order in itertools.permutations(range(8))
        if (strata[list(order)] == strata).all()
    }
    assert sorted(map(tuple, kinds[rows])) == sorted(expected)
    assert not Permutations(kinds, strata, 34, 0).exact


@pytest.mark.parametrize("wanted", [4000, 10**6])
def test_random_permutations_are_uniform_within_strata(rng, wanted):
    strata = rng.permutation(np.repeat(np.arange(5), [4, 4, 1, 7, 3]))
    rows = Permutations(np.arange(19), strata, wanted, 0).block(0, 4000)
    assert (np.sort(rows) == np.arange(19)).all()
    moves = (rows[:, :, None] == np.arange(19)).mean(axis=0)
    assert moves == pytest.approx(hat(indicators(strata)), abs=0.03)


@pytest.mark.parametrize("count", [2, 3, 9])
@pytest.mark.parametrize("n", [9, 96, 97, 128, 389])
def test_group_sums_are_within_their_bound_of_a_plain_twin(rng, n, count):
    groups = np.minimum(np.arange(n) % 11, count - 1)
    # Two tight clusters, in order, make the largest sums that a tile can hold.
    points = rng.normal(size=(n, 3)) + 30 * (np.arange(n) < n / 2)[:, None]
    kernel = centred_kernel("linear", distances_of(points))
    orders = np.array([np.argsort(groups), *(rng.permutation(n) for _ in range(6))])
    expected = [np.trace(hat(indicators(groups[order])) @ kernel) for order in orders]
    sums = GroupSums(kernel, groups)
    assert np.abs(sums(orders) - expected).max() <= sums.error < 1e-5 * np.trace(kernel)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("distinct", [2, 3, 120])
def test_fixed_point_changes_no_p_value(rng, monkeypatch, count, distinct):
    points = rng.normal(size=(distinct, 2))[rng.integers(distinct, size=120)]
    groups = np.minimum(np.arange(120) % 7, count - 1)
    # Both must meet the same permutations, whatever their blocks.
    deals = rng.permuted(np.tile(np.arange(120), (600, 1)), axis=1)
    monkeypatch.setattr(Permutations, "block", lambda _, start, stop: deals[start:stop])
    exact = mmd_test(distances_of(points), groups, permutations=600)
    monkeypatch.setattr(kernel_test_module, "_LARGE_WORK", 0)
    fixed = mmd_test(distances_of(points), groups, permutations=600)
    assert not np.array_equal(fixed.average.reference, exact.average.reference)
    assert fixed.average.reference == pytest.approx(exact.average.reference, abs=1e-4)
    assert fixed.spread.reference == pytest.approx(exact.spread.reference)
    assert (fixed.p_value, fixed.spread.p_value) == (exact.p_value, exact.spread.p_value)


def test_threads_change_nothing(rng):
    distances = distances_of(rng.normal(size=(300, 3)))
    results = []
    for threads in (1, 3):
        with use_threads(threads):
            results.append(mmd_test(distances, np.arange(300) % 2, permutations=5000))
    assert np.array_equal(*(each.average.reference for each in results))


def test_benjamini_hochberg_equals_r():
    p_values = np.array([0.04, 0.001, 0.03, 0.9, 0.03])
    assert benjamini_hochberg(p_values) == pytest.approx([0.05, 0.005, 0.05, 0.9, 0.05])


def test_a_scan_pays_only_for_tests_that_differ(rng):
    groups = np.arange(30) % 2
    tests = [
        mmd_test(distances_of(rng.normal(size=(30, 1))), groups).average for _ in range(3)
    ]
    assert smallest_p_adjusted(tests[:1] * 5) == pytest.approx([tests[0].p_value] * 5)
    assert combined(tests[:1] * 5).p_value == tests[0].p_value
    independent = [1 - (1 - test.p_value) ** 3 for test in tests]
    assert smallest_p_adjusted(tests) == pytest.approx(independent, abs=0.05)
