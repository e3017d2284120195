"""The figures of a kernel test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from q2_otukernel.common.figures import COLOURS, GREY, label, new_figure
from q2_otukernel.core.mmd.findings import Findings, Setting

_MARKERS = "o^"
_VECTOR_POINTS = 1_000
_MOST_BOXES = 20


def ordination_figure(findings: Findings, panels: Mapping[str, int]) -> Figure:
    """Draw some kernels' ordinations; ``panels`` maps a title to a kernel's number."""
    columns = min(len(panels), 3)
    size = (7.2, 4.6) if len(panels) == 1 else (11, 6.4)
    figure, _ = new_figure(-(-len(panels) // columns), columns, size)
    for spare in figure.axes[len(panels) :]:
        spare.remove()
    values, name = shown_values(findings.setting)
    style = point_style(len(values), 36 if len(panels) == 1 else 16)
    panes = list(figure.axes)
    for axes, (title, number) in zip(panes, panels.items(), strict=True):
        x, y = findings.coordinates[number].T
        if values.dtype.kind == "f":
            points = axes.scatter(x, y, c=values, **style)
        else:
            _scatter_groups(axes, x, y, values, style)
        first, second = findings.explained[number]
        axes.set(xlabel=f"Axis 1 ({first:.1%})", ylabel=f"Axis 2 ({second:.1%})")
        axes.set_title(title.capitalize(), fontsize="medium")
        axes.set_aspect("equal", "datalim")
    if values.dtype.kind == "f":
        figure.colorbar(points, ax=panes, label=name)
    else:
        panes[columns - 1].legend(
            title=name,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            markerscale=np.sqrt(36 / style["s"]),
        )
    return figure


def shown_values(setting: Setting) -> tuple[pd.Series, str]:
    """The samples' values or, for an interaction of groups, their pairs of labels."""
    values, other = pd.Series(setting.values), setting.interaction_values
    if setting.numeric or not other or not isinstance(other[0], str):
        return values, label(setting.column, 30)
    return values + ", " + other, label(f"{setting.column}, {setting.interaction}", 30)


def point_style(count: int, largest: float) -> dict[str, Any]:
    return {
        "s": np.clip(4_000 / count, 4, largest),
        "linewidths": 0,
        "alpha": 0.85,
        "rasterized": count > _VECTOR_POINTS,
    }


def _largest_groups(values: pd.Series, most: int) -> pd.Series:
    sizes = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return sizes.head(most).sort_index()


def _scatter_groups(
    axes: Any, x: np.ndarray, y: np.ndarray, values: pd.Series, style: dict[str, Any]
) -> None:
    """Past the palette, the smallest groups are grey."""
    named = _largest_groups(values, len(COLOURS) * len(_MARKERS))
    for i, (group, size) in enumerate(named.items()):
        marker, colour = _MARKERS[i // len(COLOURS)], COLOURS[i % len(COLOURS)]
        own, name = values == group, f"{label(group, 30)} ({size:,})"
        axes.scatter(x[own], y[own], c=colour, marker=marker, label=name, **style)
    if (rest := ~values.isin(named.index)).any():
        name = f"{values[rest].nunique():,} other groups"
        axes.scatter(x[rest], y[rest], c=GREY, label=name, zorder=0, **style)


def spread_figure(findings: Findings) -> Figure:
    (values, name), distances = shown_values(findings.setting), findings.distances
    style = point_style(len(values), 18)
    if values.dtype.kind == "f":
        figure, axes = new_figure(size=(6.4, 3.2))
        axes.scatter(values, distances, **style)
        axes.set(xlabel=name, ylabel="Distance from the fit")
        return figure
    groups = _largest_groups(values, _MOST_BOXES).index
    figure, axes = new_figure(size=(6.4, 1 + 0.4 * len(groups)))
    for i, group in enumerate(groups):
        own = distances[values == group]
        # Steps of the golden ratio spread points evenly, and alike in every run.
        heights = i + (np.arange(len(own)) * 0.618 % 1 - 0.5) / 2
        axes.scatter(own, heights, c=COLOURS[i % len(COLOURS)], **style)
        axes.vlines(own.mean(), i - 0.35, i + 0.35, "black")
    axes.set_yticks(range(len(groups)), [label(group, 30) for group in groups])
    axes.invert_yaxis()
    axes.set(
        xlabel="Distance from the group's centroid (the line is the mean)", ylabel=name
    )
    return figure


def null_figure(null: np.ndarray, observed: float) -> Figure:
    """Mark the observed value, at the edge if it would squeeze the rest out of sight."""
    figure, axes = new_figure(size=(6.4, 3))
    others = np.delete(null, np.argmin(null != observed)) if len(null) > 1 else null
    finite = others[np.isfinite(others)]
    low, high = min(finite.min(initial=0), observed), max(finite.max(initial=0), 1)
    axes.hist(finite, bins=40, range=(low, high), color=GREY)
    beyond = observed > 3 * high
    name = f"observed: {observed:.4g}" + (" (off the scale)" if beyond else "")
    style = "--" if beyond else "-"
    axes.axvline(1.3 * high if beyond else observed, c=COLOURS[1], ls=style, label=name)
    axes.set(xlabel="Statistic", ylabel="Permutations")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def scan_figure(rows: pd.DataFrame, level: float) -> Figure:
    figure, (effect, chance) = new_figure(1, 2, (8, 3.3))
    k = rows["k"].to_numpy()
    effect.plot(k, 100 * rows["r2"].to_numpy(), "o-")
    effect.set(ylabel="Variation explained (%)", ylim=(0, 1.05 * effect.get_ylim()[1]))
    chance.plot(k, rows["q-value"].to_numpy(), "o-", label="adjusted for the scan")
    chance.plot(k, rows["p-value"].to_numpy(), ".:", label="alone")
    chance.axhline(level, c=GREY, ls="--")
    lowest = min(rows["p-value"].min(), level / 10) / 2
    chance.set(ylabel="p-value", yscale="log", ylim=(lowest, 1.3))
    chance.yaxis.set(
        major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter()
    )
    for axes in figure.axes:
        axes.set_xlabel("Word length k")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    chance.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return figure
