"""Labels, traits, subjects and covariates, from sample metadata."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.labels import check_covariate, check_groups, check_subjects
from q2_otukernel.common.notes import warn
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, locate


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """The samples that have every value asked for, sorted by id.

    ``rows`` are their positions among the ids given. Numeric columns are float64
    and categorical ones hold ``str``. ``dropped`` are the other samples' ids.
    ``nested_in`` has the levels above the subject, innermost first.
    """

    rows: np.ndarray
    values: pd.Series
    subjects: pd.Series | None
    covariates: pd.DataFrame
    dropped: list[str]
    nested_in: pd.DataFrame

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind == "f"


def study_design(
    metadata: Metadata,
    sample_ids: np.ndarray,
    column: str,
    subject_column: str | None = None,
    covariates: Sequence[str] | None = None,
    nested_in: Sequence[str] | None = None,
) -> StudyDesign:
    """Read and check the columns of a test or a model."""
    covariates = list(covariates or ())
    nesting = [*([subject_column] if subject_column else []), *(nested_in or ())]
    names = [column, *covariates, *nesting]
    if len(set(names)) < len(names):
        raise InputError(
            "Name each column once, as the column, the subject column, a level above it "
            f"or a covariate. Given: {quoted(names)}."
        )
    order = id_order(sample_ids)
    frame = metadata_columns(metadata, sample_ids[order], names, nesting)
    complete = frame.notna().all(axis=1).to_numpy()
    dropped = frame.index[~complete].tolist()
    if not complete.any():
        raise InputError(
            f"Choose other columns: no sample has a value in all of {quoted(names)}."
        )
    if dropped:
        warn(
            f"{len(dropped):,} of {len(frame):,} samples have an empty value in "
            f"{quoted(frame.columns[frame.isna().any()])} and were left out: "
            f"{quoted(dropped)}.",
            dropped,
        )
    frame = frame[complete]
    _require_variation(frame[column])
    for name in covariates:
        check_covariate(frame[name])
    subjects = frame[subject_column].astype(str) if subject_column else None
    _require_nesting(frame[nesting])
    above = frame[list(nested_in or ())].astype(str)
    return StudyDesign(
        order[complete], frame[column], subjects, frame[covariates], dropped, above
    )


def metadata_columns(
    metadata: Metadata,
    sample_ids: np.ndarray,
    names: Sequence[str],
    of_subjects: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the named columns for these samples, with NaN for an empty cell.

    The columns ``of_subjects`` hold ids, and the others labels or numbers.
    """
    _require_columns(metadata, names)
    rows = _rows(metadata, sample_ids)
    frame = pd.DataFrame(
        {name: metadata.get_column(name).to_series().iloc[rows] for name in names},
        index=pd.Index(sample_ids, name="id"),
    )
    for name in names:
        values = frame[name].dropna()
        if name in of_subjects:
            check_subjects(values)
        elif values.dtype.kind != "f":
            check_groups(values, metadata.get_column(name).to_series().dropna())
    return frame


def column_to_show(
    metadata: Metadata | None, name: str | None, sample_ids: Sequence[str] = ()
) -> pd.Series | None:
    """Return a column that is only drawn, and so may have any labels and empty cells."""
    if not name:
        return None
    if metadata is None:
        raise InputError(f"Give the metadata that has the column {name!r}.")
    _require_columns(metadata, [name])
    return metadata.get_column(name).to_series().iloc[_rows(metadata, as_ids(sample_ids))]


def _rows(metadata: Metadata, sample_ids: np.ndarray) -> np.ndarray:
    remedy = "Give a metadata row for every sample, or filter the samples by the metadata."
    return locate(sample_ids, as_ids(metadata.ids), remedy)


def _require_columns(metadata: Metadata, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in metadata.columns]:
        known = {name.casefold(): name for name in metadata.columns}
        closest = difflib.get_close_matches(
            unknown[0].casefold(), known, len(known) or 1, 0
        )
        raise InputError(
            f"Choose a column of the metadata: it has no {quoted(unknown)}. "
            f"The closest that it has: {quoted(known[name] for name in closest)}."
        )


def _require_nesting(levels: pd.DataFrame) -> None:
    for inner, outer in pairwise(levels):
        if (split := levels.groupby(inner)[outer].nunique() > 1).any():
            raise InputError(
                f"Give each {inner!r} one {outer!r}, with ids that are not used again in "
                "another, and list nested_in from the innermost level outwards. In "
                f"several: {quoted(split.index[split])}."
            )


def _require_variation(values: pd.Series) -> None:
    sizes = values.value_counts().sort_index()
    if len(sizes) < 2:
        raise InputError(
            f"Choose a column that varies: {values.name!r} is {quoted(sizes.index)} "
            f"in all {len(values):,} samples."
        )
    if values.dtype.kind != "f" and (sizes < 2).any():
        raise InputError(
            f"Remove or merge the groups of {values.name!r} that have only one sample: "
            f"{quoted(sizes.index[sizes < 2])}."
        )
