"""The report on a clustering. Its files are all named clustering-*."""

from typing import Any

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import Axis, linear_axis, named_axis
from q2_otukernel.common.chart import Chart, Panel
from q2_otukernel.common.marks import Style
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.clustering.metrics import METRICS, Confusion
from q2_otukernel.core.clustering.settings import METHODS
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import locate


def clustering_sections(
    stats: pd.DataFrame, assignments: Assignments | None = None, table: Counts | None = None
) -> list[Section]:
    """Return the whole report; ``table`` is of the features or of the OTUs."""
    sections = [quality_section(stats), passes_section(stats)]
    sections.append(sizes_section(stats, assignments, table))
    if stats.attrs.get("footing", {}).get("cuts"):
        sections.insert(1, _cuts_section(stats.attrs["footing"]["cuts"]))
    if stats.attrs.get("left_out"):
        sections.append(_left_out_section(stats.attrs["left_out"]))
    return sections


def quality_section(stats: pd.DataFrame) -> Section:
    """Give the headline figures and the confusion matrix."""
    info, final = stats.attrs, _confusions(stats)[-1]
    metrics, close = final.reported(), final.tp + final.fn
    facts: dict[str, object] = {"OTUs": final.otus, "MCC": metrics["mcc"]}
    if "otu_sizes" in info:
        facts = {"Features": sum(size * count for size, count in info["otu_sizes"])} | facts
    if "cutoff" in info:
        facts["Cutoff"] = info["cutoff"]
    if "method" in info:
        name = METHODS[info["method"]].title
        name = f"OptiFit, {info['mode']}" if "mode" in info else name
        facts["Method"] = name + (", refined" if info.get("refine") else "")
        if info.get("by_nearest"):
            facts["Method"] = f"Nearest reference, {info['mode']}"

    if close and final.tn + final.fp:
        text = (
            f"Of the {close:,} close pairs of features, {metrics['sensitivity']:.1%} share "
            f"an OTU. Of the {final.tp + final.fp:,} pairs that share an OTU, "
            f"{metrics['ppv']:.1%} are close. The Matthews correlation coefficient (MCC) "
            "weighs both, and is 1 if every pair is placed rightly."
        )
    else:
        which = "Every" if close else "No"
        text = f"{which} pair of features is close, so MCC is undefined. It is given as 0."
    if info.get("by_nearest"):
        matched = stats["fitted_features"].iloc[-1]
        text += f" Of the features that were given, {matched:,} matched the reference."
        if info["left_out"]:
            text += " In these figures, each of the others counts as an OTU of its own."
    elif "mode" in info:
        text += " These figures cover the reference and the new features together."
    if lost := stats.get("pairs_across_taxa", pd.Series([0])).iloc[-1]:
        text += f" The split by taxonomy kept {lost:,} close pairs apart."
    matrix = pd.DataFrame(
        {"In one OTU": [final.tp, final.fp], "In two OTUs": [final.fn, final.tn]},
        pd.Index(["Close", "Far"], name="Pairs of features"),
    )
    caption = "The confusion matrix: TP and FN above, FP and TN below."
    pairs = Table("clustering-pairs", matrix, caption)
    return Section("OTUs", [Facts(facts), text, pairs])


def passes_section(stats: pd.DataFrame) -> Section:
    """Show how the metric rose, and every metric at each stage."""
    mcc_first = stats[["mcc", *stats.columns.drop("mcc")]]
    parts: list[Plot | Table] = [Table("clustering-passes", mcc_first, "Metrics by stage.")]
    if len(stats) > 1:
        metric = stats.attrs.get("metric", "mcc")
        caption = f"The optimised metric, {metric}, after each pass. Higher is better."
        parts.insert(0, Plot("clustering-metric", _metric_figure(stats, metric), caption))
    return Section("Metrics", parts)


