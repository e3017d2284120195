"""Citations in a paragraph of methods, from the plugin's own bibliography."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import qiime2

from q2_otukernel import __version__
from q2_otukernel.common.page import Draft, Section
from q2_otukernel.common.registration import CITATIONS

_LISTED_AUTHORS = 3


@dataclass
class Citer:
    """Call it with keys of citations.bib; it remembers them for the references."""

    keys: set[str] = field(default_factory=set)

    def __call__(self, *keys: str) -> str:
        self.keys.update(keys)
        return "; ".join(map(_in_text, keys))

    def section(self, sentences: Iterable[str]) -> Section:
        """Make the section, whose paragraph starts by naming the programs."""
        programs = (
            f"Data were analysed with q2-otukernel {__version__} in QIIME 2 "
            f"{qiime2.__version__} ({self('bolyen2019qiime2')})."
        )
        text = " ".join(filter(None, [programs, *sentences]))
        advice = "To paste into a manuscript, after how the reads were made and denoised."
        return Section("Methods", [advice, Draft(text, sorted(map(_reference, self.keys)))])


def listed(words: Sequence[str]) -> str:
    """Join words as a sentence does: a, b and c."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _in_text(key: str) -> str:
    fields = CITATIONS[key].fields
    names = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    return f"{listed(names) if len(names) < 3 else names[0] + ' et al.'} {fields['year']}"


def _reference(key: str) -> str:
    fields = CITATIONS[key].fields
    authors = fields["author"].split(" and ")
    names = [_with_initials(author) for author in authors[:_LISTED_AUTHORS]]
    names += ["et al"] * (len(authors) > _LISTED_AUTHORS)
    place = fields.get("journal") or fields.get("booktitle") or fields.get("publisher", "")
    pages = ":".join(filter(None, [fields.get("volume"), fields.get("pages")]))
    source = f"{place} {pages.replace('--', '-')}".strip()
    parts = (
        ", ".join(names),
        fields["year"],
        fields["title"],
        source,
        f"doi:{fields['doi']}",
    )
    return ". ".join(filter(None, parts))


def _with_initials(author: str) -> str:
    surname, _, given = author.partition(", ")
    return f"{surname} {''.join(filter(str.isupper, given))}"
