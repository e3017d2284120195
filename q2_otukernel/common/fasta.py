"""FASTA files, read straight into arrays."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
from q2_types.feature_data import AlignedDNAFASTAFormat, DNAFASTAFormat
from qiime2.plugin import Plugin, TextFileFormat, ValidationError

from q2_otukernel.common.text import read_text
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import require_unique
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import BASES, GAPS, Sequences

_HEADER_START = re.compile(r"\n[ \t]*>")
_UPPER = bytes.maketrans(BASES.lower() + b"uU", BASES + b"TT")
# Bytes of a file, and how many copies of them reading it holds at once.
_LARGE_FILE, _COPIES = 10**7, 4


def read_fasta(path: str | PathLike[str], aligned: bool = False) -> Sequences:
    """Read DNA or RNA in any letter case; gaps are dropped unless ``aligned``."""
    if (size := Path(path).stat().st_size) > _LARGE_FILE:
        job = f"{size / 1e6:,.0f} MB of sequences"
        require_memory(_COPIES * size, job, "Give fewer sequences")
    preamble, *records = _HEADER_START.split("\n" + read_text(path))
    if preamble.strip():
        raise InputError(
            "Start the FASTA file with a '>' line. It starts with "
            f"{quoted(preamble.strip().splitlines()[:1])}."
        )
    dropped = b" \t\n" if aligned else b" \t\n" + GAPS
    ids: list[str] = []
    texts = []
    for record in records:
        header, _, body = record.partition("\n")
        if not (fields := header.split(None, 1)):
            raise InputError(f"Give an id to record {len(ids) + 1:,} of the FASTA file.")
        ids.append(fields[0])
        texts.append(body.encode().translate(_UPPER, dropped))
    sequences = Sequences.of(ids, texts, aligned)
    _check(sequences)
    return sequences


def _check(sequences: Sequences) -> None:
    require_unique(sequences.ids, "the FASTA file")
    if strange := sequences.letters.translate(None, BASES + GAPS):
        holders = [bool(text.translate(None, BASES + GAPS)) for text in sequences.texts()]
        raise InputError(
            "Use IUPAC nucleotide letters only. Found "
            f"{quoted(sorted(set(strange.decode())))} in {quoted(sequences.ids[holders])}."
        )
    lengths = sequences.lengths
    if not lengths.all():
        raise InputError(
            "Remove the records that hold no sequence: "
            f"{quoted(sequences.ids[lengths == 0])}."
        )
    if sequences.aligned and len(sequences):
        width = np.bincount(lengths).argmax()
        if (lengths != width).any():
            raise InputError(
                "Align the sequences together, or import them as FeatureData[Sequence]. "
                f"Most have {width:,} columns, but not "
                f"{quoted(sequences.ids[lengths != width])}."
            )


def write_fasta(sequences: Sequences, path: str | PathLike[str]) -> None:
    """Write one line a sequence."""
    with open(path, "wb") as file:
        file.writelines(
            b">%b\n%b\n" % (id_.encode(), text)
            for id_, text in zip(sequences.ids.tolist(), sequences.texts(), strict=True)
        )


class LenientFASTAFormat(TextFileFormat):
    """FASTA with lower case, U, blank lines or mothur's ``.`` padding."""

    def _validate_(self, level: str) -> None:
        if level == "max":
            try:
                read_fasta(self.path)
            except InputError as error:
                raise ValidationError(str(error)) from error


def _read_unaligned(data: DNAFASTAFormat) -> Sequences:
    return read_fasta(data.path)


def _read_aligned(data: AlignedDNAFASTAFormat) -> Sequences:
    return read_fasta(data.path, aligned=True)


def _write_unaligned(data: Sequences) -> DNAFASTAFormat:
    result = DNAFASTAFormat()
    write_fasta(data.degapped(), result.path)
    return result


def _write_aligned(data: Sequences) -> AlignedDNAFASTAFormat:
    result = AlignedDNAFASTAFormat()
    write_fasta(data, result.path)
    return result


def _import_unaligned(data: LenientFASTAFormat) -> DNAFASTAFormat:
    return _write_unaligned(read_fasta(data.path))


def _import_aligned(data: LenientFASTAFormat) -> AlignedDNAFASTAFormat:
    return _write_aligned(read_fasta(data.path, aligned=True))


def register(plugin: Plugin) -> None:
    plugin.register_formats(LenientFASTAFormat)
    for transformer in (
        _read_unaligned,
        _read_aligned,
        _write_unaligned,
        _write_aligned,
        _import_unaligned,
        _import_aligned,
    ):
        plugin.register_transformer(transformer)
