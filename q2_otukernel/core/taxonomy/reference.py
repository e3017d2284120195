"""Reference sequences, ordered by lineage so that every clade is one run of them."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages, shared_depth
from q2_otukernel.core.threads import map_blocks, spans

# Four bases a byte, the first highest: two bytes in a row read as an 8-mer.
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)
_UNPACKED = (np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3).view(np.uint32).ravel()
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
        members = defaultdict(list)
        for lineage, text in zip(taxonomy.lineages, sequences.texts(), strict=True):
            members[lineage].append(text)
        taxa = sorted(members)
        starts = np.cumsum([0, *(len(members[taxon]) for taxon in taxa)])
        pairs = [(taxon, text) for taxon in taxa for text in sorted(members.pop(taxon))]
        ceilings = _ceilings(pairs)
        ordered = Sequences.of((), [text for _, text in pairs])
        del pairs
        packed, ambiguous = _pack(ordered.codes)
        separator, offsets = taxonomy.separator, ordered.offsets
        return cls(taxa, separator, starts, offsets, packed, ambiguous, ceilings)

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


def _ceilings(pairs: list[tuple[Lineage, bytes]]) -> np.ndarray:
    """For each sequence, the depth that the taxa with most copies of it share.

    A copy whose lineage stops early does not dispute one that continues it.
    """
    rows_of = defaultdict(list)
    for row, (_, text) in enumerate(pairs):
        rows_of[text].append(row)
    ceilings = np.array([len(lineage) for lineage, _ in pairs], np.uint8)
    for rows in (rows for rows in rows_of.values() if len(rows) > 1):
        # Lineages come sorted: one is just before any that continues it, and the first
        # and last leader bound their common ancestor.
        copies = Counter(pairs[row][0] for row in rows)
        rivals = [a for a, b in pairwise([*copies, ()]) if b[: len(a)] != a]
        most = max(copies[each] for each in rivals)
        leaders = [each for each in rivals if copies[each] == most]
        for row in rows:
            ceilings[row] = min(shared_depth(pairs[row][0], leaders[i]) for i in (0, -1))
    return ceilings


def _pack(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the packed bases, with a spare byte, and where the ambiguous ones are."""
    packed = np.zeros(len(codes) // 4 + 2, np.uint8)
    ambiguous = []
    for start, stop in spans(len(codes), 4 * _CHUNK):
        chunk = codes[start:stop]
        ambiguous.append(start + np.flatnonzero(chunk >= AMBIGUOUS))
        for place, shift in enumerate(_SHIFTS):
            bases = chunk[place::4]
            packed[start // 4 :][: len(bases)] |= (bases & 3) << shift
    return packed, np.concatenate(ambiguous)
