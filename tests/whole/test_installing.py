import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, peer

SHIPPED = ["q2_otukernel", "setup.py", "pyproject.toml", "README.md", "LICENSE"]
BUILT = {"__pycache__", "compiled"}
MAIN_JOB = """
import sys
from qiime2.sdk import PluginManager
actions = PluginManager().plugins["otukernel"].actions
from q2_otukernel.common import example_data as example
assert example.__file__.startswith(sys.argv[1]), example.__file__
results = actions["core_analysis"](
    example.table(), example.sequences(), example.metadata(), "trait"
)
results.visualization.export_data("report")
results.visualization.citations.save("cited.bib")
"""
REHEARSAL = """
import importlib, json, pathlib, pkgutil
from numba.extending import is_jitted
from q2_otukernel import core, precompile
from q2_otukernel.core.compiler.ahead import imported_loops
precompile.rehearse()
callees = set()
for found in pkgutil.walk_packages(core.__path__, "q2_otukernel.core."):
    if "@njit" in pathlib.Path(importlib.util.find_spec(found.name).origin).read_text():
        for value in vars(importlib.import_module(found.name)).values():
            callees.update(value.py_func.__code__.co_names if is_jitted(value) else ())
called = {
    f"{module}.{name}": bool(loop.signatures) or name in callees
    for (module, name), loop in imported_loops().items()
}
pathlib.Path("called.json").write_text(json.dumps(called))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def contents(folder):
    package = folder / "q2_otukernel"
    return {
        path.relative_to(package): path.read_bytes()
        for path in package.rglob("*")
        if path.is_file() and not BUILT & set(path.relative_to(package).parts)
    }


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that pip fills from each kind of source."""
    work = tmp_path_factory.mktemp("install")
    source = work / "source"
    shutil.copytree(
        ROOT,
        source,
        ignore=lambda folder, names: (
            set(names) - set(SHIPPED) if folder == str(ROOT) else BUILT
        ),
    )
    git = peer("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Source"]):
        run(*git, *step, cwd=source)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", work, source)
    sources = {
        "wheel": next(work.glob("*.whl")),
        "sdist": next(work.glob("*.tar.gz")),
        "git": f"git+{source.as_uri()}",
    }
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"
    for kind, location in sources.items():
        run(*pip, "--no-compile", "--no-index", "--target", work / kind, location)
    return {kind: work / kind for kind in sources}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_every_file_of_the_package_is_installed(installed, kind):
    assert contents(installed[kind]) == contents(ROOT)


@pytest.fixture(scope="module")
def job(installed, tmp_path_factory):
    """The folder of a job that ran from a read-only installation, with no home."""
    folder = tmp_path_factory.mktemp("job")
    site = shutil.copytree(installed["wheel"], folder / "site")
    # What the other tests compiled stands in for minutes of precompiling.
    (site / "q2_otukernel/compiled").mkdir()
    cache = Path(os.environ.get("NUMBA_CACHE_DIR", ROOT / "q2_otukernel"))
    for file in cache.rglob("q2_otukernel.*.nbc"):
        shutil.copy(file, site / "q2_otukernel/compiled")
    # Permissions do not stop root, but a file where a folder should be does.
    for module in list(site.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = sorted(site.rglob("*"))
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    variables = {**kept, "PYTHONPATH": str(site), "HOME": os.devnull}
    run(sys.executable, "-c", MAIN_JOB + REHEARSAL, site, cwd=folder, env=variables)
    assert sorted(site.rglob("*")) == before
    return folder


def test_the_main_job_runs_read_only_with_no_home(job):
    assert "In brief" in (job / "report" / "index.html").read_text()
    assert "OptiClust" in (job / "cited.bib").read_text()


def test_precompiling_reaches_every_loop(job):
    called = json.loads((job / "called.json").read_text())
    assert called
    missed = [name for name, reached in called.items() if not reached]
    assert not missed, "add a call that needs each to rehearse() in precompile.py"
