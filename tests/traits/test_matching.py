import numpy as np
import pytest

from q2_otukernel.core.gp import matching
from tests.support import as_sequences, mutated, random_dna, reverse_complement


def overlap(a, b):
    """Return the longest exact overlap that counts, or 0."""
    lengths = [
        min(len(x), len(y) - start)
        for x, y in ((a, b), (b, a))
        for start in range(len(y))
        if x[: len(y) - start] == y[start : start + len(x)]
    ]
    longest = max(lengths, default=0)
    return longest * (longest >= max(matching.LEAST_OVERLAP, min(len(a), len(b)) / 2))


def plain_match(known, reads, text):
    preferred = sorted(range(len(known)), key=lambda row: -reads[row])
    for strand in (text, reverse_complement(text)):
        if rows := [row for row in preferred if known[row] == strand]:
            return rows[0]
    best = max(preferred, key=lambda row: overlap(known[row], text) * (reads[row] > 0))
    return best if overlap(known[best], text) and reads[best] else -1


@pytest.mark.parametrize("seed", range(4))
def test_matching_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(matching, "_LETTERS_AT_ONCE", 700)
    rng = np.random.default_rng(seed)
    root = random_dna(rng, 220)
    genes = [mutated(rng, root, 2) for _ in range(8)] + [root[:12] + "N" + root[13:]]

    def pieces(count):
        starts, stops = rng.choice([0, 0, 9, 70], count), rng.choice([95, 130, 220], count)
        return [rng.choice(genes)[a:b] for a, b in zip(starts, stops, strict=True)]

    known, reads = pieces(25), rng.integers(0, 5, 25).astype(float)
    new = [*pieces(60), reverse_complement(known[0]), random_dna(rng, 100), "ACGT"]
    found = matching.match(
        as_sequences(known), reads, as_sequences({f"n{i}": x for i, x in enumerate(new)})
    )
    assert found.tolist() == [plain_match(known, reads, text) for text in new]
    assert 10 < np.sum(found >= 0) < len(new)


def test_equal_training_sequences_are_told_apart_by_id():
    known = as_sequences({"a": "ACGTT", "b": "ACGTT"})
    new = as_sequences({"a": "ACGTT", "b": "ACGTT", "c": "ACGTT"})
    assert matching.match(known, np.array([1.0, 9.0]), new).tolist() == [0, 1, 1]
