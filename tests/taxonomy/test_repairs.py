"""Letters that are not the gene's count as no difference; those that are, do."""

import numpy as np
import pytest

from q2_otukernel.core.taxonomy.fragments import amplicons
from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.evidence import Gatherer
from q2_otukernel.core.taxonomy.hybrid.primers import PRIMERS, primer_ends
from tests.support import (
    as_sequences,
    data,
    mutated,
    random_dna,
    read_records,
    report_folder,
    reverse_complement,
    sequences_artifact,
)
from tests.taxonomy.support import (
    plain_edits,
    reference_artifacts,
    reference_of,
    simulated,
    table_of,
)

ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC"


@pytest.fixture(scope="module")
def genes():
    """Relatives, and last of all a sequence that resembles none of them."""
    rng = np.random.default_rng(0)
    return [*simulated(rng, length=700), (random_dna(rng, 700), "Life;Other")]


@pytest.fixture(scope="module")
def measured(genes):
    reference = reference_of(genes)
    gatherer = Gatherer.of(reference, 8, np.ones(len(reference.taxa)))

    def edits_and_bases(read):
        evidence = gatherer.evidence_to_classify(as_sequences([read]))
        return evidence.of_read[0, [m.EDITS, m.KNOWN]].tolist()

    return edits_and_bases


@pytest.mark.parametrize("junk", ["G" * 15, "G" * 150, ADAPTER, "CA" * 20])
def test_tails_are_clipped_from_either_end(junk, genes, measured):
    read = genes[0][0][200:450]
    for faulty in (read + junk, junk + read, junk + read + junk):
        edits, bases = measured(faulty)
        # A few of its letters may go on as the gene does.
        assert edits <= 1
        assert 250 <= bases <= 260


@pytest.mark.parametrize("gap", [-60, 41, 200])
@pytest.mark.parametrize("tail", ["", ADAPTER])
def test_mates_need_no_ns_between_them(gap, tail, genes, measured):
    gene = genes[0][0]
    first = gene[100:240] + ("A" if gene[240] != "A" else "C") + gene[241:250]
    edits, bases = measured(first + gene[250 + gap : 400 + gap] + tail)
    assert edits == 1
    assert bases == pytest.approx(300 + min(gap, 0), abs=4)


@pytest.mark.parametrize("gap", [-12, 6, 25, 40])
@pytest.mark.parametrize("tail", ["", ADAPTER])
def test_a_deletion_or_a_duplication_counts_in_full(gap, tail, genes, measured):
    gene = genes[0][0]
    edits, bases = measured(gene[100:250] + gene[250 + gap : 400 + gap] + tail)
    assert edits == abs(gap)
    assert bases == pytest.approx(300, abs=4)


def evidence_on(read, texts):
    reference = reference_of([(text, f"T{i}") for i, text in enumerate(texts)])
    gatherer = Gatherer.of(reference, 8, np.ones(len(texts)))
    return gatherer.evidence_to_classify(as_sequences([read]))


def test_a_whole_gene_is_no_pair_of_mates(rng):
    gene = random_dna(rng, 1500)
    evidence = evidence_on(gene[:700] + gene[800:], [gene])
    assert evidence.mate_gap[0] == 0
    assert (evidence.of_read[0, m.EDITS], evidence.distances[0, 0]) == (100, 1)


def test_a_deletion_that_a_relative_shares_is_no_join(rng):
    gene = random_dna(rng, 600)
    read = gene[100:250] + gene[310:460]
    assert evidence_on(read, [gene]).mate_gap[0] == 60
    relative = mutated(rng, read[:100], 5) + read[100:]
    evidence = evidence_on(read, [gene, relative])
    assert (evidence.mate_gap[0], evidence.taxa[0, 0]) == (0, 1)


