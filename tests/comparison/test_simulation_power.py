import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata
from scipy import sparse

from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.clades import CladeTree
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.multiple import joint_p_value
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.new_samples import Population, new_kernels
from q2_otukernel.core.simulation.partition import Linkage
from q2_otukernel.core.simulation.planned_test import PlannedTest, communities_test
from q2_otukernel.core.simulation.power import simulated_p_values, wilson_interval
from q2_otukernel.core.simulation.swaps import swapped
from q2_otukernel.core.simulation.tree import Tree
from tests.support import report_folder, table_artifact


@pytest.fixture
def plan(otukernel, example, tmp_path_factory):
    """Run mmd-power, and return its power by epsilon and size, and its page."""

    def run(counts=None, phylogeny=example.phylogeny, **options):
        table = example.table if counts is None else table_artifact(counts)
        options = {"epsilons": [1.0], "sample_sizes": [5], "replicates": 5} | options
        (report,) = otukernel.mmd_power(table, example.sequences, phylogeny, **options)
        folder = report_folder(report, tmp_path_factory.mktemp("power"))
        page = (folder / "index.html").read_text()
        if not (folder / "power.tsv").exists():
            return None, page
        power = pd.read_csv(folder / "power.tsv", sep="\t")
        return power.set_index(["epsilon", "samples per group"])["power"], page

    return run


@pytest.fixture(scope="module")
def arrays(example):
    table = example.table.view(Counts)
    sequences = sequences_of(table, example.sequences.view(Sequences))
    clades = CladeTree.of(table.matrix, sequences)
    return table, clades, clades.place(sequences)


@pytest.mark.parametrize(
    ("options", "test"),
    [
        ({"phylogeny": None}, "compare-communities gave"),
        ({"kernel": "mismatch", "transform": "clr", "sampling_depth": 500}, "mmd-test on"),
    ],
)
def test_power_grows_with_size_and_scale(plan, example, options, test):
    counts = example.table.view(pd.DataFrame)[:20]
    options = {"sample_sizes": [40, 3], "epsilons": [1.0, 0.0], "replicates": 20} | options
    power, page = plan(counts, permutations=39, **options)
    assert test in page
    assert power[0, 40] <= 0.2
    # Three against three have 20 arrangements, so p is at least 0.1.
    assert power[1, 3] == 0
    assert power[1, 40] > 0.9


def test_the_planned_test_is_that_of_compare_communities(otukernel, example, arrays):
    table, clades, placement = arrays
    groups = np.arange(len(table.sample_ids)) // 3 % 2
    ids = pd.Index(table.sample_ids, name="id")
    metadata = Metadata(pd.DataFrame({"group": np.array(["a", "b"])[groups]}, ids))
    (result,) = otukernel.compare_communities(
        example.table, example.sequences, metadata, "group"
    )
    test = communities_test(clades, placement)
    design = Design.of(Question(groups))
    p_value = joint_p_value(test.kernels(table.matrix), design, 999, 0, test.whiten)
    assert p_value > 0.01
    assert p_value == pytest.approx(result.view(pd.DataFrame)["p-value"][0])


def test_a_small_pilot_predicts_a_larger_study(rng):
    """Copies of 12 samples would find a difference where the population has none."""

    def kernels(counts):
        dense = counts.toarray()
        return [centre(dense @ dense.T)]

    def power(table, clusters, seed=0, replicates=100):
        p_values = simulated_p_values(
            sparse.csr_matrix(table),
            [clusters],
            [40],
            PlannedTest(kernels, whiten=[True]),
            replicates=replicates,
            permutations=39,
            seed=seed,
        )
        return np.mean(p_values <= 0.05)

    def samples(count):
        shared = rng.normal(size=(count, 3)) @ loadings
        return 20 + means + shared + rng.normal(size=(count, 200))

    loadings = np.repeat(rng.normal(0, 0.5, (3, 100)), 2, axis=1)
    means, pairs = np.tile([0, 0.17], 100), np.arange(200) // 2
    real = power(samples(500), pairs)
    predicted = np.mean([power(samples(12), pairs, seed, 4) for seed in range(25)])
    assert 0.25 < real < 0.8
    assert predicted == pytest.approx(real, abs=0.2)
    assert power(samples(12), np.arange(200), replicates=150) < 0.1


