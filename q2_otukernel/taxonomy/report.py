"""The report on cross-validated classifiers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import linear_axis, log_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.marks import COLOURS, GREY, Style
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.taxonomy.methods import METHODS
from q2_otukernel.core.taxonomy.validation import LOWEST, Protocol

_COLOUR_OF = dict(zip(METHODS, COLOURS, strict=False))
_OUTCOMES = {
    "known": {"right": COLOURS[2], "wrong": COLOURS[1], "unnamed": GREY},
    "novel": {"over_classified": COLOURS[4]},
}


def validation_sections(scores: pd.DataFrame) -> list[Section]:
    lowest = scores[scores["rank"] == LOWEST]
    # Each method is shown at its best word length, or its longest where none is known.
    best = lowest.sort_values(["error", "word_length"], ascending=[True, False])
    best = best.drop_duplicates("method").sort_index()
    chosen = best[["method", "word_length"]]
    protocol = Protocol(**scores.attrs["protocol"])
    sections = [_summary(best, protocol, scores.attrs.get("untested"))]
    by_size = pd.DataFrame(scores.attrs["by_size"])
    # A lone sequence is known only if its lineage stops early, which is an easier test.
    if len(by_size := by_size[by_size["size"] > 1]):
        sections.append(_errors(lowest, by_size.merge(chosen)))
    return [*sections, _ranks(scores, scores.merge(chosen))]


def _summary(best: pd.DataFrame, protocol: Protocol, untested: int | None) -> Section:
    reads = "whole sequences"
    if protocol.fragment_length:
        reads = f"windows of {protocol.fragment_length:,} bases"
    elif protocol.primers:
        reads = (
            f"the region between {protocol.forward_primer} and {protocol.reverse_primer}"
        )
    percentages = best[["method", "word_length"]].rename(
        columns={"word_length": "word length"}
    )
    for kind, outcomes in _OUTCOMES.items():
        for outcome in outcomes if best[kind].any() else ():
            name = f"{outcome.replace('_', '-')}, %"
            percentages[name] = (100 * best[outcome] / best[kind]).round(2)
    facts = {
        "Folds": protocol.folds,
        "Confidence asked for": protocol.confidence,
        "Reads of known taxa": best["known"].iloc[0],
        "Reads of novel taxa": best["novel"].iloc[0],
    }
    if untested:
        facts["Sequences not tested: no primer site"] = untested
    return Section(
        "Result",
        [
            Facts(facts),
            f"Each fold's {protocol.leave_out} were left out of training and tested as "
            f"{reads}. A read is known if its taxon was still in the reference. Then it "
            "is named rightly, wrongly or not at all. Any name for a read of a novel taxon "
            "is an over-classification; at confidence 0, nearly every read gets one.",
            Table(
                "classifiers-summary",
                percentages,
                "At the last name of each lineage, with each method's best word length. "
                "Over-classified is a share of the novel reads; the rest, of the known.",
            ),
        ],
    )


def _errors(lowest: pd.DataFrame, by_size: pd.DataFrame) -> Section:
    errors, sizes = 100 * lowest["error"].dropna(), 100 * by_size["error"].dropna()
    y = linear_axis("Error, %", [0, *errors])
    if errors.max() > 4 * errors.min() > 0:
        y = log_axis("Error, %", errors)
    left = Panel(linear_axis("Word length", lowest["word_length"], whole=True), y, 330, 240)
    x = log_axis("Sequences in the taxon, at least", by_size["size"])
    x = replace(x, ticks={size: str(size) for size in by_size["size"].tolist()})
    right = Panel(x, linear_axis("Error, %", [0, *sizes]), 330, 240)
    styles = {method: Style(_COLOUR_OF[method]) for method in lowest["method"]}
    for panel, frame, column in (left, lowest, "word_length"), (right, by_size, "size"):
        for method, own in frame.dropna(subset="error").groupby("method"):
            panel.line(own[column], 100 * own["error"], styles[method])
            panel.points(own[column], 100 * own["error"], styles[method])
    figure = Chart([left, right], [Legend("", styles)])
    caption = (
        "Reads of known taxa that were named wrongly or not at all: by word length, and by "
        "the size of their taxon (the genus, in most references) at the best word length."
    )
    for method, k in lowest.groupby("method")["word_length"].min().items():
        if (used := METHODS[method].k(k)) > k:
            caption += f" {method} takes words of {used} for any shorter length."
    table = Table("classifiers-by-size", by_size, "Error by taxon size.", shown_rows=0)
    return Section("Errors", [Plot("classifiers-errors", figure, caption), table])


def _ranks(scores: pd.DataFrame, chosen: pd.DataFrame) -> Section:
    plots = [_by_rank(chosen, kind) for kind in _OUTCOMES if chosen[kind].any()]
    table = Table("classifiers-scores", scores, "Reads, by method, word length and rank.")
    return Section("Rank by rank", [*plots, table])


def _by_rank(chosen: pd.DataFrame, kind: str) -> Plot:
    chosen = chosen[chosen[kind] > 0]
    ranks, panels = pd.Index(chosen["rank"].unique()), []
    x = linear_axis(f"% of {kind}", [0, 100], margin=0, most_ticks=5)
    styles = {name: Style(colour, "square", 6) for name, colour in _OUTCOMES[kind].items()}
    for method, own in chosen.groupby("method", sort=False):
        title = f"{method}, k={own['word_length'].iloc[0]}"
        panels.append(Panel(x, named_axis("", ranks), 190, 24 * (len(ranks) + 0.2), title))
        rows, start = ranks.get_indexer(own["rank"]), np.zeros(len(own))
        for outcome, style in styles.items():
            stop = start + 100 * (own[outcome] / own[kind]).to_numpy()
            panels[-1].boxes(start, rows - 0.4, stop, rows + 0.4, style)
            start = stop
    keys = {name.replace("_", "-"): style for name, style in styles.items()}
    figure = Chart(panels, [Legend("", keys)])
    return Plot(
        f"classifiers-{kind}", figure, f"Reads whose clade at each rank was {kind}."
    )
