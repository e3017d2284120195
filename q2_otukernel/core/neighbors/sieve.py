"""The lossless index: rule out 512 sequences at a time by counting their misses.

A probe is a test that a sequence can miss only by differing from the query, such
as holding one of its words. The index has a row of bits for each probe:

                 tile 0      tile 1
    probe 0    0100 ... 1  1101 ... 0     a bit for each sequence, set if it misses
    probe 1    1110 ... 0  1111 ... 1

A query names probes that no one difference can spoil two of, so a sequence that
misses more of them than the cutoff allows differences is far. Similar sequences
lie in the same tile, and the rarest probes go first: most tiles end after 16 rows.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.bits import full_adder, popcount, trailing_zeros
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros, bits_of, filled, load, store
from q2_otukernel.core.neighbors.dispatch import typed_once

LANES = 64
TILE = 8 * LANES
# Misses are added eight rows at a time.
GROUP = 8
# A probe's grade: 0 if nearly every sequence misses it, up to USELESS if none does.
_GRADE_EDGES = (0.97, 0.85, 0.5, 0.1, 0.0)
USELESS = len(_GRADE_EDGES)
_MOST_COUNTER_BITS = 24
# After a round that drops sequences from fewer bytes of a tile, another would rarely pay.
_LEAST_DROPPED = 3


@typed_once
class Sieve(NamedTuple):
    """Rows of ``stride`` bytes. The last is empty, and fills up a group of probes."""

    misses: np.ndarray
    stride: int
    grades: np.ndarray


@typed_once
class Sifter(NamedTuple):
    """One thread's query. Round r reads the rows that start at ``rows[r, :counts[r]]``."""

    sieve: Sieve
    rows: np.ndarray
    counts: np.ndarray
    counter: np.ndarray
    every_tile: np.ndarray
    survivors: np.ndarray


def empty_sieve(probes: int, sequences: int) -> Sieve:
    # With an odd count of tiles, the rows fall in different sets of the cache.
    stride = (-(-sequences // TILE) | 1) * LANES
    return Sieve(
        aligned_zeros(((probes + 1) * stride,), np.uint8),
        stride,
        np.zeros(probes, np.uint8),
    )


def grade_probes(sieve: Sieve, sequences: int) -> None:
    """Set the grades of a filled sieve."""
    rows = sieve.misses.view(np.uint64).reshape(-1, sieve.stride // 8)[:-1]
    missed = _bits_in_rows(rows) / sequences
    sieve.grades[:] = np.digitize(missed, _GRADE_EDGES, right=True)


@njit
def _bits_in_rows(rows: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(rows), np.uint64)
    for row in range(len(rows)):
        for word in rows[row]:
            counts[row] += popcount(word)
    return counts


def new_sifter(sieve: Sieve, rounds: int, longest: int) -> Sifter:
    """Make room for rounds of at most ``longest`` probes."""
    return Sifter(
        sieve,
        rows=np.empty((rounds, longest + GROUP), np.int64),
        counts=np.zeros(rounds, np.int64),
        counter=aligned_zeros((_MOST_COUNTER_BITS * LANES,), np.uint8),
        every_tile=np.arange(sieve.stride // LANES, dtype=np.int32),
        survivors=np.empty(8 * sieve.stride + 1, np.int32),
    )


@inline_no_refcount
def set_round(sifter: Sifter, round_: int, probes: np.ndarray) -> None:
    """Choose a round's probes, of which negative ones are skipped.

    Few tiles outlast the first round, so only that one is put in order of grade.
    """
    sieve, rows, count = sifter.sieve, sifter.rows[round_], 0
    for grade in range(1 if round_ else USELESS):
        for probe in probes:
            if probe >= 0:
                rows[np.uint64(count)] = probe * sieve.stride
                count += round_ > 0 or sieve.grades[probe] == grade
    while count % GROUP:
        rows[count] = len(sieve.grades) * sieve.stride
        count += 1
    sifter.counts[round_] = count


@inline
def tiles_of(sifter: Sifter, start: int, stop: int) -> np.ndarray:
    """Return every tile that holds a sequence from start to stop."""
    return sifter.every_tile[start // TILE : (stop + TILE - 1) // TILE]


@inline
def _every_bit(value: int) -> Any:
    """Repeat the lowest bit of a value for every sequence of a tile."""
    return filled(-(value & 1), np.uint8, LANES)


@njit
def sift(
    sifter: Sifter, allowed: int, start: int, stop: int, tiles: np.ndarray
) -> np.ndarray:
    """Return the tiles' sequences from start to stop that survive, in order.

    A round is passed with at most ``allowed`` misses. A counter is spread over vectors,
    one for each of its bits, and starts so high that one miss too many overflows it.
    """
    (misses, _, _), rows, counts, counter, _, survivors = sifter
    bits = 3
    while allowed >> bits:
        bits += 1
    first = (1 << bits) - 1 - allowed
    words = counter[:LANES].view(np.uint64)
    found = 0
    for tile in tiles:
        at = tile * LANES
        far = filled(0, np.uint8, LANES)
        for round_ in range(len(counts)):
            before = far
            ones = _every_bit(first)
            twos = _every_bit(first >> 1)
            fours = _every_bit(first >> 2)
            for bit in range(3, bits):
                store(counter, bit * LANES, _every_bit(first >> bit))
            for group in range(0, counts[round_], GROUP):
                ones, a = _add_rows(ones, misses, at, rows, round_, group)
                ones, b = _add_rows(ones, misses, at, rows, round_, group + 2)
                twos, c = full_adder(twos, a, b)
                ones, a = _add_rows(ones, misses, at, rows, round_, group + 4)
                ones, b = _add_rows(ones, misses, at, rows, round_, group + 6)
                twos, d = full_adder(twos, a, b)
                fours, carry = full_adder(fours, c, d)
                for bit in range(3, bits):
                    held = load(counter, bit * LANES, LANES)
                    store(counter, bit * LANES, held ^ carry)
                    carry = held & carry
                far = far | carry
                if not bits_of(far != 255):
                    break
            dropped = popcount(bits_of(far != before))
            if not bits_of(far != 255) or dropped < np.uint64(_LEAST_DROPPED):
                break
        if bits_of(far != 255):
            store(counter, 0, ~far)
            for w in range(len(words)):
                word = words[w]
                while word:
                    sequence = tile * TILE + 64 * w + np.int64(trailing_zeros(word))
                    survivors[found] = sequence
                    found += start <= sequence < stop
                    word &= word - np.uint64(1)
    return survivors[:found]


@inline
def _add_rows(
    ones: Any, misses: np.ndarray, at: int, rows: np.ndarray, round_: int, place: int
) -> tuple[Any, Any]:
    a, b = rows[round_, np.uint64(place)], rows[round_, np.uint64(place + 1)]
    return full_adder(ones, load(misses, a + at, LANES), load(misses, b + at, LANES))


@typed_once
class Hits(NamedTuple):
    """The survivors that prove close, for a block of rows.

    Row ``queries[q]`` has ``counts[q]`` partners, which follow those of the rows before.
    They are rows too, in order. ``distances`` runs beside ``partners``, or is empty if
    only closeness matters.
    """

    queries: np.ndarray
    counts: np.ndarray
    partners: np.ndarray
    distances: np.ndarray


@inline_no_refcount
def keep(hits: Hits, total: int, partner: int, distance: float) -> int:
    """Add a partner after the ``total`` so far, and return the new total."""
    hits.partners[total] = partner
    if len(hits.distances):
        hits.distances[total] = distance
    return total + 1
