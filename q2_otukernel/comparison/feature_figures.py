"""The figures of a comparison of features."""

import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import linear_axis, named_axis, share_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.marks import COLOURS, FILLS, Style, shortened
from q2_otukernel.comparison.figures import MOST_GROUPS, groups_of, point_style, strips
from q2_otukernel.core.mmd.findings import Setup

_WIDTH, _SHARE = 235, "Share of reads"


def effects_figure(hits: pd.DataFrame) -> Chart:
    """Draw each row's effect and interval, the largest rise at the top."""
    hits = hits.sort_values("effect", ascending=False, kind="stable")
    names, meaning = hits["name"].map(lambda name: shortened(name, 60)), "log2 fold change"
    if hits["comparison"].nunique() == 1:
        meaning += f": {shortened(hits['comparison'].iloc[0], 60)}"
    else:
        names += ": " + hits["comparison"].map(shortened)
    x = linear_axis(meaning, [0, *hits["lower"], *hits["upper"]])
    panel = Panel(x, named_axis("", names), 420, 19 * (len(hits) + 0.2))
    panel.vertical(0)
    hits = hits.assign(row=np.arange(len(hits)))
    for rises, own in hits.groupby(hits["effect"] > 0):
        style = Style(COLOURS[int(rises)])
        panel.segments(own["lower"], own["row"], own["upper"], own["row"], style)
        pairs = own[["name", "effect"]].to_numpy()
        tips = [f"{name}\neffect: {effect:.3g}" for name, effect in pairs]
        panel.points(own["effect"], own["row"], style, tips)
    return Chart([panel])


def abundance_figure(hits: pd.DataFrame, shares: np.ndarray, setup: Setup) -> Chart:
    """Draw each row's share of every sample's reads, by group or against a number."""
    columns = {setup.column: setup.values}
    if setup.interaction and setup.interaction_values:
        columns[setup.interaction] = setup.interaction_values
    numbers = [name for name, values in columns.items() if isinstance(values[0], float)]
    if numbers:
        x = pd.Series(columns.pop(numbers[0]), name=numbers[0])
        others = (Grouping.of(*each).at_most(len(FILLS)) for each in columns.items())
        panels, legends = _against_number(shares, x, next(others, None))
    else:
        panels, legends = _by_group(shares, groups_of(setup).at_most(MOST_GROUPS)), []
    for panel, (_, hit) in zip(panels, hits.iterrows(), strict=True):
        title = textwrap.wrap(shortened(hit["name"], 60), 34)
        panel.title = "\n".join([*title, f"q = {hit['q-value']:.2g}"])
    return Chart(panels, legends)


def _by_group(shares: np.ndarray, groups: Grouping) -> list[Panel]:
    panels = [
        strips(share_axis(_SHARE, own), own, groups, np.median, (_WIDTH, 28))
        for own in shares
    ]
    for i, panel in enumerate(panels):
        ticks = dict.fromkeys(panel.y.ticks, "") if i % Chart.columns else panel.y.ticks
        panel.y = replace(panel.y, label="", ticks=ticks)
    return panels


def _against_number(
    shares: np.ndarray, x: pd.Series, groups: Grouping | None
) -> tuple[list[Panel], list[Legend]]:
    axis = linear_axis(shortened(x.name), x, most_ticks=5)
    panels = [Panel(axis, share_axis(_SHARE, own), _WIDTH, 140) for own in shares]
    codes = groups.codes if groups else np.zeros(len(x))
    colours = groups.colours if groups else COLOURS[:1]
    for panel, own in zip(panels, shares, strict=True):
        for i, colour in enumerate(colours):
            panel.points(x[codes == i], own[codes == i], point_style(colour, len(x), 2.8))
    if not groups:
        return panels, []
    keys = dict(zip(groups.counted(), map(Style, colours), strict=True))
    return panels, [Legend(shortened(groups.name, 30), keys)]
