"""The report of a kernel test: its verdict, and in plain words how it was reached."""

import pandas as pd

from q2_otukernel.common.page import Facts, Plot, Section, Table, shown
from q2_otukernel.comparison import figures
from q2_otukernel.comparison.method_report import method_section
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.mmd.findings import KERNEL, PAIR, TERM, Findings, Setting


def result_sections(findings: Findings) -> list[Section]:
    """Return the whole report of a test. Its first paragraph is the verdict."""
    sections = [_verdict_section(findings)]
    if findings.setting.scanned:
        sections.append(_scan_section(findings))
    elif len(findings.rows(KERNEL)):
        sections.append(_kernels_section(findings))
    sections.append(_ordination_section(findings))
    if len(findings.rows(TERM)):
        sections.append(_terms_section(findings))
    if len(findings.rows(PAIR)):
        sections.append(_pairs_section(findings))
    if len(findings.distances):
        sections.append(_spread_section(findings))
    return [*sections, method_section(findings)]


def doubts(setting: Setting) -> list[str]:
    """Return what a reader must know before trusting the verdict."""
    found = list(setting.notes)
    if setting.dropped:
        reasons = (f"{len(ids):,} for {reason}" for reason, ids in setting.dropped.items())
        found.append(f"Samples were left out: {', and '.join(reasons)}.")
    if setting.unused_levels:
        found.append(
            f"Do samples that share a value of {quoted(setting.unused_levels)} share a "
            "subject, a cage or the like? The test took them to be independent. If they "
            "do, "
            "its p-value is too small: run it again with that column as subject_column, or "
            "in nested_in."
        )
    return found


def _verdict_section(findings: Findings) -> Section:
    setting, overall = findings.setting, findings.table.iloc[0]
    facts = {
        "p-value": overall["p-value"],
        "Variation explained (R²)": f"{overall['r2']:.1%}",
    }
    if "kernel" in overall:
        facts["Strongest kernel"] = overall["kernel"]
    else:
        facts["HSIC" if setting.numeric else "MMD²"] = overall["mmd2"]
    facts["Samples"] = overall["n"]
    if overall["units"] != overall["n"]:
        facts["Independent units"] = overall["units"]
    differs = overall["p-value"] <= LEVEL
    verdict = f"At the {LEVEL:.0%} level, {_finding(setting, differs)}."
    least = overall.get("least-p", 1 / (overall["permutations"] + 1))
    if least > LEVEL:
        cause = "this design allows" if overall["exact"] else "these permutations allow"
        verdict += f" That says little: the least p-value that {cause} is {shown(least)}."
        if "changes" in overall.get("permuted", ""):
            verdict += (
                " There are too few subjects, or levels above them. If the samples of a "
                "subject are independent of each other, declare independent_samples."
            )
    elif not overall["exact"] and overall["p-value"] == 1 / (overall["permutations"] + 1):
        verdict += (
            f" No permutation did as well as the data, so {shown(overall['p-value'])} is "
            "only "
            "the least p-value that this many permutations can give."
        )
    return Section("Overall test", [verdict, Facts(facts), *doubts(setting)])


def _finding(setting: Setting, differs: bool) -> str:
    if setting.interaction:
        finding = f"how communities differ with {setting.interaction} "
        finding += (
            f"{'depends' if differs else 'was not shown to depend'} on {setting.column}"
        )
    else:
        finding = "communities differ " if differs else "no difference was shown "
        groups = f"between the {len(set(setting.values)):,} groups of"
        finding += f"{'with' if setting.numeric else groups} {setting.column}"
    if setting.covariates:
        finding += f", after adjusting for {', '.join(setting.covariates)}"
    return finding


def _kernels_section(findings: Findings) -> Section:
    depth = findings.setting.depth
    text = (
        "The p-value joins five ways of comparing samples, and allows for trying them all. "
        "Presence counts a rare organism as much as a common one, and logs compare "
        "abundances. Clades pool similar sequences, and features keep close relatives "
        "apart. "
    )
    text += (
        f"Samples were compared as if each had {depth:,.0f} reads."
        if depth
        else "Samples were compared at their own depths, which can pass for a difference."
    )
    columns = ["kernel", "r2", "pseudo-F", "p-value", "q-value", "spread-p-value"]
    caption = (
        "Each kernel's own test. The q-value is its p-value adjusted for all five "
        "(Westfall "
        "and Young). Report the overall p-value, with the R² of the kernel that you show."
    )
    table = Table("mmd-kernels", findings.rows(KERNEL)[columns], caption)
    return Section("Kernels", [text, table])


