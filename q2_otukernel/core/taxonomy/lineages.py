"""Lineages as SILVA, Greengenes, GTDB, UNITE, RDP and mothur write them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np

from q2_otukernel.core.ids import as_ids

UNASSIGNED = "Unassigned"

# Names from the highest rank down, to the last rank that has a name.
Lineage = tuple[str, ...]

_RANKS = "domain", "kingdom", "phylum", "class", "order", "family", "genus", "species"
_RANK_NAMES = {f"{name[0]}__": name for name in _RANKS}
# As mothur writes it, Bacteria(100), or IDTAXA: Bacteria [99.1%].
_CONFIDENCE = re.compile(r"(\(\d{1,3}(\.\d+)?\)|\s*\[\d{1,3}(\.\d+)?%\])$")
# A rank's label, as in g__, D_5__, genus__ and g:; or what encloses a name.
_DRESSING = re.compile(r"""^([A-Za-z]*|D_\d+)__|^[a-z][:_]|:[a-z]{4}$|["'\[\]()<>]""")
_UNKNOWN_WORDS = (
    "uncultured|uncultivated|unculturable|unidentified|unclassified|unknown|unassigned"
    "|undetermined|undefined|unspecified|unnamed|unranked|unresolved|ambiguous"
    "|undescribed|unassignable|unclassifiable|no[ ]?rank"
)
# Names in lower case, with spaces between their words, that only say "unknown".
_PLACEHOLDER = re.compile(
    rf"""
    \W* | \#?n[ /]?a | nan | null | none | others? | missing | multi\ affiliation
    | no\ (blast\ )?(hits?|match|data) | (.*\ )?(unk|uncl|indet)
    | not\ (applicable|assigned|available|classified|determined|identified)
    | (.*\ )?({_UNKNOWN_WORDS})(\ .*)? | environmental\ samples? | .*metagenome
    | (.*\ )?(incertae\ ?sedis|inc\ sed)  # with a number after it, it is a group's name
    | (.*\ )?(spp?|bacterium|archaeon|organism|eukaryote)(\ sh\d+\ \d+fu)?
    """,
    re.VERBOSE,
)
_RANK_WORD = re.compile("|".join(_RANKS[:-1]), re.I)
# PR2, mothur's SILVA, EzBioCloud and microViz pad with a higher name and an ending.
# GTDB's Bacillus_X is a genus.
_PADDED = re.compile(
    rf"(.+)(?:_(X+|ph|cl|or|fa|ge|uc|NA)|[ _](?:{_RANK_WORD.pattern}))", re.I
)
_FILLER = re.compile(r"|NA|(.*_)?unclassified")  # what R and mothur write for a blank
_HYPOTHESIS = "sh__"  # UNITE's rank below the species


def bare(rank: str) -> str:
    """Give a name without its rank's label, quotes or brackets."""
    return _DRESSING.sub("", rank)


@lru_cache(maxsize=1 << 16)
def is_name(rank: str) -> bool:
    """Tell a taxon's name from a placeholder: ``g__``, ``uncultured``, ``NA`` and kin."""
    words = re.split(r"[\s_.-]+", bare(rank).lower())
    return not _PLACEHOLDER.fullmatch(" ".join(filter(None, words)))


def split_ranks(text: str) -> Lineage:
    """Split a lineage into its ranks, as typed.

    Confidences go, but only where every name has one, since a name may end in a
    bracketed number too.
    """
    ranks = [rank.strip() for rank in text.split(";")]
    if all(_CONFIDENCE.search(rank) for rank in filter(is_name, ranks)):
        ranks = [_CONFIDENCE.sub("", rank) for rank in ranks]
    return tuple(ranks)


def parse_lineage(text: str) -> Lineage:
    """Split a lineage into names; it is empty for ``Unassigned``."""
    return named_prefix(split_ranks(text))


def named_prefix(ranks: Lineage) -> Lineage:
    """Drop the placeholders at the end. One above a name stays, to keep it at its rank."""
    while ranks and not _ends_in_a_name(ranks):
        ranks = ranks[:-1]
    return ranks


@lru_cache(maxsize=1 << 16)
def _ends_in_a_name(ranks: Lineage) -> bool:
    *above, last = ranks
    if not is_name(last):
        return False
    if last.startswith(_HYPOTHESIS) and above:
        return _ends_in_a_name(ranks[:-1])
    if padded := _PADDED.fullmatch(bare(last)):
        stem, ending = padded.groups("")
        repeats = stem in map(bare, above) or _RANK_WORD.fullmatch(stem)
        return not (repeats or ending.upper().startswith("XX"))
    return True


def tidied(text: str, separator: str) -> str:
    """Write a lineage for a file, which keeps its placeholders unless they are blank."""
    ranks = list(split_ranks(text))
    while ranks and _FILLER.fullmatch(bare(ranks[-1])):
        ranks.pop()
    return separator.join(ranks) if any(map(is_name, ranks)) else UNASSIGNED


def separator_of(texts: Collection[str]) -> str:
    """Tell whether most ranks of these lineages are parted by ``;`` or by ``; ``."""
    spaced = sum(text.strip().count("; ") for text in texts)
    return "; " if 2 * spaced > sum(text.count(";") for text in texts) else ";"


def lineage_text(lineage: Lineage, separator: str) -> str:
    """Write a lineage, or a prefix of one, down to its last name."""
    return separator.join(named_prefix(lineage)) or UNASSIGNED


def rank_names(taxa: Collection[Lineage]) -> list[str]:
    """Name the ranks by labels such as ``g__``, or by how orders and families end.

    Ranks that neither tells, such as a strain below the usual seven, are numbered.
    """
    depth = max(map(len, taxa))
    names = _known_ranks(taxa, depth)
    return names + [f"level {rank + 1}" for rank in range(len(names), depth)]


def _known_ranks(taxa: Collection[Lineage], depth: int) -> list[str]:
    usual = [name for name in _RANKS if name != "kingdom"][:depth]
    labels = [{x[rank][:3] for x in taxa if len(x) > rank} for rank in range(depth)]
    names = list(takewhile(bool, (_RANK_NAMES.get("".join(x), "") for x in labels)))
    if len(set(names)) == len(names) >= len(usual):
        return names
    endings = {"order": "ales", "family": "aceae"}
    if all(
        x in usual and _mostly_end_in(taxa, usual.index(x), endings[x]) for x in endings
    ):
        return usual
    return []


def _mostly_end_in(taxa: Collection[Lineage], rank: int, ending: str) -> bool:
    names = {bare(each[rank]) for each in taxa if len(each) > rank and is_name(each[rank])}
    # RDP splits some families, as in Bacillaceae_1, and GTDB as in Bacillaceae_A.
    ending_there = re.compile(rf"{ending}([_ ]|$)").search
    return 2 * sum(bool(ending_there(name)) for name in names) > len(names)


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
        return cls(as_ids(ids), [parsed[text] for text in texts], separator_of(parsed))

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> "Lineages":
        """Select lineages by position."""
        lineages = [self.lineages[row] for row in rows.tolist()]
        return Lineages(self.ids[rows], lineages, self.separator)

    def texts(self) -> list[str]:
        written = {each: lineage_text(each, self.separator) for each in set(self.lineages)}
        return [written[lineage] for lineage in self.lineages]
