"""The report of a power simulation."""

import pandas as pd
from matplotlib.figure import Figure

from q2_otukernel.common.figures import COLOURS, GREY, new_figure
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.simulation.communities import Community

ENOUGH = 0.8
_SIZE = "samples per group"


def power_sections(
    power: pd.DataFrame,
    pilot: Counts,
    community: Community,
    test: str,
    replicates: int,
    level: float,
) -> list[Section]:
    """``power`` has a row for each epsilon and size, sorted, with a 95% interval."""
    plotted = (
        f"The share of {replicates:,} simulated studies with p at most {level:g}, and its "
        f"95% interval. The dashed lines mark that level and {ENOUGH:.0%} power."
    )
    samples, features = pilot.matrix.shape
    model = {
        "Pilot samples": samples,
        "Features": features,
        "Sum of concentrations": community.concentrations.sum(),
        "Mean reads a sample": round(community.mean_depth),
    }
    method = (
        "Samples were drawn from a Dirichlet-multinomial fitted to the pilot. The second "
        "group's concentrations were shuffled within clusters of the tree, each no wider "
        f"than epsilon times its largest distance. The test used {test}."
    )
    caution = (
        "The model draws independent samples from one population. Real communities vary "
        "in more ways and real effects may be subtler, so take these sizes as the least "
        "that a study needs."
    )
    needs = (_need(epsilon, rows) for epsilon, rows in power.groupby("epsilon"))
    return [
        Section("Power", [*needs, Plot("power", _figure(power, level), plotted)]),
        Section("Estimates", [Table("power", power, "Power, with its 95% interval.")]),
        Section("What was simulated", [method, Facts(model), caution]),
    ]


def _need(epsilon: float, rows: pd.DataFrame) -> str:
    if epsilon == 0:
        return (
            "At epsilon 0 the groups do not differ: the test gave false positives in "
            f"{rows['power'].mean():.1%} of studies."
        )
    enough = rows[_SIZE][rows["power"][::-1].cummin()[::-1] >= ENOUGH]
    if enough.empty:
        return (
            f"At epsilon {epsilon:g}, {rows[_SIZE].iloc[-1]:,} samples per group give only "
            f"{rows['power'].iloc[-1]:.0%} power."
        )
    return (
        f"At epsilon {epsilon:g}, {enough.iloc[0]:,} samples per group is the least size "
        f"tried that gives {ENOUGH:.0%} power."
    )


def _figure(power: pd.DataFrame, level: float) -> Figure:
    figure, panels = new_figure(1, 2, (9.6, 4.2), sharey=True)
    for axes, (x, line) in zip(
        panels, [(_SIZE, "epsilon"), ("epsilon", _SIZE)], strict=True
    ):
        ticks = pd.Index(sorted(set(power[x])))
        for i, (value, rows) in enumerate(power.groupby(line)):
            at, colour = ticks.get_indexer(rows[x]), COLOURS[i % len(COLOURS)]
            share, low, high = rows[["power", "lower", "upper"]].to_numpy().T
            marker = "o^sv"[i // len(COLOURS) % 4]
            axes.plot(at, share, marker=marker, c=colour, label=f"{value:g}")
            axes.fill_between(at, low, high, color=colour, alpha=0.15, linewidth=0)
        for mark in (level, ENOUGH):
            axes.axhline(mark, c=GREY, ls="--", linewidth=1)
        names = [f"{tick:g}" for tick in ticks]
        axes.set_xticks(range(len(ticks)), names, rotation=90 * (len(ticks) > 8))
        axes.set(xlabel=x.capitalize(), ylim=(-0.03, 1.03))
        axes.legend(
            title=line.capitalize(),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncol=5,
            columnspacing=1,
            frameon=False,
        )
    panels[0].set_ylabel("Power")
    return figure