def test_most_of_a_read_is_clipped_only_at_a_known_tail(rng):
    gene, foreign = random_dna(rng, 600), random_dna(rng, 100)
    divergent = evidence_on(gene[100:155] + foreign, [gene])
    assert (divergent.clipped[0], divergent.of_read[0, m.KNOWN]) == (0, 155)
    for tail in ("G" * 100, ADAPTER + foreign):
        short_insert = evidence_on(gene[100:155] + tail, [gene])
        assert short_insert.clipped[0] == pytest.approx(len(tail), abs=4)


def test_a_match_far_upstream_is_no_overlap_of_mates(rng):
    gene = random_dna(rng, 1000)
    evidence = evidence_on(gene[700:820] + gene[100:150], [gene])
    assert evidence.mate_gap[0] == 0
    assert evidence.of_read[0, m.KNOWN] == 170


@pytest.mark.parametrize("spacer", ["", "TGACCAT"])
def test_a_read_with_its_primers_has_the_clean_reads_evidence(spacer, genes):
    texts, read = [text for text, _ in genes], genes[0][0][200:450]
    forward, reverse = spacer + "GTGTCAGCAGCCGCGGTAA", "GGACTACGAGGGTTTCTAAT"
    clean = evidence_on(read, texts)
    found = evidence_on(forward + read + reverse_complement(reverse), texts)
    assert found.clipped[0] == len(forward + reverse)
    np.testing.assert_equal(found._replace(clipped=clean.clipped), clean)


def test_a_primers_site_stays_within_a_read_and_in_a_scrap(rng):
    primer, gene = "GTGCCAGCAGCCGCGGTAA", random_dna(rng, 100)
    texts = [gene + primer + gene, primer + gene[:30], "N" * 100, "A"]
    assert not primer_ends(as_sequences(texts)).any()
    assert not primer_ends(as_sequences(["A"])).any()


@pytest.mark.parametrize("name", PRIMERS)
def test_each_primer_has_a_site_in_real_genes(name):
    genes = as_sequences(list(read_records(data("rdp9/seqs.fasta.gz")).values())[::20])
    partner = PRIMERS["926R" if name.endswith("F") else "27F"]
    _, sources = amplicons(genes, PRIMERS[name].encode(), partner.encode(), 0)
    assert len(sources) >= 5


def test_repairs_are_recorded_and_noted(otukernel, genes, tmp_path):
    gene = genes[0][0]
    reads = {
        "clean": gene[100:350],
        "deleted": gene[100:220] + gene[230:360],
        "joined": gene[100:200] + gene[300:400],
        "tailed": gene[100:350] + "G" * 40,
    }
    (classifier,) = otukernel.fit_classifier(*reference_artifacts(genes))
    with pytest.warns(UserWarning, match="1 of 4 sequences were named") as caught:
        (result,) = otukernel.classify(sequences_artifact(reads), classifier)
    table = table_of(result)
    assert table["Identity"].tolist() == ["1.0", "0.96", "1.0", "1.0"]
    assert table["Gap between mates"].tolist() == ["0", "0", "100", "0"]
    assert table["Clipped bases"].astype(int).tolist() == pytest.approx([0, 0, 0, 40], 0.1)
    clipped, joined = (str(each.message) for each in caught)
    assert "tailed" in clipped
    assert "'joined'" in joined
    with pytest.warns(UserWarning, match="1 of 4 sequences were named"):
        (report,) = otukernel.summarize_classification(result)
    page = (report_folder(report, tmp_path) / "index.html").read_text()
    assert "after clipping a primer, an adapter" in page


def test_divergence_stays(genes, measured, rng):
    read = genes[0][0][200:450]
    insertion = read[:120] + random_dna(rng, 9) + read[120:]
    for other in (
        mutated(rng, read, 30),
        read[:190] + mutated(rng, read[190:], 12),
        insertion,
    ):
        least = min(plain_edits(other, text) for text, _ in genes)
        assert measured(other) == [least, len(other)]


def test_a_chimera_keeps_its_end_however_foreign(genes, measured):
    edits, bases = measured(genes[0][0][200:400] + genes[-1][0][400:450])
    assert edits > 15
    assert bases == 250
