"""How every artifact of our own types is stored. Reading one never runs code.

manifest.json   the format's name and version, a checksum, small facts, and any notes
table.tsv       an optional table, ready for a spreadsheet
arrays.npz      optional numpy arrays, with no pickles
"""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from qiime2 import Metadata
from qiime2.plugin import (
    BinaryFileFormat,
    DirectoryFormat,
    Plugin,
    ValidationError,
    model,
)

from q2_otukernel.common.notes import Note, current, keep
from q2_otukernel.core.errors import quoted

Format = TypeVar("Format", bound="BundleFormat")

_MANIFEST, _TABLE, _ARRAYS = "manifest.json", "table.tsv", "arrays.npz"
_FORMATS: dict[str, type["BundleFormat"]] = {}


@dataclass(frozen=True, eq=False)
class Bundle:
    """An artifact's content. ``info`` is anything that JSON holds, ids included."""

    info: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    table: pd.DataFrame | None = None


class OTUKernelFileFormat(BinaryFileFormat):
    """One file of a bundle, which is checked as a whole."""

    def _validate_(self, level: str) -> None:
        pass


class BundleFormat(DirectoryFormat):
    """A subclass names one stored format, and says in ``check`` what it must hold.

    Within an action, ``read`` takes over a bundle's notes, and ``write`` stores them all.
    """

    version: ClassVar[int] = 1
    columns: ClassVar[tuple[str, ...]] = ()

    manifest = model.File(r"manifest\.json", format=OTUKernelFileFormat)
    table = model.File(r"table\.tsv", format=OTUKernelFileFormat, optional=True)
    arrays = model.File(r"arrays\.npz", format=OTUKernelFileFormat, optional=True)

    def check(self, bundle: Bundle) -> None:
        """Raise ValueError unless the content is sound, every index included."""
        held = () if bundle.table is None else bundle.table.columns
        if missing := [name for name in self.columns if name not in held]:
            raise ValueError(f"it lacks the columns {quoted(missing)}")

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        """Turn the content of an earlier ``version`` into that of the next one."""
        raise ValueError(f"there is no version {version}")

    @classmethod
    def write(cls: type[Format], bundle: Bundle) -> Format:
        result = cls()
        folder = Path(str(result))
        manifest = {"format": cls.__name__, "version": cls.version, "info": bundle.info}
        if notes := current():
            manifest["notes"] = [asdict(note) for note in notes]
        if bundle.arrays:
            np.savez(folder / _ARRAYS, **bundle.arrays)
        if bundle.table is not None:
            manifest["table"] = _write_table(bundle.table, folder / _TABLE)
        manifest["checksum"] = _checksum(manifest, folder)
        (folder / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        return result

    def read(self) -> Bundle:
        try:
            bundle = self._load(Path(str(self)))
            self.check(bundle)
        except (
            ValueError,
            LookupError,
            TypeError,
            OSError,
            EOFError,
            zipfile.BadZipFile,
        ) as error:
            raise ValidationError(
                f"Copy or make this artifact again: its {type(self).__name__} data is "
                f"damaged or was edited ({error})."
            ) from error
        return bundle

    def notes(self) -> list[Note]:
        """Return the notes of a bundle that was just made, without reading the rest."""
        return _notes(_manifest(Path(str(self))))

    def _load(self, folder: Path) -> Bundle:
        manifest = _manifest(folder)
        if manifest["version"] > self.version:
            raise ValidationError(
                f"Upgrade q2-otukernel to open this artifact. It has format version "
                f"{manifest['version']}, and this release reads up to {self.version}."
            )
        if manifest["format"] != type(self).__name__:
            raise ValueError(f"it holds {manifest['format']!r}")
        if manifest.pop("checksum") != _checksum(manifest, folder):
            raise ValueError("the checksum differs")
        keep(_notes(manifest))
        arrays = {}
        if (folder / _ARRAYS).exists():
            with np.load(folder / _ARRAYS, allow_pickle=False) as stored:
                arrays = dict(stored)
        table = (
            _read_table(folder / _TABLE, **manifest["table"])
            if "table" in manifest
            else None
        )
        bundle = Bundle(manifest["info"], arrays, table)
        for version in range(manifest["version"], self.version):
            bundle = self.migrated(bundle, version)
        return bundle

    def _validate_(self, level: str) -> None:
        # The framework asks for "min" before each view, and the view reads it all.
        if level == "max":
            self.read()


def _manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))


