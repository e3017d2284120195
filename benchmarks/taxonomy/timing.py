"""Time and memory of training and classifying."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    THREADS,
    Measurement,
    measure_call,
    plain,
    print_table,
    scratch,
)
from benchmarks.taxonomy.data import Labelled, artifacts, mouse_reads, plugin, reference
from benchmarks.taxonomy.peers import run_peer
from q2_otukernel.common.fasta import read_fasta
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.methods import QUICK_METHODS

# The slower peers get fewer reads; 0 is all.
_PEER_READS = {"sintax": 0, "mothur": 4000, "q2-feature-classifier": 8000, "dada2": 500}
_HEADER = [
    "Classifier",
    "Training",
    "Reads a second",
    "Against sintax",
    "Peak MB, classifying",
]
_SILVA_SEQUENCES, _SILVA_TAXA = 400_000, 80_000


def speed() -> None:
    rdp9, rates, training = reference("rdp9"), {}, {}

    def rows() -> Iterator[list[Any]]:
        for peer, count in _PEER_READS.items():
            run = run_peer(peer, "speed", rdp9, mouse_reads(count))
            rates[peer] = len(run.answers) / run.seconds
            training[peer] = run.training_seconds
            trained = (
                f"{run.training_seconds:.3g} s" if run.training_seconds else "in the run"
            )
            yield _row(peer, trained, rates[peer], rates["sintax"], run.peak_mb)
        for method in QUICK_METHODS:
            fitted, run = _train_and_classify("rdp9", method, "all")
            times = training["q2-feature-classifier"] / fitted.seconds
            trained = f"{fitted} ({times:.1f}x q2-feature-classifier)"
            yield _row(
                method,
                trained,
                len(mouse_reads()) / run.seconds,
                rates["sintax"],
                run.peak_mb,
            )

    print_table("Speed", _HEADER, rows())


def references() -> None:
    def rows() -> Iterator[list[Any]]:
        for name, reads in (
            ("rdp19", "diverse"),
            ("tax-credit/its", "its"),
            ("greengenes", "some"),
        ):
            label, read = _READS[reads]
            whole, job = reference(name), name.replace("/", "-")
            sintax = run_peer("sintax", job, whole, read()).seconds
            ours = [
                _train_and_classify(name, method, reads)[1] for method in ("hybrid", "rdp")
            ]
            cells = [f"{run.seconds:.3g} s ({sintax / run.seconds:.1f}x)" for run in ours]
            sizes = f"{len(whole[0]):,}", f"{len(set(whole[1].lineages)):,}"
            yield [name, *sizes, label, f"{sintax:.3g} s", *cells]

    header = ["Reference", "Sequences", "Taxa", "Reads", "sintax", "hybrid", "rdp"]
    print_table("Other references", header, rows())


def plsnn() -> None:
    reads = mouse_reads()
    sintax = len(reads) / run_peer("sintax", "speed", reference("rdp9"), reads).seconds
    fitted, run = _train_and_classify("rdp9", "plsnn", "all")
    row = _row("plsnn", fitted, len(reads) / run.seconds, sintax, run.peak_mb)
    print_table("Speed of PLSNN", _HEADER, [row])


def scale() -> None:
    def rows() -> Iterator[list[Any]]:
        for name, methods, reads in (
            ("rdp19", ["hybrid"], ["thousand", "pacbio"]),
            ("greengenes", ["hybrid", "rdp", "nn"], ["thousand"]),
            ("simulated", ["hybrid", "rdp"], ["thousand"]),
        ):
            for method in methods:
                fitted = _train(name, method)
                size = f"{fitted.value.stat().st_size / 2**20:,.1f} MB"
                for each in reads:
                    run = measure_call(_classifying, fitted.value, each, repeats=1)
                    yield [name, method, fitted, size, _READS[each][0], run]

    print_table(
        "Scale",
        ["Reference", "Method", "Training", "Model", "Reads", "Classifying"],
        rows(),
    )


_READS: dict[str, tuple[str, Callable[[], Sequences]]] = {
    "all": ("20,027 V4", mouse_reads),
    "thousand": ("1,000 V4", lambda: mouse_reads(1000)),
    "some": ("4,000 V4", lambda: mouse_reads(4000)),
    "diverse": ("20,000 V4 of Greengenes", lambda: _last("greengenes/v4.fasta.gz", 20_000)),
    "its": ("1,099 ITS1", lambda: read_fasta(plain("tax-credit/its/queries.fasta.gz"))),
    "pacbio": ("1,411 whole", lambda: read_fasta(plain("pacbio/rep-seqs.fasta.gz"))),
}


def _last(fasta: str, count: int) -> Sequences:
    reads = read_fasta(plain(fasta))
    return reads.take(np.arange(len(reads) - count, len(reads)))


def _row(
    name: str, training: object, rate: float, sintax: float, peak_mb: float
) -> list[Any]:
    return [name, training, f"{rate:,.0f}", f"{rate / sintax:.2f}x", f"{peak_mb:,.0f}"]


def _train_and_classify(
    name: str, method: str, reads: str
) -> tuple[Measurement, Measurement]:
    fitted = _train(name, method)
    return fitted, measure_call(_classifying, fitted.value, reads, repeats=1)


def _train(name: str, method: str) -> Measurement:
    """Make the inputs here, so that the measured process holds only what a user's does."""
    folders = [
        scratch() / f"{name}-{part}".replace("/", "-") for part in ("reads", "taxonomy")
    ]
    if not folders[-1].exists():
        whole = _silva_sized() if name == "simulated" else reference(name)
        for artifact, folder in zip(artifacts(*whole), folders, strict=True):
            artifact.export_data(folder)
    return measure_call(_training, folders, method, repeats=1, warm=False, summarize=_saved)


