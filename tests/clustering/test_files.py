"""Other programs' files and our own stored formats: clean, untidy and damaged."""

import re

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact
from qiime2.plugin import ValidationError

from q2_otukernel.clustering.inputs import spelled_like
from q2_otukernel.clustering.peer_formats.numbers import Row, read_numbers
from q2_otukernel.clustering.types import OTUNeighborsDirectoryFormat
from q2_otukernel.common.example_data import import_file
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from tests.clustering.support import (
    ASSIGNMENT,
    exported,
    final,
    frame_of,
    imported_pairs,
    listed,
    table_for,
)
from tests.support import data, import_text, sequences_artifact, table_artifact

TABLE, NEIGHBORS = "FeatureTable[Frequency]", "OTUNeighbors"
OTUS = {"NA": "NA", "0111": "NA", "c": "c"}
COUNTS = {"NA": {"S1": 5, "S2": 0}, "c": {"S1": 1, "S2": 12}}
PAIRS = {("0111", "NA"): 0.03, ("NA", "c"): 0.0}
ALL_PAIRS = PAIRS | {("0111", "c"): 0.5}

# Each clean file, by its format: its type, its text and what it holds.
FILES = [
    (
        "MothurListFormat",
        ASSIGNMENT,
        "label\tnumOtus\tOtu1\tOtu2\n0.03\t2\tNA,0111\tc\n",
        {"NA": "Otu1", "0111": "Otu1", "c": "Otu2"},
    ),
    ("MothurListFormat", ASSIGNMENT, "unique\t2\tNA\tc\n", {"NA": "Otu1", "c": "Otu2"}),
    (
        "UCClustersFormat",
        ASSIGNMENT,
        "S\t0\t9\t*\t*\t*\t*\t*\tNA\t*\nH\t0\t9\t99\t+\t0\t0\t9M\t0111\tNA\n"
        "S\t1\t9\t*\t*\t*\t*\t*\tc\t*\n"
        "C\t0\t2\t*\t*\t*\t*\t*\tNA\t*\n",
        OTUS,
    ),
    ("SwarmClustersFormat", ASSIGNMENT, "NA_9 0111_1\nc;size=2;\n", OTUS),
    ("SumaclustClustersFormat", ASSIGNMENT, "NA\tNA\t0111\nc\tc\n", OTUS),
    (
        "SumaclustClustersFormat",
        ASSIGNMENT,
        ">NA count=9; cluster=NA;\nacgt\n>0111 cluster=NA; x=1;\nac\n>c cluster=c;\nt\n",
        OTUS,
    ),
    (
        "MothurSharedFormat",
        TABLE,
        "label\tGroup\tnumOtus\tNA\tc\n0.03\tS1\t2\t5\t1\n0.03\tS2\t2\t0\t12\n",
        COUNTS,
    ),
    (
        "MothurCountTableFormat",
        TABLE,
        "Representative_Sequence\ttotal\tS1\tS2\nNA\t5\t5\t0\nc\t13\t1\t12\n",
        COUNTS,
    ),
    (
        "MothurCountTableFormat",
        TABLE,
        "Representative_Sequence\ttotal\nc\t3\n",
        {"c": {"total": 3}},
    ),
    (
        "MothurCompressedCountTableFormat",
        TABLE,
        "#Compressed Format: x\n#1,S1\t2,S2\t\nRepresentative_Sequence\ttotal\tS1\tS2\n"
        "NA\t5\t1,5\nc\t13\t1,1\t2,12\n",
        COUNTS,
    ),
    (
        "MothurColumnDistanceFormat",
        NEIGHBORS,
        "NA 0111 0.03\nc NA 0\nNA c 0\nc c 0\nc 0111 -1\n",
        PAIRS,
    ),
    ("MothurColumnDistanceFormat", NEIGHBORS, "", {}),
    ("MothurPhylipDistanceFormat", NEIGHBORS, "3\nNA\n0111\t0.03\nc\t0\t0.5\n", ALL_PAIRS),
    (
        "MothurPhylipDistanceFormat",
        NEIGHBORS,
        "3\nNA\t0\t0.03\n0\n0111\t0.03\t0\t0.5\nc\t0\t0.5\t0\n",
        ALL_PAIRS,
    ),
]
each_file = pytest.mark.parametrize(
    ("format_", "kind", "text", "held"), FILES, ids=[f[0] for f in FILES]
)


