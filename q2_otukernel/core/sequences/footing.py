"""Cut a study's features to the window that its runs share, and join those then equal."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.clustering.assignments import collapse
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.occurrences import Occurrences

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
    if tails := record.get("tails"):
        parts.append(f"{tails:,} features lost a tail, such as poly-G or an adapter.")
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
    from q2_otukernel.core.sequences.windows import shared_window

    bare = sequences.degapped()
    cuts = shared_window(table, bare, regions_may_differ)
    record: dict[str, Any] = {}
    if cuts.apart.any():
        record["apart"] = table.sample_ids[cuts.apart].tolist()
    if tails.any():
        record["tails"] = int(tails.sum())
    if not (cuts.any() or tails.any() or turned.any()):
        return Footing(table, sequences, record, np.arange(len(sequences)))

    cut = cuts.applied(sequences)
    kept = cut.degapped()
    lost = bare.lengths - kept.lengths
    if cuts.any():
        record |= _record_of_cuts(table, cuts.ends, lost, kept.lengths)

    kinds, _ = pd.factorize(np.array(kept.texts(), object))
    if not cuts.any():
        # Equal sequences under two ids are the user's choice, unless we made them equal.
        made_equal = np.bincount(kinds, tails) > 0
        made_equal |= _from_opposite_runs(table, kinds, turned)
        kinds = np.where(made_equal[kinds], kinds, len(kinds) + np.arange(len(kinds)))
    # An id that is a sequence's hash stays true if an uncut feature lends it.
    ranked = np.lexsort((-table.feature_totals, (lost > 0) | tails | turned))
    _, first, inverse = np.unique(kinds[ranked], return_index=True, return_inverse=True)
    named_after = np.empty_like(ranked)
    named_after[ranked] = ranked[first][inverse]
    lenders, columns = np.unique(named_after, return_inverse=True)
    if len(lenders) < len(columns):
        record |= {"features_before": len(columns), "features_after": len(lenders)}
        table = collapse(table, columns, table.feature_ids[lenders])
    return Footing(table, cut.take(lenders), record, columns)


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
    cuts = shared_window(merged, both, regions_may_differ=True)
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
