import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, peer

SHIPPED = ["q2_otukernel", "setup.py", "pyproject.toml", "README.md", "LICENSE"]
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


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def contents(folder):
    package = folder / "q2_otukernel"
    return {
        path.relative_to(package): path.read_bytes()
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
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
            set(names) - set(SHIPPED) if folder == str(ROOT) else {"__pycache__"}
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


def test_the_main_job_runs_read_only_with_no_home(installed, tmp_path):
    site = shutil.copytree(installed["wheel"], tmp_path / "site")
    # Permissions do not stop root, but a file where a folder should be does.
    for module in list(site.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = sorted(site.rglob("*"))
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    variables = {**kept, "PYTHONPATH": str(site), "HOME": os.devnull}
    run(sys.executable, "-c", MAIN_JOB, site, cwd=tmp_path, env=variables)
    assert "Overall test" in (tmp_path / "report" / "index.html").read_text()
    assert "OptiClust" in (tmp_path / "cited.bib").read_text()
    assert sorted(site.rglob("*")) == before
