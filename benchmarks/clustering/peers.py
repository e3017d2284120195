"""Run each peer. A measurement's value is its assignments, as an artifact."""

from dataclasses import replace
from pathlib import Path

from qiime2 import Artifact
from qiime2.sdk import PluginManager

from benchmarks.clustering.inputs import Reads
from benchmarks.harness import THREADS, Measurement, measure_command, scratch
from q2_otukernel.common.fasta import write_fasta
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF
from q2_otukernel.core.sequences.encoding import Sequences

# mothur compares with the cutoff in single precision, which puts 3/100 above 0.03.
MOTHUR_CUTOFF = 0.0300001


def _annotated(reads: Reads, header: str) -> Path:
    """Write the reads without gaps, with their abundances as a peer wants them."""
    sequences, abundances = reads.sequences().degapped(), reads.abundances()
    ids = [header.format(id_, max(abundances[id_], 1)) for id_ in sequences.ids]
    write_fasta(Sequences.of(ids, sequences.texts()), scratch() / "annotated.fasta")
    return scratch() / "annotated.fasta"


def _with_otus(run: Measurement, file: str, format_: str) -> Measurement:
    otus = Artifact.import_data(
        "FeatureData[OTUAssignment]", str(scratch() / file), format_
    )
    return replace(run, value=otus)


def vsearch(reads: Reads, *options: str, cutoff: float = DEFAULT_CUTOFF) -> Measurement:
    command = ["vsearch", "--cluster_size", _annotated(reads, "{};size={}"), "--sizein"]
    command += [
        "--id",
        1 - cutoff,
        "--qmask",
        "none",
        "--threads",
        THREADS,
        "--uc",
        "out.uc",
    ]
    return _with_otus(measure_command([*command, *options]), "out.uc", "UCClustersFormat")


def vsearch_by_abundance(reads: Reads) -> Measurement:
    return vsearch(reads, "--sizeorder", "--maxaccepts", "16")


def swarm(reads: Reads) -> Measurement:
    command = ["swarm", "-f", "-t", THREADS, "-o", "out.swarms", _annotated(reads, "{}_{}")]
    return _with_otus(measure_command(command), "out.swarms", "SwarmClustersFormat")


def sumaclust(reads: Reads, cutoff: float = DEFAULT_CUTOFF) -> Measurement:
    command = ["sumaclust", "-t", 1 - cutoff, "-p", THREADS, "-f", "-O", "out.map"]
    run = measure_command([*command, _annotated(reads, "{} count={};")])
    return _with_otus(run, "out.map", "SumaclustClustersFormat")


def mothur_distances(reads: Reads) -> tuple[Measurement, Path]:
    """Run dist.seqs on aligned reads, or pairwise.seqs on others."""
    write_fasta(reads.sequences(), scratch() / "reads.fasta")
    command = "dist.seqs" if reads.aligned else "pairwise.seqs"
    options = f"fasta=reads.fasta, cutoff={MOTHUR_CUTOFF}, processors={THREADS}"
    return measure_command(["mothur", f"#{command}({options})"]), scratch() / "reads.dist"


def mothur_cluster(reads: Reads, distances: Path) -> Measurement:
    rows = (f"{id_}\t{max(count, 1)}\n" for id_, count in reads.abundances().items())
    (scratch() / "reads.count_table").write_text(
        "Representative_Sequence\ttotal\n" + "".join(rows)
    )
    options = f"column={distances.name}, count=reads.count_table, cutoff=0.03"
    run = measure_command(["mothur", f"#cluster({options})"])
    return _with_otus(run, f"{distances.stem}.opti_mcc.list", "MothurListFormat")


def mothur(reads: Reads) -> Measurement:
    """Measure the distances and OptiClust together."""
    first, distances = mothur_distances(reads)
    second = mothur_cluster(reads, distances)
    peak = max(first.peak_mb, second.peak_mb)
    return Measurement(first.seconds + second.seconds, peak, second.value)


def exported_distances(neighbors: Artifact) -> Path:
    format_ = PluginManager().formats["MothurColumnDistanceFormat"].format
    neighbors.view(format_).save(str(scratch() / "ours.dist"))
    return scratch() / "ours.dist"
