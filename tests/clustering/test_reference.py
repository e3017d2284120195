"""Closed- and open-reference OTUs: short reads against whole genes."""

import re

import numpy as np
import pandas as pd
import pytest

from q2_otukernel.core.neighbors.nearest import nearest_references
from tests.clustering.support import final, frame_of, run_peer, table_for
from tests.clustering.test_merging import artifacts, stools
from tests.support import (
    as_sequences,
    data,
    half_reversed,
    mutated,
    notes_of,
    random_dna,
    read_records,
    sequences_artifact,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(other strand|left out)")


def plain_edits(read, reference):
    """Count the fewest edits that place a read within a reference."""
    letters, steps = np.array(list(reference)), np.arange(len(reference) + 1)
    row = np.zeros(len(steps), int)
    for letter in read:
        row = np.append(row[0] + 1, np.minimum(row[:-1] + (letters != letter), row[1:] + 1))
        row = np.minimum.accumulate(row - steps) + steps
    return row.min()


@pytest.mark.parametrize("cutoff", [0, 0.03, 0.1])
def test_the_nearest_references_are_those_of_a_plain_search(rng, cutoff):
    root = random_dna(rng, 300)
    genes = [mutated(rng, root, rng.integers(12)) for _ in range(10)]
    reads = [mutated(rng, genes[i % 10][60 + i : 160 + i], i % 13) for i in range(30)]
    edits = np.array([[plain_edits(read, gene) for gene in genes] for read in reads])
    distances = edits / np.array([[len(read)] for read in reads])
    best = (distances == distances.min(axis=1, keepdims=True)) & (distances <= cutoff)
    found = nearest_references(as_sequences(reads), as_sequences(genes), cutoff, 0.8)
    expected = [(i, j, distances[i, j]) for i, j in np.argwhere(best)]
    assert sorted(zip(*found, strict=True)) == expected != []


def test_a_reference_must_span_the_core_of_a_read(rng):
    gene = random_dna(rng, 400)
    reads = [mutated(rng, gene[start : start + 100], 0) for start in (89, 90, 210, 211)]
    found = nearest_references(as_sequences(reads), as_sequences([gene[100:300]]), 0, 0.8)
    assert found.reads.tolist() == [1, 2]


@pytest.fixture(scope="module")
def genes():
    return dict(list(read_records(data("pacbio/rep-seqs.fasta.gz")).items())[:300])


def test_v4_reads_join_the_otus_of_their_genes(otukernel, genes):
    reference = sequences_artifact(genes)
    otus = otukernel.cluster_features_de_novo(reference, table_for(genes)).assignments
    reads = half_reversed({f"r{id_}": text[480:730] for id_, text in genes.items()})
    fit = otukernel.cluster_features_fit(
        sequences_artifact(reads), table_for(reads), reference, otus
    )
    found, known = fit.assignments.view(pd.Series), otus.view(pd.Series)
    assert final(fit.stats)["fitted_features"] == len(reads)
    for id_, text in genes.items():
        holders = [other for other in genes if text[480:730] in genes[other]]
        assert found[f"r{id_}"] in set(known[holders])


def test_a_plain_reference_matches_what_vsearch_matches(otukernel, genes, tmp_path):
    reads = half_reversed(
        dict(list(read_records(data("fatigue/rep-seqs.fasta.gz")).items())[:400])
    )
    for name, records in ("reads", reads), ("genes", genes):
        (tmp_path / name).write_text("".join(f">{k}\n{v}\n" for k, v in records.items()))
    options = "--usearch_global reads --db genes --id 0.97 --strand both --threads 1"
    run_peer(tmp_path, "vsearch", *options.split(), "--blast6out", "hits")
    theirs = {line.split()[0] for line in (tmp_path / "hits").read_text().splitlines()}
    inputs = sequences_artifact(reads), table_for(reads), sequences_artifact(genes)
    closed = otukernel.cluster_features_fit(*inputs, mode="closed")
    ours = closed.assignments.view(pd.Series)
    assert len(theirs ^ set(ours.index)) <= 0.02 * len(theirs) > 0
    kept = closed.clustered_sequences.view(pd.Series).map(str).to_dict()
    assert kept == {otu: genes[otu] for otu in ours}

    opened = otukernel.cluster_features_fit(*inputs)
    every = opened.assignments.view(pd.Series)
    assert every[ours.index].equals(ours)
    new = every.drop(ours.index)
    assert set(new) < set(new.index)
    assert (
        frame_of(opened.clustered_table).sum(axis=1).equals(frame_of(inputs[1]).sum(axis=1))
    )


@pytest.mark.filterwarnings("ignore:.*ran past")
@pytest.mark.parametrize(
    ("old", "new", "cut"),
    [
        (slice(100), slice(150), ["50"]),
        (slice(150), slice(100), []),
        (slice(20, 150), slice(130), ["20"]),
    ],
)
def test_a_new_run_fits_the_otus_of_one_that_was_cut_differently(otukernel, old, new, cut):
    def run(window):
        table, sequences = artifacts(stools().T.groupby(lambda text: text[window]).sum().T)
        return sequences, table

    otus = otukernel.cluster_features_de_novo(*run(old)).assignments
    stats = otukernel.cluster_features_fit(*run(new), run(old)[0], otus, "closed").stats
    assert final(stats)["left_out_reads"] < 0.001 * stools().to_numpy().sum()
    assert re.findall(r"without up to (\d+) bases", str(notes_of(stats))) == cut
