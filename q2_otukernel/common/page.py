"""The parts that every report is made of, and the one page that shows them.

A page is plain HTML with no script, so it works offline and inside any frame.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

SHOWN_ROWS = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Facts:
    """Headline figures, by label."""

    values: Mapping[str, object]


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose first rows are shown; all of it downloads as ``name``.tsv.

    The index is a column if it has a name.
    """

    name: str
    frame: pd.DataFrame
    caption: str = ""
    shown_rows: int = SHOWN_ROWS


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, shown and downloadable as ``name``.svg."""

    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading over its parts; a ``str`` is a paragraph of plain text."""

    heading: str
    parts: Sequence[str | Facts | Table | Plot]


def render(output_dir: str, title: str, sections: Sequence[Section]) -> None:
    """Write index.html, with its figures and downloads beside it."""
    folder = Path(output_dir)
    for section in sections:
        for part in section.parts:
            if isinstance(part, Table):
                _write_download(_flat(part.frame), folder / f"{part.name}.tsv")
            elif isinstance(part, Plot):
                part.figure.savefig(folder / f"{part.name}.svg", metadata={"Date": None})
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(shown=shown, flat=_flat, kind=lambda part: type(part).__name__)
    page = templates.get_template("page.html").render(title=title, sections=sections)
    (folder / "index.html").write_text(page, encoding="utf-8")


def shown(value: object) -> str:
    """Write a value for reading: four significant digits, and separators in counts."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"
    return str(value)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index(drop=frame.index.name is None)


def _write_download(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.rename(columns=_as_text)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = frame[name].map(_as_text)
    # Quoted, so that no spreadsheet starts a new cell at a comma or semicolon.
    frame.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONNUMERIC)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + value
    return value
