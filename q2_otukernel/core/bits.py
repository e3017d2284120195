"""Integer steps for compiled loops.

The counts are LLVM intrinsics, which vectorise to AVX-512 or AVX2 where the
processor has them and stay portable where it does not.
"""

from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from q2_otukernel.core.jit import inline, inline_no_refcount


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """Count the set bits of an integer; the result has the integer's type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return word(word), emit


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    """Count the zeros below the lowest set bit: the integer's width, for zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return word(word), emit


@inline
def mix(value: int) -> np.uint64:
    """Scramble 64 bits, one to one (the SplitMix64 step).

    ``mix(key + i)`` for i = 0, 1, ... is a random stream that needs no state.
    """
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline_no_refcount
def full_adder(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Add three bits in each position of words or lanes; return the sums and carries."""
    low = a ^ b ^ c
    return low, (a & b) | ((a | b) & ~low)


@inline
def below(count: int) -> np.uint64:
    """Set the lowest bits: none for a count below 1, and all from 64 on."""
    return np.uint64(-1 if count >= 64 else (1 << max(count, 0)) - 1)
