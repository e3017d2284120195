"""mothur's tables: shared (samples by OTUs) and count_table (features by samples)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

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
from q2_otukernel.clustering.types import (
    OTUTablesDirectoryFormat,
    TablesByLabel,
    write_tables,
)
from q2_otukernel.common.counts import read_counts, write_counts
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique

_DIGITS_AND_BLANKS = b"0123456789 \t"
# mothur reads each of these as an underscore.
_RENAMED_IN_SAMPLES = ":/-"
# The largest count that a float holds exactly.
_MOST_READS = 2**53
# 12.0, or R's 1e+05. Not 1.000, which is a thousand in much of the world.
_AS_A_FLOAT = re.compile(r"(?<!\S)\d+(\.(?!000(?!\S))\d+|(\.\d+)?[eE]\+?\d\d?)(?!\S)")


class MothurSharedFormat(PeerFormat):
    """A .shared file. One with several cutoffs imports as OTUTables."""


class MothurCountTableFormat(PeerFormat):
    """A .count_table file. An import may be compressed, and an export is full."""


class MothurCompressedCountTableFormat(PeerFormat):
    """A .count_table file that lists only the counts that are not zero."""


def _whole_number(found: re.Match[str]) -> str:
    value = Decimal(found[0])
    return str(int(value)) if value == int(value) else found[0]


def _numbers(text: str, row: str) -> np.ndarray:
    if text.encode().translate(None, _DIGITS_AND_BLANKS):
        text = _AS_A_FLOAT.sub(_whole_number, text)
    if not text.encode().translate(None, _DIGITS_AND_BLANKS):
        numbers = np.fromstring(text, np.int64, sep=" ")
        if numbers.max(initial=0) < _MOST_READS:
            return numbers
    odd = [word for word in text.split() if not word.isdecimal() or len(word) > 15]
    raise InputError(f"Give whole numbers of reads. The row of {row!r} has {quoted(odd)}.")


def _matrix(rows: list[tuple[np.ndarray, np.ndarray]], width: int) -> sparse.csr_matrix:
    """Stack rows that are each given as columns and their counts."""
    if not (rows and width):
        raise InputError("Give a table with at least one row and one column of counts.")
    columns, counts = (np.concatenate(part) for part in zip(*rows, strict=True))
    offsets = np.cumsum([0, *(len(row[0]) for row in rows)])
    return sparse.csr_matrix((counts, columns, offsets), (len(rows), width), dtype=float)


def _table(samples: list[str], features: list[str], matrix: sparse.spmatrix) -> Counts:
    counts = Counts(as_ids(samples), as_ids(features), matrix.tocsr())
    require_unique(counts.sample_ids, "the table's samples")
    require_unique(counts.feature_ids, "the table's features")
    return counts


def _read_shared(data: MothurSharedFormat) -> TablesByLabel:
    """Read each label's rows. The header is as long as those of the lowest cutoff."""
    lines = read_table(data.path, "Group", "'label Group numOtus' and the OTUs")
    otus = names_in(next(lines), 3)
    widths: dict[str, int] = {}
    samples, rows = defaultdict(list), defaultdict(list)
    for line in lines:
        # Between tabs, a sample's name may hold spaces.
        tabbed = line.count("\t") >= 3 and " " not in line.partition("\t")[0].strip()
        label, *cells = map(
            str.strip, re.split(r"\t\s*" if tabbed else r"\s+", line, maxsplit=2)
        )
        numbers = _numbers(cells[1], cells[0]) if len(cells) == 2 else np.zeros(1)
        width = widths.setdefault(label, min(int(numbers[0]), len(otus)) or len(otus))
        if len(cells) != 2 or not numbers[0] == len(numbers) - 1 == width:
            raise InputError(
                f"Give each row a label, a sample, the number {width} and that many "
                f"counts. One reads {quoted([' '.join(cells)])} after its label."
            )
        filled = np.flatnonzero(numbers[1:])
        samples[label].append(cells[0])
        rows[label].append((filled, numbers[1:][filled]))
    if not widths:
        raise InputError("Give a whole shared file. This one has only its header.")
    return TablesByLabel(
        (label, _table(samples[label], otus[:width], _matrix(rows[label], width)))
        for label, width in widths.items()
    )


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
        samples, names, rows = names_in(next(lines), 2), [], []
        for line in lines:
            name, text = [*line.split(None, 1), ""][:2]
            names.append(name)
            rows.append(_count_row(name, text, len(samples)))
        samples = samples or ["total"]
        matrix = _matrix(rows, len(samples))
        if names[-1].lower() == "total" and 2 * matrix[-1].sum() == matrix.sum():
            raise InputError("Remove the last row, which is the total of the others.")
        return write_counts(_table(samples, names, matrix.T))


def _count_row(name: str, text: str, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Read a total, then either a count for each sample or items such as ``3,12``."""
    numbers = _numbers(text.replace(",", " "), name)
    total, rest = numbers[:1].tolist(), numbers[1:]
    if items := text.count(","):
        columns, counts = rest[0::2] - 1, rest[1::2]
        distinct = set(columns.tolist())
        fits = len(rest) == 2 * items == 2 * len(distinct)
        fits = fits and min(distinct) >= 0 and max(distinct) < samples
    else:
        dense = rest if samples else numbers[:1]
        columns = np.flatnonzero(dense)
        counts, fits = dense[columns], len(rest) in (0, samples)
    if not fits or total != [counts.sum()]:
        raise InputError(
            f"Give each row a name, a total, and counts in the {samples:,} samples that "
            f"add up to it. The row of {name!r} reads {quoted([text])}."
        )
    return columns, counts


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
]
TRANSFORMERS += [_export_shared, _export_count_table, _export_compressed]
