"""Text files as people save them."""

import zlib
from os import PathLike
from pathlib import Path

import skbio.io

from q2_otukernel.core.errors import InputError


def read_text(path: str | PathLike[str]) -> str:
    """Read UTF-8 with any line ends, and with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            "Save the file as plain, uncompressed UTF-8 text: "
            f"byte {error.start + 1:,} of {Path(path).name} is not UTF-8."
        ) from error


def read_download(path: str | PathLike[str]) -> str:
    """Read the same, gzipped or not, as databases publish sequences and lineages."""
    try:
        with skbio.io.open(str(path), encoding="utf-8-sig") as file:
            return file.read()
    except (UnicodeDecodeError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            "Give one whole text file in UTF-8, plain or gzipped; unpack a .zip or .tgz "
            f"first. Reading {Path(path).name} gave: {error}."
        ) from error
