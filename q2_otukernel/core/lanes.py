"""Vectors for compiled loops: ``count`` lanes of one number type.

They are LLVM's portable vectors, which it maps to AVX-512, AVX2 or NEON
registers. Operators work lane by lane and keep the lanes' type, so integers
wrap; a scalar on the right stands for that value in every lane. A comparison
gives a mask, which is lanes of booleans. Every ``count`` must be a constant.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CACHE_LINE = 64


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({count} x {dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + size].view(dtype).reshape(shape)


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, index: Any, count: Any) -> Any:
    """Read ``count`` elements of a C-ordered array, from an index or a tuple of them."""
    kind = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments, kind)
        return builder.load(pointer, align=1)

    return kind(array, index, count), emit


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes from an index on, converted to the array's type."""
    kind = Lanes(array.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments, kind)
        value = _converted(context, builder, arguments[2], lanes, kind)
        builder.store(value, pointer, align=1)

    return types.void(array, index, lanes), emit


@intrinsic(prefer_literal=True)
def filled(typing_context: Any, value: Any, dtype: Any, count: Any) -> Any:
    """Put one value in every lane: ``filled(0, np.int32, 16)``."""
    kind = Lanes(dtype.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _converted(context, builder, arguments[0], value, kind)

    return kind(value, dtype, count), emit


@intrinsic
def convert(typing_context: Any, lanes: Any, dtype: Any) -> Any:
    """Convert each lane, as ``astype`` does; a mask becomes 0 and 1."""
    kind = Lanes(dtype.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _converted(context, builder, arguments[0], lanes, kind)

    return kind(lanes, dtype), emit


@intrinsic
def where(typing_context: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """Take ``then`` in the mask's true lanes, and lanes or a scalar in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest = _converted(context, builder, arguments[2], otherwise, then)
        return builder.select(arguments[0], arguments[1], rest)

    return then(mask, then, otherwise), emit


@intrinsic
def mask_of(typing_context: Any, word: Any) -> Any:
    """Turn an integer's 16 or more bits into a mask, lowest bit first."""
    kind = Lanes(types.boolean, word.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Without AVX-512, LLVM would turn a plain cast into one step for each bit.
        short, lanes = ir.IntType(16), range(kind.count)
        parts = builder.bitcast(arguments[0], ir.VectorType(short, kind.count // 16))
        sources = ir.VectorType(cgutils.int32_t, kind.count)([i // 16 for i in lanes])
        bits = ir.VectorType(short, kind.count)([1 << i % 16 for i in lanes])
        spread = builder.shuffle_vector(parts, parts, sources)
        return builder.icmp_unsigned("==", builder.and_(spread, bits), bits)

    return kind(word), emit


@intrinsic
def bits_of(typing_context: Any, mask: Any) -> Any:
    """Turn a mask of at most 64 lanes into a uint64, lowest bit first."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.bitcast(arguments[0], ir.IntType(mask.count))
        return builder.zext(word, ir.IntType(64))

    return types.uint64(mask), emit


@intrinsic
def largest(typing_context: Any, lanes: Any) -> Any:
    """Return the largest of integer lanes."""
    name = "vector.reduce.smax" if lanes.dtype.signed else "vector.reduce.umax"

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, name, arguments[0].type.element, arguments)

    return lanes.dtype(lanes), emit


@intrinsic
def summed(typing_context: Any, lanes: Any) -> Any:
    """Return the sum of integer lanes, which wraps as they do."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.add", arguments[0].type.element, arguments)

    return lanes.dtype(lanes), emit


@intrinsic
def minimum(typing_context: Any, a: Any, b: Any) -> Any:
    """Take the less of two unsigned integers in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "umin", arguments[0].type, arguments)

    return a(a, a), emit


@intrinsic
def pair_products(typing_context: Any, a: Any, b: Any) -> Any:
    """Multiply int16 lanes and add neighbours, giving half as many lanes of int32."""
    wide, kind = Lanes(types.int32, a.count), Lanes(types.int32, a.count // 2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.mul(
            *(_converted(context, builder, x, a, wide) for x in arguments)
        )
        places = context.get_value_type(kind)
        even, odd = (
            builder.shuffle_vector(products, products, places(list(range(i, a.count, 2))))
            for i in (0, 1)
        )
        return builder.add(even, odd)

    return kind(a, a), emit


@intrinsic
def set_bits(typing_context: Any, lanes: Any) -> Any:
    """Count each lane's set bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "ctpop", arguments[0].type, arguments)

    return lanes(lanes), emit


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    vector = arguments[0].type
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{vector.count}i{vector.element.width}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, name), arguments
    )


def _pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, kind: Lanes
) -> Any:
    """Point at the lanes' elements; with numba's bounds checking on, check both ends."""
    array_type, index_type = signature.args[:2]
    assert array_type.layout == "C"
    array = context.make_array(array_type)(context, builder, arguments[0])
    if not isinstance(index_type, types.Integer):
        given = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    else:
        given = zip([arguments[1]], [index_type], strict=True)
    indices = [context.cast(builder, *each, types.intp) for each in given]
    checked = context.enable_boundscheck
    if checked:
        width = cgutils.unpack_tuple(builder, array.shape)[-1]
        for end in (0, kind.count - 1):
            cgutils.do_boundscheck(
                context, builder, builder.add(indices[-1], width.type(end)), width
            )
    first = cgutils.get_item_pointer(
        context, builder, array_type, array, indices, boundscheck=checked
    )
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def _family(dtype: Any) -> int:
    """Tell unsigned (0), signed (1) and floating (2) types apart."""
    return 2 if isinstance(dtype, types.Float) else int(getattr(dtype, "signed", False))


def _converted(context: Any, builder: Any, value: Any, source: Any, kind: Lanes) -> Any:
    """Emit lanes of ``kind``, from other lanes or from a scalar."""
    vector = context.get_value_type(kind)
    if not isinstance(source, Lanes):
        scalar = context.cast(builder, value, source, kind.dtype)
        first = builder.insert_element(vector(None), scalar, cgutils.int32_t(0))
        zeros = ir.VectorType(cgutils.int32_t, kind.count)(None)
        return builder.shuffle_vector(first, vector(None), zeros)
    old, new = _family(source.dtype), _family(kind.dtype)
    widens = getattr(source.dtype, "bitwidth", 1) < getattr(kind.dtype, "bitwidth", 1)
    if (old == 2) != (new == 2):
        step = ("uitofp", "sitofp")[old] if new == 2 else ("fptoui", "fptosi")[new]
    else:
        step = (("zext", "sext", "fpext") if widens else ("trunc", "trunc", "fptrunc"))[old]
    return value if value.type == vector else getattr(builder, step)(value, vector)


def _define(
    symbols: tuple[Callable[..., Any], ...],
    instructions: tuple[str, str, str],
    comparison: str | None = None,
) -> None:
    """Give lanes a binary operator, from one instruction for each family of types."""

    def typer(context: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            if isinstance(a, Lanes) and (a == b or not isinstance(b, Lanes)):
                return Lanes(types.boolean, a.count) if comparison else a
            return None

        return result

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, other = signature.args
        operands = arguments[0], _converted(context, builder, arguments[1], other, kind)
        instruction = getattr(builder, instructions[_family(kind.dtype)])
        return instruction(comparison, *operands) if comparison else instruction(*operands)

    for symbol in symbols:
        type_callable(symbol)(typer)
        for right in (Lanes, types.Number):
            lower_builtin(symbol, Lanes, right)(emit)


_define((operator.add, operator.iadd), ("add", "add", "fadd"))
_define((operator.sub, operator.isub), ("sub", "sub", "fsub"))
_define((operator.mul, operator.imul), ("mul", "mul", "fmul"))
_define((operator.and_, operator.iand), ("and_",) * 3)
_define((operator.or_, operator.ior), ("or_",) * 3)
_define((operator.xor, operator.ixor), ("xor",) * 3)
_define((operator.lshift,), ("shl",) * 3)
_define((operator.rshift,), ("lshr", "ashr", "ashr"))
for _symbol, _sign in (
    (operator.eq, "=="),
    (operator.ne, "!="),
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
):
    _define((_symbol,), ("icmp_unsigned", "icmp_signed", "fcmp_ordered"), _sign)


@type_callable(operator.invert)
def _type_invert(context: Any) -> Any:
    return lambda lanes: lanes if isinstance(lanes, Lanes) else None


@lower_builtin(operator.invert, Lanes)
def _invert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.not_(arguments[0])
