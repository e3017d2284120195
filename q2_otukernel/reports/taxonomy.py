"""The report on cross-validated classifiers."""

import pandas as pd

from q2_otukernel.core.taxonomy.model import METHODS
from q2_otukernel.core.taxonomy.protocol import LOWEST, Protocol
from q2_otukernel.reports.figures import COLOURS, GREY, new_figure
from q2_otukernel.reports.page import Facts, Plot, Section, Table

_COLOUR_OF = dict(zip(METHODS, COLOURS, strict=False))
_OUTCOMES = {"right": COLOURS[2], "wrong": COLOURS[1], "unnamed": GREY}


def validation_sections(scores: pd.DataFrame) -> list[Section]:
    lowest = scores[scores["rank"] == LOWEST]
    # Each method is shown at its best word length, or its longest where none is known.
    best = lowest.sort_values(["error", "word_length"], ascending=[True, False])
    best = best.drop_duplicates("method").sort_index()
    chosen = best[["method", "word_length"]]
    sections = [_summary(best, Protocol(**scores.attrs["protocol"]))]
    if best["known"].any():
        sections.append(
            _errors(lowest, pd.DataFrame(scores.attrs["by_size"]).merge(chosen))
        )
    return [*sections, _ranks(scores, scores.merge(chosen))]


def _summary(best: pd.DataFrame, protocol: Protocol) -> Section:
    reads = "whole sequences"
    if protocol.fragment_length:
        reads = f"windows of {protocol.fragment_length:,} bases"
    elif protocol.primers:
        reads = (
            f"the region between {protocol.forward_primer} and {protocol.reverse_primer}"
        )
    shares = best[["method", "word_length"]].rename(columns={"word_length": "word length"})
    for outcome, of in (
        *((each, "known") for each in _OUTCOMES),
        ("over_classified", "novel"),
    ):
        if best[of].any():
            shares[f"{outcome.replace('_', '-')}, % of {of}"] = (
                100 * best[outcome] / best[of]
            )
    facts = {
        "Folds": protocol.folds,
        "Confidence asked for": protocol.confidence,
        "Reads of known taxa": best["known"].iloc[0],
        "Reads of novel taxa": best["novel"].iloc[0],
    }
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
                shares,
                "At the last name of each lineage, with each method's best word length.",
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
        "the size of their taxon (the genus, in most references) at the best word length."
    )
    table = Table("classifiers-by-size", by_size, "Error by taxon size.", shown_rows=0)
    return Section("Errors", [Plot("classifiers-errors", figure, caption), table])


def _ranks(scores: pd.DataFrame, chosen: pd.DataFrame) -> Section:
    methods = chosen["method"].unique()
    height = 1.2 + 0.28 * chosen["rank"].nunique()
    figure, axes = new_figure(
        2,
        len(methods),
        (max(2 * len(methods), 5), 2 * height),
        sharey=True,
        sharex=True,
        squeeze=False,
    )
    for method, (upper, lower) in zip(methods, axes.T, strict=True):
        rows = chosen[chosen["method"] == method]
        ranks, start = rows["rank"].tolist(), 0
        for outcome, colour in _OUTCOMES.items():
            share = (100 * rows[outcome] / rows["known"]).fillna(0).to_numpy()
            upper.barh(ranks, share, left=start, color=colour, label=outcome)
            start = start + share
        share = (100 * rows["over_classified"] / rows["novel"]).fillna(0).to_numpy()
        lower.barh(ranks, share, color=COLOURS[4], label="over-classified")
        upper.set(title=f"{method}, k = {rows['word_length'].iloc[0]}", xlabel="% of known")
        lower.set(xlabel="% of novel", xlim=(0, 100))
    axes[0, 0].invert_yaxis()
    handles = [*upper.get_legend_handles_labels()[0], *lower.get_legend_handles_labels()[0]]
    figure.supxlabel(" ")  # room for the legend
    figure.legend(handles=handles, loc="lower center", ncol=len(handles), frameon=False)
    return Section(
        "Rank by rank",
        [
            Plot("classifiers-ranks", figure, "A rank with no bar had no such reads."),
            Table("classifiers-scores", scores, "Reads, by method, word length and rank."),
        ],
    )
