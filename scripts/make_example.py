"""Rebuild q2_otukernel/example from Debian's microbiomeutil-data package."""

import gzip
import re
from collections import defaultdict
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
import skbio
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

SOURCE = Path("/usr/share/microbiomeutil-data/RESOURCES")
TARGET = Path(__file__).parents[1] / "q2_otukernel" / "example"
V4 = re.compile("GTG[CT]CAGC[AC]GCCGCGGTAA([ACGT]{245,260})ATTAGA[AT]ACCC[CGT].GTAGTCC")
GENERA, PER_GENUS, SUBJECTS, VISITS = 70, 8, 30, 2


def records(name: str) -> dict[str, tuple[str, str]]:
    found = {}
    for record in ("\n" + (SOURCE / name).read_text("latin-1")).split("\n>")[1:]:
        header, _, body = record.partition("\n")
        found[header.split()[0]] = header, body.replace("\n", "").upper()
    return found


def type_strains(rng: np.random.Generator) -> pd.DataFrame:
    """Draw type strains, with a V4 region, whose name agrees with their lineage."""
    genera = defaultdict(list)
    for id_, (header, text) in records("rRNA16S.gold.fasta").items():
        lineage = header.split("\t")[-1]
        ranks = lineage.split("; ")
        agrees = len(ranks) == 6 and header.split()[1] == ranks[-1]
        if "(T)" in header and agrees and (region := V4.search(text)):
            genera[lineage].append((id_, lineage, text, region[1]))
    large = sorted(lineage for lineage in genera if len(genera[lineage]) >= 5)
    chosen = sorted(rng.choice(large, GENERA, replace=False))
    rows = [row for lineage in chosen for row in genera[lineage][:PER_GENUS]]
    return pd.DataFrame(rows, columns=["id", "lineage", "text", "v4"]).set_index("id")


def write_gzip(name: str, text: str) -> None:
    (TARGET / name).write_bytes(gzip.compress(text.encode(), mtime=0))


def write_fasta(name: str, texts: pd.Series) -> None:
    write_gzip(name, "".join(f">{id_}\n{text}\n" for id_, text in texts.items()))


def write_tree(ids: list[str]) -> None:
    aligned = records("rRNA16S.gold.NAST_ALIGNED.fasta")
    rows = [aligned[id_][1].replace(".", "-").encode() for id_ in ids]
    columns = np.array([np.frombuffer(row, np.uint8) for row in rows])
    distances = pdist(columns[:, (columns != ord("-")).mean(axis=0) > 0.9], "hamming")
    tree = skbio.TreeNode.from_linkage_matrix(linkage(distances, "average"), ids)
    for node in tree.traverse(include_self=False):
        node.length = round(node.length, 6)
    tree.write(str(TARGET / "tree.nwk"))


def write_study(features: pd.DataFrame, rng: np.random.Generator) -> None:
    """Simulate counts in which whole genera shift with the group and set the trait."""
    genus = pd.factorize(features.lineage)[0]
    subject = np.repeat(np.arange(SUBJECTS), VISITS)
    treated = subject % 2
    logits = (
        rng.normal(0, 1.2, len(features))
        + rng.normal(0, 0.8, (SUBJECTS, GENERA))[subject][:, genus]
        + np.outer(treated, rng.normal(0, 0.6, GENERA)[genus])
        + rng.normal(0, 0.7, (len(subject), len(features)))
    )
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    counts = np.array([rng.multinomial(rng.integers(2000, 6000), row) for row in shares])
    signal = shares @ rng.normal(size=GENERA)[genus]
    trait = 6 + (signal - signal.mean()) / signal.std() + rng.normal(0, 0.4, len(subject))
    samples = [f"sim{i + 1:02}" for i in range(len(subject))]
    with h5py.File(TARGET / "table.biom", "w") as file:
        table = biom.Table(counts.T, list(features.index), samples)
        table.to_hdf5(file, generated_by="q2-otukernel example: simulated counts")
    metadata = pd.DataFrame(
        {
            "sample-id": samples,
            "group": np.where(treated, "treated", "control"),
            "trait": trait.round(2),
            "subject": [f"host{i + 1:02}" for i in subject],
            "age": rng.integers(20, 70, SUBJECTS)[subject],
        }
    )
    note = "# Every value here is simulated.\n"
    (TARGET / "metadata.tsv").write_text(note + metadata.to_csv(sep="\t", index=False))


def main() -> None:
    rng = np.random.default_rng(0)
    strains = type_strains(rng)
    features = strains.drop_duplicates("v4")
    write_fasta("reference-seqs.fasta.gz", strains.text)
    lineages = strains.lineage.rename("Taxon").rename_axis("Feature ID")
    write_gzip("reference-taxonomy.tsv.gz", lineages.to_csv(sep="\t"))
    write_fasta("rep-seqs.fasta.gz", features.v4)
    write_tree(list(features.index))
    write_study(features, rng)


if __name__ == "__main__":
    main()
