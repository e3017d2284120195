"""V4 reads of known and of novel genera, held out from RDP's training set 19."""

import numpy as np

from benchmarks.harness import plain, print_table
from benchmarks.taxonomy import ours
from benchmarks.taxonomy.data import Labelled, labelled, reference, taken
from benchmarks.taxonomy.peers import PEERS, Answer, run_peer
from q2_otukernel.core.taxonomy.lineages import Lineage
from q2_otukernel.core.taxonomy.methods import METHODS, QUICK_METHODS


def training_set() -> Labelled:
    whole = reference("rdp19")
    held = set(plain("rdp19/holdout-ids.txt").read_text().split())
    return taken(whole, [id_ not in held for id_ in whole[0].ids])


def held_out_reads() -> Labelled:
    return labelled("rdp19/holdout-v4.fasta.gz", "rdp19/holdout-truth.tsv")


def holdout() -> None:
    training, (reads, truth) = training_set(), held_out_reads()
    results = {
        method: (
            ours.answers(ours.trained(training, method=method), reads),
            METHODS[method].confidence,
        )
        for method in QUICK_METHODS
    }
    for peer, (_, usual) in PEERS.items():
        results[peer] = run_peer(peer, "holdout", training, reads).answers, usual
    taxa = set(training[1].lineages)
    rows = []
    for name, (answers, usual) in results.items():
        thresholds = np.r_[usual, np.linspace(0, 1, 1001)]
        correct, wrong, novel = _shares(answers, truth.lineages, taxa, thresholds)
        at_ten = f"{correct[novel <= 10].max():.1f}" if (novel <= 10).any() else "none"
        rows.append(
            [name, usual, *(f"{x[0]:.1f}" for x in (correct, wrong, novel)), at_ten]
        )
    header = ["Classifier", "Confidence", "Known: right, %", "Known: wrong, %"]
    header += ["Novel: named, %", "Most right with 10% of novel named"]
    print_table("Known and novel genera", header, rows)
    _agreement(results["rdp"][0], results["mothur"][0], taxa)


def _shares(
    answers: list[Answer], truths: list[Lineage], taxa: set[Lineage], thresholds: np.ndarray
) -> list[np.ndarray]:
    """Give, at each threshold, the percentages right, wrong, and named though novel."""
    confidence = np.array([ranks[-1] if guess in taxa else -1 for guess, ranks in answers])
    given = confidence >= thresholds[:, None]
    known = np.array([truth in taxa for truth in truths])
    right = np.array([a[0] == truth for a, truth in zip(answers, truths, strict=True)])
    parts = (given & right)[:, known], (given & ~right)[:, known], given[:, ~known]
    return [100 * part.mean(axis=1) for part in parts]


def _agreement(rdp: list[Answer], mothur: list[Answer], taxa: set[Lineage]) -> None:
    pairs = [(a, b) for a, b in zip(rdp, mothur, strict=True) if ours.named(b, 0.8) in taxa]
    same = (
        f"{100 * np.mean([ours.named(a, threshold) == b[0] for a, b in pairs]):.1f}"
        for threshold in (0, 0.7, 0.8)
    )
    print_table(
        "rdp against mothur",
        [
            "Reads with a genus from mothur at 80",
            "Same genus, %",
            "And at 0.7",
            "And at 0.8",
        ],
        [[f"{len(pairs):,}", *same]],
    )
