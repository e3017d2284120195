"""Time one case through the command line and the Artifact API, each once."""

import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qiime2 import Artifact, Metadata

from benchmarks.everywhere.cases import MAKERS, Case
from benchmarks.harness import THREADS, measure_command

QIIME = Path(sys.executable).with_name("qiime")
PATIENCE = 120
HEADER = ["Case", "Command (s)", "API (s)", "Cores", "Peak (MB)", "Ctrl-C (s)"]
_STOPS = {1: "refused", 124: f"over {PATIENCE}"}


def case_row(case: Case, folder: Path) -> list[str]:
    """Time a case, and keep those of its outputs that later cases will want."""
    kept = {
        output: file
        for file, (maker, output) in MAKERS.items()
        if maker == case and not (folder / f"{file}.qza").exists()
    }
    call = _call_of(case, folder)
    command = command_of(case, kept, THREADS)
    return measured_row(str(case), folder, command, call)


def measured_row(
    name: str, folder: Path, command: list[Any], call: Callable[[], Any]
) -> list[str]:
    """Run a command and then, if it ended well, the equal call."""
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
        return [name, _STOPS[done.exit_code], "", "", "", ""]
    worked = time.process_time()
    moments = _responsive_moments(call)
    worked, seconds = time.process_time() - worked, moments[-1] - moments[0]
    times = f"{done.seconds:.1f}", f"{seconds:.2f}", f"{worked / seconds:.1f}"
    return [name, *times, f"{done.peak_mb:,.0f}", f"{np.diff(moments).max():.1f}"]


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


def make_files(files: Iterable[str], folder: Path) -> None:
    """Make those of the files that are missing, and whatever they are made from."""
    for file in files:
        if not (folder / f"{file}.qza").exists():
            maker, output = MAKERS[file]
            getattr(_call_of(maker, folder)(), output).save(str(folder / file))


def _call_of(case: Case, folder: Path) -> Callable[[], Any]:
    make_files(case.inputs.values(), folder)
    arguments = _parameters(case, THREADS)
    for name, file in case.inputs.items():
        arguments[name] = Artifact.load(str(folder / f"{file}.qza"))
    if "column" in case.parameters:
        arguments["metadata"] = Metadata.load(str(folder / "metadata.tsv"))
    return partial(case.registered, **arguments)


def command_of(case: Case, kept: dict[str, str], threads: int = 1) -> list[Any]:
    """``kept`` names the files that outputs go to."""
    # 2022.11 spells a hidden action's underscore as a dash, which is not an option's.
    command: list[Any] = ["otukernel", "--", case.action.replace("_", "-")]
    for name, file in case.inputs.items():
        command += [_flag("i", name), f"{file}.qza"]
    if "column" in case.parameters:
        command += ["--m-metadata-file", "metadata.tsv"]
    for name, value in _parameters(case, threads).items():
        command += [_flag("p", name), *(value if isinstance(value, list) else [value])]
    for name in case.registered.signature.outputs:
        command += [_flag("o", name), kept.get(name, f"spare_{name}")]
    return command


def _parameters(case: Case, threads: int) -> dict[str, Any]:
    threaded = "threads" in case.registered.signature.parameters
    return case.parameters | ({"threads": threads} if threaded else {})


def _flag(prefix: str, name: str) -> str:
    return f"--{prefix}-{name.replace('_', '-')}"
