"""Reference sequences, ordered by lineage so that every clade is one run of them."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from q2_otukernel.core.memory import require_memory
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages, shared_depth
from q2_otukernel.core.threads import map_blocks, spans

# Four bases a byte, the first highest: two bytes in a row read as an 8-mer.
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)
_UNPACKED = (np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3).view(np.uint32).ravel()
_GATHER = np.uint32(0x40100401)  # a product with this has four bases in its top byte
_LETTERS = bytes.maketrans(bytes(range(5)), b"ACGTN")
_CHUNK = 1 << 18
_OUTGROUPS = 20  # one taxon in this many, at either end, may lie outside the main clade


@dataclass(frozen=True, eq=False)
class Reference:
    """A *taxon* is a distinct lineage; taxon t has the sequences from ``starts[t]`` on.

    Sequence i is ``codes[offsets[i]:offsets[i + 1]]``. A read that is nearest to it
    can be named down to ``ceilings[i]`` ranks: fewer than its lineage has, where
    another taxon holds the very same sequence as often.
    """

    taxa: Sequence[Lineage]
    separator: str
    starts: np.ndarray
    offsets: np.ndarray
    packed: np.ndarray
    ambiguous: np.ndarray
    ceilings: np.ndarray

    @classmethod
    def of(cls, sequences: Sequences, taxonomy: Lineages) -> "Reference":
        """Join sequences to their lineages. Neither ids nor order leave a trace."""
        return SortedSequences(sequences, taxonomy).reference(np.ones(len(sequences), bool))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def codes(self) -> np.ndarray:
        quads = np.empty(len(self.packed), np.uint32)
        runs = [slice(*span) for span in spans(len(quads), _CHUNK)]
        map_blocks(
            lambda run: _UNPACKED.take(self.packed[run], 0, quads[run], "clip"), runs
        )
        codes = quads.view(np.uint8)[: self.offsets[-1]]
        codes[self.ambiguous] = AMBIGUOUS
        codes.flags.writeable = False
        return codes

    def sequences(self) -> Sequences:
        """Give the sequences back, with N for every ambiguous base and without ids."""
        letters = self.codes.tobytes().translate(_LETTERS)
        return Sequences(np.full(len(self), "", object), letters, self.offsets)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def taxon_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.taxa)), self.sizes)

    @cached_property
    def depths(self) -> np.ndarray:
        return np.fromiter(map(len, self.taxa), np.int64, len(self.taxa))

    @cached_property
    def stops_early(self) -> np.ndarray:
        """Mark the taxa whose lineages others continue, as a family's beside its genera."""
        return np.array([b[: len(a)] == a for a, b in pairwise([*self.taxa, ()])])

    @cached_property
    def clades(self) -> np.ndarray:
        """Number each taxon's clade at each rank, in rising order down a column.

        Below the end of its lineage, a taxon is a clade of its own.
        """
        shared = np.array([0, *(shared_depth(a, b) for a, b in pairwise(self.taxa))])
        return np.cumsum(shared[:, None] <= np.arange(self.depths.max()), axis=0)

    @cached_property
    def trunk(self) -> int:
        """Count the ranks that all taxa share or, below the first, all but outgroups."""
        named = np.flatnonzero(~self.stops_early)
        if len(named) == 1:
            return 0
        ends = np.array([0, len(named) // _OUTGROUPS])
        every, most = self.shared_depths(named[ends], named[-1 - ends]).tolist()
        return most if most > 1 else every

    def shared_depths(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Count the ranks that pairs of taxa have in common."""
        return np.minimum((self.clades[a] == self.clades[b]).sum(axis=-1), self.depths[a])

    def known_depth(self, lineage: Lineage) -> int:
        """Count the ranks of a lineage that some taxon here has too."""
        place = bisect(self.taxa, lineage)
        beside = self.taxa[max(place - 1, 0) : place + 1]
        return max(shared_depth(lineage, taxon) for taxon in beside)


def require_room(needed: float, sequences: int) -> None:
    """Refuse a step on a reference that needs more bytes than are free."""
    job = f"{sequences:,} reference sequences"
    require_memory(needed, job, "Dereplicate or cluster the reference")


class SortedSequences:
    """Sequences in order of lineage and letters, for making references of some of them."""

    def __init__(self, sequences: Sequences, taxonomy: Lineages) -> None:
        self._sequences, self._separator = sequences, taxonomy.separator
        self._taxa, texts = sorted(set(taxonomy.lineages)), sequences.texts()
        number_of = {taxon: number for number, taxon in enumerate(self._taxa)}
        self._taxon_of = np.array([number_of[each] for each in taxonomy.lineages])
        by_text = np.array(sorted(range(len(texts)), key=texts.__getitem__))
        changes = [texts[a] != texts[b] for a, b in pairwise(by_text.tolist())]
        self._text_of = np.cumsum([0, *changes])[np.argsort(by_text)]
        self._order = np.lexsort([self._text_of, self._taxon_of])

    def reference(self, kept: np.ndarray) -> Reference:
        """Take the sequences where the mask is true."""
        rows, codes = self._order[kept[self._order]], self._sequences.codes
        numbers, firsts, sizes = np.unique(
            self._taxon_of[rows], return_index=True, return_counts=True
        )
        taxa = [self._taxa[number] for number in numbers.tolist()]
        taxon_of = np.repeat(np.arange(len(taxa)), sizes)
        bounds = self._sequences.offsets[rows[:, None] + [0, 1]]
        packed, ambiguous = _pack(np.concatenate([codes[a:b] for a, b in bounds.tolist()]))
        return Reference(
            taxa=taxa,
            separator=self._separator,
            starts=np.append(firsts, len(rows)),
            offsets=np.append(0, np.cumsum(np.diff(bounds))),
            packed=packed,
            ambiguous=ambiguous,
            ceilings=_ceilings(taxa, taxon_of, self._text_of[rows]),
        )


def _ceilings(taxa: list[Lineage], taxon_of: np.ndarray, text_of: np.ndarray) -> np.ndarray:
    """For each sequence, the depth that the taxa with most copies of it share.

    A copy whose lineage stops early does not dispute one that continues it.
    """
    rows_of = defaultdict(list)
    for row in np.flatnonzero(np.bincount(text_of)[text_of] > 1).tolist():
        rows_of[text_of[row]].append(row)
    ceilings = np.array(list(map(len, taxa)), np.uint8)[taxon_of]
    for rows in rows_of.values():
        # Lineages come sorted: one is just before any that continues it, and the first
        # and last leader bound their common ancestor.
        copies = Counter(taxa[taxon_of[row]] for row in rows)
        rivals = [a for a, b in pairwise([*copies, ()]) if b[: len(a)] != a]
        most = max(copies[each] for each in rivals)
        leaders = [each for each in rivals if copies[each] == most]
        for row in rows:
            ceilings[row] = min(
                shared_depth(taxa[taxon_of[row]], leaders[i]) for i in (0, -1)
            )
    return ceilings


def _pack(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the packed bases, with a spare byte, and where the ambiguous ones are."""
    packed = np.zeros(len(codes) // 4 + 2, np.uint8)

    def pack(span: tuple[int, int]) -> np.ndarray:
        chunk = codes[slice(*span)]
        quads = (np.pad(chunk, (0, -len(chunk) % 4)) & 3).view("<u4")
        packed[span[0] // 4 :][: len(quads)] = quads * _GATHER >> 24
        return span[0] + np.flatnonzero(chunk >= AMBIGUOUS)

    return packed, np.concatenate(map_blocks(pack, spans(len(codes), 4 * _CHUNK)))
