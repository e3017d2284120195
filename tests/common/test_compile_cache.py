import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

CALLEE = """
from q2_otukernel.core.jit import inline

@inline
def step(x):
    return x + {}
"""
CALLER = """
from q2_otukernel.core.callee import step
from q2_otukernel.core.jit import njit

@njit
def loop(x):
    return step(x)
"""
PROGRAM = (
    "from q2_otukernel.core.caller import loop as f; print(f(1), len(f.stats.cache_hits))"
)


@pytest.fixture
def core(tmp_path):
    """A package that holds only the wrapper and two small files."""
    core = tmp_path / "q2_otukernel" / "core"
    core.mkdir(parents=True)
    for name in ("__init__.py", "core/__init__.py", "core/jit.py"):
        shutil.copy(ROOT / "q2_otukernel" / name, core.parent / name)
    (core / "caller.py").write_text(CALLER)
    (core / "callee.py").write_text(CALLEE.format(1))
    return core


def start(core, **variables):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PROGRAM],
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
