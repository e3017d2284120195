"""Improve on OptiClust by taking the best of many trials, region by region.

OptiClust moves one feature at a time, so it stops where only a merge or a split of
whole OTUs would help, and where it stops depends on its seed. Near a good solution
any metric is close to linear, TP - c * FP, and that is a sum over OTUs. Wherever
the OTUs of two solutions cover the same features, the better can therefore be taken
without regard to the rest. A step is kept only if the true metric rises.

A trial's OTUs in one region do not depend on any other region, as OptiClust's do by way
of its running metric. So ties go to the trials, and a change elsewhere moves none.
"""

import functools

import numpy as np

from q2_otukernel.core.clustering.components import overlaps
from q2_otukernel.core.clustering.draws import DRAWN, Draws
from q2_otukernel.core.clustering.greedy import balls
from q2_otukernel.core.clustering.opticlust import LINEAR, NO_ANCHORS, Objective, make_pass
from q2_otukernel.core.clustering.otus import (
    FALSE_PAIRS,
    TRUE_PAIRS,
    OTUs,
    otus_of,
)
from q2_otukernel.core.neighbors.graph import ROUNDING
from q2_otukernel.core.neighbors.links import Graph
from q2_otukernel.core.threads import progress, stream_blocks

_TRIALS_IN_A_ROUND, _TRIAL_PASSES = 4, 4
# Every graph gets the fewest rounds, and a small one as many as the budget pays for.
# Rounds then go on for as long as each gains this fraction of the metric.
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 16
_BUDGET_LINKS, _LINKS_A_VISIT = 4_000_000, 30
_LEAST_GAIN = 3e-4
_MOST_FINAL_PASSES = 100
# Slopes are taken over a step of this many pairs, and at least a margin inside the
# edges, where a ratio's denominator may be zero.
_STEP, _MARGIN = 0.25, 0.5
# For a metric that no TP raises: more than any move could gain in TPs.
_PROHIBITIVE_COST = 1e9
# An FP's cost takes this many values as it doubles, so a few pairs more rarely move it.
_COST_STEPS = 32


def refine(
    graph: Graph,
    otus: OTUs,
    movable: np.ndarray,
    objective: Objective,
    draws: Draws,
    start: np.ndarray | None = None,
    anchors: np.ndarray = NO_ANCHORS,
) -> OTUs:
    """Return an assignment that scores no less, and that no single move improves.

    Only the features in ``movable`` move. If others must keep their OTUs, trials begin
    at the labels ``start``. ``anchors`` is as in ``opticlust``.
    """
    cost = 2 * graph.pairs + _LINKS_A_VISIT * len(movable) + 1
    rounds = np.clip(_BUDGET_LINKS // cost, _FEWEST_ROUNDS, _MOST_ROUNDS)
    given, of_trials = otus, None
    for round_ in progress(range(_MOST_ROUNDS), "Rounds of refining", total=0):
        before, linear = objective.of(otus), _tangent(objective, otus)
        trial = functools.partial(_trial, graph, movable, linear, start, anchors, draws)
        first = round_ * _TRIALS_IN_A_ROUND
        for other in stream_blocks(trial, range(first, first + _TRIALS_IN_A_ROUND)):
            of_trials = _best_of_both(of_trials or other, other, linear)
            otus = max(otus, other, key=objective.of)
        assert of_trials is not None
        otus = max(_best_of_both(of_trials, given, linear), otus, key=objective.of)
        stalled = objective.of(otus) - before <= _LEAST_GAIN * abs(before)
        if stalled and round_ + 1 >= rounds:
            break
    _settle(graph, otus, movable, objective, anchors, _MOST_FINAL_PASSES)
    return otus


def _tangent(objective: Objective, otus: OTUs) -> Objective:
    """Return the linear objective that agrees with the metric around this solution."""
    tp, fp = otus.tally[[TRUE_PAIRS, FALSE_PAIRS]].tolist()
    tp = np.clip(tp, _MARGIN, max(objective.close - (_MARGIN + _STEP), _MARGIN))
    fp = np.clip(fp, _MARGIN, max(objective.far - (_MARGIN + _STEP), _MARGIN))
    if not (objective.close and objective.far):
        return objective._replace(metric=LINEAR)
    here = objective.score(tp, fp)
    gain = objective.score(tp + _STEP, fp) - here
    loss = here - objective.score(tp, fp + _STEP)
    fp_cost = loss / gain if gain > 0 else _PROHIBITIVE_COST
    if fp_cost > 0:
        fp_cost = 2 ** ((np.floor(np.log2(fp_cost) * _COST_STEPS) + 0.5) / _COST_STEPS)
    return objective._replace(metric=LINEAR, fp_cost=fp_cost)


def _trial(
    graph: Graph,
    movable: np.ndarray,
    linear: Objective,
    start: np.ndarray | None,
    anchors: np.ndarray,
    draws: Draws,
    number: int,
) -> OTUs:
    order = draws.shuffled(movable, number + 1)
    if start is None:
        # Every other trial draws its centres from the densest places first.
        density = graph.degrees[order] * (1 + draws.numbers(order, number + 1, 1) / DRAWN)
        centres = order[np.argsort(-density)] if number % 2 else order
        start = balls(graph, centres)
    otus = otus_of(graph, start)
    _settle(graph, otus, order, linear, anchors, _TRIAL_PASSES)
    return otus


def _settle(
    graph: Graph,
    otus: OTUs,
    order: np.ndarray,
    objective: Objective,
    anchors: np.ndarray,
    passes: int,
) -> None:
    for _ in range(passes):
        if not make_pass(graph, otus, order, objective, anchors):
            break


def _best_of_both(ours: OTUs, theirs: OTUs, linear: Objective) -> OTUs:
    size = len(ours.labels)
    regions = overlaps(ours.labels, theirs.labels)
    gains = (theirs.close_mates - ours.close_mates) - linear.fp_cost * (
        theirs.far_mates - ours.far_mates
    )
    taken = (np.bincount(regions, gains) > ROUNDING)[regions]
    if not taken.any():
        return ours
    labels = np.where(taken, theirs.labels + size, ours.labels)
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    return OTUs.counted(labels, np.where(taken, theirs.close_mates, ours.close_mates))
