"""A chart's axes: their ranges, scales and ticks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_STEPS = 1, 2, 5, 10


@dataclass(frozen=True, eq=False)
class Axis:
    """Its ``start``, its ``end`` and its ``ticks`` are in the data's units."""

    label: str
    start: float
    end: float
    ticks: Mapping[float, str]
    scale: Callable[[np.ndarray], np.ndarray] = np.asarray

    def fractions(self, values: ArrayLike) -> np.ndarray:
        """Return how far along the axis each value lies."""
        start, end = self.scale(np.array([self.start, self.end], float))
        return (self.scale(np.asarray(values, float)) - start) / (end - start)


def linear_axis(
    label: str,
    values: ArrayLike,
    *,
    margin: float = 0.05,
    most_ticks: int = 7,
    whole: bool = False,
    percent: bool = False,
) -> Axis:
    """Span the values, with ticks at round numbers: ``whole`` ones, or shares in %."""
    numbers = np.asarray(values, float)
    low, high = numbers.min(), numbers.max()
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        low, high = low - 0.5, high + 0.5
    low, high = low - margin * (high - low), high + margin * (high - low)
    least = max((high - low) / most_ticks, 1 if whole else 0)
    power = 10 ** np.floor(np.log10(least))
    step = next(power * each for each in _STEPS if power * each >= least)
    counts = range(int(np.ceil(low / step - 1e-9)), int(np.floor(high / step + 1e-9)) + 1)
    write = _percent if percent else _number
    return Axis(label, low, high, {step * i: write(step * i) for i in counts})


def log_axis(label: str, values: ArrayLike) -> Axis:
    """Span positive values, with ticks at 1, 2 and 5, or over a wide range at 1 alone."""
    numbers = np.asarray(values, float)
    low, high = numbers.min() / 1.25, numbers.max() * 1.25
    if high / low < 5:
        ticks = linear_axis("", [low, high], margin=0, most_ticks=5).ticks
    else:
        first, last = np.floor(np.log10([low, high])).astype(int)
        steps = _STEPS[:-1] if high / low < 300 else (1,)
        places = (step * 10.0**power for power in range(first, last + 1) for step in steps)
        ticks = {place: _number(place) for place in places if low <= place <= high}
    return Axis(label, low, high, ticks, np.log)


def share_axis(label: str, shares: np.ndarray) -> Axis:
    """Make a logarithmic axis of shares, with a place for zero below the least."""
    least = int(np.floor(np.log10(shares[shares > 0].min(initial=1))))
    most = max(int(np.ceil(np.log10(shares.max(initial=10.0**least)))), least)
    powers = range(most, least - 1, -1 - (most - least > 3))
    ticks = {0.0: "0"} | {10.0**power: _percent(10.0**power) for power in powers}

    def scale(values: np.ndarray) -> np.ndarray:
        ratios = values / 10.0**least
        return np.minimum(ratios, 1) + np.log10(np.maximum(ratios, 1))

    return Axis(label, -0.3 * 10.0**least, 1.3 * 10.0**most, ticks, scale)


def named_axis(label: str, names: Iterable[object], *, downwards: bool = True) -> Axis:
    """Give the names the places 0, 1 and so on: from the top, or else from the left."""
    ticks = {float(place): str(name) for place, name in enumerate(names)}
    ends = -0.6, len(ticks) - 0.4
    start, end = ends[::-1] if downwards else ends
    return Axis(label, start, end, ticks)


def _number(value: float) -> str:
    return f"{value:,.10g}".replace("-", "\N{MINUS SIGN}")


def _percent(share: float) -> str:
    return f"{_number(100 * share)}%"
