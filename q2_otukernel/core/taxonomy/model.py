"""A trained classifier, and what it says of reads.

A model keeps its reference, at two bits a base. Word counts are made from that
when it is used: they are larger, and counting is about as quick as unpacking them.
"""

from dataclasses import dataclass, field, fields

import numpy as np

from q2_otukernel.core.taxonomy.lineages import Lineage, named_prefix
from q2_otukernel.core.taxonomy.reference import Reference

COUNT_METHODS = ("rdp", "multinomial", "markov")
METHODS = ("hybrid", *COUNT_METHODS, "nn", "plsnn")
PRIORS = ("flat", "proportional")
SHORTEST_WORD, LONGEST_WORD = 2, 10
MOST_RANKS = 40
CONFIDENCE, NOVEL_SHARE = 0.8, 0.15
# A read is of the reference's gene if some stretch of it aligns with this score,
# at +1 a match and -2 an edit. Chance and a lone primer both stay below it.
LEAST_MATCH = 25


@dataclass(frozen=True, eq=False)
class Model:
    """``learned`` holds the arrays of hybrid's network or plsnn's projection."""

    method: str
    word_length: int
    priors: str
    reference: Reference
    learned: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Options:
    """How to classify. ``weights``, if given, has a positive prior for each taxon."""

    novel_share: float
    seed: int
    weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Calls:
    """For each read, the best taxon, and the confidence in each rank of its lineage.

    Only the first ``depth`` ranks may be named: below them, taxa tie. ``match`` is
    the score of the read's best local alignment to the taxon, and ``identity``
    (NaN where unknown) is to its nearest reference.
    """

    taxon: np.ndarray
    depth: np.ndarray
    confidence: np.ndarray
    match: np.ndarray
    identity: np.ndarray
    turned: np.ndarray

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
