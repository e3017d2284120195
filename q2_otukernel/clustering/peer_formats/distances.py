"""mothur's distance files: a pair a row (column), or a matrix (phylip)."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from q2_otukernel.clustering.peer_formats.common import (
    PeerFormat,
    each_line,
    full_row,
    importing,
    require_plain_names,
    written,
)
from q2_otukernel.clustering.types import (
    OTUNeighborsDirectoryFormat,
    listed_neighbors,
    read_neighbors,
    write_neighbors,
)
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, require_unique
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.neighbors.graph import Neighbors
from q2_otukernel.core.threads import spans

# The file of this many has 2.5 GB.
MOST_IN_A_MATRIX = 50_000
# Peak memory for an imported distance.
_BYTES_PER_CELL = 32
_ROWS_AT_ONCE = 1 << 18
_TITLE_LINES = 20
_HEADER = re.compile(r'[\s,;]"?dist(ances?)?"?$', re.IGNORECASE)


class MothurColumnDistanceFormat(PeerFormat):
    """Rows of two ids and their distance. A pair that is absent is far."""


class MothurPhylipDistanceFormat(PeerFormat):
    """A lower triangle or a square. An export is a triangle, with 1 for a far pair."""


def _floats(texts: list[str]) -> np.ndarray:
    try:
        return np.array(texts, float)
    except ValueError as error:
        raise InputError(
            f"Give distances as numbers with a decimal point: {error}."
        ) from error


def _layout(data: MothurColumnDistanceFormat) -> dict[str, Any]:
    """Find the separator, and a header that names the distance with any title above it."""
    with open(data.path, encoding="utf-8-sig") as file:
        lines = [line.strip() for line in itertools.islice(file, _TITLE_LINES)]
    top = next((i + 1 for i, line in enumerate(lines) if _HEADER.search(line)), 0)
    first = next(filter(None, lines[top:]), "")
    marks = [mark for mark in ",;" if first.count(mark) == 2 and len(first.split()) == 1]
    return {"skiprows": top, "sep": marks[0] if marks else r"\s+"}


def _three_columns(data: MothurColumnDistanceFormat) -> pd.DataFrame:
    """Read the cells as categories, so that each distinct one is converted once."""
    remedy = "Give a UTF-8 text file with two ids and a distance in each row."
    try:
        frame = pd.read_csv(
            data.path, header=None, dtype="category", na_filter=False, **_layout(data)
        )
    except pd.errors.EmptyDataError:
        frame = pd.DataFrame()
    except ValueError as error:
        raise InputError(f"{remedy} {error}") from error
    if (blank := (frame == "").all(axis=1)).all():
        return pd.DataFrame(columns=range(3), dtype="category")
    if blank.any():
        frame = frame[~blank].apply(lambda each: each.cat.remove_unused_categories())
    if (odd := (frame == "").any(axis=1) | (frame.shape[1] != 3)).any():
        row = " ".join(frame[odd].iloc[0]).strip()
        raise InputError(f"{remedy} One reads {quoted([row])}.")
    return frame


def _import_column(data: MothurColumnDistanceFormat) -> OTUNeighborsDirectoryFormat:
    with importing():
        columns = [column.cat for _, column in _three_columns(data).items()]
        ids = columns[0].categories.union(columns[1].categories, sort=False)
        first, second = (
            ids.get_indexer(each.categories)[each.codes] for each in columns[:2]
        )
        distances = _floats(columns[2].categories.tolist())[columns[2].codes]
        return write_neighbors(listed_neighbors(as_ids(ids), first, second, distances))


def _import_phylip(data: MothurPhylipDistanceFormat) -> OTUNeighborsDirectoryFormat:
    with importing():
        lines = each_line(data.path)
        header, more = next(lines), sum(1 for _ in each_line(data.path)) - 1
        if not header.isdecimal() or not 0 < int(header[:12]) <= more:
            raise InputError(
                "Start a phylip file with its number of sequences, and give a row for "
                f"each. It starts with {quoted([header])} and has {more:,} more lines."
            )
        return write_neighbors(
            _matrix_neighbors(_matrix_rows(lines, int(header)), int(header))
        )


def _matrix_neighbors(rows: Iterator[tuple[str, np.ndarray]], count: int) -> Neighbors:
    """Fill a triangle whose rows and columns run backwards, as ``Neighbors`` wants them."""
    pairs = count * (count - 1) // 2
    require_memory(
        pairs * _BYTES_PER_CELL,
        f"the {pairs:,} distances of this matrix",
        "Import only the close pairs, as MothurColumnDistanceFormat",
    )
    ids, distances = np.empty(count, object), np.full(pairs, -1.0)
    starts = np.arange(count) * np.arange(-1, count - 1) // 2
    for row, (id_, cells) in enumerate(rows):
        ids[row] = id_
        # A square gave these pairs before, the other way round.
        ours, held = cells[:row], distances[starts[row] : starts[row] + row]
        both = np.stack([ours, held])
        fine = (np.isfinite(both) & ((both >= 0) | (both == -1))).all()
        if not fine or np.any((ours != held) & (both >= 0).all(axis=0)):
            # This refuses them, by name.
            ends = np.full(2 * row, row), np.tile(np.arange(row), 2)
            listed_neighbors(ids[: row + 1], *ends, both.ravel())
        np.maximum(held, ours, out=held)
        if len(cells) > row:
            distances[starts[row + 1 :] + row] = cells[row + 1 :]
    require_unique(ids, "the matrix")
    order = id_order(ids)
    places, offsets = np.argsort(order).astype(np.int32), np.zeros(count + 1, np.int64)
    partners, total = np.empty(pairs, np.int32), 0
    for row in range(count):
        held = distances[starts[row] : starts[row] + row]
        close = np.flatnonzero(held >= 0)
        kept, total = slice(total, total + len(close)), total + len(close)
        distances[kept] = held[close]
        partners[kept] = places[close]
        offsets[row + 1] = total
    found = partners[:total][::-1], distances[:total][::-1]
    return Neighbors(ids[order], places[::-1], total - offsets[::-1], *found, None)


def _matrix_rows(lines: Iterator[str], count: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each id with its distances, which may run on over several lines."""
    first = next(lines)
    square, rest = len(first.split()) > 1, map(str.split, itertools.chain([first], lines))
    for row in range(count):
        cells: list[str] = []
        wanted = count if square else row
        while len(cells) <= wanted and (more := next(rest, None)):
            cells += more
        if len(cells) != wanted + 1:
            raise InputError(
                f"Give row {row + 1:,} of the matrix an id and {wanted:,} distances. "
                f"It reads {quoted([' '.join(cells)])}."
            )
        yield cells[0], _floats(cells[1:])
    if more := next(rest, None):
        raise InputError(
            f"Give the {count:,} rows stated. More follow: {quoted(more[:1])}."
        )


