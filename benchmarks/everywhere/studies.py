"""Studies of several sizes and shapes, saved as the files that a user would have."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from qiime2 import Artifact
from scipy import sparse

from benchmarks import harness
from q2_otukernel.common import example_data
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.sequences.encoding import Sequences

Study = tuple[Counts, Sequences]


def real(name: str) -> Study:
    return viewed(harness.study(name))


def viewed(artifacts: dict[str, Artifact]) -> Study:
    table = artifacts["table"].view(Counts)
    sequences = artifacts["sequences"].view(Sequences)
    rows = pd.Index(sequences.ids).get_indexer(table.feature_ids)
    return table.take_samples(table.sample_totals > 0), sequences.take(rows)


def subset(study: Study, samples: int, features: int) -> Study:
    """Keep the deepest samples, and their most abundant features."""
    table, sequences = study
    table = table.take_samples(np.sort(np.argsort(-table.sample_totals)[:samples]))
    kept = np.sort(np.argsort(-table.feature_totals, kind="stable")[:features])
    return table.take_features(kept), sequences.take(kept)


def large() -> Study:
    return subset(real("mackerel"), 300, 10_000)


def tenfold() -> Study:
    """Ten copies of the large study, each with 3% of its bases drawn anew."""
    table, sequences = large()
    rng = np.random.default_rng(0)
    letters = np.tile(np.frombuffer(sequences.letters, np.uint8), 10)
    changed = rng.random(len(letters)) < 0.03
    letters[changed] = rng.choice(np.frombuffer(b"ACGT", np.uint8), changed.sum())
    offsets = np.concatenate([[0], np.tile(sequences.lengths, 10).cumsum()])
    ids = _copies(table.feature_ids, 10)
    matrix = sparse.block_diag([table.matrix] * 10, "csr")
    copied = Counts(_copies(table.sample_ids, 10), ids, matrix)
    return copied, Sequences(ids, letters.tobytes(), offsets)


def many_samples(copies: int = 10) -> Study:
    """Each of 300 of ravel's samples, resequenced, on 50 features."""
    table, sequences = subset(subset(real("ravel"), 388, 50), 300, 50)
    counts = np.random.default_rng(0).poisson(np.tile(table.matrix.toarray(), (copies, 1)))
    matrix = sparse.csr_matrix(counts, dtype=float)
    return Counts(_copies(table.sample_ids, copies), table.feature_ids, matrix), sequences


def _copies(ids: np.ndarray, count: int) -> np.ndarray:
    return as_ids(f"{copy}.{id_}" for copy in range(count) for id_ in ids)


def save(name: str, build: Callable[[], Study], reference: str | None = None) -> Path:
    """Write a study with a tree, simulated metadata and a reference."""
    table, sequences = build()
    folder = harness.scratch() / name
    folder.mkdir()
    (folder / "tree.nwk").write_text(_tree(sequences))
    _metadata(table).to_csv(folder / "metadata.tsv", sep="\t")
    artifacts = {
        "table": Artifact.import_data("FeatureTable[Frequency]", table),
        "sequences": Artifact.import_data("FeatureData[Sequence]", sequences),
        "phylogeny": Artifact.import_data("Phylogeny[Rooted]", str(folder / "tree.nwk")),
    }
    few = np.arange(0, len(sequences), 20)
    artifacts["few_sequences"] = Artifact.import_data(
        "FeatureData[Sequence]", sequences.take(few)
    )
    artifacts["few_table"] = Artifact.import_data(
        "FeatureTable[Frequency]", table.take_features(few)
    )
    width = int(np.median(sequences.lengths))
    padded = [text[:width].ljust(width, b".") for text in sequences.texts()]
    alignment = Sequences.of(sequences.ids, padded, aligned=True)
    artifacts["alignment"] = Artifact.import_data("FeatureData[AlignedSequence]", alignment)
    save_reference(folder, reference)
    for file, artifact in artifacts.items():
        artifact.save(str(folder / file))
    return folder


def save_reference(folder: Path, name: str | None) -> None:
    """Write a reference's reads and taxonomy; by default, the example's."""
    if name is None:
        reads, taxonomy = example_data.reference_reads(), example_data.reference_taxonomy()
    else:
        reads = harness.load("FeatureData[Sequence]", f"{name}/seqs.fasta.gz")
        taxonomy = harness.load(
            "FeatureData[Taxonomy]", f"{name}/taxonomy.tsv.gz", "LenientTaxonomyFormat"
        )
    reads.save(str(folder / "reference_reads"))
    taxonomy.save(str(folder / "reference_taxonomy"))


def _tree(sequences: Sequences) -> str:
    """A balanced tree over the sequences in alphabetical order."""
    nodes = [id_ for _, id_ in sorted(zip(sequences.texts(), sequences.ids, strict=True))]
    length = 0.001
    while len(nodes) > 1:
        pairs = (nodes[i : i + 2] for i in range(0, len(nodes), 2))
        nodes = [f"({','.join(f'{node}:{length:g}' for node in pair)})" for pair in pairs]
        length *= 1.4
    return nodes[0] + ";"


def _metadata(table: Counts) -> pd.DataFrame:
    """A trait with a random effect for each feature, and groups cut from it."""
    rng = np.random.default_rng(0)
    samples, features = table.matrix.shape
    signal = table.matrix @ rng.normal(size=features) / table.sample_totals
    trait = signal / (signal.std() or 1) + rng.normal(0, 0.7, samples)
    ranks = trait.argsort().argsort() / samples
    columns = {
        "trait": trait,
        "group": np.where(ranks < 0.5, "low", "high"),
        "site": np.array(list("abcd"))[(4 * ranks).astype(int)],
        "subject": [f"host{i // 2}" for i in range(samples)],
        "visit": [f"visit{i % 2}" for i in range(samples)],
        "cage": [f"cage{i // 4}" for i in range(samples)],
        "arm": [f"arm{i // 4 % 2}" for i in range(samples)],
        "batch": [f"batch{i % 50}" for i in range(samples)],
        "age": rng.integers(20, 70, samples),
    }
    return pd.DataFrame(columns, pd.Index(table.sample_ids, name="sample-id"))
