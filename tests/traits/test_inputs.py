"""Input that cannot be used, and artifacts that were damaged."""

import copy

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact
from qiime2.plugin import ValidationError

from q2_otukernel.common.bundle import Bundle
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp import trait
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.traits import inputs as trait_inputs
from q2_otukernel.traits import model_type
from q2_otukernel.traits.model_type import GPTraitModelDirectoryFormat
from tests.support import sequences_artifact, table_artifact


@pytest.fixture(params=["fit_trait_model", "cross_validate_traits"])
def action(otukernel, request):
    return getattr(otukernel, request.param)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([4.0] * 60, "'y' is '4.0' in all 60"),
        (["lone"] + ["a", "b"] * 29 + ["a"], "only one sample: 'lone'"),
        (["Control", "control", "ill"] * 20, "'Control', 'control'"),
        (["n/a", *map(str, range(59))], "'n/a'"),
        (["4,5", *map(str, range(59))], "Not numbers: '4,5'"),
        (np.arange(60) * 1e200, "'y' in another unit"),
        (np.arange(60) * 1e-200, "'y' in another unit"),
    ],
)
def test_a_bad_trait_is_named(action, toy, values, message):
    with pytest.raises(InputError, match=message):
        action(*toy.inputs(y=values), "y")


def test_samples_with_no_value_are_dropped_and_counted(otukernel, toy):
    with pytest.warns(UserWarning, match="2 of 60 samples .*'s0000', 's0001'"):
        (model,) = otukernel.fit_trait_model(
            *toy.inputs(y=[np.nan] * 2 + [*toy.y[2:]]), "y"
        )
    assert model.view(TraitModel).table.sample_ids.tolist() == toy.ids[2:]


@pytest.mark.parametrize(
    "name", ["fit_trait_model", "cross_validate_traits", "predict_traits"]
)
def test_a_bad_table_is_named(otukernel, toy, model, name):
    def run(frame, sequences=toy.sequences):
        if name == "predict_traits":
            return otukernel.predict_traits(model, table_artifact(frame), sequences)
        return getattr(otukernel, name)(
            table_artifact(frame), sequences, toy.metadata(), "y"
        )

    with pytest.raises(InputError, match="Missing for 7 of 30: 'f00'"):
        run(toy.frame, sequences_artifact(dict(list(toy.records.items())[7:])))
    with pytest.raises(InputError, match=r"no reads.*'s0000'"):
        run(toy.frame.mul(np.arange(60) > 0, axis=0))
    with pytest.raises(InputError, match="0 samples"):
        run(toy.frame[:0])


def test_sizes_past_the_limits_are_refused(action, toy, monkeypatch):
    for count, message in ((1, "Choose a column that varies"), (3, "from 4 to 20,000")):
        with pytest.raises(InputError, match=message):
            action(table_artifact(toy.frame[:count]), toy.sequences, toy.metadata(), "y")
    monkeypatch.setattr(trait, "MOST_CLASSES", 2)
    with pytest.raises(InputError, match="at most 2 classes: 'level' has 3"):
        action(*toy.inputs(), "level")
    monkeypatch.setattr(trait_inputs, "MOST_SAMPLES", 59)
    with pytest.raises(InputError, match=r"to 59 samples .* not 60"):
        action(*toy.inputs(), "y")


def test_a_job_that_memory_cannot_hold_is_refused(otukernel, toy, model, monkeypatch):
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: 100_000)
    with pytest.raises(InputError, match="more memory"):
        otukernel.fit_trait_model(*toy.inputs(), "y")
    with pytest.raises(InputError, match="60 new ones need"):
        otukernel.predict_traits(model, toy.table, toy.sequences)


