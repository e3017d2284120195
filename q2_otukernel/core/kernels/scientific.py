"""Write numbers as text, many times faster than Python's own formatting."""

import math

import numpy as np

from q2_otukernel.core.jit import njit

_DIGITS = 15
_CELL = len("\t1.23456789012345e-01")
_POWERS = 10.0 ** np.arange(-120, 121)
_THREE_DIGITS = np.array([list(b"%03d" % number) for number in range(1000)], np.uint8)
_ZERO, _TAB, _POINT, _E, _PLUS, _MINUS = b"0\t.e+-"


def tabbed(values: np.ndarray) -> np.ndarray:
    """Return each row of a matrix as bytes: a tab before each value, of 15 digits.

    Values are from 0 to 1e99; those below 1e-99 are written as 0.
    """
    text = np.empty((values.size, _CELL), np.uint8)
    _write(np.array(values, np.float64).ravel(), text)
    return text.reshape(len(values), -1)


@njit
def _write(values: np.ndarray, text: np.ndarray) -> None:
    for i, value in enumerate(values):
        exponent = digits = 0
        if 1e-99 <= value <= 1e99:
            exponent = math.floor(math.log10(value))
            # Just below a power of ten, the logarithm rounds up to it.
            exponent -= value < _POWERS[120 + exponent]
            digits = round(value * _POWERS[120 + _DIGITS - 1 - exponent])
            if digits >= 10**_DIGITS:
                digits, exponent = digits // 10, exponent + 1
        for group, power in enumerate((10**12, 10**9, 10**6, 10**3, 1)):
            three = np.uint64(digits) // np.uint64(power) % np.uint64(1000)
            for place in range(3):
                text[i, 2 + 3 * group + place] = _THREE_DIGITS[three, place]
        text[i, 0], text[i, 1], text[i, 2] = _TAB, text[i, 2], _POINT
        text[i, -4], text[i, -3] = _E, _MINUS if exponent < 0 else _PLUS
        text[i, -2], text[i, -1] = _ZERO + abs(exponent) // 10, _ZERO + abs(exponent) % 10
