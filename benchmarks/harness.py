"""Measure our actions and the peers, each in a process of its own."""

import gzip
import multiprocessing
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("OTUKERNEL_DATA", ROOT.parent / "shared" / "data"))
THREADS = 2
PRINTED_TABLES: dict[str, str] = {}

_SCRATCH = "OTUKERNEL_BENCHMARK_SCRATCH"


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    value: Any = None
    exit_code: int = 0
    errors: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_mb:,.0f} MB"


@cache
def _own_scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="otukernel-benchmark-")


def scratch() -> Path:
    """Return a folder that lasts for this run, and that its child processes share."""
    if _SCRATCH not in os.environ:
        os.environ[_SCRATCH] = _own_scratch().name
    return Path(os.environ[_SCRATCH])


def plain(relative: str) -> Path:
    """Return a data file, unpacked into the scratch folder if it is gzipped."""
    path = DATA / relative
    if path.suffix != ".gz":
        return path
    unpacked = scratch() / relative.removesuffix(".gz").replace("/", "_").replace("-", "_")
    if not unpacked.exists():
        unpacked.write_bytes(gzip.decompress(path.read_bytes()))
    return unpacked


def load(semantic_type: str, relative: str, format_: str | None = None) -> Any:
    """Import a data file as an artifact."""
    from qiime2 import Artifact

    return Artifact.import_data(semantic_type, str(plain(relative)), format_)


def study(name: str) -> dict[str, Any]:
    """Return a study's ``table`` and ``sequences``."""
    return {
        "table": load("FeatureTable[Frequency]", f"{name}/table.biom"),
        "sequences": load("FeatureData[Sequence]", f"{name}/rep-seqs.fasta.gz"),
    }


def measure_command(
    command: Sequence[object], tolerated: Sequence[int] = (), **options: Any
) -> Measurement:
    """Run a program once, in the scratch folder; the value is what it printed.

    Any exit code but 0 and those ``tolerated`` is an error.
    """
    with tempfile.NamedTemporaryFile("r") as usage:
        # GNU time forks from a small process, so the peak is the program's own.
        timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", usage.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(
            timed, capture_output=True, text=True, **{"cwd": scratch(), **options}
        )
        seconds = time.perf_counter() - start
        if done.returncode not in (0, *tolerated):
            raise RuntimeError(f"{command} failed:\n{done.stdout}\n{done.stderr}")
        peak = int(usage.read()) / 1024
        return Measurement(seconds, peak, done.stdout, done.returncode, done.stderr)


def measure_call(
    prepare: Callable[..., Callable[[], Any]],
    *arguments: Any,
    repeats: int = 3,
    warm: bool = True,
    summarize: Callable[[Any], Any] | None = None,
) -> Measurement:
    """Time the function that ``prepare(*arguments)`` returns, in a fresh process.

    The time is the median of ``repeats`` calls, after one that is not timed if
    ``warm``. The value is ``summarize`` of the last result. The peak is the whole
    process's, with the framework and the inputs.
    """
    scratch()
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, prepare, arguments, repeats, warm, summarize).result()


def _measure(
    prepare: Callable[..., Callable[[], Any]],
    arguments: tuple[Any, ...],
    repeats: int,
    warm: bool,
    summarize: Callable[[Any], Any] | None,
) -> Measurement:
    call = prepare(*arguments)
    if warm:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Measurement(sorted(times)[repeats // 2], peak, summarize and summarize(result))


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    table = f"| {' | '.join(header)} |\n|{'---|' * len(header)}\n"
    print(f"\n### {title}\n\n{table}", end="", flush=True)
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        line = f"| {' | '.join(cells)} |\n"
        print(line, end="", flush=True)
        table += line
    PRINTED_TABLES[title] = table


def ratio(peer: Measurement, ours: Measurement) -> str:
    return f"{peer.seconds / ours.seconds:,.1f}x"
