"""The tutorials' commands, as printed, and the figures that their text quotes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from qiime2 import Artifact, Visualization

from tests.browser import assert_page_works
from tests.support import ROOT, data, report_folder, study

STUDIES = {
    "tutorial": "moving-pictures",
    "tutorial-mice": "parkinsons",
    "tutorial-trial": "udca",
}
# The command line takes seconds to start, so one process runs every command.
RUN = """
import json, os, sys
from q2cli.__main__ import qiime
for folder, words in json.load(sys.stdin):
    os.chdir(folder)
    assert not qiime.main(words, standalone_mode=False), words
"""


def text_of(page):
    return (ROOT / "docs" / f"{page}.md").read_text()


def blocks(page, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", text_of(page), re.S))


@pytest.fixture(scope="module")
def folders(example, tmp_path_factory):
    root, commands = tmp_path_factory.mktemp("tutorials"), []
    for page, name in STUDIES.items():
        (folder := root / page).mkdir()
        shutil.copy(data(f"{name}/metadata.tsv"), folder)
        for artifact, file in zip(study(name), ["table.qza", "rep-seqs.qza"], strict=True):
            artifact.save(str(folder / file))
        if page != "tutorial":
            (folder / "classifier.qza").symlink_to(root / "tutorial" / "classifier.qza")
        for line in filter(None, blocks(page, "sh").replace("\\\n", "").splitlines()):
            program, *words = shlex.split(line)
            assert program == "qiime"
            commands.append([str(folder), words])
    example.reference_reads.save(str(root / "tutorial" / "reference-reads.qza"))
    example.reference_taxonomy.save(str(root / "tutorial" / "reference-taxonomy.qza"))
    done = subprocess.run(
        [sys.executable, "-c", RUN],
        input=json.dumps(commands),
        env=os.environ | {"XDG_CONFIG_HOME": str(root)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return {page: root / page for page in STUDIES}


def table(path):
    return Artifact.load(path).view(pd.DataFrame)


def report(path, folder):
    return assert_page_works(report_folder(Visualization.load(path), folder))


def assert_says(page, *passages):
    text = " ".join(text_of(page).split())
    for passage in passages:
        assert passage in text


def test_moving_pictures(folders, monkeypatch):
    monkeypatch.chdir(folders["tutorial"])
    tests = table("sites.qza")
    assert tests["p-value"][0] == 0.001
    assert tests["comparison"][tests["q-value"] > 0.05].tolist() == [
        "left palm vs right palm"
    ]
    held_out = table("core/predictions.qza")
    assert held_out["fold"].nunique() == 2
    assert (held_out["prediction"] == held_out["observed"]).mean() > 0.5
    assert len(pd.read_csv("predictions/table.tsv", sep="\t")) == 34

    names = {}
    exec(blocks("tutorial", "python"), names)
    pd.testing.assert_frame_equal(names["result"].view(pd.DataFrame), tests)


def test_mice_in_cages(folders, monkeypatch, tmp_path):
    monkeypatch.chdir(folders["tutorial-mice"])
    names = "donors/result", "days", "genotype", "courses"
    donor, days, genotype, courses = (table(f"{name}.qza").iloc[0] for name in names)
    assert all(each["p-value"] == each["least-p"] for each in (donor, days, courses))
    assert_says(
        "tutorial-mice",
        f"donor explains {donor['r2']:.0%} of the variation",
        f"Yet p = {donor['p-value']:.2g}.",
        f"p = {days['p-value']:.2g}, the least that six cages allow, with {days['r2']:.1%}",
        f"No difference is shown (p = {genotype['p-value']:.2g})",
        f"The least possible p-value is {genotype['least-p']:.2g},",
        f"Again p = {courses['p-value']:.2g},",
    )
    held_out = table("donors/predictions.qza")
    assert (held_out["prediction"] == held_out["observed"]).mean() > 0.8
    text = report("donors/visualization.qzv", tmp_path)
    assert "'recip.460.WT.HC3.D49' sets the depth for all, at 347 reads" in text
    assert "in order of days_post_transplant" in text


def test_a_paired_trial(folders, monkeypatch, tmp_path):
    monkeypatch.chdir(folders["tutorial-trial"])
    terms = table("trial.qza").query("role != 'kernel'")
    names = terms["comparison"].replace("overall", "treatmentgroup by visit")
    rows = zip(names, terms["r2"], terms["p-value"], strict=True)
    assert_says("tutorial-trial", *(f"| {x} | {r2:.1%} | {p:.2g} |" for x, r2, p in rows))
    assert "The centroids, enlarged" in report("trial.qzv", tmp_path)
    features = table("features.qza")
    assert set(features["comparison"]) == {"(placebo vs UDCA) by (pre vs post)"}
    assert features["q-value"].min() > 0.05
