"""The figures of a comparison of features."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from q2_otukernel.common.figures import COLOURS, GREY, label, new_figure
from q2_otukernel.common.page import shown
from q2_otukernel.comparison.figures import point_style, shown_values
from q2_otukernel.core.mmd.findings import Setting

MOST_GROUPS = 20
_PANELS_ACROSS = 3


def effects_figure(hits: pd.DataFrame) -> Figure:
    """Draw each row's effect and interval, the largest rise at the top."""
    hits = hits.sort_values("effect", kind="stable")
    figure, axes = new_figure(size=(9, 0.9 + 0.27 * len(hits)))
    places, colours = np.arange(len(hits)), np.where(hits["effect"] > 0, *COLOURS[1::-1])
    axes.hlines(places, hits["lower"], hits["upper"], colours)
    axes.scatter(hits["effect"], places, c=colours, s=20)
    axes.axvline(0, c=GREY, lw=1)
    names, meaning = [label(name, 60) for name in hits["name"]], "log2 fold change"
    if hits["comparison"].nunique() == 1:
        meaning += f": {label(hits['comparison'].iloc[0], 60)}"
    else:
        right = axes.secondary_yaxis("right")
        right.set_yticks(places, [label(each) for each in hits["comparison"]], fontsize=8)
    axes.set_yticks(places, names, fontsize=9)
    axes.set(xlabel=meaning, ylim=(-0.7, len(hits) - 0.3))
    return figure


def abundance_figure(hits: pd.DataFrame, shares: np.ndarray, setting: Setting) -> Figure:
    """Draw each row's share of every sample's reads, by group or against the number."""
    values, name = _plotted_values(setting)
    numeric = values.dtype.kind == "f"
    groups = [] if numeric else sorted(values.value_counts().head(MOST_GROUPS).index)
    across = min(len(hits), _PANELS_ACROSS)
    down = -(-len(hits) // across)
    height = 2.3 if numeric else 1.05 + 0.3 * len(groups)
    figure, _ = new_figure(
        down, across, (1 + 3 * across, down * height), sharey=not numeric
    )
    panels = list(figure.axes)
    for axes, (_, hit), own in zip(panels, hits.iterrows(), shares, strict=False):
        if numeric:
            _against_number(axes, own, values, setting)
            axes.set_xlabel(name, fontsize=8)
        else:
            _by_group(axes, own, values, groups)
        title = textwrap.wrap(hit["name"], 38, max_lines=2, placeholder="…")
        lines = [*map(label, title), f"q = {shown(float(format(hit['q-value'], '.2g')))}"]
        axes.set_title("\n".join(lines), fontsize=9)
        axes.tick_params(labelsize=8)
    for axes in panels[len(hits) :]:
        axes.set_visible(False)
    if not numeric:
        panels[0].set_ylim(len(groups) - 0.5, -0.5)
        figure.supylabel(name, fontsize=9)
    elif handles := panels[0].get_legend_handles_labels()[0]:
        panels[across - 1].legend(
            handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    return figure


def _plotted_values(setting: Setting) -> tuple[pd.Series, str]:
    """Where either column of an interaction is a number, that is the axis."""
    other = setting.interaction_values
    if other and isinstance(other[0], float) and not setting.numeric:
        return pd.Series(other), label(setting.interaction, 30)
    return shown_values(setting)


def _by_group(axes: Any, shares: np.ndarray, values: pd.Series, groups: list[str]) -> None:
    style = point_style(len(values), 14)
    for i, group in enumerate(groups):
        own = shares[values == group]
        # Steps of the golden ratio spread points evenly, and alike in every run.
        heights = i + (np.arange(len(own)) * 0.618 % 1 - 0.5) / 2
        axes.scatter(own, heights, c=COLOURS[i % (len(COLOURS) - 1)], **style)
        axes.vlines(np.median(own), i - 0.35, i + 0.35, "black")
    axes.set_yticks(range(len(groups)), [label(group, 26) for group in groups])
    _share_scale(axes, "x", shares)


def _against_number(axes: Any, shares: np.ndarray, x: pd.Series, setting: Setting) -> None:
    style = point_style(len(x), 14)
    columns = setting.values, setting.interaction_values or setting.values
    labels = next((pd.Series(each) for each in columns if isinstance(each[0], str)), None)
    if labels is None:
        axes.scatter(x, shares, **style)
    else:
        for group in sorted(labels.value_counts().head(len(COLOURS)).index):
            own = labels == group
            axes.scatter(x[own], shares[own], label=label(group, 26), **style)
    _share_scale(axes, "y", shares)


def _share_scale(axes: Any, which: str, shares: np.ndarray) -> None:
    """Make an axis logarithmic, with a place for zero below the least share."""
    least = int(np.floor(np.log10(shares[shares > 0].min(initial=1))))
    most = max(int(np.ceil(np.log10(shares.max(initial=10.0**least)))), least)
    getattr(axes, f"set_{which}scale")("symlog", linthresh=10.0**least, linscale=0.6)
    getattr(axes, f"set_{which}lim")(-0.3 * 10.0**least, 1.3 * 10.0**most)
    axis = getattr(axes, f"{which}axis")
    axis.set_ticks([0, *10.0 ** np.arange(most, least - 1, -1 - (most - least > 3))])
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:g}%" if x else "0"))
    axis.set_minor_locator(NullLocator())
