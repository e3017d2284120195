"""The loops behind the common footing, each against a plain statement of it."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from q2_otukernel.core.sequences.landmarks import (
    END,
    START,
    UNPLACED,
    WORD,
    frames_of,
    numbered_words,
    overhangs,
    reconciled,
)
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.sequences.strays import linked_strands
from q2_otukernel.core.sequences.tails import tail_lengths
from tests.support import as_sequences, mutated, random_dna, reverse_complement


def pieces(rng, gene, count):
    """Return reads of a gene with a substitution each, and where they start and end."""
    starts = rng.integers(len(gene) - 100, size=count)
    spans = np.column_stack([starts, starts + rng.integers(80, 100, count)])
    return [mutated(rng, gene[a:b], 1, indels=False) for a, b in spans], spans


def test_words_are_numbered_as_they_first_appear(rng):
    texts = [
        *pieces(rng, random_dna(rng, 5000), 200)[0],
        "ACGT",
        "GT" * 20 + "N" + "T" * 20,
    ]
    seen, expected = {}, []
    for word in (text[i : i + WORD] for text in texts for i in range(len(text))):
        plain = len(word) == WORD and "N" not in word and word[2:] != word[:-2]
        expected.append(seen.setdefault(word, len(seen)) if plain else -1)
    found = numbered_words(as_sequences(texts))
    assert (found.numbers.tolist(), found.distinct) == (expected, len(seen))


def test_reads_are_placed_where_they_came_from(rng):
    (ours, spans), (others, _) = (pieces(rng, random_dna(rng, 500), 80) for _ in range(2))
    frames, edges = frames_of(numbered_words(as_sequences(ours + others)), np.arange(160))
    assert frames.tolist() == [0] * 80 + [1] * 80
    assert np.array_equal(edges[:80] * [1, -1], spans - spans[0, 0])


def test_reads_that_end_alike_across_an_indel_end_at_one_place(rng):
    gene = random_dna(rng, 200)
    texts = [gene[:150]] * 3 + [gene[:110] + gene[135:150], gene[:125], gene[:150]]
    edges = np.array([[0, -150]] * 3 + [[0, -125]] * 3)
    found = reconciled(edges, np.array([0, 0, 0, 0, 1, 2]), as_sequences(texts))
    assert found.tolist() == [[0, -150]] * 4 + [[0, -125]] * 2
    others = as_sequences([*texts[:3], *[gene[:125]] * 3])
    assert np.array_equal(reconciled(edges, np.zeros(6, int), others), edges)


def plain_overhang(text, marking):
    def words(each):
        return [each[i : i + WORD] for i in range(len(each) - WORD + 1)]

    marks = {word: at for at, word in enumerate(words(marking))}
    hits = [
        (marks[word], at - marks[word])
        for at, word in enumerate(words(text))
        if word in marks
    ]
    if len(hits) < 4:
        return 0, UNPLACED
    nearest = min(hits)[0]
    votes = Counter(beyond for distance, beyond in hits if distance < nearest + 15)
    return votes.most_common(1)[0][0], nearest


def test_overhangs(rng):
    texts, _ = pieces(rng, random_dna(rng, 300), 60)
    words = numbered_words(as_sequences(texts))
    for side, step in (START, 1), (END, -1):
        expected = [plain_overhang(text[::step], texts[0][::step]) for text in texts]
        assert list(zip(*overhangs(words, np.array([0]), side), strict=True)) == expected
        assert 10 < len(set(expected)) < 60


def plain_tail(text):
    def score(letter, size):
        return size - 5 * sum(each != letter for each in text[:size])

    best, size = max((score(x, n), -n) for x in "ACGTN" for n in range(len(text) + 1))
    return -size if best >= 15 else 0


def test_tails(rng):
    def tail():
        return mutated(rng, "ACGTN"[rng.integers(5)] * int(rng.integers(1, 40)), 1, False)

    texts = [tail() + random_dna(rng, 40) + tail() for _ in range(60)]
    expected = [[plain_tail(text), plain_tail(text[::-1])] for text in texts]
    assert tail_lengths(as_sequences(texts)).tolist() == expected
    assert 30 < np.count_nonzero(expected) < 100


def test_a_known_read_keeps_its_own_last_letters(rng):
    text = random_dna(rng, 50) + "CAGG"
    found = tail_lengths(as_sequences([text, text + "G" * 30, "G" * 80]))
    assert found.tolist() == [[0, 0], [0, 30], [0, 0]]


def test_linked_sequences_follow_a_settled_one_or_their_majority(rng):
    gene, other = random_dna(rng, 300), random_dna(rng, 100)
    chain = [gene[i : i + 100] for i in range(0, 201, 50)]
    texts = [*chain, other, other, other, random_dna(rng, 100)]
    turned = np.array([0, 1, 1, 0, 1, 1, 0, 0, 1], bool)
    texts = [
        reverse_complement(t) if turn else t for t, turn in zip(texts, turned, strict=True)
    ]
    calls = linked_strands(as_sequences(texts), np.arange(9) == 0)
    assert calls.tolist() == [1, -1, -1, 1, -1, -1, 1, 1, 0]


def test_each_samples_quantiles(rng):
    matrix, values = rng.random((9, 30)) < 0.3, rng.integers(-50, 50, 30)
    matrix[4] = False
    held = Occurrences.of(sparse.csr_matrix(matrix))
    expected = [sorted(values[row])[row.sum() // 2] if row.any() else 0 for row in matrix]
    assert held.quantiles(values).tolist() == expected


@pytest.mark.parametrize("adapter", ["CTGTCTCTTATACACATCTCC", "AGATCGGAAGAGCACACGTCTGAAC"])
def test_an_adapter_is_a_tail_on_either_strand(rng, adapter):
    texts = [random_dna(rng, size) + adapter for size in range(60, 130)]
    # Across two reads it is none, and a read that is nothing else is left whole.
    texts += [random_dna(rng, 70) + adapter[:9], adapter[9:] + random_dna(rng, 70), adapter]
    expected = np.array([[0, len(adapter)]] * 70 + [[0, 0]] * 3)
    reads = as_sequences(texts)
    assert np.array_equal(tail_lengths(reads), expected)
    assert np.array_equal(tail_lengths(reads.reverse_complemented()), expected[:, ::-1])
