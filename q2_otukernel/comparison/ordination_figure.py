"""Ordinations: colours for the column, shapes for a second one, and lines for subjects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import linear_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.marks import BLACK, FILLS, GREY, SHAPES, Style, shortened
from q2_otukernel.comparison.figures import described_samples, point_style
from q2_otukernel.core.mmd.findings import Findings, Setup
from q2_otukernel.core.mmd.units import codes_of, varies_within

_LARGE, _SMALL, _ENLARGED = (560, 440), (300, 220), (200, 160)
# Centroids that span less of the samples' range than this are drawn again, enlarged.
_HUDDLED = 0.15
_NAMED_OUTLIERS = 3


@dataclass(frozen=True, eq=False)
class Layout:
    """How the samples are drawn, in any kernel's ordination.

    Samples with one number in ``sets`` are joined: in the order of the column
    ``ordered_by`` if there is one, or else each to their mean.
    """

    setup: Setup
    colours: Grouping
    shapes: Grouping | None
    sets: np.ndarray | None
    ordered_by: str | None

    @classmethod
    def of(cls, setup: Setup, second: str | None = None) -> "Layout":
        """``second`` is one of the setup's ``columns``; by default, one that fits."""
        levels = [*setup.nested_in, setup.subject_column]
        fitting = (
            name
            for name in [setup.interaction, *setup.covariates, *levels]
            if name in setup.columns
            and (
                name == setup.interaction
                or 1 < len(Grouping.of(name, setup.columns[name])) <= len(SHAPES)
            )
        )
        shapes = None
        if second := second or next(fitting, None):
            shapes = Grouping.of(second, setup.columns[second]).at_most(len(SHAPES))
        colours = Grouping.of(setup.column, setup.values).at_most(len(FILLS))
        return cls(setup, colours, shapes, *_joined(setup, second))

    @property
    def crossed(self) -> bool:
        """Whether each pair of a colour and a shape has a centroid."""
        return self.shapes is not None and self.shapes.name == self.setup.interaction

    def caption(self) -> str:
        of = f"each {self.colours.name}"
        if self.colours.ordered:
            of = f"each value or range of {self.colours.name}"
        if self.crossed:
            of += f" at each {self.setup.interaction}"
        text = f"Large symbols are the centroids of {of}."
        if self.sets is not None:
            order = f", in order of {self.ordered_by}" if self.ordered_by else ""
            alike = self.setup.subject_column
            if self.sets.max() >= len(set(self.setup.columns[str(alike)])):
                alike = f"{alike} and {self.setup.column}"
            text += f" Thin lines join the samples of one {alike}{order}."
        return text

    def legends(self) -> list[Legend]:
        colours = map(Style, self.colours.colours)
        keys = dict(zip(self.colours.counted(), colours, strict=True))
        legends = [Legend(shortened(self.colours.name, 30), keys)]
        if self.shapes:
            shapes = (Style(GREY, shape, size=4) for shape in SHAPES)
            keys = dict(zip(self.shapes.counted(), shapes, strict=False))
            legends.append(Legend(shortened(self.shapes.name, 30), keys))
        return legends

    def cells(self, crossed: bool) -> Iterator[tuple[np.ndarray, int, int]]:
        """Yield the samples of each colour or, if ``crossed``, of each colour and shape."""
        colours = self.colours.codes
        shapes = self.shapes.codes if self.shapes and crossed else np.zeros_like(colours)
        for cell in np.unique(colours * len(SHAPES) + shapes).tolist():
            colour, shape = divmod(cell, len(SHAPES))
            yield np.flatnonzero((colours == colour) & (shapes == shape)), colour, shape


def ordination_figure(
    findings: Findings, layout: Layout, title: str, outliers: pd.Series
) -> Chart:
    """Draw the strongest kernel. ``outliers`` are ids by position, farthest first."""
    places, explained = (
        each[findings.strongest] for each in (findings.coordinates, findings.explained)
    )
    panel = _panel(places, explained, _LARGE, title)
    _draw_subjects(panel, places, layout)
    _draw_samples(panel, places, layout, described_samples(layout.setup))
    centroids = _draw_centroids(panel, places, layout, 7.5)
    for i, name in outliers.head(_NAMED_OUTLIERS).items():
        panel.note(places[i, 0], places[i, 1], shortened(name, 30))
    if np.ptp(centroids, axis=0).max() >= _HUDDLED * np.ptp(places, axis=0).max():
        return Chart([panel], layout.legends())
    enlarged = _panel(centroids, explained, _ENLARGED, "The centroids, enlarged", 0.15)
    _draw_centroids(enlarged, places, layout, 7.5)
    return Chart([panel, enlarged], layout.legends())


