"""evaluate-predictions, against scikit-learn and against simulated cohorts."""

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact
from scipy.special import ndtr, softmax
from sklearn import metrics

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp.accuracy import evaluate, roc_curve
from q2_otukernel.core.gp.trait import Trait
from tests.support import metadata_of, report_folder
from tests.traits.studies import validate


def class_table(truth, logits, classes):
    chances = softmax(logits, axis=1)
    frame = pd.DataFrame(chances, [f"s{i:03}" for i in range(len(truth))], classes)
    names = np.array(classes, object)
    return frame.assign(prediction=names[chances.argmax(axis=1)], observed=names[truth])


def artifact_of(frame, classes):
    frame = frame.drop(columns="observed").assign(novelty=0.5, unseen=0.0).rename_axis("id")
    frame.attrs = Trait("y", classes).description(0.9)
    return Artifact.import_data("SampleData[TraitPredictions]", frame)


def cohort(rng, classes, count=60):
    truth = np.resize([0, *range(len(classes))], count)
    # Rounded, so that there are ties.
    logits = (np.eye(len(classes))[truth] + rng.normal(size=(count, len(classes)))).round()
    return class_table(truth, logits, classes)


def scores_of(otukernel, frame, classes, observed=None, **settings):
    values = frame["observed"].to_numpy() if observed is None else observed
    metadata = metadata_of(frame.index, y=values, host=np.arange(len(frame)) // 3)
    (scores,) = otukernel._evaluate_predictions_result(
        artifact_of(frame, classes), metadata, "y", **settings
    )
    return scores.view(pd.DataFrame)


@pytest.mark.parametrize(
    ("classes", "positive"), [("ab", None), ("ab", "a"), ("abc", None)]
)
def test_measures_of_classes_equal_scikit_learns(otukernel, rng, classes, positive):
    frame = cohort(rng, list(classes))
    scores = scores_of(otukernel, frame, list(classes), positive_class=positive)
    observed, called = frame["observed"], frame["prediction"]
    by_class = [
        {
            "auc": metrics.roc_auc_score(observed == x, frame[x]),
            "average_precision": metrics.average_precision_score(observed == x, frame[x]),
            "precision": metrics.precision_score(observed == x, called == x),
            "recall": metrics.recall_score(observed == x, called == x),
            "sensitivity": metrics.recall_score(observed == x, called == x),
            "specificity": metrics.recall_score(observed != x, called != x),
        }
        for x in (classes if len(classes) > 2 else positive or "b")
    ]
    expected = dict(pd.DataFrame(by_class).mean()) | {
        "accuracy": metrics.accuracy_score(observed, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(observed, called),
        "brier": sum(metrics.brier_score_loss(observed == x, frame[x]) for x in classes)
        / 2,
    }
    assert dict(scores["value"][list(expected)]) == pytest.approx(expected)
    assert ((scores["lower"] < scores["value"]) & (scores["value"] < scores["upper"])).all()
    assert scores["baseline"]["accuracy"] == (observed == "a").mean()


def test_measures_of_a_number_equal_scikit_learns(otukernel, toy, model, tmp_path):
    (predictions,) = otukernel.predict_traits(model, toy.table, toy.sequences)
    scores, report = otukernel.evaluate_predictions(predictions, toy.metadata(), "y")
    frame, values = predictions.view(pd.DataFrame), scores.view(pd.DataFrame)["value"]
    expected = {
        "r2": metrics.r2_score(toy.y, frame["prediction"]),
        "rmse": np.sqrt(metrics.mean_squared_error(toy.y, frame["prediction"])),
        "mae": metrics.mean_absolute_error(toy.y, frame["prediction"]),
        "bias": (frame["prediction"] - toy.y).mean(),
        "calibration_slope": np.polyfit(frame["prediction"], toy.y, 1)[0],
        "coverage": ((frame["lower"] <= toy.y) & (toy.y <= frame["upper"])).mean(),
    }
    assert dict(values) == pytest.approx(expected)
    assert (
        "predicts y better" in (report_folder(report, tmp_path) / "index.html").read_text()
    )


def test_intervals_cover_only_if_they_respect_subjects(rng):
    hosts, trait, held = np.arange(20).repeat(6), Trait("y", ["a", "b"]), []
    for _ in range(100):
        score = hosts % 2 + 0.96 * rng.normal(size=20)[hosts] + 0.28 * rng.normal(size=120)
        frame = class_table(hosts % 2, np.column_stack([0 * score, score]), trait.classes)
        areas = (
            evaluate(frame, trait, x, 0.9, False).loc["auc"]
            for x in (hosts, np.arange(120))
        )
        held.append([x["lower"] <= ndtr(np.sqrt(0.5)) <= x["upper"] for x in areas])
    by_subject, by_sample = np.mean(held, axis=0)
    assert by_sample < 0.75 < 0.9 < by_subject


def test_the_roc_curve_of_few_subjects_has_the_area_that_is_reported(rng):
    frame = cohort(rng, ["a", "b"], 24).assign(fold=np.arange(24) % 4)
    auc = evaluate(frame, Trait("y", ["a", "b"]), np.arange(24), 0.9, True)["value"]["auc"]
    truth, chances = (frame["observed"] == "b").to_numpy(), frame["b"].to_numpy()
    assert metrics.auc(
        *roc_curve(truth, chances, frame["fold"].to_numpy())
    ) == pytest.approx(auc)
    pooled = metrics.auc(*roc_curve(truth, chances, np.zeros(24)))
    assert auc != pytest.approx(pooled)
    assert pooled == pytest.approx(metrics.roc_auc_score(truth, chances))


def test_a_perfect_score_of_few_subjects_is_not_certain(otukernel):
    truth = np.arange(18) // 9
    frame = class_table(truth, 5.0 * np.eye(2)[truth], ["a", "b"])
    auc = scores_of(otukernel, frame, ["a", "b"], subject_column="host").loc["auc"]
    assert auc["lower"] < 0.6 < auc["value"] == auc["upper"] == 1


def test_a_nearly_perfect_auc_of_few_mice_is_no_surer_than_a_perfect_one():
    mice, trait = np.arange(32) // 4, Trait("y", ["a", "b"])
    logits, lowers = 5.0 * np.eye(2)[mice % 2], []
    for first in (5.0, -5.0):
        logits[0, 0] = first
        frame = class_table(mice % 2, logits, trait.classes).assign(fold=mice // 2)
        lowers.append(evaluate(frame, trait, mice, 0.9, True)["lower"]["auc"])
    assert lowers[1] < lowers[0] < 0.5


def test_a_cross_validation_brings_its_subjects(otukernel, toy):
    inputs = toy.inputs(host=np.arange(60) // 4)
    (part,) = otukernel._cross_validate_traits_part(*inputs, "binary", "host", folds=2)
    predictions, _ = otukernel._collate_trait_folds([part])
    given, implied = (
        otukernel._evaluate_predictions_result(predictions, inputs[2], "binary", host)[
            0
        ].view(pd.DataFrame)
        for host in ("host", None)
    )
    pd.testing.assert_frame_equal(given, implied)


def test_pooled_folds_do_not_lower_the_covariates_baseline(otukernel, toy, rng):
    labels = rng.choice(["a", "b"], 60)
    inputs = toy.inputs(y=labels, run=["x", "z"] * 30)
    frame, _ = validate(otukernel, *inputs, "y", covariates=["run"], folds=3)
    # Within each fold the covariates order the classes perfectly, but not across folds.
    chances = 0.1 + 0.3 * frame["fold"] + 0.1 * (labels == "b")
    frame["covariates_only: b"], frame["covariates_only: a"] = chances, 1 - chances
    scores = evaluate(frame, Trait("y", ["a", "b"]), np.arange(60), 0.9, True)
    assert scores["baseline"]["auc"] == 1
    assert scores["value"]["auc_gain"] == pytest.approx(scores["value"]["auc"] - 1)


def test_odd_cohorts_are_scored_or_named(otukernel, rng):
    frame = cohort(rng, ["1", "2"])
    expected = scores_of(otukernel, frame, ["1", "2"])
    numbers = frame["observed"].astype(float).to_numpy()
    pd.testing.assert_frame_equal(
        scores_of(otukernel, frame, ["1", "2"], numbers), expected
    )
    with pytest.warns(UserWarning, match="40 samples with no value") as caught:
        ill = scores_of(otukernel, frame, ["1", "2"], np.where(numbers == 2, 2, np.nan))
    assert caught.pop(UserWarning).filename == "evaluate-predictions"
    assert "auc" not in ill.index
    assert ill["value"]["sensitivity"] == expected["value"]["sensitivity"]
    with pytest.raises(InputError, match="also has '3"):
        scores_of(otukernel, frame, ["1", "2"], numbers + 1)
    with pytest.raises(InputError, match="positive_class to one of two classes"):
        scores_of(otukernel, frame, ["1", "2"], positive_class="ill")
    with pytest.raises(InputError, match="at least two subjects"):
        scores_of(otukernel, frame[:3], ["1", "2"], subject_column="host")
