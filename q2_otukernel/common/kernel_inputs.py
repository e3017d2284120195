"""Checks for the arguments that every action with a string kernel shares."""

from collections.abc import Mapping
from typing import Any

from q2_otukernel.common.depth import too_shallow, warn_dropped
from q2_otukernel.common.inputs import (
    on_one_strand,
    require_reads,
    without_tails,
)
from q2_otukernel.common.notes import warn, warn_ignored
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.description import KERNELS, PARAMETERS, Kernel
from q2_otukernel.core.kernels.transforms import DEPTH_SENSITIVE, rarefied, require_counts
from q2_otukernel.core.sequences.encoding import Sequences

# Numbering words takes up to 30 bytes a base, and is done once for each gap.
MOST_LETTERS = 500_000_000
# A square matrix of this many rows takes 5 GB, and 13 GB as text.
MOST_SAMPLES = 25_000


def chosen_kernel(arguments: Mapping[str, Any]) -> Kernel:
    """Make the kernel that an action's arguments describe, with its defaults filled in."""
    name = arguments["kernel"]
    family = KERNELS[name]
    defaults = {key: PARAMETERS[key].default for key in family.parameters}
    if family.default_k:
        defaults["k"] = family.default_k
    given = {
        key: arguments[key] for key in ("k", *PARAMETERS) if arguments[key] is not None
    }
    unused = {key: value for key, value in given.items() if value and key not in defaults}
    warn_ignored(unused, f"the {name} kernel has no such parameter")
    used = {key: given.get(key, default) for key, default in defaults.items()}
    return Kernel(name, **used, normalize=arguments["normalize"])


def at_sampling_depth(
    table: Counts, transform: str, sampling_depth: int | None, seed: int
) -> Counts:
    """Rarefy if asked to, which may drop samples; insist on a choice where it matters."""
    if len(table.sample_ids) > MOST_SAMPLES:
        raise InputError(
            f"Give at most {MOST_SAMPLES:,} samples, not {len(table.sample_ids):,}."
        )
    require_counts(table.matrix, transform)
    totals = table.sample_totals
    depths = f"Samples have {totals.min():,.0f} to {totals.max():,.0f} reads."
    if sampling_depth is None and transform in DEPTH_SENSITIVE:
        raise InputError(
            "Set sampling_depth to the reads to keep of each sample, or to 0 to keep "
            f"them all: the {transform} transform mistakes depth for biology. {depths}"
        )
    if not sampling_depth:
        require_reads(table)
        if (
            sampling_depth is None
            and transform != "relative"
            and totals.max() > 2 * totals.min()
        ):
            warn(
                f"{depths} With transform={transform}, groups that differ in depth will "
                "seem to differ in composition. Set sampling_depth to rarefy, or to 0."
            )
        return table
    if (shallow := totals < sampling_depth).all():
        raise InputError(f"Lower sampling_depth from {sampling_depth:,}. {depths}")
    if shallow.any():
        warn_dropped(table.sample_ids[shallow], len(totals), too_shallow(sampling_depth))
    return rarefied(table, sampling_depth, seed)


def ready_for(kernel: Kernel, sequences: Sequences) -> Sequences:
    """Check the size of the job, and put the sequences on one strand, with no tails."""
    if kernel.name == "identity":
        return sequences
    require_size(kernel, sequences)
    return on_one_strand(without_tails(sequences))


def require_size(kernel: Kernel, sequences: Sequences) -> None:
    """Refuse more bases than a kernel can number the words of."""
    letters, most = len(sequences.letters), MOST_LETTERS // (kernel.gaps + 1)
    if letters > most and kernel.name != "identity":
        raise InputError(
            f"Filter or cluster the features first: {kernel} takes at most {most:,} "
            f"bases in all, and these sequences have {letters:,}."
        )
