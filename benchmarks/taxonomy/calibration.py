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
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages
from q2_otukernel.core.taxonomy.methods import METHODS
from q2_otukernel.core.taxonomy.model import NOVEL_SHARE

_NOVEL_TAXA, _KNOWN_SEQUENCES, _MOST_PER_TAXON = 0.15, 0.1, 5

_BLANKED = 0.25
_USUAL = METHODS["hybrid"].confidence

_HEADER = [
    *("Reference", "Reads", "Novel share", "Calls at 0.85-0.95", "Their confidence, %"),
    *("Right, %", "Right of those named, %", "Known named rightly, %"),
    "Novel named, %",
]


def calibration() -> None:
    def rows() -> Iterator[list[Any]]:
        yield from _trials({"RDP 9": 6}, reference("rdp9"), ["V4", 100, "whole"])
        yield from _trials(
            {"RDP 19": 6}, training_set(), ["V4", 100, 450, "whole"], (NOVEL_SHARE, 0.6)
        )

    print_table("Calibration", _HEADER, (row[:-1] for row in rows()))


def ragged() -> None:
    def rows() -> Iterator[list[Any]]:
        regions = ["V4", "whole"]
        for blank in ("sequences", "genera"):
            ranks = {f"RDP 19, {blank} blanked": 6}
            yield from _trials(ranks, training_set(), regions, blank=blank)
        ranks = {"Greengenes, genus": 6, "Greengenes, species": 7}
        yield from _trials(ranks, reference("greengenes"), regions)

    print_table("Lineages that stop early", [*_HEADER, "Nameless named, %"], rows())


def _trials(
    ranks: dict[str, int],
    whole: Labelled,
    regions: list[Any],
    shares: tuple[float, ...] = (NOVEL_SHARE,),
    blank: str | None = None,
) -> Iterator[list[Any]]:
    """Hold out some taxa and some sequences of the rest, then test on reads of those."""
    rng = np.random.default_rng(0)
    lineages = whole[1].lineages
    novel = {each for each in sorted(set(lineages)) if rng.random() < _NOVEL_TAXA}
    held = np.array([each in novel or rng.random() < _KNOWN_SEQUENCES for each in lineages])
    training = taken(whole, ~held)
    if blank:
        training = training[0], _blanked(training[1], blank, rng)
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
            for name, depth in ranks.items():
                yield [name, label, share, *_figures(answers, truths, taxa, depth, share)]


def _blanked(taxonomy: Lineages, what: str, rng: np.random.Generator) -> Lineages:
    """Drop the last name of some sequences, or of all the sequences of some genera."""
    units = taxonomy.lineages if what == "genera" else taxonomy.ids.tolist()
    chosen = {unit for unit in sorted(set(units)) if rng.random() < _BLANKED}
    pairs = zip(units, taxonomy.lineages, strict=True)
    return Lineages(taxonomy.ids, [each[:-1] if u in chosen else each for u, each in pairs])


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
    """Judge the calls at a rank, with reads of novel taxa weighted to their share.

    A read with no name at that rank cannot be judged, and counts only in the last figure.
    """
    usual = np.array([truth in taxa for truth in truths])
    weights = np.where(usual, (1 - share) / usual.mean(), share / (~usual).mean())
    clades = {taxon[:depth] for taxon in taxa}
    known = np.array([truth[:depth] in clades for truth in truths])
    deep = np.array([len(truth) >= depth for truth in truths])
    confidence = np.array([r[depth - 1] if len(r) >= depth else 0 for _, r in answers])
    pairs = zip(answers, truths, strict=True)
    right = np.array([guess[:depth] == truth[:depth] for (guess, _), truth in pairs])
    near, given = deep & (np.abs(confidence - 0.9) <= 0.05), confidence >= _USUAL
    means = [(confidence, near), (right, near), (right, given & deep)]
    means += [(right & given, known & deep), (given, ~known & deep), (given, ~deep)]
    return [
        f"{near.sum():,}",
        *(
            f"{100 * np.average(x[among], weights=weights[among]):.1f}"
            if among.any()
            else ""
            for x, among in means
        ),
    ]
