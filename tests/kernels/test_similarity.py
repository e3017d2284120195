from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels import mismatch, near_words, samples, spectrum
from q2_otukernel.core.kernels.description import Kernel, paper_grid
from q2_otukernel.core.kernels.samples import by_first_sample, cross_gram, to_distances
from q2_otukernel.core.kernels.similarity import grams, similarities, similarity
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.threads import use_threads
from tests.kernels import plain
from tests.support import as_sequences, data, random_dna, read_records

KERNELS = [
    Kernel("identity"),
    *(Kernel("spectrum", k) for k in (1, 2, 5, 16, 31)),
    *(Kernel("gappy-pair", k, gaps=g) for k, g in ((1, 2), (3, 0), (4, 5), (15, 3))),
    *(Kernel("mismatch", k, m) for k, m in ((2, 1), (4, 0), (4, 3), (6, 2), (15, 1))),
]


def counts(rng, rows, columns):
    values = rng.integers(1, 500, (rows, columns)) * (rng.random((rows, columns)) < 0.3)
    values[:, 0] += 1
    values[-1] = values[0]
    return sparse.csr_matrix(values)


@pytest.fixture(params=[False, True], ids=["comparison", "products"])
def either_route(request, monkeypatch):
    monkeypatch.setattr(mismatch.Kmers, "prefers_products", lambda *_: request.param)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_matrix_equals_the_feature_map(rng, kernel, normalize):
    kernel, texts = replace(kernel, normalize=normalize), plain.family(rng, 35, 70)
    found = similarity(kernel, as_sequences(texts)).matrix()
    np.testing.assert_array_equal(found, plain.matrix(kernel, texts))


@pytest.mark.parametrize(("k", "m"), [(6, 5), (8, 4), (12, 3), (15, 2)])
def test_many_mismatches_equal_the_feature_map(rng, k, m):
    kernel, texts = Kernel("mismatch", k, m, normalize=False), plain.family(rng, 9, k + 3)
    found = similarity(kernel, as_sequences(texts)).matrix()
    np.testing.assert_array_equal(found, plain.matrix(kernel, texts))


def test_the_largest_weights_do_not_overflow():
    sequences = as_sequences(["A" * 20_000, "A" * 15])
    raw = similarity(Kernel("mismatch", 15, 5, normalize=False), sequences).matrix()
    np.testing.assert_array_equal(raw, 853_570 * np.outer([19_986, 1], [19_986, 1]))
    np.testing.assert_allclose(similarity(Kernel("mismatch", 15, 5), sequences).matrix(), 1)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("spectrum-4", Kernel("spectrum", 4)),
        ("spectrum-30", Kernel("spectrum", 30)),
        ("mismatch-7-1", Kernel("mismatch", 7, 1)),
        ("mismatch-8-3", Kernel("mismatch", 8, 3)),
        ("mismatch-9-2", Kernel("mismatch", 9, 2)),
        ("gappy-2-2", Kernel("gappy-pair", 2, gaps=2)),
        ("gappy-10-5", Kernel("gappy-pair", 10, gaps=5)),
    ],
)
def test_matrix_equals_kebabs(name, kernel):
    sequences = as_sequences(read_records(data("kebabs/seqs.fasta")))
    expected = pd.read_csv(data(f"kebabs/{name}.tsv"), sep="\t", index_col=0)
    found = similarity(kernel, sequences).matrix()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("transform", ["relative", "clr"])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_products_equal_those_of_the_matrix(rng, kernel, transform):
    s = similarity(kernel, as_sequences(plain.family(rng, 70, 90)))
    x, y = (Transform(transform)(counts(rng, rows, 70)) for rows in (40, 33))
    matrix, close = s.matrix(), {"rtol": 1e-11, "atol": 1e-11}
    np.testing.assert_allclose(s.times(x.dense().T), matrix @ x.dense().T, **close)
    np.testing.assert_allclose(s.gram(x, y), x.dense() @ matrix @ y.dense().T, **close)
    square, columns = rng.normal(size=(40, 40)), x.dense() @ matrix
    forms = (columns * (square @ columns)).sum(axis=0)
    np.testing.assert_allclose(s.quadratic_forms(x, square), forms, rtol=1e-9, atol=1e-9)
    gram = s.gram(x)
    np.testing.assert_allclose(gram, x.dense() @ matrix @ x.dense().T, **close)
    with use_threads(3):
        np.testing.assert_array_equal(s.gram(x), gram)

    distances = to_distances(gram)
    difference = x.dense()[1] - x.dense()[35]
    assert distances[1, 35] == pytest.approx(np.sqrt(difference @ matrix @ difference))
    np.testing.assert_array_equal(distances, distances.T)
    assert distances[0, -1] == 0
    assert not distances.diagonal().any()


@pytest.mark.parametrize("transform", ["hellinger", "clr"])
@pytest.mark.parametrize("kernel", [KERNELS[i] for i in (0, 3, 8, 14)], ids=str)
def test_new_samples_meet_known_ones_through_their_sequences(
    rng, monkeypatch, kernel, transform
):
    monkeypatch.setattr(samples, "_NEW_SAMPLES_AT_ONCE", 4)
    texts = list(dict.fromkeys(plain.family(rng, 30, 60)))
    new_rows = [1, *range(len(texts) - 1, 12, -1)]
    known, new = counts(rng, 7, 20), counts(rng, 6, len(new_rows))
    frozen = Transform(transform, features=20)
    cross, squares = cross_gram(
        kernel,
        as_sequences(texts[:20]),
        frozen(known),
        as_sequences([texts[row] for row in new_rows]),
        frozen(new),
    )
    together = np.zeros((13, len(texts)))
    together[:7, :20], together[7:, new_rows] = known.toarray(), new.toarray()
    x = frozen(sparse.csr_matrix(together)).dense()
    expected = x @ plain.matrix(kernel, texts) @ x.T
    np.testing.assert_allclose(cross, expected[7:, :7], atol=1e-10)
    np.testing.assert_allclose(squares, expected.diagonal()[7:], atol=1e-10)


