"""mmd-test, mmd-scan and their report, through the framework."""

import biom
import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata
from skbio import DistanceMatrix

from q2_otukernel.common.example_data import FOLDER
from q2_otukernel.comparison.report import verdict
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.mmd.multiple import benjamini_hochberg
from tests.comparison.support import distances_of
from tests.support import (
    data,
    half_reversed,
    metadata_of,
    read_records,
    report_folder,
    sequences_artifact,
    study,
    table_artifact,
)

IDS = ["0111", "1e5", "NA", "a;size=12", *(f"s{i}" for i in range(20))]
TWO, THREE = list("ab" * 12), list("abc" * 8)


def matrix_of(points, ids=IDS):
    return Artifact.import_data("DistanceMatrix", DistanceMatrix(distances_of(points), ids))


@pytest.fixture(scope="module")
def points():
    """Group 'c' of THREE stands apart."""
    return (
        np.random.default_rng(3).normal(size=(24, 3))
        + 4 * (np.arange(24) % 3 == 2)[:, None]
    )


@pytest.fixture(scope="module")
def run(otukernel, points):
    matrix = matrix_of(points)

    def test(x, options=None, **columns):
        named = {"subject_column": "mouse"} if "mouse" in columns else {}
        named["covariates"] = [name for name in columns if name != "mouse"] or None
        metadata = metadata_of(IDS, x=x, **columns)
        return otukernel.mmd_test(matrix, metadata, "x", **named, **(options or {})).result

    return test


@pytest.fixture
def page(otukernel, tmp_path):
    def text(result):
        folder = report_folder(otukernel.summarize_mmd(result).visualization, tmp_path)
        return (folder / "index.html").read_text()

    return text


def test_several_groups_are_followed_by_their_pairs(run):
    result = run(THREE)
    table, findings = result.view(pd.DataFrame), result.view(Findings)
    assert "5%: all but a vs b." in verdict(findings)
    findings.table.loc[2, "q-value"] = 0.5
    assert "5%: b vs c." in verdict(findings)
    assert list(table)[:6] == ["comparison", "n", "mmd2", "r2", "p-value", "q-value"]
    assert list(table["comparison"]) == ["overall", "a vs b", "a vs c", "b vs c"]
    assert list(table["n"]) == [24, 16, 16, 16]
    assert list(table["q-value"] < 0.05) == [True, False, True, True]
    assert list(table["q-value"][1:]) == list(
        benjamini_hochberg(table["p-value"].values[1:])
    )
    assert len(run(THREE, {"pairwise": False}).view(pd.DataFrame)) == 1


def test_order_and_threads_change_nothing(otukernel, run, points, rng):
    order = rng.permutation(24)
    matrix = matrix_of(points[order], [IDS[i] for i in order])
    metadata = metadata_of(["extra", *IDS[::-1]], x=["d", *THREE[::-1]])
    shuffled = otukernel.mmd_test(matrix, metadata, "x", threads=2).result
    assert shuffled.view(pd.DataFrame).equals(run(THREE).view(pd.DataFrame))
    assert (
        not run(THREE, {"seed": 1}).view(pd.DataFrame).equals(shuffled.view(pd.DataFrame))
    )