def content(artifact):
    if str(artifact.type) == ASSIGNMENT:
        return artifact.view(pd.Series).to_dict()
    return frame_of(artifact).to_dict() if str(artifact.type) == TABLE else listed(artifact)


def transformer(plugin, format_):
    """Return a function from bytes to an import's result, without making an artifact."""
    source = plugin.formats[format_].format
    record, *_ = (
        record for (start, _), record in plugin.transformers.items() if start is source
    )

    def run(raw):
        file = source()
        file.path.write_bytes(raw)
        return record.transformer(file)

    return run


@each_file
def test_files_as_people_save_them(format_, kind, text, held):
    untidy = "\ufeff\n" + text.replace("\n", "\t\r\n\r\n")
    for variant in (text, untidy, text.replace("\t", "  ").rstrip()):
        assert content(import_text(kind, variant, format_)) == held


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("row", [6, 7])
def test_tables_from_r_and_spreadsheets(row, separator):
    format_, kind, text, held = FILES[row]
    saved = re.sub(r"([A-Za-z]\w*)", r'"\1"', text).replace("12", "12.0") + "\t\t\n"
    saved = "My study\n" + saved.replace("\t", separator)
    assert content(import_text(kind, saved, format_)) == held


@pytest.mark.parametrize(("written", "count"), [("1e+05", 100_000), ("1.2E3", 1200)])
def test_counts_with_an_exponent(written, count):
    text = f"label\tGroup\tnumOtus\tA\n0.03\tS\t1\t{written}\n"
    assert content(import_text(TABLE, text, "MothurSharedFormat")) == {"A": {"S": count}}


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("top", ["", 'My study\n\n"id1" "id2" "Distance"\n'])
def test_pairs_from_r_and_spreadsheets(top, separator):
    saved = (top + '"NA" 0111 0.03\n  \nc NA 0\n').replace(" ", separator)
    assert content(import_text(NEIGHBORS, saved, "MothurColumnDistanceFormat")) == PAIRS


@each_file
def test_damaged_files_import_or_get_a_clear_error(plugin, rng, format_, kind, text, held):
    run, refused = transformer(plugin, format_), 0
    pieces = [b"", b"9" * 30, "²".encode(), *(bytes([b]) for b in b"\t\n,-#0>\xff\0")]
    for _ in range(60):
        start = rng.integers(len(text) + 1)
        stop = start + rng.choice([0, 1, 3, 999])
        try:
            run(
                text[:start].encode()
                + pieces[rng.integers(len(pieces))]
                + text[stop:].encode()
            ).validate()
        except ValidationError as error:
            assert "damaged or was edited" not in str(error)  # noqa: PT017
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("format_", "text", "message"),
    [
        ("MothurListFormat", "0.03\t1\ta\n0.03\t1\ta\n", "'0.03' has two"),
        ("MothurListFormat", "0.01\t2\ta\tb\n0.03\t1\ta\n", "Some lack 'b'"),
        ("MothurListFormat", "0.03\t3\ta\tb\n", "Its number is '3', and it has 2 OTUs"),
        ("MothurListFormat", "0.03\t2\ta\ta,b\n", "Repeated: 'a'"),
        ("MothurSharedFormat", "label\tGroup\tnumOtus\tA\n0.03\tS\t1\t1.5\n", "has '1.5'"),
        ("MothurSharedFormat", "label\tGroup\tnumOtus\tA\tB\n0.03\tS\t2\t1\n", "that many"),
        ("MothurCountTableFormat", "name total\na 2.000\n", "has '2.000'"),
        ("MothurCountTableFormat", "name\ttotal\tS\na\t5\t4\n", "add up to it"),
        ("MothurCountTableFormat", "name\ttotal\tS\na\t5\t2,5\n", "row of 'a'"),
        ("MothurCountTableFormat", "name total S\na 5 5\nTotal 5 5\n", "the last row"),
        ("MothurColumnDistanceFormat", "a b 0.01\nb a 0.02\n", "Two are given"),
        ("MothurColumnDistanceFormat", "a b 0,01\n", "decimal point"),
        ("MothurColumnDistanceFormat", "a b nan\n", "missing for 'a and b'"),
        ("MothurColumnDistanceFormat", "a b 0.01\nc a\n", "One reads 'c a'"),
        ("MothurColumnDistanceFormat", "x y a b 0.01\n", "two ids and a distance"),
        ("MothurPhylipDistanceFormat", "3\na\nb\t0.1\nc\t0.1\n", "row 3 of the matrix"),
        ("UCClustersFormat", ">a\nACGT\n", "ten fields"),
        ("SwarmClustersFormat", "a b\n", "its abundance"),
    ],
)
def test_errors_name_the_cause(plugin, format_, text, message):
    with pytest.raises(ValidationError, match=message):
        transformer(plugin, format_)(text.encode())


