"""The search for neighbours, as tasks that QIIME 2 can hand to a cluster."""

from q2_otukernel.clustering.inputs import check_cutoff
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF


def find_neighbors_partitioned(
    ctx,
    sequences,
    num_partitions=1,
    cutoff=DEFAULT_CUTOFF,
    gap_rule="onegap",
    count_end_gaps=True,
    min_coverage=None,
    aligner="edits",
    threads=1,
):
    check_cutoff(cutoff)
    find = ctx.get_action("otukernel", "find_neighbors_part")
    collate = ctx.get_action("otukernel", "collate_neighbors")
    settings = cutoff, gap_rule, count_end_gaps, min_coverage, aligner, threads
    parts = [
        find(sequences, partition, num_partitions, *settings).part
        for partition in range(num_partitions)
    ]
    return collate(parts).neighbors
