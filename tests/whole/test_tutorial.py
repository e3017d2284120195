import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from qiime2 import Artifact

from tests.support import ROOT, data


def blocks(language):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    return "".join(re.findall(f"```{language}\n(.*?)```", page, re.S))


def test_the_tutorial_runs_and_finds_what_it_says(example, tmp_path, monkeypatch):
    for name in ("table.qza", "rep-seqs.qza", "metadata.tsv"):
        shutil.copy(data(f"moving-pictures/{name}"), tmp_path)
    monkeypatch.chdir(tmp_path)
    example.reference_reads.save("reference-reads.qza")
    example.reference_taxonomy.save("reference-taxonomy.qza")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = "qiime dev refresh-cache\n" + blocks("sh")
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    tests = Artifact.load("sites.qza").view(pd.DataFrame)
    assert tests["p-value"][0] == 0.001
    assert tests["comparison"][tests["q-value"] > 0.05].tolist() == [
        "left palm vs right palm"
    ]
    held_out = Artifact.load("core/predictions.qza").view(pd.DataFrame)
    assert held_out["fold"].nunique() == 2
    assert (held_out["prediction"] == held_out["observed"]).mean() > 0.5
    assert len(pd.read_csv("predictions/table.tsv", sep="\t")) == 34

    names = {}
    exec(blocks("python"), names)
    pd.testing.assert_frame_equal(names["result"].view(pd.DataFrame), tests)
