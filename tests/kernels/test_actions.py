import tracemalloc

import biom
import numpy as np
import pandas as pd
import pytest
from q2_types.distance_matrix import LSMatFormat
from qiime2 import Artifact
from scipy import sparse
from skbio import DistanceMatrix

from q2_otukernel.common import kernel_inputs
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels import mismatch
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import gram_bytes
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.transforms import TRANSFORMS, Transform
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.kernels import actions as kernels
from tests.kernels import plain
from tests.support import (
    data,
    half_reversed,
    import_text,
    mutated,
    random_dna,
    read_records,
    sequences_artifact,
    study,
    table_artifact,
)

ODD_IDS = ["0111", "1e5", "NA", "a;size=12", "ACGTACGT", "=1+1"]
CHOICES = [
    ({}, Kernel("spectrum", 30)),
    ({"k": 3, "normalize": False}, Kernel("spectrum", 3, normalize=False)),
    ({"kernel": "mismatch"}, Kernel("mismatch", 7, 1)),
    ({"kernel": "mismatch", "k": 5, "mismatches": 2}, Kernel("mismatch", 5, 2)),
    ({"kernel": "gappy-pair", "k": 4, "gaps": 3}, Kernel("gappy-pair", 4, gaps=3)),
]


@pytest.fixture
def records(rng):
    root = random_dna(rng, 120)
    texts = [mutated(rng, root, edits) for edits in range(9)]
    texts += ["ACG", root[:50] + "N" * 10 + root[60:], root[:70] + "RY" + root[72:]]
    return dict(zip([*ODD_IDS, *"uvwxyz"], texts, strict=True))


@pytest.fixture
def counts(rng, records):
    values = rng.integers(1, 200, (6, 12)) * (rng.random((6, 12)) < 0.7)
    values[5] = values[0]
    return pd.DataFrame(values, ODD_IDS, list(records))


@pytest.fixture
def beta(otukernel, counts, records):
    def run(table=counts, sequences=records, **options):
        inputs = table_artifact(table), sequences_artifact(sequences)
        (result,) = otukernel.beta_string_kernel(*inputs, **options)
        return result.view(DistanceMatrix).to_data_frame()

    return run


def plain_distances(kernel, records, profiles):
    s = plain.matrix(kernel, [records[id_] for id_ in profiles.columns])
    x = profiles.sort_index().to_numpy(float)
    return np.sqrt([[(a - b) @ s @ (a - b) for b in x] for a in x])


@pytest.mark.parametrize(("options", "kernel"), CHOICES, ids=str)
def test_each_kernel_through_both_actions(
    otukernel, beta, records, counts, options, kernel
):
    (result,) = otukernel.string_kernel(sequences_artifact(records), **options)
    result.validate()
    found, ids = result.view(pd.DataFrame), sorted(records)
    assert list(found.index) == list(found.columns) == ids
    np.testing.assert_array_equal(found, plain.matrix(kernel, [records[i] for i in ids]))
    text = result.view(LSMatFormat)
    exported = pd.read_csv(str(text), sep="\t", index_col=0)
    np.testing.assert_allclose(exported, found, rtol=1e-14)

    distances = beta(**options)
    assert list(distances.index) == sorted(ODD_IDS)
    shares = counts.div(counts.sum(axis=1), axis=0)
    np.testing.assert_allclose(distances, plain_distances(kernel, records, shares), 1e-10)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_each_transform(beta, records, counts, transform):
    shares, logs = counts.div(counts.sum(axis=1), axis=0), np.log1p(counts)
    profiles = {
        "none": counts,
        "relative": shares,
        "hellinger": np.sqrt(shares),
        "log1p": logs,
        "clr": logs.sub(logs.mean(axis=1), axis=0),
        "presence": counts > 0,
    }[transform]
    for options, kernel in (CHOICES[0], ({"kernel": "identity"}, Kernel("identity"))):
        found = beta(transform=transform, sampling_depth=0, **options)
        np.testing.assert_allclose(found, plain_distances(kernel, records, profiles), 1e-10)


@pytest.mark.parametrize("transform", ["log1p", "clr", "presence"])
def test_a_depth_sensitive_transform_needs_a_depth(beta, transform):
    with pytest.raises(InputError, match=r"Set sampling_depth.*Samples have \d"):
        beta(transform=transform)


def test_rarefying_drops_shallow_samples_and_follows_the_seed(beta, counts):
    counts.loc["NA"] = 0
    with pytest.warns(UserWarning, match="1 of 6 samples were dropped.*'NA'"):
        first, again, other = (
            beta(transform="clr", sampling_depth=100, seed=seed) for seed in (1, 1, 2)
        )
    assert "NA" not in first.index
    assert first.equals(again)
    assert not first.equals(other)
    assert first.loc["0111", "=1+1"] == 0
    with pytest.raises(InputError, match="Lower sampling_depth from 100,000"):
        beta(sampling_depth=100_000)


def test_only_whole_reads_are_rarefied(beta, counts):
    with pytest.raises(InputError, match="fractions for '0111'"):
        beta(counts.astype(float).assign(**{"0111": 0.5}), sampling_depth=10)


