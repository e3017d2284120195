"""A trained classifier, and what it says of reads.

A model keeps its reference, at two bits a base. Word counts are made from that
when it is used: they are larger, and counting is about as quick as unpacking them.
"""

import typing
from dataclasses import dataclass, field, fields

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import (
    Lineage,
    Lineages,
    named_prefix,
    shared_depth,
)
from q2_otukernel.core.taxonomy.methods import METHODS, imported
from q2_otukernel.core.taxonomy.reference import Reference

PRIORS = ("flat", "proportional")
MOST_RANKS = 40
NOVEL_SHARE = 0.15
# A read is of the reference's gene if some stretch of it aligns with this score,
# at +1 a match and -2 an edit. Chance and a lone primer both stay below it.
LEAST_MATCH = 25
_SAMPLES = 100


@dataclass(frozen=True, eq=False)
class Model:
    """``learned`` has the method's arrays; ``inputs`` names what they weigh, in order."""

    method: str
    word_length: int
    priors: str
    reference: Reference
    learned: dict[str, np.ndarray] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()

    @property
    def k(self) -> int:
        return METHODS[self.method].k(self.word_length)

    @property
    def outdated(self) -> bool:
        """Whether it has only its reference, as a hybrid model from 0.2.0 or before has."""
        return bool(METHODS[self.method].inputs) and not (self.inputs or self.learned)


def fit(
    reference: Reference, method: str, *, word_length: int, priors: str, **options: int
) -> Model:
    """Train a method, which takes of ``options`` those that its row lists for fitting."""
    row, learned = METHODS[method], {}
    if row.fit:
        own = {name: options[name] for name in row.fit_options}
        learned = imported(row.fit)(reference, row.k(word_length), **own)
    inputs = imported(row.inputs)(reference) if row.inputs else ()
    return Model(method, word_length, priors, reference, learned, inputs)


def refit(model: Model) -> Model:
    """Train an outdated model from the reference that it holds."""
    reference = model.reference
    sequences, names = reference.sequences(), list(map(named_prefix, reference.taxa))
    lineages = [names[taxon] for taxon in reference.taxon_of.tolist()]
    named = np.flatnonzero(list(map(len, lineages)))
    taxonomy = Lineages(sequences.ids, lineages, reference.separator)
    return fit(
        Reference.of(sequences.take(named), taxonomy.take(named)),
        model.method,
        word_length=model.word_length,
        priors=model.priors,
        seed=0,
    )


@dataclass(frozen=True, eq=False)
class Options:
    """How to classify. ``weights``, if given, has a positive prior for each taxon.

    Unless ``with_confidence``, a method may save time by giving a confidence of 1.
    """

    novel_share: float
    seed: int
    weights: np.ndarray | None = None
    with_confidence: bool = True

    @property
    def samples(self) -> int:
        """The number of bootstrap samples, for a method that draws them."""
        return _SAMPLES if self.with_confidence else 0


@dataclass(frozen=True, eq=False)
class Calls:
    """For each read, the best taxon, and the confidence in each rank of its lineage.

    Only the first ``depth`` ranks may be named: below them, taxa tie. ``match`` is
    the score of the read's best local alignment to the taxon, and ``identity``
    (NaN where unknown) is to its nearest reference. ``reverse`` marks the reads
    that were called as their reverse complement. Where a method lists the taxa that are
    ``nearest`` to a read, it pads that row with -1. ``clipped`` counts the bases at its
    ends that were left out, and ``mate_gap`` the gene's bases between its mates, if it was
    taken for two that were joined without Ns.
    """

    taxon: np.ndarray
    depth: np.ndarray
    confidence: np.ndarray
    match: np.ndarray
    identity: np.ndarray
    reverse: np.ndarray
    nearest: np.ndarray
    clipped: np.ndarray
    mate_gap: np.ndarray

    @classmethod
    def of(cls, taxon: np.ndarray, **given: np.ndarray) -> "Calls":
        """Leave blank what a method does not tell."""
        blank = {
            "identity": np.full(len(taxon), np.nan),
            "reverse": np.zeros(len(taxon), bool),
            "nearest": np.empty((len(taxon), 0), np.int64),
            "clipped": np.zeros(len(taxon), np.int64),
            "mate_gap": np.zeros(len(taxon), np.int64),
        }
        return cls(taxon=taxon, **blank | given)

    @property
    def related(self) -> np.ndarray:
        return self.match >= LEAST_MATCH

    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def joined(cls, parts: list["Calls"], order: np.ndarray) -> "Calls":
        columns = zip(*(part.arrays().values() for part in parts), strict=True)
        return cls(*(np.concatenate(column)[order] for column in columns))

    def named_depth(self, threshold: float) -> np.ndarray:
        """Count the ranks that reach the threshold; confidence never rises with depth."""
        return np.minimum(self.depth, (self.confidence >= threshold).sum(axis=1))

    def lineages(self, reference: Reference, depths: np.ndarray) -> list[Lineage]:
        """Give each read's lineage down to its last name within a depth."""
        pairs = list(zip(self.taxon.tolist(), depths.tolist(), strict=True))
        cut = {
            pair: named_prefix(reference.taxa[pair[0]][: pair[1]]) for pair in set(pairs)
        }
        return [cut[pair] for pair in pairs]

    def ties(self, reference: Reference) -> list[str]:
        """List the taxa that are equally near each read, below their common ancestor."""
        texts = [""] * len(self.taxon)
        several = self.related & ((self.nearest >= 0).sum(axis=1) > 1)
        for row in np.flatnonzero(several).tolist():
            taxa = [reference.taxa[t] for t in sorted(self.nearest[row].tolist()) if t >= 0]
            # From the last shared name, since a species may be only an epithet.
            first = max(shared_depth(taxa[0], taxa[-1]) - 1, 0)
            texts[row] = " | ".join(reference.separator.join(x[first:]) for x in taxa)
        return texts


class Classifier(typing.Protocol):
    """A model made ready to call reads on the strand given. Threads share one."""

    cost: int  # of a base of a read, in the taxa or references that it is scored against

    def __call__(self, reads: Sequences) -> Calls: ...
