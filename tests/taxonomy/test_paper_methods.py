from itertools import pairwise

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from q2_otukernel.core.taxonomy import nearest
from q2_otukernel.core.taxonomy.bayes import NaiveBayes
from q2_otukernel.core.taxonomy.bootstrap import RUN, Samples, support
from q2_otukernel.core.taxonomy.classify import classify_reads
from q2_otukernel.core.taxonomy.contest import UNIT, Contest
from q2_otukernel.core.taxonomy.model import Options, fit
from q2_otukernel.core.taxonomy.nearest import NearestProfile, NearestProjection
from q2_otukernel.core.taxonomy.pls import fit_projection
from q2_otukernel.core.taxonomy.products import Rounded, products_less
from q2_otukernel.core.taxonomy.word_table import WIDTH, WordTable
from q2_otukernel.core.taxonomy.words import Words
from tests.support import as_sequences, mutated, random_dna
from tests.taxonomy.support import (
    plain_log_likelihoods,
    profile,
    reference_of,
    simulated,
    texts_of,
)

COUNT_METHODS = ["rdp", "multinomial", "markov"]


def groups_of(reference):
    texts = texts_of(reference)
    return [texts[start:stop] for start, stop in pairwise(reference.starts)]


def reads_of(rng, pairs, count=3):
    reads = [
        mutated(rng, pairs[i][0], 4)[10:] for i in rng.integers(len(pairs), size=count)
    ]
    return [read[:30] + "N" + read[30:] for read in reads]


def assert_equal_but_for_a_constant(ours, plain, tolerance):
    np.testing.assert_allclose(ours - ours.mean(), plain - plain.mean(), atol=tolerance)


@pytest.mark.parametrize("method", COUNT_METHODS)
@pytest.mark.parametrize("k", [2, 5, 8, 10])
def test_scores_are_the_papers(method, k, rng):
    pairs = simulated(rng, families=20, genera=15, length=100)  # more than one shard
    pairs[0] = (pairs[0][0][:50] + "NRY" + pairs[0][0][50:], pairs[0][1])
    reference, (read,) = reference_of(pairs), reads_of(rng, pairs, 1)
    logs = plain_log_likelihoods(method, groups_of(reference), read, k).sum(0)
    # Priors that bring all taxa close leave the choice to each one's exact score.
    noise = 1e-4 * rng.permutation(len(logs))
    for priors in (np.log2(reference.sizes), noise - logs):
        bayes = NaiveBayes(reference, method, k, priors)
        winners = bayes.winners(as_sequences([read]), 0, 0)
        tied = np.flatnonzero(logs + priors > np.max(logs + priors) - 1e-9)
        assert (winners.first, winners.last) == (tied[0], tied[-1])


@pytest.mark.parametrize("chain", [False, True])
def test_bounds_lose_no_winner(chain, rng):
    pairs = simulated(rng, families=30, genera=20, length=200)
    pairs += [(pairs[-1][0], "A;twin"), (pairs[-1][0], "Z;twin")]
    reference = reference_of(pairs)
    table = WordTable.of(reference, reference.starts, 5, chain=chain)
    table.take_logs(rng.uniform(0.001, 1, 4**5 + chain * 4**4), UNIT)
    weights = np.hstack([dense(shard) for shard in table.shards])[:, : len(reference.taxa)]
    terms, priors = -np.log2(reference.sizes + 1), rng.integers(3, size=len(reference.taxa))
    priors[[0, -1]] = 3
    texts = [*reads_of(rng, pairs), random_dna(rng, 400), pairs[-1][0], "ACGTAC", "ACG"]
    reads = Words.of(as_sequences(texts), 5)
    winners = Contest(table, terms, 1.0 * priors).winners(reads, 70, 3)
    samples = Samples.of(reads, reads.words.view(np.uint32), 4**5, 70, 3)
    for i, count in enumerate(reads.counts):
        picks = samples.picks[samples.starts[i] : samples.starts[i + 1]]
        words, drawn = np.split(picks, [count + -count % RUN])
        scores = weights[words].sum(0) / UNIT + (count * terms + priors)
        tied = np.flatnonzero(scores == scores.max())
        assert (winners.first[i], winners.last[i]) == (tied[0], tied[-1])
        coarse = np.floor(32 * weights / UNIT + 0.5)[drawn.reshape(70, -1)].sum(1)
        coarse += np.rint(32 * (samples.draws[i] * terms + priors))
        assert np.array_equal(coarse[range(70), winners.of_samples[i]], coarse.max(1))


def dense(shard):
    """Give a shard's weights for each word of 5, and a last row of zeros."""
    rows = np.repeat(
        np.arange(len(shard.pointers) - 1), np.diff(shard.pointers.astype(int))
    )
    weights = np.zeros((4**5 + 4**4, WIDTH), np.int64)
    np.add.at(weights, (rows, shard.columns), shard.weights)
    return np.vstack([weights[: 4**5] + weights[4**5 :].repeat(4, axis=0), [0] * WIDTH])


