"""What a chart draws with: colours, shapes and text, as SVG elements."""

import html
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# For as many filled areas as can be told apart; four of the last are Paul Tol's.
FILLS = (*COLOURS[:-1], "#882255", "#DDCC77", "#332288", "#B8E186", "#999933")
GREY, BLACK = "#8A8F98", "#000000"
FONT_SIZE = 12

# Each shape's corners, for about the area of a circle of radius 1.
_CORNERS = {
    "triangle": [(0, -1.45), (1.3, 0.85), (-1.3, 0.85)],
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "diamond": [(0, -1.4), (1.1, 0), (0, 1.4), (-1.1, 0)],
    "wedge": [(0, 1.45), (1.3, -0.85), (-1.3, -0.85)],
    "star": [
        (radius * np.sin(i * np.pi / 4), radius * np.cos(i * np.pi / 4))
        for i, radius in enumerate([1.7, 0.6] * 4)
    ],
}
SHAPES = ("circle", *_CORNERS)
# From dark blue through green to yellow, ever lighter, so that it prints in grey.
_RAMP = np.array([(45, 20, 105), (40, 105, 160), (35, 160, 135), (235, 200, 30)])
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Style:
    """``size`` is a point's radius and ``width`` a line's, in pixels.

    The ``shape`` is one of ``SHAPES`` or, in a legend, "line".
    """

    colour: str = COLOURS[0]
    shape: str = "circle"
    size: float = 3.5
    width: float = 1.5
    opacity: float = 1
    outline: str = "none"
    dashed: bool = False

    def filled(self, elements: str) -> str:
        return (
            f'<g fill="{self.colour}" fill-opacity="{self.opacity:.2g}" '
            f'stroke="{self.outline}" stroke-width="{self.width:g}">{elements}</g>'
        )

    def stroked(self, path: str) -> str:
        dashes = ' stroke-dasharray="5 4"' if self.dashed else ""
        return (
            f'<path d="{path}" fill="none" stroke="{self.colour}" stroke-width='
            f'"{self.width:g}" stroke-opacity="{self.opacity:.2g}"{dashes}/>'
        )

    def point(self) -> tuple[str, str]:
        """Return a point's tag, and its attributes with a ``{}`` for x and one for y."""
        if self.shape == "circle":
            return "circle", f'cx="{{:.1f}}" cy="{{:.1f}}" r="{self.size:.2g}"'
        first, *others = np.diff(self.size * np.array(_CORNERS[self.shape]), 1, 0, 0)
        steps = " ".join(f"{x:.1f},{y:.1f}" for x, y in [first, *others])
        return "path", f'd="M{{:.1f}},{{:.1f}}m{steps}z"'


GUIDE = Style(GREY, "line", width=1, dashed=True)


def ramp_colour(fraction: float) -> str:
    """Return the colour of a number that lies this far from the least to the greatest."""
    stops = np.linspace(0, 1, len(_RAMP))
    return "#" + "".join(f"{int(np.interp(fraction, stops, c)):02X}" for c in _RAMP.T)


def element(tag: str, attributes: str, name: str = "") -> str:
    """Write an element; a browser shows its ``name`` on hover."""
    if not name:
        return f"<{tag} {attributes}/>"
    return f"<{tag} {attributes}><title>{_escaped(name)}</title></{tag}>"


def text(
    x: float,
    y: float,
    words: str,
    anchor: str = "middle",
    *,
    bold: bool = False,
    upright: bool = False,
) -> str:
    """Write words, whose middle is at the height ``y``."""
    place = f"translate({x:.1f} {y:.1f}){' rotate(-90)' if upright else ''}"
    weight = ' font-weight="bold"' if bold else ""
    attributes = f'transform="{place}" y="4" text-anchor="{anchor}"{weight}'
    return f"<text {attributes}>{_escaped(words)}</text>"


def text_width(words: str, *, bold: bool = False) -> float:
    """Estimate the pixels that words take in DejaVu Sans, the widest likely font."""
    return FONT_SIZE * (1.15 if bold else 1) * sum(map(_ems, words))


def shortened(words: object, longest: int = 40) -> str:
    """Cut a long name in its middle, since names often differ only at one end."""
    whole, tail = str(words), longest // 2 - 1
    return whole if len(whole) <= longest else f"{whole[: longest // 2]}…{whole[-tail:]}"


def _ems(letter: str) -> float:
    if letter in "iljI.,;:'| ":
        return 0.32
    if letter in "tfr()[]-":
        return 0.41
    if (
        letter in "mwMW%@&#…=<>+\N{MINUS SIGN}"
        or unicodedata.east_asian_width(letter) in "WF"
    ):
        return 1
    return 0.79 if letter.isupper() else 0.64


def _escaped(words: str) -> str:
    return html.escape(_NOT_IN_XML.sub(" ", words))
