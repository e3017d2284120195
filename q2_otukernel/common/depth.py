"""Which samples are deep enough to be compared at one depth."""

from collections.abc import Collection

import numpy as np

from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted

# Every sample is thinned to the shallowest, so one failed sample would cost the others
# nearly all their reads. Runs that differ tenfold in depth are common, and must pass.
_SHALLOW_FACTOR = 20
# A sample with this many reads is never too shallow.
_ENOUGH_READS = 5_000
# Where most samples failed, the median has too; those above this many still pass.
_FEW_READS = 500


def least_depth(table: Counts) -> int:
    """Return the reads that a sample needs if it is to set the depth for the others."""
    median, upper_quartile = np.quantile(table.sample_totals, [0.5, 0.75]) / _SHALLOW_FACTOR
    least = max(min(median, _ENOUGH_READS), min(upper_quartile, _FEW_READS))
    return max(int(np.ceil(least)), 1)


def deep_samples(table: Counts, sampling_depth: int | None) -> tuple[np.ndarray, int]:
    """Mark the samples to keep, and return the reads that they needed."""
    totals = table.sample_totals
    _require_reads_not_proportions(table)
    needed = least_depth(table) if sampling_depth is None else max(sampling_depth, 1)
    if not (deep := totals >= needed).any():
        remedy = "Lower sampling_depth" if totals.any() else "Give a table with reads"
        raise InputError(
            f"{remedy}: no sample has {needed:,} reads. Samples have "
            f"{totals.min():,.0f} to {totals.max():,.0f}."
        )
    return deep, needed


def without_shallow(table: Counts, needed: int) -> Counts:
    """Drop the samples that have fewer reads, with a note."""
    if not (shallow := table.sample_totals < needed).any():
        return table
    warn_dropped(table.sample_ids[shallow], len(shallow), too_shallow(needed))
    return table.take_samples(np.flatnonzero(~shallow))


def too_shallow(needed: int) -> str:
    """Give the reason for which a sample with fewer reads is dropped."""
    return "having no reads" if needed == 1 else f"having fewer than {needed:,} reads"


def warn_dropped(ids: Collection[str], total: int, reason: str) -> None:
    warn(dropped_sentence(ids, total, reason), sorted(ids))


def dropped_sentence(ids: Collection[str], total: int, reason: str) -> str:
    """Steps that drop the same samples get the same words, which a report shows once."""
    named = quoted(sorted(ids))
    return f"{len(ids):,} of {total:,} samples were dropped for {reason}: {named}."


def thinned_to(sampling_depth: int | None) -> float | None:
    """Return the core's depth: None for the shallowest sample's, and no limit for 0."""
    return np.inf if sampling_depth == 0 else sampling_depth


def _require_reads_not_proportions(table: Counts) -> None:
    # Counts that were corrected for copy number have fractions too, but not one total.
    totals = table.sample_totals[table.sample_totals > 0]
    fractions = table.matrix.data % 1 != 0
    if fractions.any() and (totals.max() <= 100 or np.ptp(totals) < 0.01 * totals.max()):
        features = table.feature_ids[np.unique(table.matrix.indices[fractions])]
        raise InputError(
            "Give read counts, not proportions: what a sample could have missed depends on "
            f"its depth. There are fractions for {quoted(features)}."
        )
