"""Vectors of 64 unsigned integers, for loops that work on 64 lanes at once.

They are LLVM's portable vectors: 64 bytes are one AVX-512 register, two of AVX2
or four of NEON. ``min``, ``&``, ``|``, ``^`` and ``>>`` work lane by lane, and ``+``
stops at the largest value instead of wrapping.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64


class Lanes(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Lanes({bits})")


def _vector(bits: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), LANES)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _vector(kind.bits))


def aligned_bytes(count: int) -> np.ndarray:
    """Return zeros that start on a cache line, so that no load straddles two."""
    spare = np.zeros(count + LANES, np.uint8)
    return spare[-spare.ctypes.data % LANES :][:count]


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """Point at 64 elements; with numba's bounds checking on, check both ends."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for position in (start, builder.add(start, start.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, position, array.nitems)
    first = builder.gep(array.data, [start])
    return builder.bitcast(first, _vector(kind.dtype.bitwidth).as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Read ``array[start:start + 64]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype.bitwidth)(array, types.intp), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write ``array[start:start + 64]``, dropping high bits that do not fit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = builder.trunc(arguments[2], _vector(array.dtype.bitwidth))
        builder.store(value, _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def repeat(typing_context: Any, value: Any, like: Any) -> Any:
    """Put an integer in every lane, with the width of an array's elements."""
    bits = like.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty, narrow = _vector(bits)(None), builder.trunc(arguments[0], ir.IntType(bits))
        first = builder.insert_element(empty, narrow, ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, _vector(32)(None))

    return Lanes(bits)(types.int64, like), emit


@intrinsic
def any_below(typing_context: Any, lanes: Any, limit: Any) -> Any:
    """Tell whether any lane is less than the limit's."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.icmp_unsigned("<", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(lanes, limit), emit


@intrinsic
def where_equal(typing_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Take ``then`` in the lanes where a equals b, and ``otherwise`` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_unsigned("==", *arguments[:2]), *arguments[2:])

    return then(a, b, then, otherwise), emit


def _lanewise(symbol: Callable[..., Any], instruction: str) -> None:
    """Define an operator by a method of llvmlite's builder, or an LLVM intrinsic."""

    @type_callable(symbol)
    def result_type(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, Lanes) and a == b else None

    @lower_builtin(symbol, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not instruction.startswith("llvm."):
            return getattr(builder, instruction)(*arguments)
        kind = arguments[0].type
        name = f"{instruction}.v{LANES}i{kind.element.width}"
        prototype = ir.FunctionType(kind, [kind, kind])
        function = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(function, arguments)


_lanewise(min, "llvm.umin")
_lanewise(operator.add, "llvm.uadd.sat")
_lanewise(operator.and_, "and_")
_lanewise(operator.or_, "or_")
_lanewise(operator.xor, "xor")
_lanewise(operator.rshift, "lshr")
