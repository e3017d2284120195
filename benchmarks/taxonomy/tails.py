"""The held-out V4 reads with primers or tails, as joined mates, and made divergent."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness import print_table
from benchmarks.taxonomy import ours
from benchmarks.taxonomy.holdout import held_out_reads, training_set
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.methods import METHODS

_ADAPTER = b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCA"  # Illumina's TruSeq
# The letters that 515F, and 806R as the read shows it, may have at each place.
_FORWARD = [*"GTG", "CT", *"CAGC", "AC", *"GCCGCGGTAA"]
_REVERSE = [*"ATTAGA", "AT", *"ACCC", "CGT", "ACGT", *"GTAGTCC"]
_COMPARED = ("hybrid", "rdp")


def tails() -> None:
    training, (reads, truth) = training_set(), held_out_reads()
    classifiers = {method: ours.trained(training, method=method) for method in _COMPARED}
    taxa = set(training[1].lineages)
    known = np.array([each in taxa for each in truth.lineages])

    def rows() -> Iterator[list[Any]]:
        for name, texts in _altered(reads.texts()).items():
            row = [name]
            for method, classifier in classifiers.items():
                answers = ours.answers(classifier, Sequences.of(reads.ids, texts))
                calls = [ours.named(each, METHODS[method].confidence) for each in answers]
                right = np.array(
                    [a == b for a, b in zip(calls, truth.lineages, strict=True)]
                )
                whole = zip(calls, answers, strict=True)
                named = np.array([a == guess and a in taxa for a, (guess, _) in whole])
                row += [f"{100 * x.mean():.1f}" for x in (right[known], named[~known])]
            yield row

    kinds = "known right", "novel named"
    header = [f"{method}: {kind}, %" for method in _COMPARED for kind in kinds]
    print_table("Tails and joins", ["Reads", *header], rows())


def _altered(texts: list[bytes]) -> dict[str, list[bytes]]:
    rng = np.random.default_rng(0)
    others = [texts[row] for row in rng.permutation(len(texts))]

    def oligo(primer: list[str]) -> bytes:
        return "".join(each[rng.integers(len(each))] for each in primer).encode()

    return {
        "Clean": texts,
        "With both primers": [oligo(_FORWARD) + text + oligo(_REVERSE) for text in texts],
        "With 40 Gs": [text + b"G" * 40 for text in texts],
        "With 33 bases of adapter": [text + _ADAPTER for text in texts],
        "Mates of 100, joined by Ns": [x[:100] + b"N" * 10 + x[-100:] for x in texts],
        "Mates of 100, without Ns": [text[:100] + text[-100:] for text in texts],
        "Mates of 150, without Ns": [text[:150] + text[-150:] for text in texts],
        "Chimeras: 70 bases of another read": [
            text[:-70] + other[-70:] for text, other in zip(texts, others, strict=True)
        ],
    }
