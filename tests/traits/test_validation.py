"""cross-validate-traits, and its parts."""

import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp import accuracy, fitting, search
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.validation import assign_folds
from tests.support import data, metadata_of, table_artifact
from tests.traits.studies import Toy, predicted, ravel, validate


def published(model):
    folds = pd.read_csv(data("ravel/published-folds.csv"))
    return folds.loc[folds["model"] == model, ["lml", "lpd"]].to_numpy()


@pytest.mark.parametrize("size", [1, 6])
def test_intervals_allow_for_a_level_that_a_fold_has_not_seen(otukernel, toy, size):
    sites = np.arange(60) // size
    y = toy.y + 5 * np.random.default_rng(0).normal(size=60)[sites]
    names = [f"site{each}" for each in sites]
    settings = {"covariates": ["site"], "subject_column": "host", "search": "none"}
    inputs = toy.inputs(y=y, site=names, host=names)
    predictions, _ = validate(otukernel, *inputs, "y", **settings)
    error = np.sqrt(np.mean((predictions["observed"] - predictions["prediction"]) ** 2))
    assert accuracy.coverage(predictions) >= 0.8
    assert predictions["sd"].median() < 1.5 * error


def test_intervals_hold_for_subjects_with_near_identical_repeats(otukernel):
    rng, hosts = np.random.default_rng(0), Toy(samples=30)
    shares = hosts.frame.div(hosts.frame.sum(axis=1), axis=0).to_numpy().repeat(4, axis=0)
    ids = [f"s{i:03}" for i in range(len(shares))]
    counts = [rng.multinomial(5000, row) for row in shares]
    table = table_artifact(pd.DataFrame(counts, ids, hosts.frame.columns, dtype=float))
    metadata = metadata_of(ids, y=hosts.y.repeat(4), host=np.repeat(hosts.ids, 4))
    predictions, _ = validate(
        otukernel, table, hosts.sequences, metadata, "y", subject_column="host"
    )
    assert accuracy.coverage(predictions) > 0.8
    assert r2_score(predictions["observed"], predictions["prediction"]) > 0.7


def test_the_published_folds_are_matched(otukernel):
    settings = {"seed": 12345, "search": "none", "kernel": "mismatch", "k": 7}
    _, scores = validate(otukernel, *ravel(), "pH", **settings)
    linear, string = (
        rows[["lml", "lpd"]].to_numpy() for _, rows in scores.groupby("model")
    )
    np.testing.assert_allclose(linear, published("linear"), atol=0.01)
    # The authors' search chose other kernels in folds 0 and 7.
    same = [1, 2, 3, 4, 5, 6, 8, 9]
    np.testing.assert_allclose(string[same], published("string")[same], atol=0.01)


def test_the_papers_search_reaches_the_published_likelihoods(otukernel):
    settings = {"seed": 12345, "search": "paper", "partition": 0, "num_partitions": 7}
    (part,) = otukernel._cross_validate_traits_part(*ravel(), "pH", **settings)
    string = pd.DataFrame(part.view(pd.DataFrame).attrs["scores"]).query(
        "model == 'string'"
    )
    assert (string["lml"] > published("string")[[0, 7], 0] - 0.05).all()
    assert (string["log_bayes_factor"] > 20).all()


def test_folds_of_a_number_are_scikit_learns():
    folds = assign_folds(pd.Series(np.arange(53.0)), np.arange(53), 10, 12345)
    for fold, (_, rows) in enumerate(
        KFold(10, shuffle=True, random_state=12345).split(folds)
    ):
        assert np.flatnonzero(folds == fold).tolist() == rows.tolist()


def test_folds_share_out_each_class():
    labels = pd.Series(["a"] * 41 + ["b"] * 13 + ["c"] * 2)
    counts = pd.crosstab(assign_folds(labels, np.arange(56), 5, 3), labels)
    assert (counts.max() - counts.min()).max() == 1
    assert np.ptp(counts.sum(axis=1).to_numpy()) <= 1


@pytest.mark.parametrize("column", ["y", "binary"])
def test_a_subject_stays_in_one_fold(otukernel, toy, rng, column):
    subjects = rng.choice(list("abcdefghijklm"), 60)
    inputs = toy.inputs(mouse=subjects)
    predictions, _ = validate(otukernel, *inputs, column, "mouse", folds=4, search="none")
    assert (predictions["fold"].groupby(subjects).nunique() == 1).all()
    assert predictions["fold"].value_counts().between(12, 18).all()


