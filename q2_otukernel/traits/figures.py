"""The figures of the reports on trait models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import Axis, linear_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.marks import BLACK, COLOURS, GUIDE, SHAPES, Style, shortened
from q2_otukernel.core.gp.accuracy import roc_curve

_MOST_NAMED_POINTS = 2000
_SQUARE = 210  # pixels: three panels and a legend fill a page's width


def observed_figure(predictions: pd.DataFrame, name: str, percent: float) -> Chart:
    """Draw predicted against observed values, with their ``percent`` intervals."""
    observed, count = predictions["observed"], len(predictions)
    ends, lower, upper = (observed.min(), observed.max()), *_bounds(predictions)
    # Equal values are spread a little, in the order of their ids.
    ties = observed.groupby(observed)
    places = (ties.cumcount() + 0.5) / ties.transform("size") - 0.5
    x = observed + 0.03 * np.ptp(ends) * places
    panel = Panel(
        linear_axis(f"Observed {shortened(name)}", x),
        linear_axis(f"Predicted {shortened(name)}", [*ends, lower.min(), upper.max()]),
        width=380,
        height=320,
    )
    point = Style(size=3 if count < 200 else 2.2, opacity=0.8)
    bar, perfect = Style(shape="line", width=1, opacity=0.2), Style(BLACK, "line", width=1)
    panel.segments(x, lower, x, upper, bar)
    panel.line(ends, ends, perfect)
    panel.horizontal(observed.mean())
    names = predictions.index if count <= _MOST_NAMED_POINTS else None
    panel.points(x, predictions["prediction"], point, names)
    keys = {
        "Sample": point,
        f"{percent:g}% interval": bar,
        "Perfect prediction": perfect,
        "Guessing the mean": GUIDE,
    }
    return Chart([panel], [Legend("", keys)])


def _bounds(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return table["lower"], table["upper"]


def classes_figure(
    observed: pd.Series,
    probabilities: dict[str, pd.Series],
    areas: dict[str, float],
    folds: np.ndarray,
) -> Chart:
    """Draw each class's ROC, precision and calibration; of many, the commonest.

    The ROC, like the AUC, compares only samples with the same number in ``folds``.
    """
    roc, precision, calibration = (
        Panel(_unit_axis(x), _unit_axis(y), _SQUARE, _SQUARE, title)
        for x, y, title in (
            ("1 \N{MINUS SIGN} specificity", "Sensitivity", "ROC curve"),
            ("Recall (sensitivity)", "Precision", "Precision and recall"),
            ("Predicted probability", "Observed share", "Calibration"),
        )
    )
    for panel in (roc, calibration):
        panel.line([0, 1], [0, 1], GUIDE)
    sizes, keys = observed.value_counts(), {}
    commonest = sorted(probabilities, key=lambda name: -sizes[name])[: len(COLOURS)]
    bins = int(np.clip(len(observed) // 20, 3, 10))
    for name, colour in zip(sorted(commonest), COLOURS, strict=False):
        truth, chances = (observed == name).to_numpy(), probabilities[name].to_numpy()
        keys[f"{shortened(name, 24)} (AUC {areas[name]:.2f})"] = line = Style(
            colour, "line"
        )
        # From the highest probability down: the members found, and the samples called.
        levels = np.unique(-chances, return_inverse=True)[1]
        found, called = np.bincount(levels, truth).cumsum(), np.bincount(levels).cumsum()
        recall = np.append(0, found / found[-1])
        roc.line(*roc_curve(truth, chances, folds), line)
        precision.horizontal(truth.mean(), replace(GUIDE, colour=colour))
        precision.line(recall.repeat(2)[1:-1], (found / called).repeat(2), line)
        groups = np.ceil(bins * called[levels] / called[-1])
        x, y = pd.DataFrame({"x": chances, "y": truth}).groupby(groups).mean().to_numpy().T
        calibration.line(x, y, line)
        calibration.points(x, y, Style(colour, size=3))
    return Chart([roc, precision, calibration], [Legend("", keys)])


def _unit_axis(label: str) -> Axis:
    return linear_axis(label, [0, 1], margin=0.03, most_ticks=6)


def folds_figure(scores: pd.DataFrame) -> Chart:
    """Draw each fold's gain of the string model over the linear one."""
    by_model = scores.pivot(index="fold", columns="model", values=["lml", "lpd"])
    panels = []
    for column, title in {"lml": "Training samples", "lpd": "New samples"}.items():
        gains = by_model[column, "string"] - by_model[column, "linear"]
        x = linear_axis("Fold", [-0.5, gains.index.max() + 0.5], margin=0, whole=True)
        y = linear_axis("Gain in log likelihood", [0, *gains])
        panels.append(panel := Panel(x, y, 300, 180, title))
        panel.boxes(gains.index - 0.35, 0, gains.index + 0.35, gains, Style())
        panel.horizontal(0, Style(BLACK, width=0.8))
    return Chart(panels)


def search_figure(candidates: pd.DataFrame) -> Chart:
    """Draw how well each string kernel fits, against its word length."""
    strings = candidates[candidates["family"] != "identity"]
    panel = Panel(
        linear_axis("Word length k", strings["k"], whole=True),
        linear_axis("Log likelihood of the training samples", candidates["objective"]),
    )
    keys = {}
    for (family, rows), colour, shape in zip(
        strings.groupby("family"), COLOURS, SHAPES, strict=False
    ):
        keys[family] = Style(colour, shape, size=3, opacity=0.7)
        panel.points(rows["k"], rows["objective"], keys[family], rows["kernel"])
    panel.horizontal(candidates.drop(strings.index)["objective"].max())
    chosen, ring = strings[strings["weight"] > 0], Style("none", size=6, outline=BLACK)
    panel.points(chosen["k"], chosen["objective"], ring)
    return Chart([panel], [Legend("", keys | {"chosen": ring, "no sequences": GUIDE})])


def reliance_figure(names: list[str], clades: pd.DataFrame) -> Chart:
    """Draw each clade's importance with its interval, the largest on top."""
    rows, (lower, upper) = np.arange(len(names)), _bounds(clades)
    panel = Panel(
        linear_axis("Importance (correlation lost when shuffled)", [0, *lower, *upper]),
        named_axis("", (shortened(name, 48) for name in names)),
        height=20 * len(names),
    )
    panel.vertical(0)
    panel.segments(lower, rows, upper, rows, Style())
    panel.points(clades["importance"], rows, Style(), names)
    return Chart([panel])
