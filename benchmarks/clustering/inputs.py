"""Real and simulated sets of reads, as FASTA files with an abundance for each."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import biom
import numpy as np
from qiime2 import Artifact
from scipy import stats

from benchmarks.harness import DATA, plain, scratch
from q2_otukernel.common.example_data import action
from q2_otukernel.common.fasta import read_fasta, write_fasta
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.encoding import Sequences

# From Debian's package vsearch-examples.
BIOMARKS = Path("/usr/share/doc/vsearch-examples/BioMarKs50k.fsa.gz")

_BASES = np.frombuffer(b"ACGT", np.uint8)


@dataclass(frozen=True)
class Reads:
    """Files in the scratch folder, or in the data folder."""

    fasta: Path
    table: Path
    aligned: bool = False

    def sequences(self) -> Sequences:
        return read_fasta(self.fasta, self.aligned)

    def abundances(self) -> dict[str, int]:
        table = biom.load_table(str(self.table))
        totals = table.sum("observation").astype(int).tolist()
        return dict(zip(table.ids("observation"), totals, strict=True))

    def artifacts(self) -> dict[str, Any]:
        kind = "AlignedSequence" if self.aligned else "Sequence"
        return {
            "sequences": Artifact.import_data(
                f"FeatureData[{kind}]", str(self.fasta), "LenientFASTAFormat"
            ),
            "table": Artifact.import_data("FeatureTable[Frequency]", str(self.table)),
        }

    def subset(self, rows: np.ndarray, name: str) -> "Reads":
        sequences, abundances = self.sequences().take(rows), self.abundances()
        return _saved(name, sequences, [abundances[id_] for id_ in sequences.ids])

    def sample(self, count: int) -> "Reads":
        rows = np.random.default_rng(0).permutation(len(self.sequences()))[:count]
        return self.subset(rows, f"{self.fasta.stem}_{count}")


def real(name: str) -> Reads:
    if name == "greengenes/v4":
        sequences = read_fasta(plain("greengenes/v4.fasta.gz"))
        return _saved("v4", sequences, [1] * len(sequences))
    study, _, aligned = name.partition(", ")
    fasta = plain(f"{study}/{aligned or 'rep-seqs'}.fasta.gz")
    reads = Reads(fasta, DATA / study / "table.biom", bool(aligned))
    if study == "seaweed":
        # As one sample, its runs keep their lengths. Only we would take off the primer
        # that one kept, so every program gets the reads without it.
        given = reads.subset(np.arange(len(reads.sequences())), study).artifacts()
        table, sequences = action("harmonize_features")(**given)
        counts, bare = table.view(Counts), sequences.view(Sequences)
        totals = dict(zip(counts.feature_ids, counts.feature_totals.tolist(), strict=True))
        return _saved("seaweed_bare", bare, [totals[id_] for id_ in bare.ids])
    return reads


def whole_genes(count: int) -> Reads:
    """Draw some of Greengenes' 97% OTUs."""
    genes = read_fasta(plain("greengenes/seqs.fasta.gz"))
    rows = np.random.default_rng(0).permutation(len(genes))[:count]
    return _saved("whole_genes", genes.take(rows), [1] * count)


def biomarks() -> Reads:
    """Read 50,000 unique 454 reads, whose headers end in their abundances."""
    records = gzip.decompress(BIOMARKS.read_bytes()).split(b">")[1:]
    headers, texts = zip(*(record.split(None, 1) for record in records), strict=True)
    ids, sizes = zip(*(header.decode().split(";size=") for header in headers), strict=True)
    sequences = Sequences.of(ids, [b"".join(text.split()).upper() for text in texts])
    return _saved("biomarks", sequences, list(map(int, sizes)))


def operons(count: int, taxa: int = 30) -> Reads:
    """Stand in for noisy reads of rRNA operons: three whole genes joined, 4% in error.

    Six errors in ten are indels.
    """
    rng = np.random.default_rng(0)
    genes = real("soils").sequences().texts()
    reads = []
    for chosen in rng.choice(len(genes), (taxa, 3), replace=False):
        operon = b"".join(genes[gene] for gene in chosen)
        reads += _with_errors(operon, count // taxa, rng, 0.04 * len(operon), 0.6)
    ids = [f"r{number}" for number in rng.permutation(len(reads))]
    return _saved("operons", Sequences.of(ids, reads), [1] * len(reads))


def simulated(count: int, taxa: int | None = None) -> Reads:
    """Make unique reads of real V4 regions, at log-normal abundances, with errors.

    A read has one error and a Poisson number more, 2.5 in all on average. They are
    twice as likely at its end as at its start, and one in twenty is an indel. By
    default the taxa grow with the reads, which keeps about 200 close pairs a read.
    """
    rng = np.random.default_rng(0)
    regions = read_fasta(plain("greengenes/v4.fasta.gz")).texts()
    taxa = taxa or count // 60
    shares = stats.lognorm.ppf((np.arange(taxa) + 0.5) / taxa, 1.47)
    sizes = np.diff(np.round(np.cumsum(shares) / shares.sum() * count), prepend=0)
    reads: dict[bytes, int] = {}
    for region, size in zip(rng.choice(len(regions), taxa, False), sizes, strict=True):
        goal = len(reads) + int(size)
        reads.setdefault(regions[region], 5 * int(size) + 1)
        while len(reads) < goal:
            for read in _with_errors(regions[region], goal - len(reads), rng):
                reads.setdefault(read, 1)
    ids = [f"r{number}" for number in rng.permutation(len(reads))]
    return _saved(
        f"simulated_{count}", Sequences.of(ids, list(reads)), list(reads.values())
    )


def _with_errors(
    region: bytes,
    count: int,
    rng: np.random.Generator,
    mean: float = 2.5,
    indels: float = 0.05,
) -> list[bytes]:
    owners = np.repeat(np.arange(count), 1 + rng.poisson(mean - 1, count))
    places = (np.sqrt(1 + 3 * rng.random(len(owners))) - 1) * (len(region) - 4)
    # A letter replaces a letter; an insertion replaces none, and a deletion two.
    widths = rng.choice([1, 0, 2], len(owners), p=[1 - indels, indels / 2, indels / 2])
    errors = owners, places.astype(int), widths, rng.choice(_BASES, len(owners))
    reads = [bytearray(region) for _ in range(count)]
    for owner, place, width, base in zip(*(each.tolist() for each in errors), strict=True):
        reads[owner][place : place + width] = (base,)
    return list(map(bytes, reads))


def _saved(name: str, sequences: Sequences, abundances: list[int]) -> Reads:
    reads = Reads(
        scratch() / f"{name}.fasta", scratch() / f"{name}.biom", sequences.aligned
    )
    write_fasta(sequences, reads.fasta)
    table = biom.Table(np.array(abundances)[:, None], sequences.ids, ["sample"])
    with biom.util.biom_open(str(reads.table), "w") as file:
        table.to_hdf5(file, "benchmark")
    return reads
