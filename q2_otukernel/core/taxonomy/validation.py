"""Cross-validation of classifiers, by the protocol of Vinje et al. (2015).

Sequences are sorted by the last name of their lineage, and dealt to the folds in
turn, so a taxon with two or more is always known to the classifier. When taxa are
left out, whole taxa are dealt instead. A classifier always trains on whole
sequences; its test reads may be fragments.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.sequences.encoding import BASES, Sequences
from q2_otukernel.core.taxonomy.lineages import (
    Lineage,
    Lineages,
    named_prefix,
    rank_names,
    shared_depth,
)
from q2_otukernel.core.taxonomy.methods import METHODS
from q2_otukernel.core.taxonomy.model import Model, Options, fit
from q2_otukernel.core.taxonomy.reference import Reference, SortedSequences
from q2_otukernel.core.threads import progress

LEAVE_OUT = ("sequences", "taxa")
LOWEST = "lowest"  # the rank of each lineage's last name, whatever its depth
TALLIES = ["known", "right", "wrong", "unnamed", "novel", "over_classified"]
# Errors are also tallied by the size of the read's taxon, in classes that start here.
_SIZE_CLASSES = np.array([1, 2, 3, 4, 6, 10, 20, 50])

Job = tuple[int, str, int]  # a fold, a method and a word length


@dataclass(frozen=True)
class Protocol:
    """The settings of a cross-validation, named as the action's parameters are."""

    folds: int
    leave_out: str
    fragment_length: int | None
    forward_primer: str | None
    reverse_primer: str | None
    primer_mismatches: int
    confidence: float
    novel_share: float
    priors: str
    components: int
    seed: int

    def __post_init__(self) -> None:
        if (self.forward_primer is None) != (self.reverse_primer is None):
            raise InputError("Give both primers, or neither.")
        if self.primers and self.fragment_length:
            raise InputError(
                "Give either a fragment length or a pair of primers, not both."
            )
        for primer in self.primers:
            if not primer or primer.translate(None, BASES):
                raise InputError(
                    f"Write primers in IUPAC letters only, not {quoted([primer.decode()])}."
                )

    @property
    def primers(self) -> list[bytes]:
        """The primers in plain letters; inosine pairs with any base."""
        plain = str.maketrans("UI", "TN", " ")
        given = (
            each for each in (self.forward_primer, self.reverse_primer) if each is not None
        )
        return [each.upper().translate(plain).encode() for each in given]


def deal_folds(lineages: Sequence[Lineage], protocol: Protocol) -> np.ndarray:
    """Give each sequence's fold; within a taxon they are dealt in the order given."""
    taxa = sorted(set(lineages), key=lambda lineage: (lineage[-1], lineage))
    number_of = {lineage: number for number, lineage in enumerate(taxa)}
    turns = np.array([number_of[lineage] for lineage in lineages])
    if protocol.leave_out == "sequences":
        turns = np.argsort(np.argsort(turns, kind="stable"))
    if turns.max() < 1:
        raise InputError(
            f"Give a reference of two or more {protocol.leave_out} to leave out."
        )
    return turns % protocol.folds


def held_out_reads(
    sequences: Sequences, protocol: Protocol
) -> tuple[Sequences, np.ndarray]:
    """Return the reads to test, and the sequence that each is cut from."""
    from q2_otukernel.core.taxonomy.fragments import amplicons, windows

    if protocol.fragment_length:
        return windows(sequences, protocol.fragment_length)
    if not protocol.primers:
        return sequences, np.arange(len(sequences))
    forward, reverse = protocol.primers
    reads, sources = amplicons(sequences, forward, reverse, protocol.primer_mismatches)
    if not len(reads):
        raise InputError(
            "Give both primers 5' to 3', without adapters, and a reference that still "
            "holds their sites: no sequence has both."
        )
    return reads, sources


def tally_jobs(
    sequences: Sequences,
    taxonomy: Lineages,
    held_out: tuple[Sequences, np.ndarray],
    jobs: Sequence[Job],
    protocol: Protocol,
) -> pd.DataFrame:
    """Return a row for each job, rank and class of taxon size.

    ``held_out`` is what ``held_out_reads`` returned. Jobs come fold by fold.
    """
    folds = deal_folds(taxonomy.lineages, protocol)
    reads, sources = held_out
    sizes = Counter(taxonomy.lineages)
    ranks = rank_names(sizes)
    rows, trained_fold, whole = [], None, SortedSequences(sequences, taxonomy)
    for fold, method, k in progress(jobs, "Cross-validating", len(jobs)):
        tested = np.flatnonzero(folds[sources] == fold)
        if not len(tested):
            continue
        if fold != trained_fold:
            reference, trained_fold = whole.reference(folds != fold), fold
            truths = taxonomy.take(sources[tested]).lineages
            answers: dict[tuple[str, int], list[Lineage]] = {}
        key = method, METHODS[method].k(k)
        if key not in answers:
            model = fit(
                reference,
                method,
                word_length=k,
                priors=protocol.priors,
                components=protocol.components,
                seed=protocol.seed,
            )
            answers[key] = _answers(model, reads.take(tested), protocol)
        for level, size, counts in _tallies(
            truths, answers[key], reference, sizes, len(ranks)
        ):
            rows.append([method, k, level, [*ranks, LOWEST][level], size, *counts])
    return pd.DataFrame(
        rows, columns=["method", "word_length", "level", "rank", "size", *TALLIES]
    )


def _answers(model: Model, reads: Sequences, protocol: Protocol) -> list[Lineage]:
    from q2_otukernel.core.taxonomy.classify import classify_reads, name_every_read

    classify = classify_reads if protocol.confidence else name_every_read
    calls = classify(model, reads, Options(protocol.novel_share, protocol.seed))
    return calls.lineages(model.reference, calls.named_depth(protocol.confidence))


def _tallies(
    truths: Sequence[Lineage],
    answers: Sequence[Lineage],
    reference: Reference,
    sizes: Counter[Lineage],
    ranks: int,
) -> Iterator[tuple[int, int, list[int]]]:
    """Yield a rank's position, a class of size, and the TALLIES.

    At a rank, a read is known if the classifier was trained on its clade, and novel
    if not. It is not counted at a rank where it has no name.
    """
    agreed = np.array([shared_depth(*pair) for pair in zip(truths, answers, strict=True)])
    named = np.array([len(answer) for answer in answers])
    number_of = {lineage: number for number, lineage in enumerate(dict.fromkeys(truths))}
    taxon = np.array([number_of[truth] for truth in truths])
    lowest, learnable, size = np.array(
        [(len(each), reference.known_depth(each), sizes[each]) for each in number_of]
    )[taxon].T
    size_class = _SIZE_CLASSES[np.searchsorted(_SIZE_CLASSES, size, "right") - 1]
    for level in range(ranks + 1):
        depth = level + 1 if level < ranks else lowest
        has_name = [
            level == ranks or len(named_prefix(each[: level + 1])) > level
            for each in number_of
        ]
        counted = np.array(has_name)[taxon]
        known, novel = counted & (learnable >= depth), counted & (learnable < depth)
        right, given = agreed >= depth, named >= depth
        marks = {
            "known": known,
            "right": known & right,
            "wrong": known & given & ~right,
            "unnamed": known & ~given,
            "novel": novel,
            "over_classified": novel & given,
        }
        kinds = np.array([marks[name] for name in TALLIES])
        for each in np.unique(size_class).tolist():
            yield level, each, kinds[:, size_class == each].sum(axis=1).tolist()
