"""The figures of a kernel test, and the parts that other comparisons' figures share."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import Axis, linear_axis, log_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.marks import BLACK, COLOURS, GREY, Style, shortened
from q2_otukernel.common.page import shown
from q2_otukernel.core.mmd.findings import Findings, Setup

MOST_GROUPS = 20


def groups_of(setup: Setup) -> Grouping:
    """Group the tested samples by the column and, if there is one, by its interaction."""
    groups = Grouping.of(setup.column, setup.values)
    if setup.interaction and setup.interaction_values:
        return groups.crossed(Grouping.of(setup.interaction, setup.interaction_values))
    return groups


def described_samples(setup: Setup) -> list[str]:
    """Name each tested sample, with a line for its value in each column of the design."""
    columns = {setup.column: setup.values} | setup.columns
    lines = [[f"{name}: {shown(x)}" for x in values] for name, values in columns.items()]
    return list(map("\n".join, zip(setup.sample_ids, *lines, strict=True)))


def point_style(colour: str, count: int, largest: float = 4) -> Style:
    """Make points smaller and fainter where a panel has more."""
    size = float(np.clip(largest * (60 / count) ** 0.25, 1.2, largest))
    return Style(colour, size=size, opacity=0.85 if count < 200 else 0.6)


def strips(
    axis: Axis,
    values: np.ndarray,
    groups: Grouping,
    middle: Callable[[np.ndarray], float],
    size: tuple[float, float] = (560, 56),
    names: Sequence[str] | None = None,
) -> Panel:
    """Draw a row of points for each group, with a line at its ``middle``.

    ``size`` is that of a row.
    """
    rows = named_axis(shortened(groups.name, 30), groups.counted())
    panel = Panel(axis, rows, size[0], size[1] * (len(groups) + 0.2))
    heights = _heights(groups)
    for i, colour in enumerate(groups.colours):
        own = np.flatnonzero(groups.codes == i)
        style = point_style(colour, len(own), min(size[1] / 11, 3.5))
        panel.points(values[own], heights[own], style, names and [names[j] for j in own])
        panel.line(middle(values[own]), [i - 0.33, i + 0.33], Style(BLACK))
    return panel


def _heights(groups: Grouping) -> np.ndarray:
    """Spread each group's points evenly about its row, by steps of the golden ratio."""
    places = pd.Series(groups.codes).groupby(groups.codes).cumcount().to_numpy()
    return groups.codes + 0.55 * ((0.5 + 0.618 * places) % 1 - 0.5)


def name_extremes(
    panel: Panel, values: np.ndarray, groups: Grouping, outliers: pd.Series
) -> None:
    """Name the outermost ``outliers`` above their rows; they are ids by position."""
    heights, found = _heights(groups), outliers.index.to_numpy()
    sides = [groups.codes[found], values[found] > np.median(values)]
    for (row, high), own in pd.Series(values[found], found).groupby(sides):
        i = own.idxmax() if high else own.idxmin()
        panel.line(values[i], [heights[i], row - 0.55], Style(BLACK, width=0.7))
        panel.note(values[i], row - 0.48, shortened(outliers[i], 30))


def spread_figure(findings: Findings, outliers: pd.Series) -> Chart:
    setup, distances = findings.setup, findings.distances
    groups = groups_of(setup).at_most(MOST_GROUPS)
    axis = linear_axis("Distance from the expected community", distances)
    panel = strips(axis, distances, groups, np.mean, names=described_samples(setup))
    name_extremes(panel, distances, groups, outliers)
    return Chart([panel])


def null_figure(null: np.ndarray, observed: float) -> Chart:
    """Mark the observed value, at the edge if it would squeeze the rest out of sight."""
    others = np.delete(null, np.argmin(null != observed)) if len(null) > 1 else null
    finite = others[np.isfinite(others)]
    low, high = min(finite.min(initial=0), observed), max(finite.max(initial=0), 1)
    counts, edges = np.histogram(finite, 40, (low, high))
    beyond = bool(observed > 3 * high)
    place = 1.3 * high if beyond else observed
    x = linear_axis("Statistic", [low, high, place])
    y = linear_axis(
        "Permutations", [0, 1, counts.max()], margin=0, most_ticks=5, whole=True
    )
    panel, marked = Panel(x, y, 480, 150), Style(COLOURS[1], "line", dashed=beyond)
    panel.boxes(edges[:-1], 0, edges[1:], counts, Style(GREY))
    panel.vertical(place, marked)
    name = f"observed: {observed:.4g}" + (" (off the scale)" if beyond else "")
    return Chart([panel], [Legend("", {name: marked})])


def scan_figure(rows: pd.DataFrame, level: float) -> Chart:
    k = linear_axis("Word length k", rows["k"], whole=True)
    explained = linear_axis("Variation explained", [0, *rows["r2"]], percent=True)
    p_values = log_axis("p-value", [rows["p-value"].min(), level / 10, 1])
    effect, chance = Panel(k, explained, 290, 210), Panel(k, p_values, 290, 210)
    adjusted, alone = Style(COLOURS[0]), Style(COLOURS[1], size=2.5, dashed=True)
    chance.horizontal(level)
    for panel, column, style in [
        (effect, "r2", Style(BLACK)),
        (chance, "q-value", adjusted),
        (chance, "p-value", alone),
    ]:
        panel.line(rows["k"], rows[column], style)
        panel.points(rows["k"], rows[column], style)
    legend = Legend("p-value", {"adjusted for the scan": adjusted, "alone": alone})
    return Chart([effect, chance], [legend])
