"""Plain, slow statements of what the compiled loops compute."""

import itertools
import math
import re
from fractions import Fraction

import numpy as np


def _fifth_letter(text):
    return re.sub("[^ACGT.-]", "N", text)


def _placements(short, long):
    """Yield (differences, overhanging ends) of the best placement of each kind."""
    letters = np.frombuffer(long.encode(), np.uint8)
    steps = np.arange(len(long) + 1)
    for at_start in (0, 1):
        row = np.where(steps == 0, len(long) + 9, 1) if at_start else steps
        for letter in short.encode():
            paired = np.minimum(row[:-1] + (letters != letter), row[1:] + 1)
            row = np.minimum.accumulate(np.append(row[0] + 1, paired) - steps) + steps
        yield int(row[-1]), at_start
        yield int(row[:-1].min()) + 1, at_start + 1


def unaligned_distance(a, b, min_coverage=0.8):
    short, long = sorted(map(_fifth_letter, (a, b)), key=len)
    if Fraction(len(short), len(long)) < Fraction(str(min_coverage)):
        return math.inf
    options = list(_placements(short, long))
    if len(short) == len(long):
        options += _placements(long, short)
    differences, ends = min(options, key=lambda option: (option[0], -option[1]))
    return differences / (len(short) + ends)


def aligned_distance(a, b, gap_rule="onegap", count_end_gaps=True):
    """Name each column: = equal, x unequal, a or b for a gap in that sequence."""
    columns = "".join(
        "a" if x in ".-" else "b" if y in ".-" else "=" if x == y else "x"
        for x, y in zip(_fifth_letter(a), _fifth_letter(b), strict=True)
        if not (x in ".-" and y in ".-")
    )
    if not columns.strip("ab"):
        return 1.0
    if not count_end_gaps:
        columns = columns.strip("ab")
    if gap_rule == "onegap":
        columns = re.sub("a+|b+", "x", columns)
    elif gap_rule == "nogaps":
        columns = re.sub("[ab]", "", columns)
    return 1 - Fraction(columns.count("="), len(columns))


def close_pairs(texts, cutoff, distance):
    pairs = itertools.combinations(range(len(texts)), 2)
    measured = {(i, j): float(distance(texts[i], texts[j])) for i, j in pairs}
    return {pair: value for pair, value in measured.items() if value <= cutoff}
