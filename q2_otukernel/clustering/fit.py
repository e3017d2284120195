"""Fit a new study's features to existing OTUs, or to a plain reference.

Reads are fitted to OTUs of their own region by OptiFit. A reference with no OTUs, or one
of much longer sequences, has no pairs to weigh against theirs: each read then goes to its
nearest reference, as in vsearch.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_otukernel.clustering.inputs import (
    chosen_distance,
    chosen_settings,
    recorded,
    require_bases,
    require_searchable,
    spelled_like,
)
from q2_otukernel.common.inputs import (
    on_one_footing,
    on_one_strand,
    sequences_of,
    sorted_sequences,
)
from q2_otukernel.common.notes import warn
from q2_otukernel.core.clustering.assignments import Assignments, collapse, most_abundant
from q2_otukernel.core.clustering.settings import Clustering, Settings
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, locate
from q2_otukernel.core.neighbors.graph import DEFAULT_COVERAGE, DEFAULT_CUTOFF, Distance
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.footing import Footing, cut_to_reference
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.threads import use_threads

# A read is short if it could be close to none but this fraction of the references. So many
# of a sample's features must be short, in so many samples, to be more than fragments.
_SHORTEST_REFERENCES, _SHORT_FEATURES, _SHORT_SAMPLES = 0.1, 0.8, 0.1


class _Fit(NamedTuple):
    """Each feature's OTU as a number and, if it is the reference's, its number there."""

    labels: np.ndarray
    old_otus: np.ndarray
    clustering: Clustering


def cluster_features_fit(
    sequences: Sequences,
    table: Counts,
    reference_sequences: Sequences,
    reference_assignments: Assignments = None,  # type: ignore[assignment]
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
    cutoff = _cutoff(cutoff, reference_assignments)
    arguments = dict(locals())
    settings = chosen_settings(arguments)
    reference, known = _reference(reference_sequences, reference_assignments)
    known_labels, known_otus = known.numbered()
    given = sequences_of(table, sequences)
    require_bases(given)
    with use_threads(threads):
        by_nearest = reference_assignments is None or _are_much_shorter(
            table, given, reference
        )
        if by_nearest or not (reference.aligned and given.aligned):
            reference, given = on_one_strand(reference.degapped()), given.degapped()
        footing = on_one_footing(table, given, reference, regions_may_differ=True)
        footed, queries = footing.table, _in_region(footing, reference)
        distance = chosen_distance(queries, arguments)
        fit = _by_nearest if by_nearest else _by_optifit
        labels, old_otus, clustering = fit(
            queries, reference, known_labels, mode == "closed", distance, settings
        )

    # Each of the table's features gets a reference OTU's id, or else a new one.
    commonest = most_abundant(labels, footed.feature_totals)
    new_otus = _new_ids(footed.feature_ids, known_otus)[commonest]
    otus = np.where(old_otus >= 0, known_otus[old_otus], new_otus)[footing.columns]
    ids, reads = table.feature_ids, table.feature_totals
    fitted = old_otus[footing.columns] >= 0

    kept = fitted | (mode == "open")
    left_out = _report_left_out(ids, reads, kept)
    assignments = Assignments(ids, otus, cutoff).take(kept)
    columns, otu_ids = assignments.numbered()
    clustered = collapse(table.take_features(np.flatnonzero(kept)), columns, otu_ids)
    members = commonest[footing.columns][kept][np.unique(columns, return_index=True)[1]]
    representatives = _representatives(otu_ids, queries.take(members), reference, known)

    stats = clustering.stats(
        settings.described()
        | recorded(footing)
        | {"mode": mode, "left_out": left_out, "by_nearest": by_nearest},
        fitted_features=fitted.sum(),
        left_out_features=len(left_out),
        left_out_reads=reads[~kept].sum(),
    )
    if keep_reference:
        reads_kept = queries.take(footing.columns[kept])
        assignments = _with_reference(assignments, reads_kept, known, reference)
    return clustered, representatives, assignments, stats


def _cutoff(cutoff: float | None, assignments: Assignments | None) -> float:
    """Return the cutoff that was asked for, or else the one that made the OTUs."""
    if cutoff is not None:
        return cutoff
    if assignments is None:
        return DEFAULT_CUTOFF
    if assignments.cutoff is None:
        raise InputError(
            "Set cutoff to the distance that the reference's OTUs were made at, such as "
            "0.03 for 97% identity. They do not record it."
        )
    return assignments.cutoff


def _reference(
    sequences: Sequences, assignments: Assignments | None
) -> tuple[Sequences, Assignments]:
    """Pair the reference's sequences with OTUs. With none given, each is its own."""
    if assignments is not None:
        assignments = spelled_like(assignments, sequences.ids)
        remedy = (
            "Give the reference's sequences as they were before clustering, one for each "
            "feature of its assignments."
        )
        sequences = sequences.take(locate(assignments.ids, sequences.ids, remedy))
    sequences = sorted_sequences(sequences)
    require_bases(sequences)
    return sequences, assignments or Assignments(sequences.ids, sequences.ids)


