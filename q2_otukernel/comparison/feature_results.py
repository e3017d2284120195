"""Test the features and their sets, and gather the two tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.common.names import feature_names
from q2_otukernel.common.notes import warn
from q2_otukernel.comparison.feature_sets import named_taxa, sequence_clades
from q2_otukernel.comparison.hypothesis import Hypothesis, permuted
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.mmd.balancing import balanced
from q2_otukernel.core.mmd.contrasts import (
    Contrast,
    background_of,
    compared_groups,
    contrasts_of,
    main_effects_of,
)
from q2_otukernel.core.mmd.differences import CLADES, FEATURES, TAXA, TESTED_AS, Differences
from q2_otukernel.core.mmd.differential import differential
from q2_otukernel.core.mmd.feature_tests import least_p_of
from q2_otukernel.core.mmd.findings import Setup
from q2_otukernel.core.sequences.footing import Footing
from q2_otukernel.core.taxonomy.lineages import Lineages

# Each comparison is a test of every feature.
MOST_COMPARISONS = 100
PLOTTED = 12


def differences_of(
    hypothesis: Hypothesis,
    footing: Footing,
    feature_ids: np.ndarray,
    taxonomy: Lineages | None,
    seed: int,
) -> tuple[Differences, Differences]:
    """``feature_ids`` are those given. Features that the footing joined share a result."""
    setup, table = hypothesis.setup, footing.table
    if len(present := table.feature_ids[table.feature_totals > 0]) < 2:
        raise InputError(
            "Give a table with two or more features: abundances are relative to each "
            f"other, and only {quoted(present)} has reads."
        )
    contrasts = _contrasts(hypothesis)
    least_p = min(len(contrasts) * min(map(least_p_of, contrasts)), 1.0)
    if least_p > LEVEL:
        warn(
            "No result could have been significant: the least p-value that this design "
            f"allows is {least_p:.3g}. It permutes {permuted(setup, hypothesis.design)}."
        )
    question = hypothesis.design.question
    even = balanced(table.matrix, [*main_effects_of(question), *contrasts], seed)
    background = background_of(question)
    reads_kept = float(even.rates.mean())
    shares = sparse.csc_matrix(sparse.diags(1 / table.sample_totals) @ table.matrix)
    comparisons = np.array([_comparison(setup, each) for each in contrasts], object)

    def tested(
        kind: str, members: sparse.spmatrix, facts: pd.DataFrame, columns: np.ndarray
    ) -> Differences:
        """Row i of ``facts`` is of the set that is column ``columns[i]`` of ``members``."""
        sums = None if kind == FEATURES else members
        found = differential(even, contrasts, background, seed, sums)
        own = sparse.csc_matrix(shares @ members)
        numbers = pd.DataFrame(
            {
                "effect": found.effects,
                "lower": found.effects - found.margins,
                "upper": found.effects + found.margins,
                "p-value": found.p_values,
                "q-value": found.q_values,
                "comparison": comparisons[found.contrasts],
                "prevalence": np.diff(own.indptr) / own.shape[0],
                "mean-share": np.asarray(own.mean(axis=0)).ravel(),
            }
        )
        rows = pd.concat([numbers.iloc[columns].set_axis(facts.index), facts], axis=1)
        order = np.lexsort((columns, -rows["effect"].abs(), rows["p-value"]))
        plotted = own[:, pd.unique(columns[order])[:PLOTTED]].toarray().T
        rows = rows.iloc[order].rename_axis("id")
        return Differences(kind, setup, rows, plotted, reads_kept, even.centred, least_p)

    sets = sequence_clades(footing) if taxonomy is None else named_taxa(taxonomy, footing)
    names = {"name": feature_names(feature_ids, taxonomy), **sets.of_features}
    if len(table.feature_ids) < len(feature_ids):
        names[TESTED_AS] = table.feature_ids[footing.columns]
    alone = sparse.identity(len(table.feature_ids), format="csc")
    sizes = np.bincount(footing.columns) @ sets.members
    return (
        tested(FEATURES, alone, pd.DataFrame(names, feature_ids), footing.columns),
        tested(
            CLADES if taxonomy is None else TAXA,
            sets.members,
            sets.facts.assign(features=sizes.astype(np.int64)),
            np.arange(len(sizes)),
        ),
    )


def _contrasts(hypothesis: Hypothesis) -> list[Contrast]:
    setup, question = hypothesis.setup, hypothesis.design.question
    count = np.prod([len(compared_groups(factor)) for factor in question.factors])
    if count > MOST_COMPARISONS:
        raise InputError(
            f"Merge some groups of {setup.column!r}, or keep fewer: they make {count:,} "
            f"comparisons of each feature, and the limit is {MOST_COMPARISONS}."
        )
    if not (contrasts := contrasts_of(question)):
        raise InputError(
            f"Give more subjects, or fewer covariates: no group of {setup.column!r} can "
            "be compared with the others."
        )
    return contrasts


def _comparison(setup: Setup, contrast: Contrast) -> str:
    """Say what a contrast's effect is of, so that a positive one is more in the first."""
    first = _factor(setup.column, setup.values, contrast.groups[0])
    if not (setup.interaction and setup.interaction_values):
        return first
    second = _factor(setup.interaction, setup.interaction_values, contrast.groups[1])
    return f"({first}) by ({second})"


def _factor(column: str, values: Sequence[object], group: int | None) -> str:
    if group is None:
        return f"per unit of {column}"
    groups = sorted(set(map(str, values)))
    return f"{groups[group]} vs {groups[0] if len(groups) == 2 else 'the rest'}"
