"""Checks for the arguments that fitting and cross-validating a trait model share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.depth import deep_samples
from q2_otukernel.common.inputs import (
    on_one_footing,
    require_content,
    require_reads,
    sequences_of,
)
from q2_otukernel.common.kernel_inputs import chosen_kernel, require_size
from q2_otukernel.common.metadata import study_design
from q2_otukernel.common.notes import warn, warn_ignored
from q2_otukernel.common.subjects import unused_levels
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.candidates import CLADE, LOGS, PRESENCE, Candidate, KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.kernels.description import PARAMETERS, Kernel
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import Sequences

FEWEST_SAMPLES, MOST_SAMPLES = 4, 20_000
# Square matrices that a fit or a prediction holds at once, and that effects do.
_MATRICES, _MATRICES_FOR_EFFECTS = 6, 9
_OTHER_MEMBERS, _MEMBER_BYTES = 6, 2**30
# What the clade kernel makes of the names that beta-clade-kernel knows.
_CLADE_TRANSFORMS = {None: LOGS, "log1p": LOGS, "presence": PRESENCE}


def chosen_search(arguments: Mapping[str, Any]) -> KernelSearch:
    """Make the search that an action's arguments describe."""
    search = arguments["search"]
    if search == "none":
        return KernelSearch.none(_given_candidate(arguments))
    names = "kernel", "k", *PARAMETERS, "transform", "sample_kernel"
    given = {name: arguments[name] for name in names if arguments[name] is not None}
    if not arguments["normalize"]:
        given["normalize"] = False
    warn_ignored(given, f"search={search} chooses its own kernels. Set search to none")
    if search == "paper":
        return KernelSearch.paper()
    return KernelSearch.auto(arguments["average"])


def _given_candidate(arguments: Mapping[str, Any]) -> Candidate:
    name, transform = arguments["kernel"] or "spectrum", arguments["transform"]
    if clades := name == CLADE:
        name, transform = "identity", _CLADE_TRANSFORMS.get(transform, transform)
    kernel = chosen_kernel({**arguments, "kernel": name})
    return Candidate(
        kernel, transform or "relative", arguments["sample_kernel"] or "linear", clades
    )


def require_depths(table: Counts, candidates: Iterable[Candidate]) -> None:
    """Refuse samples with no reads; and proportions, if a candidate thins the reads."""
    require_reads(table)
    if any(each.thinned for each in candidates):
        deep_samples(table, 0)


def with_labels(values: pd.Series, labels: list[str]) -> pd.Series:
    """Labels such as 1 and 2 arrive as numbers unless the file declares them."""
    if values.dtype.kind != "f":
        return values
    numbers = pd.to_numeric(pd.Series(labels, labels), errors="coerce")
    known = {x: label for label, x in numbers.drop_duplicates(keep=False).items()}
    return pd.Series([known.get(x, x) for x in values], values.index, name=values.name)


def trait_study(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None,
    covariates: list[str] | None,
    search: KernelSearch,
) -> Study:
    """Return the samples that have every value, with their sequences on one footing."""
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
    require_depths(table, search.candidates)
    # Even the identity kernel needs one strand, to recognise another run's features.
    gaps = max(each.kernel.gaps for each in search.candidates)
    costliest = Kernel("gappy-pair", 15, gaps=gaps) if gaps else Kernel("spectrum", 30)
    require_size(costliest, sequences_of(table, sequences))
    table, sequences, *_ = on_one_footing(table, sequences)
    subjects = np.arange(count) if design.subjects is None else design.subjects
    subjects = pd.factorize(subjects)[0]
    others = metadata.to_dataframe().loc[table.sample_ids]
    others = others.drop(
        columns=[column, subject_column, *design.covariates], errors="ignore"
    )
    if found := unused_levels(others, design.values.to_numpy(), subjects):
        warn(
            f"Do samples that share a value of {quoted(found)} share a subject, a cage or "
            "the like? Then name that column in subject_column, or the model is judged on "
            "subjects that it has seen, and looks better than it is."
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
    # A blend's other members add their kernels, and the new samples' rows of them.
    others = min(_OTHER_MEMBERS * 8 * training * (training + new), _MEMBER_BYTES)
    needed = 8 * training * (matrices * training + new) + others
    job = f"{training:,} training samples and {new:,} new ones"
    require_memory(needed, job, "Give fewer samples")
