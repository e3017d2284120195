"""Compiled loops on disk: one file for each loop, signature and processor.

numba's own cache watches only the loop's file, stops the job at a damaged file or a full
disk, and serves neither another processor nor a folder that is read-only.

A file starts with a hash of the source and of its own remainder. So one that is stale,
cut or otherwise damaged is passed over, and the loop is compiled again.
"""

import contextlib
import functools
import hashlib
import pickle
import platform
import re
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from q2_otukernel.core.compiler.processors import Processor, family

_PACKAGE = Path(__file__).parents[2]
AHEAD = _PACKAGE / "compiled"

_HASH_BYTES = hashlib.sha256().digest_size
# The module of a ``from`` line, and the names that it imports.
_IMPORT = re.compile(r"^from q2_otukernel\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


class Cache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename)
        # Taken now, since the files may change while the job runs.
        self._stamp = _digest(self._source) + b"%d" % function.__code__.co_firstlineno

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, which machine code from
        # disk does not need and which costs more than most small jobs.
        rtsys.initialize(context)
        body = self.stored(signature, context)
        return body and CompileResult._rebuild(context, *pickle.loads(body))

    def stored(self, signature: Any, context: Any) -> bytes | None:
        """Return the first sound entry that this processor can run."""
        for path in self._candidates(signature, context.codegen()):
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                body = content[_HASH_BYTES:]
                if content[:_HASH_BYTES] == self._hash(body):
                    return body
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write to the first folder that takes the file. With none, the job goes on."""
        if compiled.library.has_dynamic_globals:
            reason = "holds an address, as of a large global array, so it cannot be cached"
            warnings.warn(f"{self._function.__name__} {reason}.", stacklevel=1)
            return
        _, *processor = compiled.codegen.magic_tuple()
        name = self._file_name(signature, Processor(*processor))
        body = dumps(compiled._reduce())
        for folder in self._folders():
            with contextlib.suppress(OSError):
                _write_whole(folder / name, self._hash(body) + body)
                return

    def _candidates(self, signature: Any, codegen: Any) -> Iterator[Path]:
        """Yield code for this very processor, then the best compiled ahead of time."""
        triple, *described = codegen.magic_tuple()
        host = Processor(*described)
        for folder in self._folders():
            yield folder / self._file_name(signature, host)
        for kind in (host, *filter(host.runs, family(triple))):
            yield AHEAD / self._file_name(signature, kind)

    def _folders(self) -> list[Path]:
        """Follow numba's order. Each installation has its own part of a shared folder."""
        own = f"q2_otukernel-{_short_hash(_PACKAGE)}"
        if config.CACHE_DIR:
            return [Path(config.CACHE_DIR, own)]
        return [self._source.with_name("__pycache__"), Path(user_cache_dir("numba"), own)]

    def _file_name(self, signature: Any, processor: Processor) -> str:
        function = self._function
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        key = (
            [function.__qualname__, dumps(cells), *map(str, signature)],
            [*processor, config.BOUNDSCHECK, int(config.OPT)],
            [sys.platform, platform.machine(), sys.implementation.cache_tag],
            [module.__version__ for module in (numba, llvmlite, np)],
        )
        return f"{function.__module__}.{function.__name__}-{_short_hash(key)}.nbc"

    def _hash(self, body: bytes) -> bytes:
        return hashlib.sha256(self._stamp + body).digest()


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _write_whole(path: Path, content: bytes) -> None:
    """Write so that a job that reads at the same time finds all of it or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@functools.cache
def _digest(path: Path) -> bytes:
    """Hash a source file and, recursively, the package's files that it imports."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for dotted, names in _IMPORT.findall(source.decode()):
        module = _PACKAGE.joinpath(*dotted.split("."))
        stems = [module]
        if module.is_dir():
            stems = [module / name for name in re.findall(r"\w+", names)]
        for file in (stem.with_suffix(".py") for stem in stems):
            if file.is_file():
                digest.update(_digest(file))
    return digest.digest()
