"""The search for neighbours, as tasks that QIIME 2 can hand to a cluster."""

from q2_otukernel.clustering.inputs import check_cutoff
from q2_otukernel.core.neighbors.graph import DEFAULT_COVERAGE, DEFAULT_CUTOFF, Distance


def find_neighbors_partitioned(
    ctx,
    sequences,
    num_partitions=1,
    cutoff=DEFAULT_CUTOFF,
    gap_rule=Distance.gap_rule,
    count_end_gaps=Distance.count_end_gaps,
    min_coverage=DEFAULT_COVERAGE,
    aligner=Distance.aligner,
    threads=1,
):
    arguments = {name: value for name, value in locals().items() if name != "ctx"}
    check_cutoff(cutoff)
    find = ctx.get_action("otukernel", "_find_neighbors_part")
    collate = ctx.get_action("otukernel", "_collate_neighbors")
    parts = [find(**arguments, partition=i).part for i in range(num_partitions)]
    return collate(parts).neighbors