@pytest.mark.parametrize(
    ("mice", "words"),
    [
        (np.arange(24) % 8, "whole subjects were permuted"),
        (np.arange(24) // 4, "changes within each mouse were reversed or not"),
        (np.minimum(np.arange(24), 8), "a mixed design"),
    ],
)
def test_the_report_says_what_was_permuted(run, page, mice, words):
    assert words in page(run(TWO, mouse=mice))


def test_too_few_permutations_are_not_blamed_on_the_subjects(run):
    text = verdict(run(TWO, {"permutations": 9}, mouse=np.arange(24) // 2).view(Findings))
    assert "these permutations allow" in text
    assert "too few subjects" not in text


def test_a_covariate_takes_away_what_it_explains(run):
    proxy = (np.arange(24) % 3 == 2) + np.arange(24) / 200
    assert run(proxy).view(pd.DataFrame)["p-value"][0] == 0.001
    assert run(proxy, site=THREE).view(pd.DataFrame)["p-value"][0] > 0.05


def test_samples_with_an_empty_label_are_dropped_and_reported(run, page, tmp_path):
    with pytest.warns(UserWarning, match="2 of 24"):
        result = run([np.nan, np.nan, *TWO[2:]])
    assert result.view(pd.DataFrame)["n"][0] == 22
    text = page(result)
    assert "2 of 24 samples were dropped" in text
    assert "[name the distance]" in text
    dropped = pd.read_csv(tmp_path / "mmd-dropped.tsv", sep="\t", dtype=str)
    assert list(dropped["sample-id"]) == ["0111", "1e5"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"x": ["Control", "control", "case"] * 8}, "'Control', 'control'"),
        ({"x": ["n/a", *map(str, range(23))]}, "'n/a'"),
        ({"x": ["4,5", *map(str, range(23))]}, "'4,5'"),
        ({"x": [7.0] * 24}, "varies"),
        ({"x": ["lone", *TWO[1:]]}, "'lone'"),
        ({"x": TWO, "mouse": [0, 1, 0, 2] * 6}, "one 'mouse': 'a'"),
        ({"x": TWO, "cage": list("wxyz" * 6)}, "Remove a covariate: 'cage'"),
        ({"x": [0.0, 1.0] * 12, "mouse": TWO}, "Give more subjects"),
    ],
)
def test_unusable_columns_are_named(run, columns, words):
    with pytest.raises(InputError, match=words):
        run(**columns)


def test_a_pair_that_covariates_tell_apart_has_nothing_to_test(run, page):
    with pytest.warns(UserWarning, match="1 of the 2 differences"):
        result = run(THREE, batch=list("ppq" * 8))
    table = result.view(pd.DataFrame)
    assert list(table["comparison"][1:]) == ["a vs b", "a vs c", "b vs c", "batch"]
    assert list(table["p-value"] == 1) == [False, False, True, True, True]
    assert table["q-value"][1] == table["p-value"][1]
    assert table.notna().all(axis=None)
    assert "nothing to test for some pairs" in page(result)


@pytest.mark.parametrize("apart", [0, 1])
def test_groups_with_no_spread_give_no_nan(otukernel, page, apart):
    matrix = matrix_of(apart * np.repeat([[0], [1]], 4, axis=0), IDS[:8])
    (result,) = otukernel.mmd_test(matrix, metadata_of(IDS[:8], x=list("aaaabbbb")), "x")
    table = result.view(pd.DataFrame)
    assert table["p-value"][0] == (2 / 70 if apart else 1)
    assert table.notna().all(axis=None)
    assert "All 70 arrangements" in page(result)


def test_one_sample_is_refused(otukernel):
    with pytest.raises(InputError, match="varies"):
        otukernel.mmd_test(matrix_of([[0]], ["a"]), metadata_of("a", x=["g"]), "x")


def test_names_stay_text(run, page, tmp_path):
    html = page(run(["<script>alert(1)</script>", '=1+"2"', "_$\\x$"] * 8))
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    for name in ("mmd-pairs", "mmd-coordinates", "mmd-tests"):
        cells = pd.read_csv(tmp_path / f"{name}.tsv", sep="\t", dtype=str).stack()
        assert not cells.str.startswith("=").any()


def test_a_scan_holds_the_single_tests(otukernel, example, tmp_path):
    inputs = example.table, example.sequences
    design = {"metadata": example.metadata, "column": "age", "subject_column": "subject"}
    result, report = otukernel.mmd_scan(*inputs, **design, k_values=[12, 3, 12, 30])
    table = result.view(pd.DataFrame)
    assert list(table["comparison"]) == ["overall", "k=3", "k=12", "k=30"]
    (distances,) = otukernel.beta_string_kernel(*inputs, k=12)
    single = otukernel.mmd_test(distances, **design).result.view(pd.DataFrame)
    figures = ["mmd2", "r2", "p-value"]
    assert list(table.loc[2, figures]) == pytest.approx(list(single.loc[0, figures]))
    least = table["p-value"][1:].min()
    assert least < table["q-value"][1:].min() < 3 * least
    assert table["p-value"][0] == pytest.approx(table["q-value"][1:].min(), rel=0.5)
    assert (report_folder(report, tmp_path) / "mmd-scan.svg").exists()


