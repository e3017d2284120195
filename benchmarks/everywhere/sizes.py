"""The tables of times, one for each size or shape of study."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.everywhere import cases, studies
from benchmarks.everywhere.cases import Case
from benchmarks.everywhere.formats import format_rows
from benchmarks.everywhere.runs import QIIME, Row, case_row, command_of
from benchmarks.harness import ROOT, measure_command, print_table

_HEADER = ["Case", "Command line (s)", "API (s)", "Peak (MB)", "Ctrl-C (s)"]


def _rows(folder: Path, chosen: Sequence[Case]) -> Iterator[Row]:
    seen = set()
    for case in chosen:
        outputs = {} if case.action in seen else case.registered.signature.outputs
        seen.add(case.action)
        kept = {name: name for name in outputs} if case.keeps is None else case.keeps
        yield case_row(case, folder, kept)


def _every_row(folder: Path) -> Iterator[Row]:
    return chain(_rows(folder, cases.MAIN + cases.OTHERS), format_rows(folder))


def _cells(row: Row) -> list[str]:
    if not row.api:
        return [row.name, row.stopped, "", "", ""]
    times = (
        " / ".join([*filter(None, [row.stopped]), *(f"{s:.2f}" for s in each)])
        for each in (row.command_line, row.api)
    )
    return [row.name, *times, f"{row.peak_mb:,.0f}", f"{row.deaf_seconds:.1f}"]


def first() -> None:
    """Time each command with an empty compile cache, and then again."""
    folder = studies.save("first", partial(studies.real, "moving-pictures"))

    def rows() -> Iterator[list[str]]:
        for number, case in enumerate(cases.FIRST_RUNS):
            kept = {name: name for name in case.registered.signature.outputs}
            variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / f"cache{number}")}
            command = [QIIME, *command_of(case, kept if case.keeps is None else {})]
            runs = (measure_command(command, cwd=folder, env=variables) for _ in range(2))
            yield [str(case), *(f"{run.seconds:.2f}" for run in runs)]

    print_table("The first run", ["Case", "First run (s)", "Later runs (s)"], rows())


def small() -> None:
    folder = studies.save("small", partial(studies.real, "moving-pictures"))
    print_table("A small study", _HEADER, map(_cells, _every_row(folder)))


def large() -> None:
    folder = studies.save("large", studies.large, "rdp9")
    print_table("A large study", _HEADER, map(_cells, _every_row(folder)))


def tenfold() -> None:
    """Growth is against the large study's times, as the docs hold them."""
    page = (ROOT / "docs" / "benchmarks" / "everywhere.md").read_text()
    table = page.partition("### A large study")[2].partition("###")[0]
    before = dict(re.findall(r"^\| (.*?) \| .*? \| (?:.+? / )?([\d.]+) \|", table, re.M))

    def with_growth(row: Row) -> list[str]:
        if not (row.api and float(before.get(row.name, 0))):
            return [*_cells(row), ""]
        return [*_cells(row), f"{math.log10(row.api[-1] / float(before[row.name])):.1f}"]

    folder = studies.save("tenfold", studies.tenfold, "rdp9")
    studies.save_reference(folder, "greengenes")
    rows = map(with_growth, _every_row(folder))
    print_table("Ten times the large study", [*_HEADER, "Growth"], rows)


def shapes() -> None:
    for title, name, build, chosen in (
        ("Full-length reads", "long", partial(studies.real, "soils"), cases.LONG_READS),
        ("Large cutoffs", "wide", partial(studies.real, "mouse-reads"), cases.WIDE),
        ("Many samples with few features", "tall", studies.many_samples, cases.TALL),
    ):
        rows = _rows(studies.save(name, build, "rdp9"), chosen)
        print_table(title, _HEADER, map(_cells, rows))
