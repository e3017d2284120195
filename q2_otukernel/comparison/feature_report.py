"""The report of a comparison of features: the hits, and what their effects mean."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from q2_otukernel.common.citing import listed
from q2_otukernel.common.page import Facts, Plot, Section, Table, shown
from q2_otukernel.comparison.feature_figures import abundance_figure, effects_figure
from q2_otukernel.comparison.figures import MOST_GROUPS, groups_of
from q2_otukernel.comparison.method_report import dropped_samples
from q2_otukernel.comparison.methods_text import feature_sentences, methods_sections
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.mmd.differences import CLADES, FEATURES, TAXA, TESTED_AS, Differences
from q2_otukernel.core.mmd.findings import Setup

_PLOTTED, _LISTED, _LISTED_WITH_NO_HIT, _NAMED = 25, 10, 5, 5
_FEW_READS_KEPT = 0.2
_NESTED = "One that differs is often listed again within those above it."
_ROWS = {
    FEATURES: "",
    TAXA: f"A taxon is the sum of its features, and every rank is tested. {_NESTED}",
    CLADES: "A clade is the sum of features with similar sequences, and is named after its "
    "most abundant one: those of clade-94-2 are about 94% alike. The columns clade-97 to "
    f"clade-80 of the features' table say which features each has. {_NESTED}",
}


def difference_sections(results: Sequence[Differences]) -> list[Section]:
    """Return the whole report of one run's results."""
    first = results[0]
    facts = {"Samples": len(first.setup.sample_ids)} | hit_counts(results)
    return [
        Section("In brief", [Facts(facts), verdict(results), *reading(first)]),
        *map(hits_section, results),
        _method_section(first),
        *methods_sections(first.setup, partial(feature_sentences, results)),
    ]


def hit_counts(results: Sequence[Differences]) -> dict[str, object]:
    return {f"{each.kind.capitalize()} that differ": len(_hits(each)) for each in results}


def verdict(results: Sequence[Differences]) -> str:
    """Say how many differ, and name those with most evidence."""
    setup, least_p = results[0].setup, results[0].least_p
    counts = " and ".join(
        f"{len(_hits(each)):,} of {len(each.distinct):,} {each.kind}" for each in results
    )
    how = f"differ with {setup.column}"
    if setup.interaction:
        how += f" in how they go with {setup.interaction}"
    if setup.covariates:
        how += f", after adjusting for {listed(setup.covariates)}"
    text = f"At a false discovery rate of {LEVEL:.0%}, {counts} {how}."
    if least_p > LEVEL:
        text += (
            f" That says little: the least p-value that this design allows is "
            f"{shown(least_p)}."
        )
    # Named taxa say more than features, and features more than clades with no name.
    for found in sorted(
        results, key=lambda each: (TAXA, FEATURES, CLADES).index(each.kind)
    ):
        if len(hits := _hits(found)):
            return f"{text} {_clearest(found, hits)}"
    return text


def _clearest(found: Differences, hits: pd.DataFrame) -> str:
    if found.kind == TAXA:
        hits = hits[~hits.index.isin(list(map(_parent, hits.index)))]
    sentences = []
    for comparison, own in hits.head(_NAMED).groupby("comparison", sort=False):
        changes = (
            f"{name} is {_fold(effect)} (q = {q_value:.2g})"
            for name, effect, q_value in own[["name", "effect", "q-value"]].to_numpy()
        )
        sentences.append(f"{_in_words(found.setup, comparison)}: {'; '.join(changes)}.")
    lead = f"The {found.kind} with most evidence follow. " if len(hits) > _NAMED else ""
    return lead + " ".join(sentences)


def _parent(taxon: str) -> str:
    return taxon.rpartition(";")[0]


def _is_repeated(found: Differences, hits: pd.DataFrame) -> np.ndarray:
    """Mark the taxa whose features are just those of a lower one."""
    if found.kind != TAXA:
        return np.zeros(len(hits), bool)
    lower = set(zip(map(_parent, hits.index), hits["features"], strict=True))
    return np.array([each in lower for each in hits["features"].items()], bool)


def _in_words(setup: Setup, comparison: str) -> str:
    """Start a sentence with what an effect is of."""
    if not setup.interaction_values:
        per_unit = f"For each unit more of {setup.column}"
        return per_unit if setup.numeric else f"In {comparison}"
    groups, others = np.unique(setup.values), np.unique(setup.interaction_values)
    if setup.numeric or len(groups) > 2:
        return f"As a ratio of fold changes, {comparison}"
    if isinstance(others[0], float):
        change = f"the change for each unit of {setup.interaction}"
    elif len(others) == 2:
        change = f"the ratio of {others[1]} to {others[0]}"
    else:
        return f"As a ratio of fold changes, {comparison}"
    return f"Going by {change}, in {groups[1]} against {groups[0]}"


def _fold(effect: float) -> str:
    ratio, way = 2.0 ** min(abs(effect), 10), "higher" if effect > 0 else "lower"
    if ratio < 1.5:
        return f"{abs(100 * (2.0**effect - 1)):.2g}% {way}"
    # Where one group lacks a taxon, the estimate says only that the change is large.
    size = "over 100" if ratio > 100 else f"{ratio:.{int(ratio < 10)}f}"
    return f"{size}-fold {way}"


