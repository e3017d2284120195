"""Compile loops into the installation, for every kind of processor in this family.

A loop's signatures are known only once it has been called. So a rehearsal runs here, and
then a process for each kind compiles those signatures without running them.
"""

import importlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core import config
from numba.extending import is_jitted

from q2_otukernel.core.compiler.cache import AHEAD, Cache
from q2_otukernel.core.compiler.processors import Processor, family
from q2_otukernel.core.threads import map_blocks, use_threads

# A loop's module, its name there, and the types of its arguments.
Call = tuple[str, str, tuple[Any, ...]]


def compile_ahead(rehearse: Callable[[], object]) -> None:
    """Fill ``AHEAD`` with the loops that ``rehearse`` calls. None may have run before."""
    # What an earlier run left would be loaded, and not compiled.
    shutil.rmtree(AHEAD, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=AHEAD.parent) as staging:
        config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = staging
        rehearse()
        calls = [
            (*place, signature)
            for place, loop in imported_loops().items()
            for signature in loop.signatures
        ]
        kinds = family(binding.get_process_triple())
        with use_threads(0):
            map_blocks(lambda kind: _compile_for(kind, calls), kinds, "Processors")
        # Other plugins' libraries make folders of their own here.
        (filled,) = Path(staging).glob("q2_otukernel-*")
        filled.rename(AHEAD)


def imported_loops() -> dict[tuple[str, str], Any]:
    """Return the package's loops, by module and name, from the modules imported so far."""
    return {
        (value.__module__, value.__name__): value
        for name, module in list(sys.modules.items())
        if name.startswith("q2_otukernel.")
        for value in vars(module).values()
        if is_jitted(value) and isinstance(value._cache, Cache)
    }


def _compile_for(kind: Processor, calls: list[Call]) -> None:
    # numba fixes its processor as it is imported.
    target = {"NUMBA_CPU_NAME": kind.name, "NUMBA_CPU_FEATURES": kind.features}
    command = [sys.executable, "-m", __name__]
    subprocess.run(command, input=pickle.dumps(calls), env=os.environ | target, check=True)


def _compile(calls: list[Call]) -> None:
    for module, name, signature in calls:
        loop = getattr(importlib.import_module(module), name)
        loop.compile(signature)
        if loop._cache.stored(signature, loop.targetctx) is None:
            sys.exit(f"Free some disk space: {name} was not saved in {config.CACHE_DIR}.")


if __name__ == "__main__":
    _compile(pickle.load(sys.stdin.buffer))
