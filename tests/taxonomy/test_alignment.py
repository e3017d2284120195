from itertools import compress

import numpy as np
import pytest

from q2_otukernel.core.jit import njit
from q2_otukernel.core.taxonomy.alignment import Target, Workspace, align
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.reference import SortedSequences
from tests.support import as_sequences, mutated, random_dna
from tests.taxonomy.support import plain_edits, reference_of, texts_of

compiled_align = njit(align.py_func)


def aligned(read, texts):
    reference = reference_of([(text, f"T{i:02}") for i, text in enumerate(texts)])
    reads = as_sequences([read])
    work = Workspace.of(reads, reference)
    compiled_align(reads.codes, Target.of(reference), np.arange(len(texts)), work)
    return work


@pytest.mark.parametrize(
    ("length", "count"), [(63, 1), (64, 16), (65, 17), (250, 64), (512, 5)]
)
def test_edits_are_the_fewest(length, count, rng):
    gene = random_dna(rng, length + 200)
    texts = [mutated(rng, gene, rng.integers(len(gene) // 16)) for _ in range(count)]
    texts[0] = texts[0][:120] + "N" + texts[0][121:]
    read = gene[100:130] + "N" + gene[131 : 100 + length]
    work = aligned(read, texts)
    assert work.edits[:count].tolist() == [plain_edits(read, text) for text in texts]


def test_a_long_read_follows_a_long_insertion(rng):
    gene = random_dna(rng, 1500)
    work = aligned(gene, [gene[:1000] + random_dna(rng, 300) + gene[1000:]])
    assert (work.edits[0], work.known[0]) == (0, 1500)


def test_mates_are_placed_apart(rng):
    gene = random_dna(rng, 900)
    work = aligned(gene[50:200] + "N" * 10 + gene[600:750], [gene])
    assert (work.edits[0], work.known[0]) == (0, 300)


def test_overhangs_are_unknown_not_different(rng):
    gene = random_dna(rng, 1400)
    work = aligned(gene, [gene[500:750], gene[:1300]])
    assert work.edits[:2].tolist() == [0, 0]
    assert work.known[:2].tolist() == work.match[:2].tolist() == [250, 1300]


def test_a_part_of_sorted_sequences_is_the_reference_of_that_part(rng):
    texts = [random_dna(rng, 30) + "N" for _ in range(12)]
    pairs = [(texts[rng.integers(12)], f"A;{rng.integers(9)}") for _ in range(40)]
    sequences, kept = as_sequences([text for text, _ in pairs]), rng.random(40) < 0.4
    whole = SortedSequences(sequences, Lineages.of(sequences.ids, [n for _, n in pairs]))
    part, alone = whole.reference(kept), reference_of(list(compress(pairs, kept)))
    names = [";".join(part.taxa[taxon]) for taxon in part.taxon_of]
    expected = sorted((name, text) for text, name in compress(pairs, kept))
    assert list(zip(names, texts_of(part), strict=True)) == expected
    assert part.ceilings.tolist() == alone.ceilings.tolist()


@pytest.mark.parametrize("length", [1, 3, 4, 5, 33])
def test_packing_keeps_every_base(length, rng):
    texts = [random_dna(rng, length), "NAC" + random_dna(rng, length) + "N"]
    assert texts_of(reference_of(list(zip(texts, "AB", strict=True)))) == texts
