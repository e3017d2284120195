"""The report of a kernel test: its verdict, and in plain words how it was reached."""

import pandas as pd

from q2_otukernel.common.page import Facts, Plot, Section, Table, shown
from q2_otukernel.comparison.figures import null_figure, ordination_figure, scan_figure
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.mmd.findings import Findings, Setting
from q2_otukernel.core.mmd.units import FREE, MIXED, WHOLE, WITHIN

LEVEL = 0.05

_SCHEMES = {
    FREE: "Values of {column} were permuted freely among the {n:,} samples, which treats "
    "the samples as independent.",
    WITHIN: "{column} varies within every subject ({subject}), so samples were permuted "
    "within subjects only. Differences between subjects play no part in the test.",
    WHOLE: "{column} is constant within each subject ({subject}), so whole subjects were "
    "permuted. Each subject's samples were averaged first: the evidence is that of "
    "{units:,} subjects, not of {n:,} samples.",
    MIXED: "This is a mixed design: {column} varies within some subjects ({subject}) and "
    "is constant in the others. Samples were permuted within the subjects where it "
    "varies. The other subjects were averaged, and permuted whole among themselves. The "
    "two kinds of evidence were weighted by their precision.",
}
_SAMPLE_KERNELS = {
    "linear": "The linear sample kernel compares average communities, as PERMANOVA does.",
    "energy": "The energy sample kernel sees differences in spread as well as in average.",
    "rbf": "The rbf sample kernel sees differences in spread and shape as well as in "
    "average. Its lengthscale is the median distance.",
    "matern32": "The matern32 sample kernel sees differences in spread and shape as well "
    "as in average. Its lengthscale is the median distance.",
}


def result_sections(findings: Findings) -> list[Section]:
    """Return the whole report of a test or a scan."""
    sections = [verdict_section(findings), ordination_section(findings)]
    if findings.setting.scanned:
        sections.insert(1, scan_section(findings))
    elif len(findings.table) > 1:
        sections.append(pairs_section(findings))
    return [*sections, method_section(findings)]


def verdict_section(findings: Findings) -> Section:
    setting, overall = findings.setting, findings.table.iloc[0]
    statistic = "HSIC" if setting.numeric else "MMD²"
    facts = {
        "p-value": overall["p-value"],
        "Variation explained (R²)": f"{overall['r2']:.1%}",
        statistic: overall["mmd2"],
        f"Unbiased {statistic}": overall["unbiased-mmd2"],
        "Samples": overall["n"],
    }
    finding = f"with {setting.column}"
    if not setting.numeric:
        finding = f"between the {len(set(setting.values)):,} groups of {setting.column}"
    if setting.covariates:
        finding += f", after adjusting for {', '.join(setting.covariates)}"
    least = 1 / (overall["permutations"] + 1)
    if overall["p-value"] <= LEVEL:
        verdict = f"At the {LEVEL:.0%} level, communities differ {finding}."
    else:
        verdict = f"At the {LEVEL:.0%} level, no difference was shown {finding}."
    # Swapping two groups of equal size changes nothing, so the least is often doubled.
    if overall["p-value"] > LEVEL and 2 * least > LEVEL:
        cause = "this design has" if overall["exact"] else "the test drew"
        verdict += (
            f" That says little: {cause} only {overall['permutations'] + 1:,} arrangements."
        )
    elif not overall["exact"] and overall["p-value"] == least:
        verdict += (
            f" No permutation did as well as the data, so {shown(least)} is only the "
            "least p-value that this many permutations can give."
        )
    return Section("Overall test", [verdict, Facts(facts)])


def ordination_section(findings: Findings) -> Section:
    setting = findings.setting
    coordinates = pd.DataFrame(findings.coordinates, columns=["axis 1", "axis 2"])
    coordinates.insert(0, "value", setting.values)
    coordinates.index = pd.Index(setting.sample_ids, name="sample-id")
    caption = (
        f"Samples on the two main axes of the {setting.sample_kernel} sample kernel"
        f"{_at_k(findings)}. The test uses all axes."
    )
    if setting.subject_column or setting.covariates:
        caption += " The picture is not adjusted for subjects or covariates."
    return Section(
        "Ordination",
        [
            Plot("mmd-ordination", ordination_figure(findings), caption),
            Table("mmd-coordinates", coordinates, "Each sample's position.", shown_rows=0),
        ],
    )


def pairs_section(findings: Findings) -> Section:
    pairs = findings.table.iloc[1:].sort_values(["q-value", "r2"], ascending=[True, False])
    text = (
        f"{(pairs['q-value'] <= LEVEL).sum():,} of {len(pairs):,} pairs differ, at a false "
        f"discovery rate of {LEVEL:.0%}."
    )
    if len(untested := pairs["comparison"][pairs["permutations"] == 0]):
        text += (
            " Subjects or covariates leave nothing to test for some pairs, which have "
            f"p = 1: {quoted(untested)}."
        )
    columns = ["comparison", "n", "mmd2", "unbiased-mmd2", "r2", "p-value", "q-value"]
    caption = (
        "Each pair is tested on its own samples; the scheme says what was permuted. "
        "q-values are Benjamini and Hochberg's."
    )
    table = Table("mmd-pairs", pairs[[*columns, "scheme"]], caption)
    return Section("Pairs of groups", [text, table])


def scan_section(findings: Findings) -> Section:
    rows = findings.table.iloc[1:]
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
            Plot("mmd-scan", scan_figure(rows, LEVEL), plotted),
            Table("mmd-scan", rows[columns], listed),
        ],
    )


def method_section(findings: Findings) -> Section:
    setting, overall = findings.setting, findings.table.iloc[0]
    permuted = _SCHEMES[overall["scheme"]].format(
        column=setting.column, subject=setting.subject_column, **overall[["n", "units"]]
    )
    if overall["exact"]:
        count = overall["permutations"] + 1
        permuted += f" All {count:,} arrangements were tried, so the p-value is exact."
    else:
        permuted += f" {overall['permutations']:,} permutations were drawn at random."
    if setting.covariates:
        permuted += (
            f" What {', '.join(setting.covariates)} explained was first taken out, and the "
            "remainder was permuted (Freedman and Lane's method)."
        )
    caption = f"The null distribution: the pseudo-F of each permutation{_at_k(findings)}."
    return Section(
        "What was permuted and dropped",
        [
            permuted,
            _SAMPLE_KERNELS.get(setting.sample_kernel, ""),
            *_dropped(setting),
            Plot("mmd-null", null_figure(findings.null_f, overall["pseudo-F"]), caption),
            Table("mmd-tests", findings.table, "Every test in full.", shown_rows=0),
        ],
    )


def _dropped(setting: Setting) -> list[str | Table]:
    if not setting.dropped:
        return ["The test dropped none of the samples that it was given."]
    total = len(setting.sample_ids) + sum(map(len, setting.dropped.values()))
    sentences = (
        f"{len(ids):,} of {total:,} samples were dropped for {reason}: {quoted(ids)}."
        for reason, ids in setting.dropped.items()
    )
    rows = [(id_, reason) for reason, ids in setting.dropped.items() for id_ in ids]
    frame = pd.DataFrame(rows, columns=["sample-id", "reason"])
    return [*sentences, Table("mmd-dropped", frame, "The dropped samples.", shown_rows=0)]


def _at_k(findings: Findings) -> str:
    return f", at k = {findings.table['k'][0]}" if findings.setting.scanned else ""
