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


def confusion(labels, close):
    """Return TP, TN, FP and FN, given the set of close pairs (i, j) with i < j."""
    cells = [0, 0, 0, 0]
    for i, j in itertools.combinations(range(len(labels)), 2):
        together, near = labels[i] == labels[j], (i, j) in close
        cells[(0 if near else 2) if together else (3 if near else 1)] += 1
    return tuple(cells)


def metric(name, tp, tn, fp, fn):
    def ratio(top, bottom):
        return top / bottom if bottom else 0.0

    total, product = tp + tn + fp + fn, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "mcc": ratio(tp * tn - fp * fn, math.sqrt(product)),
        "f1score": ratio(2 * tp, 2 * tp + fp + fn),
        "accuracy": (tp + tn) / total,
        "sens": ratio(tp, tp + fn),
        "spec": ratio(tn, tn + fp),
        "ppv": ratio(tp, tp + fp),
        "npv": ratio(tn, tn + fn),
        "fdr": 1 - ratio(fp, tp + fp),
        "tptn": (tp + tn) / total,
        "fpfn": 1 - (fp + fn) / total,
        "tp": tp / total,
        "tn": tn / total,
        "fp": 1 - fp / total,
        "fn": 1 - fn / total,
    }[name]


def opticlust_visit(labels, feature, close, name, empty_slot):
    """Return the slot that a feature ends in, having scored every option afresh."""
    neighbors = [i for pair in close if feature in pair for i in pair if i != feature]
    options = [labels[feature], empty_slot, *(labels[i] for i in sorted(neighbors))]

    def score(slot):
        return metric(
            name, *confusion([*labels[:feature], slot, *labels[feature + 1 :]], close)
        )

    return max(options, key=score)


def agglomerate(distances, weights, cutoff, method):
    """Merge the closest two clusters of a full matrix until none are within the cutoff."""

    def height(pair):
        block = distances[np.ix_(*pair)]
        if method == "average":
            return np.average(block, weights=np.outer(weights[pair[0]], weights[pair[1]]))
        return block.min() if method == "nearest" else block.max()

    clusters = [[i] for i in range(len(distances))]
    while len(clusters) > 1:
        a, b = min(itertools.combinations(clusters, 2), key=height)
        if height((a, b)) > cutoff:
            break
        clusters.remove(b)
        a += b
    return set(map(frozenset, clusters))


def greedy(distances, abundances, cutoff, method):
    clusters = {}
    for i in np.argsort(-abundances, kind="stable").tolist():
        close = [centroid for centroid in clusters if distances[i, centroid] <= cutoff]
        if method == "dgc":
            close.sort(key=lambda centroid, i=i: distances[i, centroid])
        clusters.setdefault(close[0] if close else i, []).append(i)
    return set(map(frozenset, clusters.values()))


def needleman_wunsch(earlier, later):
    """Align with free end gaps, breaking ties as mothur does; return the two rows."""
    score = [[0] * (len(later) + 1) for _ in range(len(earlier) + 1)]

    def steps(i, j):
        paired = score[i - 1][j - 1] + (1 if earlier[i - 1] == later[j - 1] else -1)
        return {(1, 1): paired, (1, 0): score[i - 1][j] - 2, (0, 1): score[i][j - 1] - 2}

    for i, j in itertools.product(range(1, len(earlier) + 1), range(1, len(later) + 1)):
        score[i][j] = max(steps(i, j).values())
    ends = [(len(earlier), j) for j in range(len(later), -1, -1)]
    ends += [(i, len(later)) for i in range(len(earlier), -1, -1)]
    i, j = max(ends, key=lambda cell: score[cell[0]][cell[1]])
    a, b = earlier[i:] + "-" * len(later[j:]), "-" * len(earlier[i:]) + later[j:]
    while i and j:
        down, right = max(steps(i, j), key=steps(i, j).get)
        i, j = i - down, j - right
        a, b = (earlier[i] if down else "-") + a, (later[j] if right else "-") + b
    return earlier[:i] + "-" * j + a, "-" * i + later[:j] + b
