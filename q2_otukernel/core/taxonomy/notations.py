"""Lineages in the notations of other programs, rewritten with semicolons."""

import re
from collections.abc import Iterable, Sequence

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.taxonomy.lineages import bare

_MAIN_RANKS = "domain", "phylum", "class", "order", "family", "genus", "species"
# MIDORI adds NCBI's number to each name, and PR2 an organelle to some.
_ROOT = re.compile(r"(root|(cellularroot_)?cellular[ _]organisms)(_\d+)?", re.I)
_DOMAIN = re.compile(
    r"(domain_|superkingdom_)?(bacteria|archaea|eukaryota|eukarya|fungi|metazoa|animalia"
    r"|plantae|viridiplantae|viruses)(_\d+)?(\([\d.]+\))?",
    re.I,
)
_SINTAX_COMMA = re.compile(r",\s*(?=[a-z]:)")
_SINTAX_LETTERS = "dkpcofgst"


def is_root(name: str) -> bool:
    return bool(_ROOT.fullmatch(name))


def starts_a_lineage(name: str) -> bool:
    """Recognise the names and labels that databases give their highest rank."""
    labelled = name.startswith(("d__", "k__", "sk__", "D_0__", "d:", "k:"))
    return labelled or bool(_DOMAIN.fullmatch(bare(name))) or is_root(name)


def from_named_ranks(ranks: Iterable[str], names: Iterable[str]) -> str:
    """Take the main ranks of RDP's notation, where only some lineages have the others."""
    name_at = dict(zip(ranks, names, strict=False))
    return ";".join(name_at.get(rank, "") for rank in _MAIN_RANKS)


def from_sintax(texts: Sequence[str]) -> list[str]:
    """Turn ``d:A,c:C`` into ``d__A;p__;c__C``, with every rank that any of them has."""
    named = {
        text: dict(part.partition(":")[::2] for part in _SINTAX_COMMA.split(text) if part)
        for text in dict.fromkeys(texts)
    }
    used = {letter for names in named.values() for letter in names}
    if strange := used - set(_SINTAX_LETTERS):
        raise InputError(
            f"Label each rank with one of the letters {_SINTAX_LETTERS} and a colon, as "
            f"SINTAX does. Found {quoted(sorted(strange))}."
        )
    order = _SINTAX_LETTERS
    if any(list(names)[:2] == ["k", "d"] for names in named.values()):
        order = "kd" + order[2:]  # PR2's d is below its k
    written = {
        text: ";".join(f"{x}__{names.get(x, '').rstrip(',')}" for x in order if x in used)
        for text, names in named.items()
    }
    return [written[text] for text in texts]
