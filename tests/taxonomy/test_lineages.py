import gzip

import numpy as np
import pandas as pd
import pytest
from qiime2.plugin import ValidationError

from q2_otukernel.common.lineages import read_any_layout
from q2_otukernel.core.clustering.assignments import consensus
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.taxonomy.lineages import Lineages, bare, lineage_text, parse_lineage
from tests.support import data, import_text

CLEAN = "Feature ID\tTaxon\nNA\tA;B c;[D]\n0111\tA;E#1\n1e5\tA\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k__A; p__B; c__; o__", ("k__A", "p__B")),
        ("d__A;p__;c__C;", ("d__A", "p__", "c__C")),
        ("D_0__A;D_1__", ("D_0__A",)),
        ("A(100);B(98.5);B_unclassified(98);", ("A", "B")),
        ("A(100);B(80);unclassified;unclassified;", ("A", "B")),
        ("Root [100%]; A [99.1%]; unclassified_A [99.1%]", ("Root", "A")),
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
        "My own reference taxonomy\t\n" + CLEAN.partition("\n")[2],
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


def imported(text):
    return import_text("FeatureData[Taxonomy]", text, "LenientTaxonomyFormat")


@pytest.mark.parametrize(
    "text",
    [
        "#OTU ID\tS1\tConsensus Lineage\nx\t1\tBacteria;P;C\ny\t2\tArchaea\n",
        "x\tBacteria,P,C\ny\tArchaea\n",
        pytest.param(gzip.compress(b"x\tBacteria;P;C\ny\tArchaea\n"), id="gzipped"),
        "x\tBacteria|P|C\ny\tArchaea\n",
        'Feature ID;Taxon\nx;"Bacteria;P;C"\ny;Archaea\n',
        'x;"Bacteria;P;C";0,9\ny;"Archaea;";1\n',
        "id\tkingdom\tphylum\tclass\nx\tBacteria;\tP;\tC\ny\tArchaea;\t\t\n",
        "x,Bacteria;P;C\ny,Archaea\n",
        "x 11 Bacteria(100);P(99);C(80);\ny 2 Archaea(100);\n",
        '"Feature.ID"\t"Taxon"\n"1"\t"x"\t"Bacteria;P;C"\n"7"\t"y"\t"Archaea"\n',
        '"","Kingdom","Phylum","Class"\n"x","Bacteria","P","C"\n"y","Archaea",NA,NA\n',
        '"";"Kingdom";"Phylum";"Class"\n"x";"Bacteria";"P";"C"\n"y";"Archaea";NA;NA\n',
        "ASV;Kingdom;Phylum;Class\nx;Bacteria;P;C\ny;Archaea;;\n",
        '"Kingdom" "Phylum" "Class"\n"x" "Bacteria" "P" "C"\n"y" "Archaea" NA NA\n',
        "\tfeature\tTaxon\n0\tx\tBacteria;P;C\n1\ty\tArchaea\n",
        "Taxon\tReads\tZOTU\nBacteria;P;C\t10\tx\nArchaea\t12\ty\n",
        "Kingdom\tPhylum\tClass\nx\tBacteria\tP\tC\ny\tArchaea\n",
        "tax_id\tclass\tphylum\tsuperkingdom\nx\tC\tP\tBacteria\ny\t\t\tArchaea\n",
        "x\tBacteria\tP\tC\t0.9\ny\tArchaea\t\t\t1\n",
        "accession\tname\tlineage\nx\tG a\tBacteria;P;C\ny\tG b\tArchaea\n",
        "id\ttaxon\tfull_lineage\nx\tC\tBacteria;P;C\ny\tArchaea\tArchaea\n",
        "Feature ID\tTaxon\tBest guess\nx\tBacteria;P;C\tA;B\ny\tArchaea\tA;B\n",
    ],
)
def test_the_layouts_of_other_programs(text):
    assert imported(text).view(pd.Series).to_dict() == {"x": "Bacteria;P;C", "y": "Archaea"}


def test_real_layouts():
    folder = data("../cases/lineages")
    expected = Lineages.of(*read_any_layout(folder / "expected.tsv"))
    for path in folder.glob("*.tsv"):
        found = Lineages.of(*read_any_layout(path))
        assert found.ids.tolist() == expected.ids.tolist(), path
        assert [tuple(map(bare, x)) for x in found.lineages] == expected.lineages, path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\t-\tBacteria\tdomain\t1.0\tP\tphylum\t0.8\tC\tclass\t0.3\n", "Bacteria;P"),
        ("x\td:Bacteria(1.00),p:P(0.80),c:C(0.30)\t+\n", "d__Bacteria;p__P"),
    ],
)
def test_calls_that_their_classifier_doubts_are_cut(text, expected):
    with pytest.warns(UserWarning, match="1 of 1 lineages were cut"):
        assert imported(text).view(pd.Series).tolist() == [expected]


def test_rdps_first_row_is_no_header_whatever_its_domain():
    text = "".join(f"{id_}\t\tChromista\tdomain\t1.0\tP\tphylum\t0.9\n" for id_ in "xy")
    assert imported(text).view(pd.Series).to_dict() == dict.fromkeys("xy", "Chromista;P")


