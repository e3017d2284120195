"""Rows of decimal numbers, read and written many times faster than Python does it."""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import load, store

_TAB, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\t+-.0e"
_POWERS = 10.0 ** np.arange(200)
# Digits past the eighteenth are below a float's precision.
_FULL = 10**17
_DIGITS = 15
_CELL = len("\t1.23456789012345e-01")
_SCALES = 10.0 ** np.arange(-120, 121)
_FOUR_DIGITS = np.frombuffer(b"".join(b"%04d" % each for each in range(10_000)), np.uint8)
_EXPONENTS = np.frombuffer(b"".join(b"e%+03d" % each for each in range(-99, 100)), np.uint8)


@njit
def read_decimals(text: np.ndarray, values: np.ndarray) -> bool:
    """Fill ``values`` from unsigned numbers that each end in a tab, to within 1e-15.

    Return False unless the text is just that.
    """
    if len(text) == 0 or text[-1] != _TAB:
        return False
    # Every scan below stops at a tab, so none passes the end.
    at = 0
    for slot in range(len(values)):
        if at == len(text) or not _ZERO <= text[at] <= _ZERO + 9:
            return False
        digits = power = 0
        while _ZERO <= text[at] <= _ZERO + 9 and digits < _FULL:
            digits = digits * 10 + (text[at] - _ZERO)
            at += 1
        if text[at] == _POINT:
            at += 1
            while _ZERO <= text[at] <= _ZERO + 9:
                if digits < _FULL:
                    digits = digits * 10 + (text[at] - _ZERO)
                    power -= 1
                at += 1
        if text[at] == _E and (text[at + 1] == _PLUS or text[at + 1] == _MINUS):
            sign, exponent = 1 if text[at + 1] == _PLUS else -1, 0
            at += 2
            if text[at] == _TAB:
                return False
            while _ZERO <= text[at] <= _ZERO + 9 and exponent < len(_POWERS):
                exponent = exponent * 10 + (text[at] - _ZERO)
                at += 1
            power += sign * exponent
        if text[at] != _TAB or abs(power) >= len(_POWERS):
            return False
        at += 1
        values[slot] = digits * _POWERS[power] if power > 0 else digits / _POWERS[-power]
    return at == len(text)


def tabbed(values: np.ndarray) -> np.ndarray:
    """Return each row of a matrix as bytes: a tab before each value, of 15 digits.

    Values are from 0 to 1e99; those below 1e-99 are written as 0.
    """
    flat = np.array(values, np.float64).ravel()
    text = np.empty(flat.size * _CELL, np.uint8)
    _write(flat, flat.view(np.int64), text)
    return text.reshape(len(values), -1)


@njit
def _write(values: np.ndarray, bits: np.ndarray, text: np.ndarray) -> None:
    for i, value in enumerate(values):
        exponent = digits = 0
        if 1e-99 <= value <= 1e99:
            # The binary exponent times log10(2) is the decimal one, or one short.
            exponent = ((bits[i] >> 52) - 1023) * 78_913 >> 18
            exponent += value >= _SCALES[121 + exponent]
            digits = int(value * _SCALES[120 + _DIGITS - 1 - exponent] + 0.5)
            if digits >= 10**_DIGITS:
                digits, exponent = digits // 10, exponent + 1
        at, rest = i * _CELL, np.uint64(digits)
        for place in (13, 9, 5, 1):
            four, rest = np.int64(rest % np.uint64(10_000)), rest // np.uint64(10_000)
            store(text, at + place, load(_FOUR_DIGITS, 4 * four, 4))
        text[at], text[at + 1], text[at + 2] = _TAB, text[at + 2], _POINT
        store(text, at + 17, load(_EXPONENTS, 4 * (exponent + 99), 4))
