"""Run and score our own actions."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd
from qiime2 import Artifact
from qiime2.sdk import PluginManager

from benchmarks.clustering.inputs import Reads
from benchmarks.harness import THREADS, Measurement, measure_call
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF


def run(action: str, **arguments: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(on the other strand|different stretches)")
        return (
            PluginManager()
            .plugins["otukernel"]
            .actions[action](threads=THREADS, **arguments)
        )


def final(results: Any) -> dict[str, Any]:
    """Return the last row of an action's statistics."""
    return results.stats.view(pd.DataFrame).to_dict("records")[-1]


def neighbors_of(reads: Reads, **options: Any) -> Artifact:
    sequences = reads.artifacts()["sequences"]
    return run("find_neighbors", sequences=sequences, **options).neighbors


def scored(assignments: Artifact, neighbors: Artifact) -> dict[str, Any]:
    """Score at the cutoff that every peer is run with, which few of their files record."""
    inputs = {"assignments": assignments, "neighbors": neighbors}
    return final(run("evaluate_clustering", **inputs, cutoff=DEFAULT_CUTOFF))


def de_novo(
    reads: Reads, options: dict[str, Any], warm_up: Reads | None
) -> Callable[[], Any]:
    if warm_up is not None:
        de_novo(warm_up, options, None)()
    return functools.partial(
        run, "cluster_features_de_novo", **reads.artifacts(), **options
    )


def measured(reads: Reads, warm_up: Reads | None = None, **options: Any) -> Measurement:
    """Time a de novo clustering; the value is its final statistics.

    With ``warm_up``, those reads warm the process and the call is made only once.
    """
    once = {} if warm_up is None else {"repeats": 1, "warm": False}
    return measure_call(de_novo, reads, options, warm_up, summarize=final, **once)
