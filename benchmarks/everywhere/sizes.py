"""The tables of times, one for each size or shape of study."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from benchmarks.everywhere import cases, studies
from benchmarks.everywhere.cases import Case
from benchmarks.everywhere.formats import format_rows
from benchmarks.everywhere.runs import HEADER, QIIME, case_row, command_of, make_files
from benchmarks.harness import DATA, measure_command, print_table

TITLES = {
    "small": "A small study",
    "large": "A large study",
    "tenfold": "Ten times the large study",
}


@cache
def _folder(size: str) -> Path:
    if size == "small":
        return studies.save(size, partial(studies.real, "moving-pictures"))
    folder = studies.save(size, getattr(studies, size), "rdp9")
    if size == "tenfold":
        studies.save_reference(folder, "greengenes")
    return folder


def _rows(size: str, chosen: Sequence[Case]) -> Iterator[list[str]]:
    folder = _folder(size)
    if size == "tenfold":
        # Ten times the reads meet the same classifiers, while training takes Greengenes.
        read = {case.inputs.get("classifier", "classifier") for case in chosen}
        make_files(read, _folder("large"))
        for file in read:
            shutil.copy(_folder("large") / f"{file}.qza", folder)
    return (case_row(case, folder) for case in chosen)


def actions(size: str) -> None:
    print_table(TITLES[size], HEADER, _rows(size, [cases.EMPTY, *cases.MAIN]))


def methods(size: str) -> None:
    print_table(f"{TITLES[size]}: other methods", HEADER, _rows(size, cases.METHODS))


def files(size: str) -> None:
    print_table(f"{TITLES[size]}: files", HEADER, format_rows(_folder(size)))


def first() -> None:
    """Time each command with an empty compile cache, and then three times more."""
    folder = studies.save("first", partial(studies.real, "moving-pictures"))
    shutil.copy(DATA / "moving-pictures" / "metadata.tsv", folder)

    def rows() -> Iterator[list[str]]:
        for number, case in enumerate(cases.FIRST_RUNS):
            make_files(case.inputs.values(), folder)
            variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / f"cache{number}")}
            command = [QIIME, *command_of(case, {})]
            cold, *warm = (
                measure_command(command, cwd=folder, env=variables).seconds
                for _ in range(4)
            )
            yield [str(case), f"{cold:.1f}", f"{sorted(warm)[1]:.1f}"]

    print_table("The first run", ["Case", "First run (s)", "Later runs (s)"], rows())


def shapes() -> None:
    for title, name, build, chosen in (
        ("Full-length reads", "long", partial(studies.real, "soils"), cases.LONG_READS),
        ("Large cutoffs", "wide", partial(studies.real, "mouse-reads"), cases.WIDE),
        ("Many samples with few features", "tall", studies.many_samples, cases.TALL),
    ):
        folder = studies.save(name, build, "rdp9")
        print_table(title, HEADER, (case_row(case, folder) for case in chosen))
