"""The figures of the reports on trait models."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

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
    """Draw each class's ROC and calibration curves; the commonest, if there are many."""
    figure, (roc, calibration) = new_figure(1, 2, size=(8, 3.9))
    sizes = observed.value_counts()
    commonest = sorted(probabilities, key=lambda name: -sizes[name])[: len(COLOURS)]
    bins = int(np.clip(len(observed) // 20, 3, 10))
    for name in sorted(commonest):
        truth, chances = observed == name, probabilities[name]
        roc.plot(*roc_curve(truth, chances)[:2], label=label(name, 24))
        groups = np.ceil(bins * chances.rank(pct=True))
        calibration.plot(
            chances.groupby(groups).mean(), truth.groupby(groups).mean(), "o-", ms=4
        )
    for axes, diagonal in ((roc, "trivial"), (calibration, "perfect")):
        axes.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1, label=diagonal)
        axes.legend(frameon=False, loc="lower right", fontsize="small")
    roc.set(xlabel="False-positive rate", ylabel="True-positive rate", title="ROC")
    calibration.set(
        xlabel="Predicted probability", ylabel="Observed share", title="Calibration"
    )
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
    for rows, name in ((~is_control, "string kernel"), (is_control, "identity kernel")):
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


def effects_figure(
    names: list[str], effects: np.ndarray, margin: np.ndarray, unit: str
) -> Figure:
    """Draw effects with their intervals, the strongest on top."""
    figure, axes = new_figure(size=(7.2, 0.9 + 0.22 * len(names)))
    rows = -np.arange(len(names))
    axes.errorbar(effects, rows, xerr=margin, fmt="o", ms=4, lw=1)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_yticks(rows, [label(name, 48) for name in names], size="small")
    axes.set(xlabel=f"Change in {label(unit)} for one SD of the feature")
    return figure