def _training(folders: list[Path], method: str) -> Callable[[], Any]:
    from qiime2 import Artifact

    from q2_otukernel.common import example_data

    fit = plugin()["fit_classifier"]
    fit(
        example_data.reference_reads(), example_data.reference_taxonomy(), method
    )  # compiles
    types = "FeatureData[Sequence]", "FeatureData[Taxonomy]"
    inputs = [
        Artifact.import_data(*pair) for pair in zip(types, map(str, folders), strict=True)
    ]
    return lambda: fit(*inputs, method, threads=THREADS).classifier


def _saved(classifier: Any) -> Path:
    return Path(classifier.save(str(scratch() / "classifier.qza")))


def _classifying(path: Path, reads: str) -> Callable[[], Any]:
    """Opening the model's file is part of the time."""
    from qiime2 import Artifact

    (sequences,) = artifacts(_READS[reads][1]())
    return lambda: plugin()["classify"](sequences, Artifact.load(path), threads=THREADS)


def _silva_sized() -> Labelled:
    """Found each species on a Greengenes sequence, with members 1.5% from it."""
    rng = np.random.default_rng(0)
    sequences, taxonomy = reference("greengenes")
    founders = sequences.texts(slice(_SILVA_TAXA))
    skew = 1 / np.arange(1, _SILVA_TAXA + 1) ** 0.8
    sizes = 1 + rng.multinomial(_SILVA_SEQUENCES - _SILVA_TAXA, skew / skew.sum())
    letters = np.frombuffer(b"ACGT", np.uint8)
    texts, lineages = [], []
    for number, (founder, size) in enumerate(zip(founders, sizes, strict=True)):
        members = np.tile(np.frombuffer(founder, np.uint8), (size, 1))
        changed = rng.integers(members.size, size=members.size // 50)
        members.ravel()[changed] = letters[rng.integers(4, size=len(changed))]
        texts += [member.tobytes() for member in members]
        above = (taxonomy.lineages[number] + ("uncultured",) * 6)[:6]
        lineages += [(*above, f"s__{number}")] * size
    simulated = Sequences.of(map(str, range(len(texts))), texts)
    return simulated, Lineages(simulated.ids, lineages)
