"""The figures of a kernel test."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from q2_otukernel.common.figures import COLOURS, GREY, label, new_figure
from q2_otukernel.core.mmd.findings import Findings

_MARKERS = "o^"
_VECTOR_POINTS = 1_000


def ordination_figure(findings: Findings) -> Figure:
    """Colour the samples by value. Past the palette, the smallest groups are grey."""
    figure, axes = new_figure(size=(7.2, 4.6))
    setting, (x, y) = findings.setting, findings.coordinates.T
    values = pd.Series(setting.values)
    style = {
        "s": np.clip(4_000 / len(x), 4, 36),
        "linewidths": 0,
        "alpha": 0.85,
        "rasterized": len(x) > _VECTOR_POINTS,
    }
    if setting.numeric:
        points = axes.scatter(x, y, c=values, **style)
        figure.colorbar(points, label=label(setting.column))
    else:
        sizes = (
            values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        named = sizes.head(len(COLOURS) * len(_MARKERS)).sort_index()
        for i, (group, size) in enumerate(named.items()):
            marker, colour = _MARKERS[i // len(COLOURS)], COLOURS[i % len(COLOURS)]
            own, name = values == group, f"{label(group, 30)} ({size:,})"
            axes.scatter(x[own], y[own], c=colour, marker=marker, label=name, **style)
        if (rest := ~values.isin(named.index)).any():
            name = f"{len(sizes) - len(named):,} other groups"
            axes.scatter(x[rest], y[rest], c=GREY, label=name, zorder=0, **style)
        axes.legend(
            title=label(setting.column, 30),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            markerscale=np.sqrt(36 / style["s"]),
        )
    first, second = findings.explained
    axes.set(xlabel=f"Axis 1 ({first:.1%})", ylabel=f"Axis 2 ({second:.1%})")
    axes.set_aspect("equal", "datalim")
    return figure


def null_figure(null_f: np.ndarray, observed: float) -> Figure:
    """Mark the observed value, at the edge if it would squeeze the rest out of sight."""
    figure, axes = new_figure(size=(6.4, 3))
    others = np.delete(null_f, np.argmin(null_f != observed)) if len(null_f) > 1 else null_f
    finite = others[np.isfinite(others)]
    low, high = min(finite.min(initial=0), observed), max(finite.max(initial=0), 1)
    axes.hist(finite, bins=40, range=(low, high), color=GREY)
    beyond = observed > 3 * high
    name = f"observed: {observed:.4g}" + (" (off the scale)" if beyond else "")
    style = "--" if beyond else "-"
    axes.axvline(1.3 * high if beyond else observed, c=COLOURS[1], ls=style, label=name)
    axes.set(xlabel="pseudo-F", ylabel="Permutations")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def scan_figure(rows: pd.DataFrame, level: float) -> Figure:
    figure, (effect, ratio, chance) = new_figure(1, 3, (9.6, 3.3))
    k = rows["k"].to_numpy()
    effect.plot(k, 100 * rows["r2"].to_numpy(), "o-")
    effect.set_ylabel("Variation explained (%)")
    ratio.plot(k, rows["pseudo-F"].to_numpy(), "o-", label="observed")
    ratio.plot(k, rows["null-F-95"].to_numpy(), "--", c=GREY, label="95% of permutations")
    ratio.set_ylabel("pseudo-F")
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
    for axes in (effect, ratio):
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    for axes in (ratio, chance):
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return figure