def kernels_figure(findings: Findings, layout: Layout, kernels: Mapping[str, int]) -> Chart:
    """Draw small ordinations; ``kernels`` maps a title to a kernel's number."""
    panels = []
    for title, number in kernels.items():
        places = findings.coordinates[number]
        panels.append(_panel(places, findings.explained[number], _SMALL, title))
        _draw_samples(panels[-1], places, layout)
        _draw_centroids(panels[-1], places, layout, 5.5)
    return Chart(panels, layout.legends(), columns=2)


def _joined(setup: Setup, second: str | None) -> tuple[np.ndarray | None, str | None]:
    if setup.subject_column not in setup.columns:
        return None, None
    subjects = codes_of(np.array(setup.columns[setup.subject_column]))
    if subjects.max() + 1 == len(subjects):
        return None, None
    columns = {setup.column: setup.values} | setup.columns
    numbers = (
        name
        for name in [setup.column, second, setup.interaction, *setup.covariates]
        if name in columns
        and pd.Series(columns[name]).dtype.kind == "f"
        and varies_within(subjects, codes_of(np.array(columns[name]))).any()
    )
    sets = subjects
    if not setup.numeric:
        # A subject's series at one site, say, is kept apart from that at another.
        series = codes_of(subjects * len(subjects) + codes_of(np.array(setup.values)))
        if np.median(np.bincount(series)) > 1:
            sets = series
    return sets, next(numbers, None)


def _panel(
    places: np.ndarray,
    explained: np.ndarray,
    size: tuple[int, int],
    title: str,
    margin: float = 0.05,
) -> Panel:
    """Give both axes one scale, so that a distance is as long in any direction."""
    low, high = places.min(axis=0), places.max(axis=0)
    reach = np.array(size) * (((high - low) / size).max() or 1 / size[0]) / 2
    x, y = (
        linear_axis(
            f"Axis {i + 1} ({explained[i]:.1%})",
            (low[i] + high[i]) / 2 + reach[i] * np.array([-1, 1]),
            margin=margin,
            most_ticks=size[i] // 70 + 2,
        )
        for i in range(2)
    )
    return Panel(x, y, *size, title)


def _draw_subjects(panel: Panel, places: np.ndarray, layout: Layout) -> None:
    if (sets := layout.sets) is None:
        return
    setup, codes = layout.setup, layout.colours.codes
    if layout.ordered_by:
        times = np.array(setup.columns.get(layout.ordered_by, setup.values))
        order = np.lexsort((times, sets))
        joined = sets[order[1:]] == sets[order[:-1]]
        starts, ends = order[:-1][joined], places[order[1:][joined]]
    else:
        starts = np.flatnonzero(np.bincount(sets)[sets] > 1)
        ends = pd.DataFrame(places).groupby(sets).transform("mean").to_numpy()[starts]
    faint = Style(GREY, width=0.8, opacity=float(np.clip(60 / len(starts), 0.16, 0.5)))
    # A line takes the colour of its samples, if they have only one.
    keys = np.where(varies_within(sets, codes), -1, codes)[starts]
    for key in np.unique(keys).tolist():
        style = faint if key < 0 else replace(faint, colour=layout.colours.colours[key])
        (x0, y0), (x1, y1) = places[starts[keys == key]].T, ends[keys == key].T
        panel.segments(x0, y0, x1, y1, style)


def _draw_samples(
    panel: Panel, places: np.ndarray, layout: Layout, names: list[str] | None = None
) -> None:
    for own, colour, shape in layout.cells(crossed=True):
        style = point_style(
            layout.colours.colours[colour], len(places), 4 if names else 2.8
        )
        panel.points(
            places[own, 0],
            places[own, 1],
            replace(style, shape=SHAPES[shape]),
            names and [names[i] for i in own],
            layout.sets[own].tolist() if names and layout.sets is not None else None,
        )


def _draw_centroids(
    panel: Panel, places: np.ndarray, layout: Layout, size: float
) -> np.ndarray:
    """Return them too. Those of an interaction are joined within each colour."""
    cells, groups = list(layout.cells(layout.crossed)), layout.colours
    centroids = np.array([places[own].mean(axis=0) for own, _, _ in cells])
    for i, colour in enumerate(groups.colours if layout.crossed else ()):
        x, y = centroids[[cell[1] == i for cell in cells]].T
        panel.line(x, y, Style(colour, width=2.5))
    for (x, y), (_, i, shape) in zip(centroids, cells, strict=True):
        name = f"Centroid of {groups.labels[i]}"
        if layout.shapes and layout.crossed:
            name += f", {layout.shapes.labels[shape]}"
        style = Style(groups.colours[i], SHAPES[shape], size, outline=BLACK)
        panel.points(x, y, style, [name])
    return centroids
