"""Run one study through all five areas with the qiime command."""

import argparse
import gzip
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from qiime2 import Metadata

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "q2_otukernel" / "example"
QIIME = Path(sys.executable).with_name("qiime")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--study",
        type=Path,
        default=EXAMPLE,
        help="a folder with rep-seqs.fasta.gz, table.biom and, optionally, metadata.tsv",
    )
    parser.add_argument(
        "--reference",
        type=Path,
        help="a folder with seqs.fasta.gz and taxonomy.tsv.gz (default: the example's)",
    )
    for name in ("group", "trait", "subject"):
        parser.add_argument(f"--{name}-column")
    options = parser.parse_args()
    for path in (options.study / "table.biom", *packed_files(options).values()):
        if not path.is_file():
            parser.error(f"{path} is missing")
    if options.study == EXAMPLE:
        options.subject_column = options.subject_column or "subject"
    return options


def packed_files(options: argparse.Namespace) -> dict[str, Path]:
    folder, prefix = (
        (options.reference, "") if options.reference else (EXAMPLE, "reference-")
    )
    return {
        "sequences.fasta": options.study / "rep-seqs.fasta.gz",
        "reference-reads.fasta": folder / f"{prefix}seqs.fasta.gz",
        "reference-taxonomy.tsv": folder / f"{prefix}taxonomy.tsv.gz",
    }


def sequence_steps(table: Path) -> Iterator[str]:
    for name, kind, source in (
        ("table", "FeatureTable[Frequency]", shlex.quote(str(table))),
        ("sequences", "FeatureData[Sequence]", "sequences.fasta"),
        ("reference-reads", "FeatureData[Sequence]", "reference-reads.fasta"),
        ("reference-taxonomy", "FeatureData[Taxonomy]", "reference-taxonomy.tsv"),
    ):
        yield f"tools import --type '{kind}' --input-path {source} --output-path {name}.qza"
    yield "otukernel find-neighbors --i-sequences sequences.qza --o-neighbors neighbors.qza"
    yield """otukernel cluster-features-de-novo --i-table table.qza
        --i-sequences sequences.qza
        --o-clustered-table otu-table.qza --o-clustered-sequences otu-sequences.qza
        --o-assignments otu-assignments.qza --o-stats otu-stats.qza"""
    yield """otukernel summarize-clustering --i-assignments otu-assignments.qza
        --i-stats otu-stats.qza --i-table table.qza --o-visualization otus.qzv"""
    yield """otukernel fit-classifier --i-reference-reads reference-reads.qza
        --i-reference-taxonomy reference-taxonomy.qza --o-classifier classifier.qza"""
    yield """otukernel classify --i-reads otu-sequences.qza --i-classifier classifier.qza
        --o-classification taxonomy.qza"""
    yield """otukernel beta-clade-kernel --i-table table.qza --i-sequences sequences.qza
        --p-drop-shallow --o-distance-matrix distances.qza"""


def metadata_steps(path: Path, options: argparse.Namespace) -> Iterator[str]:
    frame = Metadata.load(str(path)).to_dataframe()
    metadata = f"--m-metadata-file {shlex.quote(str(path))}"
    if options.subject_column:
        metadata += f" --p-subject-column {shlex.quote(options.subject_column)}"
    if group := options.group_column or first_grouping(frame):
        yield f"""otukernel compare-communities --i-table table.qza
            --i-sequences sequences.qza {metadata}
            --p-column {shlex.quote(group)} --o-result test.qza"""
        yield "otukernel summarize-mmd --i-result test.qza --o-visualization test.qzv"
    if trait := options.trait_column or first_measurement(frame):
        yield f"""otukernel fit-trait-model --i-table table.qza --i-sequences sequences.qza
            {metadata} --p-column {shlex.quote(trait)} --o-model trait-model.qza"""
        yield """otukernel predict-traits --i-model trait-model.qza --i-table table.qza
            --i-sequences sequences.qza --o-predictions predictions.qza"""
        yield """otukernel summarize-trait-model --i-model trait-model.qza
            --o-visualization trait-model.qzv"""


def first_grouping(frame: pd.DataFrame) -> str | None:
    sizes = {name: frame[name].value_counts() for name in frame.select_dtypes(object)}
    return next((n for n, s in sizes.items() if 2 <= len(s) <= 10 and s.min() > 1), None)


def first_measurement(frame: pd.DataFrame) -> str | None:
    return next((n for n in frame.select_dtypes(float) if frame[n].nunique() > 4), None)


def main() -> None:
    options = read_options()
    study = options.study.resolve()
    results = ROOT / "demo-results" / study.name
    results.mkdir(parents=True, exist_ok=True)
    for name, path in packed_files(options).items():
        (results / name).write_bytes(gzip.decompress(path.read_bytes()))
    steps = ["dev refresh-cache", *sequence_steps(study / "table.biom")]
    if (study / "metadata.tsv").is_file():
        steps += metadata_steps(study / "metadata.tsv", options)
    for step in steps:
        arguments = shlex.split(step)
        print("\n$ qiime", shlex.join(arguments), flush=True)
        if subprocess.run([QIIME, *arguments], cwd=results).returncode:
            sys.exit("The demo stopped at the command above.")
    for name in packed_files(options):
        (results / name).unlink()
    for report in results.glob("*.qzv"):
        print(f"\nReport: {QIIME} tools view {report}", end="")
    print(f"\n\nThe results are in {results}")
    if study == EXAMPLE.resolve():
        print("The example's sequences are real; its counts and traits are simulated.")
    elif not options.reference:
        print(
            "The taxonomy knows only the example's 70 genera: set REFERENCE for real use."
        )


if __name__ == "__main__":
    main()
