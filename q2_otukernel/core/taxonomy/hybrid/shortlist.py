"""Choose the references that a read is aligned to: those that share most words.

Each taxon sends its best few, so that a large one cannot crowd out its rivals.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.taxonomy.alignment import MOST_ALIGNED
from q2_otukernel.core.taxonomy.hybrid.measures import TAXA

# How many references the first taxon sends, the second, and so on.
QUOTAS = (8, 6, 5, 4, 3, 3, 2, 2, 2, 2, 2, 2, *[1] * 20)
assert len(QUOTAS) == TAXA
assert sum(QUOTAS) <= MOST_ALIGNED


class Shortlist(NamedTuple):
    """The i-th taxon sends ``members[bounds[i]:bounds[i + 1]]``, best first."""

    taxa: np.ndarray
    bounds: np.ndarray
    members: np.ndarray
    keys: np.ndarray

    @classmethod
    def empty(cls) -> "Shortlist":
        return cls(
            *(np.zeros(size, np.int64) for size in (TAXA, TAXA + 1, MOST_ALIGNED, TAXA))
        )


@njit
def choose(
    shared: np.ndarray, starts: np.ndarray, precedence: np.ndarray, out: Shortlist
) -> int:
    """Fill the shortlist and return its number of taxa; none shares no word.

    ``shared`` counts the read's words in each reference, and ``starts`` bounds the taxa.
    Of taxa that share equally many, the one of higher ``precedence`` comes first.
    """
    taxa, bounds, members, keys = out
    count = 0
    for taxon in range(len(precedence)):
        most = np.uint16(0)
        for member in range(np.uint64(starts[taxon]), np.uint64(starts[taxon + 1])):
            most = max(most, shared[member])
        key = np.int64(most) << 32 | precedence[taxon]
        if most > 0 and (count < TAXA or key > keys[TAXA - 1]):
            count = _insert(key, taxon, keys, taxa, count)
    for i in range(count):
        own, sent = members[bounds[i] : bounds[i] + QUOTAS[i]], 0
        for member in range(starts[taxa[i]], starts[taxa[i] + 1]):
            key = np.int64(shared[member])
            if key > 0 and (sent < len(own) or key > keys[sent - 1]):
                sent = _insert(key, member, keys, own, sent)
        bounds[i + 1] = bounds[i] + sent
    return count


@inline
def _insert(key: int, item: int, keys: np.ndarray, items: np.ndarray, count: int) -> int:
    """Keep ``items`` in falling order of key; once full, the last one drops out."""
    place = min(count, len(items) - 1)
    while place > 0 and keys[place - 1] < key:
        keys[place], items[place] = keys[place - 1], items[place - 1]
        place -= 1
    keys[place], items[place] = key, item
    return min(count + 1, len(items))
