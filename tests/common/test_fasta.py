import gzip

import pytest
from qiime2.plugin import ValidationError

from q2_otukernel.common.fasta import read_fasta
from q2_otukernel.common.inputs import LONGEST_SEQUENCE, sorted_sequences
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.sequences.encoding import Sequences
from tests.support import as_sequences, damaged_copies, import_text

CLEAN = ">0111\nACGTN\n>NA\nTTRGA\n>x;size=12\nGGCCA\n"


def imported(text, kind="Sequence"):
    found = import_text(f"FeatureData[{kind}]", text, "LenientFASTAFormat").view(Sequences)
    return dict(zip(found.ids, found.texts(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.rstrip(),
        pytest.param(gzip.compress(CLEAN.replace("\n", "\r").encode()), id="gzipped"),
        CLEAN.replace(">", " \t>"),
        CLEAN.replace("ACGTN", "ac\ngun").replace("TT", "UU"),
        CLEAN.replace(">NA", "> NA a description").replace("GGCCA", "..GG-CC A."),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(text):
    assert imported(text) == {"0111": b"ACGTN", "NA": b"TTRGA", "x;size=12": b"GGCCA"}


def test_an_indented_header_that_q2_types_takes():
    artifact = import_text("FeatureData[Sequence]", ">a\nACGT\n  >b\nGGCC\n")
    assert artifact.view(Sequences).texts() == [b"ACGT", b"GGCC"]


def test_an_alignment_keeps_its_padding():
    found = imported(">a\n..ac-u.\n>b\nACGTACG\n", "AlignedSequence")
    assert found == {"a": b"..AC-T.", "b": b"ACGTACG"}


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("My reads\n" + CLEAN, "Sequence", "starts with 'My reads'"),
        (CLEAN + ">NA\nAC\n", "Sequence", "Repeated: 'NA'"),
        (CLEAN + ">bad\nACXZ\n", "Sequence", "'X', 'Z' in 'bad'"),
        (CLEAN + ">empty\n", "Sequence", "no sequence: 'empty'"),
        pytest.param(gzip.compress(CLEAN.encode())[:-9], "Sequence", "whole", id="cut"),
        ("\n", "Sequence", "is empty"),
        (CLEAN + ">\nAC\n", "Sequence", "record 4"),
        (CLEAN + ">short\nAC\n", "AlignedSequence", "5 columns, but not 'short'"),
    ],
)
def test_a_bad_file_is_refused_by_name(text, kind, message):
    with pytest.raises((InputError, ValidationError), match=message):
        imported(text, kind)


def test_a_damaged_file_is_read_or_refused(rng, tmp_path):
    refused = 0
    for content in damaged_copies(rng, CLEAN.encode(), 300):
        (tmp_path / "x").write_bytes(content)
        try:
            assert read_fasta(tmp_path / "x").codes.max(initial=0) <= 4
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_a_genome_is_refused():
    with pytest.raises(InputError, match=r"20,000 letters.*'genome'"):
        sorted_sequences(as_sequences({"genome": "A" * (LONGEST_SEQUENCE + 1), "b": "A"}))
