"""Find the close pairs of features, cluster them into OTUs, and score the result."""

from typing import cast

import numpy as np
import pandas as pd

from q2_otukernel.clustering.inputs import (
    check_cutoff,
    chosen_distance,
    chosen_settings,
    lineages_of,
    positions_among,
    recorded,
    require_bases,
    scoring_cutoff,
    spelled_like,
    taxon_groups,
)
from q2_otukernel.clustering.isolation import warn_if_alone
from q2_otukernel.clustering.types import SearchedNeighbors
from q2_otukernel.common.inputs import (
    on_one_footing,
    on_one_strand,
    require_content,
    sequences_of,
    sorted_sequences,
    warn_of_footing,
    without_tails,
)
from q2_otukernel.common.lineages import taxonomy_frame
from q2_otukernel.common.notes import warn
from q2_otukernel.core.clustering.assignments import (
    Assignments,
    collapse,
    consensus,
    most_abundant,
)
from q2_otukernel.core.clustering.settings import METHODS, Clustering, Settings
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.neighbors.graph import (
    DEFAULT_COVERAGE,
    DEFAULT_CUTOFF,
    Distance,
    Neighbors,
    NeighborsPart,
    joined,
)
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.footing import Footing, common_footing
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads


def cluster_features_de_novo(
    sequences: Sequences,
    table: Counts,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    cutoff: float = DEFAULT_CUTOFF,
    method: str = Settings.method,
    metric: str = Settings.metric,
    refine: bool = Settings.refine,
    split_level: int | None = None,
    initialize: str = Settings.initialize,
    delta: float = Settings.delta,
    max_passes: int = Settings.max_passes,
    gap_rule: str = Distance.gap_rule,
    count_end_gaps: bool = Distance.count_end_gaps,
    min_coverage: float = DEFAULT_COVERAGE,
    aligner: str = Distance.aligner,
    seed: int = Settings.seed,
    threads: int = 1,
) -> (Counts, Sequences, Assignments, pd.DataFrame):  # type: ignore[syntax]
    settings = chosen_settings(locals())
    sequences = sequences_of(table, sequences)
    require_bases(sequences)
    distance = chosen_distance(sequences, locals())
    with use_threads(threads):
        footing = on_one_footing(table, sequences)
        groups = taxon_groups(footing.table.feature_ids, taxonomy, split_level)
        return _searched_and_clustered(table, footing, distance, settings, groups)


def _searched_and_clustered(
    table: Counts,
    footing: Footing,
    distance: Distance,
    settings: Settings,
    groups: np.ndarray | None,
) -> tuple[Counts, Sequences, Assignments, pd.DataFrame]:
    """Cluster the features of a footing, and give each of the table's own its OTU."""
    from q2_otukernel.core.clustering.graph import Pairs
    from q2_otukernel.core.clustering.methods import cluster
    from q2_otukernel.core.neighbors.search import close_links, close_pairs

    sequences, cutoff, method = footing.sequences, settings.cutoff, METHODS[settings.method]

    def search(features: np.ndarray, radius: float) -> Neighbors:
        return close_pairs(
            sequences.take(features), radius, distance, method.bytes_per_pair
        )

    found = (
        Pairs.of_all(close_pairs(sequences, cutoff, distance, method.bytes_per_pair))
        if method.needs_distances
        else close_links(sequences, cutoff, distance)
    )
    reads = footing.table.feature_totals
    clustering = cluster(found, reads, settings, groups, search)
    warn_if_alone(clustering, reads, cutoff, sequences)
    representatives, clustered, named = _named_otus(footing.table, clustering, cutoff)
    assignments = Assignments(table.feature_ids, named.otus[footing.columns], cutoff)
    stats = clustering.stats(settings.described() | recorded(footing))
    return clustered, sequences.take(representatives).degapped(), assignments, stats


def cluster_neighbors(
    neighbors: Neighbors,
    table: Counts,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    cutoff: float = DEFAULT_CUTOFF,
    method: str = Settings.method,
    metric: str = Settings.metric,
    refine: bool = Settings.refine,
    split_level: int | None = None,
    initialize: str = Settings.initialize,
    delta: float = Settings.delta,
    max_passes: int = Settings.max_passes,
    seed: int = Settings.seed,
    threads: int = 1,
) -> (Counts, Assignments, pd.DataFrame):  # type: ignore[syntax]
    from q2_otukernel.core.clustering.graph import Pairs
    from q2_otukernel.core.clustering.methods import cluster

    require_content(table)
    settings = chosen_settings(locals())
    ids = table.feature_ids
    pairs = Pairs(neighbors, positions_among(ids, neighbors, cutoff), len(ids))
    with use_threads(threads):
        if isinstance(neighbors, SearchedNeighbors) and (
            footing := _footing_of_merged_runs(table, neighbors.sequences)
        ):
            groups = taxon_groups(footing.table.feature_ids, taxonomy, split_level)
            clustered, _, assignments, stats = _searched_and_clustered(
                table, footing, neighbors.distance, settings, groups
            )
            return clustered, assignments, stats
        groups = taxon_groups(ids, taxonomy, split_level)
        clustering = cluster(pairs, table.feature_totals, settings, groups)
    _, clustered, assignments = _named_otus(table, clustering, cutoff)
    warn_if_alone(clustering, table.feature_totals, cutoff, None)
    return clustered, assignments, clustering.stats(settings.described())


def _footing_of_merged_runs(table: Counts, searched: Sequences) -> Footing | None:
    """Return a footing if the table shows that the sequences had to be cut first."""
    sequences = sequences_of(table, searched)
    unchanged = np.zeros(len(table.feature_ids), bool)
    footing = common_footing(table, sequences, tails=unchanged, turned=unchanged)
    warn_of_footing(table, footing)
    if footing.sequences is sequences:
        return None
    warn(
        "The neighbors were found before that cut, and were therefore found again. To "
        "search only once, run harmonize-features before find-neighbors."
    )
    return footing


