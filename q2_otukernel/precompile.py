"""Compile every loop into this installation, so that no later job waits for it.

For whoever builds an image or a shared environment: python -m q2_otukernel.precompile
"""

import argparse
import contextlib
import io
import os
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from qiime2 import Artifact, Metadata
from scipy import sparse

from q2_otukernel.common import example_data as example
from q2_otukernel.common.example_data import run
from q2_otukernel.core.compiler.ahead import AHEAD, compile_ahead
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.sequences.encoding import Sequences

# Just past the sizes at which the search and the tests take to other loops.
_MANY_FEATURES, _CROWD, _MANY_SAMPLES, _MANY_PERMUTATIONS = 154_000, 4_200, 700, 19_999
_BASES = np.frombuffer(b"ACGT", np.uint8)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not os.access(AHEAD.parent, os.W_OK):
        sys.exit(f"Run this as a user who may write to {AHEAD.parent}.")
    print("Compiling, which takes a few minutes.", flush=True)
    compile_ahead(rehearse)
    print(f"The compiled loops are in {AHEAD}.")


def rehearse() -> None:
    """Call every loop: each method on the example, then what only other studies need."""
    # The actions' notes on these studies would only alarm.
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        run("core_analysis", column="group", folds=2, permutations=9)
        _cluster()
        _classify()
        _compare()
        _merged_runs()
        _many_features()
        _long_words()
        _crowd()
        _many_samples()


def _cluster() -> None:
    run("cluster_features_de_novo", method="average")
    run("find_neighbors", aligner="needleman")
    reads = example.sequences().view(Sequences)
    texts = [text[: reads.lengths.min()] for text in reads.texts()]
    aligned = Sequences.of(reads.ids, texts, aligned=True)
    alignment = Artifact.import_data("FeatureData[AlignedSequence]", aligned)
    (neighbors,) = run("find_neighbors", sequences=alignment)
    for method in ("nearest", "furthest", "agc", "dgc"):
        run("cluster_neighbors", neighbors=neighbors, method=method)
    lineages = pd.Series("Bacteria", pd.Index(reads.ids, name="Feature ID"), name="Taxon")
    taxonomy = Artifact.import_data("FeatureData[Taxonomy]", lineages)
    run("cluster_neighbors", neighbors=neighbors, taxonomy=taxonomy, split_level=1)
    run("cluster_features_fit", reference_sequences=example.reference_reads, min_coverage=0)
    # Long reads and wide cutoffs count their edits in wider numbers.
    run("find_neighbors", sequences=_reads(_random_texts(4, 2000)), cutoff=0.15)


def _classify() -> None:
    for method in ("hybrid", "rdp", "multinomial", "markov", "nn", "plsnn"):
        words = {"word_length": 4} if method == "plsnn" else {}
        (classifier,) = run("fit_classifier", method=method, **words)
        run("classify", classifier=classifier)
    primers = {"forward_primer": "AGCG", "reverse_primer": "CTAC"}
    run("cross_validate_classifiers", methods=["rdp"], word_lengths=[4], folds=2, **primers)


def _compare() -> None:
    for kernel in ("spectrum", "gappy-pair", "mismatch"):
        run("string_kernel", kernel=kernel)
        run("beta_string_kernel", kernel=kernel, sampling_depth=100)
    (model,) = run("fit_trait_model", column="trait")
    run("predict_traits", model=model)
    run("simulate_groups")


def _merged_runs() -> None:
    """The example beside a shorter copy of itself, and some reads of another gene."""
    counts = example.table().view(Counts)
    reads = example.sequences().view(Sequences)
    by_id = dict(zip(reads.ids, reads.texts(), strict=True))
    texts = [by_id[id_] for id_ in counts.feature_ids]
    texts += [text[:100] for text in texts] + _random_texts(4, 100)
    matrix = sparse.block_diag([counts.matrix, counts.matrix, np.ones((1, 4))])
    run("harmonize_features", table=_table(matrix), sequences=_reads(texts))


def _many_features() -> None:
    run("find_neighbors", sequences=_reads(_random_texts(_MANY_FEATURES, 60)))


def _long_words() -> None:
    study = {
        "table": _table(np.ones((2, 6000))),
        "sequences": _reads(_random_texts(6000, 100)),
    }
    run("beta_string_kernel", **study, kernel="mismatch", k=15)


def _crowd() -> None:
    """Reads that were not denoised: each differs from one parent by two bases."""
    rng = np.random.default_rng(0)
    letters = np.tile(np.frombuffer(_random_texts(1, 150)[0], np.uint8), (_CROWD, 1))
    for places in rng.integers(0, 150, (2, _CROWD)):
        letters[np.arange(_CROWD), places] = rng.choice(_BASES, _CROWD)
    table, reads = _table(np.ones((1, _CROWD))), _reads(list(map(bytes, letters)))
    run("cluster_features_de_novo", table=table, sequences=reads, max_passes=1)


def _many_samples() -> None:
    counts = np.random.default_rng(0).poisson(20, (_MANY_SAMPLES, 8))
    study = {"table": _table(counts), "sequences": _reads(_random_texts(8, 100))}
    run("beta_string_kernel", **study, kernel="mismatch", k=15)
    (distances,) = run("beta_string_kernel", **study)
    for groups in (2, 3):
        labels = {"group": [f"g{i % groups}" for i in range(_MANY_SAMPLES)]}
        frame = pd.DataFrame(labels, pd.Index(_ids(_MANY_SAMPLES), name="id"))
        design = {"metadata": Metadata(frame), "column": "group", "pairwise": False}
        run(
            "mmd_test", distance_matrix=distances, permutations=_MANY_PERMUTATIONS, **design
        )


def _random_texts(count: int, length: int) -> list[bytes]:
    return list(map(bytes, np.random.default_rng(0).choice(_BASES, (count, length))))


def _ids(count: int) -> np.ndarray:
    return as_ids(f"id{i}" for i in range(count))


def _reads(texts: list[bytes]) -> Artifact:
    sequences = Sequences.of(_ids(len(texts)), texts)
    return Artifact.import_data("FeatureData[Sequence]", sequences)


def _table(matrix: Any) -> Artifact:
    samples, features = map(_ids, matrix.shape)
    counts = Counts(samples, features, sparse.csr_matrix(matrix, dtype=float))
    return Artifact.import_data("FeatureTable[Frequency]", counts)


if __name__ == "__main__":
    main()
