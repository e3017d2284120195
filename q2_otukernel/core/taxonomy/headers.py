"""The ids and lineages in the FASTA headers of reference databases.

One layout must fit every header of a file. They are tried in the order of ``_LAYOUTS``.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.taxonomy.lineages import is_name
from q2_otukernel.core.taxonomy.notations import (
    from_named_ranks,
    from_sintax,
    is_root,
    starts_a_lineage,
)

_SAMPLED = 1000  # headers that show the layout
_SILVA_ID = re.compile(r".+\.\d+\.\d+")


def _from_pr2(texts: Sequence[str]) -> list[str]:
    return [text.replace(";", ",").replace("|", ";") for text in texts]


def _from_rdp_release(texts: Sequence[str]) -> list[str]:
    fields = (text.split(";") for text in texts)
    return [from_named_ranks(each[1::2], each[::2]) for each in fields]


class _Layout(NamedTuple):
    pattern: str  # its groups are what precedes the lineage, and the lineage
    rewrite: Callable[[Sequence[str]], list[str]] = list


_LAYOUTS = [
    # SINTAX: A1;tax=d:Bacteria,p:Bacillota;
    _Layout(r"([^;]*).*?[;\s]tax=([^;]*).*", from_sintax),
    # RDP's releases: S1 Bacillus sp.; strain 7 <tab> Lineage=Root;rootrank;Bacteria;domain
    _Layout(r"(\S+).*\sLineage=(.*)", _from_rdp_release),
    # PR2: A1.1.1740_U|18S_rRNA|nucleus|strain|Eukaryota|TSAR|Alveolata
    _Layout(
        r"([^|]+)\|(?:[^|]*\|)*?((?:Eukaryota|Bacteria|Archaea)(?::\w+)?\|.*)", _from_pr2
    ),
    # MIDORI: A1.1.<1.>690###root_1;Eukaryota_2759
    _Layout(r"(\S+)###(.*)"),
    # GTDB: RS_A1~NZ_1 d__Bacteria;p__Bacillota [location=1..1500]
    # MGnify: A1 sk__Eukaryota;k__Fungi;p__Ascomycota
    # UNITE: Fusarium_sp|A1|SH1.10FU|refs|k__Fungi;p__Ascomycota
    _Layout(r"(?:(.*?)[\s|;]+)??((?:[dk]|sk|D_0)__[^|\t]*?)(?:\s+\[\w+=.*|[|\t].*)?"),
    # RDP's training sets, and mothur's: A1|S1 <tab> Root;Bacteria;Bacillota
    _Layout(r"([^\t]+)\t(?:.*\t)?([^\t]*)"),
    # SILVA: A1.1.1501 Bacteria;Bacillota;Bacillus sp. 7
    _Layout(r"([^\s;]+(?:;\w+=[^\s;]*)*;?) +(.*)"),
    # DADA2: Bacteria;Bacillota;
    _Layout(r"()([^=]*)"),
    # An id as the first field: A1;Bacteria;Bacillota
    _Layout(r"([^;|]+)[;|]([^=]*)"),
]


class Headers(NamedTuple):
    """An id of its own for each header, and its lineage with semicolons."""

    ids: list[str]
    lineages: list[str]
    renamed: list[str]  # the ids that gained a number
    lost_organisms: bool


def parse_headers(headers: Sequence[str]) -> Headers:
    sample = headers[:: len(headers) // _SAMPLED + 1]
    layout = next((each for each in _LAYOUTS if _fits(each, sample)), None)
    if layout is None:
        raise InputError(
            "Give a FASTA file with a lineage in each header, as in '>id Bacteria;"
            "Bacillota;Bacilli', or import the taxonomy from a file of its own. "
            f"The headers read {quoted(headers)}."
        )
    matches = list(map(re.compile(layout.pattern).fullmatch, headers))
    fields = [match.groups("") for match in matches if match]
    texts = _rewritten(layout, [text for _, text in fields])
    if len(fields) < len(headers):
        odd = [header for header, match in zip(headers, matches, strict=True) if not match]
    else:
        odd = _strays(headers, texts)
    if odd:
        raise InputError(
            "Write the lineage alike in every header, or remove those that have none. "
            f"{len(odd):,} of {len(headers):,} differ from the rest: {quoted(odd)}."
        )
    ids = [
        (before.split() or [f"ref{number}"])[0]
        for number, (before, _) in enumerate(fields, 1)
    ]
    if lost_organisms := _end_in_organisms(ids, texts):
        texts = [text.rpartition(";")[0] for text in texts]
    distinct = _numbered_apart(ids)
    renamed = [new for new, old in zip(distinct, ids, strict=True) if new != old]
    return Headers(distinct, texts, renamed, lost_organisms)


def _rewritten(layout: _Layout, texts: Sequence[str]) -> list[str]:
    """Rewrite lineages, without the root that RDP and MIDORI put above the domain."""
    ranks = (text.strip().split(";") for text in layout.rewrite(texts))
    return [";".join(dropwhile(is_root, each)) for each in ranks]


def _fits(layout: _Layout, headers: Sequence[str]) -> bool:
    """Ask that most headers give a lineage: ranks, below a top that is known or shared."""
    matches = filter(None, map(re.compile(layout.pattern).fullmatch, headers))
    texts = _rewritten(layout, [match[2] for match in matches])
    tops = Counter(text.partition(";")[0] for text in texts if ";" in text)
    # A top that holds a space or a digit is more likely a description or an id.
    sound = sum(
        count
        for top, count in tops.items()
        if starts_a_lineage(top) or (count > 1 and re.fullmatch(r"[^\s\d|]+", top))
    )
    return 2 * sound > len(headers)


def _strays(headers: Sequence[str], texts: Sequence[str]) -> list[str]:
    """List the headers that fit the pattern, but with a description for a lineage."""
    tops = {text.partition(";")[0] for text in texts if ";" in text}
    return [
        header
        for header, text in zip(headers, texts, strict=True)
        if ";" not in text
        and is_name(text)
        and not (text in tops or starts_a_lineage(text))
    ]


def _end_in_organisms(ids: Sequence[str], texts: Sequence[str]) -> bool:
    """Recognise SILVA's last field, which is whatever the submitter called the source.

    It is often the host, and stands at whichever depth the lineage ends. A file with
    SILVA's ids whose lineages end in single names or labelled ranks has lost it already.
    """
    lasts = (text.rpartition(";")[2] for text in texts)
    organisms = sum("__" not in last and bool(re.search("[ _]", last)) for last in lasts)
    is_midori = all(re.search(r"_\d+;", text) for text in texts)
    return (
        all(map(_SILVA_ID.fullmatch, ids)) and 2 * organisms >= len(ids) and not is_midori
    )


def _numbered_apart(ids: Sequence[str]) -> list[str]:
    """Give the second holder of an id the ending _2, and so on."""
    taken, seen, distinct = set(ids), Counter[str](), []
    for id_ in ids:
        seen[id_] += 1
        new = id_
        while seen[id_] > 1 and (new := f"{id_}_{seen[id_]}") in taken:
            seen[id_] += 1
        taken.add(new)
        distinct.append(new)
    return distinct
