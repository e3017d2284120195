"""Cut a study's features to the window that its runs share, and join those then equal."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.clustering.assignments import collapse, most_abundant
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.occurrences import Occurrences

if TYPE_CHECKING:
    from q2_otukernel.core.sequences.ragged import Ragged

# Enough to show where a reference starts and ends.
_REFERENCES_SAMPLED = 200
# A reference that is this many times as long as the reads is of whole genes.
_MUCH_LONGER = 2


class Footing(NamedTuple):
    """A table and its features' sequences, and what was done to them.

    ``record`` is ready for JSON, and empty if nothing was. ``columns`` has the column of
    ``table`` that each of the given features is now in.
    """

    table: Counts
    sequences: Sequences
    record: dict[str, Any]
    columns: np.ndarray

    @property
    def sentence(self) -> str:
        return described(self.record)


def described(record: dict[str, Any], with_ids: bool = True) -> str:
    """Say what a footing's record holds, in plain text; nothing if it is empty."""
    parts = []
    if cuts := record.get("cuts"):
        samples = sorted(id_ for cut in cuts for id_ in cut["samples"])
        named = f" ({quoted(samples)})" if with_ids else ""
        places = {
            "start": "at the start",
            "middle": "between the mates",
            "end": "at the end",
        }
        losses = [
            f"{_range([cut[key] for cut in cuts])} bases {place}"
            for key, place in places.items()
            if any(cut[key] for cut in cuts)
        ]
        parts.append(
            "The samples' reads cover different stretches of the gene, and were compared "
            f"over the {record['length']:,} or so bases that they share. Those of "
            f"{len(samples):,} samples{named} lost {' and '.join(losses)}."
        )
    if ragged := record.get("ragged"):
        named = f" ({quoted(ragged)})" if with_ids else ""
        parts.append(
            f"The reads of {len(ragged):,} samples{named} stop anywhere, as after trimming "
            "by quality. Any that fall short of the shared bases count as the commonest "
            "feature that they are part of."
        )
    if short := record.get("short"):
        named = f" ({quoted(short)})" if with_ids else ""
        parts.append(
            f"The reads of {len(short):,} samples{named} are shorter than the others'. "
            "Each counts as the commonest feature that it is part of, if there is one."
        )
    if tails := record.get("tails"):
        parts.append(f"{tails:,} features lost a tail, such as poly-G or an adapter.")
    if primers := record.get("primers"):
        parts.append(f"{primers:,} features lost a primer that the others did not have.")
    if record.get("features_before") != record.get("features_after"):
        parts.append(
            f"Features that were then equal count as one: {record['features_before']:,} "
            f"became {record['features_after']:,}."
        )
    if apart := record.get("apart"):
        named = f", and will seem unlike them: {quoted(apart)}" if with_ids else ""
        parts.append(
            f"{len(apart):,} samples, perhaps blanks or failures, do not cover the stretch "
            f"that the others share{named}."
        )
    return " ".join(parts)


def _range(values: list[int]) -> str:
    low, high = min(values), max(values)
    if low == high:
        return f"{low:,}"
    return f"{low:,} to {high:,}" if low else f"up to {high:,}"


