"""mothur's tables: shared (samples by OTUs) and count_table (features by samples)."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from q2_types.feature_table import BIOMV210Format
from scipy import sparse

from q2_otukernel.clustering.peer_formats.common import (
    PeerFormat,
    full_row,
    importing,
    label_for,
    names_in,
    read_table,
    require_plain_names,
    written,
)
from q2_otukernel.clustering.peer_formats.numbers import Row, read_numbers
from q2_otukernel.clustering.types import (
    OTUTablesDirectoryFormat,
    TablesByLabel,
    write_tables,
)
from q2_otukernel.common.counts import read_counts, write_counts
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique

# mothur reads each of these as an underscore.
_RENAMED_IN_SAMPLES = ":/-"


class MothurSharedFormat(PeerFormat):
    """A .shared file. One with several cutoffs imports as OTUTables."""


class MothurCountTableFormat(PeerFormat):
    """A .count_table file. An import may be compressed, and an export is full."""


class MothurCompressedCountTableFormat(PeerFormat):
    """A .count_table file that lists only the counts that are not zero."""


def _table(samples: list[str], features: list[str], matrix: sparse.spmatrix) -> Counts:
    counts = Counts(as_ids(samples), as_ids(features), matrix.tocsr())
    counts.matrix.eliminate_zeros()
    require_unique(counts.sample_ids, "the table's samples")
    require_unique(counts.feature_ids, "the table's features")
    return counts


def _read_shared(data: MothurSharedFormat) -> TablesByLabel:
    """Read each label's rows. The header is as long as those of the lowest cutoff."""
    lines = read_table(data.path, "Group", "'label Group numOtus' and the OTUs")
    otus = names_in(next(lines), 3)
    labels, samples = [], []

    def rows() -> Iterator[Row]:
        for line in lines:
            # Between tabs, a sample's name may hold spaces.
            first, *rest = line.split("\t", 3)
            tabbed = len(rest) == 3 and " " not in first.strip()
            cells = re.split(r"\t\s*" if tabbed else r"\s+", line, maxsplit=2)
            label, sample, text = [*map(str.strip, cells), "", ""][:3]
            labels.append(label)
            samples.append(sample)
            yield Row(sample, text)

    numbers, sizes = read_numbers(rows())
    stated, tables = numbers[:, 0].toarray().ravel(), TablesByLabel()
    for label in dict.fromkeys(labels):
        own = np.flatnonzero(as_ids(labels) == label)
        names = as_ids(samples)[own]
        width = min(int(stated[own[0]]), len(otus)) or len(otus)
        if (odd := (stated[own] != width) | (sizes[own] != width + 1) | (not width)).any():
            row = own[odd][0]
            raise InputError(
                f"Give each row a label, a sample, the number {width} and that many "
                f"counts. The row of {samples[row]!r} has the number {stated[row]:.0f} and "
                f"{max(sizes[row] - 1, 0):,} counts."
            )
        tables[label] = _table(names.tolist(), otus[:width], numbers[own, 1 : width + 1])
    return tables


def _import_shared(data: MothurSharedFormat) -> BIOMV210Format:
    with importing():
        tables = _read_shared(data)
        if len(tables) > 1:
            raise InputError(
                "Import this file with the type OTUTables, and pick a cutoff with `qiime "
                f"otukernel select-otu-table`. Its labels are {quoted(tables)}."
            )
        return write_counts(*tables.values())


def _import_every_label(data: MothurSharedFormat) -> OTUTablesDirectoryFormat:
    with importing():
        return write_tables(_read_shared(data))


def _import_count_table(data: MothurCountTableFormat) -> BIOMV210Format:
    with importing():
        expected = "'Representative_Sequence total' and the samples"
        lines = read_table(data.path, "total", expected)
        samples, names, items = names_in(next(lines), 2), [], []

        def rows() -> Iterator[Row]:
            for line in lines:
                name, text = [*line.split(None, 1), ""][:2]
                names.append(name)
                items.append(text.count(",") if "," in text else 0)
                yield Row(name, text.replace(",", " "))

        numbers, sizes = read_numbers(rows())
        matrix, fits = _counts(numbers, sizes, np.array(items), len(samples))
        if not fits.all():
            odd = next(
                islice(
                    read_table(data.path, "total", expected), int(fits.argmin()) + 1, None
                )
            )
            raise InputError(
                f"Give each row a name, a total, and counts in the {len(samples):,} "
                f"samples that add up to it. The row of {names[fits.argmin()]!r} reads "
                f"{quoted([odd])}."
            )
        if names[-1].lower() == "total" and 2 * matrix[-1].sum() == matrix.sum():
            raise InputError("Remove the last row, which is the total of the others.")
        return write_counts(_table(samples or ["total"], names, matrix.T))