@pytest.mark.parametrize("column", ["y", "level"])
def test_a_fold_equals_a_model_that_never_saw_it(otukernel, toy, rng, column):
    """Each host has each class once, so a fold's shares of them are the study's."""
    hosts = pd.Series(toy.level).groupby(toy.level).cumcount().to_numpy()
    *inputs, metadata = toy.inputs(age=rng.normal(size=60), host=hosts)
    settings = {"column": column, "subject_column": "host", "covariates": ["age"]}
    (part,) = otukernel._cross_validate_traits_part(
        *inputs, metadata, **settings, folds=3, partition=1, num_partitions=3
    )
    held_out = part.view(pd.DataFrame).drop(columns=["observed", "fold", "subject_id"])
    rest = table_artifact(toy.frame.drop(held_out.index))
    (model,) = otukernel.fit_trait_model(rest, toy.sequences, metadata, **settings)
    frame = toy.frame.loc[held_out.index]
    expected = predicted(otukernel, model, frame, toy.records, metadata=metadata)
    # predict-traits fits the model again for a sample that is short of its depth.
    deep = frame.sum(axis=1) >= model.view(TraitModel).training.depth.reads
    assert deep.sum() > 15
    pd.testing.assert_frame_equal(held_out[deep], expected[deep], atol=1e-6)


def test_a_subjects_identity_does_not_predict_its_trait(otukernel, toy, rng):
    frame = toy.frame + 0
    frame[:] = np.repeat(frame.to_numpy()[:20], 3, axis=0) + rng.poisson(1, frame.shape)
    metadata = toy.metadata(y=rng.normal(size=20).repeat(3), host=np.arange(60) // 3)

    def explained(**settings):
        inputs = table_artifact(frame), toy.sequences, metadata, "y"
        table, _ = validate(otukernel, *inputs, folds=4, **settings)
        return 1 - (table["observed"] - table["prediction"]).var() / table["observed"].var()

    assert explained(subject_column="host") < 0.3 < 0.7 < explained()


def test_the_papers_search_classifies_by_elbo(otukernel, toy):
    predictions, scores = validate(
        otukernel, *toy.inputs(), "binary", folds=2, search="paper"
    )
    assert (predictions["prediction"] == predictions["observed"]).mean() > 0.7
    totals = scores.groupby("model")[["lml", "lpd"]].sum()
    assert totals["lml"]["string"] > totals["lml"]["linear"] + 5
    chances = np.where(toy.binary == "ill", predictions["ill"], predictions["healthy"])
    assert totals["lpd"]["string"] == pytest.approx(np.log(chances).sum())


def test_partitions_and_threads_change_nothing(otukernel, toy, monkeypatch):
    monkeypatch.setattr(fitting, "LEAST_POOLED_WORK", 0)
    whole = validate(otukernel, *toy.inputs(), "y", folds=4)
    split = otukernel.cross_validate_traits(
        *toy.inputs(), "y", folds=4, num_partitions=3, threads=2
    )
    for expected, found in zip(whole, split, strict=False):
        pd.testing.assert_frame_equal(found.view(pd.DataFrame), expected, check_exact=True)
    assert split.predictions.view(Metadata).ids == tuple(toy.ids)


def test_a_large_studys_folds_are_searched_on_part(otukernel, toy, monkeypatch):
    # The folds train on 42 or 43 samples, so some are searched whole.
    monkeypatch.setattr(search, "MOST_SEARCHED", 42)
    inputs = toy.inputs(y=[*toy.y[:57], np.nan, np.nan, np.nan])
    with pytest.warns(UserWarning, match="left out"):
        table, _ = validate(otukernel, *inputs, "y", folds=4, explain=True)
    assert r2_score(table["observed"], table["prediction"]) > 0.7


def test_only_all_parts_of_one_run_are_joined(otukernel, toy):
    def part(partition, **columns):
        settings = {
            "folds": 2,
            "search": "none",
            "partition": partition,
            "num_partitions": 3,
        }
        return otukernel._cross_validate_traits_part(
            *toy.inputs(**columns), "y", **settings
        )[0]

    first, second, empty = map(part, range(3))
    assert (
        len(otukernel._collate_trait_folds([empty, second, first])[0].view(pd.DataFrame))
        == 60
    )
    for parts, message in (
        ([first, empty], "Missing: '1'"),
        ([first, first, second, empty], "Repeated: '0'"),
        ([first, part(1, y=-toy.y), empty], "parts of one job"),
    ):
        with pytest.raises(InputError, match=message):
            otukernel._collate_trait_folds(parts)


def test_subjects_that_were_not_declared_are_asked_about(otukernel, toy):
    inputs = toy.inputs(mouse_id=[f"m{i // 3}" for i in range(60)])
    with pytest.warns(UserWarning, match="share a value of 'mouse_id'"):
        validate(otukernel, *inputs, "y", folds=2)


def test_few_subjects_make_few_folds(otukernel, toy):
    with pytest.warns(UserWarning, match="only 2 subjects, so there are 2 folds"):
        _, scores = validate(otukernel, *toy.inputs(host=["a", "b"] * 30), "y", "host")
    assert scores["fold"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1.0] + [0.0] * 59}, "'y' is always '0.0'"),
        ({"y": ["rare"] * 2 + ["a", "b"] * 29}, "too few subjects .*'rare'"),
        ({"host": "same"}, "at least two subjects"),
    ],
)
def test_a_design_that_cannot_be_split_is_refused(otukernel, toy, columns, message):
    inputs = toy.inputs(**{"host": np.arange(60) // 2, **columns})
    with pytest.raises(InputError, match=message):
        validate(otukernel, *inputs, "y", "host")
