"""The look that all figures share. pyplot and its global state are not used."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8A8F98"


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 3.8), **options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes, as ``Figure.subplots`` gives them."""
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for each in figure.axes:
        each.set_prop_cycle(color=COLOURS)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(text: object, longest: int = 40) -> str:
    """Make a user's text fit a figure, where ``$`` would start a formula.

    A legend skips a label that starts with an underscore, so that gains a space.
    """
    text = str(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")