@pytest.mark.parametrize("row", [0, 6, 7, 9, 10, 12])
def test_exports_read_back(row):
    format_, kind, text, held = FILES[row]
    written = exported(import_text(kind, text, format_), format_)
    assert content(import_text(kind, written, format_)) == held


def test_an_exported_matrix_calls_absent_pairs_far():
    neighbors = imported_pairs([("a", "c", 0.01), ("c", "b", 1 / 3)])
    rows = exported(neighbors, "MothurPhylipDistanceFormat").splitlines()
    assert [row.split() for row in rows] == [
        ["3"],
        ["a"],
        ["b", "1"],
        ["c", "0.01", str(1 / 3)],
    ]


def test_an_exported_alignment_is_padded_with_dots():
    alignment = sequences_artifact({"a": "--A.C-G--", "b": "A-------T"}, aligned=True)
    assert exported(alignment, "MothurAlignmentFormat") == ">a\n..A-C-G..\n>b\nA-------T\n"


def test_exports_refuse_what_mothur_would_misread():
    with pytest.raises(InputError, match="spaces, where mothur splits them: 'a b'"):
        exported(table_for(["a b"]), "MothurSharedFormat")
    with pytest.raises(InputError, match=r"have no reads.*'b'"):
        exported(table_for(["a", "b"], [1, 0]), "MothurCountTableFormat")
    with pytest.raises(InputError, match="fractions for 'a'"):
        exported(table_for(["a"], [0.5]), "MothurCountTableFormat")


def case(name, kind, format_):
    return import_file(kind, data(f"../cases/otus/{name}"), format_)


def test_a_header_that_is_longer_than_its_rows():
    table = case("long-header.shared", TABLE, "MothurSharedFormat")
    assert content(table) == {"Otu1": {"A": 5, "B": 0}, "Otu2": {"A": 1, "B": 7}}


def test_a_list_of_several_cutoffs(otukernel):
    every = case("three-cutoffs.list", ASSIGNMENT, "MothurListFormat")
    with pytest.raises(InputError, match=r"select-otus.*'unique', '0.03', '0.10'"):
        otukernel.evaluate_clustering(every, imported_pairs([("a", "b", 0.03)]))
    for label, row in (("0.03", "0.03\t2\ta,b\tc"), ("0.1", "0.1\t1\ta,b,c")):
        (picked,) = otukernel.select_otus(every, label)
        assert exported(picked, "MothurListFormat").splitlines()[1] == row
    with pytest.raises(InputError, match=r"among unique, 0.03, 0.10, not '0.05'"):
        otukernel.select_otus(every, "0.05")


