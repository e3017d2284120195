"""Small graphs and studies for the clustering tests."""

import gzip
import subprocess

import biom
import numpy as np
import pandas as pd
from qiime2 import Artifact
from qiime2.sdk import PluginManager

from q2_otukernel.common.example_data import import_file
from q2_otukernel.core.clustering.graph import Pairs
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.neighbors.graph import Neighbors
from tests.support import data, mutated, peer, random_dna, table_artifact

ASSIGNMENT = "FeatureData[OTUAssignment]"

# The close pairs of the OptiClust paper's worked example.
PAPER_PAIRS = list(zip("AAHBBDCEEFKLLOM", "HJJDIIGFQQPOPPN", strict=True))


def scattered(rng, count, side=0.12):
    """Return the distances between random points of a square."""
    points = rng.uniform(0, side, (count, 2))
    return np.linalg.norm(points[:, None] - points, axis=2)


def pairs_within(distances, radius):
    first, second = np.nonzero(np.triu(distances <= radius, 1))
    ids = as_ids(f"f{i:04}" for i in range(len(distances)))
    return Pairs.of_all(Neighbors.of_pairs(ids, first, second, distances[first, second]))


def linked_pairs(graph):
    """List a graph's pairs of features in order; each must be there both ways."""
    entries, bits = np.nonzero(
        np.unpackbits(graph.masks.view(np.uint8), bitorder="little").reshape(-1, 64)
    )
    rows = np.repeat(np.arange(graph.size), np.diff(graph.offsets))[entries]
    assert np.array_equal(np.bincount(rows, minlength=graph.size), graph.degrees)
    first, second = graph.features[rows], graph.features[64 * graph.words[entries] + bits]
    keys = np.sort(first * graph.size + second)
    assert np.array_equal(keys, np.sort(second * graph.size + first))
    first, second = np.divmod(keys, graph.size)
    return list(
        zip(first[first < second].tolist(), second[first < second].tolist(), strict=True)
    )


def close_set(distances, cutoff=0.03):
    return set(map(tuple, np.argwhere(np.triu(distances <= cutoff, 1)).tolist()))


def groups_of(labels):
    """Return the OTUs of an array, a Series or an artifact, as sets of members."""
    series = labels.view(pd.Series) if isinstance(labels, Artifact) else pd.Series(labels)
    return {frozenset(members) for members in series.groupby(series).groups.values()}


def families(rng, count=6, size=10, length=200):
    """Make {id: text} for related families whose members straddle a cutoff of 0.03."""
    root = random_dna(rng, length)
    parents = [mutated(rng, root, 20) for _ in range(count)]
    return {
        f"f{i}_{j}": mutated(rng, parent, rng.integers(7))
        for i, parent in enumerate(parents)
        for j in range(size)
    }


def table_for(ids, counts=None):
    """Make a table of one sample with these counts, or of three with random ones."""
    ids = list(ids)
    rows = [counts] if counts else np.random.default_rng(1).integers(1, 50, (3, len(ids)))
    return table_artifact(pd.DataFrame(rows, [f"S{i}" for i in range(len(rows))], ids))


def frame_of(table):
    return table.view(biom.Table).to_dataframe(dense=True).T.sort_index().sort_index(axis=1)


def final(stats):
    return stats.view(pd.DataFrame).iloc[-1]


def listed(neighbors):
    frame = neighbors.view(pd.DataFrame)
    return dict(
        zip(zip(frame["id1"], frame["id2"], strict=True), frame["distance"], strict=True)
    )


def imported_pairs(rows):
    frame = pd.DataFrame(rows, columns=["id1", "id2", "distance"])
    return Artifact.import_data("OTUNeighbors", frame)


def exported(artifact, format_name):
    return artifact.view(PluginManager().formats[format_name].format).path.read_text()


def sop(name, semantic_type, view_type=None):
    """Import one of mothur's own files."""
    return import_file(semantic_type, data(f"mothur-sop/final.{name}"), view_type)


def sop_text(name):
    raw = data(f"mothur-sop/final.{name}").read_bytes()
    return (gzip.decompress(raw) if name.endswith(".gz") else raw).decode()


def run_peer(folder, program, *arguments):
    command = [peer(program), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[ERROR]" not in done.stdout
    return done.stdout
