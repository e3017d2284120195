"""Run benchmark suites and print their tables as Markdown.

Each topic module has ``SUITES``, which maps a name to a function. With no
argument, the ``speed`` suite of each of the five areas runs.
"""

import argparse
import importlib
import re

from benchmarks.harness import PRINTED_TABLES, ROOT

AREAS = ("clustering", "taxonomy", "kernels", "mmd", "traits")


def write_tables() -> None:
    """Put each printed table under the heading of the same title in the docs."""
    while PRINTED_TABLES:
        title, table = PRINTED_TABLES.popitem()
        # Prose may stand between a heading and its table; a new table comes first.
        heading = rf"^### {re.escape(title)}\n"
        with_table = re.compile(rf"({heading}(?:(?![#|]).*\n)*)(?:\|.*\n)+", re.M)
        for page in (ROOT / "docs" / "benchmarks").glob("*.md"):
            text = page.read_text()
            if found := with_table.search(text):
                page.write_text(text[: found.end(1)] + table + text[found.end() :])
                break
            if found := re.search(heading, text, re.M):
                page.write_text(f"{text[: found.end()]}\n{table}{text[found.end() :]}")
                break
        else:
            print(f"\nNo page in docs/benchmarks has the heading '### {title}'.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        default=[f"{area}.speed" for area in AREAS],
        help="topic.suite, or a topic for all of its suites",
    )
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks too")
    options = parser.parse_args()
    for choice in options.suites:
        topic, _, name = choice.partition(".")
        suites = importlib.import_module(f"benchmarks.{topic}").SUITES
        if name and name not in suites:
            parser.error(f"{topic} has the suites {', '.join(suites)}")
        for suite in [suites[name]] if name else suites.values():
            suite()
            if options.write:
                write_tables()


if __name__ == "__main__":
    main()
