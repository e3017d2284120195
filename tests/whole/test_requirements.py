"""pip must find nothing to change in a release of QIIME 2."""

import runpy
import shutil

import pandas as pd
import pytest
import setuptools
import yaml
from packaging.requirements import Requirement

from q2_otukernel.clustering.types import OTUAssignmentDirectoryFormat
from q2_otukernel.common.bundle import Bundle
from tests.support import ROOT

PINS = pd.read_csv(
    ROOT / "tests/whole/release-pins.tsv", sep="\t", comment="#", index_col=0, dtype=str
)
# No release has these, so pip adds them.
ADDED = {"gpytorch", "torch"}


@pytest.fixture
def requirements(monkeypatch):
    """Return our requirements on a version of Python, by name."""
    declared = {}
    monkeypatch.setattr(setuptools, "setup", lambda **given: declared.update(given))
    monkeypatch.chdir(ROOT)
    runpy.run_path("setup.py")

    def on(python):
        version = {"python_version": ".".join(python.split(".")[:2])}
        return {
            each.name: each.specifier
            for each in map(Requirement, declared["install_requires"])
            if each.marker is None or each.marker.evaluate(version)
        }

    return on


@pytest.mark.parametrize("release", PINS.columns)
def test_a_release_meets_our_requirements(requirements, release):
    pins = PINS[release]
    for name, admitted in requirements(pins["python"]).items():
        assert name in ADDED or pins[name] in admitted, name


def test_torch_cannot_take_pkg_resources_from_python_3_10(requirements):
    admitted = requirements("3.10")
    assert "82.0.0" not in admitted["setuptools"]  # the first without it
    assert "2.13.0" not in admitted["torch"]  # the first to refuse 2024.10's setuptools
    assert "2.2.2" in admitted["torch"]  # the last for Intel Macs


def test_gpytorch_cannot_replace_debians_numpy(requirements):
    assert "1.16" not in requirements("3.11")["gpytorch"]  # the first to need numpy 2


def test_debians_coverage_is_shadowed(requirements):
    assert "6.5.0" not in requirements("3.11")["coverage"]


def test_assignments_may_have_the_text_type_of_pandas_3():
    def check(otus):
        table = pd.DataFrame({"0.03": otus}, pd.Index(["a", "b"], dtype="string"))
        OTUAssignmentDirectoryFormat().check(Bundle({"cutoffs": [0.03]}, table=table))

    check(pd.array(["x", "x"], "string"))
    with pytest.raises(ValueError, match="one OTU"):
        check([1.0, 2.0])


def test_the_library_gets_no_relative_path(tmp_path):
    folder = shutil.copytree(ROOT / "environment-files", tmp_path / "environment-files")
    readme, elsewhere = tmp_path / "README.md", "![Badge](https://example.net/b.svg)"
    readme.write_text(f"![A report](docs/report.png) {elsewhere}")
    set_address = runpy.run_path(str(ROOT / "scripts/set_address.py"))["set_address"]
    for tag in ("v1", "v2"):
        set_address(tmp_path, "https://example.org/q2", tag)
    image = "![A report](https://example.org/q2/raw/v2/docs/report.png)"
    assert readme.read_text() == f"{image} {elsewhere}"
    (file,) = folder.iterdir()
    *conda, pip = yaml.safe_load(file.read_text())["dependencies"]
    assert "pip" in conda
    assert pip == {"pip": ["q2-otukernel@git+https://example.org/q2@v2"]}
