import numpy as np
import pytest

from q2_otukernel.core import lanes
from q2_otukernel.core.jit import njit


@njit
def _arithmetic(rows, out):
    a, b = lanes.load(rows, (0, 0), 16), lanes.load(rows, (1, 0), 16)
    a += b * 3
    lanes.store(out, 0, lanes.where(a > b, a - b, 7))
    return lanes.bits_of(a <= b)


@njit
def _bitwise(row, word, out):
    a = lanes.load(row, 0, 64)
    lanes.store(out, (0, 0), (~a >> 2 | a << 1) ^ a & 5)
    lanes.store(out, (1, 0), lanes.set_bits(a))
    lanes.store(out, (2, 0), lanes.filled(2, np.int8, 64) * -1)
    lanes.store(out, (3, 0), lanes.convert(lanes.mask_of(word), np.uint8))
    return lanes.largest(a)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_arithmetic_is_numpys(dtype, rng):
    rows = rng.integers(-120, 120, (2, 16)).astype(dtype)
    out = np.zeros(16)
    bits = _arithmetic(rows, out)
    a, b = rows[0] + rows[1] * dtype(3), rows[1]
    assert np.array_equal(out, np.where(a > b, a - b, 7))
    assert bits == sum(1 << i for i in range(16) if a[i] <= b[i])


def test_bitwise_steps_are_numpys(rng):
    a = rng.integers(256, size=64).astype(np.uint8)
    out = lanes.aligned_zeros((4, 64), np.int64)
    assert out.ctypes.data % 64 == 0
    assert _bitwise(a, np.uint64(2**63 + 5), out) == a.max()
    assert np.array_equal(out[0], (~a >> 2 | a << 1) ^ a & 5)
    assert out[1].tolist() == [int(value).bit_count() for value in a]
    assert (out[2] == -2).all()
    assert np.flatnonzero(out[3]).tolist() == [0, 2, 63]
