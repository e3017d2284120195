import numpy as np
import pytest

from q2_otukernel.common.inputs import on_one_strand
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.strand import FORWARD, REVERSED, UNCLEAR, strands
from tests.support import (
    as_sequences,
    data,
    half_reversed,
    mutated,
    random_dna,
    read_records,
    reverse_complement,
)


def family(rng, size):
    ancestor = random_dna(rng, 250)
    return [mutated(rng, ancestor, 10) for _ in range(size)]


def test_the_minority_is_turned_and_the_unclear_are_counted(rng):
    clean = [*family(rng, 9), random_dna(rng, 250), "ACGT"]
    mixed = [*map(reverse_complement, clean[:3]), *clean[3:]]
    with pytest.warns(Warning, match="3 of 11 sequences .* 2 gave no clear evidence"):
        assert on_one_strand(as_sequences(mixed)).texts() == as_sequences(clean).texts()


def test_each_of_two_markers_is_put_on_its_own_majority_strand(rng):
    texts = family(rng, 12) + family(rng, 5)
    turned = np.isin(np.arange(17), [0, 3, 12])
    calls = strands(as_sequences(texts).reverse_complemented(turned))
    assert calls.tolist() == np.where(turned, REVERSED, FORWARD).tolist()


def test_unrelated_sequences_and_palindromes_are_left(rng):
    relatives = family(rng, 5)
    palindrome = relatives[0] + reverse_complement(relatives[0])
    strangers = [random_dna(rng, length) for length in [30, 250, 1500] * 30]
    calls = strands(as_sequences([*relatives, palindrome, *strangers]))
    assert calls.tolist() == [FORWARD] * 5 + [UNCLEAR] * 91


def test_a_reference_outvotes_the_majority(example):
    reference = example.sequences.view(Sequences)
    opposite = reference.reverse_complemented()
    assert (strands(opposite) == FORWARD).all()
    assert (strands(opposite, reference) == REVERSED).all()


@pytest.mark.parametrize("name", ["mouse-reads", "mackerel", "pacbio", "ravel", "fatigue"])
def test_real_reads_end_on_one_strand(name):
    records = read_records(data(f"{name}/rep-seqs.fasta.gz"))
    assert (strands(as_sequences(records)) != REVERSED).all()
    mixed = half_reversed(records)
    truth = np.where([mixed[id_] == text for id_, text in records.items()], 1, -1)
    assert abs(strands(as_sequences(mixed)) @ truth) >= 0.999 * len(truth)
