"""The report of a kernel test: its verdict, and in plain words how it was reached."""

from functools import partial

import pandas as pd

from q2_otukernel.common.citing import listed
from q2_otukernel.common.page import Facts, Plot, Section, Table, shown
from q2_otukernel.comparison import figures
from q2_otukernel.comparison.method_report import method_section
from q2_otukernel.comparison.methods_text import community_sentences, methods_sections
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.comparison.sample_report import (
    depth_section,
    ordination_section,
    spread_section,
)
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.mmd.findings import KERNEL, PAIR, TERM, Findings, Setup

_NAMED_PAIRS = 3


def result_sections(findings: Findings, second: pd.Series | None = None) -> list[Section]:
    """Return the whole report of a test."""
    setup = findings.setup
    return [
        _verdict_section(findings),
        *evidence_sections(findings, second),
        *([depth_section(setup)] if setup.depths else []),
        method_section(findings),
        *methods_sections(setup, partial(community_sentences, findings)),
    ]


def evidence_sections(findings: Findings, second: pd.Series | None) -> list[Section]:
    """Return what lies behind the verdict. The ordination shows ``second`` by shape."""
    sections = [ordination_section(findings, second)]
    if findings.setup.scanned:
        sections.insert(0, _scan_section(findings))
    elif len(findings.rows(KERNEL)):
        sections.append(_kernels_section(findings))
    if len(findings.rows(TERM)):
        sections.append(_terms_section(findings))
    if len(findings.rows(PAIR)):
        sections.append(_pairs_section(findings))
    if len(findings.distances):
        sections.append(spread_section(findings))
    return sections


def verdict(findings: Findings) -> str:
    """Give the answer with its numbers, and what limits it."""
    setup, overall = findings.setup, findings.table.iloc[0]
    differs = overall["p-value"] <= LEVEL
    text = (
        f"At the {LEVEL:.0%} level, {_finding(setup, differs)} "
        f"(p = {shown(overall['p-value'])})."
    )
    least = overall.get("least-p", 1 / (overall["permutations"] + 1))
    if least > LEVEL:
        cause = "this design allows" if overall["exact"] else "these permutations allow"
        text += f" That says little: the least p-value that {cause} is {shown(least)}."
        if overall["exact"] and "changes" in overall.get("permuted", ""):
            text += (
                " There are too few subjects, or levels above them. If the samples of a "
                "subject are independent of each other, declare independent_samples."
            )
        elif overall["exact"] and overall["units"] < overall["n"]:
            text += (
                f" Its {overall['n']:,} samples are only {overall['units']:,} independent "
                f"units ({overall.get('permuted', setup.subject_column)})."
            )
    elif overall["exact"] and overall["p-value"] == least:
        text += " That is the least that this design allows."
    elif not overall["exact"] and overall["p-value"] == 1 / (overall["permutations"] + 1):
        text += (
            f" That is the least that {overall['permutations']:,} permutations can give."
        )
    term = "The interaction" if setup.interaction else f"In these data, {setup.column}"
    sees = f", going by {_seen_by(overall['kernel'])}" if "kernel" in overall else ""
    text += (
        f" {term} explains {explained(findings)} of the variation between samples "
        f"(R²){sees}."
    )
    if differs and len(findings.rows(PAIR)):
        text += f" {_pairs_verdict(findings)}"
    if len(findings.distances) and overall["spread-p-value"] <= LEVEL:
        text += (
            f" How widely samples scatter {'also differs' if differs else 'does differ'} "
            f"(p = {shown(overall['spread-p-value'])})."
        )
    return text


def explained(findings: Findings) -> str:
    r2 = findings.table["r2"].iloc[0]
    return f"{r2:.2%}" if r2 < 0.01 else f"{r2:.1%}"


def _seen_by(kernel: str) -> str:
    """Say what one of compare-communities' kernels compares."""
    things = "lineages" if kernel.startswith("clade") else "sequences"
    if "presence" in kernel:
        return f"which {things} are present"
    return f"the {'ratios between' if 'centred' in kernel else 'abundances of'} {things}"


def _verdict_section(findings: Findings) -> Section:
    setup, overall = findings.setup, findings.table.iloc[0]
    facts = {"p-value": overall["p-value"], "Variation explained (R²)": explained(findings)}
    if "kernel" in overall:
        facts["Strongest kernel"] = overall["kernel"]
    else:
        facts["HSIC" if setup.numeric else "MMD²"] = overall["mmd2"]
    facts["Samples"] = overall["n"]
    if overall["units"] != overall["n"]:
        facts["Independent units"] = overall["units"]
    return Section("In brief", [Facts(facts), verdict(findings)])