def _are_much_shorter(table: Counts, queries: Sequences, reference: Sequences) -> bool:
    least = DEFAULT_COVERAGE * np.quantile(
        reference.degapped().lengths, _SHORTEST_REFERENCES
    )
    short = Occurrences.of(table.matrix).share(queries.degapped().lengths < least)
    return bool(np.mean(short >= _SHORT_FEATURES) >= _SHORT_SAMPLES)


def _by_optifit(
    queries: Sequences,
    reference: Sequences,
    known: np.ndarray,
    closed: bool,
    distance: Distance,
    settings: Settings,
) -> _Fit:
    from q2_otukernel.core.clustering.methods import fit
    from q2_otukernel.core.neighbors.search import close_links

    if queries.aligned and reference.lengths[0] != queries.lengths[0]:
        raise InputError(
            "Align the sequences and the reference together, or give either unaligned. "
            f"They have {queries.lengths[0]:,} and {reference.lengths[0]:,} columns."
        )
    # A query that the reference already holds, under any id, is that sequence.
    pool, places = reference.extended(queries)
    require_searchable(pool, distance)
    clustering = fit(close_links(pool, settings.cutoff, distance), known, closed, settings)
    old_otus = np.full(len(pool), -1)
    old_otus[clustering.labels[: len(known)]] = known
    labels = clustering.labels[places]
    return _Fit(labels, old_otus[labels], clustering)


def _by_nearest(
    queries: Sequences,
    reference: Sequences,
    known: np.ndarray,
    closed: bool,
    distance: Distance,
    settings: Settings,
) -> _Fit:
    from q2_otukernel.core.clustering.matching import nearest_otus, with_new_otus

    old_otus = nearest_otus(
        queries, reference, known, settings.cutoff, distance.min_coverage
    )
    clustering = with_new_otus(queries, distance, old_otus, closed, settings)
    return _Fit(clustering.labels, old_otus, clustering)


def _representatives(
    otu_ids: np.ndarray, members: Sequences, reference: Sequences, known: Assignments
) -> Sequences:
    """Give an OTU the reference sequence that it is named after, or else a member's."""
    namesakes = pd.Index(known.ids).get_indexer(otu_ids)
    own = (namesakes >= 0) & (known.otus[namesakes] == otu_ids)
    texts = np.array(members.texts(), object)
    texts[own] = reference.texts(namesakes[own])
    return Sequences.of(otu_ids, texts.tolist(), reference.aligned).degapped()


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


def _in_region(footing: Footing, reference: Sequences) -> Sequences:
    given, inside = footing.sequences, cut_to_reference(footing, reference)
    if inside is not given:
        lost = given.degapped().lengths - inside.degapped().lengths
        warn(
            f"{np.count_nonzero(lost):,} of {len(lost):,} features ran past the stretch "
            "that the reference covers, and were compared without up to "
            f"{lost.max():,} bases.",
            given.ids[lost > 0],
        )
    return inside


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
            f"{quoted(ids[~kept])}. summarize-clustering lists them all.",
            ids[~kept],
        )
    return dict(zip(ids[~kept].tolist(), reads[~kept].tolist(), strict=True))


def _with_reference(
    queries: Assignments, reads: Sequences, known: Assignments, reference: Sequences
) -> Assignments:
    namesakes = pd.Index(known.ids).get_indexer(queries.ids)
    rows = np.flatnonzero(namesakes >= 0)
    # A read may have been cut, and is then a part of what the reference has.
    texts = (
        reads.take(rows).degapped().texts(),
        reference.take(namesakes[rows]).degapped().texts(),
    )
    if clash := [
        row for row, part, whole in zip(rows, *texts, strict=True) if part not in whole
    ]:
        raise InputError(
            "Give different sequences different ids, or turn off keep_reference. The "
            f"reference has another sequence under {quoted(queries.ids[clash])}."
        )
    new = queries.take(namesakes < 0)
    ids, otus = np.append(known.ids, new.ids), np.append(known.otus, new.otus)
    return Assignments(ids, otus, queries.cutoff)
