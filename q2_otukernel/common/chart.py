"""Charts as plain SVG: panels of marks between two axes, with legends at their right.

A chart takes milliseconds, its text stays text in a drawing program, and its marks can
have names that a browser shows on hover. Lengths are in pixels.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from q2_otukernel.common.axes import Axis
from q2_otukernel.common.marks import (
    BLACK,
    FONT_SIZE,
    GUIDE,
    Style,
    element,
    text,
    text_width,
)

_LINE = 17  # the height of a line of text
_TICK, _GAP = 4, 14
_KEY_WIDTH = 22
_FRAME = Style(BLACK, width=0.8)


@dataclass(eq=False)
class Panel:
    """The area between two axes. Marks are given in the data's units, and lie in order.

    A single number stands for as many as the other arguments have. The ``title`` may
    have several lines.
    """

    x: Axis
    y: Axis
    width: float = 420
    height: float = 260
    title: str = ""
    marks: list[str] = field(default_factory=list)

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        style: Style,
        names: Iterable[str] | None = None,
        sets: Iterable[int] | None = None,
    ) -> None:
        """On the page, named points with the same number in ``sets`` light up together."""
        places, (tag, form) = self._pixels(x, y), style.point()
        if names is None:
            # Points that share a pixel look like one, and a large study has thousands.
            distinct = np.unique(places.round(), axis=0, return_index=True)[1]
            places = places[np.sort(distinct)]
            names = [""] * len(places)
        forms = [form.format(*place) for place in places.tolist()]
        if sets is not None:
            forms = [f'{a} data-set="{b:d}"' for a, b in zip(forms, sets, strict=True)]
        drawn = (element(tag, *each) for each in zip(forms, names, strict=True))
        self.marks.append(style.filled("".join(drawn)))

    def line(self, x: ArrayLike, y: ArrayLike, style: Style) -> None:
        self.marks.append(style.stroked(_path(self._pixels(x, y))))

    def segments(
        self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, style: Style
    ) -> None:
        path = "".join(map(_path, self._corners(x0, y0, x1, y1)))
        self.marks.append(style.stroked(path))

    def vertical(self, x: float, style: Style = GUIDE) -> None:
        self.line(x, [self.y.start, self.y.end], style)

    def horizontal(self, y: float, style: Style = GUIDE) -> None:
        self.line([self.x.start, self.x.end], y, style)

    def boxes(
        self,
        x0: ArrayLike,
        y0: ArrayLike,
        x1: ArrayLike,
        y1: ArrayLike,
        style: Style,
        names: Iterable[str] | None = None,
    ) -> None:
        corners = np.sort(self._corners(x0, y0, x1, y1), axis=1)
        form = 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'
        forms = [form.format(*low, *high - low) for low, high in corners]
        pairs = zip(forms, [""] * len(forms) if names is None else names, strict=True)
        self.marks.append(style.filled("".join(element("rect", *each) for each in pairs)))

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: Style) -> None:
        outline = np.vstack([self._pixels(x, low), self._pixels(x, high)[::-1]])
        self.marks.append(style.filled(element("path", f'd="{_path(outline)}z"')))

    def note(self, x: float, y: float, words: str, anchor: str | None = None) -> None:
        """Write beside a place: by default on the side that has more room."""
        ((left, top),) = self._pixels(x, y)
        anchor = anchor or ("end" if left > self.width / 2 else "start")
        self.marks.append(text(left + (-8 if anchor == "end" else 8), top, words, anchor))

    def margins(self) -> tuple[float, float, float, float]:
        """Return the room that the labels need: left, top, right and bottom."""
        left = self._widest_tick() + (_LINE + 4) * bool(self.y.label)
        titles = (text_width(line, bold=True) for line in self.title.splitlines())
        beyond = (max([text_width(self.x.label), *titles]) - self.width) / 2
        ends = [
            text_width(words) / 2 - (1 - self.x.fractions(place)) * self.width
            for place, words in self.x.ticks.items()
        ]
        above = max(0, (text_width(self.y.label) - self.height) / 2)
        return (
            max(left, beyond),
            max(6 + _LINE * len(self.title.splitlines()), above),
            max(4, beyond, *ends),
            max(_TICK + _LINE * (1 + bool(self.x.label)) + 4, above),
        )

    def svg(self) -> str:
        """Draw the panel, with the top left corner of its area at the origin."""
        width, height = self.width, self.height
        frame, labels = f"M0,0V{height:.1f}H{width:.1f}", []
        for place, words in self.x.ticks.items():
            x = width * float(self.x.fractions(place))
            frame += f"M{x:.1f},{height:.1f}v{_TICK}"
            labels.append(text(x, height + _TICK + _LINE / 2, words))
        for place, words in self.y.ticks.items():
            y = height * (1 - float(self.y.fractions(place)))
            frame += f"M0,{y:.1f}h-{_TICK}"
            labels.append(text(-_TICK - 3, y, words, "end"))
        labels.append(text(width / 2, height + _TICK + 1.6 * _LINE, self.x.label))
        left = -self._widest_tick() - _LINE / 2 - 2
        labels.append(text(left, height / 2, self.y.label, upright=True))
        for i, words in enumerate(reversed(self.title.splitlines())):
            labels.append(text(width / 2, -(i + 0.7) * _LINE, words, bold=True))
        return "".join([*self.marks, _FRAME.stroked(frame), *labels])

    def _widest_tick(self) -> float:
        return _TICK + 3 + max(map(text_width, self.y.ticks.values()), default=0)

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        left = self.width * self.x.fractions(x)
        top = self.height * (1 - self.y.fractions(y))
        return np.column_stack(np.broadcast_arrays(left, top))

    def _corners(
        self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike
    ) -> np.ndarray:
        return np.stack(np.broadcast_arrays(self._pixels(x0, y0), self._pixels(x1, y1)), 1)


@dataclass(frozen=True)
class Legend:
    title: str
    keys: Mapping[str, Style]

    def lines(self) -> list[tuple[str, Style | None]]:
        return [*[(self.title, None)] * bool(self.title), *self.keys.items()]


@dataclass(frozen=True, eq=False)
class Chart:
    """Panels in rows of ``columns``, and the legends that they share."""

    panels: Sequence[Panel]
    legends: Sequence[Legend] = ()
    columns: int = 3

    def svg(self) -> str:
        rows, columns = np.divmod(np.arange(len(self.panels)), self.columns)
        left, top, right, bottom = np.transpose([each.margins() for each in self.panels])
        widths, heights = np.transpose([(each.width, each.height) for each in self.panels])
        xs, width = _lined_up(columns, left, widths + right)
        ys, height = _lined_up(rows, top, heights + bottom)
        parts = [
            f'<g transform="translate({x:.0f} {y:.0f})">{panel.svg()}</g>'
            for panel, x, y in zip(self.panels, xs, ys, strict=True)
        ]
        x, y = width, ys[0] + _LINE / 2
        for legend in self.legends:
            for words, style in legend.lines():
                parts.append(_legend_line(x, y, words, style))
                needed = _KEY_WIDTH + text_width(words, bold=style is None)
                width = max(width, x + needed + _TICK)
                y += _LINE
            y += _LINE / 2
        width, height = round(width), round(max(height - _GAP / 2, y))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Arial, Helvetica, sans-serif" '
            f'font-size="{FONT_SIZE}"><rect width="{width}" height="{height}" '
            f'fill="white"/>{"".join(parts)}</svg>'
        )


def _lined_up(
    lanes: np.ndarray, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, float]:
    """Give panels of one row, or one column, the same origin; return those, and the end."""
    origins, end = np.zeros(len(lanes)), 2.0
    for lane in range(lanes.max() + 1):
        own = lanes == lane
        origins[own] = origin = end + before[own].max()
        end = origin + after[own].max() + _GAP
    return origins, end


def _legend_line(x: float, y: float, words: str, style: Style | None) -> str:
    if style is None:
        return text(x, y, words, "start", bold=True)
    if style.shape == "line":
        key = style.stroked(f"M{x:.1f},{y:.1f}h{_KEY_WIDTH - 5}")
    else:
        tag, form = style.point()
        key = style.filled(element(tag, form.format(x + 8, y)))
    return key + text(x + _KEY_WIDTH, y, words, "start")


def _path(places: np.ndarray) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in places.tolist())
