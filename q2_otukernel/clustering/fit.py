"""Fit a new study's features to existing OTUs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_otukernel.clustering.inputs import (
    chosen_distance,
    chosen_settings,
    require_bases,
    spelled_like,
)
from q2_otukernel.common.framework import warn
from q2_otukernel.common.inputs import on_one_strand, sequences_of, sorted_sequences
from q2_otukernel.core.clustering.assignments import Assignments, collapse, most_abundant
from q2_otukernel.core.clustering.settings import METHODS, Settings
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, locate
from q2_otukernel.core.neighbors.graph import DEFAULT_COVERAGE, DEFAULT_CUTOFF, Distance
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads


def cluster_features_fit(
    sequences: Sequences,
    table: Counts,
    reference_sequences: Sequences,
    reference_assignments: Assignments,
    mode: str = "open",
    cutoff: float | None = None,
    metric: str = Settings.metric,
    refine: bool = Settings.refine,
    keep_reference: bool = False,
    delta: float = Settings.delta,
    max_passes: int = Settings.max_passes,
    gap_rule: str = Distance.gap_rule,
    count_end_gaps: bool = Distance.count_end_gaps,
    min_coverage: float = DEFAULT_COVERAGE,
    aligner: str = Distance.aligner,
    seed: int = Settings.seed,
    threads: int = 1,
) -> (Counts, Sequences, Assignments, pd.DataFrame):  # type: ignore[syntax]
    from q2_otukernel.core.clustering.graph import Pairs
    from q2_otukernel.core.clustering.methods import fit
    from q2_otukernel.core.neighbors.search import close_pairs

    if cutoff is None:
        recorded = reference_assignments.cutoff
        cutoff = DEFAULT_CUTOFF if recorded is None else recorded
    settings = chosen_settings(locals())
    known = spelled_like(reference_assignments, reference_sequences.ids)
    remedy = (
        "Give the reference's sequences as they were before clustering, one for each "
        "feature of its assignments."
    )
    reference = reference_sequences.take(locate(known.ids, reference_sequences.ids, remedy))
    known_labels, known_otus = known.numbered()
    with use_threads(threads):
        pool, places = _pooled(sorted_sequences(reference), sequences_of(table, sequences))
        distance = chosen_distance(pool, locals())
        memory = METHODS[settings.method].bytes_per_pair
        neighbors = close_pairs(pool, cutoff, distance, memory, with_distances=False)
        clustering = fit(Pairs.of_all(neighbors), known_labels, mode == "closed", settings)

    # Each of the table's features gets a reference OTU's id, or else a new one.
    ids, reads, labels = table.feature_ids, table.feature_totals, clustering.labels[places]
    old_otu = np.full(len(pool), -1)
    old_otu[clustering.labels[: len(known_labels)]] = known_labels
    fitted, commonest = old_otu[labels] >= 0, most_abundant(labels, reads)
    otus = np.where(
        fitted, known_otus[old_otu[labels]], _new_ids(ids, known_otus)[commonest]
    )

    kept = fitted | (mode == "open")
    left_out = _report_left_out(ids, reads, kept)
    assignments = Assignments(ids, otus, cutoff).take(kept)
    columns, otu_ids = assignments.numbered()
    clustered = collapse(table.take_features(np.flatnonzero(kept)), columns, otu_ids)

    # An OTU keeps the reference sequence that it is named after, if there is one.
    namesakes = pd.Index(known.ids).get_indexer(otu_ids)
    own = (namesakes >= 0) & (known.otus[namesakes] == otu_ids)
    members = places[commonest[kept][np.unique(columns, return_index=True)[1]]]
    representatives = pool.take(np.where(own, namesakes, members)).degapped()

    stats = clustering.stats(
        settings.described() | {"mode": mode, "left_out": left_out},
        fitted_features=fitted.sum(),
        left_out_features=len(left_out),
        left_out_reads=reads[~kept].sum(),
    )
    if keep_reference:
        assignments = _with_reference(assignments, places[kept], known)
    return clustered, replace(representatives, ids=otu_ids), assignments, stats


def _pooled(reference: Sequences, queries: Sequences) -> tuple[Sequences, np.ndarray]:
    """Return the reference followed by the new sequences, and each query's place there.

    A query that the reference already holds, under any id, is that sequence.
    """
    require_bases(reference)
    require_bases(queries)
    if not (reference.aligned and queries.aligned):
        reference = on_one_strand(reference.degapped())
        queries = on_one_strand(queries.degapped(), reference)
    elif reference.lengths[0] != queries.lengths[0]:
        raise InputError(
            "Align the sequences and the reference together, or give either unaligned. "
            f"They have {queries.lengths[0]:,} and {reference.lengths[0]:,} columns."
        )
    return reference.extended(queries)


def _new_ids(ids: np.ndarray, known_otus: np.ndarray) -> np.ndarray:
    """Return the id that a new OTU named after each feature would have.

    Two runs may both have an ASV1, so an id that is taken gains a suffix.
    """
    known = set(known_otus.tolist())
    taken, names = known | set(ids.tolist()), ids.tolist()
    for i in [i for i, name in enumerate(names) if name in known]:
        while names[i] in taken:
            names[i] += "_new"
        taken.add(names[i])
    return as_ids(names)


def _report_left_out(
    ids: np.ndarray, reads: np.ndarray, kept: np.ndarray
) -> dict[str, float]:
    if not kept.any():
        raise InputError(
            "Use mode 'open', or a reference of the same gene region: none of the "
            f"{len(ids):,} features fits a reference OTU."
        )
    if not kept.all():
        warn(
            f"{np.sum(~kept):,} of {len(ids):,} features, with {reads[~kept].sum():,.0f} "
            f"of {reads.sum():,.0f} reads, fit no reference OTU and were left out: "
            f"{quoted(ids[~kept])}. summarize-clustering lists them all."
        )
    return dict(zip(ids[~kept].tolist(), reads[~kept].tolist(), strict=True))


def _with_reference(
    queries: Assignments, places: np.ndarray, known: Assignments
) -> Assignments:
    namesakes = pd.Index(known.ids).get_indexer(queries.ids)
    if (clash := (namesakes >= 0) & (namesakes != places)).any():
        raise InputError(
            "Give different sequences different ids, or turn off keep_reference. The "
            f"reference has another sequence under {quoted(queries.ids[clash])}."
        )
    new = queries.take(namesakes < 0)
    ids, otus = np.append(known.ids, new.ids), np.append(known.otus, new.otus)
    return Assignments(ids, otus, queries.cutoff)
