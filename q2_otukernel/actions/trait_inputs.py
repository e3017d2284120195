"""Checks for the arguments that fitting and cross-validating a trait model share."""

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.actions.inputs import require_content, require_reads, sequences_of
from q2_otukernel.actions.kernel_inputs import chosen_kernel, ready_for
from q2_otukernel.actions.metadata import study_design
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp.candidates import Candidate, Search
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.memory import available_bytes
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.framework import warn

FEWEST_SAMPLES, MOST_SAMPLES = 4, 20_000
# Square matrices that a fit or a prediction holds at once, and that effects do.
_MATRICES, _MATRICES_FOR_EFFECTS = 6, 9


def chosen_search(
    search: str,
    average: bool,
    kernel: str | None,
    k: int | None,
    mismatches: int | None,
    gaps: int | None,
    normalize: bool,
    transform: str | None,
    sample_kernel: str | None,
) -> Search:
    if search == "none":
        string_kernel = chosen_kernel(kernel or "spectrum", k, mismatches, gaps, normalize)
        return Search.none(
            Candidate(string_kernel, transform or "relative", sample_kernel or "linear")
        )
    given = {"kernel": kernel, "k": k, "mismatches": mismatches, "gaps": gaps}
    given |= {"transform": transform, "sample_kernel": sample_kernel}
    ignored = [f"{name}={value}" for name, value in given.items() if value is not None]
    if ignored := ignored + ["normalize=False"] * (not normalize):
        warn(
            f"Ignored, because search={search} chooses its own kernels: "
            f"{', '.join(ignored)}. Set search to none to use them."
        )
    return Search.auto(average) if search == "auto" else Search.paper()


def trait_study(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None,
    covariates: list[str] | None,
    search: Search,
) -> Study:
    """Return the samples that have every value, with their sequences on one strand."""
    require_content(table)
    design = study_design(metadata, table.sample_ids, column, subject_column, covariates)
    if not FEWEST_SAMPLES <= (count := len(design.rows)) <= MOST_SAMPLES:
        raise InputError(
            f"Give from {FEWEST_SAMPLES} to {MOST_SAMPLES:,} samples with a value of "
            f"{column!r}, not {count:,}."
        )
    require_room(count)
    _require_usual_units(pd.concat([design.values, design.covariates], axis=1))
    table = table.take_samples(design.rows)
    require_reads(table)
    # Even the identity kernel needs one strand, to recognise another run's features.
    gaps = max(each.kernel.gaps for each in search.candidates)
    costliest = Kernel("gappy-pair", 15, gaps=gaps) if gaps else Kernel("spectrum", 30)
    sequences = ready_for(costliest, sequences_of(table, sequences))
    subjects = (
        np.arange(count) if design.subjects is None else pd.factorize(design.subjects)[0]
    )
    return Study(table, sequences, design.values, subjects, design.covariates)


def _require_usual_units(columns: pd.DataFrame) -> None:
    """Refuse numbers whose squares a float cannot hold."""
    for name, size in columns.select_dtypes(float).abs().max().items():
        if size and not 1e-100 <= size <= 1e100:
            raise InputError(
                f"Give {name!r} in another unit, or as logarithms: its values reach "
                f"{size:.3g}, and must reach between 1e-100 and 1e100."
            )


def require_room(training: int, new: int = 0, effects: bool = False) -> None:
    """Refuse a fit, predictions for new samples or effects that memory cannot hold."""
    matrices = _MATRICES_FOR_EFFECTS if effects else _MATRICES
    needed = 8 * training * (matrices * training + new)
    if needed > (free := available_bytes()):
        raise InputError(
            f"Give the job more memory, or fewer samples: {training:,} training samples "
            f"and {new:,} new ones need about {needed / 1e9:.1f} GB, and "
            f"{free / 1e9:.1f} GB is free."
        )
