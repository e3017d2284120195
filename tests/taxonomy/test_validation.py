import re

import numpy as np
import pandas as pd
import pytest

from q2_otukernel.common.example_data import import_file
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.taxonomy.fragments import amplicons, windows
from tests.support import (
    as_sequences,
    data,
    mutated,
    random_dna,
    report_folder,
    reverse_complement,
)
from tests.taxonomy.support import reference_artifacts, simulated

V4 = {"forward_primer": "GTGYCAGCMGCCGCGGTAA", "reverse_primer": "GGACTACNVGGGTWTCTAAT"}
TALLIES = ["known", "right", "wrong", "unnamed", "novel", "over_classified"]


@pytest.fixture
def scores_of(otukernel):
    def run(reference, **parameters):
        (part,) = otukernel._cross_validate_classifiers_part(*reference, **parameters)
        return otukernel._collate_classifier_folds([part]).scores.view(pd.DataFrame)

    return run


def test_windows_span_the_sequence(rng):
    texts = [random_dna(rng, 140), random_dna(rng, 50)]
    reads, sources = windows(as_sequences(texts), 50)
    assert sources.tolist() == [0] * 10 + [1]
    expected = [texts[0][start : start + 50] for start in range(0, 91, 10)] + texts[1:]
    assert [text.decode() for text in reads.texts()] == expected


@pytest.mark.parametrize("turn", [str, reverse_complement])
def test_amplicons_are_what_a_pattern_finds(turn, strains):
    texts = [text for text, _ in strains.values()]
    pattern = "GTG[CT]CAGC[AC]GCCGCGGTAA(.+?)ATTAGA[AT]ACCC[CGT][ACGT]GTAGTCC"
    expected = [turn(found[1]) for text in texts if (found := re.search(pattern, text))]
    primers = [primer.encode() for primer in V4.values()]
    reads, _ = amplicons(as_sequences(list(map(turn, texts))), *primers, 0)
    assert len(expected) > 300
    assert [text.decode() for text in reads.texts()] == expected


def test_primers_may_mismatch():
    sequences = as_sequences(["TTACGAACGTTTCCCCGGATTACATT"])
    found = [amplicons(sequences, b"ACGTACGT", b"TGTAATCC", n)[0].texts() for n in (0, 1)]
    assert found == [[], [b"TTCCCC"]]


def test_tallies_of_a_reference_with_one_mislabelled_sequence(scores_of, rng):
    pairs = simulated(rng)  # three each of genera with one, two and four sequences
    pairs.append((mutated(rng, pairs[3][0], 3), "Life;F1;G1.2"))
    scores = scores_of(reference_artifacts(pairs), methods=["multinomial"]).set_index(
        "rank"
    )
    assert list(scores.index) == ["level 1", "level 2", "level 3", "lowest"]
    assert scores.loc["level 1", TALLIES].tolist() == [22, 22, 0, 0, 0, 0]
    assert scores.loc["lowest", TALLIES].tolist() == [19, 18, 1, 0, 3, 3]
    assert scores.loc["lowest", "error"] == 1 / 19


def test_vague_names_are_not_scored(scores_of, rng):
    pairs = simulated(rng, members=(3,))
    pairs = [(text, f"{name};uncultured" if "F0" in name else name) for text, name in pairs]
    scores = scores_of(reference_artifacts(pairs), methods=["nn"]).set_index("rank")
    assert scores["known"].tolist() == [27, 27, 27, 27]


def test_sequences_without_the_primers_are_counted(otukernel, rng, tmp_path):
    pairs = simulated(rng)
    pairs[:5] = [(f"ACGTACGTAC{text}GGGGTTTTGG", name) for text, name in pairs[:5]]
    primers = {"forward_primer": "ACGTACGTAC", "reverse_primer": "CCAAAACCCC"}
    with pytest.warns(UserWarning, match="16 of 21 reference sequences lack a primer"):
        scores, report = otukernel.cross_validate_classifiers(
            *reference_artifacts(pairs), methods=["rdp"], **primers
        )
    assert scores.view(pd.DataFrame).attrs["untested"] == 16
    assert "no primer site" in (report_folder(report, tmp_path) / "index.html").read_text()


def test_leaving_taxa_out_makes_every_read_novel(otukernel, rng, tmp_path):
    pairs = [
        (t, "d__{};f__{};g__{}".format(*n.split(";"))) for t, n in simulated(rng, genera=4)
    ]
    scores, report = otukernel.cross_validate_classifiers(
        *reference_artifacts(pairs), methods=["hybrid"], leave_out="taxa", folds=4
    )
    table = scores.view(pd.DataFrame).set_index("rank")
    assert table.loc["family", "right"] > 0.8 * len(pairs)
    assert table.loc["genus", ["known", "novel"]].tolist() == [0, len(pairs)]
    assert table.loc["genus", "over_classified"] < 0.2 * len(pairs)
    assert "over-classified" in (report_folder(report, tmp_path) / "index.html").read_text()


def test_partitions_give_the_whole(otukernel, scores_of, rng, tmp_path):
    reference = reference_artifacts(simulated(rng))
    job = {
        "methods": ["nn", "rdp"],
        "word_lengths": [6, 3],
        "folds": 2,
        "fragment_length": 60,
    }
    scores, report = otukernel.cross_validate_classifiers(
        *reference, **job, num_partitions=5
    )
    whole = scores_of(reference, **job, threads=2)
    pd.testing.assert_frame_equal(scores.view(pd.DataFrame), whole)
    assert len(whole) == 2 * 2 * 4
    assert (whole["known"] + whole["novel"] == 210).all()
    assert (report_folder(report, tmp_path) / "classifiers-errors.svg").exists()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"forward_primer": "ACGT"}, "both primers, or neither"),
        (V4 | {"fragment_length": 100}, "not both"),
        (V4 | {"forward_primer": "515F"}, "IUPAC"),
        (V4, "no sequence has both"),
        ({"leave_out": "taxa"}, "two or more taxa"),
    ],
)
def test_refusals(parameters, message, scores_of, rng):
    reference = reference_artifacts([(random_dna(rng, 200), "A;B")] * 2)
    with pytest.raises(InputError, match=message):
        scores_of(reference, **parameters)


def test_the_errors_of_an_independent_implementation_on_rdp9(scores_of):
    reference = (
        import_file("FeatureData[Sequence]", data("rdp9/seqs.fasta.gz")),
        import_file("FeatureData[Taxonomy]", data("rdp9/taxonomy.tsv.gz")),
    )
    with pytest.warns(UserWarning, match="lack a primer"):
        scores = scores_of(reference, methods=["rdp", "multinomial"], **V4)
    lowest = scores[scores["rank"] == "lowest"]
    assert lowest["known"].between(8200, 8240).all()
    np.testing.assert_allclose(lowest["error"], [0.1114, 0.1055], atol=0.003)
