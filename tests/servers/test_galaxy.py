"""The manual's steps on a real Galaxy, and the tutorial's workflow. make test-galaxy"""

import io
import json
import os
import re
import secrets
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import requests
import yaml
from qiime2 import Artifact, Metadata, Visualization

from tests.servers.support import printed, replaced, run, server, start_loopback, wait_for
from tests.support import ROOT, data, report_folder

pytest.importorskip("q2galaxy", reason="needs a QIIME_ENV that has q2galaxy")

ADDRESS, USER = "127.0.0.1:8089", "user@example.org"
WORKFLOW = ROOT / "docs" / "tutorial.gxwf.yml"
# All that would call on other hosts.
OFFLINE = dict.fromkeys(
    [
        *("conda_auto_init", "conda_auto_install", "involucro_auto_init"),
        *("enable_tool_shed_check", "tool_training_recommendations"),
        *("enable_celery_tasks", "enable_mulled_containers"),
    ],
    False,
)
# What Galaxy logs when it has tried one.
OTHER_HOST = "Max retries exceeded"
LEFT_OUT = "4 of 34 samples have an empty value"


class Galaxy:
    """A user's calls to the server, in one history."""

    def __init__(self, admin_key):
        self.key = admin_key
        user = self.post("users", username="user", email=USER, password=secrets.token_hex())
        self.key = self.post(f"users/{user['id']}/api_key")
        self.history = self.post("histories", name="test")["id"]

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, **content):
        return self.call("POST", path, json=content).json()

    def call(self, method, path, **options):
        options["headers"] = {"x-api-key": self.key}
        reply = requests.request(method, f"http://{ADDRESS}/api/{path}", **options)
        assert reply.ok, reply.text
        return reply

    def upload(self, path):
        """Upload a file, and leave it to Galaxy to recognise its type."""
        form = {"tool_id": "upload1", "history_id": self.history}
        form["inputs"] = json.dumps({"file_type": "auto", "files_0|NAME": path.name})
        files = {"files_0|file_data": (path.name, path.read_bytes())}
        (made,) = self.call("POST", "tools", data=form, files=files).json()["outputs"]
        return {"src": "hda", "id": made["id"]}

    def finished_jobs(self):
        """Wait for the history's jobs, which must all succeed."""

        def settled():
            jobs = self.get(f"jobs?history_id={self.history}").json()
            for job in jobs:
                assert job["state"] != "error", self.job(job)["stderr"]
            return all(job["state"] == "ok" for job in jobs) and jobs

        return [self.job(job) for job in wait_for(settled, "the jobs", pause=5)]

    def job(self, job):
        return self.get(f"jobs/{job['id']}?full=true").json()

    def download(self, dataset, path):
        path.write_bytes(self.get(f"datasets/{dataset['id']}/display?raw=true").content)
        return str(path)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Follow the administrator's steps, in a folder that stands for /srv/galaxy."""
    start_loopback()
    home = tmp_path_factory.mktemp("galaxy")
    run(replaced("".join(printed("galaxy.md", "sh")), {"/srv/galaxy": home}), home)
    return home


@pytest.fixture(scope="module")
def galaxy(home):
    (manual,) = printed("galaxy.md", "yaml")
    settings = yaml.safe_load(replaced(manual, {"/srv/galaxy": home}))
    key = secrets.token_hex()
    settings["galaxy"] |= OFFLINE | {
        "single_user": USER,
        "bootstrap_admin_api_key": key,
        "data_dir": str(home / "data"),
        # Unless this is set, Galaxy reads its sample file as well.
        "tool_data_table_config_path": str(home / "tool_data_table_conf.xml"),
        "tool_data_path": str(home / "tool-data"),
        "expose_potentially_sensitive_job_metrics": True,
    }
    (home / "galaxy.yml").write_text(yaml.safe_dump(settings))
    (home / "tool_sheds_conf.xml").write_text("<tool_sheds/>")
    (home / "tool_conf.xml").write_text(
        '<toolbox><tool file="data_source/upload.xml"/></toolbox>'
    )
    programs = Path(os.environ["GALAXY_ENV"], "bin")
    # Of Galaxy's own tables of data, one is fetched from another host.
    (sample,) = programs.parent.glob("lib/*/*/galaxy/config/sample/tool_data_table_conf.*")
    tables = ElementTree.parse(sample)
    for table in tables.findall("table/file[@url]/.."):
        tables.getroot().remove(table)
    tables.write(home / "tool_data_table_conf.xml")
    # As in Galaxy's own environment, which has nothing of the plugin's.
    environment = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "VIRTUAL_ENV": str(programs.parent),
        "HOME": str(home),
    }
    command = [programs / "galaxy-web", "-c", home / "galaxy.yml", "-b", ADDRESS]
    with server(command, home / "galaxy.log", cwd=home, env=environment) as process:

        def listening():
            log = (home / "galaxy.log").read_text()
            assert process.poll() is None, log[-3000:]
            assert OTHER_HOST not in log
            return "Uvicorn running" in log

        wait_for(listening, "Galaxy")
        yield Galaxy(key)
    assert OTHER_HOST not in (home / "galaxy.log").read_text()


