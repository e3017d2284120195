"""matplotlib figures, for pictures of pixels, which a ``Chart`` does not draw.

pyplot and its global state are not used.
"""

from typing import Any

from matplotlib.figure import Figure


def new_figure(
    rows: int = 1, size: tuple[float, float] = (6.4, 3.8), **options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes, as ``Figure.subplots`` gives them."""
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    axes = figure.subplots(rows, **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(text: object, longest: int = 40) -> str:
    """Make a user's text fit a figure, where ``$`` would start a formula.

    A legend skips a label that starts with an underscore, so that gains a space.
    """
    text = str(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")
