"""Studies in which a score or a verdict could mislead."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp.accuracy import evaluate
from q2_otukernel.core.gp.candidates import (
    CLEAR_EVIDENCE,
    Candidate,
    KernelSearch,
)
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.prediction import predict
from q2_otukernel.core.gp.search import fit_model
from q2_otukernel.core.gp.thinned import Thinned, clades_of
from q2_otukernel.core.gp.trait import Trait
from q2_otukernel.core.gp.validation import assign_folds, cross_validate, fold_count
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.sequences.encoding import Sequences
from tests.support import mutated, random_dna, report_folder, table_artifact
from tests.traits.studies import predicted

FEATURES = 150


@pytest.fixture(scope="module")
def sequences():
    rng = np.random.default_rng(0)
    roots = [random_dna(rng, 100) for _ in range(5)]
    texts = [mutated(rng, roots[i % 5], 3, indels=False).encode() for i in range(FEATURES)]
    return Sequences.of([f"f{i:03}" for i in range(FEATURES)], texts)


def communities(rng, count, spread=1.0):
    """Most features are rare, so a deeper sample has more of them."""
    shares = np.exp(
        np.linspace(0, -9, FEATURES) + spread * rng.normal(size=(count, FEATURES))
    )
    return shares / shares.sum(axis=1, keepdims=True)


def study_of(sequences, counts, values, subjects=None):
    ids = as_ids(f"s{i:03}" for i in range(len(counts)))
    values = pd.Series(values, ids, float if values.dtype.kind == "f" else object, "y")
    table = Counts(ids, sequences.ids, sparse.csr_matrix(counts, dtype=float))
    subjects = np.arange(len(ids)) if subjects is None else subjects
    return Study(table, sequences, values, subjects, pd.DataFrame(index=ids))


def held_out(study, count):
    folds = assign_folds(study.values, study.subjects, count, 0)
    results = cross_validate(study, KernelSearch.auto(), folds, range(count), 0.9, 0).folds
    return pd.concat(each.predictions for each in results)


def held_out_auc(study, count):
    frame = held_out(study, count)
    return roc_auc_score(frame["observed"] == "b", frame["b"])


def test_meaningless_labels_of_few_subjects_score_at_chance(sequences, rng):
    """The mice have two kinds of community, and every split of them is tried."""
    mice, areas = np.arange(6).repeat(2), []
    shares = communities(rng, 2, 2.0)[mice // 3] * communities(rng, 6, 0.3)[mice]
    counts = rng.poisson(2000 * shares / shares.sum(axis=1, keepdims=True))
    for others in combinations(range(1, 6), 2):
        labels = np.where(np.isin(mice, [0, *others]), "a", "b")
        study = study_of(sequences, counts, labels, mice)
        frame = held_out(study, fold_count(study.values, mice, 10)).sort_index()
        scores = evaluate(frame, Trait.learn(study.values), mice, 0.9, True)
        assert scores["baseline"]["accuracy"] == 0.5
        areas.append(scores["value"]["auc"])
    assert np.mean(areas) == pytest.approx(0.5, abs=0.17)


@pytest.mark.parametrize("spread", [0.3, 1.0])
def test_depth_does_not_predict_a_class(sequences, rng, spread):
    labels, areas = np.array(["a", "b"] * 40), []
    for _ in range(4):
        depths = np.where(labels == "a", 1000, 10_000) * rng.uniform(0.7, 1.4, 80)
        study = study_of(
            sequences, rng.poisson(depths[:, None] * communities(rng, 80, spread)), labels
        )
        areas.append(held_out_auc(study, 3))
    richness = study.table.matrix.getnnz(axis=1)
    assert np.mean(areas) < 0.6 < 0.9 < roc_auc_score(labels == "b", richness)


def test_the_depth_is_one_that_a_small_class_reaches():
    totals = np.array([3.0, *[1100] * 4, *[20_000] * 95])
    counts, labels = sparse.csr_matrix(totals[:, None]), np.repeat(["a", "b"], [5, 95])
    assert Depth.learn(counts, labels, 1).reads == 1024
    assert Depth.learn(counts, np.resize(["a", "b"], 100), 1).reads == 16_384


def test_thinned_distances_are_those_of_rarefying_on_average(sequences, rng):
    counts = rng.poisson(np.array([[3000], [30_000]]) * communities(rng, 2))
    matrix = sparse.csr_matrix(counts, dtype=float)
    x = Thinned(matrix, clades_of(matrix, sequences), Depth(1000.0, 1))[
        "thinned-log", False
    ]
    gram = x.gram()
    drawn = np.log1p(
        rng.binomial(counts, 1000 / counts.sum(axis=1, keepdims=True), (4000, 2, FEATURES))
    )
    expected = np.square(drawn[:, 0] - drawn[:, 1]).sum(axis=1).mean()
    assert gram.trace() - 2 * gram[0, 1] + x.spreads.sum() == pytest.approx(
        expected, rel=0.01
    )


def test_a_shallower_run_is_predicted_without_bias(sequences, rng, monkeypatch):
    shares = communities(rng, 160)
    y = np.log(shares[:, 50:110]).mean(axis=1)
    study = study_of(sequences, rng.poisson(20_000 * shares[:80]), y[:80])
    model = fit_model(study, KernelSearch.auto(), 0)

    def shift(depth):
        run = study_of(sequences, rng.poisson(depth * shares[80:]), y[80:])
        found = predict(model, run.table, sequences, run.covariates, 0.9)["prediction"]
        assert np.corrcoef(found, y[80:])[0, 1] > 0.2
        return (found - y[80:]).mean() / y.std()

    deep = shift(20_000)
    assert shift(1500) == pytest.approx(deep, abs=0.2)
    # A large study learns the new ratios from part of its samples.
    monkeypatch.setattr("q2_otukernel.core.gp.prediction.MOST_SEARCHED", 50)
    assert shift(1500) == pytest.approx(deep, abs=0.2)


@pytest.mark.parametrize(
    "search",
    [KernelSearch.auto(), KernelSearch.none(Candidate(Kernel("spectrum", 8), "hellinger"))],
)
def test_diversity_is_not_taken_for_phylogeny(sequences, rng, search):
    shares = communities(rng, 80) ** rng.uniform(0.3, 1.5, (80, 1))
    shares /= shares.sum(axis=1, keepdims=True)
    shannon = -(shares * np.log(shares)).sum(axis=1)
    study = study_of(
        sequences, rng.poisson(3000 * shares), shannon + rng.normal(0, 0.1, 80)
    )
    shuffled = replace(sequences.take(rng.permutation(FEATURES)), ids=sequences.ids)
    selection = fit_model(replace(study, sequences=shuffled), search, 0).selection
    assert selection.log_bayes_factor < CLEAR_EVIDENCE


@pytest.mark.parametrize(
    ("share", "verdict"), [(0, "does not clearly add"), (1, "adds to")]
)
def test_the_verdict_is_about_what_the_community_adds(
    otukernel, toy, rng, tmp_path, share, verdict
):
    age = rng.normal(size=60)
    inputs = toy.inputs(y=age + share * toy.y + rng.normal(0, 0.3, 60), age=age)
    report = otukernel.cross_validate_traits(*inputs, "y", covariates=["age"], folds=3)[2]
    text = (report_folder(report, tmp_path) / "index.html").read_text()
    assert f"The community {verdict}" in text
    assert "R² that the community adds" in text


def test_a_cohort_unlike_the_training_one_says_so(otukernel, toy, model):
    frame = toy.frame[:10] * 0 + 1
    frame.iloc[:, -2:] = 1000
    with pytest.warns(UserWarning, match="unlike the training one. 10 of 10"):
        found = predicted(otukernel, model, frame, toy.records)
    assert found["caution"].str.contains("unlike").all()
    assert not found["unseen"].any()


def test_proportions_have_no_depth_to_compare_at(otukernel, toy, model):
    table = table_artifact(toy.frame.div(toy.frame.sum(axis=1), axis=0))
    with pytest.raises(InputError, match="not proportions"):
        otukernel.fit_trait_model(table, toy.sequences, toy.metadata(), "y")
    with pytest.raises(InputError, match="not proportions"):
        otukernel.predict_traits(model, table, toy.sequences)