def _counts(
    numbers: sparse.csr_matrix, sizes: np.ndarray, items: np.ndarray, samples: int
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return a count_table's counts, and a mask of the rows that are sound.

    A row has a total, then either a count for each sample or ``items`` such as ``3,12``.
    """
    totals = numbers[:, :1]
    if not samples:
        return totals, sizes == 1
    cells = numbers[:, 1:].tocoo()
    full, is_sample = items[cells.row] == 0, cells.col % 2 == 0
    # In a compressed row, a sample's number is followed by its count.
    named = ~full & is_sample & (cells.data > 0) & (cells.data <= samples)
    follows = np.append((np.diff(cells.row) == 0) & (np.diff(cells.col) == 1), False)
    reads = np.where(full, cells.data, np.roll(cells.data, -1) * follows)
    columns = np.where(full, cells.col, cells.data - 1).astype(np.int64)
    kept = named | full & (columns < samples)
    matrix = sparse.csr_matrix(
        (reads[kept], (cells.row[kept], columns[kept])), (len(sizes), samples)
    )
    fits = np.where(
        items > 0,
        (sizes == 2 * items + 1) & (matrix.getnnz(axis=1) == items),
        np.isin(sizes, (1, samples + 1)),
    )
    return matrix, fits & (np.ravel(matrix.sum(axis=1)) == totals.toarray().ravel())


def _import_compressed(data: MothurCompressedCountTableFormat) -> BIOMV210Format:
    return _import_count_table(data)


def _exportable(data: BIOMV210Format) -> Counts:
    """Read a table as integers."""
    table = read_counts(data)
    require_plain_names(table.feature_ids)
    require_plain_names(table.sample_ids, renamed=_RENAMED_IN_SAMPLES)
    if (fractions := table.matrix.data % 1 != 0).any():
        raise InputError(
            "Give a table of whole reads, as mothur needs. This one has fractions for "
            f"{quoted(table.feature_ids[np.unique(table.matrix.indices[fractions])])}."
        )
    return Counts(table.sample_ids, table.feature_ids, table.matrix.astype(np.int64))


def _rows(matrix: sparse.csr_matrix) -> Iterator[tuple[list[int], list[int]]]:
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        yield matrix.indices[start:stop].tolist(), matrix.data[start:stop].tolist()


def _export_shared(data: BIOMV210Format) -> MothurSharedFormat:
    table = _exportable(data)
    width = len(table.feature_ids)

    def lines() -> Iterator[str]:
        yield "\t".join(["label", "Group", "numOtus", *table.feature_ids])
        for sample, row in zip(table.sample_ids, _rows(table.matrix), strict=True):
            yield f"{label_for(None)}\t{sample}\t{width}{full_row(*row, width, '0')}"

    return written(MothurSharedFormat, lines())


def _count_lines(table: Counts, compressed: bool) -> Iterator[str]:
    samples = table.sample_ids
    if (empty := table.feature_totals == 0).any():
        raise InputError(
            "Remove the features that have no reads, which mothur refuses, with `qiime "
            f"feature-table filter-features --p-min-frequency 1`: "
            f"{quoted(table.feature_ids[empty])}."
        )
    if compressed:
        yield "#Compressed Format: an item such as 2,7 means 7 reads in sample 2."
        yield "#" + "".join(f"{i},{name}\t" for i, name in enumerate(samples, 1))
    yield "\t".join(["Representative_Sequence", "total", *samples])
    for name, row in zip(table.feature_ids, _rows(table.matrix.T.tocsr()), strict=True):
        if compressed:
            cells = "".join(f"\t{i + 1},{count}" for i, count in zip(*row, strict=True))
        else:
            cells = full_row(*row, len(samples), "0")
        yield f"{name}\t{sum(row[1])}{cells}"


def _export_count_table(data: BIOMV210Format) -> MothurCountTableFormat:
    return written(MothurCountTableFormat, _count_lines(_exportable(data), False))


def _export_compressed(data: BIOMV210Format) -> MothurCompressedCountTableFormat:
    table = _exportable(data)
    # mothur renames these in one of the two headers only, and then mixes their counts.
    if unfit := [id_ for id_ in table.sample_ids if set(id_) & set(_RENAMED_IN_SAMPLES)]:
        raise InputError(
            "Export as MothurCountTableFormat, or rename the samples. From a compressed "
            f"table, mothur mixes up those with '-', ':' or '/' in the id: {quoted(unfit)}."
        )
    return written(MothurCompressedCountTableFormat, _count_lines(table, True))


TRANSFORMERS = [
    _import_shared,
    _import_every_label,
    _import_count_table,
    _import_compressed,
    _export_shared,
    _export_count_table,
    _export_compressed,
]
