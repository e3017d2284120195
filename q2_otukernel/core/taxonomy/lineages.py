"""Lineages as SILVA, Greengenes, GTDB, UNITE, RDP and mothur write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.ids import as_ids

UNASSIGNED = "Unassigned"

# Names from the highest rank down, to the last rank that has a name.
Lineage = tuple[str, ...]

_CONFIDENCE = re.compile(r"\(\d{1,3}(\.\d+)?\)$")
# Nothing; a bare prefix such as g__ or D_5__; or the filler that mothur pads with.
_NO_NAME = re.compile(r"|([A-Za-z]{0,2}|D_\d+)__|(.*_)?unclassified")
# Names that are kept, though they too say only that the taxon is unknown.
_VAGUE = re.compile(
    r"(\w*__)?(uncultured|unidentified|unclassified|unknown)([_ ].*)?|.*metagenome"
    r"|.*[_ ]sp\.?|.*_(phy|cls|ord|fam|gen)_Incertae_sedis"
)


def is_name(rank: str) -> bool:
    """Tell a taxon's name from the placeholder of an empty rank."""
    return not _NO_NAME.fullmatch(rank)


def parse_lineage(text: str) -> Lineage:
    """Split a lineage into names; it is empty for ``Unassigned``.

    Empty ranks at the end are dropped. One above a name stays, to keep the name
    at its rank. mothur's confidences go, but only where every rank has one,
    since a name may end in a bracketed number too.
    """
    ranks = [rank.strip() for rank in text.split(";")]
    if all(_CONFIDENCE.search(rank) for rank in ranks if rank not in ("", "unknown")):
        ranks = [_CONFIDENCE.sub("", rank) for rank in ranks]
    lineage = named_prefix(tuple(ranks))
    return () if lineage in ((UNASSIGNED,), ("unknown",)) else lineage


def named_prefix(ranks: Lineage) -> Lineage:
    """Drop the empty ranks at the end."""
    depth = len(ranks)
    while depth and not is_name(ranks[depth - 1]):
        depth -= 1
    return ranks[:depth]


def telling_depth(lineage: Lineage) -> int:
    """Count the ranks down to the last name that tells more than ``uncultured`` does."""
    depth = len(lineage)
    while depth and (
        _VAGUE.fullmatch(lineage[depth - 1]) or not is_name(lineage[depth - 1])
    ):
        depth -= 1
    return depth


def lineage_text(lineage: Lineage, separator: str) -> str:
    """Write a lineage, or a prefix of one, down to its last name."""
    return separator.join(named_prefix(lineage)) or UNASSIGNED


def shared_depth(a: Lineage, b: Lineage) -> int:
    """Count the ranks of two lineages' common ancestor."""
    if a == b:
        return len(a)
    for depth, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return depth
    return min(len(a), len(b))


@dataclass(frozen=True, eq=False)
class Lineages:
    """The lineage of each id, and the separator that their file used."""

    ids: np.ndarray
    lineages: Sequence[Lineage]
    separator: str = ";"

    @classmethod
    def of(cls, ids: Iterable[str], texts: Sequence[str]) -> "Lineages":
        parsed = {text: parse_lineage(text) for text in set(texts)}
        spaced = sum(text.strip().count("; ") for text in parsed)
        separator = "; " if 2 * spaced > sum(text.count(";") for text in parsed) else ";"
        return cls(as_ids(ids), [parsed[text] for text in texts], separator)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> "Lineages":
        """Select lineages by position."""
        lineages = [self.lineages[row] for row in rows.tolist()]
        return Lineages(self.ids[rows], lineages, self.separator)

    def texts(self) -> list[str]:
        written = {each: lineage_text(each, self.separator) for each in set(self.lineages)}
        return [written[lineage] for lineage in self.lineages]