@pytest.mark.parametrize("cut", ["d:Bacteria", "d:Bacteria,p:P"])
def test_sintax_keeps_the_users_own_cutoff(cut):
    text = f"x\td:Bacteria(1.00),p:P(0.85),c:C(0.82)\t+\t{cut}\ny\t\t\t\n"
    expected = [cut.replace(":", "__").replace(",", ";"), "Unassigned"]
    assert imported(text).view(pd.Series).tolist() == expected


def test_a_taxmap_with_copies_of_a_gene_has_the_ids_of_its_fasta():
    text = "primaryAccession\tstart\tstop\tpath\nX\t1\t9\tA;B;\nX\t21\t29\tA;B;\n"
    assert imported(text).view(pd.Series).index.tolist() == ["X.1.9", "X.21.29"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\t1\t2\ny\t3\t4\n", "No column holds"),
        ("x\tBacillus subtilis, partial\n", "No column holds"),
        ("x;k__A; p__B\n", "an id, a tab and a lineage"),
        ("Feature ID\tTaxon\nx\t1301\n", "numbers: '1301'"),
        ("x\tA;B\tA;C\n", "several: 'column 2', 'column 3'"),
        ("what\tthing\nx\tA;B\ny\tA;C\n", "headings or data: 'what', 'thing'"),
        (",hash,Taxon\n1,x,A;B\n2,y,A;C\n", "only counts the rows.*'hash'"),
        ("x\tA;B\ny\nz\tA;B\n", "One reads 'y'"),
        ("id\tphylum\tclass\nx\t12\t13\n", "not numbers such as '12'"),
        ("id\tgenus\tspecies\nx\tG\ta;b\ny\tH\tNA\n", "one name at each rank.*'a;b'"),
        ("Phylum\tClass\nx\tP\tC\tchecked\ny\tP\tD\n", "2 headings.*'x P C checked'"),
        ("x\tA;B\0;C\n", "zero byte"),
        ("x\t\tA\tdomain\t1\tP\tphylum\t1\ny\t\tA\tdomain\tn/a\n", "RDP's output"),
    ],
)
def test_what_holds_no_one_lineage_is_refused(text, message):
    with pytest.raises(ValidationError, match=message):
        imported(text)


def test_an_artifact_is_read_by_its_format():
    text = "Feature ID\tTaxon\tNote\nx\tA;B\ttaxonomy\nid\ttaxonomy\tC;D\n# y\tE\t\n"
    lineages = import_text("FeatureData[Taxonomy]", text).view(Lineages)
    assert lineages.ids.tolist() == ["x", "id", "# y"]
    assert lineages.texts() == ["A;B", "taxonomy", "E"]


@pytest.mark.parametrize(
    "ending",
    [
        *("uncultured", "Uncultured bacterium", "g__UNCULTURED", '"unidentified"', "-"),
        *("Incertae Sedis", "g__incertae_sedis", "Fam_incertae_sedis", "Unknown Family"),
        *("NA", "n/a", "<NA>", "g:nan", "Ambiguous_taxa", "D_5__Ambiguous taxa"),
        *("Fam_X", "Fam_X;Fam_XX_sp.", "g__Fam_X", "Fam_X:plas", "Fam_ge", "Fam bacterium"),
        *("g__norank", "g__norank_f__Fam", "No_Rank_Fam", "#N/A", "No hits", "Fam_uncl"),
        *("Multi-affiliation", "not determined", "Fam inc. sed.", "Fam_uc", "Fam Family"),
        *("Fam_unclassified", "unclassified Fam", "Unassigned", "g__;s__gut_metagenome"),
        *("g__Fam_gen_Incertae_sedis;s__Fam_sp;sh__SH1.10FU", "s__Fam_sp_SH1140878.08FU"),
    ],
)
def test_placeholders_say_unknown(ending):
    assert parse_lineage(f"A;f__Fam;{ending}") == ("A", "f__Fam")
    assert len(parse_lineage(f"A;f__Fam;{ending};Name")) == 4 + ending.count(";")


@pytest.mark.parametrize(
    "ending",
    [
        *("g__Bacillus_X", "Family XI", "Clostridium_XI", "Incertae Sedis XII", "Nana"),
        *("Nostocales Family", "Clade_uc", "G sp. UNK.MGS-1", "Uncinula"),
        *("s__G sp002498885", "G sp. HMT 058", "Acetobacterium", "s__G_a;sh__SH1.10FU"),
    ],
)
def test_names_that_resemble_placeholders_stay(ending):
    assert ";".join(parse_lineage(f"A;{ending}")) == f"A;{ending}"


def test_consensus_takes_no_placeholder_for_a_taxon():
    texts = ["A;Incertae Sedis", "A;B;NA", "A;A_X;C", "A;A_X;D"]
    taxonomy = Lineages.of("abcd", texts)
    agreed, _ = consensus(np.array([0, 1, 2, 2]), taxonomy.lineages, np.ones(4), 0.5)
    assert [lineage_text(each, ";") for each in agreed] == ["A", "A;B", "A"]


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
            lineages = Lineages.of(*read_any_layout(path))
        except InputError:
            refused += 1
        else:
            assert len(lineages.texts()) == len(set(lineages.ids)) > 0
    assert 0 < refused < 300