def test_a_shared_file_of_several_cutoffs(otukernel):
    text = "label\tGroup\tNum Otus\tOtu1\tOtu2\n0.01\tgut 1\t2\t5\t1\n0.03\tgut 1\t1\t6\n"
    with pytest.raises(ValidationError, match=r"OTUTables.*select-otu-table"):
        import_text(TABLE, text, "MothurSharedFormat")
    every = import_text("OTUTables", text, "MothurSharedFormat")
    assert content(*otukernel.select_otu_table(every, "0.03")) == {"Otu1": {"gut 1": 6}}
    assert content(*otukernel.select_otu_table(every, "0.01"))["Otu2"] == {"gut 1": 1}


def test_spaces_in_a_header_shift_no_label():
    expected = {"a": "Otu1", "b": "Otu1", "c": "Otu2"}
    assert content(case("spaced-header.list", ASSIGNMENT, "MothurListFormat")) == expected
    for header in ("label Number of OTUs Otu1 Otu2", "label\tOTU count\tOtu1\tOtu2"):
        text = f"{header}\n0.03 2 a,b c\n"
        assert content(import_text(ASSIGNMENT, text, "MothurListFormat")) == expected
    text = "name\ttotal\tgut 1\tgut 2\na\t5\t2,5\n"
    held = {"a": {"gut 1": 0, "gut 2": 5}}
    assert content(import_text(TABLE, text, "MothurCountTableFormat")) == held


@pytest.mark.parametrize(
    ("name", "format_"),
    [("swarm.uc", "UCClustersFormat"), ("swarm.list", "MothurListFormat")],
)
def test_swarms_ids_match_a_table(otukernel, name, format_):
    neighbors = imported_pairs([("a", "b", 0.03), ("b", "c", 0.5)])
    (stats,) = otukernel.evaluate_clustering(
        case(name, ASSIGNMENT, format_), neighbors, 0.03
    )
    assert list(final(stats)[["tp", "fp", "fn"]]) == [1, 0, 0]


def test_queries_with_no_hit_are_named():
    text = "H\t0\t9\t99\t+\t0\t0\t9M\ta\tx\nN\t*\t*\t*\t.\t*\t*\t*\td\t*\n"
    with pytest.warns(Warning, match="no hit, and are in no OTU: 'd'"):
        otus = import_text(ASSIGNMENT, text, "UCClustersFormat")
    assert otus.view(pd.Series).to_dict() == {"a": "x"}


def test_ids_that_end_in_a_number_lose_only_their_abundance():
    otus = Assignments(as_ids(["ASV_1_1", "ASV_2", "ASV_1"]), as_ids("xyz"))
    assert list(spelled_like(otus, as_ids(["ASV_1", "ASV_2"])).otus) == list("zxy")
    otus = Assignments(as_ids(["ASV_2_7", "ASV_1_2"]), as_ids("xy"))
    assert list(spelled_like(otus, as_ids(["ASV_1", "ASV_2"])).ids) == ["ASV_1", "ASV_2"]


def test_an_export_claims_no_cutoff_that_it_does_not_know():
    otus = Artifact.import_data(ASSIGNMENT, pd.Series({"a": "x"}))
    for artifact, format_ in (
        (otus, "MothurListFormat"),
        (table_for("a"), "MothurSharedFormat"),
    ):
        assert exported(artifact, format_).splitlines()[1].startswith("userLabel\t")


