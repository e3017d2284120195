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

from q2_otukernel.core.bits import below, full_adder, popcount
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import aligned_zeros, bits_of, filled, load, store
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.hits import TILE, TILE_WORDS, Marks, list_marked

LANES = TILE // 8
# Misses are added eight rows at a time.
_GROUP = 8
# A probe's grade: 0 if nearly every sequence misses it, up to _USELESS if none does.
_GRADE_EDGES = (0.97, 0.85, 0.5, 0.1, 0.0)
_USELESS = len(_GRADE_EDGES)
# A counter has a vector for each of its bits. The low ones stay in registers.
LOW_BITS, _MOST_BITS = 3, 24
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
    marks: Marks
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


def new_counter() -> np.ndarray:
    return aligned_zeros((_MOST_BITS, LANES), np.uint8)


def new_sifter(sieve: Sieve, rounds: int, longest: int) -> Sifter:
    """Make room for rounds of at most ``longest`` probes."""
    return Sifter(
        sieve,
        rows=np.empty((rounds, longest + _GROUP), np.int64),
        counts=np.zeros(rounds, np.int64),
        counter=new_counter(),
        every_tile=np.arange(sieve.stride // LANES, dtype=np.int32),
        marks=Marks.empty(sieve.stride // LANES),
        survivors=np.empty(8 * sieve.stride, np.int32),
    )


@inline_no_refcount
def set_round(sifter: Sifter, round_: int, probes: np.ndarray) -> None:
    """Choose a round's probes, of which negative ones are skipped.

    Few tiles outlast the first round, so only that one is put in order of grade. Each pass
    writes every probe, and moves on past those to keep, which spares a branch.
    """
    sieve, rows, count = sifter.sieve, sifter.rows[round_], 0
    for grade in range(1 if round_ else _USELESS):
        for probe in probes:
            if probe >= 0:
                rows[np.uint64(count)] = probe * sieve.stride
                count += round_ > 0 or sieve.grades[probe] == grade
    while count % _GROUP:
        rows[count] = len(sieve.grades) * sieve.stride
        count += 1
    sifter.counts[round_] = count


@inline
def tiles_of(sifter: Sifter, start: int, stop: int) -> np.ndarray:
    """Return every tile that holds a sequence from start to stop."""
    return sifter.every_tile[start // TILE : (stop + TILE - 1) // TILE]


@inline
def counter_bits(allowed: int) -> int:
    bits = LOW_BITS
    while allowed >> bits:
        bits += 1
    return bits


@inline_no_refcount
def start_counter(counter: np.ndarray, bits: int, allowed: int) -> tuple[Any, Any, Any]:
    """Start so high that one more than is ``allowed`` overflows; return the low bits."""
    for bit in range(LOW_BITS, bits):
        store(counter, (bit, 0), _every_bit(~allowed >> bit))
    return _every_bit(~allowed), _every_bit(~allowed >> 1), _every_bit(~allowed >> 2)


@inline_no_refcount
def add_eights(counter: np.ndarray, bits: int, carry: Any) -> Any:
    """Add what the low bits carry, and mark the sequences whose counters overflow."""
    for bit in range(LOW_BITS, bits):
        held = load(counter, (bit, 0), LANES)
        store(counter, (bit, 0), held ^ carry)
        carry = held & carry
    return carry


@inline
def _every_bit(value: int) -> Any:
    """Repeat the lowest bit of a value for every sequence of a tile."""
    return filled(-(value & 1), np.uint8, LANES)


@njit
def sift(
    sifter: Sifter, allowed: int, start: int, stop: int, tiles: np.ndarray
) -> np.ndarray:
    """Return the tiles' sequences from start to stop that survive, in order."""
    none = found = np.int64(0)  # not a constant, for which the steps would compile again
    for entry in range(mark(sifter, allowed, start, stop, tiles, sifter.marks, none)):
        found = list_marked(sifter.marks, entry, sifter.survivors, found)
    return sifter.survivors[:found]


@inline_no_refcount
def mark(
    sifter: Sifter,
    allowed: int,
    start: int,
    stop: int,
    tiles: np.ndarray,
    marks: Marks,
    entries: int,
) -> int:
    """Add the survivors' tiles and masks after so many ``entries``; return the new count.

    A round is passed with at most ``allowed`` misses. ``ones``, ``twos`` and ``fours`` are
    the low bits of each sequence's count, and ``far`` marks those whose count overflowed.
    """
    misses = sifter.sieve.misses
    rows = sifter.rows
    counts = sifter.counts
    counter = sifter.counter
    bits = counter_bits(allowed)
    for tile in tiles:
        at = tile * LANES
        far = filled(0, np.uint8, LANES)
        for round_ in range(len(counts)):
            before = far
            ones, twos, fours = start_counter(counter, bits, allowed)
            for group in range(0, counts[round_], _GROUP):
                ones, a = _add_rows(ones, misses, at, rows, round_, group)
                ones, b = _add_rows(ones, misses, at, rows, round_, group + 2)
                twos, c = full_adder(twos, a, b)
                ones, a = _add_rows(ones, misses, at, rows, round_, group + 4)
                ones, b = _add_rows(ones, misses, at, rows, round_, group + 6)
                twos, d = full_adder(twos, a, b)
                fours, eights = full_adder(fours, c, d)
                far = far | add_eights(counter, bits, eights)
                if not bits_of(far != 255):
                    break
            dropped = popcount(bits_of(far != before))
            if not bits_of(far != 255) or dropped < np.uint64(_LEAST_DROPPED):
                break
        if bits_of(far != 255):
            marks.tiles[entries] = tile
            store(marks.masks.view(np.uint8), (entries, 0), ~far)
            # A tile at either end also holds sequences that were not asked for.
            if not start <= tile * TILE <= stop - TILE:
                for word in range(TILE_WORDS):
                    row = tile * TILE + 64 * word
                    marks.masks[entries, word] &= below(stop - row) & ~below(start - row)
            entries += 1
    return entries


@inline_no_refcount
def _add_rows(
    ones: Any, misses: np.ndarray, at: int, rows: np.ndarray, round_: int, place: int
) -> tuple[Any, Any]:
    a, b = rows[round_, np.uint64(place)], rows[round_, np.uint64(place + 1)]
    return full_adder(ones, load(misses, a + at, LANES), load(misses, b + at, LANES))
