"""Sequences and numbers as slices: a vector of 256 bits, one for each pair of a batch.

                 pair 0 1 2 ... 255
    slice 0           1 0 1 ... 0      the lowest bit of each pair's number
    slice 1           0 0 1 ... 1      the next

One logical instruction then takes a step for the whole batch. An array of slices is flat,
and slice i is its four words from ``WORDS * i`` on.
"""

from typing import Any, NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount
from q2_otukernel.core.lanes import bits_of, filled, load, store
from q2_otukernel.core.neighbors.dispatch import typed_once

WORDS = 4
BATCH = 64 * WORDS
# A, C, G, T and any ambiguous base, whose codes take three bits.
LETTERS, PLANES = 5, 3


@typed_once
class Packed(NamedTuple):
    """Sequences in chunks of 64 letters. A chunk is a word for each bit of their codes.

    Twice the longest sequence's length may be read from any start.
    """

    words: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


@inline_no_refcount
def add(number: np.ndarray, bits: int, change: Any, down: Any) -> None:
    """Add one where ``change`` is set, or take one away if ``down`` is set too."""
    for at in range(0, WORDS * bits, WORDS):
        held = load(number, at, WORDS)
        store(number, at, held ^ change)
        change &= held ^ down


@inline_no_refcount
def spell(
    packed: Packed,
    sequences: np.ndarray,
    chunk: int,
    square: np.ndarray,
    unequal: np.ndarray,
    first: int,
) -> None:
    """Slice one chunk of some sequences, by way of the work space ``square``.

    ``unequal[letter]`` gets 64 slices from ``first`` on, set where a sequence has another
    letter. What lies past a sequence's end is arbitrary.
    """
    words, starts, ambiguous = packed.words, packed.starts, np.uint64(0)
    for word in range(WORDS):
        place = np.uint64(word)
        for sequence in sequences[64 * word : 64 * word + 64]:
            own = np.uint64(starts[np.uint32(sequence)] + PLANES * chunk)
            one = words[own]
            two = words[own + np.uint64(1)]
            four = words[own + np.uint64(2)]
            square[place], square[place + np.uint64(BATCH)] = one, two
            square[place + np.uint64(2 * BATCH)] = four
            ambiguous, place = ambiguous | four, place + np.uint64(WORDS)

    # Transpose each square of 64 x 64 bits, by swapping ever smaller corners.
    slices = 64 * (PLANES if ambiguous else PLANES - 1)
    width, low = 32, filled(0xFFFFFFFF, np.uint64, WORDS)
    while width:
        for pair in range(slices // 2):
            at = WORDS * (pair + (pair & -width))
            upper, lower = load(square, at, WORDS), load(square, at + WORDS * width, WORDS)
            swapped = (upper >> width ^ lower) & low
            store(square, at, upper ^ swapped << width)
            store(square, at + WORDS * width, lower ^ swapped)
        width >>= 1
        low ^= low << width

    for at in range(0, BATCH, WORDS):
        one, two = load(square, at, WORDS), load(square, BATCH + at, WORDS)
        four = load(square, 2 * BATCH + at, WORDS) & -np.int64(ambiguous != 0)
        to = WORDS * first + at
        store(unequal, (0, to), one | two | four)
        store(unequal, (1, to), ~one | two)
        store(unequal, (2, to), one | ~two)
        store(unequal, (3, to), ~one | ~two)
        store(unequal, (4, to), ~four)


@inline_no_refcount
def bit_of_each(numbers: np.ndarray, bit: int, out: np.ndarray, slice_: int) -> None:
    """Write one bit of each of a batch's int16 numbers as a slice."""
    for word in range(WORDS):
        held = load(numbers, 64 * word, 64) & (1 << bit)
        out[WORDS * slice_ + word] = bits_of(held != 0)
