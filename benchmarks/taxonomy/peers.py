"""Run the other classifiers. Each names every read, and gives its confidence in that."""

import pickle
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import ROOT, THREADS, measure_command, scratch
from benchmarks.taxonomy.data import Labelled, artifacts, plugin
from q2_otukernel.common.fasta import read_fasta, write_fasta
from q2_otukernel.common.lineages import read_any_layout
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages

# A read's lineage, and the confidence at each of its ranks.
Answer = tuple[Lineage, list[float]]

_DADA2 = """
suppressMessages(library(dada2)); set.seed(1)
reads <- getSequences("reads.fasta")
run <- function(x) assignTaxonomy(x, "dada2.fasta", minBoot = 0, outputBootstraps = TRUE,
                                  multithread = %d)
training <- system.time(run(reads[1]))[[3]]
whole <- system.time(result <- run(reads))[[3]]
write.table(cbind(result$tax, result$boot), "dada2.tsv", sep = "\\t", quote = FALSE,
            row.names = FALSE, col.names = FALSE)
cat(training, whole - training)
"""


@dataclass(frozen=True)
class Run:
    """``answers`` are in the reads' order. Training may be part of ``seconds``."""

    answers: list[Answer]
    seconds: float
    training_seconds: float | None
    peak_mb: float


def run_peer(peer: str, job: str, reference: Labelled, reads: Sequences) -> Run:
    """Run a peer, or return its result for this job from the scratch folder."""
    folder = scratch() / f"{job}_{peer}".replace("-", "_")
    kept = folder / "run.pickle"
    if not kept.exists():
        folder.mkdir(exist_ok=True)
        # Plain codes stand for ids and names, which the peers each restrict differently.
        sequences, taxonomy = reference
        codes: dict[Lineage, str] = {}
        for lineage in taxonomy.lineages:
            for depth in range(1, len(lineage) + 1):
                codes.setdefault(lineage[:depth], f"t{len(codes)}")
        coded = [
            [codes[lineage[: rank + 1]] for rank in range(len(lineage))]
            for lineage in taxonomy.lineages
        ]
        _write(folder / "reads.fasta", list(map(str, range(len(reads)))), reads)
        run = PEERS[peer][0](folder, sequences, coded)
        names = {code: lineage[-1] for lineage, code in codes.items()}
        for number, (lineage, confidences) in enumerate(run.answers):
            named = tuple(names[code] for code in lineage if code in names)
            run.answers[number] = named, confidences[: len(named)]
        kept.write_bytes(pickle.dumps(run))
    return pickle.loads(kept.read_bytes())


def _write(path: Path, headers: list[str], sequences: Sequences) -> None:
    write_fasta(Sequences.of(headers, sequences.texts()), path)


def _write_plainly(folder: Path, sequences: Sequences, coded: list[list[str]]) -> None:
    _write(folder / "reference.fasta", [f"r{i}" for i in range(len(coded))], sequences)
    rows = (f"r{i}\t{';'.join(codes)};\n" for i, codes in enumerate(coded))
    (folder / "reference.tax").write_text("".join(rows))


def _bracketed(path: Path, scale: float) -> list[Answer]:
    """Read rows such as ``7<tab>t0(100);t5(93);``, in the order of their numbers."""
    rows = sorted(
        (row.split("\t") for row in path.read_text().splitlines()),
        key=lambda cells: int(cells[0]),
    )
    found = (re.findall(r"(t\d+)\(([\d.]+)\)", cells[1]) for cells in rows)
    return [
        (tuple(n for n, _ in ranks), [float(c) / scale for _, c in ranks])
        for ranks in found
    ]


def _sintax(folder: Path, sequences: Sequences, coded: list[list[str]]) -> Run:
    ranks = (
        ",".join(map(":".join, zip("dpcofgs", codes, strict=False))) for codes in coded
    )
    _write(
        folder / "db.fasta",
        [f"r{i};tax={text};" for i, text in enumerate(ranks)],
        sequences,
    )
    command = (
        f"vsearch --sintax reads.fasta --db db.fasta --tabbedout out --threads {THREADS}"
    )
    run = measure_command(command.split(), cwd=folder)
    return Run(_bracketed(folder / "out", 1), run.seconds, None, run.peak_mb)


