"""One fold of each of tax-credit's cross-validations (Bokulich et al. 2018)."""

from collections.abc import Iterator
from typing import Any

from benchmarks.harness import plain, print_table
from benchmarks.taxonomy import ours
from benchmarks.taxonomy.data import reference
from benchmarks.taxonomy.peers import PEERS, run_peer
from q2_otukernel.common.fasta import read_fasta
from q2_otukernel.core.taxonomy.lineages import Lineage, split_ranks
from q2_otukernel.core.taxonomy.methods import METHODS

_PEERS = ("q2-feature-classifier",)
_RANKS = {"genus": 6, "species": 7}


def tax_credit() -> None:
    header = ["Marker", "Classifier", "Confidence", *_RANKS]
    print_table("Species", header, (row for x in ("v4", "its") for row in _rows(x)))


def _rows(marker: str) -> Iterator[list[Any]]:
    training = reference(f"tax-credit/{marker}")
    reads = read_fasta(plain(f"tax-credit/{marker}/queries.fasta.gz"))
    # As published: a truth may end in a placeholder, which we never give.
    lines = plain(f"tax-credit/{marker}/truth.tsv.gz").read_text().splitlines()
    truth_of = dict(line.split("\t") for line in lines)
    truths = [split_ranks(truth_of[id_]) for id_ in reads.ids]
    results = {
        method: (
            ours.answers(ours.trained(training, method=method), reads),
            METHODS[method].confidence,
        )
        for method in ("hybrid", "rdp")
    }
    for peer in _PEERS:
        results[peer] = run_peer(peer, marker, training, reads).answers, PEERS[peer][1]
    for name, (answers, threshold) in results.items():
        calls = [ours.named(answer, threshold) for answer in answers]
        scores = (_f_measure(calls, truths, depth) for depth in _RANKS.values())
        yield [marker, name, threshold, *(f"{score:.3f}" for score in scores)]


def _f_measure(calls: list[Lineage], truths: list[Lineage], depth: int) -> float:
    """A call is right if it equals the truth, and wrong if it is no prefix of it."""
    pairs = [(a[:depth], b[:depth]) for a, b in zip(calls, truths, strict=True)]
    right = sum(call == truth for call, truth in pairs)
    wrong = sum(call != truth[: len(call)] for call, truth in pairs)
    return 2 * right / (len(pairs) + right + wrong)