def common_footing(
    table: Counts,
    sequences: Sequences,
    tails: np.ndarray,
    turned: np.ndarray,
    regions_may_differ: bool = False,
) -> Footing:
    """Take sequences on one strand; the masks say which lost tails or were turned."""
    from q2_otukernel.core.sequences.primers import primer_lengths

    cut, ends, apart, ragged = _in_window(table, sequences, regions_may_differ)
    record: dict[str, Any] = {}
    if tails.any():
        record["tails"] = int(tails.sum())
    was_cut = cut is not sequences
    if (primers := primer_lengths(table, cut)).any():
        record["primers"] = int(np.count_nonzero(primers))
        cut = cut.without_ends(np.column_stack([primers, np.zeros_like(primers)]))
        tails = tails | (primers > 0)

    footing = Footing(table, cut, record, np.arange(len(cut)))
    if was_cut or tails.any() or turned.any():
        kept = cut.degapped()
        lost = sequences.degapped().lengths - kept.lengths - primers
        kinds, _ = pd.factorize(np.array(kept.texts(), object))
        if was_cut:
            record |= _record_of_cuts(table, ends, lost, kept.lengths)
        else:
            # Equal sequences under two ids are the user's choice, unless we made them so.
            made_equal = np.bincount(kinds, tails) > 0
            made_equal |= _from_opposite_runs(table, kinds, turned)
            kinds = np.where(made_equal[kinds], kinds, len(kinds) + np.arange(len(kinds)))
        # An id that is a sequence's hash stays true if an uncut feature lends it.
        ranked = np.lexsort((-table.feature_totals, (lost > 0) | tails | turned))
        footing = _joined(footing, most_abundant(kinds, -np.argsort(ranked)))
    return _with_short_reads_whole(footing, apart, ragged, primers > 0)


def _joined(footing: Footing, named_after: np.ndarray) -> Footing:
    """Count each of a footing's features as the one that it is named after."""
    table, sequences, record, earlier = footing
    lenders, columns = np.unique(named_after, return_inverse=True)
    if len(lenders) == len(columns):
        return footing
    record = record | {"features_before": len(earlier), "features_after": len(lenders)}
    table = collapse(table, columns, table.feature_ids[lenders])
    return Footing(table, sequences.take(lenders), record, columns[earlier])


def _with_short_reads_whole(
    footing: Footing, apart: np.ndarray, ragged: "Ragged | None", unprimed: np.ndarray
) -> Footing:
    """Count the reads that still fall short as features that hold them.

    ``unprimed`` marks the given features that lost a primer, which left them shorter.
    """
    from q2_otukernel.core.sequences.short_reads import lone_short_samples, wholes

    table, bare = footing.table, footing.sequences.degapped()
    uneven = ragged.samples if ragged else np.zeros_like(apart)
    lone = (apart | lone_short_samples(table, bare)) & ~uneven
    if not (lone.any() or uneven.any() or unprimed.any()):
        return footing
    short = (lone | uneven) @ table.matrix + np.bincount(footing.columns, unprimed) > 0
    full = np.zeros(len(bare), bool)
    if ragged:
        # Where reads were cut to one length, any of that length outranks a shorter one.
        full = bare.lengths == bare.lengths[footing.columns[ragged.features]].max()
        full &= table.feature_totals[full].sum() > table.matrix.sum() / 2
    elsewhere = ~(lone | uneven) @ table.matrix
    ranked = np.lexsort((-bare.lengths, -table.feature_totals, -elsewhere, ~full))
    found = wholes(table, bare, short & ~full, ranked)
    moved = table.matrix @ (found != np.arange(len(found)))
    apart = apart & (moved < table.sample_totals / 2)
    named = {"ragged": uneven, "short": lone & (moved > 0), "apart": apart}
    record = {key: table.sample_ids[x].tolist() for key, x in named.items() if x.any()}
    return _joined(footing._replace(record=footing.record | record), found)


