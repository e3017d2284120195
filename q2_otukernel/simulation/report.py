"""The report of a power simulation."""

from dataclasses import dataclass, replace

import pandas as pd

from q2_otukernel.common.axes import linear_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.marks import COLOURS, SHAPES, Style
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.simulation.power import LEAST_PILOT, REACH, largest_group

ENOUGH = 0.8
# Predictions run a little high, so a size is named only where it has this much.
WITH_MARGIN = 0.9
# These limits, and the errors that the report quotes, are from docs/benchmarks/power.md.
# Below this many samples a pilot's predictions were sometimes far off, and name no size.
TRUSTED_PILOT = 20
_SIZE = "samples per group"


@dataclass(frozen=True, eq=False)
class Plan:
    """What was simulated.

    ``too_large`` has the sizes that ``pilot`` cannot predict. A ``sampling_depth`` of None
    is the shallowest sample's, and 0 is all reads.
    """

    pilot: Counts
    too_large: list[int]
    test: str
    sampling_depth: int | None
    has_phylogeny: bool
    shuffled: bool
    replicates: int
    permutations: int
    level: float

    @property
    def samples(self) -> int:
        return len(self.pilot.sample_ids)


def power_sections(power: pd.DataFrame, plan: Plan) -> list[Section]:
    """``power`` has a row for each epsilon and size, sorted, with a 95% interval."""
    if power.empty:
        return [Section("Power", _limits(plan)), Section("The pilot", _pilot(plan))]
    plotted = (
        f"The share of {plan.replicates:,} simulated studies in which {plan.test} gave p "
        f"at most {plan.level:g}. The dashed lines mark that level and {ENOUGH:.0%} power. "
        "Bands are 95% intervals for this pilot; another pilot would give other curves."
    )
    about = (
        "Epsilon is the size of the difference to be found: how distant the relatives may "
        "be that take each other's places in the second group. At 1, any feature may."
    )
    needs = (_need(epsilon, rows, plan) for epsilon, rows in power.groupby("epsilon"))
    by_epsilon = _figure(power, plan.level, "epsilon", _SIZE)
    figures = [
        Plot("power", _figure(power, plan.level, _SIZE, "epsilon"), plotted),
        Plot("power-by-epsilon", by_epsilon, "The same, against epsilon."),
    ]
    return [
        Section("Power", [*_limits(plan), about, *needs, *figures]),
        Section("Estimates", [Table("power", power, "Power, with its 95% interval.")]),
        Section("The pilot", _pilot(plan)),
        Section("What was simulated", _method(power, plan)),
    ]


def _limits(plan: Plan) -> list[str]:
    limits = []
    if plan.too_large:
        sizes = ", ".join(f"{size:,}" for size in plan.too_large)
        reach = (
            f"It predicts groups of up to {largest_group(plan.samples):,}, which is "
            f"{REACH} times its size."
            if plan.samples >= LEAST_PILOT
            else f"It takes {LEAST_PILOT} samples to predict a study larger than the pilot."
        )
        limits.append(
            f"A pilot of {plan.samples:,} samples is too small to predict the power of "
            f"{sizes} samples per group. {reach}"
        )
    if plan.samples < TRUSTED_PILOT:
        limits.append(
            f"Do not settle a study's size on {plan.samples} pilot samples. In real "
            "studies, pilots of 10 promised up to 58 points more power than there was. "
            f"Give a pilot of {TRUSTED_PILOT} samples or more."
        )
    return limits


def _need(epsilon: float, rows: pd.DataFrame, plan: Plan) -> str:
    if not rows["features that can swap"].any():
        return (
            f"At epsilon {epsilon:g} no features swap, so the groups do not differ: the "
            f"test gave false positives in {rows['power'].mean():.1%} of studies."
        )
    enough = rows[rows["power"][::-1].cummin()[::-1] >= WITH_MARGIN]
    if enough.empty:
        return (
            f"At epsilon {epsilon:g}, no size tried is safely above {ENOUGH:.0%} power: "
            f"{rows[_SIZE].iloc[-1]:,} samples per group are predicted to give "
            f"{rows['power'].iloc[-1]:.0%}."
        )
    size, predicted = enough[_SIZE].iloc[0], enough["power"].iloc[0]
    if plan.samples < TRUSTED_PILOT:
        return (
            f"At epsilon {epsilon:g}, {size:,} samples per group may give {predicted:.0%} "
            "power, but this pilot is too small to be sure."
        )
    return (
        f"At epsilon {epsilon:g}, {size:,} samples per group is the least size tried that "
        f"is safely above {ENOUGH:.0%} power: it is predicted to give {predicted:.0%}."
    )


def _pilot(plan: Plan) -> list[str | Facts]:
    totals = plan.pilot.sample_totals
    facts = {
        "Samples": plan.samples,
        "Features": len(plan.pilot.feature_ids),
        "Reads in the shallowest sample": round(totals.min()),
        "Mean reads a sample": round(totals.mean()),
    }
    if plan.sampling_depth is None:
        depth = (
            "As in compare-communities, samples are compared at the depth of the "
            "shallowest that did not fail. If your study may have a shallower one, set "
            "sampling_depth to that."
        )
    elif plan.sampling_depth:
        depth = f"Samples are compared at {plan.sampling_depth:,} reads."
    else:
        depth = "Samples are compared with all their reads."
    return [Facts(facts), depth]


def _method(power: pd.DataFrame, plan: Plan) -> list[str]:
    tree = "your phylogeny" if plan.has_phylogeny else "the string kernel's tree of clades"
    swaps = (
        "In the second group, features changed places at random within clusters of "
        f"{tree}, each no wider than epsilon times its largest distance. The test was "
        f"{plan.test}, with {plan.permutations:,} permutations."
    )
    if plan.shuffled:
        swaps += " Each study's abundances were first dealt out to the features at random."
    samples = f"Groups of up to {plan.samples // 2:,} are different samples of the pilot."
    if 2 * power[_SIZE].max() > plan.samples:
        samples += (
            " Larger groups are new samples, from a model of how the pilot's samples vary "
            "and which features vary together."
        )
    caution = (
        f"In real studies, predictions from pilots of {TRUSTED_PILOT} to 40 samples were "
        "off by 8 points of power on average, and by 26 at worst, so leave a margin. They "
        "hold for independent samples like the pilot's: count subjects, not repeated "
        "samples. A real difference may be subtler than these swaps."
    )
    return [swaps, samples, caution]


def _figure(power: pd.DataFrame, level: float, x: str, line: str) -> Chart:
    """Draw power against the column ``x``, for each value of the column ``line``."""
    ticks = pd.Index(sorted(set(power[x])))
    axis = named_axis(x.capitalize(), (f"{tick:g}" for tick in ticks), downwards=False)
    width = max(420, 44 * len(ticks))
    panel, keys = Panel(axis, linear_axis("Power", [0, 1], percent=True), width, 240), {}
    for mark in (level, ENOUGH):
        panel.horizontal(mark)
    for i, (value, rows) in enumerate(power.groupby(line)):
        shape, colour = divmod(i, len(COLOURS))
        keys[f"{value:g}"] = style = Style(COLOURS[colour], SHAPES[shape % len(SHAPES)])
        at = ticks.get_indexer(rows[x])
        panel.band(at, rows["lower"], rows["upper"], replace(style, opacity=0.15))
        panel.line(at, rows["power"], style)
        panel.points(at, rows["power"], style, rows["power"].map("{:.0%}".format))
    return Chart([panel], [Legend(line.capitalize(), keys)])
