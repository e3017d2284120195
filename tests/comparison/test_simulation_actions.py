import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.core.errors import InputError
from tests.support import import_text, table_artifact

PILOT = pd.DataFrame(
    [[90, 5, 30, 1], [60, 0, 45, 4], [70, 9, 20, 0]],
    list("abc"),
    ["0111", "1e5", "NA", "x_1"],
)
TREE = "((0111:1,1e5:1):9,(NA:1,x_1:1,unused:500):9);"


def simulate(otukernel, pilot=PILOT, tree=TREE, **options):
    phylogeny = import_text("Phylogeny[Rooted]", tree)
    table, labels = otukernel.simulate_groups(table_artifact(pilot), phylogeny, **options)
    return table.view(pd.DataFrame), labels.view(pd.DataFrame)


def test_epsilon_sets_which_features_may_swap(otukernel):
    def shares(epsilon, seed):
        counts, labels = simulate(
            otukernel, epsilon=epsilon, samples_per_group=300, seed=seed
        )
        sums = counts[PILOT.columns].groupby(labels["group"]).sum().to_numpy()
        return sums / sums.sum(axis=1, keepdims=True)

    assert shares(0, 0) == pytest.approx(np.tile(PILOT.sum() / 334, (2, 1)), abs=0.03)
    changes = np.array([np.subtract(*shares(0.15, seed)) for seed in range(4)])
    assert np.abs(changes).max() > 0.2
    assert np.abs(changes.reshape(4, 2, 2).sum(axis=2)).max() < 0.03


def test_only_the_seed_changes_the_draw(otukernel):
    counts, _ = simulate(otukernel, epsilon=0.5)
    assert counts.equals(
        simulate(otukernel, PILOT.iloc[::-1, ::-1], epsilon=0.5, threads=2)[0]
    )
    assert not counts.equals(simulate(otukernel, epsilon=0.5, seed=1)[0])


def test_depths_follow_their_parameters(otukernel):
    counts, _ = simulate(
        otukernel, epsilon=0, samples_per_group=999, mean_depth=5000, depth_size=3
    )
    depths = counts.sum(axis=1)
    assert (depths.mean(), depths.var()) == pytest.approx((5000, 5000**2 / 3), rel=0.15)


@pytest.mark.parametrize(
    ("pilot", "tree", "words"),
    [
        (PILOT, "((0111:1,1e5:1):9,NA:1);", "1 of 4: 'x_1'"),
        (PILOT, "((0111,1e5),(NA,x_1));", "branch lengths"),
        (PILOT, "((0111:1,1e5:1):1,(NA:1,x_1:inf):1);", "finite"),
        (PILOT, "((0111:1,1e5:1,NA:2):1,(NA:1,x_1:1):1);", "Repeated: 'NA'"),
        (PILOT.div(PILOT.sum(axis=1), axis=0), TREE, "not proportions"),
        (PILOT[:1], TREE, "at least 2 samples"),
        (PILOT[["NA"]], TREE, "at least 2 samples"),
        (PILOT.mul([1, 0, 1], axis=0), TREE, "no reads.*'b'"),
    ],
)
def test_an_unusable_pilot_is_refused(otukernel, pilot, tree, words):
    with pytest.raises(InputError, match=words):
        simulate(otukernel, pilot, tree)


def test_warns_of_unseen_features_and_of_groups_that_cannot_differ(otukernel):
    with pytest.warns(UserWarning, match="1 features have no reads"):
        counts, _ = simulate(otukernel, PILOT.assign(unseen=0), epsilon=1)
    assert set(counts) == set(PILOT)
    with pytest.warns(UserWarning, match="No two features"):
        simulate(otukernel, epsilon=0.01)


@pytest.mark.parametrize("binary", [False, True])
def test_a_simulated_trait_is_found_by_the_test(otukernel, example, binary):
    table, labels = otukernel.simulate_trait(
        example.table, example.phylogeny, 0.3, samples=120, binary=binary
    )
    metadata = labels.view(Metadata)
    assert metadata.get_column("trait").type == ("categorical" if binary else "numeric")
    (result,) = otukernel._mmd_scan_result(table, example.sequences, metadata, "trait")
    assert result.view(pd.DataFrame)["p-value"][0] < 0.02
