"""Builders of small inputs, and the way to the real data."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from q2_otukernel.common.example_data import import_file
from q2_otukernel.core.sequences.encoding import Sequences

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("OTUKERNEL_DATA", ROOT.parent / "shared" / "data"))


def missing(what):
    """Skip a test that lacks its data or its peer; in CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def data(relative):
    """Return the path of a real data file."""
    path = DATA / relative
    if not path.exists():
        missing(f"{relative} in the folder that OTUKERNEL_DATA names")
    return path


def peer(program):
    """Return the path of another tool."""
    return shutil.which(program) or missing(f"{program} on the PATH")


def read_records(path):
    """Read a clean FASTA file, gzipped or not, as {id: text}."""
    raw = path.read_bytes()
    text = (gzip.decompress(raw) if path.suffix == ".gz" else raw).decode()
    records = (record.partition("\n") for record in text[1:].split("\n>"))
    return {header.split()[0]: body.replace("\n", "") for header, _, body in records}


def as_sequences(records, aligned=False):
    """Make the core's sequences from {id: text}, or from a list of texts."""
    if not isinstance(records, dict):
        records = {f"s{i:06}": text for i, text in enumerate(records)}
    return Sequences.of(records, [text.encode() for text in records.values()], aligned)


def import_text(semantic_type, text, view_type=None):
    """Import a file that holds exactly this text, or these bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return import_file(semantic_type, path, view_type)


def sequences_artifact(records, aligned=False):
    kind = "FeatureData[AlignedSequence]" if aligned else "FeatureData[Sequence]"
    return import_text(kind, "".join(f">{id_}\n{text}\n" for id_, text in records.items()))


def table_artifact(frame):
    """Import a DataFrame of samples by features."""
    table = biom.Table(frame.to_numpy().T, list(frame.columns), list(frame.index))
    return Artifact.import_data("FeatureTable[Frequency]", table)


def metadata_of(ids, **columns):
    return Metadata(pd.DataFrame(columns, index=pd.Index(list(ids), name="id")))


def study(name):
    """Return a real study's table and sequences."""
    return (
        import_file("FeatureTable[Frequency]", data(f"{name}/table.biom")),
        import_file("FeatureData[Sequence]", data(f"{name}/rep-seqs.fasta.gz")),
    )


def random_dna(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def mutated(rng, text, edits, indels=True):
    """Make this many random edits, which may overlap."""
    letters = list(text)
    for _ in range(edits):
        position = rng.integers(len(letters))
        kind = rng.integers(4) if indels and len(letters) > 1 else 0
        if kind == 3:
            del letters[position]
        elif kind == 2:
            letters.insert(position, random_dna(rng, 1))
        else:
            letters[position] = rng.choice([b for b in "ACGT" if b != letters[position]])
    return "".join(letters)


def reverse_complement(text):
    return text.translate(str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD"))[::-1]


def half_reversed(records, seed=0):
    turned = np.random.default_rng(seed).permutation(len(records)) % 2
    return {
        id_: reverse_complement(text) if turn else text
        for (id_, text), turn in zip(records.items(), turned, strict=True)
    }


def report_folder(visualization, folder):
    """Export a visualization and return its folder."""
    visualization.export_data(str(folder))
    return folder


def damaged_copies(rng, content, count):
    """Yield copies of some bytes, each cut short or with a span changed."""
    for _ in range(count):
        start = rng.integers(len(content))
        stop = start + rng.integers(1, 4) if rng.random() < 0.8 else len(content)
        noise = rng.choice(list(b"\0\t\n ,;-.#>09Ae\xff"), rng.integers(3)).tolist()
        if (copy := content[:start] + bytes(noise) + content[stop:]) != content:
            yield copy


def notes_of(artifact):
    return artifact.view(artifact.format).notes()
