import gc
import os
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite import binding
from numba.core import config

from q2_otukernel.core.compiler.pipeline import Compiler
from q2_otukernel.core.compiler.processors import Processor, family
from q2_otukernel.core.jit import inline, njit
from tests.support import ROOT

CALLEE = """
from q2_otukernel.core.jit import inline

@inline
def step(x):
    return x + {}
"""
CALLER = """
from q2_otukernel.core.callee import (
    step,
)
from q2_otukernel.core.jit import njit

@njit
def loop(x):
    return step(x)
"""
PROGRAM = (
    "from q2_otukernel.core.caller import loop as f; print(f(1), len(f.stats.cache_hits))"
)

# For the slowest kind of processor alone, which any that runs the tests can stand in for.
AHEAD = """
from q2_otukernel.core.compiler import ahead, processors
from q2_otukernel.core.caller import loop
ahead.family = lambda triple: processors.family(triple)[-1:]
ahead.compile_ahead(lambda: loop(1))
"""


def double(x):
    return 2 * x


@pytest.fixture
def core(tmp_path):
    """A package that holds only the wrapper and two small files."""
    core = tmp_path / "q2_otukernel" / "core"
    core.mkdir(parents=True)
    for name in ("../__init__.py", "__init__.py", "jit.py", "threads.py", "blas.py"):
        shutil.copy(ROOT / "q2_otukernel/core" / name, core / name)
    shutil.copytree(ROOT / "q2_otukernel/core/compiler", core / "compiler")
    (core / "caller.py").write_text(CALLER)
    (core / "callee.py").write_text(CALLEE.format(1))
    return core


def start(core, first="", **variables):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", first + PROGRAM],
        cwd=core.parents[1],
        env=kept | variables,
        stdout=subprocess.PIPE,
        text=True,
    )


def result_and_hits(job):
    return job.communicate()[0].split()


def test_two_cold_jobs_fill_a_cache_that_follows_the_callee(core):
    jobs = [start(core), start(core)]
    assert [result_and_hits(job)[0] for job in jobs] == ["2", "2"]
    assert result_and_hits(start(core)) == ["2", "1"]
    (core / "callee.py").write_text(CALLEE.format(5))
    assert result_and_hits(start(core)) == ["6", "0"]


def test_loops_run_where_nothing_is_writable(core):
    # A file in place of each folder stops root too.
    (core / "__pycache__").touch()
    assert result_and_hits(start(core, HOME=str(core / "__pycache__"))) == ["2", "0"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + bytes(512) + content[1512:],
    ],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_again(monkeypatch, tmp_path, damage):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))

    def call():
        loop = njit(double)
        return loop(3), len(loop.stats.cache_hits)

    assert call() == (6, 0)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [call(), call()] == [(6, 0), (6, 1)]


def test_a_new_loop_calls_one_from_the_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    njit(double).compile((numba.int64,))
    callee = njit(double)
    caller = numba.njit(lambda x: callee(x) + 1, pipeline_class=Compiler)
    assert (caller(3), callee(4), len(callee.stats.cache_hits)) == (7, 8, 1)


def test_a_full_disk_stops_no_job_and_leaves_no_file(core, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert result_and_hits(start(core, full, HOME=str(tmp_path))) == ["2", "0"]
    assert (core / "__pycache__").is_dir()
    assert not [*tmp_path.rglob("*.nbc"), *tmp_path.rglob("*.tmp")]


def test_a_step_gets_no_machine_code_of_its_own_and_still_raises():
    @inline
    def checked(values, index):
        if index >= len(values):
            raise IndexError("Past the end", index)
        return values[index]

    loop = numba.njit(lambda n, index: checked(np.ones(n), index), pipeline_class=Compiler)
    assert loop(3, 2) == 1
    with pytest.raises(IndexError, match="'Past the end', 5"):
        loop(3, 5)
    (step,) = checked.overloads.values()
    assert not step.library._compiled
    assert gc.isenabled()
    # Other people's functions compile as they always did.
    assert numba.cfunc("float64(int64)")(lambda n: len(np.ones(n))).ctypes(4) == 4


def test_loops_compiled_ahead_serve_another_processor_and_path(core, tmp_path):
    assert result_and_hits(start(core, AHEAD)) == ["2", "0"]
    moved = tmp_path / "elsewhere"
    moved.mkdir()
    core = core.parent.rename(moved / "q2_otukernel") / "core"
    (core / "__pycache__").touch()
    slowest = family(binding.get_process_triple())[-1]
    other = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": slowest.features}
    assert result_and_hits(start(core, HOME=os.devnull, **other)) == ["2", "1"]


@pytest.mark.parametrize(
    ("lacking", "kinds"), [("avx512vbmi", 3), ("avx512f", 2), ("fma", 1)]
)
def test_a_processor_takes_no_code_that_it_cannot_run(lacking, kinds):
    x86 = family("x86_64-unknown-linux-gnu")
    host = Processor("some", f"{x86[0].features},".replace(f"+{lacking},", f"-{lacking},"))
    assert list(filter(host.runs, x86)) == x86[-kinds:]
