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
    count_close_mates,
)
from q2_otukernel.core.clustering.settings import Settings
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import bits_of, filled, load, store, where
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
_PLACES = np.arange(8, dtype=np.int32)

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


class _Known(NamedTuple):
    """What a pass has learnt of each word of 64 features, and so need not look up."""

    loners: np.ndarray  # marks some that are alone in their OTUs, and so all offer the same
    usual: np.ndarray  # a slot that many are in
    holders: np.ndarray  # marks some that are in it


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
    for number in range(settings.max_passes):
        # Nearly every feature moves in the first pass.
        busy = number == 0 and 2 * len(order) > graph.size
        make_pass(graph, otus, order, objective, anchors, busy=busy)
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
    *,
    busy: bool = False,
) -> int:
    """Visit each feature of ``order`` once; return how many moved.

    A ``busy`` pass makes the same moves, but counts close mates afresh instead of keeping
    them up to date. That is quicker if many features move.
    """
    blocks = blocks_of(graph.offsets, order)
    moves = sum(_visit(graph, otus, block, objective, anchors, busy) for block in blocks)
    if busy:
        otus.close_mates[:] = count_close_mates(graph, otus.labels)
    return moves


@inline
def value(objective: Objective, tp: int, fp: int) -> float:
    if objective.metric == LINEAR:
        return tp - objective.fp_cost * fp
    return _score(objective.metric, float(tp), float(fp), objective.close, objective.far)


@njit
def _visit(
    graph: Graph,
    otus: OTUs,
    order: np.ndarray,
    objective: Objective,
    anchors: np.ndarray,
    busy: bool,
) -> int:
    labels, sizes, close_mates, spare, tally = otus
    close_in, options = np.zeros(len(labels), np.int32), np.empty(len(labels))
    nearby = np.empty(len(labels) + 1, np.uint32)
    words = len(labels) // 64 + 1
    loners, holders = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    known = _Known(loners, np.empty(words, np.uint32), holders)
    for row in range(0 if len(anchors) else len(labels)):
        loners[row >> 6] |= bit_of(row) * np.uint64(sizes[labels[row]] == 1)
    moves = 0
    for feature in order:
        own, count, lone = labels[feature], 0, False
        if busy:
            count, lone = _count_by_slot(graph, feature, labels, known, close_in, nearby)
            close_mates[feature] = close_in[own]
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
            if not busy:
                count, lone = _count_by_slot(
                    graph, feature, labels, known, close_in, nearby
                )
            top = with_loner = value(objective, tp + 1, fp) if lone else -np.inf
            chosen = -1
            for place in range(count):
                slot = nearby[place]
                close = close_in[slot]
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
            holders[feature >> 6] &= ~bit_of(feature)
            if holders[feature >> 6] and target == known.usual[feature >> 6]:
                holders[feature >> 6] |= bit_of(feature)
            if not busy:
                _tell_neighbors(graph, otus, feature, target)
            # A loner was not counted, and is joined only if it is close.
            _move(otus, feature, target, max(close_in[target], int(sizes[target] == 1)))
            moves += 1
        for place in range(count):
            close_in[nearby[place]] = 0
    return moves


@inline_no_refcount
def _count_by_slot(
    graph: Graph,
    feature: int,
    labels: np.ndarray,
    known: _Known,
    close_in: np.ndarray,
    nearby: np.ndarray,
) -> tuple[int, bool]:
    """Count the neighbours in each OTU, and list those OTUs; tell if a loner is close."""
    loners, usual, holders = known
    count = lone = np.uint64(0)
    for entry in entries_of(graph, feature):
        word, mask = graph.words[entry], graph.masks[entry]
        lone |= mask & loners[word]
        mask &= ~loners[word]
        while mask:
            slot, same = usual[word], mask & holders[word]
            if not same:
                slot, same = labels[lowest_row(word, mask)], mask & -mask
                if _is_dense(word, mask, len(labels)):
                    same = bits_of(load(labels, 64 * word, 64) == slot)
                    if popcount(same) > popcount(holders[word]):
                        usual[word], holders[word] = slot, same
                    same &= mask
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
def _tell_neighbors(graph: Graph, otus: OTUs, feature: int, target: int) -> None:
    """Update the neighbours' counts of close mates for a move."""
    labels, close_mates, own = otus.labels, otus.close_mates, otus.labels[feature]
    for entry in entries_of(graph, feature):
        word, mask = graph.words[entry], graph.masks[entry]
        if _is_dense(word, mask, len(labels)):
            for part in range(0, 64, 8):
                first, bits = 64 * word + part, filled(mask >> np.uint64(part), np.int32, 8)
                slots, close = load(labels, first, 8), bits >> load(_PLACES, 0, 8) & 1
                change = where(slots == target, close, 0) - where(slots == own, close, 0)
                store(close_mates, first, load(close_mates, first, 8) + change)
            continue
        while mask:
            neighbor = lowest_row(word, mask)
            slot = labels[neighbor]
            close_mates[neighbor] += np.int32(slot == target) - np.int32(slot == own)
            mask &= mask - np.uint64(1)


@inline_no_refcount
def _move(otus: OTUs, feature: int, target: int, after: int) -> None:
    """Move a feature to an OTU with so many close mates, or to the top spare slot."""
    labels, sizes, close_mates, spare, tally = otus
    own, before = labels[feature], close_mates[feature]
    tally[TRUE_PAIRS] += after - before
    tally[FALSE_PAIRS] += (sizes[target] - after) - (sizes[own] - 1 - before)
    labels[feature], close_mates[feature] = target, after
    tally[SPARE_SLOTS] -= sizes[target] == 0
    sizes[target] += 1
    sizes[own] -= 1
    if not sizes[own]:
        spare[tally[SPARE_SLOTS]] = own
        tally[SPARE_SLOTS] += 1
