"""Real servers, in a network namespace that has only loopback."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.support import ROOT

BIN = Path(sys.executable).parent


def start_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Run this through make, which cuts the servers off from any network.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def printed(page, language):
    """Return the blocks of code that a page of the manual prints."""
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(f"```{language}\n(.*?) *```", text, re.S)
    return [textwrap.dedent(block) for block in blocks]


def replaced(text, changes):
    """Put in what the manual leaves to its reader."""
    for theirs, ours in changes.items():
        assert theirs in text
        text = text.replace(theirs, str(ours))
    return text


def shell(script, folder):
    """Start a script as a user would, in the plugin's environment."""
    return subprocess.Popen(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(script, folder):
    process = shell(script, folder)
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output


@contextlib.contextmanager
def server(command, log, **options):
    """Run a server, and afterwards stop it with all that it started."""
    with log.open("w") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, what, seconds=1800, pause=1):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return outcome
