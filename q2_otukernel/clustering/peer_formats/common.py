"""What the readers and writers of other programs' files share."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TypeVar

import numpy as np
import pandas as pd
from qiime2.plugin import TextFileFormat, ValidationError

from q2_otukernel.common.text import read_text
from q2_otukernel.core.errors import InputError, quoted

Format = TypeVar("Format", bound=TextFileFormat)

_QUOTED_CELL = re.compile(r'(?<![^\s,;])"([^"\n]*)"(?![^\s,;])')
_COUNT_HEADING = re.compile(
    r"(?<=\s)(num|number|no\.?|#) +(of +)?(otus?|asvs?)(?!\S)", re.I
)


class PeerFormat(TextFileFormat):
    """A file that is checked as it is imported, so that a large one is read once."""

    def _validate_(self, level: str) -> None:
        pass


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Raise the kind of error that ``qiime tools import`` shows without a traceback."""
    try:
        yield
    except InputError as error:
        raise ValidationError(str(error)) from error


def each_line(path: str | PathLike[str]) -> Iterator[str]:
    """Yield the lines that hold anything, without blanks around them or R's quotes.

    Only one is in memory at a time.
    """
    empty = True
    try:
        with open(path, encoding="utf-8-sig") as file:
            for line in file:
                if "\0" in line:
                    raise InputError(
                        "Save the file as plain UTF-8 text: it holds a zero byte."
                    )
                if text := (_QUOTED_CELL.sub(r"\1", line) if '"' in line else line).strip():
                    empty = False
                    yield text
    except UnicodeDecodeError:
        read_text(path)  # which refuses the file, and says which byte is at fault
        raise
    if empty:
        raise InputError("Give a file with at least one row. This one is empty.")


def read_lines(path: str | PathLike[str]) -> list[str]:
    return list(each_line(path))


def read_table(path: str | PathLike[str], second: str, header: str) -> Iterator[str]:
    """Return a table's lines from its header on, whose second cell is ``second``.

    Titles and comments above it are skipped. If a spreadsheet put commas or semicolons
    between the cells, they become tabs.
    """
    lines = each_line(path)
    pattern = re.compile(rf"[^\s,;]+(\s+|[,;]){second}($|[\s,;])", re.IGNORECASE)
    for line in lines:
        if found := pattern.match(line):
            rows, mark = itertools.chain([line], lines), found[1]
            if mark.isspace():
                return rows
            return filter(None, (row.replace(mark, "\t").strip() for row in rows))
    first = next(each_line(path))
    raise InputError(
        f"Give the table the header {header}. It starts with {quoted([first])}."
    )


def names_in(header: str, before: int) -> list[str]:
    """Return the names of the OTUs or samples, which follow ``before`` other cells.

    Between tabs a cell may hold spaces. So may the heading of the count of OTUs.
    """
    header = _COUNT_HEADING.sub("numOtus", header, count=1)
    cells = [cell for cell in map(str.strip, header.split("\t")) if cell]
    # A file that was edited by hand may have both tabs and spaces between its cells.
    tabbed = len(cells) > before and len(cells[0].split()) == 1
    return (cells if tabbed else header.split())[before:]


def cutoff_of(label: str) -> float | None:
    """Return the cutoff that labels a row of one of mothur's files, if it is one."""
    return float(label) if re.fullmatch(r"0|0?\.\d+", label, re.ASCII) else None


def label_for(cutoff: float | None) -> str:
    """Return a row's label; mothur has one of its own for OTUs of no known cutoff."""
    return "userLabel" if cutoff is None else np.format_float_positional(cutoff, trim="-")


def require_plain_names(ids: np.ndarray, forbidden: str = "", renamed: str = ":") -> None:
    """Refuse to write ids that mothur would read as several, or several as one.

    It splits ids at blanks and at ``forbidden``, and reads ``renamed`` signs as ``_``.
    """
    splits = re.compile(f"[\\s{forbidden}]")
    if unfit := [id_ for id_ in ids if splits.search(id_)]:
        what = "spaces or commas" if forbidden else "spaces"
        raise InputError(
            f"Rename the ids with {what}, where mothur splits them: {quoted(unfit)}."
        )
    as_read = pd.Index(ids).str.translate(dict.fromkeys(map(ord, renamed), "_"))
    if (alike := as_read.duplicated(keep=False)).any():
        raise InputError(
            f"Rename the ids that mothur takes for one, as it reads {quoted(renamed)} as "
            f"'_': {quoted(ids[alike])}."
        )


def full_row(columns: list[int], values: Iterable[object], width: int, blank: str) -> str:
    """Write each cell of a sparse row after a tab; a run of blanks is one step."""
    pieces, done, filler = [], 0, f"\t{blank}"
    for column, value in zip(columns, values, strict=True):
        pieces += [filler * (column - done), f"\t{value}"]
        done = column + 1
    return "".join(pieces) + filler * (width - done)


def written(format_: type[Format], lines: Iterable[str]) -> Format:
    result = format_()
    with open(result.path, "w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
    return result
