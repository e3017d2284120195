"""Text files as people save them."""

from os import PathLike
from pathlib import Path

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
