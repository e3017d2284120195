"""Notes reach the results, the top of their reports and the log."""

import html
import os
import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.common import notes
from tests.support import notes_of, report_folder

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|was noted)")
LEFT_OUT = "7 of 60 samples have an empty value"


@pytest.fixture(scope="module")
def unlabelled(example):
    return sorted(example.metadata.ids)[:7]


@pytest.fixture(scope="module")
def gapped(example, unlabelled):
    frame = example.metadata.to_dataframe()
    frame.loc[unlabelled, "trait"] = None
    return Metadata(frame.rename(columns={"trait": "<b>y"}))


@pytest.fixture(scope="module")
def distances(otukernel, example):
    return otukernel.beta_string_kernel(example.table, example.sequences)[0]


def listed(visualization, folder):
    """Return the notes that stand above a report's first section."""
    top = (report_folder(visualization, folder) / "index.html").read_text().split("<h2")[0]
    assert "<b>y" not in top
    return [html.unescape(item) for item in re.findall("<li>(.*?)</li>", top)]


def test_a_result_keeps_its_notes_and_its_report_opens_with_them(
    otukernel, distances, gapped, unlabelled, tmp_path
):
    with pytest.warns(UserWarning, match=LEFT_OUT):
        (result,) = otukernel.mmd_test(distances, gapped, "<b>y", "subject")
    (note,) = notes_of(result)
    assert (note.step, list(note.ids)) == ("mmd-test", unlabelled)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        (report,) = otukernel.summarize_mmd(result)
    assert listed(report, tmp_path) == [f"{note.text} <small>(mmd-test)</small>"]
    assert pd.read_csv(tmp_path / "notes.tsv", sep="\t")["id"].tolist() == unlabelled

    (clean,) = otukernel.mmd_test(distances, gapped, "group", "subject")
    assert not notes_of(clean)


def test_a_pipeline_of_partitions_says_each_thing_once(
    otukernel, example, gapped, tmp_path
):
    study = example.table, example.sequences, gapped, "<b>y", None, "subject"
    with pytest.warns(UserWarning, match=LEFT_OUT) as logged:
        results = otukernel.cross_validate_traits(
            *study, folds=2, search="none", num_partitions=2
        )
    assert sum(LEFT_OUT in str(each.message) for each in logged) == 1
    (note,) = notes_of(results.predictions)
    assert notes_of(results.scores) == [note]
    assert listed(results.visualization, tmp_path) == [
        f"{note.text} <small>(cross-validate-traits)</small>"
    ]


def test_actions_side_by_side_keep_their_notes_apart():
    together = threading.Barrier(2)

    def action(step):
        with notes.notebook(step):
            together.wait()
            notes.warn(f"{step} was noted")
            together.wait()
            return notes.current()

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(action, "ab"))
    assert found == [[notes.Note(step, f"{step} was noted")] for step in "ab"]
    assert not notes.current()


def test_the_command_shows_notes_though_warnings_are_ignored(distances, gapped, tmp_path):
    distances.save(str(tmp_path / "distances.qza"))
    gapped.save(str(tmp_path / "metadata.tsv"))
    command = [
        *(sys.executable, "-m", "q2cli", "otukernel", "mmd-test", "--p-column", "<b>y"),
        *("--i-distance-matrix", "distances.qza", "--m-metadata-file", "metadata.tsv"),
        *("--o-result", "result.qza"),
    ]
    settings = {"PYTHONWARNINGS": "ignore", "XDG_CONFIG_HOME": str(tmp_path)}
    for flags in [], ["--verbose"]:
        done = subprocess.run(
            [*command, *flags],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr.count(LEFT_OUT)) == (0, 1), done.stderr
        assert done.stderr.index(LEFT_OUT) < done.stderr.index("Do samples that share")
