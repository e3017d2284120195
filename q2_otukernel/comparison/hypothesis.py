"""From metadata columns to a design that can be tested, and from a test to its row."""

from dataclasses import dataclass

import numpy as np
from qiime2 import Metadata

from q2_otukernel.common.framework import warn
from q2_otukernel.common.metadata import study_design
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.findings import COLUMNS, Setting
from q2_otukernel.core.mmd.kernel_test import KernelTest
from q2_otukernel.core.mmd.units import WHOLE

# Groups, numeric covariates and levels of categorical ones, together.
MOST_TERMS = 1_000


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The samples at ``rows``, coded for a test. ``values`` number the ``groups``."""

    setting: Setting
    rows: np.ndarray
    groups: list[str]
    values: np.ndarray
    subjects: np.ndarray | None
    covariates: np.ndarray
    design: Design


def hypothesis_of(
    metadata: Metadata,
    sample_ids: np.ndarray,
    column: str,
    subject_column: str | None,
    covariates: list[str] | None,
    sample_kernel: str,
) -> Hypothesis:
    """Read the columns, and refuse a design that leaves nothing to test."""
    study = study_design(metadata, sample_ids, column, subject_column, covariates)
    groups, values = [], study.values.to_numpy()
    if not study.numeric:
        values, labels = study.values.factorize(sort=True)
        groups = labels.tolist()
    coding = CovariateCoding.learn(study.covariates)
    terms = len(groups) + len(coding.scales) + sum(map(len, coding.levels.values()))
    if terms > MOST_TERMS:
        raise InputError(
            f"Use columns with at most {MOST_TERMS:,} groups and levels in all, not "
            f"{terms:,}. A column of subjects belongs in subject_column."
        )
    subjects = None if study.subjects is None else study.subjects.factorize()[0]
    matrix = coding.matrix(study.covariates)
    setting = Setting(
        column,
        subject_column or None,
        list(study.covariates),
        sample_kernel,
        study.values.index.tolist(),
        study.values.tolist(),
        {"an empty value in the metadata": study.dropped} if study.dropped else {},
    )
    design = Design.of(values, subjects, matrix)
    _require_something_to_test(setting, groups, design)
    return Hypothesis(setting, study.rows, groups, values, subjects, matrix, design)


def _require_something_to_test(setting: Setting, groups: list[str], design: Design) -> None:
    column, whole = setting.column, design.units.scheme == WHOLE
    if whole and design.groups is not None:
        sizes = np.bincount(design.groups)
        if lone := [group for group, size in zip(groups, sizes, strict=True) if size < 2]:
            raise InputError(
                f"Remove or merge the groups of {column!r} whose samples all come from "
                f"one {setting.subject_column!r}: {quoted(lone)}."
            )
    if not design.tested_df:
        raise InputError(
            f"Remove a covariate: {quoted(setting.covariates)} can tell every sample's "
            f"{column!r}, which leaves nothing to test."
        )
    if design.residual_df < 1:
        raise InputError(
            f"Give more {'subjects' if whole else 'samples'}, or fewer covariates: the "
            f"model of {column!r} fits any {len(design.units):,} of them exactly."
        )
    if design.tested_df < len(groups) - 1:
        warn(
            f"Subjects or covariates account for {len(groups) - 1 - design.tested_df:,} of "
            f"the {len(groups) - 1:,} differences between the groups of {column!r}. The "
            "overall test covers the rest."
        )


def table_row(comparison: str, design: Design, test: KernelTest) -> dict[str, object]:
    """Describe a test that stands alone, so that its q-value is its p-value."""
    cells = (
        *(comparison, len(design.units.of_sample), test.mmd2, test.r2),
        *(test.p_value, test.p_value, test.unbiased_mmd2, test.pseudo_f),
        np.quantile(test.null_f, 0.95, method="higher"),
        *(design.units.scheme, len(design.units), test.permutations, test.exact),
    )
    return dict(zip(COLUMNS, cells, strict=True))