@pytest.fixture(scope="module")
def study(example, home):
    """The tutorial's files, with a small reference and four samples of unknown site."""
    samples = Metadata.load(str(data("moving-pictures/metadata.tsv"))).to_dataframe()
    samples.loc[samples.index[::9], "body-site"] = None
    Metadata(samples).save(str(home / "metadata.tsv"))
    return {
        "table": data("moving-pictures/table.qza"),
        "rep-seqs": data("moving-pictures/rep-seqs.qza"),
        "metadata": home / "metadata.tsv",
        "reference-reads": Path(example.reference_reads.save(str(home / "reads"))),
        "reference-taxonomy": Path(example.reference_taxonomy.save(str(home / "taxa"))),
    }


@pytest.fixture(scope="module")
def outputs(galaxy, study):
    inputs = {name: galaxy.upload(path) for name, path in study.items()}
    galaxy.finished_jobs()
    files = {"archive_file": (WORKFLOW.name, WORKFLOW.read_bytes())}
    workflow = galaxy.call("POST", "workflows", files=files).json()
    invoked = galaxy.post(
        f"workflows/{workflow['id']}/invocations",
        history_id=galaxy.history,
        inputs=inputs,
        inputs_by="name",
    )

    def scheduled():
        invocation = galaxy.get(f"invocations/{invoked['id']}").json()
        assert invocation["state"] != "failed", invocation["messages"]
        return invocation["state"] in ("scheduled", "completed") and invocation

    outputs = wait_for(scheduled, "the workflow")["outputs"]
    galaxy.finished_jobs()
    return outputs


def test_the_server_lists_every_action_but_the_hidden(galaxy, plugin):
    listed = {tool["id"] for tool in galaxy.get("tools?in_panel=false").json()}
    assert {name for name in listed if "otukernel" in name} == {
        f"qiime2__otukernel__{name}" for name in plugin.actions if name[0] != "_"
    }
    assert {"qiime2__tools__import", "qiime2__tools__export"} <= listed


def test_every_field_has_help(home):
    fields = [
        (path.name, field)
        for path in home.glob("otukernel/qiime2__otukernel__*.xml")
        for field in ElementTree.parse(path).iterfind("inputs//param")
        if field.get("type") != "hidden"
    ]
    assert len(fields) > 200
    for name, field in fields:
        assert re.sub(r"^\[.*?\]", "", field.get("help", "")).strip(), (name, field.attrib)


def test_the_workflow_has_the_tutorials_actions():
    commands = "".join(printed("tutorial.md", "sh"))
    steps = yaml.safe_load(WORKFLOW.read_text())["steps"]
    assert set(steps) == set(re.findall(r"qiime otukernel (\S+)", commands))


def test_the_workflow_gives_what_python_does(galaxy, outputs, study, otukernel, tmp_path):
    found = Artifact.load(galaxy.download(outputs["test"], tmp_path / "test.qza"))
    with pytest.warns(UserWarning, match=LEFT_OUT):
        (expected,) = otukernel.compare_communities(
            *(Artifact.load(str(study[name])) for name in ("table", "rep-seqs")),
            Metadata.load(str(study["metadata"])),
            *("body-site", "subject"),
            independent_samples=True,
        )
    pd.testing.assert_frame_equal(found.view(pd.DataFrame), expected.view(pd.DataFrame))


@pytest.mark.parametrize(
    "name", ["report", "test report", "scan report", "accuracy report"]
)
def test_reports_open_with_what_was_left_out(galaxy, outputs, name, tmp_path):
    report = Visualization.load(galaxy.download(outputs[name], tmp_path / "report.qzv"))
    page = (report_folder(report, tmp_path / "page") / "index.html").read_text()
    assert LEFT_OUT in page.split("<h2")[0]
    (viewer,) = galaxy.get(f"datasets/{outputs[name]['id']}").json()["display_apps"]
    assert (viewer["label"], viewer["links"][0]["text"]) == ("view at", "qiime2view")


@pytest.mark.usefixtures("outputs")
def test_logs_have_the_notes_and_no_progress_bars(galaxy):
    logs = {
        job["tool_id"].removeprefix("qiime2__otukernel__"): job["tool_stderr"]
        for job in galaxy.finished_jobs()
    }
    assert {name: log.count(LEFT_OUT) for name, log in logs.items() if LEFT_OUT in log} == {
        **{"core_analysis": 1, "compare_communities": 1, "mmd_scan": 1},
        **{"cross_validate_traits": 1, "fit_trait_model": 1},
    }
    assert not [log for log in logs.values() if "%|" in log]


def test_a_job_is_given_the_manuals_two_cores(galaxy, outputs):
    metrics = galaxy.get(f"datasets/{outputs['test']['id']}/metrics").json()
    assert [it["value"] for it in metrics if it["name"] == "galaxy_slots"] == ["2"]


def test_an_exported_test_is_its_table(galaxy, outputs):
    inputs = {
        "input": outputs["test"],
        "type_peek": "KernelTestResult",
        "fmt_peek": "KernelTestResultDirectoryFormat",
    }
    (main,) = galaxy.post(
        "tools", tool_id="qiime2__tools__export", history_id=galaxy.history, inputs=inputs
    )["outputs"]
    galaxy.finished_jobs()
    text = galaxy.get(f"datasets/{main['id']}/display?raw=true").text
    assert pd.read_csv(io.StringIO(text), sep="\t")["p-value"][0] == 0.001
