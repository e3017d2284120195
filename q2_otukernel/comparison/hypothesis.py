"""From metadata columns to the questions that a test answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.metadata import StudyDesign, study_design
from q2_otukernel.common.notes import warn
from q2_otukernel.common.subjects import unused_levels
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.mmd.design import Design, Question, columns_of, products
from q2_otukernel.core.mmd.findings import OVERALL, PAIR, TERM, Setup
from q2_otukernel.core.mmd.units import FREE, WHOLE, codes_of

# Groups, numeric covariates and levels of categorical ones, together.
MOST_TERMS = 1_000
# These make 4,950 pairs.
MOST_PAIRED_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Comparison:
    """One row of the result. ``samples`` are positions among the tested ones, or all."""

    name: str
    role: str
    design: Design
    samples: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The samples at ``rows``, coded for a test.

    ``values`` and ``covariates`` are their metadata. The latter include the column of an
    interaction, whose main effect is in the model.
    """

    setup: Setup
    rows: np.ndarray
    values: pd.Series
    covariates: pd.DataFrame
    design: Design

    @property
    def groups(self) -> list[str]:
        return [] if self.setup.numeric else sorted(set(self.values))

    @property
    def overall(self) -> Comparison:
        return Comparison(OVERALL, OVERALL, self.design)

    def pairs(self) -> Iterator[Comparison]:
        """Each pair of three or more groups, on its own samples."""
        groups, question = self.groups, self.design.question
        if len(groups) > MOST_PAIRED_GROUPS:
            warn(
                f"Pairs of groups were not tested: {self.setup.column!r} has "
                f"{len(groups):,} groups, and the limit for that is {MOST_PAIRED_GROUPS}."
            )
        elif len(groups) > 2:
            for a, b in combinations(range(len(groups)), 2):
                samples = np.flatnonzero(np.isin(question.values, (a, b)))
                design = Design.of(question.take(samples))
                yield Comparison(f"{groups[a]} vs {groups[b]}", PAIR, design, samples)

    def terms(self) -> Iterator[Comparison]:
        """Each other term of the model, after all those that do not contain it."""
        question, interaction = self.design.question, self.setup.interaction
        frame = pd.concat([self.values, self.covariates], axis=1)
        for name in frame if interaction else self.covariates:
            others = _matrix(frame.drop(columns=name))
            if interaction and name not in (interaction, self.setup.column):
                others = np.hstack([others, products(*map(columns_of, question.factors))])
            own = replace(
                question, values=_coded(frame[name]), covariates=others, interaction=None
            )
            yield Comparison(name, TERM, Design.of(own))


def chosen_samples(
    metadata: Metadata, sample_ids: np.ndarray, arguments: Mapping[str, Any]
) -> StudyDesign:
    """Read the columns that an action's arguments name."""
    covariates, interaction = list(arguments["covariates"] or ()), arguments["interaction"]
    if interaction and interaction not in covariates:
        covariates.insert(0, interaction)
    column, subject_column = arguments["column"], arguments["subject_column"]
    return study_design(
        metadata, sample_ids, column, subject_column, covariates, arguments["nested_in"]
    )


def hypothesis_of(
    metadata: Metadata,
    study: StudyDesign,
    arguments: Mapping[str, Any],
    left_out: Mapping[str, list[str]] | None = None,
) -> Hypothesis:
    """Refuse a design that leaves nothing to test.

    ``left_out`` maps a reason to samples that are no part of it, beside those that lack
    a value.
    """
    gone = [id_ for ids in (left_out or {}).values() for id_ in ids]
    kept = ~study.values.index.isin(gone)
    values, covariates = study.values[kept], study.covariates[kept]
    interaction = arguments["interaction"] or None
    _require_few_terms(values, covariates, interaction)
    nesting = [codes_of(level[kept].to_numpy(str)) for _, level in study.nested_in.items()]
    if study.subjects is not None:
        nesting.insert(0, codes_of(study.subjects[kept].to_numpy(str)))
    elif nesting:
        nesting.insert(0, np.arange(len(values)))
    others = covariates.drop(columns=[interaction] if interaction else [])
    question = Question(
        _coded(values),
        nesting,
        _matrix(others),
        _coded(covariates[interaction]) if interaction else None,
        arguments["independent_samples"],
    )
    empty = {"an empty value in the metadata": study.dropped} if study.dropped else {}
    named = pd.concat([study.subjects, study.nested_in, study.covariates], axis=1)
    setup = Setup(
        column=values.name,
        subject_column=arguments["subject_column"] or None,
        covariates=list(others),
        sample_kernel=arguments.get("sample_kernel", "linear"),
        sample_ids=values.index.tolist(),
        values=values.tolist(),
        dropped={**(left_out or {}), **empty},
        nested_in=list(study.nested_in),
        interaction=interaction,
        interaction_values=covariates[interaction].tolist() if interaction else None,
        independent_samples=question.independent_samples,
        columns=named[kept].to_dict("list"),
        seed=arguments.get("seed"),
    )
    design = Design.of(question)
    _require_something_to_test(setup, design)
    _ask_about_levels(metadata, setup, question)
    return Hypothesis(setup, study.rows[kept], values, covariates, design)