def test_known_features_with_one_sequence_stay_apart_under_identity(rng):
    sequences = as_sequences(["ACGT", "ACGT", "GGCC"])
    x = Transform("relative")(counts(rng, 5, 3))
    cross, _ = cross_gram(Kernel("identity"), sequences, x, sequences, x)
    np.testing.assert_allclose(cross, x.dense() @ x.dense().T)


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("kernel", [KERNELS[i] for i in (0, 3, 8, 12, 14)], ids=str)
def test_samples_that_each_bring_new_features_span_many_pages(rng, monkeypatch, kernel):
    monkeypatch.setattr(spectrum, "_PAGE", 16)
    monkeypatch.setattr(mismatch, "_PAGE", 16)
    monkeypatch.setattr(near_words, "_WORDS_AT_ONCE", 100)
    texts = plain.family(rng, 100, 40)
    table = sparse.random(90, 100, 0.02, "csr", random_state=0) + sparse.eye(90, 100) * 0.1
    ordered, sequences = by_first_sample(table, as_sequences(texts))
    x = Transform("none")(ordered)
    assert x.features_of_first(32) < x.features_of_first(64) < 100
    expected = table @ plain.matrix(kernel, texts) @ table.T
    np.testing.assert_allclose(similarity(kernel, sequences).gram(x), expected, atol=1e-12)


@pytest.mark.parametrize(("k", "m"), [(11, 0), (11, 1), (12, 1), (15, 1)])
def test_every_near_word_is_listed_once(rng, monkeypatch, k, m):
    """Two letters crowd the words together, so that a bucket fills several vectors."""
    texts = ["".join(rng.choice(list("AT"), 300, p=[0.8, 0.2])) for _ in range(12)]
    s = similarity(Kernel("mismatch", k, m), as_sequences(texts))
    monkeypatch.setattr(mismatch.Kmers, "prefers_products", lambda *_: True)
    np.testing.assert_allclose(s.times(np.eye(12)), s.matrix(), rtol=1e-12)


def test_lists_that_memory_cannot_hold_are_refused(monkeypatch):
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: 10**6)
    with pytest.raises(InputError, match=r"fewer features.*4,096 words"):
        near_words.NearWords(np.arange(4096))


@pytest.mark.parametrize("k", [6, 11, 15])
def test_one_comparison_serves_every_number_of_mismatches(rng, k):
    sequences = as_sequences(plain.family(rng, 40, 60))
    family = list(similarities([Kernel("mismatch", k, m) for m in range(6)], sequences))
    x = Transform("relative")(counts(rng, 9, 40))
    for s, gram in zip(family, grams(family, x), strict=True):
        np.testing.assert_allclose(gram, x.dense() @ s.matrix() @ x.dense().T, rtol=1e-11)


@pytest.mark.parametrize(("k", "m"), [(11, 5), (15, 5)])
def test_far_words_of_long_sequences_have_their_weights(rng, k, m):
    texts = [random_dna(rng, length) for length in (2047 + k, 2048 + k, 300, k)]
    codes = [np.frombuffer(text.encode(), np.uint8) for text in texts]
    words = [np.lib.stride_tricks.sliding_window_view(each, k) for each in codes]
    weights = np.array(mismatch.weights(k, m))
    expected = [
        [weights[(a[:, None] != b).sum(axis=2)].sum() for b in words] for a in words
    ]
    found = similarity(Kernel("mismatch", k, m, normalize=False), as_sequences(texts))
    np.testing.assert_array_equal(found.matrix(), expected)


def test_a_grid_is_refused_whole_before_any_of_its_kernels(rng, monkeypatch):
    sequences = as_sequences([random_dna(rng, 114)])
    monkeypatch.setattr(mismatch, "MOST_COMPARISONS", 4 * 100**2)
    mismatch.require_feasible([each for each in paper_grid() if each.k != 11], sequences)
    with pytest.raises(InputError, match=r"5\.0e\+04 pairs"):
        mismatch.require_feasible(paper_grid(), sequences)


def test_a_grid_equals_its_kernels_one_by_one(rng):
    sequences, grid = as_sequences(plain.family(rng, 9, 40)), paper_grid()
    assert len(set(grid)) == 159
    grid += grid[::-3]
    for kernel, shared in zip(grid, list(similarities(grid, sequences)), strict=True):
        np.testing.assert_array_equal(
            shared.matrix(), similarity(kernel, sequences).matrix()
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Spectrum", 3), "Choose a kernel"),
        (("spectrum", 32), "k to a whole number from 1 to 31"),
        (("spectrum", 3.0), "whole number"),
        (("mismatch", 16, 1), "from 1 to 15"),
        (("mismatch", 3, 3), "from 0 to 2 for the mismatch kernel with k=3"),
        (("gappy-pair", 3, 0, 31), "gaps"),
    ],
)
def test_an_impossible_kernel_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Kernel(*arguments)