def test_order_threads_and_extra_sequences_change_nothing(beta, counts, records):
    shuffled = {"extra": "ACGT" * 30, **dict(reversed(records.items()))}
    options = {"transform": "log1p", "sampling_depth": 100}
    assert beta(counts.iloc[::-1, ::-1], shuffled, threads=3, **options).equals(
        beta(**options)
    )


def test_mixed_strands_give_the_clean_result(otukernel):
    table, clean = study("moving-pictures")
    mixed = half_reversed(read_records(data("moving-pictures/rep-seqs.fasta.gz")))
    with pytest.warns(UserWarning, match="other strand"):
        (found,) = otukernel.beta_string_kernel(table, sequences_artifact(mixed))
    (expected,) = otukernel.beta_string_kernel(table, clean)
    np.testing.assert_allclose(
        found.view(DistanceMatrix).data, expected.view(DistanceMatrix).data, atol=1e-4
    )


def test_lower_case_and_u_are_read(otukernel, records):
    text = "".join(f">{i}\r\n{s.replace('T', 'U').lower()}\r\n" for i, s in records.items())
    found, expected = (
        otukernel.string_kernel(each).similarity.view(pd.DataFrame)
        for each in (
            import_text("FeatureData[Sequence]", text, "LenientFASTAFormat"),
            sequences_artifact(records),
        )
    )
    assert found.equals(expected)


def test_pcoa_has_no_negative_eigenvalue(otukernel):
    (result,) = otukernel.beta_string_kernel(*study("ravel"))
    squares = result.view(DistanceMatrix).data ** 2
    centre = np.eye(len(squares)) - 1 / len(squares)
    eigenvalues = np.linalg.eigvalsh(-centre @ squares @ centre / 2)
    assert eigenvalues[0] > -1e-12 * eigenvalues[-1]


def test_one_sample_and_one_sequence(otukernel, beta, counts):
    assert beta(counts.iloc[:1]).to_numpy().tolist() == [[0]]
    assert not beta(counts[["u"]] + 1).to_numpy().any()
    (result,) = otukernel.string_kernel(sequences_artifact({"a": "ACGT"}))
    assert result.view(pd.DataFrame).to_numpy().tolist() == [[1]]


def test_unusable_tables_are_named(otukernel, beta, counts, records):
    with pytest.raises(InputError, match=r"Missing for 11 of 12: '0111'.* and 6 more"):
        beta(sequences={"u": "ACGT"})
    counts.loc["1e5"] = 0
    with pytest.raises(InputError, match=r"no reads.*'1e5'"):
        beta()
    empty = Artifact.import_data("FeatureTable[Frequency]", biom.Table([], [], []))
    with pytest.raises(InputError, match="0 samples"):
        otukernel.beta_string_kernel(empty, sequences_artifact(records))


def test_a_parameter_of_another_kernel_is_pointed_out(beta):
    with pytest.warns(UserWarning, match="mismatches=2 was ignored"):
        assert beta(mismatches=2).equals(beta())


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (kernel_inputs, "MOST_SAMPLES", "at most 5 samples, not 6"),
        (kernel_inputs, "MOST_LETTERS", "at most 5 bases"),
        (mismatch, "MOST_COMPARISONS", "pairs of k-mers"),
    ],
)
def test_distances_are_refused_past_a_limit(beta, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match=message):
        beta(kernel="mismatch", k=12)


def test_too_large_a_matrix_is_refused(otukernel):
    records = {f"s{i}": "ACGT" for i in range(kernels.MOST_FEATURES + 1)}
    with pytest.raises(InputError, match=r"use beta-string-kernel.* 7 GB"):
        otukernel.string_kernel(sequences_artifact(records))


@pytest.mark.parametrize("transform", ["none", "hellinger"])
def test_uneven_depths_are_pointed_out(beta, counts, transform):
    counts.loc["NA"] *= 10
    with pytest.warns(UserWarning, match="groups that differ in depth"):
        beta(transform=transform)


def test_a_matrix_that_memory_cannot_hold_is_refused(otukernel, beta, records, monkeypatch):
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: 100)
    with pytest.raises(InputError, match="fewer samples, or allow the job more memory"):
        beta()
    with pytest.raises(InputError, match="fewer sequences, or allow the job more memory"):
        otukernel.string_kernel(sequences_artifact(records))


@pytest.mark.parametrize(
    "kernel",
    [Kernel("spectrum", 30), Kernel("gappy-pair", 4, gaps=3), Kernel("mismatch", 13, 2)],
    ids=str,
)
def test_the_memory_asked_for_is_what_the_words_take(kernel, example):
    sequences = example.reference_reads.view(Sequences)
    x = Transform("none")(sparse.eye(2, len(sequences), format="csr"))
    similarity(kernel, sequences).gram(x)  # loads the loops
    tracemalloc.start()
    similarity(kernel, sequences).gram(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 < gram_bytes(kernel, sequences, 2) / peak < 2


def test_an_id_that_would_read_as_a_comment_is_named(otukernel, counts, records):
    table = table_artifact(counts.rename(index={"NA": "#7"}))
    with pytest.raises(InputError, match=r"Rename.*'#7'"):
        otukernel.beta_string_kernel(table, sequences_artifact(records))
