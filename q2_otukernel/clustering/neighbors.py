"""Find the close pairs of sequences, whole or in parts."""

from typing import cast

from q2_otukernel.clustering.inputs import (
    check_cutoff,
    distance_for,
    warn_of_fragments,
)
from q2_otukernel.common.inputs import on_one_strand, sorted_sequences
from q2_otukernel.core.neighbors.graph import (
    DEFAULT_CUTOFF,
    Neighbors,
    NeighborsPart,
    joined,
)
from q2_otukernel.core.partitions import Part, fingerprint, part_order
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
    distance = distance_for(sequences, gap_rule, count_end_gaps, min_coverage, aligner)
    sequences = sorted_sequences(sequences)
    job = fingerprint(sequences.ids, sequences.letters, sequences.offsets, cutoff, distance)
    part = Part(partition, num_partitions, job)
    with use_threads(threads):
        neighbors = search.find_neighbors(
            on_one_strand(sequences), cutoff, distance, part=(partition, num_partitions)
        )
    if sequences.aligned and min_coverage is None:
        warn_of_fragments(sequences, neighbors)
    return NeighborsPart(neighbors, part)


def collate_neighbors(parts: NeighborsPart) -> Neighbors:
    # The framework passes a list, but wants the annotation of one member.
    given = cast(list[NeighborsPart], parts)
    return joined([given[i].neighbors for i in part_order([each.part for each in given])])
