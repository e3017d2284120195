"""Time one case through the command line and the Artifact API, on one thread and two."""

import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qiime2 import Artifact, Metadata

from benchmarks.everywhere.cases import Case
from benchmarks.harness import measure_command

QIIME = Path(sys.executable).with_name("qiime")
PATIENCE = 120
_STOPS = {1: "refused", 124: f"over {PATIENCE}"}


@dataclass(frozen=True)
class Row:
    """Seconds by thread count. ``stopped`` says why the first or all are missing."""

    name: str
    command_line: list[float]
    api: list[float]
    peak_mb: float
    deaf_seconds: float
    stopped: str


def measured_row(
    name: str, folder: Path, ways: Sequence[tuple[list[Any], Callable[[], Any]]]
) -> Row:
    """Run a command and its equal call for each thread count, the most threads first."""
    command_line, api, peak, deaf = [], [], 0.0, 0.0
    stopped = ""
    for command, call in reversed(ways):
        # A killed command leaves the framework's cache locked, so each has its own.
        with tempfile.TemporaryDirectory() as temporary:
            done = measure_command(
                ["timeout", PATIENCE, QIIME, *command],
                cwd=folder,
                env={**os.environ, "TMPDIR": temporary},
                tolerated=list(_STOPS),
            )
        if done.exit_code:
            print(done.errors, file=sys.stderr)
            stopped = _STOPS[done.exit_code]
            break
        moments = _responsive_moments(call)
        api.insert(0, moments[-1] - moments[0])
        deaf = max(deaf, np.diff(moments).max())
        command_line.insert(0, done.seconds)
        peak = max(peak, done.peak_mb)
    return Row(name, command_line, api, peak, deaf, stopped)


def _responsive_moments(call: Callable[[], Any]) -> list[float]:
    """Return a call's start, its end, and the moments between when it took a signal."""
    moments = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: moments.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return [*moments, time.perf_counter()]


def case_row(case: Case, folder: Path, kept: dict[str, str]) -> Row:
    """Time a case; ``kept`` names the files that its outputs go to."""
    arguments = dict(case.parameters)
    for name, file in case.inputs.items():
        arguments[name] = Artifact.load(str(folder / f"{file}.qza"))
    if "column" in case.parameters:
        arguments["metadata"] = Metadata.load(str(folder / "metadata.tsv"))
    command, call = command_of(case, kept), partial(case.registered, **arguments)
    ways = [(command, call)]
    if "threads" in case.registered.signature.parameters:
        ways.append(([*command, "--p-threads", 2], partial(call, threads=2)))
    return measured_row(str(case), folder, ways)


def command_of(case: Case, kept: dict[str, str]) -> list[Any]:
    # 2022.11 spells a hidden action's underscore as a dash, which is not an option's.
    command: list[Any] = ["otukernel", "--", case.action.replace("_", "-")]
    for name, file in case.inputs.items():
        command += [_flag("i", name), f"{file}.qza"]
    if "column" in case.parameters:
        command += ["--m-metadata-file", "metadata.tsv"]
    for name, value in case.parameters.items():
        command += [_flag("p", name), *(value if isinstance(value, list) else [value])]
    for name in case.registered.signature.outputs:
        command += [_flag("o", name), kept.get(name, f"spare_{name}")]
    return command


def _flag(prefix: str, name: str) -> str:
    return f"--{prefix}-{name.replace('_', '-')}"
