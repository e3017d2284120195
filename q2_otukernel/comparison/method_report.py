"""How a test's p-value was reached: what was permuted, and what was dropped."""

import pandas as pd

from q2_otukernel.common.depth import dropped_sentence
from q2_otukernel.common.page import Plot, Section, Table
from q2_otukernel.comparison.figures import null_figure
from q2_otukernel.core.mmd.findings import Findings, Setting
from q2_otukernel.core.mmd.units import FREE, MIXED, WHOLE, WITHIN

_SCHEMES = {
    FREE: "Values of {column} were permuted freely among the {n:,} samples, which treats "
    "the samples as independent.",
    WITHIN: "{column} varies within subjects ({subject}), so differences between subjects "
    "play no part in the test. {within}",
    WHOLE: "{column} is constant within each subject ({subject}), so whole subjects were "
    "permuted{level}. The evidence is that of {units:,} units, not of {n:,} samples.",
    MIXED: "This is a mixed design: {column} varies within some subjects ({subject}) and "
    "is constant in the others. {within} The other subjects were averaged, and permuted "
    "whole. The two kinds of evidence were weighted by their precision.",
}
_REVERSED = (
    "The changes within each {outermost} were reversed or not, all together, as in a "
    "paired "
    "test. So replicates and time series add precision, but do not count as more subjects."
)
_PERMUTED = "Samples were taken to be independent, and were permuted within subjects only."
_SAMPLE_KERNELS = {
    "linear": "The linear sample kernel compares average communities, as PERMANOVA does.",
    "energy": "The energy sample kernel sees differences in spread as well as in average.",
    "rbf": "The rbf sample kernel sees differences in spread and shape as well as in "
    "average. Its lengthscale is the median distance.",
    "matern32": "The matern32 sample kernel sees differences in spread and shape as well "
    "as in average. Its lengthscale is the median distance.",
}


def method_section(findings: Findings) -> Section:
    setting, overall = findings.setting, findings.table.iloc[0]
    permuted = _scheme(setting, overall)
    if overall["exact"]:
        count = overall["permutations"] + 1
        permuted += f" All {count:,} arrangements were tried, so the p-value is exact."
    else:
        permuted += f" {overall['permutations']:,} permutations were drawn at random."
    if setting.covariates:
        permuted += f" What {', '.join(setting.covariates)} explained was taken out first."
    statistic = _SAMPLE_KERNELS.get(setting.sample_kernel, "")
    if len(findings.distances):
        statistic += (
            " The statistic is studentised, so that a small group which scatters widely "
            "does not pass for a different one."
        )
        if setting.numeric and not setting.interaction:
            statistic += f" It uses the ranks of {setting.column}, and R² its values."
    caption = "The statistic under each permutation, and in the data"
    caption += (
        ", for the kernel with most evidence." if len(findings.explained) > 1 else "."
    )
    return Section(
        "What was permuted and dropped",
        [
            permuted,
            statistic,
            *dropped_samples(setting),
            Plot("mmd-null", null_figure(findings.null, overall["statistic"]), caption),
            Table("mmd-tests", findings.table, "Every test in full.", shown_rows=0),
        ],
    )


def _scheme(setting: Setting, overall: pd.Series) -> str:
    subject = setting.subject_column or "one sample each"
    outermost = [subject, *setting.nested_in][-1]
    within = (
        _PERMUTED if setting.independent_samples else _REVERSED.format(outermost=outermost)
    )
    column = setting.column
    if setting.interaction:
        column = f"One of {column} and {setting.interaction}"
        if overall["scheme"] == FREE:
            column = f"the interaction of {setting.column} and {setting.interaction}"
    return _SCHEMES[overall["scheme"]].format(
        column=column,
        subject=subject,
        within=within,
        level=f", at the level of {overall['permuted']}" if setting.nested_in else "",
        **overall[["n", "units"]],
    )


def dropped_samples(setting: Setting) -> list[str | Table]:
    if not setting.dropped:
        return ["The test dropped none of the samples that it was given."]
    total = len(setting.sample_ids) + sum(map(len, setting.dropped.values()))
    sentences = (
        dropped_sentence(ids, total, reason) for reason, ids in setting.dropped.items()
    )
    rows = [(id_, reason) for reason, ids in setting.dropped.items() for id_ in ids]
    frame = pd.DataFrame(rows, columns=["sample-id", "reason"])
    return [*sentences, Table("mmd-dropped", frame, "The dropped samples.", shown_rows=0)]
