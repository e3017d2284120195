import numpy as np
import pytest
from scipy import sparse, special
from scipy.cluster import hierarchy
from skbio import TreeNode

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.simulation.communities import Community, fit_concentrations
from q2_otukernel.core.simulation.studies import simulate_groups, simulate_trait
from q2_otukernel.simulation.newick import parse_newick
from q2_otukernel.simulation.pilot import fit_pilot


def linkage_of(tree, names):
    counts = sparse.csr_matrix(np.ones((2, len(names))))
    return fit_pilot(
        Counts(as_ids("ab"), as_ids(names), counts), parse_newick(str(tree))
    ).linkage


def random_tree(rng, tips, length):
    nodes = [TreeNode(f"t{i}", length()) for i in range(tips)]
    while len(nodes) > 1:
        count = min(rng.integers(2, 5), len(nodes))
        children = [nodes.pop(rng.integers(len(nodes))) for _ in range(count)]
        nodes.append(TreeNode(length=length(), children=children))
    return nodes[0]


def together(clusters):
    return clusters[:, None] == clusters


@pytest.mark.parametrize("tips", [4, 9, 40, 150, 800])
def test_the_partition_equals_complete_linkage(rng, tips):
    tree = random_tree(rng, tips, lambda: rng.exponential() ** 3 + 1e-3)
    names = [f"t{i}" for i in rng.permutation(tips)[: tips * 3 // 4]]
    distances = tree.tip_tip_distances().filter(names).condensed_form()
    merges, linkage = hierarchy.complete(distances), linkage_of(tree, names)
    assert np.sort(linkage.heights)[1:] == pytest.approx(merges[:, 2])
    for epsilon in (0.01, 0.1, 0.5):
        expected = hierarchy.fcluster(merges, epsilon * distances.max(), "distance")
        assert (together(linkage.partition(epsilon)) == together(expected)).all()


@pytest.mark.parametrize("seed", range(5))
def test_ties_keep_the_bound_on_a_cluster(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 120, lambda: rng.integers(3) / 10)
    matrix = tree.tip_tip_distances()
    linkage = linkage_of(tree, matrix.ids)
    assert len(set(linkage.partition(0))) == 120
    assert len(set(linkage.partition(1))) == 1
    for epsilon in (1e-6, 0.11, 0.43):
        clusters, limit = linkage.partition(epsilon), epsilon * matrix.data.max()
        members = [clusters == c for c in range(clusters.max() + 1)]
        farthest = np.array([matrix.data[rows].max(axis=0) for rows in members])
        between = np.array([farthest[:, rows].max(axis=1) for rows in members])
        assert ((between <= limit) == np.eye(len(members))).all()


def test_the_fit_is_the_maximum_and_recovers_the_truth(rng):
    truth = Community(rng.gamma(0.7, 1, 30) + 0.02, 3000, 5)
    counts = truth.draw(1500, rng)
    fitted = Community.fit(counts)
    assert fitted.concentrations == pytest.approx(truth.concentrations, rel=0.2)
    assert (fitted.mean_depth, fitted.depth_size) == pytest.approx((3000, 5), rel=0.12)
    # Minka's fixed point holds at the maximum alone.
    a, x = fitted.concentrations, counts.toarray()
    gains = np.sum(special.digamma(x + a) - special.digamma(a), axis=0)
    cost = np.sum(special.digamma(x.sum(axis=1) + a.sum()) - special.digamma(a.sum()))
    assert gains == pytest.approx(np.full(30, cost), rel=1e-4)


@pytest.mark.parametrize("rows", [[[900, 90, 10]] * 3, [[5, 0, 0], [0, 7, 0], [0, 0, 1]]])
def test_degenerate_pilots_give_a_model_that_draws(rng, rows):
    counts = sparse.csr_matrix(np.array(rows, float))
    a = fit_concentrations(counts)
    shares = (rows / np.sum(rows, axis=1, keepdims=True)).mean(axis=0)
    assert a / a.sum() == pytest.approx(shares, rel=0.05)
    assert Community.fit(counts).draw(50, rng).sum(axis=1).min() > 0


def test_groups_differ_within_clusters_only(rng):
    community, clusters = Community(rng.gamma(1, 20, 40), 5000, 1e4), np.arange(40) % 5
    counts, groups = simulate_groups(community, clusters, 300, rng)
    first, second = (counts.toarray()[groups == g].mean(axis=0) for g in (0, 1))
    assert np.bincount(clusters, first) == pytest.approx(
        np.bincount(clusters, second), 0.03
    )
    assert np.corrcoef(first, second)[0, 1] < 0.7


def test_only_the_first_scenario_shares_effects_within_clusters():
    community, clusters = Community(np.full(200, 0.3), 2000), np.arange(200) // 5
    first, second = (
        simulate_trait(community, clusters, 900, np.random.default_rng(1), phylogenetic=p)
        for p in (True, False)
    )
    assert np.count_nonzero(first.effects) == 50
    assert not np.ptp(first.effects.reshape(40, 5), axis=1).any()
    assert 10 < np.count_nonzero(np.ptp(second.effects.reshape(40, 5), axis=1)) <= 20
    assert np.array_equal(np.sort(first.effects), np.sort(second.effects))
    assert first.signal.std() == pytest.approx(1)
    assert np.var(first.trait - first.signal) == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("clusters", [np.arange(6), np.zeros(6, int)])
def test_a_trait_needs_clusters_that_vary(rng, clusters):
    with pytest.raises(InputError, match="epsilon"):
        simulate_trait(Community(np.ones(6)), clusters, 20, rng)
