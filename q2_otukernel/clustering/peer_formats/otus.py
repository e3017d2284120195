"""Lists of OTUs: mothur's, vsearch's and USEARCH's, swarm's and sumaclust's."""

import re
from collections.abc import Iterable

from q2_otukernel.clustering.peer_formats.common import (
    PeerFormat,
    cutoff_of,
    importing,
    label_for,
    names_in,
    read_lines,
    require_plain_names,
    written,
)
from q2_otukernel.clustering.types import (
    AssignmentsByLabel,
    OTUAssignmentDirectoryFormat,
    read_assignments,
    write_assignments,
    write_by_label,
)
from q2_otukernel.common.notes import warn
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique

_SWARM_NAME = re.compile(r"(.+)(?:_\d+|;size=\d+;?)")
_SWARM_LABEL = re.compile(r"swarm_\d+")
_SUMACLUST_CENTRE = re.compile(r"\scluster=(\S+);")


class MothurListFormat(PeerFormat):
    """A .list file, of one cutoff or several. Its OTUs keep their labels as ids."""


class UCClustersFormat(PeerFormat):
    """A .uc file of vsearch, USEARCH or swarm. An OTU is named after its centroid."""


class SwarmClustersFormat(PeerFormat):
    """swarm's default output. Ids lose the abundance that swarm needs them to end in."""


class SumaclustClustersFormat(PeerFormat):
    """sumaclust's annotated FASTA, or the OTU map that its -O option writes."""


def _assignments(
    otus: Iterable[tuple[str, Iterable[str]]], cutoff: float | None = None
) -> Assignments:
    """Take OTUs given as an id and members; an id may come more than once."""
    pairs = [(member, otu) for otu, members in otus for member in members]
    if not pairs:
        raise InputError("Give a file with at least one clustered sequence.")
    ids, names = (as_ids(column) for column in zip(*pairs, strict=True))
    require_unique(ids, "the file's OTUs")
    return Assignments(ids, names, cutoff)


def _import_list(data: MothurListFormat) -> OTUAssignmentDirectoryFormat:
    with importing():
        lines = read_lines(data.path)
        # Old files have no header. Anything above one is a title.
        firsts = [line.split(None, 1)[0].lower() for line in lines]
        top = firsts.index("label") if "label" in firsts else 0
        header: list[str] = []
        levels = AssignmentsByLabel()
        for line in lines[top:]:
            label, *cells = line.split()
            if label.lower() == "label":
                header = names_in(line, 2)
            elif label in levels:
                raise InputError(
                    f"Give the list one row for each label. {label!r} has two."
                )
            else:
                levels[label] = _list_row(label, cells, header)
        if not levels:
            raise InputError("Give a whole list file. This one has only its header.")
        return write_by_label(levels)


def _list_row(label: str, cells: list[str], header: list[str]) -> Assignments:
    """Read the number of OTUs and each OTU. A header is as long as the longest row."""
    if not cells:
        raise InputError(
            "Give a list whose cells are parted by tabs, as mothur writes it. One row "
            f"reads {quoted([label])}."
        )
    stated, otus = cells[:1], cells[1:]
    names = header or [f"Otu{i + 1:0{len(str(len(otus)))}}" for i in range(len(otus))]
    if stated != [str(len(otus))] or len(names) < len(otus):
        raise InputError(
            "Give a whole list file, whose rows have a label, the number of OTUs and each "
            f"OTU. Its number is {quoted(stated)}, and it has {len(otus):,} OTUs and "
            f"{len(names):,} OTU labels, in the row {quoted([label])}."
        )
    require_unique(as_ids(names), "the list's header")
    members = [list(filter(None, otu.split(","))) for otu in otus]
    if _SWARM_LABEL.fullmatch(label):
        members = list(map(_without_abundances, members))
    return _assignments(zip(names, members, strict=False), cutoff_of(label))


def _without_abundances(names: list[str]) -> list[str]:
    matches = [_SWARM_NAME.fullmatch(name) for name in names]
    if not all(matches):
        raise InputError(
            "Give swarm's own output, in which each id ends in _ or ;size= and its "
            f"abundance. One OTU holds {quoted(names)}."
        )
    return [match[1] for match in matches if match]


def _export_list(data: OTUAssignmentDirectoryFormat) -> MothurListFormat:
    assignments = read_assignments(data)
    _, names = assignments.numbered()
    require_plain_names(assignments.ids, ",")
    require_plain_names(names)
    # In the order of the columns of an exported shared file.
    members: dict[str, list[str]] = {name: [] for name in sorted(names)}
    for id_, otu in zip(assignments.ids, assignments.otus, strict=True):
        members[otu].append(id_)
    row = [label_for(assignments.cutoff), str(len(names)), *map(",".join, members.values())]
    return written(MothurListFormat, map("\t".join, (["label", "numOtus", *members], row)))


def _import_uc(data: UCClustersFormat) -> OTUAssignmentDirectoryFormat:
    """S is a centroid and H a hit to one. C repeats S, and N is a query with no hit."""
    with importing():
        otus, missed = [], []
        for line in read_lines(data.path):
            if line.startswith("#"):
                continue
            cells = line.split("\t") if "\t" in line else line.split()
            named = len(cells) == 10 and cells[8].strip()
            if not named or cells[0] not in ("S", "H", "C", "N"):
                raise InputError(
                    "Give a .uc file, whose rows have ten fields and start with S, H, C or "
                    f"N. One reads {quoted([line])}."
                )
            # A description may follow an id.
            query, target = cells[8].split()[0], cells[9].split()[0]
            if cells[0] in "SH":
                otus.append((query if cells[0] == "S" else target, [query]))
            elif cells[0] == "N":
                missed.append(query)
        if missed:
            warn(
                f"{len(missed):,} queries had no hit, and are in no OTU: {quoted(missed)}."
            )
        return write_assignments(_assignments(otus))


def _import_swarm(data: SwarmClustersFormat) -> OTUAssignmentDirectoryFormat:
    with importing():
        rows = (_without_abundances(line.split()) for line in read_lines(data.path))
        return write_assignments(_assignments((members[0], members) for members in rows))


def _import_sumaclust(data: SumaclustClustersFormat) -> OTUAssignmentDirectoryFormat:
    with importing():
        lines = read_lines(data.path)
        if lines[0].startswith(">"):
            otus = [_fasta_member(line) for line in lines if line.startswith(">")]
        else:
            otus = [(otu, members) for otu, *members in map(str.split, lines)]
            if bare := [otu for otu, members in otus if otu not in members]:
                raise InputError(
                    "Give sumaclust's OTU map, in which each centre is followed by its "
                    f"members, itself included. That fails for {quoted(bare)}."
                )
        return write_assignments(_assignments(otus))


def _fasta_member(header: str) -> tuple[str, list[str]]:
    centre = _SUMACLUST_CENTRE.search(header)
    if not centre:
        raise InputError(
            "Give sumaclust's output, in which each header has 'cluster=...;'. "
            f"One reads {quoted([header])}."
        )
    return centre[1], header[1:].split()[:1]


TRANSFORMERS = [_import_list, _import_uc, _import_swarm, _import_sumaclust, _export_list]