def _in_window(
    table: Counts, sequences: Sequences, regions_may_differ: bool
) -> tuple[Sequences, np.ndarray, np.ndarray, "Ragged | None"]:
    """Cut to the runs' edges, and then by what pairs of their features still show.

    Return the sequences, the bases taken off their ends, a mask of the samples that do
    not cover the window, and any ragged samples.
    """
    from q2_otukernel.core.sequences.landmarks import SIDES
    from q2_otukernel.core.sequences.overruns import overruns
    from q2_otukernel.core.sequences.ragged import cuts_of_ragged_mates, ragged_samples
    from q2_otukernel.core.sequences.shifts import extra_bases
    from q2_otukernel.core.sequences.strangers import cuts_of_strangers
    from q2_otukernel.core.sequences.windows import common_features, shared_window

    if not sequences.aligned:
        sequences = cuts_of_ragged_mates(table, sequences).applied(sequences)
    bare, common = sequences.degapped(), common_features(table)
    ragged = ragged_samples(table, bare)
    ragged_side = ragged.side if ragged and ragged.is_run and ragged.by_read else None
    sides = [side for side in SIDES if side != ragged_side]

    # A shift is measured to the base, so it goes first if the runs differ in nothing else.
    ends = extra_bases(table, bare, common, sides)
    cuts, apart = shared_window(table, bare.without_ends(ends), regions_may_differ)
    if cuts.any():
        if ends.any():
            cuts, apart = shared_window(table, bare, regions_may_differ)
        sequences = cuts.applied(sequences)
        bare = sequences.degapped()
        ends = extra_bases(table, bare, common, sides)
    sequences, bare = sequences.without_ends(ends), bare.without_ends(ends)
    ends += cuts.ends

    # Runs that part at a seam meet again in the second mate. Any others part for good.
    if ragged_side is None and (seams := cuts_of_strangers(table, bare)).any():
        return seams.applied(sequences), ends + seams.ends, apart, None
    for side in sides:
        over = np.outer(overruns(table, bare, common, side), np.equal(SIDES, side))
        sequences, bare, ends = (
            sequences.without_ends(over),
            bare.without_ends(over),
            ends + over,
        )
    if ragged_side is None and (cuts.any() or ends.any()):
        # Reads that now start together show which are cut short.
        ragged = ragged_samples(table, bare)
    if ragged and ragged.is_run:
        more = ragged.cuts(table, bare)
        sequences, ends = more.applied(sequences), ends + more.ends
    apart = apart & ~ragged.samples if ragged else apart
    return sequences, ends, apart, ragged


def cut_to_reference(footing: Footing, reference: Sequences) -> Sequences:
    """Return a study's sequences, less whatever lies outside a reference's region."""
    from q2_otukernel.core.sequences.windows import shared_window

    table, bare = footing.table, footing.sequences.degapped()
    step = len(reference) // _REFERENCES_SAMPLED + 1
    sample = reference.take(np.arange(0, len(reference), step)).degapped()
    if np.median(sample.lengths) > _MUCH_LONGER * bare.lengths.max():
        return footing.sequences
    # The reference stands in as a run of two deep samples.
    run = np.full((2, len(sample)), table.sample_totals.max())
    both = Sequences.of([*bare.ids, *sample.ids], bare.texts() + sample.texts())
    samples = np.append(table.sample_ids, ["", ""])
    merged = Counts(samples, both.ids, sparse.block_diag([table.matrix, run], "csr"))
    cuts, _ = shared_window(merged, both, regions_may_differ=True)
    return footing.sequences.without_ends(cuts.ends[: len(bare)])


def _from_opposite_runs(table: Counts, kinds: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """Mark the kinds that were read from both strands, but never in one sample."""
    sizes, turns = np.bincount(kinds), np.bincount(kinds, turned)
    cells = np.bincount(kinds[table.matrix.indices], minlength=len(sizes))
    samples = collapse(table, kinds, np.arange(len(sizes))).matrix.getnnz(axis=0)
    return (turns > 0) & (turns < sizes) & (cells == samples)


def _record_of_cuts(
    table: Counts, ends: np.ndarray, lost: np.ndarray, lengths: np.ndarray
) -> dict[str, Any]:
    """Group the samples by the bases that their typical read lost."""
    held = Occurrences.of(table.matrix)
    losses = {"start": ends[:, 0], "middle": lost - ends.sum(axis=1), "end": ends[:, 1]}
    typical = pd.DataFrame({key: held.quantiles(each) for key, each in losses.items()})
    groups = typical[typical.any(axis=1)].groupby(list(losses)).groups
    return {
        "length": int(np.median(lengths[held.features])),
        "cuts": [
            dict(zip(losses, map(int, bases), strict=True))
            | {"samples": table.sample_ids[rows].tolist()}
            for bases, rows in groups.items()
        ],
    }
