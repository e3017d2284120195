"""Taxonomy files, read directly: q2-types' own view turns the id ``NA`` into NaN."""

from collections.abc import Sequence
from os import PathLike

import pandas as pd
from q2_types.feature_data import TSVTaxonomyFormat
from qiime2.plugin import Plugin, TextFileFormat, ValidationError

from q2_otukernel.common.lineage_tables import ids_and_lineages
from q2_otukernel.common.text import read_download
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids, require_unique
from q2_otukernel.core.taxonomy.lineages import UNASSIGNED, Lineages, separator_of, tidied


def read_any_layout(path: str | PathLike[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Return the ids and lineages of a table that ``LenientTaxonomyFormat`` takes."""
    ids, texts = ids_and_lineages(read_download(path))
    require_unique(as_ids(ids), "the taxonomy")
    return ids, texts


def read_taxonomy(data: TSVTaxonomyFormat) -> pd.DataFrame:
    """Read an artifact's file as q2-types does, but with every cell as its text."""
    table = pd.read_csv(data.path, sep="\t", dtype=object, na_filter=False, index_col=False)
    require_unique(table["Feature ID"].to_numpy(), "the taxonomy")
    return table.set_index("Feature ID")


def lineages_of(table: pd.DataFrame) -> Lineages:
    return Lineages.of(table.index, table["Taxon"].tolist())


def taxonomy_frame(
    ids: object, taxa: object = UNASSIGNED, **columns: object
) -> pd.DataFrame:
    """Make the table of a ``FeatureData[Taxonomy]``; by default all is Unassigned."""
    index = pd.Index(ids, name="Feature ID", dtype=object)
    return pd.DataFrame({"Taxon": taxa, **columns}, index=index)


def write_taxonomy(ids: Sequence[str], texts: Sequence[str]) -> TSVTaxonomyFormat:
    """Write lineages that were imported, all with one separator."""
    distinct = set(texts)
    separator = separator_of(distinct)
    written = {text: tidied(text, separator) for text in distinct}
    result = TSVTaxonomyFormat()
    taxonomy_frame(ids, [written[text] for text in texts]).to_csv(result.path, sep="\t")
    return result


class LenientTaxonomyFormat(TextFileFormat):
    """A taxonomy as a database, a classifier, R or a spreadsheet saves it."""

    def _validate_(self, level: str) -> None:
        if level == "max":
            try:
                read_any_layout(self.path)
            except InputError as error:
                raise ValidationError(str(error)) from error


def _read(data: TSVTaxonomyFormat) -> Lineages:
    return lineages_of(read_taxonomy(data))


def _write(data: Lineages) -> TSVTaxonomyFormat:
    return write_taxonomy(data.ids.tolist(), data.texts())


def _import(data: LenientTaxonomyFormat) -> TSVTaxonomyFormat:
    return write_taxonomy(*read_any_layout(data.path))


def register(plugin: Plugin) -> None:
    plugin.register_formats(LenientTaxonomyFormat)
    for transformer in (_read, _write, _import):
        plugin.register_transformer(transformer)
