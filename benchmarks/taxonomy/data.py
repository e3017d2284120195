"""References and reads, as arrays and as artifacts."""

from functools import cache
from typing import Any

import numpy as np

from benchmarks.harness import plain
from q2_otukernel.common.fasta import read_fasta
from q2_otukernel.common.lineages import read_any_layout
from q2_otukernel.core.ids import locate
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages

V4 = {"forward_primer": "GTGYCAGCMGCCGCGGTAA", "reverse_primer": "GGACTACNVGGGTWTCTAAT"}

Labelled = tuple[Sequences, Lineages]


def labelled(fasta: str, taxonomy: str) -> Labelled:
    sequences = read_fasta(plain(fasta))
    lineages = Lineages.of(*read_any_layout(plain(taxonomy)))
    return sequences, lineages.take(locate(sequences.ids, lineages.ids, "Name them all."))


def reference(name: str) -> Labelled:
    return labelled(f"{name}/seqs.fasta.gz", f"{name}/taxonomy.tsv.gz")


def taken(whole: Labelled, chosen: Any) -> Labelled:
    """Select by a mask."""
    rows = np.flatnonzero(chosen)
    return whole[0].take(rows), whole[1].take(rows)


def mouse_reads(count: int | None = None) -> Sequences:
    """Return real V4 reads, evenly spread through the file."""
    reads = read_fasta(plain("mouse-reads/rep-seqs.fasta.gz"))
    return reads.take(np.linspace(0, len(reads) - 1, count or len(reads), dtype=int))


@cache
def plugin(name: str = "otukernel") -> Any:
    from qiime2.sdk import PluginManager

    return PluginManager().plugins[name].actions


def artifacts(*views: Sequences | Lineages) -> list[Any]:
    from qiime2 import Artifact

    types = {Sequences: "FeatureData[Sequence]", Lineages: "FeatureData[Taxonomy]"}
    return [Artifact.import_data(types[type(view)], view) for view in views]
