"""Run benchmark suites and print their tables as Markdown.

Each topic module has ``SUITES``, which maps a name to a function. With no
argument, every topic's ``speed`` suite runs.
"""

import argparse
import importlib

TOPICS = ("clustering", "taxonomy", "kernels", "mmd", "traits")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        default=[f"{topic}.speed" for topic in TOPICS],
        help="topic.suite, or a topic for all of its suites",
    )
    for choice in parser.parse_args().suites:
        topic, _, name = choice.partition(".")
        suites = importlib.import_module(f"benchmarks.{topic}").SUITES
        if name and name not in suites:
            parser.error(f"{topic} has the suites {', '.join(suites)}")
        for suite in [suites[name]] if name else suites.values():
            suite()


if __name__ == "__main__":
    main()