def _scan_section(findings: Findings) -> Section:
    rows = findings.rows(KERNEL)
    text = (
        f"The scan covered {findings.setting.scanned}. Its p-value allows for trying "
        f"{len(rows):,} word lengths, and the other overall figures are those "
        f"at k = {findings.table['k'][0]}, where the evidence is strongest. A difference "
        "that short words show lies between distant lineages; one that only long words "
        "show lies among close relatives."
    )
    columns = ["k", "mmd2", "unbiased-mmd2", "r2", "pseudo-F", "p-value", "q-value"]
    plotted = "The effect and its significance at each word length."
    listed = "The q-value is the p-value adjusted for the whole scan (Westfall and Young)."
    return Section(
        "Phylogenetic scale",
        [
            text,
            Plot("mmd-scan", figures.scan_figure(rows, LEVEL), plotted),
            Table("mmd-scan", rows[columns], listed),
        ],
    )


def _ordination_section(findings: Findings) -> Section:
    setting = findings.setting
    if setting.depth is None:
        panels = {"": findings.strongest}
        at = f", at k = {findings.table['k'][0]}" if setting.scanned else ""
        kernel = f"the {setting.sample_kernel} sample kernel{at}"
    else:
        names = findings.rows(KERNEL)["comparison"]
        panels, kernel = {name: i for i, name in enumerate(names)}, "each kernel"
    coordinates = pd.DataFrame(
        {"value": setting.values}
        | {
            f"{name} axis {axis + 1}".strip(): findings.coordinates[number, :, axis]
            for name, number in panels.items()
            for axis in range(2)
        },
        pd.Index(setting.sample_ids, name="sample-id"),
    )
    caption = f"Samples on the two main axes of {kernel}. The test uses all axes."
    if setting.subject_column or setting.covariates:
        caption += " The picture is not adjusted for subjects or covariates."
    return Section(
        "Ordination",
        [
            Plot("mmd-ordination", figures.ordination_figure(findings, panels), caption),
            Table("mmd-coordinates", coordinates, "Each sample's position.", shown_rows=0),
        ],
    )


def _terms_section(findings: Findings) -> Section:
    setting = findings.setting
    terms = pd.concat([findings.table[:1], findings.rows(TERM)])
    asked = (
        f"{setting.column} by {setting.interaction}"
        if setting.interaction
        else setting.column
    )
    terms.insert(0, "term", [asked, *terms["comparison"][1:]])
    columns = ["term", "r2", "pseudo-F", "p-value", "permuted", "units"]
    caption = (
        "Each term is tested for what it adds to the others, at the level where it varies. "
        "The p-values are not adjusted for each other."
    )
    if setting.interaction:
        caption += " The two main effects are tested without their interaction."
    table = Table("mmd-terms", terms[columns + ["kernel"] * ("kernel" in terms)], caption)
    return Section("Terms of the model", [table, *_untested(terms, "term", "terms")])


def _pairs_section(findings: Findings) -> Section:
    pairs = findings.rows(PAIR).sort_values(["q-value", "r2"], ascending=[True, False])
    differ = "differ"
    if interaction := findings.setting.interaction:
        differ += f" in how they go with {interaction}"
    text = (
        f"{(pairs['q-value'] <= LEVEL).sum():,} of {len(pairs):,} pairs {differ}, at a "
        "false "
        f"discovery rate of {LEVEL:.0%}."
    )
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


def _spread_section(findings: Findings) -> Section:
    overall = findings.table.iloc[0]
    shown_to = "also differ" if overall["p-value"] <= LEVEL else "do differ"
    if overall["spread-p-value"] > LEVEL:
        shown_to = "were not shown to differ"
    text = (
        f"Samples {shown_to} in how widely they scatter (p = "
        f"{shown(overall['spread-p-value'])}"
        f"; PERMDISP's F = {shown(overall['spread-F'])})."
    )
    if findings.setting.sample_kernel == "linear":
        text += (
            " That is a question of its own: the test above is of the average community."
        )
    under = f", under {overall['kernel']}" if "kernel" in overall else ""
    caption = (
        f"Each sample's distance from the community that the model expects of it{under}."
    )
    return Section(
        "Spread", [text, Plot("mmd-spread", figures.spread_figure(findings), caption)]
    )