def reading(found: Differences) -> list[str]:
    """Say how the effects are to be read."""
    zero = (
        "It is measured from the commonest change among the features, so that one taxon's "
        "bloom does not make the others seem to fall."
        if found.centred
        else "Too few features change alike to measure it from their common change. So it "
        "is a change in share of the reads, with dominant features counted for less, and "
        "one taxon's rise may show as others' fall."
    )
    texts = [f"{_meaning(found.setup)} {zero}"]
    if found.reads_kept < _FEW_READS_KEPT:
        texts.append(
            f"Only {found.reads_kept:.0%} of a sample's reads could be used, on average, "
            "to match the shallowest side of the comparison. To find more, leave out "
            "blanks and other shallow groups, or raise sampling_depth."
        )
    return texts


def _meaning(setup: Setup) -> str:
    """Say what an effect is, and against which group."""
    text = f"An effect is the log2 fold change {_change(setup.column, setup.values)}"
    if setup.interaction and setup.interaction_values:
        inner = _change(setup.interaction, setup.interaction_values)
        outer = _change(setup.column, setup.values)
        text = (
            f"Take the log2 fold change {inner}. An effect is how much greater that is "
            f"{outer}"
        )
    text += ": 1 is twice as much, and -1 is half."
    columns = setup.values, setup.interaction_values or setup.values
    if any(len(set(each)) > 2 and isinstance(each[0], str) for each in columns):
        text += (
            " Each row shows its comparison with most evidence, and its interval and "
            "p-value allow for that choice."
        )
    return text


def _change(column: str, values: Sequence[object]) -> str:
    if isinstance(values[0], float):
        return f"for each unit more of {column}"
    first, second, *others = sorted(set(map(str, values)))
    if others:
        return f"in one group of {column} against all its other samples"
    return f"where {column} is {second}, against {first}"


def _hits(found: Differences) -> pd.DataFrame:
    rows = found.distinct
    return rows[rows["q-value"] <= LEVEL]


def hits_section(found: Differences) -> Section:
    """List and plot the rows that differ, the strongest evidence first."""
    hits, kind = _hits(found), found.kind
    stem, heading = kind.split()[-1], f"{kind.capitalize()} that differ"
    about = [_ROWS[kind]] if _ROWS[kind] else []
    if TESTED_AS in found.table:
        about.append(
            "Features that merged runs made equal are counted and listed once. The result "
            f"itself has a row for each, whose {TESTED_AS} is the id that is listed here."
        )
    columns = ["name", "comparison", "effect", "lower", "upper", "p-value", "q-value"]
    columns.append("prevalence")
    table = Table(
        f"all-{stem}",
        found.distinct,
        "The most evidence first. Prevalence is the share of samples that have it. The "
        "download has each row's id.",
        _LISTED if len(hits) else _LISTED_WITH_NO_HIT,
        [
            name
            for name in columns
            if name != "comparison" or found.table[name].nunique() > 1
        ],
    )
    if hits.empty:
        text = f"None was shown to differ, at a false discovery rate of {LEVEL:.0%}."
        return Section(heading, [text, *about, table])
    rises = (hits["effect"] > 0).sum()
    text = (
        f"With a q-value of at most {LEVEL}, the effect is positive for {rises:,} and "
        f"negative for {len(hits) - rises:,}."
    )
    drawn = ~_is_repeated(found, hits)
    # The result holds the abundances of its first rows only.
    stored = np.flatnonzero(drawn[: len(found.shares)])
    effects = "Those with most evidence, and their 95% intervals."
    if not drawn.all():
        effects += " A taxon with just the features of a lower one is not drawn."
    abundances = (
        "The share of each sample's reads, for those with most evidence. "
        "These are as sequenced, with no allowance for subjects, covariates or blooms."
    )
    setup = found.setup
    if not (setup.numeric or isinstance((setup.interaction_values or [""])[0], float)):
        abundances += " A line marks a group's median."
        if len(groups_of(setup)) > MOST_GROUPS:
            abundances += " The smallest groups share a row."
    plots = [Plot(f"{stem}-effects", effects_figure(hits[drawn].head(_PLOTTED)), effects)]
    if len(stored):
        figure = abundance_figure(hits.iloc[stored], found.shares[stored], setup)
        plots.append(Plot(f"{stem}-abundances", figure, abundances))
    return Section(heading, [text, *about, *plots, table])


def _method_section(found: Differences) -> Section:
    setup = found.setup
    units = "Samples were taken to be independent."
    if levels := [name for name in (setup.subject_column, *setup.nested_in) if name]:
        units = f"The permutations respect {', within '.join(levels)}."
    return Section(
        "How it was tested",
        [
            f"Each p-value is from permutations of that row's own abundances. {units} An "
            "interval leaves out zero when its p-value is below 0.05, which happens by "
            "chance to one row in twenty. Go by the q-value, which allows for testing all "
            "the rows of a table. The p-values allow for samples that scatter more on one "
            "side of the comparison.",
            "So that depth cannot pass for a difference, reads were drawn at random from "
            f"the deeper side of the comparison. A sample kept {found.reads_kept:.0%} of "
            "its reads, on average.",
            *dropped_samples(setup),
        ],
    )
