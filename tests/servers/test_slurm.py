"""The manual's configuration and commands on a real Slurm of one node. make test-slurm"""

import contextlib
import os
import secrets
import socket
import subprocess

import pandas as pd
import pytest
import qiime2
from qiime2.sdk.parallel_config import ParallelConfig, load_config_from_file

from tests.servers.support import (
    BIN,
    printed,
    replaced,
    run,
    server,
    shell,
    start_loopback,
    wait_for,
)
from tests.support import data

# The node claims the cores and memory of one of the manual's jobs.
SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={home}/jobs.txt
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=20000
PartitionName=general Nodes={host} State=UP
"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Start Slurm, and save the manual's slurm.toml in a folder to work in."""
    start_loopback()
    # Slurm resolves no name on a machine whose only address is 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    home = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(SLURM_CONF.format(home=home, host=host))
    (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (home / "munge.key").touch(0o600)
    (home / "munge.key").write_bytes(secrets.token_bytes(64))
    (manual,) = printed("clusters.md", "toml")
    ours = {
        "10.0.0.1": "127.0.0.1",
        "~/miniforge3/bin/activate q2-otukernel": BIN / "activate",
    }
    (home / "slurm.toml").write_text(replaced(manual, ours))
    munge = [
        *("munged", "--foreground", "--force", f"--key-file={home}/munge.key"),
        *(f"--socket={home}/munge.socket", f"--pid-file={home}/munge.pid"),
        f"--seed-file={home}/munge.seed",
    ]
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as servers:
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("PATH", f"{BIN}{os.pathsep}/usr/sbin", prepend=os.pathsep)
        patch.setenv("XDG_CONFIG_HOME", str(home))
        patch.chdir(home)
        servers.enter_context(server(munge, home / "munged.log"))
        wait_for((home / "munge.socket").exists, "munge", 30)
        for name in "slurmctld", "slurmd":
            servers.enter_context(server([name, "-D"], home / f"{name}.log"))
        wait_for(lambda: output_of("sinfo", "-h", "-o", "%T") == "idle", "Slurm", 60)
        yield home


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours.view(pd.DataFrame), theirs.view(pd.DataFrame))


def test_every_partitioned_pipeline_gives_the_unsplit_result(otukernel, example, home):
    reference = example.reference_reads, example.reference_taxonomy
    samples = example.metadata.to_dataframe()
    samples.loc[samples.index[0], "trait"] = None
    study = example.table, example.sequences, qiime2.Metadata(samples), "trait"
    calls = [
        (otukernel.find_neighbors_partitioned, [example.sequences]),
        (
            otukernel.classify_partitioned,
            [example.sequences, *otukernel.fit_classifier(*reference, "rdp")],
        ),
        (otukernel.cross_validate_classifiers, [*reference, ["rdp"]]),
        (otukernel.cross_validate_traits, study),
    ]
    with (
        qiime2.Cache(home / "python-cache"),
        ParallelConfig(*load_config_from_file(home / "slurm.toml")),
        pytest.warns(UserWarning, match="1 of 60 samples"),
    ):
        split = [
            action.parallel(*inputs, num_partitions=3)._result()[0]
            for action, inputs in calls
        ]
    with pytest.warns(UserWarning, match="1 of 60 samples"):
        whole = [action(*inputs)[0] for action, inputs in calls]
    for pair in zip(split, whole, strict=True):
        assert_same(*pair)
    wait_for(lambda: not output_of("squeue", "-h"), "the jobs to be cancelled", 120)
    assert "Name=parsl" in (home / "jobs.txt").read_text()


def test_the_manuals_commands_resume_after_a_job_is_cancelled(otukernel, home):
    if "--parallel-config" not in run("qiime otukernel classify-partitioned --help", home):
        pytest.skip("needs a QIIME_ENV with q2cli 2024.10 or later")
    sequences = qiime2.Artifact.load(str(data("moving-pictures/rep-seqs.qza")))
    sequences.save(str(home / "sequences.qza"))
    create, search = (
        replaced(block, {"/scratch/me": home}) for block in printed("clusters.md", "sh")[:2]
    )
    run(create, home)

    def parts():
        """Return the ids of the finished partitions."""
        pool = home / "cache" / "pools" / "neighbors"
        return {
            entry.name
            for entry in pool.glob("*")
            if "OTUNeighborsPart" in (entry / "metadata.yaml").read_text()
        }

    first = shell(search, home)
    wait_for(lambda: parts() or first.poll() is not None, "a partition")
    subprocess.run(["scancel", "--signal=KILL", "--full", "--user=root"], check=True)
    output, _ = first.communicate()
    finished = parts()
    assert first.returncode != 0
    assert 0 < len(finished) < 16, output

    run(search, home)
    assert len(parts()) == 16
    assert finished < parts()
    assert_same(
        qiime2.Artifact.load(str(home / "neighbors.qza")),
        otukernel.find_neighbors(sequences).neighbors,
    )