def _mothur(folder: Path, sequences: Sequences, coded: list[list[str]]) -> Run:
    _write_plainly(folder, sequences, coded)
    _write(folder / "one.fasta", ["0"], Sequences.of(["0"], sequences.texts(slice(1))))
    # The first run trains, and leaves its tables for the second.
    training, run = (
        measure_command(
            [
                "mothur",
                f"#set.seed(seed=1); classify.seqs(fasta={name}.fasta, reference=reference."
                f"fasta, taxonomy=reference.tax, cutoff=0, processors={THREADS})",
            ],
            cwd=folder,
        )
        for name in ("one", "reads")
    )
    answers = _bracketed(folder / "reads.reference.wang.taxonomy", 100)
    return Run(answers, run.seconds, training.seconds, max(training.peak_mb, run.peak_mb))


def _dada2(folder: Path, sequences: Sequences, coded: list[list[str]]) -> Run:
    _write(folder / "dada2.fasta", [";".join(codes) + ";" for codes in coded], sequences)
    (folder / "run.R").write_text(_DADA2 % THREADS)
    run = measure_command(["Rscript", "run.R"], cwd=folder)
    answers = []
    for row in (folder / "dada2.tsv").read_text().splitlines():
        cells = row.split("\t")
        names, boots = cells[: len(cells) // 2], cells[len(cells) // 2 :]
        answers.append((tuple(names), [float(b.replace("NA", "0")) / 100 for b in boots]))
    training, seconds = map(float, run.value.split())
    return Run(answers, seconds, training, run.peak_mb)


def _feature_classifier(folder: Path, sequences: Sequences, coded: list[list[str]]) -> Run:
    """It gives one confidence a call: that of the whole lineage, or of its usual part."""
    depth = max(map(len, coded))
    _write_plainly(
        folder, sequences, [codes + ["x"] * (depth - len(codes)) for codes in coded]
    )
    run = measure_command([sys.executable, "-m", __name__, folder], cwd=ROOT)
    training, seconds = map(float, run.value.split())
    answers = _bracketed(folder / "out", 1)
    return Run(answers, seconds, training, run.peak_mb)


def _run_feature_classifier(folder: Path) -> None:
    import pandas as pd

    actions = plugin("feature-classifier")
    reads, sequences, taxonomy = artifacts(
        read_fasta(folder / "reads.fasta"),
        read_fasta(folder / "reference.fasta"),
        Lineages.of(*read_any_layout(folder / "reference.tax")),
    )
    start = time.perf_counter()
    (classifier,) = actions["fit_classifier_naive_bayes"](sequences, taxonomy)
    trained = time.perf_counter()
    (result,) = actions["classify_sklearn"](
        reads, classifier, confidence=0.0, n_jobs=THREADS
    )
    print(trained - start, time.perf_counter() - trained)
    (usual,) = actions["classify_sklearn"](
        reads, classifier, confidence=PEERS["q2-feature-classifier"][1], n_jobs=THREADS
    )
    calls = result.view(pd.DataFrame).join(usual.view(pd.DataFrame), rsuffix=" of part")
    with (folder / "out").open("w") as file:
        for id_, taxon, of_whole, part, of_part in calls.itertuples():
            kept = part.split(";")
            ranks = (
                f"{name}({float(of_part if name in kept else of_whole):f});"
                for name in taxon.split(";")
            )
            print(id_, "".join(ranks), sep="\t", file=file)


# Each peer's runner, and the confidence that its users ask for.
PEERS: dict[str, tuple[Callable[..., Run], float]] = {
    "sintax": (_sintax, 0.8),
    "mothur": (_mothur, 0.8),
    "dada2": (_dada2, 0.5),
    "q2-feature-classifier": (_feature_classifier, 0.7),
}

if __name__ == "__main__":
    _run_feature_classifier(Path(sys.argv[1]))
