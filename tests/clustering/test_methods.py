"""Each method against a plain statement of it."""

from dataclasses import replace

import numpy as np
import pytest

from q2_otukernel.core.clustering.graph import Pairs
from q2_otukernel.core.clustering.methods import cluster, fit
from q2_otukernel.core.clustering.metrics import MCC, METRICS, Confusion
from q2_otukernel.core.clustering.opticlust import make_pass, objective_for, opticlust
from q2_otukernel.core.clustering.otus import SPARE_SLOTS, otus_of
from q2_otukernel.core.clustering.settings import METHODS, Settings
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.neighbors import links
from q2_otukernel.core.neighbors.graph import Neighbors
from q2_otukernel.core.threads import use_threads
from tests.clustering import twins
from tests.clustering.support import (
    PAPER_PAIRS,
    close_set,
    groups_of,
    pairs_within,
    scattered,
)


def clustered(distances, groups=None, **settings):
    pairs, reads = pairs_within(distances, 1), np.ones(len(distances))
    return cluster(pairs, reads, Settings(**settings), groups)


def last(clustering):
    return list(clustering.history.values())[-1]


def test_the_papers_example_visit_by_visit():
    distances = np.ones((50, 50))
    for a, b in PAPER_PAIRS:
        distances[ord(a) - 65, ord(b) - 65] = 0.02
    graph = pairs_within(distances, 0.03).links(0.03).graph
    otus, objective = otus_of(graph, np.arange(50)), objective_for("mcc", 15, 50)
    path = []
    for feature in range(17):
        make_pass(graph, otus, np.array([feature]), objective)
        path.append(otus.confusion(15).tp)
    assert path == [1, 2, 3, 3, 4, 4, 4, 4, 6, 8, 9, 10, 11, 11, 11, 12, 14]
    assert otus.confusion(15) == Confusion(40, 14, 1210, 0, 1)
    assert objective.of(otus) == pytest.approx(0.965693, abs=5e-7)
    assert not make_pass(graph, otus, np.arange(17), objective)


@pytest.mark.parametrize("start", ["apart", "together", "random"])
@pytest.mark.parametrize("metric", METRICS)
def test_each_visit_takes_the_best_option(metric, start):
    rng = np.random.default_rng(METRICS.index(metric))
    distances = scattered(rng, 14, 0.07)
    close, graph = close_set(distances), pairs_within(distances, 1).links(0.03).graph
    labels = {"apart": np.arange(14), "together": np.zeros(14, int)}
    otus = otus_of(graph, labels.get(start, rng.integers(4, size=14)))
    objective = objective_for(metric, len(close), 14)
    for visit, feature in enumerate(np.tile(rng.permutation(14), 2).tolist()):
        empty = otus.spare[otus.tally[SPARE_SLOTS] - 1] if otus.tally[SPARE_SLOTS] else -1
        expected = twins.opticlust_visit(
            otus.labels.tolist(), feature, close, metric, empty
        )
        make_pass(graph, otus, np.array([feature]), objective, busy=visit % 3 == 0)
        assert otus.labels[feature] == expected
    cells = twins.confusion(otus.labels, close)
    assert otus.confusion(len(close))[1:] == cells
    assert objective.of(otus) == pytest.approx(twins.metric(metric, *cells))


@pytest.mark.parametrize("method", ["opticlust", "nearest", "agc"])
def test_the_order_of_a_graphs_rows_changes_nothing(rng, method):
    """In order of place its words are dense; shuffled, most hold a neighbour or two."""
    places = rng.uniform(0, 8, 1500).round(2)
    distances, reads = np.abs(places[:, None] - places), rng.integers(1, 9, 1500)
    given, results = pairs_within(distances, 0.03).neighbors, []
    for order in (np.argsort(places), rng.permutation(1500)):
        first, second = np.nonzero(np.triu(distances[np.ix_(order, order)] <= 0.03, 1))
        by_row = Neighbors.of_pairs(given.ids, first, second, np.zeros(len(first)))
        found = replace(by_row, owners=order, partners=order[second])
        results.append(cluster(Pairs.of_all(found), reads, Settings(method=method)))
    assert groups_of(results[0].labels) == groups_of(results[1].labels)
    assert results[0].history == results[1].history
    together = results[0].labels[:, None] == results[0].labels
    assert last(results[0]).tp == np.triu(together & (distances <= 0.03), 1).sum()


def test_delta_and_the_pass_limit_stop_it(rng):
    distances = scattered(rng, 400, 0.2)

    def scores(**settings):
        history = clustered(distances, refine=False, **settings).history
        return np.array([each.score(MCC) for each in history.values()])

    whole = scores(delta=0)
    assert whole[-1] == whole[-2] > whole[-3]
    assert list(scores(delta=0, max_passes=2)) == list(whole[:3])
    changes = np.diff(scores(delta=0.01))
    assert changes[-1] <= 0.01 < changes[:-1].min()


def test_oneotu_starts_with_all_but_the_isolated_together(rng):
    distances = scattered(rng, 40, 0.25)
    isolated = np.sum((distances <= 0.03).sum(axis=1) == 1)
    result = clustered(distances, initialize="oneotu", refine=False)
    assert result.history["start"].otus == isolated + 1 > 1
    assert last(result).score(MCC) > result.history["start"].score(MCC)
    assert last(clustered(distances, initialize="oneotu")) == last(clustered(distances))