def test_new_samples_have_the_populations_moments(rng):
    """In so many dimensions, the pilot's own tr(C^2) and difference are far too large."""
    spreads, shift, found = np.arange(1, 301) ** -0.25, np.full(300, 0.15), []
    for _ in range(60):
        first = rng.normal(size=(12, 300)) * spreads
        second = rng.normal(size=(12, 300)) * spreads + shift
        both = np.vstack([first, second])
        (kernel,) = new_kernels([Population.fit(both @ both.T)], np.repeat([0, 1], 60), rng)
        a, b = (
            each[np.triu_indices(60, 1)] for each in (kernel[:60, :60], kernel[60:, 60:])
        )
        difference = a.mean() + b.mean() - 2 * kernel[:60, 60:].mean()
        found.append([kernel.diagonal()[:60].mean(), np.mean(a**2), difference])
    expected = [np.sum(spreads**2), np.sum(spreads**4), shift @ shift]
    assert np.mean(found, axis=0) == pytest.approx(expected, rel=0.12)


def test_reads_of_a_feature_that_one_sample_has_stay_in_place():
    pilot = sparse.csr_matrix([[5.0, 0, 2, 1], [7, 3, 4, 6]])
    second = swapped(pilot, np.array([1, 0, 3, 2]))
    assert second.toarray().tolist() == [[0, 5, 1, 2], [0, 10, 6, 4]]


def test_the_tree_of_clades_clusters_as_its_linkage_does(arrays):
    table, clades, placement = arrays
    tips = Tree.of_clades(clades, placement, table.feature_ids).tips(table.feature_ids)
    ours, theirs = Linkage.of(tips).partition(0.31), placement.homes
    for _ in clades.parents:
        above = clades.parents[theirs]
        theirs = np.where(clades.heights[above] <= 0.31 * clades.heights[-1], above, theirs)
    assert 1 < len(set(ours)) < len(ours)
    assert len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))


@pytest.mark.parametrize(
    ("samples", "sizes"), [(10, [5, 40]), (6, [3]), (3, None)], ids=str
)
def test_the_report_says_what_a_small_pilot_cannot_predict(plan, example, samples, sizes):
    power, page = plan(example.table.view(pd.DataFrame)[:samples], sample_sizes=[5, 100])
    assert sizes == (None if power is None else power[1].index.tolist())
    assert f"A pilot of {samples} samples is too small to predict" in page
    assert "least size" not in page


def test_failed_samples_are_dropped_and_named(plan, example):
    counts = example.table.view(pd.DataFrame)[:12]
    options = {"sample_sizes": [4, 8], "epsilons": [0.0, 0.05], "replicates": 5}
    clean, _ = plan(counts, **options)
    counts.loc["blank"] = 0
    counts.loc["failed"] = np.arange(counts.shape[1]) < 5
    with pytest.warns(UserWarning, match="2 of 14 samples were dropped"):
        power, page = plan(counts.astype(float)[::-1], threads=2, **options)
    assert power.equals(clean)
    assert "2 of 14 samples were dropped" in page


def test_an_option_of_a_string_kernel_plans_for_mmd_test(plan):
    _, page = plan(shuffle_features=True, k=10)
    assert "mmd-test on" in page
    assert "dealt out to the features at random" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"permutations": 9}, "at least 19 permutations"),
        ({"replicates": 100_000, "sample_sizes": [5000]}, "fewer replicates"),
    ],
)
def test_hopeless_power_jobs_are_refused(otukernel, example, options, words):
    with pytest.raises(InputError, match=words):
        otukernel.mmd_power(example.table, example.sequences, example.phylogeny, **options)


def test_wilson_intervals_equal_r():
    low, high = wilson_interval(np.array([0, 0.81]), 100)
    assert [*low, *high] == pytest.approx([0, 0.7222, 0.0370, 0.8749], abs=1e-4)
