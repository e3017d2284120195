"""The quality of the OTUs, and the agreement of the distances with mothur's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from qiime2 import Artifact

from benchmarks.clustering import peers
from benchmarks.clustering.inputs import real
from benchmarks.clustering.ours import final, neighbors_of, run, scored
from benchmarks.clustering.timing import LONG_READS, SHORT_READS
from benchmarks.harness import print_table
from q2_otukernel.core.neighbors.graph import ALIGNERS

SEEDS = range(10)
PAIRWISE_SAMPLES = {"mouse-reads": 1000, "seaweed": 1500, "fungi-its": 700}


def quality() -> None:
    def rows() -> Iterator[list[object]]:
        for name in (*SHORT_READS, *LONG_READS, "fatigue", "moving-pictures"):
            reads = real(name)
            inputs = {"neighbors": neighbors_of(reads), "table": reads.artifacts()["table"]}
            plain, refined = (
                [
                    final(run("cluster_neighbors", **inputs, **options, seed=s))["mcc"]
                    for s in SEEDS
                ]
                for options in ({"refine": False, "delta": 0.0}, {})
            )
            yield [name, _span(plain), f"{refined[0]:.6f}", _span(refined)]

    header = ["Data", "OptiClust, ten seeds", "Default", "Refined, ten seeds"]
    print_table("MCC over seeds", header, rows())


def _span(values: list[float]) -> str:
    return f"{min(values):.6f} to {max(values):.6f}"


def agreement() -> None:
    def rows() -> Iterator[list[object]]:
        for name, size in PAIRWISE_SAMPLES.items():
            reads = real(name).sample(size)
            _, file = peers.mothur_distances(reads)
            imported = Artifact.import_data(
                "OTUNeighbors", str(file), "MothurColumnDistanceFormat"
            )
            theirs = _pairs(imported)
            ours = [_pairs(neighbors_of(reads, aligner=aligner)) for aligner in ALIGNERS]
            indices = (f"{len(each & theirs) / len(each | theirs):.4f}" for each in ours)
            yield [name, f"{size:,}", f"{len(theirs):,}", *indices]

    header = ["Data", "Sequences", "mothur's pairs", *(f"Jaccard, {a}" for a in ALIGNERS)]
    print_table("Close pairs beside pairwise.seqs", header, rows())


def _pairs(neighbors: Artifact) -> set[tuple[str, str]]:
    frame = neighbors.view(pd.DataFrame)
    return set(zip(frame["id1"], frame["id2"], strict=True))


def fit() -> None:
    def rows() -> Iterator[list[object]]:
        for name in SHORT_READS[:2]:
            reads = real(name)
            order = np.random.default_rng(0).permutation(len(reads.sequences()))
            old, new = (reads.subset(order[i::2], f"half_{i}").artifacts() for i in (0, 1))
            fitted = run(
                "cluster_features_fit",
                **new,
                reference_sequences=old["sequences"],
                reference_assignments=run("cluster_features_de_novo", **old).assignments,
                keep_reference=True,
            )
            mcc = scored(fitted.assignments, neighbors_of(reads))["mcc"]
            whole = final(run("cluster_features_de_novo", **reads.artifacts()))["mcc"]
            yield [name, whole, mcc, f"{1 - mcc / whole:.2%}"]

    print_table(
        "Fitting one half to the other", ["Data", "De novo", "Fitted", "Loss"], rows()
    )
