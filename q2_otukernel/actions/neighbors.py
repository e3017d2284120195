"""Find the close pairs of sequences, whole or in parts."""

import hashlib

from q2_otukernel.actions.cluster_inputs import check_cutoff, distance_for
from q2_otukernel.actions.inputs import on_one_strand, sorted_sequences
from q2_otukernel.actions.partitions import check_partition, in_order
from q2_otukernel.core.neighbors.graph import (
    DEFAULT_CUTOFF,
    Neighbors,
    NeighborsPart,
    joined,
)
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads


def find_neighbors(
    sequences: Sequences,
    cutoff: float = DEFAULT_CUTOFF,
    gap_rule: str = "onegap",
    count_end_gaps: bool = True,
    min_coverage: float | None = None,
    aligner: str = "edits",
    threads: int = 1,
) -> Neighbors:
    rules = gap_rule, count_end_gaps, min_coverage, aligner
    return find_neighbors_part(sequences, 0, 1, cutoff, *rules, threads).neighbors


def find_neighbors_part(
    sequences: Sequences,
    partition: int,
    num_partitions: int,
    cutoff: float = DEFAULT_CUTOFF,
    gap_rule: str = "onegap",
    count_end_gaps: bool = True,
    min_coverage: float | None = None,
    aligner: str = "edits",
    threads: int = 1,
) -> NeighborsPart:
    from q2_otukernel.core.neighbors import search

    check_cutoff(cutoff)
    check_partition(partition, num_partitions)
    distance = distance_for(sequences, gap_rule, count_end_gaps, min_coverage, aligner)
    with use_threads(threads):
        sequences = on_one_strand(sorted_sequences(sequences))
        part = partition, num_partitions
        neighbors = search.find_neighbors(sequences, cutoff, distance, part=part)
    fingerprint = hashlib.sha256(repr((cutoff, distance, sequences.ids.tolist())).encode())
    fingerprint.update(sequences.letters)
    fingerprint.update(sequences.offsets.tobytes())
    return NeighborsPart(neighbors, *part, fingerprint.hexdigest())


def collate_neighbors(parts: NeighborsPart) -> Neighbors:
    return joined([part.neighbors for part in in_order(parts)])
