"""Taxonomy files, read directly: q2-types' own view turns the id ``NA`` into NaN."""

import re
from os import PathLike

import pandas as pd
from q2_types.feature_data import TSVTaxonomyFormat
from qiime2.plugin import Plugin, TextFileFormat, ValidationError

from q2_otukernel.common.text import read_text
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import require_unique
from q2_otukernel.core.taxonomy.lineages import UNASSIGNED, Lineages

_ID_HEADING = re.compile(r"#?((feature|otu)[ _-]?)?id|otu|name", re.I)
_TAXON_HEADING = re.compile(r"taxon|taxonomy|lineage", re.I)
_RANK_HEADING = re.compile(r"domain|kingdom|phylum|class|order|family|genus|species", re.I)
_COMMENT = re.compile(r"#(\s*$| [^\t]*\t*$|q2:)")
_HEADER_ROWS = 10  # a title may stand above the header
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_lineages(path: str | PathLike[str]) -> Lineages:
    """Read rows of an id and a lineage, with or without a header.

    A tab parts the two or, in a row that has none, the first space does.
    """
    lines = read_text(path).split("\n")
    rows = [line for line in lines if line.strip() and not _COMMENT.match(line)]
    start, id_column, column = _header(rows)
    ids, texts = [], []
    for row in rows[start:]:
        cells = row.split("\t") if "\t" in row else row.split(None, column)
        id_ = _unquoted(cells[id_column]) if len(cells) > max(column, id_column) else ""
        # In a file parted by commas or semicolons, the first space is within the lineage.
        if not id_ or ("\t" not in row and ("," in id_ or id_.endswith(";"))):
            raise InputError(
                "Give each row of the taxonomy an id, a tab and a lineage. "
                f"One reads {quoted([row])}."
            )
        ids.append(id_)
        texts.append(_unquoted(cells[column]))
    if not ids:
        raise InputError("Give a taxonomy with at least one row. This one is empty.")
    lineages = Lineages.of(ids, texts)
    require_unique(lineages.ids, "the taxonomy")
    return lineages


def _header(rows: list[str]) -> tuple[int, int, int]:
    """Return the first row of data, and the columns of the ids and of the lineages."""
    # From below, since a title may hold the word "taxonomy" too.
    for number, row in reversed(list(enumerate(rows[:_HEADER_ROWS]))):
        cells = (
            row.split("\t") if "\t" in row else re.split(r"\s+(?!id\b)", row, flags=re.I)
        )
        ids, taxa, ranks = (
            [i for i, cell in enumerate(cells) if heading.fullmatch(_unquoted(cell))]
            for heading in (_ID_HEADING, _TAXON_HEADING, _RANK_HEADING)
        )
        if taxa:
            return number + 1, ids[0] if ids else 0, taxa[0]
        if len(ranks) > 2:
            raise InputError(
                "Join the ranks with semicolons, in one column named Taxon. This taxonomy "
                f"has a column for each: {quoted([_unquoted(cells[i]) for i in ranks])}."
            )
    return 0, 0, 1


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting; RDP's quotes around single names stay."""
    cell = cell.strip()
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def taxonomy_frame(
    ids: object, taxa: object = UNASSIGNED, **columns: object
) -> pd.DataFrame:
    """Make the table of a ``FeatureData[Taxonomy]``; by default all is Unassigned."""
    index = pd.Index(ids, name="Feature ID", dtype=object)
    return pd.DataFrame({"Taxon": taxa, **columns}, index=index)


class LenientTaxonomyFormat(TextFileFormat):
    """A taxonomy with or without a header, as mothur or a spreadsheet saves it."""

    def _validate_(self, level: str) -> None:
        if level == "max":
            try:
                read_lineages(self.path)
            except InputError as error:
                raise ValidationError(str(error)) from error


def _read(data: TSVTaxonomyFormat) -> Lineages:
    return read_lineages(data.path)


def _write(data: Lineages) -> TSVTaxonomyFormat:
    result = TSVTaxonomyFormat()
    taxonomy_frame(data.ids, data.texts()).to_csv(result.path, sep="\t")
    return result


def _import(data: LenientTaxonomyFormat) -> TSVTaxonomyFormat:
    return _write(read_lineages(data.path))


def register(plugin: Plugin) -> None:
    plugin.register_formats(LenientTaxonomyFormat)
    for transformer in (_read, _write, _import):
        plugin.register_transformer(transformer)
