"""Find the ids and lineages in a table, as databases, classifiers and R write them.

A column is taken for what it holds, or for its heading, and never for its place.
"""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import dropwhile, takewhile, zip_longest

from q2_otukernel.common.notes import warn
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.taxonomy.lineages import is_name
from q2_otukernel.core.taxonomy.notations import (
    from_named_ranks,
    from_sintax,
    starts_a_lineage,
)

Cells = Sequence[str]

_ID_HEADING = re.compile(
    r"#?((feature|z?otu|asv|seq|sequence)[ _.-]?)?id|(primary)?accession"
    r"|#?(feature|z?otu|asv)s?([ _.-]?name)?",
    re.I,
)
_TAXON_HEADING = re.compile(
    r"([a-z]+[ _.]?)?(taxonomy|lineage)|taxon|taxa|classification|path", re.I
)
_RANKS = (
    *("domain", "superkingdom", "kingdom", "supergroup", "subkingdom", "division"),
    *("phylum", "subdivision", "subphylum", "superclass", "class", "subclass"),
    *("superorder", "order", "suborder", "superfamily", "family", "subfamily", "tribe"),
    *("genus", "subgenus", "species", "subspecies"),
)
_RANK_HEADING = re.compile(
    rf"(?:tax[._])?({'|'.join(_RANKS)})(?:[ _.]name)?|(?:rank|level|ta)[ _.]?\d+", re.I
)
_TAXMAP = ["primaryAccession", "start", "stop"]
_COMMENT = re.compile(r"#(\s*$| [^\t]*\t*$|q2:)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_COMMAS = re.compile(r'("[^"]*"|[^\s,;]*|(?i:feature|#?otu) ID),')
# Where the decimal mark is a comma, a spreadsheet's CSV is A1;"Bacteria;Bacillota".
_SEMICOLONS = re.compile(r';"[^";]+;')
_SPACED = re.compile(r"((?i:(?:feature|#?otu) id)|\S+)\s*(?:(\d+|Size)\s+)?(.*)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?", re.I)
_SCORED = re.compile(r"(.*)\(([01]\.\d+)\)")
# Ranks may be parted by other marks than semicolons, or by spaces before their labels.
_OTHER_SEPARATORS = [re.compile(rf"\s*{mark}\s*") for mark in (",", r"\|", ">", "/")]
_OTHER_SEPARATORS.append(re.compile(r"\s+(?=[a-z]__)"))
_HEADER_ROWS = 10  # a title may stand above the header
_SAMPLED = 1000  # cells that show what a column holds
_LEAST_CONFIDENCE = 0.8  # what RDP and SINTAX advise
_REMEDY = "Give each row of the taxonomy an id, a tab and a lineage"


def ids_and_lineages(text: str) -> tuple[Cells, Cells]:
    """Return each row's id, and its lineage with semicolons between the ranks."""
    if "\0" in text:
        raise InputError("Save the taxonomy as plain UTF-8 text: it holds a zero byte.")
    headings, rows = _below_header(_rows(text))
    if not rows:
        raise InputError("Give a taxonomy with at least one row. This one is empty.")
    columns = list(zip_longest(*rows, fillvalue=""))
    while len(columns) > max(len(headings), 2) and not any(columns[-1]):
        columns.pop()
    wider = 2 * sum(len(row) > len(headings) for row in rows) >= len(rows)
    if headings and wider and len(columns) == len(headings) + 1:
        headings = ["", *headings]  # R gives its row names no heading
    elif headings and _is_rank(headings[0]) and len(columns) > len(headings):
        widest = max(rows, key=len)
        raise InputError(
            "Give each column of the taxonomy a heading, that of the ids too. It has "
            f"{len(headings)} headings, but one row has {len(columns)} cells: "
            f"{quoted([' '.join(widest)])}."
        )
    headings = [*headings, *[""] * len(columns)][: len(columns)]
    used, texts = _lineages(headings, columns, rows)
    ids = _ids(headings, columns, used)
    for id_, lineage, row in zip(ids, texts, rows, strict=True):
        # An open quote shows a cell that held a tab or a line break.
        if not id_ or len(row) <= min(used) or lineage.count('"') % 2:
            raise InputError(f"{_REMEDY}. One reads {quoted([' '.join(row)])}.")
    # A lone name that begins no other lineage may be a heading that is not known here.
    first = texts[0]
    if not any(headings) and ";" not in first and not _is_top(first, texts[1:]):
        raise InputError(
            "Start the taxonomy with the headings 'Feature ID' and 'Taxon'. Its first row "
            f"could be headings or data: {quoted(rows[0])}."
        )
    return ids, texts


def _rows(text: str) -> list[list[str]]:
    """Part cells by tabs or, where rows have none, as in CSV or by the first space."""
    lines = [
        line for line in text.split("\n") if line.strip(" \t,") and not _COMMENT.match(line)
    ]
    if lines and "\t" not in text and (delimiter := _delimiter(lines)):
        try:
            rows = csv.reader(lines, delimiter=delimiter)
            return [[cell.strip() for cell in row] for row in rows]
        except csv.Error as error:
            raise InputError(f"{_REMEDY}. This file has {error}.") from error
    return [
        [_unquoted(cell) for cell in (line.split("\t") if "\t" in line else _spaced(line))]
        for line in lines
    ]


def _delimiter(lines: Cells) -> str | None:
    """Semicolons and spaces are within lineages too, so headings or quotes show them."""
    if _mostly(_SEMICOLONS.search, [line for line in lines if line.count(";") > 1]):
        return ";"
    for delimiter in ";", " ":
        # Without R's quotes, a space may as well be within a name or a title.
        cells = lines[0].split(delimiter)
        headings = [_unquoted(x) for x in cells if delimiter == ";" or x.startswith('"')]
        if sum(map(_is_rank, headings)) > 1:
            return delimiter
    return "," if _mostly(_COMMAS.match, lines) else None


def _spaced(line: str) -> list[str]:
    match = _SPACED.search(line)
    # In a file parted by semicolons, the first space is within the lineage.
    if not match or match[1].endswith(";") or "," in match[1]:
        return [line]
    return [cell for cell in match.groups() if cell]


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting; RDP's quotes around single names stay."""
    cell = cell.strip()
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _below_header(rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Return the headings, if there are any, and the rows of data."""
    for number, row in enumerate(rows[:_HEADER_ROWS]):
        if _is_rdp_call(row) or any(";" in x or starts_a_lineage(x) for x in row[1:]):
            break
        named = any(map(_TAXON_HEADING.fullmatch, row)) or _ID_HEADING.fullmatch(row[0])
        if len(row) > 1 and (named or sum(map(_is_rank, row)) > 1):
            while not row[-1]:
                row.pop()
            return row, rows[number + 1 :]
    data = list(dropwhile(_could_be_title, rows))
    # Where ids have spaces, such a row may be a feature with no lineage.
    return [], rows if any(" " in row[0] for row in data) else data


def _could_be_title(row: Cells) -> bool:
    return " " in row[0] and ";" not in row[0] and not any(row[1:])


def _lineages(
    headings: Cells, columns: Sequence[Cells], rows: Sequence[Cells]
) -> tuple[list[int], Cells]:
    """Return the columns that the lineages are in, and their text."""
    if not any(headings) and any(map(_is_rdp_call, rows[:_SAMPLED])):
        return [1], _confident([_rdp_call(row) for row in rows], from_named_ranks)
    headed = [i for i, heading in enumerate(headings) if _TAXON_HEADING.fullmatch(heading)]
    ranked = [i for i, heading in enumerate(headings) if _is_rank(heading)]
    holding = [i for i, cells in enumerate(columns) if _holds_lineages(cells)]
    if len(ranked) > 1:
        holding = [i for i in holding if i not in ranked]
    if len(columns) == 4 and set(columns[2]) <= {"+", "-", ""} and _is_sintax(columns[1]):
        holding = [3]  # SINTAX's calls, and the same cut at the user's confidence
    if not holding and len(ranked) > 1:
        return ranked, _joined([columns[i] for i in _from_the_top(ranked, headings)])
    if not holding and not headed and (run := _run_of_ranks(columns)):
        return run, _joined([columns[i] for i in run])
    # Another column of lineages does not overrule our own heading, as over `Best guess`.
    chosen = [i for i in headed if i in holding or headings[:2] == ["Feature ID", "Taxon"]]
    chosen = chosen or holding or headed
    if len(chosen) > 1:
        raise InputError(
            "Keep one column of lineages, or name one of them Taxon. This taxonomy has "
            f"several: {quoted(headings[i] or f'column {i + 1}' for i in chosen)}."
        )
    if not chosen or not any(columns[chosen[0]]):
        raise InputError(
            f"{_REMEDY}, under the headings 'Feature ID' and 'Taxon'. No column holds "
            f"names parted by semicolons; the first row reads {quoted(rows[0])}."
        )
    if numbers := [cell for cell in set(columns[chosen[0]]) if _NUMBER.fullmatch(cell)]:
        raise InputError(
            f"{_REMEDY} of names. Column {chosen[0] + 1} has numbers: "
            f"{quoted(sorted(numbers))}."
        )
    return chosen, _with_semicolons(columns[chosen[0]])


def _ids(headings: Cells, columns: Sequence[Cells], used: list[int]) -> Cells:
    if headings[:3] == _TAXMAP and len(set(columns[0])) < len(columns[0]):
        # A genome has several copies of the gene, which SILVA's FASTA files name so.
        return [".".join(parts) for parts in zip(*columns[:3], strict=True)]
    free = [i for i in range(len(columns)) if i not in used]
    if not free:
        raise InputError(f"{_REMEDY}. This one has no column of ids.")
    headed = [i for i in free if _ID_HEADING.fullmatch(headings[i])]
    # R's row names are the ids, unless they are only its row numbers.
    first = columns[free[0]]
    row_names = not headings[free[0]] and not all(map(str.isdigit, first))
    if headed and not row_names:
        return columns[headed[0]]
    others = [i for i in free[1:] if headings[i] and _could_be_ids(columns[i])]
    if others and not headings[free[0]] and _are_row_numbers(first):
        raise InputError(
            "Name the column of ids 'Feature ID'. The first column only counts the rows, "
            f"so the ids could be under {quoted(headings[i] for i in others)}."
        )
    return first


def _could_be_ids(cells: Cells) -> bool:
    return len(set(cells)) == len(cells) and not _mostly(_NUMBER.fullmatch, cells)


def _are_row_numbers(cells: Cells) -> bool:
    """pandas counts its rows from 0, and R from 1."""
    return any(
        all(cell == str(number) for number, cell in enumerate(cells, start))
        for start in (0, 1)
    )


def _mostly(test: Callable[..., object], values: Sequence[object]) -> bool:
    sample = values[:: len(values) // _SAMPLED + 1]
    return 2 * sum(bool(test(value)) for value in sample) > len(sample)


def _named(cells: Cells) -> list[str]:
    return [cell for cell in cells[:: len(cells) // _SAMPLED + 1] if is_name(cell)]


def _is_rank(heading: str) -> bool:
    return bool(_RANK_HEADING.fullmatch(heading))


def _is_top(name: str, texts: Cells) -> bool:
    if starts_a_lineage(name) or not is_name(name):
        return True
    return any(text.split(";")[0] == name for text in texts)


def _separator(cells: Cells) -> re.Pattern[str] | None:
    """Find another mark than the semicolon that follows the domain in these cells."""
    named = _named(cells)
    if any(";" in cell.rstrip(";") for cell in named):
        return None
    for separator in _OTHER_SEPARATORS:
        parted = [names for names in map(separator.split, named) if len(names) > 1]
        if _mostly(lambda names: starts_a_lineage(names[0]), parted):
            return separator
    return None


def _holds_lineages(cells: Cells) -> bool:
    # A lineage may stop at its domain. Ids such as a;size=12 are not lineages.
    deep = [cell for cell in _named(cells) if not starts_a_lineage(cell) or ";" in cell]
    parted = _mostly(lambda cell: re.search(r";[^=]*$", cell), deep)
    return parted or _separator(cells) is not None


def _is_sintax(cells: Cells) -> bool:
    return _mostly(re.compile(r"[a-z]:[^;]*;?").fullmatch, _named(cells))


def _with_semicolons(cells: Cells) -> Cells:
    separator = _separator(cells)
    if _is_sintax(cells):
        cells = [cell.rstrip(";") if cell[1:2] == ":" else "" for cell in cells]
        if _mostly(_SCORED.match, _named(cells)):
            calls = [re.findall(r"([a-z]):(.*?)\(([01]\.\d+)\)", cell) for cell in cells]
            cells = _confident(
                calls, lambda *x: ",".join(map(":".join, zip(*x, strict=True)))
            )
        return from_sintax(cells)
    return [separator.sub(";", cell) for cell in cells] if separator else cells


def _from_the_top(ranked: list[int], headings: Cells) -> list[int]:
    """Sort columns by rank, since some programs start with the species."""
    matches = [_RANK_HEADING.fullmatch(headings[i]) for i in ranked]
    names = [match[1].lower() for match in matches if match and match[1]]
    if len(set(names)) < len(names):
        raise InputError(
            "Keep one column for each rank. This taxonomy has "
            f"{quoted(headings[i] for i in ranked)}."
        )
    if len(names) < len(ranked):
        return ranked
    return [i for _, i in sorted(zip(map(_RANKS.index, names), ranked, strict=True))]


def _run_of_ranks(columns: Sequence[Cells]) -> list[int]:
    """Without headings, ranks run from a column of domains up to one of numbers."""
    for start in range(1, len(columns)):
        if _mostly(starts_a_lineage, _named(columns[start])):
            return list(
                takewhile(
                    lambda i: not _mostly(_NUMBER.fullmatch, _named(columns[i])),
                    range(start, len(columns)),
                )
            )
    return []


def _joined(columns: Sequence[Cells]) -> list[str]:
    for cells in columns:
        if _mostly(_NUMBER.fullmatch, _named(cells)):
            raise InputError(
                f"Give each rank's names, not numbers such as {quoted(_named(cells)[:1])}."
            )
        if several := [cell for cell in set(cells) if ";" in cell.rstrip(";")]:
            raise InputError(
                "Give one name at each rank, or part several by '/': a semicolon starts "
                f"the next rank. Found {quoted(sorted(several))}."
            )
    return [";".join(x.rstrip(";") for x in row) for row in zip(*columns, strict=True)]


def _is_rdp_call(row: Cells) -> bool:
    """RDP's classifier writes the id and strand, then each name, rank and confidence."""
    return len(row) > 4 and row[3] in ("rootrank", *_RANKS) and bool(_NUMBER.match(row[4]))


def _rdp_call(row: Cells) -> list[tuple[str, ...]]:
    triples = list(zip(row[3::3], row[2::3], row[4::3], strict=False))
    if not all(_NUMBER.fullmatch(score) for _, name, score in triples if name):
        raise InputError(
            f"Give RDP's output as it was written. One row reads {quoted([' '.join(row)])}."
        )
    return [triple for triple in triples if triple[1]]


def _confident(
    calls: Sequence[Sequence[tuple[str, ...]]], write: Callable[[Cells, Cells], str]
) -> list[str]:
    """Cut lists of (rank, name, confidence), which go on below what is worth trusting."""

    def trusted(triple: tuple[str, ...]) -> bool:
        score = triple[2].replace(",", ".")
        return float(score.rstrip("%")) / (100 if "%" in score else 1) >= _LEAST_CONFIDENCE

    kept = [list(takewhile(trusted, call)) for call in calls]
    if cut := sum(len(a) < len(b) for a, b in zip(kept, calls, strict=True)):
        warn(
            f"{cut:,} of {len(calls):,} lineages were cut at the last rank with a "
            f"confidence of {_LEAST_CONFIDENCE}."
        )
    return [write([x[0] for x in call], [x[1] for x in call]) for call in kept]
