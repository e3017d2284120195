"""The sections of a test's report that show its samples: depth, ordination and spread."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import log_axis
from q2_otukernel.common.chart import Chart
from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.page import Part, Plot, Section, Table, shown
from q2_otukernel.comparison import figures
from q2_otukernel.comparison.ordination_figure import (
    Layout,
    kernels_figure,
    ordination_figure,
)
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.mmd.findings import KERNEL, Findings, Setup

# An outlier lies this many interquartile ranges beyond a quartile: Tukey's two fences.
_OUTSIDE, _FAR_OUT = 1.5, 3
# Where depths are very even, a sample is outside the fence long before it matters.
_ODD_DEPTH = 3


def depth_section(setup: Setup) -> Section:
    """Show the reads of every sample that has a value, tested or not."""
    frame = pd.DataFrame.from_dict(setup.depths, "index", columns=["value", "reads"])
    reads, ids = frame["reads"].to_numpy(), frame.index.to_series().reset_index(drop=True)
    tested = frame.index.isin(setup.sample_ids)
    # A logarithmic axis has no place for an empty sample.
    placed = np.maximum(reads, 1)
    logs = np.log(placed)
    odd = np.abs(logs - np.median(logs)) > np.log(_ODD_DEPTH)
    odd &= _beyond_fence(logs, _OUTSIDE) | _beyond_fence(-logs, _OUTSIDE)
    groups = Grouping.of(setup.column, frame["value"].tolist())
    groups = groups.at_most(figures.MOST_GROUPS)
    names = [
        f"{id_}\n{count:,.0f} reads{'' if kept else ', left out'}"
        for id_, count, kept in zip(ids, reads, tested, strict=True)
    ]
    axis = log_axis("Reads", [*placed, setup.depth or placed[0]])
    panel = figures.strips(axis, placed, groups, np.median, names=names)
    figures.name_extremes(panel, placed, groups, ids[odd | ~tested])
    caption = f"Each sample's reads, by {setup.column}. A line marks a group's median"
    if setup.depth:
        panel.vertical(setup.depth)
        caption += ", and the dashed one the depth at which samples were compared"
    table = frame.assign(
        reads=reads.round().astype(np.int64), outlier=odd, tested=tested
    ).sort_values("reads", kind="stable")
    return Section(
        "Sequencing depth",
        [
            *_depth_texts(table, setup),
            Plot("depths", Chart([panel]), caption + "."),
            Table("depths", table.rename_axis("sample-id"), "The shallowest first.", 5),
        ],
    )


def _depth_texts(table: pd.DataFrame, setup: Setup) -> list[str]:
    reads = table["reads"]
    texts = [
        f"Samples have {reads.min():,} to {reads.max():,} reads, with a median of "
        f"{reads.median():,.0f}."
    ]
    low = reads < reads.median()
    for kind, own in [("shallow", reads[low]), ("deep", reads[~low][::-1])]:
        if len(own := own[table["outlier"][own.index]]):
            texts[0] += f" Unusually {kind}: {quoted(own.index)}."
    if not table["outlier"].any():
        texts[0] += " None is unusually shallow or deep."
    tested = table[table["tested"]]
    if tested["outlier"].iloc[0] and tested["reads"].iloc[0] == setup.depth:
        usual = tested["reads"][~tested["outlier"]].min()
        texts.append(
            f"{quoted(tested.index[:1])} sets the depth for all, at {setup.depth:,.0f} "
            f"reads. With sampling_depth {usual}, rarer taxa would count for more, and "
            f"{(tested['reads'] < usual).sum():,} of these {len(tested):,} samples would "
            "be left out."
        )
    return texts


def ordination_section(findings: Findings, second: pd.Series | None = None) -> Section:
    """``second`` is a column of metadata to show by shape, for at least these samples."""
    setup = findings.setup
    if second is not None:
        column = {second.name: second[setup.sample_ids].tolist()}
        setup = replace(setup, columns=setup.columns | column)
    layout = Layout.of(setup, None if second is None else second.name)
    if setup.depth is None:
        kernels, title = {"": findings.strongest}, ""
        at = f", at k = {findings.table['k'][0]}" if setup.scanned else ""
        kernel = f"the {setup.sample_kernel} sample kernel{at}"
    else:
        names = findings.rows(KERNEL)["comparison"].tolist()
        kernels = {name: i for i, name in enumerate(names)}
        title = names[findings.strongest]
        kernel = f"{title}, the kernel with most evidence"
    caption = (
        f"Principal coordinates of {kernel}. {layout.caption()} The test uses all axes."
    )
    if setup.covariates:
        caption += " The picture is not adjusted for covariates."
    figure = ordination_figure(findings, layout, title.capitalize(), _outliers(findings))
    parts: list[Part] = [
        "Point at a sample to see its name.",
        Plot("mmd-ordination", figure, caption),
    ]
    if others := {name.capitalize(): i for name, i in kernels.items() if name != title}:
        figure = kernels_figure(findings, layout, others)
        parts.append(Plot("mmd-ordinations", figure, "The same, for the other kernels."))
    coordinates = pd.DataFrame(
        {"value": setup.values}
        | {
            f"{name} axis {axis + 1}".strip(): findings.coordinates[number, :, axis]
            for name, number in kernels.items()
            for axis in range(2)
        },
        pd.Index(setup.sample_ids, name="sample-id"),
    )
    parts.append(Table("mmd-coordinates", coordinates, "Each sample's position.", 0))
    return Section("Ordination", parts)


def spread_section(findings: Findings) -> Section:
    overall, kernels = findings.table.iloc[0], findings.rows(KERNEL)
    shown_to = "also differ" if overall["p-value"] <= LEVEL else "do differ"
    if overall["spread-p-value"] > LEVEL:
        shown_to = "were not shown to differ"
    text = (
        f"Samples {shown_to} in how widely they scatter (p = "
        f"{shown(overall['spread-p-value'])})."
    )
    if findings.setup.sample_kernel == "linear":
        text += (
            " That is a question of its own: the test above is of the average community."
        )
    caption = "Each sample's distance from its group's centroid, or from the model's fit"
    permdisp = f"PERMDISP's F = {shown(overall['spread-F'])}"
    if len(kernels) > 1:
        own = kernels.iloc[findings.strongest]
        clearest = kernels.loc[kernels["spread-p-value"].idxmin()]
        text += (
            f" The p-value joins all {len(kernels)} kernels, and the plot shows only the "
            f"one in which the averages differ most clearly, {own['comparison']}. That "
            f"alone gives p = {shown(own['spread-p-value'])} ({permdisp})."
        )
        if clearest["spread-p-value"] < min(own["spread-p-value"], LEVEL):
            text += (
                f" Spread differs most clearly in {clearest['comparison']} (p = "
                f"{shown(clearest['spread-p-value'])})."
            )
        caption += f", in {own['comparison']}"
    else:
        text += f" {permdisp}."
    outliers = _outliers(findings)
    far = (
        f"Far from the community that is expected of them: {quoted(outliers)}. Check such "
        "samples for few reads, contamination or a wrong label."
        if len(outliers)
        else "No sample is unusually far from the community that is expected of it."
    )
    figure = figures.spread_figure(findings, outliers)
    caption += ". A line marks a group's mean."
    return Section("Spread", [text, far, Plot("mmd-spread", figure, caption)])


def _outliers(findings: Findings) -> pd.Series:
    """Return the ids of samples far from their fit, by position, the farthest first."""
    distances, ids = findings.distances, pd.Series(findings.setup.sample_ids)
    if not len(distances):
        return ids[:0]
    far = np.flatnonzero(_beyond_fence(distances, _FAR_OUT))
    return ids.iloc[far[np.argsort(-distances[far], kind="stable")]]


def _beyond_fence(values: np.ndarray, ranges: float) -> np.ndarray:
    lower, upper = np.quantile(values, [0.25, 0.75])
    # Rounding alone must not make an outlier among equal values.
    return values > upper + max(ranges * (upper - lower), 1e-6 * abs(upper))
