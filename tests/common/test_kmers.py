import numpy as np
import pytest

from q2_otukernel.core.bits import mix, popcount, trailing_zeros
from q2_otukernel.core.jit import njit
from q2_otukernel.core.sequences import kmers
from tests.support import as_sequences, random_dna, reverse_complement


def plain_word(text):
    if set(text) - set("ACGT"):
        return kmers.NO_WORD
    return int(text.translate(str.maketrans("ACGT", "0123")), 4)


@pytest.mark.parametrize("k", [1, 2, 8, 15, 16, 17, 31])
def test_words_equal_plain_slicing(rng, k):
    for length in [1, k - 1 or 1, k, k + 1, 200]:
        text = "".join(rng.choice(list("ACGTNR"), length, p=[0.245] * 4 + [0.01] * 2))
        codes, out = as_sequences([text]).codes, np.empty(length, np.int64)
        expected = [plain_word(text[i : i + k]) for i in range(length - k + 1)]
        assert out[: kmers.words_at(codes, k, out)].tolist() == expected
        assert out[: kmers.words(codes, k, out)].tolist() == [w for w in expected if w >= 0]


@njit
def steps(word, k):
    bits = np.uint64(word)
    return (
        kmers.reverse_complement(word, k),
        popcount(bits),
        trailing_zeros(bits),
        mix(word),
    )


def test_word_steps_equal_plain_ones(rng):
    for k in range(1, 32):
        text = random_dna(rng, k - 1) + "C"
        word = plain_word(text)
        expected = plain_word(reverse_complement(text)), word.bit_count(), 0
        assert steps(word, k)[:3] == expected
    assert steps(1 << 40, 31)[2] == 40
    # The first output of SplitMix64 from state 0.
    assert steps(0, 1)[2:] == (64, 0xE220A8397B1DCDAF)
