"""fit-trait-model and predict-traits, through the framework."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata
from sklearn.metrics import r2_score

from q2_otukernel.core.design.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp import covariance, fitting, search
from q2_otukernel.core.gp.candidates import THINNED, TRAIT_TRANSFORMS
from q2_otukernel.core.gp.model import TraitModel
from tests.support import (
    ROOT,
    data,
    half_reversed,
    metadata_of,
    mutated,
    random_dna,
    read_records,
    reverse_complement,
    sequences_artifact,
    table_artifact,
)
from tests.traits.studies import Toy, predicted, ravel


@pytest.fixture(scope="module")
def clean(otukernel, toy, model):
    return predicted(otukernel, model, toy.frame, toy.records)


def refitted(otukernel, toy, frame, records, column="y", **settings):
    """Fit to another form of the toy study, and predict the usual form."""
    inputs = table_artifact(frame), sequences_artifact(records), toy.metadata()
    (model,) = otukernel.fit_trait_model(*inputs, column, **settings)
    return predicted(otukernel, model, toy.frame, toy.records)


def test_a_number_comes_with_an_interval(otukernel, toy, model, clean):
    assert list(clean) == ["prediction", "sd", "lower", "upper", "novelty", "unseen"]
    assert r2_score(toy.y, clean["prediction"][toy.ids]) > 0.85
    wide = predicted(otukernel, model, toy.frame, toy.records, interval=0.95)
    for frame, reach in ((clean, 1.64485), (wide, 1.95996)):
        np.testing.assert_allclose(
            frame["upper"] - frame["prediction"], reach * frame["sd"], 1e-5
        )
    assert (clean[["novelty", "unseen"]] == 0).all(axis=None)


@pytest.mark.parametrize("column", ["binary", "level"])
def test_classes_come_with_probabilities(otukernel, toy, column):
    truth = getattr(toy, column)
    frame = refitted(otukernel, toy, toy.frame, toy.records, column)
    probabilities = frame[sorted(set(truth))]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.idxmax(axis=1) == frame["prediction"]).all()
    assert (frame["prediction"] == truth).mean() > 0.75


def test_classes_named_like_columns_still_load_as_metadata(otukernel, toy):
    labels = np.where(toy.binary == "ill", "ID", "prediction")
    (model,) = otukernel.fit_trait_model(*toy.inputs(y=labels), "y", search="none")
    (result,) = otukernel.predict_traits(model, toy.table, toy.sequences)
    assert list(result.view(Metadata).columns)[:3] == [
        "prediction",
        "P(ID)",
        "P(prediction)",
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"transform": name, "sample_kernel": "rbf"}
        for name in TRAIT_TRANSFORMS
        if name not in THINNED
    ]
    + [{"kernel": "clade", "transform": name, "sample_kernel": "rbf"} for name in THINNED]
    + [
        {"sample_kernel": name, "transform": "clr"}
        for name in SAMPLE_KERNELS
        if name != "rbf"
    ],
    ids=str,
)
def test_a_prediction_does_not_depend_on_the_other_samples(otukernel, toy, rng, settings):
    (model,) = otukernel.fit_trait_model(*toy.inputs(), "y", search="none", **settings)
    variants = {f"new{i}": mutated(rng, toy.records["f00"], 3) for i in range(2)}
    frame, records = toy.frame[:5].assign(new0=20.0, new1=30.0), toy.records | variants
    frame.iloc[0, -1] = 0
    frame.iloc[[0, 3]] //= np.array([[4], [9]])
    alone = frame[:1].loc[:, frame.iloc[0] > 0]
    together = predicted(otukernel, model, frame, records)
    pd.testing.assert_frame_equal(
        predicted(otukernel, model, alone, records), together[:1], rtol=1e-8
    )


@pytest.mark.filterwarnings("ignore:.*other strand")
@pytest.mark.parametrize(
    "change",
    [
        reverse_complement,
        lambda text: text[10:190],
        lambda text: "GTGCCAGC" + text[:185],
        lambda text: reverse_complement(text[:190]),
    ],
)
def test_another_run_is_recognised_by_its_sequences(otukernel, toy, model, clean, change):
    records = {f"x{id_[::-1]}": change(text) for id_, text in toy.records.items()}
    frame = toy.frame.set_axis(list(records), axis=1)
    pd.testing.assert_frame_equal(predicted(otukernel, model, frame, records), clean)


def test_an_id_that_now_names_another_sequence_misleads_nothing(
    otukernel, toy, model, clean
):
    ids = list(toy.records)[::-1]
    records = dict(zip(ids, toy.records.values(), strict=True))
    found = predicted(otukernel, model, toy.frame.set_axis(ids, axis=1), records)
    pd.testing.assert_frame_equal(found, clean)


@pytest.mark.filterwarnings("ignore:.*unlike the training")
def test_unseen_relatives_carry_the_signal(otukernel, toy, model, rng):
    records = {
        id_: mutated(rng, text[:190], 1) + text[190:] for id_, text in toy.records.items()
    }
    with pytest.warns(UserWarning, match="most reads are of sequences"):
        found = predicted(otukernel, model, toy.frame, records)
    assert np.corrcoef(found["prediction"], toy.y)[0, 1] > 0.85


def test_a_foreign_sample_is_novel_and_uncertain(otukernel, toy, model, clean, rng):
    frame = pd.DataFrame({"alien": [500.0]}, ["odd"])
    with pytest.warns(UserWarning, match="'odd'"):
        row = predicted(otukernel, model, frame, {"alien": random_dna(rng, 200)}).iloc[0]
    assert row["unseen"] == 1
    assert row["novelty"] > 1
    assert row["sd"] > clean["sd"].max()


def test_a_run_of_another_region_is_refused(otukernel, toy, model, rng):
    records = {f"new{i}": random_dna(rng, 200) for i in range(100)}
    frame = pd.DataFrame(50.0, ["a", "b"], list(records))
    with pytest.raises(InputError, match="gene region that the model was trained on"):
        predicted(otukernel, model, frame, records)
    conserved = next(iter(toy.records.values()))[:30]
    distant = {id_: conserved + text[30:] for id_, text in records.items()}
    with pytest.warns(UserWarning, match="most reads are of sequences|unlike the training"):
        assert predicted(otukernel, model, frame, distant)["unseen"].tolist() == [1, 1]


def test_an_even_community_of_foreign_sequences_is_novel(otukernel, rng):
    toy = Toy(samples=20)
    (model,) = otukernel.fit_trait_model(*toy.inputs(), "y", search="none")
    records = {f"alien{i}": random_dna(rng, 200) for i in range(100)}
    with pytest.warns(UserWarning, match="'odd'"):
        found = predicted(otukernel, model, pd.DataFrame(5.0, ["odd"], records), records)
    assert found["novelty"].iloc[0] > 1.5


def test_numbered_labels_of_a_covariate_need_no_declaring_again(otukernel, toy):
    (model,) = otukernel.fit_trait_model(
        *toy.inputs(site=["01", "2"] * 30), "y", covariates=["site"], search="none"
    )

    def predict(site):
        metadata = metadata_of(toy.ids, site=site * 30)
        return predicted(otukernel, model, toy.frame, toy.records, metadata=metadata)

    pd.testing.assert_frame_equal(predict([1.0, 2.0]), predict(["01", "2"]))
    with pytest.raises(InputError, match="New: '3"):
        predict([1.0, 3.0])


def test_covariates_are_used_and_then_required(otukernel, toy, rng):
    age, sex = rng.normal(50, 10, 60), rng.choice(["f", "m"], 60)
    inputs = toy.inputs(y=toy.y + 0.3 * age + 4 * (sex == "m"), age=age, sex=sex)
    (model,) = otukernel.fit_trait_model(*inputs, "y", covariates=["age", "sex"])

    def predict(**columns):
        metadata = metadata_of(toy.ids, **columns) if columns else None
        return predicted(otukernel, model, toy.frame, toy.records, metadata=metadata)

    change = predict(age=age + 10, sex="m") - predict(age=age, sex="f")
    np.testing.assert_allclose(change["prediction"], 7, atol=0.3)
    with pytest.raises(InputError, match=r"Give metadata .*'age', 'sex'"):
        predict()
    with pytest.raises(InputError, match="New: 'x'"):
        predict(age=age, sex="x")
    with pytest.raises(InputError, match="Empty for 's0000'"):
        predict(age=[np.nan, *age[1:]], sex=sex)


@pytest.mark.parametrize("column", ["y", "binary"])
def test_order_threads_and_batches_change_nothing(otukernel, toy, monkeypatch, column):
    usual = refitted(otukernel, toy, toy.frame, toy.records, column)
    monkeypatch.setattr(covariance, "_HELD_BYTES", 2 * 8 * 60**2)
    records = dict(reversed(toy.records.items())) | {"spare": "ACGT" * 30}
    found = refitted(otukernel, toy, toy.frame.iloc[::-1, ::-1], records, column, threads=3)
    pd.testing.assert_frame_equal(found, usual, check_exact=True)


@pytest.mark.filterwarnings("ignore:.*other strand")
def test_mixed_strands_in_training_change_nothing(otukernel, toy, clean):
    found = refitted(otukernel, toy, toy.frame, half_reversed(toy.records))
    pd.testing.assert_frame_equal(found, clean, atol=1e-6)


def test_odd_ids_and_sequences_are_kept(otukernel, toy):
    ids = ["0111", "1e5", "NA", "a;size=12", "ACGT", *list(toy.records)[5:]]
    texts = ["ACG", "ACGT" * 20 + "N" * 10 + "RYGT" * 9, *list(toy.records.values())[2:]]
    samples = ["007", "NA", *toy.ids[2:]]
    frame = pd.DataFrame(toy.frame.to_numpy(), samples, ids)
    inputs = table_artifact(frame), sequences_artifact(dict(zip(ids, texts, strict=True)))
    (model,) = otukernel.fit_trait_model(*inputs, metadata_of(samples, y=toy.y), "y")
    assert otukernel.trait_effects(model)[0].view(Metadata).ids == tuple(sorted(ids))
    found = otukernel.predict_traits(model, *inputs)[0].view(pd.DataFrame)
    assert list(found.index) == sorted(samples)
    assert not found["unseen"].any()


@pytest.mark.parametrize("column", ["y", "binary"])
@pytest.mark.parametrize("features", [1, 30])
def test_samples_that_are_all_alike_predict_the_average(otukernel, toy, column, features):
    frame = (0 * toy.frame + np.arange(100, 130)).iloc[:, :features]
    inputs = table_artifact(frame), toy.sequences
    (model,) = otukernel.fit_trait_model(*inputs, toy.metadata(), column)
    found = otukernel.predict_traits(model, *inputs)[0].view(pd.DataFrame)
    name, expected = ("prediction", toy.y.mean()) if column == "y" else ("ill", 0.5)
    np.testing.assert_allclose(found[name], expected, atol=1e-3)
    assert np.isfinite(otukernel.trait_effects(model)[0].view(pd.DataFrame)).all(axis=None)


@pytest.mark.parametrize("sample_kernel", SAMPLE_KERNELS)
def test_near_monocultures_still_fit(otukernel, toy, sample_kernel):
    frame = toy.frame // 200
    frame["f50"] = 1e7
    settings = {"search": "none", "k": 4, "sample_kernel": sample_kernel}
    assert np.isfinite(refitted(otukernel, toy, frame, toy.records, **settings)).all(
        axis=None
    )


def test_a_large_study_is_searched_on_part_and_fitted_on_all(otukernel, toy, monkeypatch):
    monkeypatch.setattr(search, "MOST_SEARCHED", 40)
    monkeypatch.setattr(search, "_MOST_MEMBER_ENTRIES", 60**2)
    monkeypatch.setattr(fitting, "MOST_POOLED_WORK", 0)
    model = otukernel.fit_trait_model(*toy.inputs(), "y").model.view(TraitModel)
    (member,) = model.members
    assert (model.selection.samples, len(member.posteriors[0].weights)) == (40, 60)
    assert member.candidate.clades


def test_picking_takes_the_best_objective(otukernel, toy):
    with pytest.warns(UserWarning, match="k=4 was ignored: search=auto"):
        (model,) = otukernel.fit_trait_model(*toy.inputs(), "y", average=False, k=4)
    model = model.view(TraitModel)
    (member,) = model.members
    assert member.objective == max(model.selection.objectives.values())


def test_the_default_model_never_imports_gpytorch():
    """Recent releases of scikit-bio import torch itself."""
    script = (
        "import sys; from q2_otukernel.common.example_data import made_by\n"
        "made_by('predict_traits', model=made_by('fit_trait_model', column='group'))()\n"
        "exit('gpytorch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


@pytest.mark.filterwarnings("ignore:.*(other strand|extrapolations|unlike)")
def test_ravel_trimmed_to_150_bases_keeps_most_of_its_accuracy(otukernel):
    table, sequences, metadata = ravel()
    frame = table.view(pd.DataFrame).sort_index()
    training = table_artifact(frame[::2].loc[:, frame[::2].any()])
    (model,) = otukernel.fit_trait_model(training, sequences, metadata, "pH")
    records = read_records(data("ravel/rep-seqs.fasta.gz"))
    short = {id_: reverse_complement(text)[:150] for id_, text in records.items()}
    merged = frame[1::2].T.groupby(short).sum().T
    observed = metadata.get_column("pH").to_series()[merged.index]
    whole, trimmed = (
        r2_score(observed, predicted(otukernel, model, *run)["prediction"][observed.index])
        for run in ((frame[1::2], records), (merged, {text: text for text in merged}))
    )
    assert trimmed > 0.9 * whole > 0.3
