"""The one wrapper around numba, and its disk cache."""

import ast
import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]


def njit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a loop at its first call, free of the GIL and cached on disk.

    Division by zero follows numpy. ``options`` go to numba.
    """
    if function is None:
        return functools.partial(njit, **options)
    loop = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # numba raises this where no folder is writable; the loop then compiles each run.
    with contextlib.suppress(RuntimeError):
        loop._cache = _Cache(function)
    return loop


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small step that only loops call, and that is compiled into them."""
    return numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True)(
        function
    )


def inline_no_refcount(function: Callable[..., Any]) -> Any:
    """As ``inline``, for a step so hot that counting its arrays' references would show.

    It must not make or return an array, nor call anything that does.
    """
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)


class _Cache(FunctionCache):
    """A cache that goes stale when any file that a loop imports changes.

    numba watches the loop's own file only, but compiles callees and constants
    from other files into it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _digest(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler, which machine code from
        # disk does not need and which costs more than most small jobs.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


@functools.cache
def _digest(path: Path) -> bytes:
    """Hash a source file and, recursively, the package's files that it imports."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            module = _ROOT.joinpath(*node.module.split("."))
            if module.is_relative_to(_ROOT / "q2_otukernel"):
                for stem in [module, *(module / name.name for name in node.names)]:
                    if stem.with_suffix(".py").is_file():
                        digest.update(_digest(stem.with_suffix(".py")))
    return digest.digest()
