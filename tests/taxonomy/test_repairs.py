"""Letters that are not the gene's count as no difference; those that are, do."""

import numpy as np
import pytest

from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.evidence import Gatherer
from tests.support import as_sequences, mutated, random_dna
from tests.taxonomy.support import plain_edits, reference_of, simulated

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
        evidence = gatherer.evidence(as_sequences([read]), np.zeros((1, 2), int))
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


@pytest.mark.parametrize("gap", [-60, -8, 8, 25, 200])
@pytest.mark.parametrize("tail", ["", ADAPTER])
def test_mates_need_no_ns_between_them(gap, tail, genes, measured):
    gene = genes[0][0]
    first = gene[100:240] + ("A" if gene[240] != "A" else "C") + gene[241:250]
    edits, bases = measured(first + gene[250 + gap : 400 + gap] + tail)
    assert edits == 1
    assert bases == pytest.approx(300 + min(gap, 0), abs=4)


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
