"""The report on cross-validated classifiers."""

import pandas as pd

from q2_otukernel.common.figures import COLOURS, GREY, new_figure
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
    if best["known"].any():
        sections.append(
            _errors(lowest, pd.DataFrame(scores.attrs["by_size"]).merge(chosen))
        )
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
    figure, (left, right) = new_figure(1, 2, (9.6, 3.8))
    for method, rows in lowest.groupby("method", sort=False):
        style = {"marker": "o", "color": _COLOUR_OF[method]}
        left.plot(
            rows["word_length"].to_numpy(),
            100 * rows["error"].to_numpy(),
            label=method,
            **style,
        )
        own = by_size[by_size["method"] == method]
        right.plot(own["size"].to_numpy(), 100 * own["error"].to_numpy(), **style)
    left.set(xlabel="Word length", ylabel="Error, %", xticks=lowest["word_length"].unique())
    if lowest["error"].max() > 4 * lowest["error"].min() > 0:
        left.set_yscale("log")
        left.yaxis.set_major_formatter("{x:g}")
    else:
        left.set_ylim(bottom=0)
    sizes = sorted(by_size["size"].unique())
    right.set(xlabel="Sequences in the taxon, at least", ylabel="Error, %", xscale="log")
    right.set_xticks(sizes, sizes)
    right.minorticks_off()
    right.set_ylim(bottom=0)
    left.legend(frameon=False)
    caption = (
        "Reads of known taxa that were named wrongly or not at all: by word length, and by "
        "the size of their taxon (the genus, in most references) at the best word length. "
        "hybrid takes words of 7 for any shorter length."
    )
    table = Table("classifiers-by-size", by_size, "Error by taxon size.", shown_rows=0)
    return Section("Errors", [Plot("classifiers-errors", figure, caption), table])


def _ranks(scores: pd.DataFrame, chosen: pd.DataFrame) -> Section:
    plots = [_by_rank(chosen, kind) for kind in _OUTCOMES if chosen[kind].any()]
    table = Table("classifiers-scores", scores, "Reads, by method, word length and rank.")
    return Section("Rank by rank", [*plots, table])


def _by_rank(chosen: pd.DataFrame, kind: str) -> Plot:
    chosen = chosen[chosen[kind] > 0]
    methods = chosen["method"].unique()
    size = 2.2 + 1.5 * len(methods), 1.2 + 0.28 * chosen["rank"].nunique()
    figure, (row,) = new_figure(1, len(methods), size, sharey=True, squeeze=False)
    for method, axes in zip(methods, row, strict=True):
        own, start = chosen[chosen["method"] == method], 0
        for outcome, colour in _OUTCOMES[kind].items():
            percent = (100 * own[outcome] / own[kind]).to_numpy()
            name = outcome.replace("_", "-")
            axes.barh(own["rank"].tolist(), percent, left=start, color=colour, label=name)
            start = start + percent
        axes.set_title(f"{method}, k={own['word_length'].iloc[0]}", fontsize="medium")
        axes.set(xlabel=f"% of {kind}", xlim=(0, 100))
    row[0].invert_yaxis()
    row[-1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return Plot(
        f"classifiers-{kind}", figure, f"Reads whose clade at each rank was {kind}."
    )
