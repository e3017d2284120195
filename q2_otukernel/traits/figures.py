"""The figures of the reports on trait models."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from q2_otukernel.common.figures import COLOURS, GREY, label, new_figure

_MOST_VECTOR_POINTS = 500
_MOST_LISTED = 24


def observed_figure(predictions: pd.DataFrame, name: str) -> Figure:
    """Draw predicted against observed values, with intervals."""
    figure, axes = new_figure(size=(5.4, 4.4))
    observed, count = predictions["observed"], len(predictions)
    style = {"color": COLOURS[0], "rasterized": count > _MOST_VECTOR_POINTS}
    faint = float(np.clip(25 / count, 0.01, 0.35))
    ends = observed.min(), observed.max()
    # Equal values are spread a little, in the order of their ids.
    ties = observed.groupby(observed)
    places = (ties.cumcount() + 0.5) / ties.transform("size") - 0.5
    x = observed + 0.03 * np.ptp(ends) * places
    axes.vlines(x, predictions["lower"], predictions["upper"], alpha=faint, lw=1, **style)
    axes.plot(x, predictions["prediction"], "o", ms=3, mew=0, alpha=0.6, **style)
    axes.plot(ends, ends, color="black", lw=1, label="perfect")
    axes.plot(
        ends, [observed.mean()] * 2, color=GREY, ls="--", lw=1, label="trivial: the mean"
    )
    axes.set(xlabel=f"Observed {label(name)}", ylabel=f"Predicted {label(name)}")
    axes.legend(frameon=False, loc="upper left")
    return figure


def classes_figure(observed: pd.Series, probabilities: dict[str, pd.Series]) -> Figure:
    """Draw each class's ROC, precision and calibration; of many, the commonest."""
    figure, (roc, precision, calibration) = new_figure(1, 3, size=(9.6, 3.6))
    sizes = observed.value_counts()
    commonest = sorted(probabilities, key=lambda name: -sizes[name])[: len(COLOURS)]
    bins = int(np.clip(len(observed) // 20, 3, 10))
    for name, colour in zip(sorted(commonest), COLOURS, strict=False):
        truth, chances = observed == name, probabilities[name]
        # From the highest probability down: the members found, and the samples called.
        at_each = truth.groupby(-chances).agg(["sum", "size"]).cumsum()
        found, called = at_each.to_numpy().T
        recall, mistaken = found / found[-1], called - found
        roc.plot([0, *mistaken / mistaken[-1]], [0, *recall], label=label(name, 24))
        steps = [found[0] / called[0], *found / called]
        precision.plot([0, *recall], steps, drawstyle="steps-pre")
        precision.axhline(truth.mean(), color=colour, ls="--", lw=1)
        groups = np.ceil(bins * chances.rank(pct=True))
        calibration.plot(
            chances.groupby(groups).mean(), truth.groupby(groups).mean(), "o-", ms=4
        )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    roc.legend(frameon=False, loc="lower right", fontsize="small")
    roc.set(xlabel="1 - specificity", ylabel="Sensitivity", title="ROC")
    precision.set(xlabel="Recall", ylabel="Precision", title="Precision and recall")
    calibration.set(
        xlabel="Predicted probability", ylabel="Observed share", title="Calibration"
    )
    for axes in figure.axes:
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    return figure


def folds_figure(scores: pd.DataFrame, objective: str) -> Figure:
    """Draw each fold's gain of the string model over the linear one."""
    figure, pair = new_figure(1, 2, size=(8, 3))
    by_model = scores.pivot(index="fold", columns="model", values=["lml", "lpd"])
    titles = {"lml": f"Training {objective}", "lpd": "Held-out log predictive density"}
    for axes, (column, title) in zip(pair, titles.items(), strict=True):
        gains = by_model[column, "string"] - by_model[column, "linear"]
        axes.vlines(gains.index, 0, gains, color=COLOURS[0], lw=min(12, 120 / len(gains)))
        axes.axhline(0, color="black", lw=0.8)
        axes.set(xlabel="Fold", ylabel="String less linear", title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def search_figure(candidates: pd.DataFrame, objective: str) -> Figure:
    """Draw each candidate's objective: as a list, or against k for a large grid."""
    if len(candidates) > _MOST_LISTED:
        return _grid_figure(candidates, objective)
    ordered = candidates.sort_values("objective", kind="stable", ignore_index=True)
    figure, axes = new_figure(size=(7.2, 1.3 + 0.22 * len(ordered)))
    is_control = ordered["family"] == "identity"
    for rows, name in ((~is_control, "uses sequences"), (is_control, "does not")):
        axes.plot(ordered["objective"][rows], ordered.index[rows], "o", label=name)
    for row, used in ordered[ordered["weight"] > 0].iterrows():
        place = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(
            f"{used['weight']:.0%}", (used["objective"], row), size="small", **place
        )
    names = ordered[["kernel", "transform", "sample_kernel"]].agg(", ".join, axis=1)
    axes.set_yticks(ordered.index, names, size="small")
    axes.set(xlabel=f"Training {objective}", ylim=(-0.7, len(ordered) - 0.3), xmargin=0.12)
    axes.grid(axis="y", color="#EEEEEE")
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def _grid_figure(candidates: pd.DataFrame, objective: str) -> Figure:
    figure, axes = new_figure()
    for family, rows in candidates.groupby("family"):
        if family == "identity":
            axes.axhline(
                rows["objective"].max(), color=GREY, ls="--", label="linear (S = I)"
            )
        else:
            axes.plot(
                rows["k"], rows["objective"], "o", ms=4, mew=0, alpha=0.7, label=family
            )
    used = candidates[candidates["weight"] > 0]
    axes.plot(
        used["k"], used["objective"], "o", ms=10, mfc="none", mec="black", label="chosen"
    )
    axes.set(xlabel="Word length k", ylabel=f"Training {objective}")
    axes.legend(frameon=False, fontsize="small")
    return figure


def reliance_figure(names: list[str], clades: pd.DataFrame) -> Figure:
    """Draw each clade's loss with its interval, the largest on top."""
    figure, axes = new_figure(size=(7.2, 0.9 + 0.22 * len(names)))
    rows, loss = -np.arange(len(names)), clades["loss"]
    axes.errorbar(loss, rows, xerr=clades["upper"] - loss, fmt="o", ms=4, lw=1)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_yticks(rows, [label(name, 48) for name in names], size="small")
    axes.set(xlabel="Held-out correlation lost when the clade is shuffled")
    return figure
