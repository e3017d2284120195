"""OptiClust (Westcott and Schloss 2017), and OptiFit (Sovacool et al. 2022).

Each feature in turn stays in its OTU, leaves for a new one, or joins one that holds
a close neighbour: whichever gives the best metric. Ties go to that order, and then
to the OTU of the first neighbour by id. Passes repeat until the metric stops changing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.clustering import metrics
from q2_otukernel.core.clustering.graph import Graph
from q2_otukernel.core.clustering.otus import (
    FALSE_PAIRS,
    SPARE_SLOTS,
    TRUE_PAIRS,
    OTUs,
    neighbors_of,
)
from q2_otukernel.core.clustering.settings import Settings
from q2_otukernel.core.jit import inline, inline_no_refcount, njit

# In place of a metric: TP less ``fp_cost`` for each FP.
LINEAR = -1
NO_ANCHORS = np.empty(0, bool)

_score = inline(metrics.score)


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
    blocks = graph.blocks(order)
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
    close_in = np.zeros(len(labels), np.int32)
    first_in = np.empty(len(labels), np.uint32)
    nearby = np.empty(len(labels) + 1, np.uint32)
    moves = 0
    for feature in order:
        own, neighbors = labels[feature], neighbors_of(graph, feature)
        # The matrix as it would be with this feature alone.
        tp = tally[TRUE_PAIRS] - close_mates[feature]
        fp = tally[FALSE_PAIRS] - (sizes[own] - 1 - close_mates[feature])

        best, target = value(objective, tally[TRUE_PAIRS], tally[FALSE_PAIRS]), own
        alone = value(objective, tp, fp)
        if alone > best:
            best, target = alone, spare[tally[SPARE_SLOTS] - 1]

        # No OTU offers more than every other neighbour with no far mate. Once the
        # first passes are done, that spares most features a look at their neighbours.
        others = len(neighbors) - close_mates[feature]
        if others and (best <= 0 or value(objective, tp + others, fp) > best):
            count = 0
            for neighbor in neighbors:
                slot = labels[neighbor]
                nearby[count] = slot
                first = first_in[slot] if close_in[slot] else neighbor
                first_in[slot] = min(first, neighbor)
                count += close_in[slot] == 0
                close_in[slot] += 1
            joining = False
            for slot in nearby[:count]:
                close, close_in[slot] = close_in[slot], 0
                option = value(objective, tp + close, fp + sizes[slot] - close)
                better = option > best
                if option == best and joining:
                    better = first_in[slot] < first_in[target]
                if better and slot != own and _anchored(slot, neighbors, labels, anchors):
                    best, target, joining = option, slot, True

        if target != own:
            move(graph, otus, feature, target)
            moves += 1
    return moves


@inline_no_refcount
def _anchored(
    slot: int, neighbors: np.ndarray, labels: np.ndarray, anchors: np.ndarray
) -> bool:
    if not len(anchors):
        return True
    for neighbor in neighbors:  # noqa: SIM110 (numba has no generator expressions)
        if labels[neighbor] == slot and anchors[neighbor]:
            return True
    return False


@inline
def move(graph: Graph, otus: OTUs, feature: int, target: int) -> None:
    """Move a feature to another OTU, or to the slot on top of the spare ones."""
    labels, sizes, close_mates, spare, tally = otus
    own, before, after = labels[feature], close_mates[feature], 0
    for neighbor in neighbors_of(graph, feature):
        slot = labels[neighbor]
        close_mates[neighbor] += np.int32(slot == target) - np.int32(slot == own)
        after += slot == target
    tally[TRUE_PAIRS] += after - before
    tally[FALSE_PAIRS] += (sizes[target] - after) - (sizes[own] - 1 - before)
    labels[feature], close_mates[feature] = target, after
    tally[SPARE_SLOTS] -= sizes[target] == 0
    sizes[target] += 1
    sizes[own] -= 1
    if not sizes[own]:
        spare[tally[SPARE_SLOTS]] = own
        tally[SPARE_SLOTS] += 1