@pytest.mark.parametrize("sign", "-:/")
def test_no_export_lets_mothur_mix_samples_up(sign):
    def table(*samples):
        return table_artifact(pd.DataFrame({"a": [1, 2]}, samples))

    apart = table(f"gut{sign}1", f"gut{sign}2")
    assert f"gut{sign}2" in exported(apart, "MothurCountTableFormat")
    with pytest.raises(InputError, match=f"Export as MothurCountTableFormat.*'gut{sign}1'"):
        exported(apart, "MothurCompressedCountTableFormat")
    for format_ in ("MothurCountTableFormat", "MothurSharedFormat"):
        with pytest.raises(InputError, match=f"takes for one.*'gut{sign}1', 'gut_1'"):
            exported(table(f"gut{sign}1", "gut_1"), format_)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("owners", [0, 0, 2]),
        ("offsets", [0, 2, 1, 3]),
        ("offsets", [0, 2, 3, 4]),
        ("offsets", [0, 3]),
        ("rows", [1, 2, 3]),
        ("rows", [1, 1, 2]),
        ("rows", [0, 2, 2]),
        ("rows", [[1, 2, 2]]),
        ("codes", [0, 1, 3]),
        ("codes", [0]),
        ("distances", [0.01, np.nan, 0.03]),
    ],
)
def test_a_forged_graph_never_reaches_a_loop(name, values):
    sound = imported_pairs([("a", "b", 0.01), ("a", "c", 0.02), ("b", "c", 0.03)])
    bundle = sound.view(OTUNeighborsDirectoryFormat).read()
    bundle.arrays[name] = np.array(values, bundle.arrays[name].dtype)
    with pytest.raises(ValidationError, match="damaged or was edited"):
        OTUNeighborsDirectoryFormat.write(bundle).read()


def test_rows_of_numbers_are_read_as_python_reads_them(rng):
    words = ["0"] * 30 + ["00", "007", "1", "10", "100", "909", "9" * 15]
    rows = [rng.choice(words, size).tolist() for size in rng.integers(0, 700, 400)]
    numbers, sizes = read_numbers(
        Row("a", rng.choice(["\t", " ", " \t "]).join(row)) for row in rows
    )
    assert sizes.tolist() == list(map(len, rows))
    for found, row in zip(numbers.toarray(), rows, strict=True):
        assert found.tolist() == [*map(int, row), *[0] * (len(found) - len(row))]


@pytest.mark.parametrize(
    "row", ["5 1,2 1,3", "5 0,5", "5 3,5", "5 1,5 2", "5 5", "5 2 2 1"]
)
def test_a_count_table_row_must_fit_its_samples(row):
    text = f"Representative_Sequence total S1 S2\nfine 3 1,0 2,3\nodd {row}\n"
    with pytest.raises(ValidationError, match="row of 'odd'"):
        import_text(TABLE, text, "MothurCountTableFormat")


def crowd(least, usual):
    """Return every pair of 20 features."""
    pairs = [(a, b) for a in range(20) for b in range(a)]
    return imported_pairs([(f"f{a}", f"f{b}", usual if a > 1 else least) for a, b in pairs])


def test_distances_that_were_made_at_a_lower_cutoff_are_refused(otukernel):
    inputs = crowd(0.004, 0.02), table_for(f"f{i}" for i in range(21))
    with pytest.raises(InputError, match=r"^Use a cutoff of 0\.02, or .* 189 pairs"):
        otukernel.cluster_neighbors(*inputs)
    assert final(otukernel.cluster_neighbors(*inputs, cutoff=0.02).stats)["otus"] == 2


@pytest.mark.parametrize(
    ("distances", "features"),
    [((0.004, 0.008), 20), ((1 / 62, 1 / 60), 21)],
    ids=["every pair", "short reads"],
)
def test_distances_that_can_lack_no_pair_are_taken(otukernel, distances, features):
    table = table_for(f"f{i}" for i in range(features))
    stats = otukernel.cluster_neighbors(crowd(*distances), table).stats
    assert final(stats)["otus"] == features - 19


@pytest.mark.parametrize(
    ("name", "damage"),
    [("bounds", lambda x: x + 1), ("bounds", np.flip), ("letters", np.zeros_like)],
)
def test_the_sequences_of_neighbors_are_checked(otukernel, name, damage):
    (neighbors,) = otukernel.find_neighbors(sequences_artifact({"a": "ACGT", "b": "ACGA"}))
    bundle = neighbors.view(OTUNeighborsDirectoryFormat).read()
    bundle.arrays[name] = damage(bundle.arrays[name])
    with pytest.raises(ValidationError, match="sequence"):
        OTUNeighborsDirectoryFormat.write(bundle).read()
