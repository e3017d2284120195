"""The k-mer paper's ten folds, and mock communities."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import THREADS, plain, print_table
from benchmarks.taxonomy import ours
from benchmarks.taxonomy.data import (
    V4,
    Labelled,
    artifacts,
    labelled,
    plugin,
    reference,
    taken,
)
from benchmarks.taxonomy.peers import run_peer
from q2_otukernel.common.fasta import read_fasta
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages, parse_lineage
from q2_otukernel.core.taxonomy.methods import CONFIDENCE, METHODS
from q2_otukernel.core.taxonomy.validation import LOWEST

_MOCKS = (12, 13, 16, 18)
_MOCK_PEERS = ("sintax", "mothur")
_PAPER_METHODS = [method for method in METHODS if method != "hybrid"]


def folds() -> None:
    rdp9 = reference("rdp9")
    _print_errors("Ten folds", {"Whole": _errors(rdp9), "V4": _errors(rdp9, **V4)})


def projection() -> None:
    """plsnn beside the paper's other methods: one fold of RDP 9, and all of a phylum's."""
    rdp9 = reference("rdp9")
    phylum = taken(rdp9, [each[1:2] == ("Firmicutes",) for each in rdp9[1].lineages])
    inputs = artifacts(*rdp9)
    run = plugin()["_cross_validate_classifiers_part"]
    # With a task for each fold and method, the first five are the first fold.
    tasks = {"methods": _PAPER_METHODS, "threads": THREADS, "num_partitions": 50}
    parts = [run(*inputs, **tasks, partition=i).part.view(pd.DataFrame) for i in range(5)]
    tallies = pd.concat(parts).query("rank == @LOWEST").groupby("method", sort=False)
    columns = {
        "RDP 9, first fold": tallies[["known", "right"]].sum(),
        "Its Firmicutes, ten folds": _errors(
            phylum, methods=_PAPER_METHODS, components=500
        ),
    }
    _print_errors("PLSNN on whole sequences", columns)


def _errors(whole: Labelled, **parameters: Any) -> pd.DataFrame:
    validate = plugin()["cross_validate_classifiers"]
    scores = validate(*artifacts(*whole), threads=THREADS, **parameters).scores.view(
        pd.DataFrame
    )
    return scores[scores["rank"] == LOWEST].set_index("method")


def _print_errors(title: str, columns: dict[str, pd.DataFrame]) -> None:
    header = [f"{name} ({each['known'].iloc[0]:,} reads)" for name, each in columns.items()]
    errors = pd.concat(
        [1 - each["right"] / each["known"] for each in columns.values()], axis=1
    )
    rows = ([method, *(f"{x:.2%}" for x in row)] for method, *row in errors.itertuples())
    print_table(title, ["Method", *header], rows)


def mocks() -> None:
    """Against tax-credit's V4 reference, with its queries put back."""
    folder = "tax-credit/v4"
    (kept, kept_names) = reference(folder)
    (queries, query_names) = labelled(
        f"{folder}/queries.fasta.gz", f"{folder}/query-taxonomy.tsv.gz"
    )
    sequences = Sequences.of([*kept.ids, *queries.ids], kept.texts() + queries.texts())
    whole = (
        sequences,
        Lineages(sequences.ids, [*kept_names.lineages, *query_names.lineages]),
    )
    reads, truths = _mock_reads()
    results = {
        method: ours.answers(ours.trained(whole, method=method), reads)
        for method in ("hybrid", "rdp")
    }
    for peer in _MOCK_PEERS:
        results[peer] = run_peer(peer, "mocks", whole, reads).answers

    def rows() -> Iterator[list[Any]]:
        for depth, rank in ((5, "family"), (6, "genus"), (7, "species")):
            for name, answers in results.items():
                usual = METHODS[name].confidence if name in METHODS else CONFIDENCE
                calls = [ours.named(answer, usual)[:depth] for answer in answers]
                given = np.array([len(call) == depth for call in calls])
                pairs = zip(calls, truths, strict=True)
                agrees = np.array([call in {t[:depth] for t in own} for call, own in pairs])
                has_name = np.array([max(map(len, own)) >= depth for own in truths])
                kinds = given & agrees, given & ~agrees & has_name, ~given & has_name
                yield [rank, name, *(kind.sum() for kind in (*kinds, given & ~has_name))]

    header = [
        "Rank",
        "Classifier",
        "Right",
        "Wrong",
        "Unnamed",
        "Named where the truth is not",
    ]
    print_table("Mock communities", header, rows())


def _mock_reads() -> tuple[Sequences, list[set[Lineage]]]:
    """Return the variants of the expected strains, and the lineages accepted for each."""
    texts, truths = [], []
    for number in _MOCKS:
        accepted = defaultdict(set)
        with plain(f"mocks/mock-{number}/trueish-taxonomies.tsv").open() as file:
            for id_, taxon in list(csv.reader(file, delimiter="\t"))[1:]:
                if taxon != "other":
                    accepted[id_].add(parse_lineage(taxon))
        reads = read_fasta(plain(f"mocks/mock-{number}/rep_seqs.fna"))
        reads = reads.take(np.array([id_ in accepted for id_ in reads.ids]))
        texts += reads.texts()
        truths += [accepted[id_] for id_ in reads.ids]
    return Sequences.of(map(str, range(len(texts))), texts), truths
