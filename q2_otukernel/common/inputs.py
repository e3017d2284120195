"""Checks and id matching for the tables and sequences that actions share.

Everything comes out sorted by id, so no result depends on the order of a file.
"""

import numpy as np

from q2_otukernel.common.framework import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import id_order, locate
from q2_otukernel.core.sequences.encoding import Sequences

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
    remedy = "Give a sequence for every feature, or filter the table by the sequences."
    return _within_limit(sequences.take(locate(table.feature_ids, sequences.ids, remedy)))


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


def on_one_strand(sequences: Sequences, reference: Sequences | None = None) -> Sequences:
    """Reverse-complement those clearly opposite to ``reference``, or to the majority."""
    from q2_otukernel.core.sequences.strand import REVERSED, UNCLEAR, strands

    if sequences.aligned:
        return sequences
    calls = strands(sequences, reference)
    if (opposite := calls == REVERSED).any():
        warn(
            f"{opposite.sum():,} of {len(calls):,} sequences were on the other strand, and "
            f"were read as their reverse complements: {quoted(sequences.ids[opposite])}. "
            f"{np.sum(calls == UNCLEAR):,} gave no clear evidence, and were "
            "left as they are."
        )
    return sequences.reverse_complemented(opposite)


def _within_limit(sequences: Sequences) -> Sequences:
    limit = WIDEST_ALIGNMENT if sequences.aligned else LONGEST_SEQUENCE
    if (long := sequences.lengths > limit).any():
        raise InputError(
            f"Give marker-gene sequences of at most {limit:,} letters. "
            f"Longer: {quoted(sequences.ids[long])}."
        )
    return sequences