@pytest.mark.parametrize("method", COUNT_METHODS)
def test_confidence_is_a_plain_bootstraps(method, rng):
    pairs = simulated(rng, families=20, genera=15, length=100)
    reference = reference_of(pairs)
    read = mutated(rng, pairs[-1][0], 6)
    logs = plain_log_likelihoods(method, groups_of(reference), read, 6)
    samples = logs[rng.integers(len(logs), size=(3000, len(logs) // 8))].sum(axis=1)
    winners = (samples + 1e-6 * rng.random(samples.shape)).argmax(axis=1)
    best = logs.sum(axis=0).argmax()
    plain = (reference.clades[winners] == reference.clades[best]).mean(axis=0)
    bayes = NaiveBayes(reference, method, 6, np.zeros(len(reference.taxa)))
    reads = as_sequences([read])
    runs = [bayes.winners(reads, 100, seed) for seed in range(30)]
    assert runs[0].first == best
    ours = [support(reference, run.of_samples, run.first) for run in runs]
    assert 0.1 < plain[-1] < 0.95
    np.testing.assert_allclose(np.mean(ours, axis=0)[0], plain, atol=0.04)


@pytest.mark.parametrize("k", [2, 4, 6])
def test_nn_ranks_by_euclidean_distance(k, rng):
    pairs = simulated(rng, families=10, genera=12, length=100)
    reference, reads = reference_of(pairs), reads_of(rng, pairs)
    profiles = np.array([profile(text, k) for text in texts_of(reference)])
    scores = NearestProfile(reference, k).scores(as_sequences(reads))
    for read, ours in zip(reads, scores, strict=True):
        squares = np.square(profiles - profile(read, k)).sum(axis=1)
        assert_equal_but_for_a_constant(ours, -squares / 2, 1e-14)


@pytest.mark.parametrize(
    ("families", "k", "components"), [(3, 2, 8), (3, 4, 8), (22, 3, 3)]
)
def test_plsnn_is_scikit_learns_pls(families, k, components, rng):
    pairs = simulated(rng, families)
    reference, reads = reference_of(pairs), reads_of(rng, pairs)
    profiles = np.array([profile(text, k) for text in texts_of(reference)])
    members = np.eye(len(reference.taxa))[reference.taxon_of]
    # Scaled up, as scikit-learn takes very small scores for zero.
    pls = PLSRegression(components, scale=False, tol=1e-14, max_iter=5000)
    points = pls.fit(1e3 * profiles, members).transform(1e3 * profiles) / 1e3
    learned = fit_projection(reference, k, components)
    scores = NearestProjection(reference, k, learned).scores(as_sequences(reads))
    for read, ours in zip(reads, scores, strict=True):
        squares = np.square(points - pls.transform([1e3 * profile(read, k)]) / 1e3).sum(
            axis=1
        )
        assert_equal_but_for_a_constant(ours, -squares / 2, 1e-3 * squares.mean())


def test_rare_words_are_projected_like_common_ones(rng, monkeypatch):
    pairs = simulated(rng)
    reference, reads = reference_of(pairs), as_sequences(reads_of(rng, pairs))
    learned = fit_projection(reference, 6, 0)
    expected = NearestProjection(reference, 6, learned).scores(reads)
    monkeypatch.setattr(nearest, "_PROJECTED_WORDS", 100)
    scores = NearestProjection(reference, 6, learned).scores(reads)
    np.testing.assert_allclose(scores, expected, atol=1e-3 * expected.std())


@pytest.mark.parametrize("width", [0, 5, 32, 700])
def test_rounded_products_have_the_exact_highest(width, rng):
    left = rng.normal(size=(9, width)).astype(np.float32)
    # Rows that differ by less than the rounding does.
    right = np.repeat(rng.normal(size=(7, width)), 6, axis=0)
    right = (right + 1e-5 * rng.normal(size=right.shape)).astype(np.float32)
    terms = np.repeat(rng.normal(size=7), 6)
    plain = left.astype(float) @ right.T.astype(float) - terms
    ours = products_less(Rounded.of(left), Rounded.of(right), terms)
    assert ours.argmax(axis=1).tolist() == plain.argmax(axis=1).tolist()
    np.testing.assert_allclose(ours.max(axis=1), plain.max(axis=1), rtol=1e-12)
    np.testing.assert_allclose(ours, plain, atol=1e-4 * width)


def test_plsnn_stops_when_nothing_is_left_to_explain(rng):
    texts = [random_dna(rng, 200) for _ in range(3)]
    reference = reference_of([(text, f"G{i}") for i, text in enumerate(texts)] * 4)
    assert fit_projection(reference, 5, 0)["points"].shape == (3, 2)


@pytest.mark.parametrize(("priors", "depth"), [("flat", 1), ("proportional", 2)])
def test_a_proportional_prior_breaks_a_tie(priors, depth, rng):
    text = random_dna(rng, 200)
    # The same words as often, in two sequences or in one.
    reference = reference_of(
        [(text, "A;large"), (text, "A;large"), (f"{text}N{text}", "A;small")]
    )
    model = fit(reference, "multinomial", word_length=8, priors=priors)
    calls = classify_reads(model, as_sequences([text]), Options(0.2, 0))
    assert calls.lineages(reference, calls.depth) == [("A", "large")[:depth]]
