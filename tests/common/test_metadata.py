import numpy as np
import pytest

from q2_otukernel.common.metadata import study_design
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from tests.support import metadata_of

IDS = as_ids("fedcba")


def design(values, column="x", **options):
    metadata = metadata_of(IDS, x=values, mouse=[1, 1, 2, 2, 3, 3])
    return study_design(metadata, IDS, column, **options)


def test_samples_with_no_label_are_dropped_and_reported():
    with pytest.warns(Warning, match="1 of 6 samples .* 'x' .* left out: 'e'"):
        found = design(["p", np.nan, "p", "q", "q", "q"], subject_column="mouse")
    assert IDS[found.rows].tolist() == found.values.index.tolist() == list("abcdf")
    assert found.values.tolist() == list("qqqpp")
    assert found.subjects.nunique() == 3
    assert (found.dropped, found.numeric) == (["e"], False)


def test_numbers_declared_categorical_are_groups():
    assert not design(list("112233")).numeric
    assert design([1, 1, 2, 2, 3, 3]).numeric


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["Control", "control", "Control", "ill", "ill", "ill"], "'Control', 'control'"),
        (["4.1", "n/a", "5", "6", "7", "7"], "'n/a', in samples 'e'"),
        (["4.1", "4,5", "5", "6", "7", "7"], "Not numbers: '4,5'"),
        (["4,1", "4,1", "5,2", "5,2", "7,3", "7,3"], "decimal point"),
        (["4.1", "high", "5", "6", "7", "7"], "Not numbers: 'high'"),
        ([*"ppqq", *["Missing: lab stock"] * 2], "'Missing: lab stock', in samples"),
        (list("pp--qq"), "Found '-'"),
        ([2.0] * 6, "'x' is '2.0' in all 6"),
        (list("pppqqr"), "only one sample: 'r'"),
        ([np.nan] * 6, "no sample has a value"),
    ],
)
def test_a_bad_column_is_refused_by_value(values, message):
    with pytest.raises(InputError, match=message):
        design(values)


@pytest.mark.parametrize("labels", ["+ -", "0% 5% 10%", "control 1 10 100"])
def test_signs_and_doses_are_groups(labels):
    ids = as_ids(f"s{i}" for i in range(12))
    values = np.resize(labels.split(), 12).tolist()
    found = study_design(metadata_of(ids, x=values), ids, "x")
    assert set(found.values) == set(labels.split())


def test_a_word_in_another_samples_row_makes_no_groups_of_numbers():
    values = ["4.1", "4.1", "5", "5", "6", "6", "not applicable"]
    with pytest.raises(InputError, match="other samples have 'not applicable'"):
        study_design(metadata_of([*IDS, "blank"], x=values), IDS, "x")


def test_subjects_that_numbers_may_have_merged_are_refused():
    metadata = metadata_of(IDS, x=range(6), mouse=[1.1, 1.1, 1.9, 1.9, 1.10, 1.10])
    with pytest.raises(InputError, match="Declare 'mouse' categorical"):
        study_design(metadata, IDS, "x", "mouse")


def with_covariate(name, values):
    metadata = metadata_of(IDS, x=list("pqpqpq"), **{name: values})
    return study_design(metadata, IDS, "x", covariates=[name]).covariates[name]


@pytest.mark.parametrize("name", ["run", "SeqRun", "PCR.plate", "batch_no", "siteID"])
def test_numbered_batches_are_not_taken_for_a_trend(name):
    with pytest.raises(InputError, match=rf"Declare '{name}' categorical.*'1', '2', '3'"):
        with_covariate(name, [1, 1, 2, 2, 3, 3])
    assert with_covariate(name, list("112233")).dtype == object
    # Two batches are fitted alike either way.
    assert with_covariate(name, [1, 1, 1, 2, 2, 2]).dtype == float


@pytest.mark.parametrize("name", ["age", "litter_size", "mice_per_cage", "parasite"])
def test_quantities_stay_numbers(name):
    assert with_covariate(name, [1, 1, 2, 2, 3, 3]).dtype == float


def test_unknown_columns_and_samples_are_named():
    with pytest.raises(InputError, match=r"no 'Mouse'\. The closest .*: 'mouse', 'x'"):
        design(range(6), "Mouse")
    with pytest.raises(InputError, match="each column once"):
        design(range(6), covariates=["x"])
    with pytest.raises(InputError, match="Missing for 1 of 2: 'z'"):
        study_design(metadata_of("a", x=[1]), as_ids("az"), "x")
