import pytest
from qiime2.plugin import ValidationError

from q2_otukernel.common.lineages import read_lineages
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text, parse_lineage
from tests.support import import_text

CLEAN = "Feature ID\tTaxon\nNA\tA;B c;[D]\n0111\tA;E#1\n1e5\tA\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k__A; p__B; c__; o__", ("k__A", "p__B")),
        ("d__A;p__;c__C;", ("d__A", "p__", "c__C")),
        ("D_0__A;D_1__", ("D_0__A",)),
        ("A(100);B(98.5);B_unclassified(98);", ("A", "B")),
        ("A;Clade (12)", ("A", "Clade (12)")),
        ('A;"B";', ("A", '"B"')),
        ("unknown;unknown_unclassified(0);", ()),
        ("Unassigned", ()),
        ("", ()),
    ],
)
def test_parse(text, expected):
    assert parse_lineage(text) == expected


def test_a_prefix_never_ends_in_an_empty_rank():
    assert lineage_text(("d__A", "p__"), "; ") == "d__A"
    assert lineage_text((), ";") == "Unassigned"


def test_view_keeps_ids_and_names_as_typed():
    lineages = import_text("FeatureData[Taxonomy]", CLEAN).view(Lineages)
    assert list(lineages.ids) == ["NA", "0111", "1e5"]
    assert lineages.texts() == ["A;B c;[D]", "A;E#1", "A"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\t\n\n"),
        CLEAN.replace("\t", "  "),
        CLEAN.partition("\n")[2].replace("\n", ";\n"),
        "My reference\n" + CLEAN.replace("Feature ID\tTaxon", "feature id\ttaxonomy"),
        "My own reference taxonomy\n" + CLEAN,
        "# made today\n# by me\t\n" + CLEAN.partition("\n")[2],
        CLEAN.replace("Taxon\n", "Taxon\n#q2:types\tcategorical\n"),
        '"' + CLEAN.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
        "".join("\t".join(row.split("\t")[::-1]) + "\n" for row in CLEAN.splitlines()),
        "OTU\tSize\tTaxonomy\n" + CLEAN.partition("\n")[2].replace("\t", "\t3\t"),
    ],
)
def test_files_as_people_save_them(text):
    artifact = import_text("FeatureData[Taxonomy]", text, "LenientTaxonomyFormat")
    lineages = artifact.view(Lineages)
    assert list(lineages.ids) == ["NA", "0111", "1e5"]
    assert lineages.texts() == ["A;B c;[D]", "A;E#1", "A"]


def test_commas_for_tabs_are_refused():
    with pytest.raises(ValidationError, match="an id, a tab and a lineage"):
        import_text("FeatureData[Taxonomy]", "x,k__A; p__B\n", "LenientTaxonomyFormat")


def test_a_column_for_each_rank_is_refused():
    text = '"Kingdom"\t"Phylum"\t"Class"\n"x"\t"A"\t"B"\tNA\n'
    with pytest.raises(ValidationError, match="column for each: 'Kingdom', 'Phylum'"):
        import_text("FeatureData[Taxonomy]", text, "LenientTaxonomyFormat")


def test_a_repeated_id_is_named():
    with pytest.raises(ValidationError, match="Repeated: '1e5'"):
        import_text("FeatureData[Taxonomy]", CLEAN + "1e5\tB\n", "LenientTaxonomyFormat")


def test_damaged_files_are_read_or_refused(rng, tmp_path):
    path = tmp_path / "taxonomy.tsv"
    refused = 0
    for _ in range(300):
        raw = bytearray(CLEAN.encode()[: rng.integers(1, len(CLEAN) + 1)])
        for position in rng.integers(len(raw), size=3):
            raw[position] = rng.choice(list(b'\t\n\r;" (_\x00\xff'))
        path.write_bytes(raw)
        try:
            lineages = read_lineages(path)
        except InputError:
            refused += 1
        else:
            assert len(lineages.texts()) == len(set(lineages.ids)) > 0
    assert 0 < refused < 300