@pytest.mark.parametrize("seed", range(6))
def test_refining_beats_ten_seeds(seed):
    distances = scattered(np.random.default_rng(seed), 60 + 80 * seed, 0.15)
    plain = [clustered(distances, refine=False, delta=0, seed=s) for s in range(10)]
    refined = clustered(distances)
    assert last(refined).score(MCC) >= max(last(each).score(MCC) for each in plain)
    assert last(refined)[1:] == twins.confusion(
        refined.labels.tolist(), close_set(distances)
    )


@pytest.mark.parametrize("metric", METRICS)
def test_refining_never_lowers_a_metric(rng, metric):
    *_, plain, refined = clustered(scattered(rng, 50), metric=metric).history.values()
    assert refined.score(METRICS.index(metric)) >= plain.score(METRICS.index(metric))


def test_mcc_does_not_overflow():
    assert Confusion(1, 2 * 10**9, 10**12, 0, 0).score(MCC) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_other_methods(method, seed):
    rng = np.random.default_rng(seed)
    distances, reads = scattered(rng, 24, 0.1), rng.integers(1, 9, 24).astype(float)
    result = cluster(pairs_within(distances, 0.09), reads, Settings(method=method))
    twin = twins.greedy if method in ("agc", "dgc") else twins.agglomerate
    assert groups_of(result.labels) == twin(distances, reads, 0.03, method)
    assert last(result)[1:] == twins.confusion(result.labels, close_set(distances))


def test_average_neighbor_is_right_or_asks_for_more(rng):
    distances, reads = scattered(rng, 40, 0.08), np.ones(40)
    expected = twins.agglomerate(distances, reads, 0.03, "average")
    settings = Settings(method="average")
    narrow = pairs_within(distances, 0.03)
    with pytest.raises(InputError, match=r"Find the neighbors at a cutoff of 0\.15"):
        cluster(narrow, reads, settings)

    def search(features, radius):
        return pairs_within(distances[np.ix_(features, features)], radius).neighbors

    assert groups_of(cluster(narrow, reads, settings, search=search).labels) == expected


def test_average_neighbor_widens_its_search_again():
    """Two heavy centres merge, and bring light members that lie far apart."""
    places, reads = np.array([0, 0.025, 0.053, 0.078]), np.array([1, 99.0, 99, 1])
    distances, radii = np.abs(places[:, None] - places), []

    def search(features, radius):
        radii.append((len(features), radius))
        return pairs_within(distances[np.ix_(features, features)], radius).neighbors

    result = cluster(
        pairs_within(distances, 0.03), reads, Settings(method="average"), None, search
    )
    assert last(result).otus == 1
    assert radii == [(4, 0.06), (2, pytest.approx(0.09))]


@pytest.mark.parametrize("method", METHODS)
def test_a_split_keeps_taxa_apart_and_counts_the_cost(rng, method):
    distances, taxa = scattered(rng, 60), rng.integers(3, size=60)
    result, close = clustered(distances, taxa, method=method), close_set(distances)
    assert all(len(set(taxa[list(otu)])) == 1 for otu in groups_of(result.labels))
    assert result.pairs_across_taxa == sum(taxa[i] != taxa[j] for i, j in close) > 0
    assert last(result)[1:] == twins.confusion(result.labels, close)


def test_a_taxon_is_clustered_on_its_own_matrix(rng):
    distances, taxa = scattered(rng, 300), (np.arange(300) >= 60).astype(int)
    split = clustered(distances, taxa, refine=False).labels[:60]
    assert groups_of(split) == groups_of(
        clustered(distances[:60, :60], refine=False).labels
    )


@pytest.mark.parametrize("method", METHODS)
def test_work_cut_into_blocks_gives_the_same(rng, monkeypatch, method):
    distances = scattered(rng, 60)
    whole = clustered(distances, method=method)
    monkeypatch.setattr(links, "BLOCK_WORDS", 20)
    monkeypatch.setattr(links, "_LEAST_IN_A_LOT", 20)
    with use_threads(2):
        assert np.array_equal(clustered(distances, method=method).labels, whole.labels)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("closed", [False, True])
def test_a_fit_leaves_the_reference_as_it_is(rng, closed, refine):
    distances = scattered(rng, 120, 0.25)
    reference = np.unique(clustered(distances[:40, :40]).labels, return_inverse=True)[1]
    result = fit(
        pairs_within(distances, 1).links(0.03), reference, closed, Settings(refine=refine)
    )
    labels = result.labels
    assert groups_of(labels[:40]) == groups_of(reference)
    assert last(result)[1:] == twins.confusion(labels, close_set(distances))
    with_mates = [i for i in range(40, 120) if np.sum(labels == labels[i]) > 1]
    anchored = [
        np.any(distances[i, :40][labels[:40] == labels[i]] <= 0.03) for i in with_mates
    ]
    assert any(anchored)
    assert all(anchored) == closed


def test_passes_go_on_from_any_start(rng):
    graph = pairs_within(scattered(rng, 50), 1).links(0.03).graph
    otus = otus_of(graph, rng.integers(50, size=50))
    objective = objective_for("mcc", graph.pairs, 50)
    scores = [
        objective.of(otus)
        for _ in opticlust(graph, otus, np.arange(50), objective, Settings(delta=0))
    ]
    assert scores == sorted(scores)
    assert np.array_equal(otus.close_mates, otus_of(graph, otus.labels).close_mates)
