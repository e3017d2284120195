"""Every action, method and format, on studies of several sizes and shapes."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.everywhere import studies
from benchmarks.everywhere.cases import MAIN, OTHERS, Case
from benchmarks.everywhere.formats import format_rows
from benchmarks.everywhere.runs import PATIENCE, QIIME, Row, case_row, command_of
from benchmarks.harness import ROOT, measure_command, print_table, scratch

_HEADER = ["Case", "Command line (s)", "API (s)", "Peak (MB)", "Ctrl-C (s)"]


def _rows(
    name: str,
    build: Callable[[], studies.Study],
    reference: str | None,
    cases: Sequence[Case],
) -> Iterator[Row]:
    folder: Path = scratch() / name
    studies.save(folder, build, reference)
    seen = set()
    for case in cases:
        first = {} if case.action in seen else case.registered.signature.outputs
        seen.add(case.action)
        yield case_row(
            case, folder, {n: n for n in first} if case.keeps is None else case.keeps
        )
    if cases is not MAIN:
        yield from format_rows(folder)


def _cells(row: Row) -> list[str]:
    if not row.api:
        return [row.name, f"over {PATIENCE}", "", "", ""]
    times = (" / ".join(f"{s:.2f}" for s in each) for each in (row.command_line, row.api))
    return [row.name, *times, f"{row.peak_mb:,.0f}", f"{row.deaf_seconds:.1f}"]


def first() -> None:
    """Time each command with an empty compile cache, and then again."""
    folder = scratch() / "first"
    studies.save(folder, partial(studies.real, "moving-pictures"), None)

    def rows() -> Iterator[list[str]]:
        for case in [Case("leave_unassigned", files={"reads": "sequences"}), *MAIN]:
            kept = {name: name for name in case.registered.signature.outputs}
            variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / case.action)}
            command = [QIIME, *command_of(case, kept)]
            runs = (measure_command(command, cwd=folder, env=variables) for _ in range(2))
            yield [str(case), *(f"{run.seconds:.2f}" for run in runs)]

    print_table("The first run", ["Case", "First run (s)", "Later runs (s)"], rows())


def small() -> None:
    rows = _rows("small", partial(studies.real, "moving-pictures"), None, MAIN + OTHERS)
    print_table("A small study", _HEADER, map(_cells, rows))


def large() -> None:
    rows = _rows("large", studies.large, "rdp9", MAIN + OTHERS)
    print_table("A large study", _HEADER, map(_cells, rows))


def tenfold() -> None:
    """Growth is against the large study's times, as the docs hold them."""
    page = (ROOT / "docs" / "benchmarks" / "everywhere.md").read_text()
    table = page.partition("### A large study")[2].partition("###")[0]
    before = dict(re.findall(r"^\| (.*?) \| .*? \| (?:\S+ / )?([\d.]+) \|", table, re.M))

    def with_growth(row: Row) -> list[str]:
        if not (row.api and float(before.get(row.name, 0))):
            return [*_cells(row), ""]
        return [*_cells(row), f"{math.log10(row.api[-1] / float(before[row.name])):.1f}"]

    rows = _rows("tenfold", studies.tenfold, "greengenes", MAIN + OTHERS)
    print_table("Ten times the large study", [*_HEADER, "Growth"], map(with_growth, rows))


def shapes() -> None:
    for title, name, build in (
        ("Full-length reads", "long", partial(studies.real, "soils")),
        ("Many samples with few features", "tall", studies.many_samples),
    ):
        print_table(title, _HEADER, map(_cells, _rows(name, build, "rdp9", MAIN)))


SUITES = {
    "first": first,
    "small": small,
    "large": large,
    "tenfold": tenfold,
    "shapes": shapes,
}
