"""compare-communities, and the designs of all three tests, through the framework."""

import warnings

import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.mmd.findings import Findings
from tests.browser import assert_page_works
from tests.support import data, metadata_of, report_folder, study, table_artifact

KERNELS = [
    "clade presence",
    "clade logs",
    "clade centred logs",
    "feature presence",
    "feature centred logs",
]


@pytest.fixture(scope="module")
def compare(otukernel):
    def run(name, column, **design):
        metadata = Metadata.load(str(data(f"{name}/metadata.tsv")))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return otukernel.compare_communities(*study(name), metadata, column, **design)[
                0
            ]

    return run


@pytest.fixture
def page(otukernel, tmp_path):
    return lambda result: assert_page_works(
        report_folder(otukernel.summarize_mmd(result)[0], tmp_path)
    )


def test_the_arms_of_udca_changed_differently(compare, page):
    design = {"subject_column": "host_subject_id", "covariates": ["run"]}
    result = compare("udca", "treatmentgroup", interaction="visit", **design)
    table = result.view(pd.DataFrame).set_index("comparison")
    assert list(table.index) == ["overall", *KERNELS, "treatmentgroup", "visit", "run"]
    assert table["p-value"]["overall"] == 0.001
    schemes = table["scheme"][["overall", "treatmentgroup", "visit"]]
    assert list(schemes) == ["whole subjects", "whole subjects", "within subjects"]
    assert "how communities differ with visit depends on treatmentgroup" in page(result)


@pytest.mark.filterwarnings("ignore:.*fewer than")
def test_an_indicator_of_one_arms_second_visit_is_tested(otukernel):
    frame = Metadata.load(str(data("udca/metadata.tsv"))).to_dataframe()
    treated = (frame["treatmentgroup"] == "UDCA") & (frame["visit"] == "post")
    metadata = Metadata(frame.assign(treated=np.where(treated, "yes", "no")))
    (result,) = otukernel.compare_communities(
        *study("udca"), metadata, "treated", "host_subject_id", ["visit"], permutations=199
    )
    assert result.view(pd.DataFrame)["p-value"][0] == 0.005


@pytest.mark.parametrize(
    ("name", "column", "subjects"),
    [("fatigue", "Subject", None), ("twins", "obese_lean_all", "obese_lean_all_subject")],
)
def test_known_differences_are_found(compare, name, column, subjects):
    table = compare(name, column, subject_column=subjects).view(pd.DataFrame)
    assert table["p-value"][0] < 0.025


def test_r2_is_the_same_whatever_the_subjects(compare):
    tables = [
        compare("parkinsons", "donor", subject_column=subjects).view(pd.DataFrame)[1:]
        for subjects in (None, "mouse_id", "cage_id")
    ]
    assert [table["units"][1] for table in tables] == [48, 12, 6]
    for table in tables[1:]:
        assert list(table["r2"]) == pytest.approx(list(tables[0]["r2"]))


def test_the_report_asks_about_cages_until_they_are_named(compare, page):
    result = compare("parkinsons", "donor", subject_column="mouse_id")
    assert "share a value of 'cage_id'" in page(result)
    result = compare(
        "parkinsons", "donor", subject_column="mouse_id", nested_in=["cage_id"]
    )
    text = page(result)
    assert "share a value" not in text
    assert "the least p-value that this design allows is 0.1" in text


@pytest.mark.parametrize(
    ("name", "asked"), [("batch", True), ("Cage", True), ("sex", False)]
)
def test_a_level_is_known_by_its_name_or_by_its_one_label(otukernel, example, name, asked):
    ids = example.metadata.ids
    sets = {
        "batch": np.arange(60) % 10,
        "Cage": np.arange(60) // 6,
        "sex": np.arange(60) // 30,
    }
    metadata = metadata_of(ids, x=list("ab" * 30), **{name: [f"s{i}" for i in sets[name]]})
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        otukernel.compare_communities(example.table, example.sequences, metadata, "x")
    assert any(f"a value of {name!r}" in str(note.message) for note in notes) == asked


