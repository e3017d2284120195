"""FASTA files, read straight into arrays."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
from q2_types.feature_data import AlignedDNAFASTAFormat, DNAFASTAFormat
from qiime2.plugin import Plugin, TextFileFormat, ValidationError

from q2_otukernel.common.text import read_download, read_text
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique
from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import BASES, GAPS, Sequences

_BLANKS = b" \t"
_INDENT = re.compile(rb"^[ \t]+", re.MULTILINE)
_UPPER = bytes.maketrans(BASES.lower() + b"uU", BASES + b"TT")
# Bytes of a file, and how many copies of them reading it holds at once.
_LARGE_FILE, _COPIES = 10**7, 6
_BUFFER = 1 << 18


def read_fasta(path: str | PathLike[str], aligned: bool = False) -> Sequences:
    """Read DNA or RNA in any letter case; gaps are dropped unless ``aligned``."""
    _require_room(Path(path).stat().st_size)
    return _sequences(*_records(read_text(path).encode() + b"\n"), aligned)


def _read_lenient(data: "LenientFASTAFormat", aligned: bool = False) -> Sequences:
    """Read the same, from a file that may be gzipped and show its size only when read."""
    _require_room(data.path.stat().st_size)
    content = read_download(data.path).encode() + b"\n"
    if content.isspace():
        raise InputError("Give a FASTA file with at least one record. This one is empty.")
    _require_room(len(content))
    return _sequences(*_records(content), aligned)


def _sequences(
    headers: list[str], letters: bytes, offsets: np.ndarray, aligned: bool
) -> Sequences:
    try:
        ids = as_ids([header.split(None, 1)[0] for header in headers])
    except IndexError:
        number = list(map(str.strip, headers)).index("") + 1
        raise InputError(f"Give an id to record {number:,} of the FASTA file.") from None
    sequences = Sequences(ids, letters, offsets, aligned)
    if letters.translate(None, BASES + GAPS if aligned else BASES):
        sequences = _tidied(sequences)
    _check(sequences)
    return sequences


def _require_room(size: int) -> None:
    if size > _LARGE_FILE:
        job = f"{size / 1e6:,.0f} MB of sequences"
        require_memory(_COPIES * size, job, "Give fewer sequences")


def _records(content: bytes) -> tuple[list[str], bytes, np.ndarray]:
    """Return the headers, all other lines joined, and where each record starts in those."""
    from q2_otukernel.core.sequences.gather import gathered

    characters = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    if np.isin(characters[starts], list(_BLANKS)).any():
        return _records(_INDENT.sub(b"", content))
    sizes, is_header = ends - starts, characters[starts] == ord(">")
    first = starts[is_header].min(initial=len(content))
    if preamble := content[:first].decode().strip():
        raise InputError(
            "Start the FASTA file with a '>' line. It starts with "
            f"{quoted(preamble.splitlines()[:1])}."
        )
    # Each header loses its ">" and keeps its line end.
    headers = gathered(content, starts[is_header] + 1, sizes[is_header]).decode()
    sizes[is_header | (starts < first)] = 0
    offsets = np.append(np.cumsum(sizes)[is_header], sizes.sum())
    return headers.split("\n")[:-1], gathered(content, starts, sizes), offsets


def _tidied(sequences: Sequences) -> Sequences:
    """Make the letters upper-case DNA, with no blanks, and no gaps unless aligned."""
    dropped = _BLANKS if sequences.aligned else _BLANKS + GAPS
    texts = [text.translate(_UPPER, dropped) for text in sequences.texts()]
    sequences = Sequences.of(sequences.ids, texts, sequences.aligned)
    if strange := sequences.letters.translate(None, BASES + GAPS):
        holders = [bool(text.translate(None, BASES + GAPS)) for text in texts]
        raise InputError(
            "Use IUPAC nucleotide letters only. Found "
            f"{quoted(sorted(set(strange.decode())))} in {quoted(sequences.ids[holders])}."
        )
    return sequences


def _check(sequences: Sequences) -> None:
    require_unique(sequences.ids, "the FASTA file")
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
    with open(path, "wb", buffering=_BUFFER) as file:
        file.writelines(
            b">%b\n%b\n" % (id_.encode(), text)
            for id_, text in zip(sequences.ids.tolist(), sequences.texts(), strict=True)
        )


class LenientFASTAFormat(TextFileFormat):
    """FASTA with lower case, U, blank lines or mothur's ``.`` padding, gzipped or not."""

    def _validate_(self, level: str) -> None:
        if level == "max":
            try:
                _read_lenient(self)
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
    return _write_unaligned(_read_lenient(data))


def _import_aligned(data: LenientFASTAFormat) -> AlignedDNAFASTAFormat:
    return _write_aligned(_read_lenient(data, aligned=True))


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
