"""References as their publishers write them."""

import gzip

import pandas as pd
import pytest
from qiime2 import Artifact
from qiime2.plugin import ValidationError

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.headers import parse_headers
from q2_otukernel.core.taxonomy.lineages import bare, split_ranks, tidied
from tests.support import data

HEADERS = [
    ("X1.1.900 Bacteria;P;G;Homo sapiens (human)", "X1.1.900", "Bacteria;P;G"),
    ("X1.1.900 Bacteria;P;Clade I;uncultured_bacterium", "X1.1.900", "Bacteria;P;Clade I"),
    ("X1.1.900 Bacteria;P;G", "X1.1.900", "Bacteria;P;G"),
    ("X1 Bacteria; P; G; G alba", "X1", "Bacteria;P;G;G alba"),
    ("X1;size=2 Bacteria;P", "X1;size=2", "Bacteria;P"),
    ("X1.Ab\t100\tBacteria;P;G;", "X1.Ab", "Bacteria;P;G"),
    ("G_a|X1|SH1.10FU|refs|k__Fungi;s__G_a", "G_a|X1|SH1.10FU|refs", "k__Fungi;s__G_a"),
    ("X1|k__Fungi;p__P|SH1.10FU", "X1", "k__Fungi;p__P"),
    ("X1;k__Fungi;p__P", "X1", "k__Fungi;p__P"),
    ("X1 sk__Bacteria;k__;p__P", "X1", "sk__Bacteria;k__;p__P"),
    ("X1;Fungi;P", "X1", "Fungi;P"),
    ("R~N-#2 d__Archaea;s__G a [locus_tag=N] [ssu_len=9]", "R~N-#2", "d__Archaea;s__G a"),
    ("X1.1.9_U|18S_rRNA|nucleus||Eukaryota|T|G|G_a", "X1.1.9_U", "Eukaryota;T;G;G_a"),
    (
        "X1.1.9|16S_rRNA|plastid|c 7|Eukaryota:plas|T:plas",
        "X1.1.9",
        "Eukaryota:plas;T:plas",
    ),
    ("X1.1.7.9###root_1;Eukaryota_2759;G a_3", "X1.1.7.9", "Eukaryota_2759;G a_3"),
    ("X1.<1.>9\troot_1;Eukaryota_2759;G a_3", "X1.<1.>9", "Eukaryota_2759;G a_3"),
    (
        "X1\troot_1;cellularroot_cellular_organisms_7;domain_Eukaryota_2;clade_O_3",
        "X1",
        "domain_Eukaryota_2;clade_O_3",
    ),
    ("X1|S1\tRoot;Bacteria;P", "X1|S1", "Bacteria;P"),
    ("X1 G a; T\tRoot;domain__Bacteria;phylum__P", "X1", "domain__Bacteria;phylum__P"),
    (
        "S1 G sp.; 7\tLineage=Root;rootrank;Bacteria;domain;P;phylum;S;subclass;O;order",
        "S1",
        "Bacteria;P;;O",
    ),
    ("X1;size=3;tax=d:Bacteria,p:P,s:G a, b;", "X1", "d__Bacteria;p__P;s__G a, b"),
    ("X1;tax=k:Eukaryota,d:TSAR,p:P", "X1", "k__Eukaryota;d__TSAR;p__P"),
    ("Bacteria;P;Clade I;", "ref1", "Bacteria;P;Clade I"),
    ("Bacteria; P; G", "ref1", "Bacteria;P;G"),
    ("k__Bacteria; p__P; c__", "ref1", "k__Bacteria;p__P"),
]


def parsed(*headers):
    ids, texts, *_ = parse_headers(headers)
    return ids, [tidied(text, ";") for text in texts]


@pytest.mark.parametrize(("header", "id_", "lineage"), HEADERS)
def test_each_publishers_header(header, id_, lineage):
    assert parsed(header) == ([id_], [lineage])


def test_a_rank_that_sintax_skips_stays_empty():
    _, lineages = parsed("a;tax=d:Bacteria,p:P,g:G;", "b;tax=d:Bacteria,g:H;")
    assert lineages == ["d__Bacteria;p__P;g__G", "d__Bacteria;p__;g__H"]


def test_repeated_ids_are_numbered_apart():
    ids, _ = parsed(*(f"{id_} Bacteria;P" for id_ in ("a", "a", "a_2", "a")))
    assert ids == ["a", "a_3", "a_2", "a_4"]


@pytest.mark.parametrize(
    "headers",
    [
        ["a", "b"],
        ["a;size=12;", "b;size=3;"],
        ["X1 Bacillus subtilis", "X2 Bacillus cereus"],
        ["X1 Bacillus subtilis; 16S", "X2 Bacillus subtilis; 16S"],
        ["a Bacteria;P", "b Bacteria;P", "c"],
        ["a Bacteria;P", "b Bacteria;P", "c partial gene"],
        ["Bacteria;P;", "Bacteria;P;", "c"],
    ],
)
def test_headers_without_lineages_are_refused(headers):
    with pytest.raises(InputError, match=f"lineage .*in e.* header.*'{headers[-1]}'"):
        parse_headers(headers)


def imported(path):
    return (
        Artifact.import_data(f"FeatureData[{kind}]", str(path), "LineageFASTAFormat")
        for kind in ("Sequence", "Taxonomy")
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_one_file_gives_sequences_and_taxonomy(pack, tmp_path):
    path = tmp_path / "reference.dat"
    text = "\ufeff>Bacteria;P;\r\nacgu\r\nAI-.G\r\n\r\n>Bacteria;uncultured;\r\nTT\r\n"
    path.write_bytes(pack(text.encode()))
    sequences, taxonomy = imported(path)
    sequences = sequences.view(Sequences)
    assert sequences.texts() == [b"ACGTANG", b"TT"]
    expected = dict(zip(sequences.ids, ["Bacteria;P", "Bacteria;uncultured"], strict=True))
    assert taxonomy.view(pd.Series).to_dict() == expected


def test_what_an_import_changes_is_noted(tmp_path):
    path = tmp_path / "silva.fasta"
    path.write_text(">X1.1.4 Bacteria;P;Homo sapiens\nACGT\n" * 2)
    with pytest.warns(UserWarning, match="dropped|repeat") as caught:
        list(imported(path))
    dropped, renamed = (str(each.message) for each in caught)
    assert "last field" in dropped
    assert "X1.1.4_2" in renamed


@pytest.mark.filterwarnings("ignore:(The last field|.* ids repeat)")
def test_real_references():
    for path in data("../cases/references").iterdir():
        sequences, taxonomy = imported(path)
        names = taxonomy.view(pd.Series)[sequences.view(Sequences).ids]
        genera = [bare(split_ranks(text)[5]) for text in names]
        assert (genera[0], genera[-1]) == ("Streptococcus", "Prevotella"), path
        assert not names.str.contains("sp. 7", regex=False).any()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b">a Bacteria;P\nACGT\n")[:-9], "one whole text file"),
        (b"a\tBacteria;P\n", "starts with"),
        (b"", "starts with"),
        (b">a Bacteria;P\nMELQ\n", "IUPAC"),
    ],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "reference").write_bytes(content)
    with pytest.raises(ValidationError, match=message):
        next(imported(tmp_path / "reference"))
