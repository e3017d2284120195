import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "q2_otukernel"
TOPICS = ["clustering", "taxonomy", "kernels", "comparison", "traits", "simulation"]
# What each part may import, beside itself.
ALLOWED = {
    "analysis": {*TOPICS, "common", "core"},
    **{topic: {"common", "core"} for topic in TOPICS},
    "common": {"core"},
    "core": set(),
}
FRAMEWORK = {"qiime2", "rachis", "q2_types", "biom", "skbio"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), name.name] for name in node.names)


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ALLOWED)


@pytest.mark.parametrize("part", ALLOWED)
def test_imports_run_down_the_layers(part):
    allowed = {part, "__version__", *ALLOWED[part]}
    for path in PACKAGE.glob(f"{part}/**/*.py"):
        for name in imports(path):
            assert name[0] != "q2_otukernel" or name[1] in allowed, (path, name)
            assert not (part == "core" and name[0] in FRAMEWORK), (path, name)


def test_loading_the_plugin_imports_nothing_heavy():
    # Other packages may import these for themselves, so those load first.
    program = """
import sys
import q2_types.plugin_setup
before = set(sys.modules)
import q2_otukernel.plugin_setup
print(*{name.partition('.')[0] for name in set(sys.modules) - before})
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    added = set(done.stdout.split())
    assert "q2_otukernel" in added
    assert not added & {"numba", "llvmlite", "torch", "gpytorch", "matplotlib", "sklearn"}