def permuted(setup: Setup, design: Design) -> str:
    """Name what a design rearranges, by the metadata's columns."""
    names = ["samples"]
    if design.question.nesting:
        names += [setup.subject_column or "samples", *setup.nested_in]
    parts = [f"the changes within each {names[-1]}"] if design.reverses else []
    for level in design.levels:
        within = level + 1 < len(names) and design.decks.any()
        parts.append(names[level] + (f" within {names[level + 1]}" if within else ""))
    return "; ".join(parts)


def _coded(column: pd.Series) -> np.ndarray:
    """Keep numbers, and number labels in their sorted order."""
    return column.to_numpy() if column.dtype.kind == "f" else column.factorize(sort=True)[0]


def _matrix(frame: pd.DataFrame) -> np.ndarray:
    return CovariateCoding.learn(frame).matrix(frame)


def _require_few_terms(
    values: pd.Series, covariates: pd.DataFrame, interaction: str | None
) -> None:
    widths = {
        name: 1 if column.dtype.kind == "f" else column.nunique()
        for name, column in [(values.name, values), *covariates.items()]
    }
    terms = sum(widths.values()) + widths[values.name] * widths.get(interaction, 0)
    if terms > MOST_TERMS:
        raise InputError(
            f"Use columns with at most {MOST_TERMS:,} groups and levels in all, not "
            f"{terms:,}. A column of subjects belongs in subject_column."
        )


def _require_something_to_test(setup: Setup, design: Design) -> None:
    column, question, fit = setup.column, design.question, design.fit
    groups = [] if setup.numeric else sorted(set(map(str, setup.values)))
    every_sample = fit.rows.means.nnz == len(question.values)
    if groups and design.scheme == WHOLE and every_sample and not fit.rows.strata.any():
        sizes = np.bincount(question.values[fit.rows.firsts])
        if lone := [group for group, size in zip(groups, sizes, strict=True) if size < 2]:
            raise InputError(
                f"Remove or merge the groups of {column!r} whose samples all come from "
                f"one {permuted(setup, design)!r}: {quoted(lone)}."
            )
    if not (fit.tested_df and design.cards.size):
        if setup.interaction:
            adjusted = f", once {quoted(setup.covariates)} is allowed for"
            raise InputError(
                f"Leave out interaction, or give samples at two values of {column!r} for "
                f"each of two values of {setup.interaction!r}: nothing is left of their "
                f"interaction{adjusted if setup.covariates else ''}."
            )
        apart = "" if design.scheme == FREE else ", where it can be compared"
        raise InputError(
            f"Remove a covariate: {quoted(setup.covariates)} can tell every sample's "
            f"{column!r}{apart}, which leaves nothing to test."
        )
    if fit.residual_df < 1:
        raise InputError(
            f"Give more {'samples' if design.scheme == FREE else 'subjects'}, or fewer "
            f"covariates: the model of {column!r} fits any {design.units:,} of them "
            "exactly."
        )
    if not setup.interaction and fit.tested_df < len(groups) - 1:
        warn(
            f"Subjects or covariates account for {len(groups) - 1 - fit.tested_df:,} of "
            f"the {len(groups) - 1:,} differences between the groups of {column!r}. The "
            "overall test covers the rest."
        )


def _ask_about_levels(metadata: Metadata, setup: Setup, question: Question) -> None:
    """Name the other columns that gather the test's independent units."""
    used = {setup.column, setup.subject_column, setup.interaction}
    used |= {*setup.covariates, *setup.nested_in}
    units = question.nesting[-1] if question.nesting else np.arange(len(question.values))
    columns = metadata.to_dataframe().loc[setup.sample_ids]
    found = unused_levels(
        columns.drop(columns=used, errors="ignore"), question.values, units
    )
    if found:
        warn(
            f"Do samples that share a value of {quoted(found)} share a subject, a cage or "
            "the like? Then name that column in subject_column or nested_in, or the "
            "p-value is too small."
        )