def edited(bundle, rng):
    """Spoil one array or one value of the manifest."""
    info, arrays = copy.deepcopy(bundle.info), dict(bundle.arrays)
    if rng.random() < 0.5:
        name = rng.choice(list(arrays))
        array = arrays[name].copy()
        array.flat[rng.integers(array.size)] = np.array(rng.choice([-1, 0, 90])).astype(
            array.dtype
        )
        forms = [array, array, array[1:], array[None], array * np.nan, array.astype(str)]
        arrays[name] = forms[rng.integers(len(forms))]
        return Bundle(info, arrays)
    holder = info
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = keys[rng.integers(len(keys))]
        if not (
            isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8
        ):
            break
        holder = holder[key]
    values = [None, -1, 0, 99, "x", [], {}, [[]], float("nan"), True]
    holder[key] = values[rng.integers(len(values))]
    return Bundle(info, arrays)


@pytest.mark.filterwarnings("ignore:.*unlike the training")
@pytest.mark.parametrize(("column", "search"), [("y", "none"), ("level", "auto")])
def test_an_edited_model_is_refused_or_still_sound(otukernel, toy, rng, column, search):
    """The checksum is made anew, so only the checks of the content stand in the way."""
    *inputs, metadata = toy.inputs(age=rng.normal(size=60), sex=["f", "m"] * 30)
    (model,) = otukernel.fit_trait_model(
        *inputs, metadata, column, covariates=["age", "sex"], search=search
    )
    bundle, refused = model.view(GPTraitModelDirectoryFormat).read(), 0
    for _ in range(120):
        stored = GPTraitModelDirectoryFormat.write(edited(bundle, rng))
        try:
            stored.read()
            artifact = Artifact.import_data("GPTraitModel", stored)
            (result,) = otukernel.predict_traits(artifact, *inputs, metadata)
        except (ValidationError, InputError):
            refused += 1
        else:
            assert result.view(pd.DataFrame).notna().all(axis=None)
    assert refused > 80


@pytest.fixture(scope="module")
def adjusted(otukernel, toy):
    """A model with several covariates of each kind, out of alphabetical order."""
    rng = np.random.default_rng(0)
    covariates = {
        "weight": rng.normal(70, 9, 60) + 5 * toy.y,
        "site": rng.choice(["a", "b", "c"], 60),
        "age": rng.normal(40, 9, 60),
        "diet": np.where(toy.y + rng.normal(size=60) > 5, "meat", "fish"),
    }
    inputs = toy.inputs(**covariates)
    (model,) = otukernel.fit_trait_model(
        *inputs, "level", covariates=list(covariates), search="none"
    )
    bundle = model.view(GPTraitModelDirectoryFormat).read()

    def predict(stored=bundle, version=GPTraitModelDirectoryFormat.version):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(GPTraitModelDirectoryFormat, "version", version)
            written = GPTraitModelDirectoryFormat.write(stored)
        artifact = Artifact.import_data("GPTraitModel", written)
        return otukernel.predict_traits(artifact, *inputs)[0].view(pd.DataFrame)

    return bundle, predict


def test_the_order_of_the_covariates_columns_changes_no_answer(adjusted, monkeypatch):
    _, predict = adjusted
    expected, matrix = predict(), CovariateCoding.matrix
    monkeypatch.setattr(
        CovariateCoding, "matrix", lambda *args, **named: matrix(*args, **named)[:, ::-1]
    )
    pd.testing.assert_frame_equal(predict(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (trait.Trait, "modelled", property(lambda self: self.classes[::-1])),
        (model_type, "LOG_RELATIVE_DEPTH", 1000.0),
    ],
)
def test_a_model_of_other_conventions_is_refused(adjusted, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(ValidationError, match=r"are \(\['low', 'mid', 'top'\], 10000"):
        adjusted[1]()


def test_version_1_opens_with_the_same_answers(adjusted):
    bundle, predict = adjusted
    expected, info = predict(), dict(bundle.info)
    frame = pd.DataFrame(info.pop("covariates"))
    del info["functions"], info["log_relative_depth"], info["depth"], info["calibration"]
    numbers = frame[["weight", "age"]]
    columns = [
        np.ones(60),
        (numbers - numbers.mean()) / numbers.std(ddof=0),
        pd.get_dummies(frame[["site", "diet"]], drop_first=True),
    ]
    basis = info["fixed_effects"]["sd"] * np.column_stack(columns)
    found = predict(Bundle(info, bundle.arrays | {"basis": basis}), version=1)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
