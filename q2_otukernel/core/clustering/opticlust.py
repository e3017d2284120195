"""OptiClust (Westcott and Schloss 2017), and OptiFit (Sovacool et al. 2022).

Each feature in turn stays in its OTU, leaves for a new one, or joins one that holds
a close neighbour: whichever gives the best metric. Ties go to that order, and then
to the OTU of the first neighbour by id. Passes repeat until the metric stops changing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.clustering import metrics
from q2_otukernel.core.clustering.otus import (
    FALSE_PAIRS,
    SPARE_SLOTS,
    TRUE_PAIRS,
    OTUs,
)
from q2_otukernel.core.clustering.settings import Settings
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import bits_of, convert, load, mask_of, store
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.links import (
    Graph,
    bit_of,
    blocks_of,
    entries_of,
    lowest_row,
)

# In place of a metric: TP less ``fp_cost`` for each FP.
LINEAR = -1
NO_ANCHORS = np.empty(0, bool)
# With more neighbours than this in a word, all its 64 labels are compared at once.
_FEW = 4

_score = inline(metrics.score)


@typed_once
class Objective(NamedTuple):
    """A metric, with the counts of close and far pairs that it is out of."""

    metric: int
    close: float
    far: float
    fp_cost: float = 0.0

    def score(self, tp: float, fp: float) -> float:
        return metrics.score(self.metric, float(tp), float(fp), self.close, self.far)

    def of(self, otus: OTUs) -> float:
        return self.score(otus.tally[TRUE_PAIRS], otus.tally[FALSE_PAIRS])


def objective_for(metric: str, close: int, size: int) -> Objective:
    """Aim at a metric of ``size`` features, which have ``close`` close pairs."""
    far = size * (size - 1) // 2 - close
    # With no far pair, MCC is 0 whatever is done.
    name = "accuracy" if metric == "mcc" and not far else metric
    return Objective(metrics.METRICS.index(name), float(close), float(far))


def opticlust(
    graph: Graph,
    otus: OTUs,
    order: np.ndarray,
    objective: Objective,
    settings: Settings,
    anchors: np.ndarray = NO_ANCHORS,
) -> Iterator[None]:
    """Improve ``otus`` in place, and yield after each pass over ``order``.

    With ``anchors``, a mask of the reference features, this is OptiFit: an OTU can
    be joined only by way of a close reference.
    """
    previous = objective.of(otus)
    for _ in range(settings.max_passes):
        make_pass(graph, otus, order, objective, anchors)
        yield
        if abs(objective.of(otus) - previous) <= settings.delta:
            break
        previous = objective.of(otus)


def make_pass(
    graph: Graph,
    otus: OTUs,
    order: np.ndarray,
    objective: Objective,
    anchors: np.ndarray = NO_ANCHORS,
) -> int:
    """Visit each feature of ``order`` once; return how many moved."""
    blocks = blocks_of(graph.offsets, order)
    return sum(_visit(graph, otus, block, objective, anchors) for block in blocks)


@inline
def value(objective: Objective, tp: int, fp: int) -> float:
    if objective.metric == LINEAR:
        return tp - objective.fp_cost * fp
    return _score(objective.metric, float(tp), float(fp), objective.close, objective.far)


@njit
def _visit(
    graph: Graph, otus: OTUs, order: np.ndarray, objective: Objective, anchors: np.ndarray
) -> int:
    labels, sizes, close_mates, spare, tally = otus
    close_in, options = np.zeros(len(labels), np.int32), np.empty(len(labels))
    nearby = np.empty(len(labels) + 1, np.uint32)
    # These are known to be alone in their OTUs, and so all offer the same.
    loners = np.zeros(len(labels) // 64 + 1, np.uint64)
    for row in range(0 if len(anchors) else len(labels)):
        loners[row >> 6] |= bit_of(row) * np.uint64(sizes[labels[row]] == 1)
    moves = 0
    for feature in order:
        own = labels[feature]
        # The matrix as it would be with this feature alone.
        tp = tally[TRUE_PAIRS] - close_mates[feature]
        fp = tally[FALSE_PAIRS] - (sizes[own] - 1 - close_mates[feature])

        best, target = value(objective, tally[TRUE_PAIRS], tally[FALSE_PAIRS]), own
        alone = value(objective, tp, fp)
        if alone > best:
            best, target = alone, spare[tally[SPARE_SLOTS] - 1]

        # No OTU offers more than every other neighbour with no far mate. Once the
        # first passes are done, that spares most features a look at their neighbours.
        others = graph.degrees[feature] - close_mates[feature]
        if others and (best <= 0 or value(objective, tp + others, fp) > best):
            count, lone = _count_by_slot(graph, feature, labels, loners, close_in, nearby)
            top = with_loner = value(objective, tp + 1, fp) if lone else -np.inf
            chosen = -1
            for place in range(count):
                slot = nearby[place]
                close, close_in[slot] = close_in[slot], 0
                option = value(objective, tp + close, fp + sizes[slot] - close)
                options[slot] = -np.inf
                if option < top or option <= best or slot == own:
                    continue
                if not len(anchors) or _anchored(graph, feature, slot, labels, anchors):
                    chosen = int(np.int64(slot)) if option > top else -1
                    top = options[slot] = option
            if top > best and chosen >= 0:
                target = np.uint32(chosen)
            elif top > best:
                mate = _first_offering(
                    graph, feature, labels, loners, options, top, with_loner
                )
                loners[mate >> 6] &= ~bit_of(mate)
                target = labels[mate]

        if target != own:
            loners[feature >> 6] &= ~bit_of(feature)
            _move(graph, otus, feature, target)
            moves += 1
    return moves


@inline_no_refcount
def _count_by_slot(
    graph: Graph,
    feature: int,
    labels: np.ndarray,
    loners: np.ndarray,
    close_in: np.ndarray,
    nearby: np.ndarray,
) -> tuple[int, bool]:
    """Count the neighbours in each OTU, and list those OTUs; tell if a loner is close."""
    count = lone = np.uint64(0)
    for entry in entries_of(graph, feature):
        word, mask = graph.words[entry], graph.masks[entry]
        lone |= mask & loners[word]
        mask &= ~loners[word]
        while mask:
            slot, same = labels[lowest_row(word, mask)], mask & -mask
            if _is_dense(word, mask, len(labels)):
                same = mask & bits_of(load(labels, 64 * word, 64) == slot)
            nearby[count] = slot
            count += np.uint64(close_in[slot] == 0)
            close_in[slot] += np.int32(popcount(same))
            mask ^= same
    return int(np.int64(count)), bool(lone)


@inline
def _is_dense(word: int, mask: np.uint64, size: int) -> bool:
    return int(np.int64(popcount(mask))) > _FEW and 64 * word + 64 <= size


@inline_no_refcount
def _first_offering(
    graph: Graph,
    feature: int,
    labels: np.ndarray,
    loners: np.ndarray,
    options: np.ndarray,
    top: float,
    with_loner: float,
) -> int:
    """Return the first neighbour, by id, whose OTU offers the ``top`` value."""
    first = len(labels)
    for entry in entries_of(graph, feature):
        word, mask = graph.words[entry], graph.masks[entry]
        while mask:
            neighbor, bit = lowest_row(word, mask), mask & -mask
            if (with_loner if loners[word] & bit else options[labels[neighbor]]) == top:
                first = min(first, graph.features[neighbor])
            mask ^= bit
    return graph.rows[first]


@inline_no_refcount
def _anchored(
    graph: Graph, feature: int, slot: int, labels: np.ndarray, anchors: np.ndarray
) -> bool:
    for entry in entries_of(graph, feature):
        mask = graph.masks[entry]
        while mask:
            neighbor = lowest_row(graph.words[entry], mask)
            if labels[neighbor] == slot and anchors[neighbor]:
                return True
            mask &= mask - np.uint64(1)
    return False


@inline_no_refcount
def _move(graph: Graph, otus: OTUs, feature: int, target: int) -> None:
    """Move a feature to another OTU, or to the slot on top of the spare ones."""
    labels, sizes, close_mates, spare, tally = otus
    own, before, after = labels[feature], close_mates[feature], 0
    for entry in entries_of(graph, feature):
        word, mask = graph.words[entry], graph.masks[entry]
        if _is_dense(word, mask, len(labels)):
            slots, mates = load(labels, 64 * word, 64), load(close_mates, 64 * word, 64)
            gained, lost = mask & bits_of(slots == target), mask & bits_of(slots == own)
            mates += convert(mask_of(gained), np.int32)
            store(close_mates, 64 * word, mates - convert(mask_of(lost), np.int32))
            after += int(np.int64(popcount(gained)))
            continue
        while mask:
            neighbor = lowest_row(word, mask)
            slot = labels[neighbor]
            close_mates[neighbor] += np.int32(slot == target) - np.int32(slot == own)
            after += slot == target
            mask &= mask - np.uint64(1)
    tally[TRUE_PAIRS] += after - before
    tally[FALSE_PAIRS] += (sizes[target] - after) - (sizes[own] - 1 - before)
    labels[feature], close_mates[feature] = target, after
    tally[SPARE_SLOTS] -= sizes[target] == 0
    sizes[target] += 1
    sizes[own] -= 1
    if not sizes[own]:
        spare[tally[SPARE_SLOTS]] = own
        tally[SPARE_SLOTS] += 1