def sizes_section(
    stats: pd.DataFrame, assignments: Assignments | None = None, table: Counts | None = None
) -> Section:
    """Plot the OTUs' sizes and, given the assignments, list the OTUs."""
    parts: list[Plot | Table] = []
    histogram = np.reshape(stats.attrs.get("otu_sizes", []), (-1, 2)).T
    if assignments is not None:
        otus = _otu_table(assignments, table, stats.attrs.get("left_out", {}))
        histogram = np.array(np.unique(otus["features"], return_counts=True))
        members = pd.DataFrame({"feature": assignments.ids, "OTU": assignments.otus})
        parts = [
            Table("clustering-otus", otus, "The OTUs, largest first.", shown_rows=20),
            Table("clustering-assignments", members, "Each feature's OTU.", shown_rows=0),
        ]
    caption = "How many OTUs hold each number of features."
    return Section(
        "Sizes", [Plot("clustering-sizes", _sizes_figure(*histogram), caption), *parts]
    )


def _cuts_section(cuts: list[dict[str, Any]]) -> Section:
    frame = pd.DataFrame(cuts).explode("samples").set_index("samples").sort_index()
    frame = frame.rename_axis("sample").rename(columns={"middle": "between mates"})
    caption = "The bases that a typical read of each sample lost. Other samples lost none."
    return Section("What was cut", [Table("clustering-cuts", frame, caption, 10)])


def _left_out_section(reads: dict[str, float]) -> Section:
    frame = pd.DataFrame({"feature": reads.keys(), "reads": _whole(list(reads.values()))})
    text = (
        f"{len(frame):,} features, with {frame['reads'].sum():,.0f} reads, fit no "
        "reference OTU. They are in none of the other outputs."
    )
    frame = frame.sort_values("reads", ascending=False, kind="stable")
    return Section("Left out", [text, Table("clustering-left-out", frame, shown_rows=20)])


def _confusions(stats: pd.DataFrame) -> list[Confusion]:
    return [Confusion(*row) for row in stats[list(Confusion._fields)].to_numpy().tolist()]


def _whole(reads: object) -> np.ndarray:
    """Show counts as integers, unless a table holds fractions."""
    values = np.asarray(reads, float)
    return values if (values % 1).any() else values.astype(np.int64)


def _otu_table(
    assignments: Assignments, table: Counts | None, left_out: dict[str, float]
) -> pd.DataFrame:
    labels, ids = assignments.numbered()
    otus = pd.DataFrame({"features": np.bincount(labels)}, pd.Index(ids, name="OTU"))
    if table is not None:
        features, reads = table.feature_ids, table.feature_totals
        columns = otus.index.get_indexer(features)
        if (columns < 0).any():
            remedy = "Give the table that was clustered, or the table of its OTUs."
            kept = ~pd.Index(features).isin(list(left_out))
            columns = labels[locate(features[kept], assignments.ids, remedy)]
            reads = reads[kept]
        otus["reads"] = _whole(np.bincount(columns, reads, len(otus)))
    return otus.sort_values(otus.columns[-1], ascending=False, kind="stable")


def _metric_figure(stats: pd.DataFrame, metric: str) -> Chart:
    scores = [each.score(METRICS.index(metric)) for each in _confusions(stats)]
    panels = []
    # The first pass does nearly all, so the second panel starts after it.
    for first, title in enumerate(["All stages", "From the first pass on"]):
        places = np.arange(first, len(stats))
        ticks = {i: str(stats.index[i]) for i in places[:: -(len(places) // 5 + 1)]}
        x = Axis("", first - 0.5, len(stats) - 0.5, ticks)
        panel = Panel(x, linear_axis(metric, scores[first:]), 320, 200, title)
        panel.line(places, scores[first:], Style())
        panel.points(places, scores[first:], Style())
        panels.append(panel)
    return Chart(panels)


def _sizes_figure(sizes: np.ndarray, counts: np.ndarray) -> Chart:
    """Draw bars for 1, 2, 3-4, 5-8 and so on."""
    totals = np.bincount(np.ceil(np.log2(sizes)).astype(int), counts, 1).astype(int)
    names = [
        f"{2**i // 2 + 1:,}-{2**i:,}" if i > 1 else str(2**i) for i in range(len(totals))
    ]
    x = linear_axis("OTUs", [0, 1.2 * max(totals.max(), 1)], margin=0, whole=True)
    rows = np.arange(len(totals))
    panel = Panel(x, named_axis("Features in the OTU", names), 460, 26 * (len(rows) + 0.2))
    panel.boxes(0, rows - 0.4, totals, rows + 0.4, Style())
    for row, total in enumerate(totals.tolist()):
        panel.note(total, row, f"{total:,}", "start")
    return Chart([panel])
