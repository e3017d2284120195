"""How a test's p-value was reached: what was permuted, and what was dropped."""

import pandas as pd

from q2_otukernel.common.citing import listed
from q2_otukernel.common.depth import dropped_sentence
from q2_otukernel.common.page import Plot, Section, Table
from q2_otukernel.comparison.figures import null_figure
from q2_otukernel.core.mmd.findings import Findings, Setup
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
    "paired test. So replicates and time series add precision, but do not count as more "
    "subjects."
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
    setup, overall = findings.setup, findings.table.iloc[0]
    permuted = _scheme(setup, overall)
    if overall["exact"]:
        count = overall["permutations"] + 1
        permuted += f" All {count:,} arrangements were tried, so the p-value is exact."
    else:
        permuted += f" {overall['permutations']:,} permutations were drawn at random."
    if setup.covariates:
        permuted += f" What {listed(setup.covariates)} explained was taken out first."
    statistic = _SAMPLE_KERNELS.get(setup.sample_kernel, "")
    if len(findings.distances):
        statistic += (
            " The statistic is studentised, so that a small group which scatters widely "
            "does not pass for a different one. Small groups that scatter unequally are "
            "tested again, each divided by its width, and the larger p-value counts."
        )
        if setup.numeric and not setup.interaction:
            statistic += f" It uses the ranks of {setup.column}, and R² its values."
    caption = "The statistic under each permutation, and in the data"
    caption += (
        ", for the kernel with most evidence." if len(findings.explained) > 1 else "."
    )
    return Section(
        "What was permuted and dropped",
        [
            permuted,
            statistic,
            *dropped_samples(setup),
            Plot("mmd-null", null_figure(findings.null, overall["statistic"]), caption),
            Table("mmd-tests", findings.table, "Every test in full.", shown_rows=0),
        ],
    )


def _scheme(setup: Setup, overall: pd.Series) -> str:
    subject = setup.subject_column or "one sample each"
    outermost = [subject, *setup.nested_in][-1]
    within = (
        _PERMUTED if setup.independent_samples else _REVERSED.format(outermost=outermost)
    )
    column = setup.column
    if setup.interaction:
        column = f"One of {column} and {setup.interaction}"
        if overall["scheme"] == FREE:
            column = f"the interaction of {setup.column} and {setup.interaction}"
    return _SCHEMES[overall["scheme"]].format(
        column=column,
        subject=subject,
        within=within,
        level=f", at the level of {overall['permuted']}" if setup.nested_in else "",
        **overall[["n", "units"]],
    )


def dropped_samples(setup: Setup) -> list[str | Table]:
    if not setup.dropped:
        return ["The test dropped none of the samples that it was given."]
    total = len(setup.sample_ids) + sum(map(len, setup.dropped.values()))
    sentences = (
        dropped_sentence(ids, total, reason) for reason, ids in setup.dropped.items()
    )
    rows = [(id_, reason) for reason, ids in setup.dropped.items() for id_ in ids]
    frame = pd.DataFrame(rows, columns=["sample-id", "reason"])
    return [*sentences, Table("mmd-dropped", frame, "The dropped samples.", shown_rows=0)]