def _finding(setup: Setup, differs: bool) -> str:
    if setup.interaction:
        finding = f"how communities differ with {setup.interaction} "
        finding += (
            f"{'depends' if differs else 'was not shown to depend'} on {setup.column}"
        )
    else:
        finding = "communities differ " if differs else "no difference was shown "
        groups = f"between the {len(set(setup.values)):,} groups of"
        finding += f"{'with' if setup.numeric else groups} {setup.column}"
    if setup.covariates:
        finding += f", after adjusting for {listed(setup.covariates)}"
    return finding


def _kernels_section(findings: Findings) -> Section:
    depth, rows = findings.setup.depth, findings.rows(KERNEL)
    text = (
        f"The p-value joins {len(rows)} kernels, or ways of comparing samples, and allows "
        "for trying them all. Presence counts a rare organism as much as a common one, "
        "and logs compare abundances. Clades pool similar sequences, and features keep "
        "close relatives apart. "
    )
    text += (
        f"Samples were compared as if each had {depth:,.0f} reads."
        if depth
        else "Samples were compared at their own depths, which can pass for a difference."
    )
    columns = ["kernel", "r2", "pseudo-F", "p-value", "q-value", "spread-p-value"]
    caption = (
        "Each kernel's own test. The q-value is its p-value adjusted for them all "
        "(Westfall and Young). Report the overall p-value, with the R² of the kernel that "
        "you show."
    )
    table = Table("mmd-kernels", rows[columns], caption)
    return Section("Kernels", [text, table])


def _scan_section(findings: Findings) -> Section:
    rows = findings.rows(KERNEL)
    text = (
        f"The scan covered {findings.setup.scanned}. Its p-value allows for trying "
        f"{len(rows):,} word lengths, and the other overall figures are those "
        f"at k = {findings.table['k'][0]}, where the evidence is strongest. A difference "
        "that short words show lies between distant lineages; one that only long words "
        "show lies among close relatives."
    )
    columns = ["k", "mmd2", "unbiased-mmd2", "r2", "pseudo-F", "p-value", "q-value"]
    plotted = "The effect and its significance at each word length."
    about = "The q-value is the p-value adjusted for the whole scan (Westfall and Young)."
    return Section(
        "Phylogenetic scale",
        [
            text,
            Plot("mmd-scan", figures.scan_figure(rows, LEVEL), plotted),
            Table("mmd-scan", rows[columns], about),
        ],
    )


def _terms_section(findings: Findings) -> Section:
    setup = findings.setup
    terms = pd.concat([findings.table[:1], findings.rows(TERM)])
    asked = f"{setup.column} by {setup.interaction}" if setup.interaction else setup.column
    terms.insert(0, "term", [asked, *terms["comparison"][1:]])
    columns = ["term", "r2", "pseudo-F", "p-value", "permuted", "units"]
    caption = (
        "Each term is tested for what it adds to the others, at the level where it varies. "
        "The p-values are not adjusted for each other."
    )
    if setup.interaction:
        caption += " The two main effects are tested without their interaction."
    table = Table("mmd-terms", terms[columns + ["kernel"] * ("kernel" in terms)], caption)
    return Section("Terms of the model", [table, *_untested(terms, "term", "terms")])


def _pairs_verdict(findings: Findings) -> str:
    pairs, differ = findings.rows(PAIR), "differ"
    if interaction := findings.setup.interaction:
        differ += f" in how they go with {interaction}"
    found = pairs["q-value"] <= LEVEL
    text = (
        f"{found.sum():,} of {len(pairs):,} pairs {differ}, at a false discovery rate of "
        f"{LEVEL:.0%}"
    )
    own, words = (~found, "all but ") if 0.5 < found.mean() < 1 else (found, "")
    if 0 < own.sum() <= _NAMED_PAIRS:
        return f"{text}: {words}{listed(pairs['comparison'][own].tolist())}."
    return text + "."


def _pairs_section(findings: Findings) -> Section:
    pairs = findings.rows(PAIR).sort_values(["q-value", "r2"], ascending=[True, False])
    text = _pairs_verdict(findings)
    columns = [
        "comparison",
        "n",
        "r2",
        "pseudo-F",
        "p-value",
        "q-value",
        "spread-p-value",
        "scheme",
        "kernel",
    ]
    caption = (
        "Each pair is tested on its own samples; the scheme says what was permuted. "
        "q-values are Benjamini and Hochberg's, over the pairs that could be tested."
    )
    table = Table("mmd-pairs", pairs.filter(columns), caption)
    return Section(
        "Pairs of groups", [text, *_untested(pairs, "comparison", "pairs"), table]
    )


def _untested(rows: pd.DataFrame, column: str, kind: str) -> list[str]:
    if (untested := rows[column][rows["permutations"] == 0]).empty:
        return []
    return [
        f"Subjects or covariates leave nothing to test for some {kind}, which have p = 1: "
        f"{quoted(untested)}."
    ]
