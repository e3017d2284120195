"""Square matrices, read from and written as the labelled text of scikit-bio."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from q2_types.distance_matrix import LSMatFormat
from qiime2.plugin import Plugin

from q2_otukernel.core.design.distances import Distances, require_testable
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique
from q2_otukernel.core.threads import progress, spans, stream_blocks

# With fewer samples, loading the compiled loop takes longer than it saves.
_MANY_SAMPLES = 600
_VALUES_AT_ONCE = 2**17


def read_distances(data: LSMatFormat) -> Distances:
    """Read a matrix, with its samples in the file's order."""
    try:
        with open(str(data), encoding="utf-8-sig") as file:
            return _parse(line for line in file if not line.isspace())
    except UnicodeDecodeError as error:
        raise InputError("Save the distance matrix as plain UTF-8 text.") from error


def _parse(lines: Iterator[str]) -> Distances:
    header = next((line for line in lines if not line.startswith("#")), "")
    ids = as_ids(id_.strip() for id_ in header.rstrip().split("\t")[1:])
    if not len(ids):
        raise InputError("Start the distance matrix with a tab and the sample ids.")
    require_testable(len(ids))
    require_unique(ids, "the distance matrix")
    matrix = np.empty((len(ids), len(ids)))
    for row, id_ in enumerate(progress(ids, "Reading distances", len(ids))):
        name, _, text = next(lines, "").rstrip().partition("\t")
        if name.strip() != id_:
            found = f"is {quoted([name])}" if name else "is missing"
            raise InputError(
                "Give the distance matrix a row for each column, in the same order. "
                f"Row {row + 1:,} should be {quoted([id_])}, but {found}."
            )
        _parse_row(id_, text, matrix[row])
    if extra := next(lines, "").strip():
        raise InputError(
            "Give the distance matrix a column for each row. "
            f"There is none for {quoted(extra.split()[:1])}."
        )
    return Distances.checked(ids, matrix)


def _parse_row(id_: str, text: str, values: np.ndarray) -> None:
    if len(values) >= _MANY_SAMPLES:
        from q2_otukernel.core.decimals import read_decimals

        if read_decimals(np.frombuffer(f"{text}\t".encode(), np.uint8), values):
            return
    cells = text.split("\t")
    if len(cells) != len(values):
        raise InputError(
            f"Give {len(values):,} distances in each row, with tabs between them. "
            f"Row {quoted([id_])} has {len(cells):,}."
        )
    try:
        values[:] = np.array(cells, float)
    except ValueError as error:
        raise InputError(
            f"Write distances as numbers, with a decimal point. In row {quoted([id_])}: "
            f"{error}."
        ) from error


def write_square(path: Path, ids: np.ndarray, matrix: np.ndarray) -> None:
    """Write a matrix that is not negative, to 15 significant digits."""
    from q2_otukernel.core.decimals import tabbed

    if ids[0].startswith("#"):
        raise InputError(
            "Rename the ids that start with '#', which a matrix's readers take for a "
            f"comment: {quoted(id_ for id_ in ids if id_.startswith('#'))}."
        )
    blocks = spans(len(ids), _VALUES_AT_ONCE // len(ids) + 1)
    texts = stream_blocks(lambda span: tabbed(matrix[slice(*span)]), blocks, "Writing")
    with open(path, "wb") as file:
        file.write("\t".join(["", *ids]).encode() + b"\n")
        for span, rows in zip(blocks, texts, strict=True):
            for id_, row in zip(ids[slice(*span)], rows, strict=True):
                file.writelines([id_.encode(), row.data, b"\n"])


def register(plugin: Plugin) -> None:
    plugin.register_transformer(read_distances)
