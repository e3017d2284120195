"""Merged runs, and short reads against whole genes."""

import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import biom
import numpy as np
import pandas as pd
from qiime2 import Artifact

from benchmarks.clustering.inputs import Reads, real, whole_genes
from benchmarks.clustering.ours import run
from benchmarks.harness import (
    THREADS,
    measure_call,
    measure_command,
    print_table,
    ratio,
    scratch,
)

Run = Callable[[str], str | list[str]]

SAMPLES = 24
PRIMER = "GTGCCAGCAGCCGCGGTAA"
SITES = "CCTACGGG.GGC.GCAG", "GTG.CAGC.GCCGCGGTAA", "ATTAGA.ACCC..GTAGTCC"
MATCHED = {"mouse-reads": 5000, "mackerel": 5000, "ravel": 500, "pacbio": 500}


def _between(first: str, text: str) -> str:
    found = re.search(f"{first}(.*){SITES[2]}", text)
    return found[1] if found else ""


_V3V4, _V4 = (partial(_between, site) for site in SITES[:2])


def _mates(first: int, last: int, text: str, joint: str = "N" * 10) -> str:
    return _V3V4(text)[:first] + joint + _V3V4(text)[-last:]


def _ragged(text: str) -> list[str]:
    rng = np.random.default_rng(zlib.crc32(text.encode()))
    return [text[:length] for length in rng.integers(100, 151, 6)]


def _a_tenth_trimmed(run: int, text: str) -> str:
    rng = np.random.default_rng([run, zlib.crc32(text.encode())])
    return text[: rng.integers(150, 250)] if rng.random() < 0.1 else text


def _read_through(adapter: str, text: str) -> str:
    return (text + "GCATATCAATAAGCGGAGGA" + adapter * 5)[:360]


PAIRS: dict[str, tuple[str, Run, Run]] = {
    "150 and 100 bases": ("fatigue", str, lambda text: text[:100]),
    "a primer left on": ("fatigue", str, lambda text: (PRIMER + text)[:150]),
    "spacers of 0 to 7": (
        "fatigue",
        str,
        lambda text: [("TGCATCA"[:size] + text)[:150] for size in range(8)],
    ),
    "V3-V4 and V4": ("tumour", _V3V4, _V4),
    "300 bases of V3-V4, and V4": ("tumour", lambda text: _V3V4(text)[:300], _V4),
    "mates of two lengths": (
        "tumour",
        partial(_mates, 200, 150),
        partial(_mates, 170, 180),
    ),
    "the same, joined with no Ns": (
        "tumour",
        partial(_mates, 200, 150, joint=""),
        partial(_mates, 170, 180, joint=""),
    ),
    "150 bases, and any of 100 to 150": ("fatigue", str, _ragged),
    "whole and 200 bases": ("fungi-its", str, lambda text: text[:200]),
    "a tenth of each trimmed, not denoised": (
        "mouse-reads",
        partial(_a_tenth_trimmed, 0),
        partial(_a_tenth_trimmed, 1),
    ),
    "a base less at the start": ("ravel", str, lambda text: text[1:]),
    "Ion Torrent's and MGI's adapters": (
        "fungi-its",
        partial(_read_through, "ATCACCGACTGCCCATAGAGAGGCTGAGAC"),
        partial(_read_through, "AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA"),
    ),
}


def _twice(name: str, *runs: Run) -> dict[str, Artifact]:
    """Sequence the first samples of a study once in each run."""
    study = real(name)
    counts = biom.load_table(str(study.table)).to_dataframe(dense=True).iloc[:, :SAMPLES]
    sequences = study.sequences()
    texts = pd.Series(sequences.texts(), sequences.ids).map(bytes.decode)
    texts = texts[counts.index[counts.any(axis=1)]]
    if name == "tumour":
        texts = texts[texts.map(_V3V4).astype(bool) & texts.map(_V4).astype(bool)]
    parts = []
    for number, each in enumerate(runs):
        reads = texts.map(each).explode()
        shares = counts.loc[reads.index].div(
            reads.groupby(level=0).transform(len).values, axis=0
        )
        parts.append(shares.groupby(reads.values).sum().add_prefix(f"{number}-"))
    both = pd.concat(parts, axis=1).fillna(0)
    (scratch() / "twice.fasta").write_text("".join(f">{t}\n{t}\n" for t in both.index))
    return {
        "table": Artifact.import_data("FeatureTable[Frequency]", both.T),
        "sequences": Artifact.import_data(
            "FeatureData[Sequence]", str(scratch() / "twice.fasta")
        ),
    }


def _shared(table: Artifact) -> str:
    first, second = np.split(table.view(pd.DataFrame).sort_index().to_numpy(), 2)
    return f"{np.minimum(first, second).sum() / first.sum():.2%}"


def merging() -> None:
    def rows() -> Iterator[list[object]]:
        for title, (name, *runs) in PAIRS.items():
            inputs = _twice(name, *runs)
            features = run("harmonize_features", **inputs).harmonized_table
            otus = run("cluster_features_de_novo", **inputs).clustered_table
            yield [title, name, *map(_shared, (inputs["table"], features, otus))]

    header = ["Runs", "Data", "As merged", "Harmonized", "In OTUs"]
    print_table("Merged runs", header, rows())


def _closed(reads: Reads, reference: Reads) -> Callable[[], Any]:
    warnings.filterwarnings("ignore", ".*fit no reference OTU")
    genes = reference.artifacts()["sequences"]
    inputs = {**reads.artifacts(), "reference_sequences": genes}
    return partial(run, "cluster_features_fit", **inputs, mode="closed")


def _matches(results: Any) -> dict[str, str]:
    return results.assignments.view(pd.Series).to_dict()


def _usearch_global(reads: Reads, reference: Reads) -> tuple[Any, dict[str, str]]:
    command = ["vsearch", "--usearch_global", reads.fasta, "--db", reference.fasta]
    command += ["--id", 0.97, "--strand", "both", "--qmask", "none", "--dbmask", "none"]
    timed = measure_command([*command, "--threads", THREADS, "--blast6out", "hits.tsv"])
    lines = (scratch() / "hits.tsv").read_text().splitlines()
    return timed, dict(line.split("\t")[:2] for line in lines)


def reference() -> None:
    def rows() -> Iterator[list[object]]:
        for name, size in MATCHED.items():
            both_sets = real(name).sample(size), real("twins")
            ours, (_, theirs) = _matches(_closed(*both_sets)()), _usearch_global(*both_sets)
            both, same = ours.keys() & theirs.keys(), ours.items() & theirs.items()
            yield [name, *(f"{n:,}" for n in (size, *map(len, (ours, theirs, both, same))))]

    header = ["Data", "Reads", "We match", "vsearch matches", "Both", "To the same gene"]
    print_table("Matches to whole genes", header, rows())


def reference_speed() -> None:
    def rows() -> Iterator[list[object]]:
        runs = [(name, size, real("twins")) for name, size in MATCHED.items()]
        for name, size, genes in [*runs, ("greengenes/v4", 5000, whole_genes(12_321))]:
            reads = real(name).sample(size)
            ours = measure_call(_closed, reads, genes)
            theirs, _ = _usearch_global(reads, genes)
            sizes = f"{size:,}", f"{len(genes.sequences()):,}"
            yield [name, *sizes, ours, theirs, ratio(theirs, ours)]

    header = ["Data", "Reads", "Genes", "Ours", "vsearch", "Speed-up"]
    print_table("Time to match whole genes", header, rows())
