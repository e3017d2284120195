"""The test of each feature, against plain twins and known effects."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, sparse, stats

from q2_otukernel.core.mmd.abundances import log_fold_changes, scaled
from q2_otukernel.core.mmd.balancing import balanced
from q2_otukernel.core.mmd.contrasts import background_of, contrasts_of, main_effects_of
from q2_otukernel.core.mmd.design import Question
from q2_otukernel.core.mmd.differential import differential, discrete_q_values
from q2_otukernel.core.mmd.feature_tests import feature_tests, least_p_of
from q2_otukernel.core.mmd.multiple import benjamini_hochberg
from q2_otukernel.core.mmd.scatter import welch_statistics


def sequenced(rng, effects, depths=20_000, noise=0.5):
    """``effects`` are log2, samples by features. The first features are the commonest."""
    logs = np.linspace(0, -8, effects.shape[1]) + rng.normal(0, noise, effects.shape)
    shares = np.exp(logs) * 2.0**effects
    return rng.multinomial(depths, shares / shares.sum(axis=1, keepdims=True))


def compared(counts, question):
    contrasts = contrasts_of(question)
    matrix = sparse.csr_matrix(1.0 * counts)
    even = balanced(matrix, [*main_effects_of(question), *contrasts], 0)
    return differential(even, contrasts, background_of(question), 0)


@pytest.mark.parametrize("sizes", [(4, 4), (3, 7)])
def test_p_values_equal_a_plain_enumeration(rng, sizes):
    groups = np.repeat([0, 1], sizes)
    logs = rng.exponential(size=(len(groups), 20)) * (rng.random((len(groups), 20)) < 0.7)
    residuals = logs - logs.mean(axis=0)

    def statistics(second):
        cards = np.isin(np.arange(len(groups)), second) - groups.mean()
        return cards @ residuals / np.sqrt(cards**2 @ residuals**2)

    observed = statistics(np.flatnonzero(groups))
    null = np.array([statistics(x) for x in combinations(range(len(groups)), sizes[1])])
    tails = np.mean(null * np.sign(observed) >= np.abs(observed) - 1e-4, axis=0)
    (contrast,) = contrasts_of(Question(groups))
    found = feature_tests(sparse.csc_matrix(logs), contrast, 0)
    np.testing.assert_allclose(found.statistics, np.abs(observed), atol=1e-5)
    np.testing.assert_allclose(found.p_values, np.minimum(2 * tails, 1))
    assert least_p_of(contrast) == pytest.approx(2 / len(null))


def test_a_sparse_feature_gets_no_p_below_its_chance_and_a_dense_one_does():
    groups = np.repeat([0, 1], 40)
    logs = np.column_stack([np.arange(80) < 5, groups + np.arange(80) % 7 / 7])
    found = feature_tests(sparse.csc_matrix(logs), *contrasts_of(Question(groups)), 0)
    all_in_one_group = 2 * np.prod((40 - np.arange(5)) / (80 - np.arange(5)))
    assert found.p_values[0] == pytest.approx(all_in_one_group, rel=0.3)
    assert found.p_values[1] < 1e-9


def test_fold_changes_equal_a_plain_root(rng):
    groups = np.repeat([0, 1], [6, 14])
    counts = rng.poisson(rng.lognormal(size=(20, 15)))
    counts[:6, 0] = 0
    ratios = scaled(sparse.csc_matrix(counts), np.ones(20))

    def gap(effect, x):
        y = np.log1p((x * np.exp(-effect * (groups - 0.5))) ** 2) / 2
        return y[6:].mean() - y[:6].mean() - 0.3 / 20 * effect

    plain = [optimize.brentq(gap, -20, 20, (x,)) for x in ratios.toarray().T]
    found = log_fold_changes(ratios, *contrasts_of(Question(groups)))
    np.testing.assert_allclose(found, plain, atol=1e-4)


def test_q_values_count_only_the_tests_that_could_reach_a_p(rng):
    p = rng.random(50) ** 3
    np.testing.assert_allclose(discrete_q_values(p, 0 * p), benjamini_hochberg(p))
    found = discrete_q_values(np.array([0.01, 0.5, 1, 1]), np.array([0, 0, 0.25, 1]))
    np.testing.assert_allclose(found, [0.02, 0.75, 1, 1])


def test_welchs_statistics_are_scipys(rng):
    groups = np.repeat([0, 1], [7, 20])
    logs = rng.exponential(size=(27, 10)) * (3 - 2 * groups[:, None])
    theirs = stats.ttest_ind(logs[:7], logs[7:], equal_var=False).statistic
    found = welch_statistics(sparse.csc_matrix(logs), *contrasts_of(Question(groups)))
    np.testing.assert_allclose(found, np.abs(theirs))


@pytest.mark.parametrize("sizes", [(10, 40), (20, 20)])
def test_wider_scatter_is_no_difference_and_hides_no_large_one(rng, sizes):
    groups, truth = np.repeat([0, 1], sizes), 6.0 * (np.arange(200) == 40)
    noise, false = np.where(groups, 0.7, 1.8)[:, None], 0
    for _ in range(5):
        counts = sequenced(rng, np.outer(groups - 1, truth), 5_000, noise)
        hits = compared(counts, Question(groups)).q_values <= 0.05
        assert hits[40]
        false += hits.sum() - 1
    assert false <= 2


@pytest.mark.parametrize(("scatter", "welch"), [(1, 0), (2, 1)])
def test_three_samples_that_scatter_get_welchs_test(rng, scatter, welch):
    groups, weights = np.repeat([0, 1], [3, 100]), []
    (contrast,) = contrasts_of(Question(groups))
    for _ in range(5):
        noise = np.where(groups, 1.5, 1.5 * scatter)[:, None]
        counts = sparse.csr_matrix(1.0 * sequenced(rng, np.zeros((103, 300)), 5_000, noise))
        weights.append(balanced(counts, [contrast], 0).scatters[contrast].welch)
    assert np.mean(weights) == pytest.approx(welch, abs=0.2)


def test_the_features_that_three_samples_miss_do_not_shift_their_effects(rng):
    groups, medians = np.repeat([0, 1], [3, 60]), []
    for _ in range(5):
        counts = sequenced(rng, np.zeros((63, 400)))
        counts[:, 40:] *= rng.random((63, 360)) < 0.2
        medians.append(np.median(compared(counts, Question(groups)).effects[:40]))
    assert abs(np.mean(medians)) < 0.2


def test_a_third_that_rise_do_not_make_the_others_fall(rng):
    groups, truth = np.arange(40) % 2, 3.0 * (np.arange(90) % 3 == 0)
    found = compared(sequenced(rng, np.outer(groups, truth)), Question(groups))
    hits = found.q_values <= 0.05
    assert hits[:60][truth[:60] > 0].all()
    assert hits[truth == 0].sum() <= 4
    assert np.abs(found.effects - truth)[:45].mean() < 0.25
    assert ((np.abs(found.effects) > found.margins) == (found.p_values < 0.05)).all()
    assert (found.q_values >= found.p_values).all()


def test_a_numbers_effect_is_for_one_unit(rng):
    ages, truth = rng.uniform(20, 60, 60), -0.1 * (np.arange(60) == 5)
    found = compared(sequenced(rng, np.outer(ages - 40, truth)), Question(ages))
    assert found.effects[5] == pytest.approx(-0.1, abs=0.025)
    assert found.q_values.argmin() == 5


def test_groups_with_nothing_in_common_are_not_centred(rng):
    groups = np.arange(20) % 2
    counts = sequenced(rng, -30.0 * (groups[:, None] == np.arange(60) % 2))
    even = balanced(sparse.csr_matrix(1.0 * counts), contrasts_of(Question(groups)), 0)
    assert not even.centred
    assert even.rates.min() > 0.7


def test_depth_is_no_difference(rng):
    groups = np.arange(60) % 2
    counts = sequenced(rng, np.zeros((60, 300)), np.where(groups, 30_000, 3_000))
    found = compared(counts * (counts > 1), Question(groups))
    assert np.mean(found.p_values <= 0.05) < 0.08
    assert found.q_values.min() > 0.05


def test_one_sample_a_subject_against_eight_is_no_difference(rng):
    subjects = np.repeat(np.arange(20), [1] * 10 + [8] * 10)
    counts = sequenced(rng, np.zeros((90, 300)), 2_000, noise=2)
    found = compared(counts, Question(1 * (subjects < 10), [subjects]))
    assert found.q_values.min() > 0.05


def test_an_interaction_is_told_from_its_main_effects(rng):
    subjects, visits = np.divmod(np.arange(80), 2)
    arms = 1 * (subjects < 14)
    effects = np.column_stack([arms, visits]) @ rng.normal(0, 1.5, (2, 120))
    effects[:, 10] = 3 * arms * visits
    found = compared(sequenced(rng, effects), Question(arms, [subjects], None, visits))
    assert found.q_values[10] <= 0.05
    assert np.sum(found.q_values <= 0.05) <= 2
    assert abs(found.effects[10] - 3) < found.margins[10]


def test_a_steady_taxon_is_not_found_by_the_modes_own_error(rng):
    contrasts, p_values = contrasts_of(Question(np.arange(14) % 2)), []
    for _ in range(20):
        counts = sparse.csr_matrix(1.0 * sequenced(rng, np.zeros((14, 150)), noise=0.6))
        even = balanced(counts, contrasts, 0)
        everything = sparse.csc_matrix(np.ones((150, 1)))
        found = differential(even, contrasts, [], 0, everything)
        p_values.append(found.p_values[0])
    assert np.sum(np.array(p_values) <= 0.05) <= 3
