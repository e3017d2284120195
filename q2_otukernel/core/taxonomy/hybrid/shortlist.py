"""Choose the references that a read is aligned to: those that share most words.

Each taxon sends its best few, so that a large one cannot crowd out its rivals.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import trailing_zeros
from q2_otukernel.core.jit import inline_no_refcount
from q2_otukernel.core.lanes import bits_of, load
from q2_otukernel.core.taxonomy.alignment import MOST_ALIGNED
from q2_otukernel.core.taxonomy.hybrid.measures import TAXA

# How many references the first taxon sends, the second, and so on.
QUOTAS = (8, 6, 5, 4, 3, 3, 2, 2, 2, 2, 2, 2, *[1] * 20)
assert len(QUOTAS) == TAXA
assert sum(QUOTAS) <= MOST_ALIGNED
_AT_ONCE = 64  # references whose counts are compared with a floor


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


@inline_no_refcount
def choose(
    shared: np.ndarray,
    starts: np.ndarray,
    taxon_of: np.ndarray,
    precedence: np.ndarray,
    out: Shortlist,
) -> int:
    """Fill the shortlist and return its number of taxa; none shares no word.

    ``shared`` counts the read's words in each reference, and is padded with zeros to
    whole vectors. ``starts`` bounds the taxa. Of taxa that share equally many, the one
    of higher ``precedence`` comes first.
    """
    taxa, bounds, members, keys = out
    floor, count = _floor(shared, out), 0
    member = next_reaching(shared, 0, len(taxon_of), floor)
    while member < len(taxon_of):
        taxon, most = taxon_of[member], np.int64(0)
        stop = starts[taxon + 1]
        while member < stop:
            most = np.int64(shared[member])
            member = next_reaching(shared, member + 1, stop, most + 1)
        key = most << 32 | precedence[taxon]
        if count < TAXA or key > keys[TAXA - 1]:
            count = _insert(key, taxon, keys, taxa, 0, count, TAXA)
            if count == TAXA:
                floor = keys[TAXA - 1] >> 32
        member = next_reaching(shared, stop, len(taxon_of), floor)
    for i in range(count):
        quota, sent, stop = QUOTAS[i], 0, starts[taxa[i] + 1]
        member = next_reaching(shared, starts[taxa[i]], stop, 1)
        while member < stop:
            key = np.int64(shared[member])
            sent = _insert(key, member, keys, members, bounds[i], sent, quota)
            floor = keys[sent - 1] + 1 if sent == quota else 1
            member = next_reaching(shared, member + 1, stop, floor)
        bounds[i + 1] = bounds[i] + sent
    if count < TAXA:
        bounds[TAXA] = 0  # tells the next read that this list gives no floor
    return count


@inline_no_refcount
def _floor(shared: np.ndarray, last: Shortlist) -> int:
    """Give a count that TAXA taxa reach: a full list for another read names some."""
    if not last.bounds[TAXA]:
        return 1
    least = shared[last.members[0]]
    for i in range(TAXA):
        least = min(least, shared[last.members[last.bounds[i]]])
    return max(least, 1)


@inline_no_refcount
def next_reaching(shared: np.ndarray, start: int, stop: int, floor: int) -> int:
    """Return the first reference from ``start`` on that reaches a floor, or ``stop``."""
    while start < stop:
        skipped = start % _AT_ONCE
        found = bits_of(load(shared, start - skipped, _AT_ONCE) >= floor) >> np.uint64(
            skipped
        )
        if found:
            return min(start + int(np.int64(trailing_zeros(found))), stop)
        start += _AT_ONCE - skipped
    return stop


@inline_no_refcount
def _insert(
    key: int,
    item: int,
    keys: np.ndarray,
    items: np.ndarray,
    first: int,
    count: int,
    room: int,
) -> int:
    """Keep ``items`` from ``first`` on in falling order of key; the last may drop out."""
    place = min(count, room - 1)
    while place > 0 and keys[place - 1] < key:
        keys[place], items[first + place] = keys[place - 1], items[first + place - 1]
        place -= 1
    keys[place], items[first + place] = key, item
    return min(count + 1, room)
