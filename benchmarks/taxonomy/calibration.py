"""Is hybrid right as often as it says, on other references, regions and lengths?"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness import print_table
from benchmarks.taxonomy import ours
from benchmarks.taxonomy.data import V4, Labelled, reference, taken
from benchmarks.taxonomy.holdout import training_set
from benchmarks.taxonomy.peers import Answer
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.fragments import amplicons, windows
from q2_otukernel.core.taxonomy.lineages import Lineage
from q2_otukernel.core.taxonomy.model import CONFIDENCE, NOVEL_SHARE

_NOVEL_TAXA, _KNOWN_SEQUENCES, _MOST_PER_TAXON = 0.15, 0.1, 5

HEADER = [
    *("Reference", "Reads", "Novel share", "Calls at 0.85-0.95", "Their confidence, %"),
    *(
        "Right, %",
        "Right of those at 0.8 or more, %",
        "Known named rightly, %",
        "Novel named, %",
    ),
]


def calibration() -> None:
    def rows() -> Iterator[list[Any]]:
        yield from trials("RDP 9", reference("rdp9"), ["V4", 100, "whole"])
        yield from trials(
            "RDP 19", training_set(), ["V4", 100, 450, "whole"], (NOVEL_SHARE, 0.6)
        )
        yield from trials("Greengenes, species", reference("greengenes"), ["V4", "whole"])

    print_table("Calibration", HEADER, rows())


def trials(
    name: str,
    whole: Labelled,
    regions: list[Any],
    shares: tuple[float, ...] = (NOVEL_SHARE,),
) -> Iterator[list[Any]]:
    """Hold out some taxa and some sequences of the rest, then test on reads of those."""
    rng = np.random.default_rng(0)
    lineages = whole[1].lineages
    depth = max(map(len, lineages))
    novel = {each for each in sorted(set(lineages)) if rng.random() < _NOVEL_TAXA}
    held = np.array([each in novel or rng.random() < _KNOWN_SEQUENCES for each in lineages])
    training = taken(whole, ~held)
    classifier, taxa = ours.trained(training), set(training[1].lineages)
    seen: Counter[Lineage] = Counter()
    for row in rng.permutation(np.flatnonzero(held)):
        seen[lineages[row]] += 1
        held[row] = seen[lineages[row]] <= _MOST_PER_TAXON
    sequences, taxonomy = taken(whole, held)
    for region in regions:
        reads, sources = _cut(sequences, region)
        truths = taxonomy.take(sources).lineages
        label = f"{region} bases" if isinstance(region, int) else region
        for share in shares:
            answers = ours.answers(classifier, reads, novel_share=share)
            yield [name, label, share, *_figures(answers, truths, taxa, depth, share)]


def _cut(sequences: Sequences, region: Any) -> tuple[Sequences, np.ndarray]:
    if region == "whole":
        return sequences, np.arange(len(sequences))
    if region == "V4":
        forward, reverse = (primer.encode() for primer in V4.values())
        return amplicons(sequences, forward, reverse, 2)
    reads, sources = windows(sequences, region)
    return Sequences.of(map(str, range(len(reads))), reads.texts()), sources


def _figures(
    answers: list[Answer],
    truths: list[Lineage],
    taxa: set[Lineage],
    depth: int,
    share: float,
) -> list[str]:
    """Judge the calls at the deepest rank, with novel reads weighted to their share."""
    known = np.array([truth in taxa for truth in truths])
    weights = np.where(known, (1 - share) / known.mean(), share / (~known).mean())
    confidence = np.array([ranks[-1] if len(ranks) == depth else 0 for _, ranks in answers])
    right = np.array([a[0] == truth for a, truth in zip(answers, truths, strict=True)])
    deep = np.array([len(truth) == depth for truth in truths])
    near, given = np.abs(confidence - 0.9) <= 0.05, confidence >= CONFIDENCE
    means = [(confidence, near), (right, near), (right, given)]
    means += [(right & given, known & deep), (given, ~known & deep)]
    return [
        f"{near.sum():,}",
        *(
            f"{100 * np.average(x[among], weights=weights[among]):.1f}"
            for x, among in means
        ),
    ]