def evaluate_clustering(
    assignments: Assignments,
    neighbors: Neighbors,
    cutoff: float | None = None,
    threads: int = 1,
) -> pd.DataFrame:
    from q2_otukernel.core.clustering.graph import Pairs
    from q2_otukernel.core.clustering.methods import evaluate

    cutoff = scoring_cutoff(cutoff, assignments, neighbors)
    assignments = spelled_like(assignments, neighbors.ids)
    ids, (labels, _) = assignments.ids, assignments.numbered()
    positions = positions_among(ids, neighbors, cutoff)
    if len(unlisted := neighbors.ids[positions < 0]):
        warn(
            f"{len(unlisted):,} of {len(positions):,} features are in no OTU, and were "
            f"left out of the scores: {quoted(unlisted)}.",
            unlisted,
        )
    pairs = Pairs(neighbors, positions, len(ids))
    with use_threads(threads):
        return evaluate(pairs.links(cutoff).graph, labels).stats({"cutoff": cutoff})


def consensus_taxonomy(
    assignments: Assignments, taxonomy: Lineages, table: Counts, min_consensus: float = 0.5
) -> pd.DataFrame:
    require_content(table)
    voters, reads = _voters(spelled_like(assignments, table.feature_ids), table)
    labels, otu_ids = voters.numbered()
    lineages = lineages_of(voters.ids, taxonomy).lineages
    agreed, support = consensus(labels, lineages, reads, min_consensus)
    taxa = Lineages(otu_ids, agreed, taxonomy.separator).texts()
    return taxonomy_frame(otu_ids, taxa, Consensus=support).sort_index()


def summarize_clustering(
    output_dir: str,
    stats: pd.DataFrame,
    assignments: Assignments = None,  # type: ignore[assignment]
    table: Counts = None,  # type: ignore[assignment]
) -> None:
    from q2_otukernel.clustering.report import clustering_sections
    from q2_otukernel.common.page import render

    if assignments is not None and table is not None:
        assignments = spelled_like(assignments, table.feature_ids)
    render(output_dir, "OTU clustering", clustering_sections(stats, assignments, table))


def find_neighbors(
    sequences: Sequences,
    cutoff: float = DEFAULT_CUTOFF,
    gap_rule: str = Distance.gap_rule,
    count_end_gaps: bool = Distance.count_end_gaps,
    min_coverage: float = DEFAULT_COVERAGE,
    aligner: str = Distance.aligner,
    threads: int = 1,
) -> Neighbors:
    return _find_neighbors_part(**locals(), partition=0, num_partitions=1).neighbors


def _find_neighbors_part(
    sequences: Sequences,
    partition: int,
    num_partitions: int,
    cutoff: float = DEFAULT_CUTOFF,
    gap_rule: str = Distance.gap_rule,
    count_end_gaps: bool = Distance.count_end_gaps,
    min_coverage: float = DEFAULT_COVERAGE,
    aligner: str = Distance.aligner,
    threads: int = 1,
) -> NeighborsPart:
    from q2_otukernel.core.neighbors.search import close_pairs

    check_cutoff(cutoff)
    distance = chosen_distance(sequences, locals())
    sequences = sorted_sequences(sequences)
    job = fingerprint(sequences.ids, sequences.letters, sequences.offsets, cutoff, distance)
    part = Part(partition, num_partitions, job)
    with use_threads(threads):
        sequences = on_one_strand(without_tails(sequences))
        neighbors = close_pairs(
            sequences, cutoff, distance, part=(partition, num_partitions)
        )
    if partition == 0:
        neighbors = SearchedNeighbors(
            **vars(neighbors), sequences=sequences, distance=distance
        )
    return NeighborsPart(neighbors, part)


def _collate_neighbors(parts: NeighborsPart) -> Neighbors:
    # The framework passes a list, but wants the annotation of one member.
    given = cast(list[NeighborsPart], parts)
    return joined([given[i].neighbors for i in part_order([each.part for each in given])])


def _voters(assignments: Assignments, table: Counts) -> tuple[Assignments, np.ndarray]:
    """Return the table's features that have an OTU, and their reads."""
    ids, otus = table.feature_ids, set(assignments.otus)
    rows = pd.Index(assignments.ids).get_indexer(ids)
    placed = rows >= 0
    # OTUs are named after features, so their table would pass for a table of those.
    if not placed.any() or (len(otus) < len(assignments.ids) and otus == set(ids)):
        raise InputError(
            "Give the table as it was before clustering, so that every feature votes. "
            f"This one has {len(ids):,} ids ({quoted(ids)}), and the assignments have "
            f"{len(assignments.ids):,} features ({quoted(assignments.ids)})."
        )
    if not placed.all():
        warn(
            f"{np.sum(~placed):,} of {len(ids):,} features are in no OTU, as after a "
            f"closed fit, and had no vote: {quoted(ids[~placed])}.",
            ids[~placed],
        )
    return assignments.take(rows[placed]), table.feature_totals[placed]


def _named_otus(
    table: Counts, clustering: Clustering, cutoff: float
) -> tuple[np.ndarray, Counts, Assignments]:
    """Name each OTU after its most abundant member; return those members first."""
    ids = table.feature_ids
    named_after = most_abundant(clustering.labels, table.feature_totals)
    representatives, labels = np.unique(named_after, return_inverse=True)
    clustered = collapse(table, labels, ids[representatives])
    return representatives, clustered, Assignments(ids, ids[named_after], cutoff)
