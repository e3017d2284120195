"""Reference databases as they are downloaded: FASTA with lineages in the headers."""

from pathlib import Path

from q2_types.feature_data import DNAFASTAFormat, TSVTaxonomyFormat
from qiime2.plugin import BinaryFileFormat, Plugin, ValidationError

from q2_otukernel.common.fasta import read_fasta, write_fasta
from q2_otukernel.common.lineages import write_taxonomy
from q2_otukernel.common.notes import warn
from q2_otukernel.common.text import read_download
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.taxonomy.headers import Headers, parse_headers


class LineageFASTAFormat(BinaryFileFormat):
    """SILVA, UNITE, GTDB, PR2, MIDORI, RDP, SINTAX or DADA2 FASTA, gzipped or not."""

    def _validate_(self, level: str) -> None:
        if level == "max":
            try:
                _import_sequences(self)
            except InputError as error:
                raise ValidationError(str(error)) from error


def _records(path: Path) -> tuple[Headers, list[str]]:
    """Return the headers, and the lines of each sequence."""
    preamble, *records = ("\n" + read_download(path)).split("\n>")
    if preamble.strip() or not records:
        raise InputError(
            "Give a FASTA file, which starts with a '>' line; unpack a .zip or .tgz first. "
            f"This one starts with {quoted([preamble.strip()[:40]])}."
        )
    headers = []
    for number, record in enumerate(records):
        header, _, records[number] = record.partition("\n")
        headers.append(header.strip())
    return parse_headers(headers), records


def _import_sequences(data: LineageFASTAFormat) -> DNAFASTAFormat:
    headers, bodies = _records(data.path)
    result = DNAFASTAFormat()
    with result.path.open("w", encoding="utf-8") as file:
        for id_, body in zip(headers.ids, bodies, strict=True):
            # Inosine, from a primer, pairs with any base.
            file.write(f">{id_}\n{body.replace('I', 'N').replace('i', 'N')}\n")
    del bodies
    write_fasta(read_fasta(result.path), result.path)
    return result


def _import_taxonomy(data: LineageFASTAFormat) -> TSVTaxonomyFormat:
    headers, _ = _records(data.path)
    if headers.lost_organisms:
        warn(
            "The last field of each header was dropped. In SILVA it is the submitter's "
            "word for the source, often the host, and no species."
        )
    if renamed := headers.renamed:
        warn(f"{len(renamed):,} ids repeat, and gained a number: {quoted(renamed)}.")
    return write_taxonomy(headers.ids, headers.lineages)


def register(plugin: Plugin) -> None:
    plugin.register_formats(LineageFASTAFormat)
    for transformer in (_import_sequences, _import_taxonomy):
        plugin.register_transformer(transformer)
