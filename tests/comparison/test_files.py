"""Distance matrices, trees and stored results, as saved and as damaged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from q2_types.distance_matrix import LSMatFormat
from qiime2.plugin import ValidationError
from qiime2.plugin.util import transform
from skbio import TreeNode

from q2_otukernel.common import matrices as distance_reader
from q2_otukernel.common.bundle import Bundle
from q2_otukernel.comparison.actions import mmd_test
from q2_otukernel.comparison.types import KernelTestResultDirectoryFormat
from q2_otukernel.core.decimals import read_decimals
from q2_otukernel.core.design.distances import MOST_SAMPLES, Distances
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.simulation.newick import parse_newick
from q2_otukernel.simulation.types import SimulatedLabelsDirectoryFormat
from tests.comparison.support import distances_of
from tests.support import damaged_copies, metadata_of

TEXT = "\t0111\tNA\tc d\n0111\t0.0\t0.25\t3\nNA\t0.25\t0.0\t1e-05\nc d\t3\t1e-05\t0.0\n"
MATRIX = [[0, 0.25, 3], [0.25, 0, 1e-5], [3, 1e-5, 0]]


@pytest.fixture(params=["numpy", "compiled"])
def read(request, monkeypatch, tmp_path):
    if request.param == "compiled":
        monkeypatch.setattr(distance_reader, "_MANY_SAMPLES", 0)

    def distances(content):
        path = tmp_path / "distances.tsv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return distance_reader.read_distances(LSMatFormat(str(path), "r"))

    return distances


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        "# Bray-Curtis\n\n" + TEXT.replace("\n", "\t\t\n\n"),
        TEXT.replace("\t3", "\t +3.").replace("e-05", "E-5").rstrip(),
    ],
)
def test_a_matrix_reads_as_people_save_it(read, text):
    distances = read(text)
    assert list(distances.ids) == ["0111", "NA", "c d"]
    assert distances.matrix == pytest.approx(np.array(MATRIX), rel=1e-15)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.25", "nan", "missing.*'0111', 'NA'"),
        ("\t3", "\t-3", "negative.*'0111', 'c d'"),
        ("0.25", "0,25", "decimal point.*'0111'"),
        ("\t0.0", "\t1.0", "not similarities"),
        ("\t3\n", "\t4\n", "symmetric.*'0111', 'c d'"),
        ("\t3\n", "\n", "Row '0111' has 2"),
        ("\nNA", "\nN", "Row 2 should be 'NA'"),
        ("c d", "NA", "Repeated: 'NA'"),
        ("0.0\n", "0.0\nmore\t1\n", "none for 'more'"),
    ],
)
def test_a_bad_matrix_is_refused(read, old, new, words):
    with pytest.raises(InputError, match=words):
        read(TEXT.replace(old, new))


def test_too_many_samples_are_refused_at_the_header(read):
    with pytest.raises(InputError, match="at most 50,000 samples"):
        read("".join(f"\t{i}" for i in range(MOST_SAMPLES + 1)) + "\n")


def test_a_matrix_that_cannot_fit_is_refused(read, monkeypatch):
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: 10**9)
    with pytest.raises(InputError, match=r"need about 4\.40 GB"):
        read("".join(f"\t{i}" for i in range(10_000)) + "\n")


def test_a_damaged_matrix_is_refused_or_unchanged(read, rng):
    refused = 0
    for copy in damaged_copies(rng, TEXT.encode(), 300):
        try:
            assert read(copy).matrix == pytest.approx(np.array(MATRIX), abs=1e-5)
        except InputError:
            refused += 1
    assert refused > 200


def decimals(text, count):
    values = np.empty(count)
    return values if read_decimals(np.frombuffer(text, np.uint8), values) else None


def test_decimals_equal_float(rng):
    numbers = (rng.random(3000) * 10.0 ** rng.integers(-60, 17, 3000)).tolist()
    for style in ("{!r}", "{:.25e}", "{:.80f}"):
        cells = [style.format(number) for number in numbers]
        values = decimals(("\t".join(cells) + "\t").encode(), len(cells))
        np.testing.assert_allclose(values, np.array(cells, float), rtol=1e-15)


def test_damaged_decimals_are_declined_or_equal_float(rng):
    accepted = 0
    for text in damaged_copies(rng, b"0.5\t12\t3e-07\t1.25e+100\t", 3000):
        if (values := decimals(text, 4)) is not None:
            accepted += 1
            np.testing.assert_allclose(values, list(map(float, text.split(b"\t")[:-1])))
    assert 0 < accepted < 1500


NEWICK = "((0111:1,'it''s (b)':2.5e-1)0.98:3,(NA:1,x_1:2,:7):-1)root:9;"


@pytest.mark.parametrize(
    "text",
    [
        NEWICK,
        NEWICK.replace(":", "[&a=[1, [it's]];]:"),
        "[&R] " + NEWICK.replace(":", "[a, b] : ").replace(",(", ",\r\n\t(") + "\n\n",
    ],
)
def test_a_tree_reads_as_people_save_it(text):
    tips = parse_newick(text).tips(as_ids(["x_1", "NA", "it's (b)", "0111"]))
    assert tips.features.tolist() == [3, 2, 1, 0]
    assert tips.depths.tolist() == [4, 3.25, 1, 2]
    assert tips.forks.tolist() == [0, 3, 0, 0]


def test_spaces_and_underscores_in_tips_match_but_an_exact_name_wins():
    tree = parse_newick("(a_b:1,'c d':2,'e f':3,e_f:4,'g h':5,g_h:6);")
    tips = tree.tips(as_ids(["a b", "c_d", "e f", "e_f", "g_h"]))
    assert tips.features.tolist() == [0, 1, 2, 3, 4]
    assert tips.depths.tolist() == [1, 2, 3, 4, 6]


def test_a_damaged_tree_is_refused_or_read_as_scikit_bio_reads_it(rng):
    accepted = 0
    for copy in damaged_copies(rng, b"((a:1,b:2.5e-1)0.9:3,(c:1,d:2,:7):1);", 600):
        text = copy.decode("latin-1")
        try:
            tree = parse_newick(text)
        except InputError:
            continue
        accepted += 1
        nodes = list(TreeNode.read([text], "newick", verify=False).preorder())
        assert tree.names == [node.name or "" for node in nodes]
        assert tree.lengths.tolist() == [node.length or 0 for node in nodes]
    assert 50 < accepted < 400


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: replace(f, coordinates=f.coordinates[:, 1:]),
        lambda f: replace(f, coordinates=f.coordinates * np.nan),
        lambda f: replace(f, null=f.null[1:]),
        lambda f: replace(f, strongest=1),
        lambda f: replace(f, distances=f.distances[1:]),
        lambda f: replace(f, table=f.table[:0]),
        lambda f: replace(f, table=f.table.drop(columns="r2")),
        lambda f: replace(f, table=f.table.assign(**{"p-value": 0.0})),
        lambda f: replace(f, table=f.table.assign(scheme="other")),
        lambda f: replace(f, setup=replace(f.setup, values=[None] * 6)),
        lambda f: replace(f, setup=replace(f.setup, scanned="a scan")),
    ],
)
def test_an_inconsistent_result_is_refused(rng, damage):
    distances = Distances(as_ids("abcdef"), distances_of(rng.normal(size=(6, 2))))
    findings = mmd_test(distances, metadata_of("abcdef", x=list("gggHHH")), "x")

    def reopened(data):
        stored = transform(
            data, from_type=Findings, to_type=KernelTestResultDirectoryFormat
        )
        return transform(stored, to_type=Findings)

    assert reopened(findings).setup == findings.setup
    with pytest.raises(ValidationError, match="damaged"):
        reopened(damage(findings))


def test_labels_need_a_group_or_trait():
    table = pd.DataFrame({"other": [1.0]}, pd.Index(["a"], name="id"))
    with pytest.raises(ValidationError, match="neither groups nor a trait"):
        SimulatedLabelsDirectoryFormat.write(Bundle(table=table)).read()