def test_a_kernels_row_has_the_effect_of_its_distances(otukernel, example):
    inputs = (example.table, example.sequences)
    design = (example.metadata, "group", "subject")
    table = otukernel.compare_communities(*inputs, *design)[0].view(pd.DataFrame)
    for row, transform in ((1, "presence"), (2, "log1p"), (3, "clr")):
        (distances,) = otukernel.beta_clade_kernel(*inputs, transform)
        alone = otukernel.mmd_test(distances, *design)[0].view(pd.DataFrame)
        sizes = ["mmd2", "r2", "pseudo-F", "spread-F"]
        assert list(table.loc[row, sizes]) == pytest.approx(list(alone.loc[0, sizes]))


def test_failed_samples_are_left_out_and_listed(otukernel, example, page):
    frame = example.table.view(pd.DataFrame)
    frame.iloc[0], frame.iloc[1, 1:] = 0, 0
    frame.iloc[1, 0] = 3
    inputs = table_artifact(frame), example.sequences, example.metadata
    with pytest.warns(UserWarning, match="2 of 60 samples were dropped"):
        (result,) = otukernel.compare_communities(*inputs, "group", "subject")
    setup = result.view(Findings).setup
    assert list(setup.dropped.values()) == [list(frame.index[:2])]
    assert setup.depth > 0.9 * frame[2:].sum(axis=1).min()
    assert "were left out: 2 for having fewer than" in page(result)


def test_a_group_that_is_too_shallow_is_named(otukernel, example):
    frame = example.table.view(pd.DataFrame)
    frame.iloc[:6] //= 200
    metadata = metadata_of(frame.index, x=["swab"] * 6 + ["stool"] * 54)
    inputs = table_artifact(frame), example.sequences, metadata, "x"
    with pytest.raises(InputError, match=r"Set sampling_depth below .* 'swab'"):
        otukernel.compare_communities(*inputs)
    (result,) = otukernel.compare_communities(*inputs, sampling_depth=1)
    assert result.view(pd.DataFrame)["n"][0] == 60


def test_depth_is_no_difference_in_average_or_spread(otukernel, example, rng):
    shares = rng.dirichlet(np.full(len(example.table.view(pd.DataFrame).columns), 0.3))
    counts = rng.multinomial(np.repeat([500, 5000], 30), shares)
    frame = example.table.view(pd.DataFrame)
    frame[:] = counts * (counts > 1)
    metadata = metadata_of(frame.index, x=np.repeat(["shallow", "deep"], 30))
    inputs = table_artifact(frame), example.sequences, metadata, "x"
    fair, raw = (
        otukernel.compare_communities(*inputs, sampling_depth=depth)[0].view(pd.DataFrame)
        for depth in (None, 0)
    )
    assert raw["p-value"][0] == 0.001
    assert min(fair["p-value"][0], fair["spread-p-value"][0]) > 0.02


@pytest.mark.parametrize("action", ["compare_communities", "_mmd_scan_result"])
@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"subject_column": "cage", "nested_in": ["mouse"]}, "innermost level outwards"),
        ({"subject_column": "mouse", "nested_in": ["rack"]}, "all come from one 'rack'"),
        ({"interaction": "rack"}, "nothing is left of their interaction"),
        ({"interaction": "x"}, "Name each column once"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(
    otukernel, example, action, design, words
):
    samples = np.arange(60)
    levels = {
        "mouse": samples // 2,
        "cage": samples // 6,
        "rack": samples // 30,
        "x": samples // 30,
    }
    labels = {name: [f"{name}{i}" for i in codes] for name, codes in levels.items()}
    metadata = metadata_of(example.metadata.ids, **labels)
    with pytest.raises(InputError, match=words):
        getattr(otukernel, action)(
            example.table, example.sequences, metadata, "x", **design
        )
