"""Sum a weight of the Hamming distance over k-mers, WIDTH of them at a time.

A k-mer is held as two bit planes, the low and the high bits of its bases, so a
base differs where either plane does:

    A C G T   ->   low 0 1 0 1   high 0 0 1 1
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from q2_otukernel.core.kernels.lanes import broadcast, row_pointer

WIDTH = 64
DISTANCES = 16

_VECTOR = ir.VectorType(cgutils.int32_t, DISTANCES)


def planes(words: np.ndarray) -> np.ndarray:
    """Return the low and high plane of each k-mer, as two columns."""
    bits = np.stack([words, words >> 1], axis=1).astype(np.uint32) & 0x55555555
    for shift, mask in ((1, 0x33333333), (2, 0x0F0F0F0F), (4, 0x00FF00FF), (8, 0xFFFF)):
        bits = (bits | bits >> shift) & np.uint32(mask)
    return bits


def in_groups(pairs: np.ndarray, size: int) -> np.ndarray:
    """Pad planes to a multiple of ``size`` k-mers, and lay them out in vectors.

    Rows 2r and 2r + 1 hold the low and high planes of the r-th 16 k-mers.
    """
    padded = np.pad(pairs, ((0, -len(pairs) % size), (0, 0)))
    return padded.reshape(-1, DISTANCES, 2).transpose(0, 2, 1).reshape(-1, DISTANCES)


@intrinsic
def sum_weights(
    typing_context: Any, groups: Any, group: Any, windows: Any, weights: Any, out: Any
) -> Any:
    """Set ``out[u]`` to the sum over windows of ``weights[distance(u, window)]``.

    ``u`` runs over the WIDTH k-mers of one group. All arrays are C-ordered
    uint32, and the caller keeps the sums below 2**32.
    """
    vectors = WIDTH // DISTANCES

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        groups_, group_, windows_, weights_, out_ = arguments

        def vector_at(kind: Any, array: Any, offset: int) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(cgutils.gep(builder, data, offset), _VECTOR.as_pointer())

        first = builder.mul(group_, cgutils.intp_t(2 * vectors))
        rows = (builder.add(first, cgutils.intp_t(i)) for i in range(2 * vectors))
        words = [
            builder.load(
                row_pointer(context, builder, groups, groups_, r, _VECTOR), align=4
            )
            for r in rows
        ]
        table = builder.load(vector_at(weights, weights_, 0), align=4)
        sums = [cgutils.alloca_once(builder, _VECTOR, zfill=True) for _ in range(vectors)]
        held = context.make_array(windows)(context, builder, windows_)
        count_bits = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), "llvm.ctpop.v16i32"
        )
        with cgutils.for_range(builder, builder.extract_value(held.shape, 0)) as loop:
            window = builder.gep(held.data, [builder.add(loop.index, loop.index)])
            low, high = (
                broadcast(builder, builder.load(cgutils.gep(builder, window, i)), DISTANCES)
                for i in range(2)
            )
            for i, total in enumerate(sums):
                differ = builder.or_(
                    builder.xor(words[2 * i], low), builder.xor(words[2 * i + 1], high)
                )
                weight = _look_up(
                    context, builder, table, builder.call(count_bits, [differ])
                )
                builder.store(builder.add(builder.load(total), weight), total)
        for i, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(out, out_, i * DISTANCES), align=4)

    return types.void(groups, types.intp, windows, weights, out), emit


def _look_up(context: Any, builder: Any, table: Any, indices: Any) -> Any:
    """Emit ``table[indices]`` in pieces as wide as the processor's permutation."""
    if "+avx512f" in context.codegen().magic_tuple()[2]:
        return _permuted(builder, table, indices)

    def lanes(first: Any, second: Any, start: int, stop: int) -> Any:
        kind = ir.VectorType(cgutils.int32_t, stop - start)
        return builder.shuffle_vector(first, second, kind(list(range(start, stop))))

    def in_half(start: int) -> Any:
        half = lanes(table, table, start, start + 8)
        within = builder.and_(indices, _VECTOR([7] * DISTANCES))
        parts = (_permuted(builder, half, lanes(within, within, i, i + 8)) for i in (0, 8))
        return lanes(*parts, 0, DISTANCES)

    upper = builder.icmp_signed(">", indices, _VECTOR([7] * DISTANCES))
    return builder.select(upper, in_half(8), in_half(0))


def _permuted(builder: Any, table: Any, indices: Any) -> Any:
    """Emit the pattern that LLVM makes one permutation where it can."""
    result = ir.Constant(table.type, ir.Undefined)
    for lane in map(cgutils.int32_t, range(table.type.count)):
        value = builder.extract_element(table, builder.extract_element(indices, lane))
        result = builder.insert_element(result, value, lane)
    return result
