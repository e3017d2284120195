"""The report of a comparison of features: the hits, and what their effects mean."""

from collections.abc import Sequence

import pandas as pd

from q2_otukernel.common.page import Facts, Plot, Section, Table, shown
from q2_otukernel.comparison.feature_figures import (
    MOST_GROUPS,
    abundance_figure,
    effects_figure,
)
from q2_otukernel.comparison.method_report import dropped_samples
from q2_otukernel.comparison.report import doubts
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.mmd.differences import CLADES, FEATURES, TAXA, Differences
from q2_otukernel.core.mmd.findings import Setting

_LISTED, _LISTED_WITH_NO_HIT = 25, 5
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
    facts = {"Samples": len(first.setting.sample_ids)} | {
        f"{each.kind.capitalize()} that differ": len(_hits(each)) for each in results
    }
    notes = [*doubts(first.setting), *reading(first)]
    brief = Section("In brief", [verdict(results), Facts(facts), *notes])
    return [brief, *map(hits_section, results), _method_section(first)]


def verdict(results: Sequence[Differences]) -> str:
    """Say in a sentence how many differ."""
    setting, least_p = results[0].setting, results[0].least_p
    counts = " and ".join(
        f"{len(_hits(each)):,} of {len(each.table):,} {each.kind}" for each in results
    )
    how = f"differ with {setting.column}"
    if setting.interaction:
        how += f" in how they go with {setting.interaction}"
    if setting.covariates:
        how += f", after adjusting for {', '.join(setting.covariates)}"
    text = f"At a false discovery rate of {LEVEL:.0%}, {counts} {how}."
    if least_p > LEVEL:
        text += (
            f" That says little: the least p-value that this design allows is "
            f"{shown(least_p)}."
        )
    return text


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
    texts = [f"{_meaning(found.setting)} {zero}"]
    if found.reads_kept < _FEW_READS_KEPT:
        texts.append(
            f"Only {found.reads_kept:.0%} of a sample's reads could be used, on average, "
            "to match the shallowest side of the comparison. To find more, leave out "
            "blanks and other shallow groups, or raise sampling_depth."
        )
    return texts


def _meaning(setting: Setting) -> str:
    """Say what an effect is, and against which group."""
    text = f"An effect is the log2 fold change {_change(setting.column, setting.values)}"
    if setting.interaction and setting.interaction_values:
        inner = _change(setting.interaction, setting.interaction_values)
        outer = _change(setting.column, setting.values)
        text = (
            f"Take the log2 fold change {inner}. An effect is how much greater that is "
            f"{outer}"
        )
    text += ": 1 is twice as much, and -1 is half."
    columns = setting.values, setting.interaction_values or setting.values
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
    return found.table[found.table["q-value"] <= LEVEL]


def hits_section(found: Differences) -> Section:
    """List and plot the rows that differ, the strongest evidence first."""
    hits, kind = _hits(found), found.kind
    stem, heading = kind.split()[-1], f"{kind.capitalize()} that differ"
    about = [_ROWS[kind]] if _ROWS[kind] else []
    columns = ["name", "comparison", "effect", "lower", "upper", "p-value", "q-value"]
    listed = hits.head(_LISTED) if len(hits) else found.table.head(_LISTED_WITH_NO_HIT)
    tables = [
        Table(
            f"strongest-{stem}",
            listed[[*columns, "prevalence"]].reset_index(drop=True),
            f"The {len(listed):,} with most evidence. Prevalence is the share of samples "
            "that have it.",
        ),
        Table(f"all-{stem}", found.table, "Every row, with its id.", shown_rows=0),
    ]
    if hits.empty:
        text = f"None was shown to differ, at a false discovery rate of {LEVEL:.0%}."
        return Section(heading, [text, *about, *tables])
    rises = (hits["effect"] > 0).sum()
    text = (
        f"With a q-value of at most {LEVEL}, the effect is positive for {rises:,} and "
        f"negative for {len(hits) - rises:,}."
    )
    plotted = hits.head(len(found.shares))
    effects = f"The {len(listed):,} with most evidence, and their 95% intervals."
    abundances = (
        f"The share of each sample's reads, for the {len(plotted):,} with most evidence. "
        "These are as sequenced, with no allowance for subjects, covariates or blooms."
    )
    if not found.setting.numeric:
        abundances += " A line marks a group's median."
        if len(set(found.setting.values)) > MOST_GROUPS:
            abundances += f" The {MOST_GROUPS} largest groups are shown."
    plots = [
        Plot(f"{stem}-effects", effects_figure(listed), effects),
        Plot(
            f"{stem}-abundances",
            abundance_figure(plotted, found.shares, found.setting),
            abundances,
        ),
    ]
    return Section(heading, [text, *about, *plots, *tables])


def _method_section(found: Differences) -> Section:
    setting = found.setting
    units = "Samples were taken to be independent."
    if levels := [name for name in (setting.subject_column, *setting.nested_in) if name]:
        units = f"The permutations respect {', within '.join(levels)}."
    return Section(
        "How it was tested",
        [
            f"Each p-value is from permutations of that row's own abundances. {units} An "
            "interval leaves out zero when its p-value is below 0.05, which happens by "
            "chance to one row in twenty. Go by the q-value, which allows for testing all "
            "the rows of a table.",
            "So that depth cannot pass for a difference, reads were drawn at random from "
            f"the deeper side of the comparison. A sample kept {found.reads_kept:.0%} of "
            "its reads, on average.",
            *dropped_samples(setting),
        ],
    )
