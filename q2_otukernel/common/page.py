"""The parts that every report is made of, and the one page that shows them.

A page needs nothing outside its folder, and can be read without its one script.
"""

import base64
import csv
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import numpy as np
import pandas as pd

from q2_otukernel.common import notes
from q2_otukernel.common.chart import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_ROWS = 50
# A table's rows are part of the page, where they take about 100 bytes each.
SEARCHED_ROWS = 10_000
_HERE = Path(__file__).parent
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Facts:
    """Headline figures, by label."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Answers:
    """Sentences, each under the question that it answers."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Draft:
    """A paragraph for a manuscript, and the works that it cites."""

    text: str
    references: Sequence[str]


@dataclass(frozen=True, eq=False)
class Table:
    """A table that sorts and searches; all of it downloads as ``name``.tsv.

    The index is a column if it has a name. The page has only the ``columns``, if any are
    given. With no ``shown_rows`` there is only the download.
    """

    name: str
    frame: pd.DataFrame
    caption: str = ""
    shown_rows: int = SHOWN_ROWS
    columns: Sequence[str] = ()

    def on_page(self) -> pd.DataFrame:
        frame = _flat(self.frame.head(SEARCHED_ROWS if self.shown_rows else 0))
        return frame[list(self.columns)] if self.columns else frame


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, shown and downloadable as ``name``.svg."""

    name: str
    figure: "Chart | Figure"
    caption: str


Part = str | Facts | Answers | Draft | Table | Plot


@dataclass(frozen=True)
class Section:
    """A heading over its parts; a ``str`` is a paragraph of plain text."""

    heading: str
    parts: Sequence[Part]


def render(output_dir: str, title: str, sections: Sequence[Section]) -> None:
    """Write index.html, with its figures and downloads beside it."""
    folder, charts = Path(output_dir), {}
    for section in sections:
        for part in section.parts:
            if isinstance(part, Table):
                _write_download(_flat(part.frame), folder / f"{part.name}.tsv")
            elif isinstance(part, Plot):
                path = folder / f"{part.name}.svg"
                if isinstance(part.figure, Chart):
                    charts[part.name] = part.figure.svg()
                    path.write_text(charts[part.name], encoding="utf-8")
                else:
                    part.figure.savefig(path, metadata={"Date": None})
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(shown=shown, cells=_cells, kind=lambda x: type(x).__name__)
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    page = templates.get_template("page.html").render(
        title=title,
        sections=sections,
        notes=_notes(folder),
        charts=charts,
        script=script,
        # The browser runs no script but the one with this digest.
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _notes(folder: Path) -> dict[str, list[notes.Note]]:
    """Group the action's notes by their text, and write all their ids to notes.tsv."""
    alike: dict[str, list[notes.Note]] = {}
    for note in notes.current():
        alike.setdefault(note.text, []).append(note)
    rows = {
        (number, id_): None
        for number, group in enumerate(alike.values(), 1)
        for note in group
        for id_ in note.ids
    }
    if rows:
        _write_download(
            pd.DataFrame(list(rows), columns=["note", "id"]), folder / "notes.tsv"
        )
    return alike


def shown(value: object) -> str:
    """Write a value for reading: four significant digits, and separators in counts."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"
    return str(value)


def _cells(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    columns = (map(shown, column.tolist()) for _, column in frame.items())
    return list(zip(*columns, strict=True))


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