def _texts(distances: np.ndarray) -> np.ndarray:
    """Write each distance in full, so that a pair at the cutoff stays at it."""
    codes, distinct = pd.factorize(distances)
    return as_ids(np.format_float_positional(each, trim="-") for each in distinct)[codes]


def _exportable(data: OTUNeighborsDirectoryFormat) -> Neighbors:
    neighbors = read_neighbors(data)
    require_plain_names(neighbors.ids)
    return neighbors


def _export_column(data: OTUNeighborsDirectoryFormat) -> MothurColumnDistanceFormat:
    neighbors = _exportable(data)
    first, second, distances = neighbors.pairs()

    def rows(span: tuple[int, int]) -> str:
        part, ids = slice(*span), neighbors.ids
        cells = ids[second[part]], ids[first[part]], _texts(distances[part])
        return "\n".join(map(" ".join, zip(*cells, strict=True)))

    return written(MothurColumnDistanceFormat, map(rows, spans(len(first), _ROWS_AT_ONCE)))


def _export_phylip(data: OTUNeighborsDirectoryFormat) -> MothurPhylipDistanceFormat:
    neighbors = _exportable(data)
    ids = neighbors.ids
    if len(ids) > MOST_IN_A_MATRIX:
        raise InputError(
            f"Export as MothurColumnDistanceFormat. A matrix is written for at most "
            f"{MOST_IN_A_MATRIX:,} features, and there are {len(ids):,}."
        )
    first, second, distances = neighbors.pairs()
    order = np.argsort(second, kind="stable")
    columns, texts = first[order], _texts(distances[order])
    offsets = np.searchsorted(second[order], np.arange(len(ids) + 1))

    def lines() -> Iterator[str]:
        yield str(len(ids))
        for row, id_ in enumerate(ids):
            part = slice(offsets[row], offsets[row + 1])
            yield id_.ljust(10) + full_row(columns[part].tolist(), texts[part], row, "1")

    return written(MothurPhylipDistanceFormat, lines())


TRANSFORMERS = [_import_column, _import_phylip, _export_column, _export_phylip]
