"""Checks and id matching for the tables and sequences that actions share.

Everything comes out sorted by id, so no result depends on the order of a file.
"""

from dataclasses import replace

import numpy as np

from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import id_order, locate
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.footing import Footing, common_footing
from q2_otukernel.core.sequences.occurrences import Occurrences

# Three times the longest amplicon in use, the whole rRNA operon.
LONGEST_SEQUENCE = 20_000
WIDEST_ALIGNMENT = 200_000


def sorted_sequences(sequences: Sequences) -> Sequences:
    """Return every sequence, checked."""
    if not len(sequences):
        raise InputError("Give at least one sequence: the sequence file is empty.")
    return _within_limit(sequences.take(id_order(sequences.ids)))


def sequences_of(table: Counts, sequences: Sequences) -> Sequences:
    """Return the sequence of each of the table's features; others are ignored."""
    require_content(table)
    if sequences.ids is table.feature_ids:
        return _within_limit(sequences)
    remedy = "Give a sequence for every feature, or filter the table by the sequences."
    found = sequences.take(locate(table.feature_ids, sequences.ids, remedy))
    return _within_limit(replace(found, ids=table.feature_ids))


def require_content(table: Counts) -> None:
    """Refuse a table with no samples or no features."""
    samples, features = table.matrix.shape
    if not (samples and features):
        raise InputError(
            "Give a table with at least one sample and one feature. "
            f"This one has {samples:,} samples and {features:,} features."
        )


def require_reads(table: Counts) -> None:
    """Refuse samples with no reads, which have no composition."""
    if (empty := table.sample_totals == 0).any():
        raise InputError(
            "Remove the samples that have no reads, with `qiime feature-table "
            f"filter-samples --p-min-frequency 1`: {quoted(table.sample_ids[empty])}."
        )


def require_matrix_ids(table: Counts) -> None:
    """Refuse sample ids with which QIIME 2 could not read a distance matrix back."""
    if unfit := [id_ for id_ in table.sample_ids if "," in id_]:
        raise InputError(
            "Rename the samples whose ids hold a comma, with `qiime feature-table "
            f"rename-ids`. QIIME 2 cannot read a distance matrix with {quoted(unfit)}."
        )


def on_one_footing(
    table: Counts,
    sequences: Sequences,
    reference: Sequences | None = None,
    *,
    regions_may_differ: bool = False,
) -> Footing:
    """Put a table's features on one strand, cut to the window that its runs share.

    Features that are then equal become one, under the id of one of them. A clean study
    comes back as it is. The user is warned with the result's ``sentence``.

    The strand is that of ``reference``, if one is given. Runs that share no window are
    refused or, if ``regions_may_differ``, left uncut.
    """
    from q2_otukernel.core.sequences.strand import UNCLEAR, strands, strands_in_study

    sequences = sequences_of(table, sequences)
    tails = _tails(sequences)
    sequences = sequences.without_ends(tails)
    turned = np.zeros(len(sequences), bool)
    if not sequences.aligned:
        if reference is None:
            calls = strands_in_study(sequences, Occurrences.of(table.matrix))
        else:
            calls = strands(sequences, reference)
            if (novel := calls == UNCLEAR).any():
                calls[novel] = strands(sequences.take(novel))
        turned = _reported(calls, sequences)
    sequences = sequences.reverse_complemented(turned)
    footing = common_footing(
        table, sequences, tails.any(axis=1), turned, regions_may_differ
    )
    warn_of_footing(table, footing)
    return footing


def warn_of_footing(table: Counts, footing: Footing) -> None:
    """Say what was done to a table, and name its samples that were cut or stand apart."""
    # Shallow blanks are in most studies, and are worth only their line in a report.
    totals, apart = table.sample_totals, set(footing.record.get("apart", ()))
    deep = table.sample_ids[totals >= np.median(totals) / 2]
    if footing.record:
        cut = {id_ for each in footing.record.get("cuts", ()) for id_ in each["samples"]}
        minor = footing.record.keys() == {"apart"} and apart.isdisjoint(deep)
        short = {id_ for key in ("ragged", "short") for id_ in footing.record.get(key, ())}
        warn(footing.sentence, sorted(cut | short | apart), minor=minor)


def without_tails(sequences: Sequences) -> Sequences:
    """Cut off adapters and poly-G tails, for sequences that come with no table."""
    tails = _tails(sequences)
    if (tailed := tails.any(axis=1)).any():
        warn(
            f"{tailed.sum():,} of {len(tailed):,} sequences lost a tail, such as poly-G "
            f"or an adapter: {quoted(sequences.ids[tailed])}.",
            sequences.ids[tailed],
        )
    return sequences.without_ends(tails)


def on_one_strand(sequences: Sequences, reference: Sequences | None = None) -> Sequences:
    """Reverse-complement those clearly opposite to ``reference``, or to the majority."""
    from q2_otukernel.core.sequences.strand import strands

    if sequences.aligned:
        return sequences
    return sequences.reverse_complemented(
        _reported(strands(sequences, reference), sequences)
    )


def _tails(sequences: Sequences) -> np.ndarray:
    from q2_otukernel.core.sequences.tails import tail_lengths

    # An aligner has dealt with the tails.
    if sequences.aligned:
        return np.zeros((len(sequences), 2), np.int64)
    return tail_lengths(sequences)


def _reported(calls: np.ndarray, sequences: Sequences) -> np.ndarray:
    """Return a mask of the sequences on the other strand, and warn of them."""
    from q2_otukernel.core.sequences.strand import REVERSED, UNCLEAR

    if (opposite := calls == REVERSED).any():
        warn(
            f"{opposite.sum():,} of {len(calls):,} sequences were on the other strand, and "
            f"were read as their reverse complements: {quoted(sequences.ids[opposite])}. "
            f"{np.sum(calls == UNCLEAR):,} gave no clear evidence, and were "
            "left as they are.",
            sequences.ids[opposite],
        )
    return opposite


def _within_limit(sequences: Sequences) -> Sequences:
    limit = WIDEST_ALIGNMENT if sequences.aligned else LONGEST_SEQUENCE
    if (long := sequences.lengths > limit).any():
        raise InputError(
            f"Give marker-gene sequences of at most {limit:,} letters. "
            f"Longer: {quoted(sequences.ids[long])}."
        )
    return sequences
