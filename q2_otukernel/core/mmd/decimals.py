"""Rows of decimal numbers, read many times faster than ``float`` reads them."""

import numpy as np

from q2_otukernel.core.jit import njit

_TAB, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\t+-.0e"
_POWERS = 10.0 ** np.arange(200)
# Digits past the eighteenth are below a float's precision.
_FULL = 10**17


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