@pytest.mark.filterwarnings("ignore:.*other strand")
@pytest.mark.parametrize("kernel", ["spectrum", "mismatch", "gappy-pair"])
def test_a_scan_ignores_strands(otukernel, example, kernel):
    mixed = sequences_artifact(half_reversed(read_records(FOLDER / "rep-seqs.fasta.gz")))
    clean, turned = (
        otukernel._mmd_scan_result(
            example.table,
            sequences,
            example.metadata,
            "group",
            kernel=kernel,
            k_values=[4, 6],
        ).result.view(pd.DataFrame)
        for sequences in (example.sequences, mixed)
    )
    pd.testing.assert_frame_equal(clean, turned)


@pytest.mark.filterwarnings("ignore:mismatches=4 was ignored")
@pytest.mark.parametrize(("kernel", "shortest"), [("spectrum", 2), ("mismatch", 6)])
def test_mismatches_shorten_only_the_mismatch_kernels_scan(otukernel, kernel, shortest):
    table = table_artifact(pd.DataFrame(np.eye(4) + 1, list("abcd"), list("wxyz")))
    sequences = sequences_artifact(dict.fromkeys("wxyz", "ACGTACGGTCAA"))
    metadata = metadata_of("abcd", x=list("gghh"))
    (result,) = otukernel._mmd_scan_result(
        table, sequences, metadata, "x", kernel=kernel, mismatches=4
    )
    assert result.view(pd.DataFrame)["k"][1] == shortest


def test_a_scan_reports_shallow_samples(otukernel, example, page):
    depth = int(np.sort(example.table.view(biom.Table).sum("sample"))[3])
    arguments = example.table, example.sequences, example.metadata, "group"
    with pytest.raises(InputError, match="sampling_depth"):
        otukernel._mmd_scan_result(*arguments, transform="clr")
    with pytest.warns(UserWarning, match="3 of 60"):
        (result,) = otukernel._mmd_scan_result(
            *arguments, transform="clr", sampling_depth=depth
        )
    assert len(result.view(Findings).setup.sample_ids) == 57
    assert "3 of 60 samples were dropped for having fewer than" in page(result)


def test_a_scan_names_missing_sequences_and_empty_samples(otukernel):
    frame = pd.DataFrame(np.eye(4) + 1, list("abcd"), list("wxyz"))
    metadata = metadata_of("abcd", x=list("gghh"))
    sequences = sequences_artifact(dict.fromkeys("wxy", "ACGTAC"))
    with pytest.raises(InputError, match="1 of 4: 'z'"):
        otukernel.mmd_scan(table_artifact(frame), sequences, metadata, "x")
    frame.loc["b"] = 0
    with pytest.raises(InputError, match=r"no reads.*'b'"):
        otukernel.mmd_scan(table_artifact(frame[list("wxy")]), sequences, metadata, "x")


def test_body_sites_differ_and_the_palms_do_not(otukernel):
    (distances,) = otukernel.beta_string_kernel(*study("moving-pictures"))
    metadata = Metadata.load(str(data("moving-pictures/metadata.tsv")))
    design = metadata, "body-site", "subject"
    with pytest.warns(UserWarning, match="least p-value that this design allows is 0.5"):
        otukernel.mmd_test(distances, *design)
    (result,) = otukernel.mmd_test(distances, *design, independent_samples=True)
    table = result.view(pd.DataFrame)
    assert list(table["comparison"][table["q-value"] > 0.05]) == ["left palm vs right palm"]
