"""Every import and export."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from qiime2 import Artifact
from qiime2.sdk import parse_format

from benchmarks.everywhere.cases import Case
from benchmarks.everywhere.runs import case_row, make_files, measured_row
from q2_otukernel.core.sequences.encoding import Sequences

# The artifact that is exported, the format, and the format that reads the file back.
_ROUND_TRIPS = [
    ("sequences", "DNAFASTAFormat", "LenientFASTAFormat"),
    ("alignment", "MothurAlignmentFormat", "LenientFASTAFormat"),
    ("reference_taxonomy", "TSVTaxonomyFormat", "LenientTaxonomyFormat"),
    *(
        (name, f"Mothur{kind}Format", f"Mothur{kind}Format")
        for name, kind in (
            ("table", "Shared"),
            ("table", "CountTable"),
            ("table", "CompressedCountTable"),
            ("assignments", "List"),
            ("neighbors", "ColumnDistance"),
            ("few_neighbors", "PhylipDistance"),
        )
    ),
]
# For a format with several cutoffs: its type, and the action and input that pick one.
SELECTIONS = {
    "MothurSharedFormat": ("OTUTables", "select_otu_table", "tables"),
    "MothurListFormat": ("FeatureData[OTUAssignment]", "select_otus", "assignments"),
}


def format_rows(folder: Path) -> Iterator[list[str]]:
    path = folder / "exchanged"
    for name, written, read in _ROUND_TRIPS:
        make_files([name], folder)
        artifact = Artifact.load(str(folder / f"{name}.qza"))
        path.unlink(missing_ok=True)
        command = ["tools", "export", "--input-path", f"{name}.qza", "--output-path", path]
        command += ["--output-format", written]
        view = partial(artifact.view, parse_format(written))
        yield measured_row(f"export {written}", folder, command, view)
        yield _import_row(folder, str(artifact.type), read, path)
        if written in SELECTIONS:
            yield _selection_row(folder, written, path)
    otus = Artifact.load(str(folder / "assignments.qza")).view(pd.Series)
    for read, lines in _peer_files(otus).items():
        path.write_text("".join(f"{line}\n" for line in lines))
        yield _import_row(folder, "FeatureData[OTUAssignment]", read, path)
    path.write_text(_lineage_fasta(folder))
    for kind in ("FeatureData[Sequence]", "FeatureData[Taxonomy]"):
        yield _import_row(folder, kind, "LineageFASTAFormat", path)


def _selection_row(folder: Path, format_: str, path: Path) -> list[str]:
    kind, action, name = SELECTIONS[format_]
    Artifact.import_data(kind, str(path), format_).save(str(folder / "cutoffs"))
    with path.open() as lines:
        _, label = next(lines), next(lines).partition("\t")[0]
    return case_row(Case(action, {"label": label}, {name: "cutoffs"}), folder)


def _lineage_fasta(folder: Path) -> str:
    reads = Artifact.load(str(folder / "reference_reads.qza")).view(Sequences)
    lineages = Artifact.load(str(folder / "reference_taxonomy.qza")).view(pd.Series)
    records = zip(reads.ids, reads.texts(), strict=True)
    return "".join(f">{id_} {lineages[id_]}\n{text.decode()}\n" for id_, text in records)


def _import_row(folder: Path, kind: str, format_: str, path: Path) -> list[str]:
    command = ["tools", "import", "--type", kind, "--input-format", format_]
    command += ["--input-path", path, "--output-path", "imported.qza"]
    call = partial(Artifact.import_data, kind, str(path), format_)
    return measured_row(f"import {format_} as {kind}", folder, command, call)


def _peer_files(otus: pd.Series) -> dict[str, list[str]]:
    members = otus.index.to_series().groupby(otus).agg(list)
    return {
        "UCClustersFormat": [
            "\t".join(["S" if id_ == otu else "H", *"*******", id_, otu])
            for id_, otu in otus.items()
        ],
        "SwarmClustersFormat": [" ".join(f"{id_}_1" for id_ in ids) for ids in members],
        "SumaclustClustersFormat": ["\t".join([otu, *ids]) for otu, ids in members.items()],
    }
