"""Vectors for compiled loops, in LLVM's portable form.

Every product with S is taken LANES columns at a time. A *panel* is a C-ordered
float64 array of that width, and a loop handles each of its rows as one value.
All lanes see the same operations in the same order, so equal columns give
exactly equal results, which BLAS does not promise.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 32

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _RowType(types.Type):
    def __init__(self) -> None:
        super().__init__("panel_row")


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_ROW = _RowType()


def new_panel(rows: int) -> np.ndarray:
    """Return a panel of zeros whose rows start on cache lines."""
    spare = np.zeros(rows * LANES + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + rows * LANES].reshape(rows, LANES)


def broadcast(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector of ``count`` copies of a value."""
    vector = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(vector, value, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, count), None)
    return builder.shuffle_vector(first, vector, zeros)


def row_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, row: Any, vector: Any
) -> Any:
    """Emit a pointer to one row of a C-ordered matrix, as a vector."""
    pointer = cgutils.get_item_pointer(
        context,
        builder,
        array_type,
        context.make_array(array_type)(context, builder, array),
        [row, cgutils.intp_t(0)],
        boundscheck=context.enable_boundscheck,
    )
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic
def load(typing_context: Any, panel: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = row_pointer(context, builder, panel, *arguments, _VECTOR)
        return builder.load(pointer, align=8)

    return _ROW(panel, types.intp), emit


@intrinsic
def store(typing_context: Any, panel: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = row_pointer(context, builder, panel, *arguments[:2], _VECTOR)
        builder.store(arguments[2], pointer, align=8)

    return types.void(panel, types.intp, _ROW), emit


@intrinsic
def filled(typing_context: Any, value: Any) -> Any:
    """Return a row with one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], LANES)

    return _ROW(types.float64), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def by_lane(typing_context: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _ROW(_ROW, _ROW), emit

    @overload(operation, jit_options={"forceinline": True})
    def on_rows(a: Any, b: Any) -> Any:
        def compute(a: Any, b: Any) -> Any:
            return by_lane(a, b)

        return compute if a == b == _ROW else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