def _notes(manifest: dict[str, Any]) -> list[Note]:
    return [
        Note(
            str(it["step"]), str(it["text"]), tuple(map(str, it["ids"])), bool(it["minor"])
        )
        for it in manifest.get("notes", ())
    ]


def _checksum(manifest: dict[str, Any], folder: Path) -> int:
    crc = zlib.crc32(json.dumps(manifest).encode())
    for path in (folder / _TABLE, folder / _ARRAYS):
        if path.exists():
            with path.open("rb") as file:
                while chunk := file.read(1 << 22):
                    crc = zlib.crc32(chunk, crc)
    return crc


def _write_table(table: pd.DataFrame, path: Path) -> dict[str, Any]:
    """Write a table, with its index if that has a name; return how to read it back."""
    indexed = table.index.name is not None
    flat = table.reset_index(drop=not indexed)
    if (text := _unquoted(flat)) is None:
        flat.to_csv(path, sep="\t", index=False)
    else:
        path.write_text(text, encoding="utf-8")
    return {"indexed": indexed, "kinds": [dtype.kind for dtype in flat.dtypes]}


def _unquoted(table: pd.DataFrame) -> str | None:
    """Join a table of texts that need no quotes, seven times as fast as ``to_csv``."""
    columns = [[name, *column.tolist()] for name, column in table.items()]
    if len(columns) < 2 or any(set(map(type, each)) != {str} for each in columns):
        return None
    text = "\n".join(map("\t".join, zip(*columns, strict=True))) + "\n"
    separators = text.count("\t") + text.count("\n")
    plain = separators == sum(map(len, columns)) and '"' not in text and "\r" not in text
    return text if plain else None


def _read_table(path: Path, indexed: bool, kinds: list[str]) -> pd.DataFrame:
    dtypes = {"f": float, "i": np.int64, "u": np.int64, "b": bool, "O": object}
    table = pd.read_csv(
        path,
        sep="\t",
        dtype={i: dtypes[kind] for i, kind in enumerate(kinds)},
        # Only an empty number is missing: "NA" is a fine id.
        keep_default_na=False,
        na_values={i: [""] for i, kind in enumerate(kinds) if kind == "f"},
        float_precision="round_trip",
    )
    return table.set_index(table.columns[0]) if indexed else table


def register_bundle(
    plugin: Plugin,
    semantic_type: Any,
    format_: type[BundleFormat],
    description: str,
    transformers: Iterable[Callable[[Any], Any]],
) -> None:
    """Register a semantic type with ``format_`` as its stored form, and its views."""
    # Of FeatureData[Ours], only the inner name is ours to register.
    plugin.register_semantic_types(*(semantic_type.fields or [semantic_type]))
    plugin.register_formats(format_)
    plugin.register_artifact_class(semantic_type, format_, description=description)
    for transformer in transformers:
        plugin.register_transformer(transformer)
    _FORMATS[str(semantic_type)] = format_


def stored_format(semantic_type: Any) -> type[BundleFormat] | None:
    """Return the format of one of our types, or of a list of it; None for any other."""
    if semantic_type.name == "List":
        (semantic_type,) = semantic_type.fields
    return _FORMATS.get(str(semantic_type))


def table_views(format_: Any, *, metadata: bool = False) -> list[Callable[[Any], Any]]:
    """View a format as its table, whose ``attrs`` are the bundle's ``info``.

    For a ``Metadata`` view, the index must have a name that QIIME 2 takes for ids.
    """

    def write(data: pd.DataFrame) -> format_:
        return format_.write(Bundle(dict(data.attrs), table=data))

    def read(data: format_) -> pd.DataFrame:
        bundle = data.read()
        bundle.table.attrs = bundle.info
        return bundle.table

    def read_metadata(data: format_) -> Metadata:
        return Metadata(data.read().table)

    return [write, read, read_metadata] if metadata else [write, read]
