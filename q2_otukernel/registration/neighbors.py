"""Registration of the search for neighbours, whole and in partitions."""

from typing import Any

from qiime2 import Artifact
from qiime2.plugin import List, Plugin

from q2_otukernel.actions import neighbors as actions
from q2_otukernel.actions.pipelines.clustering import find_neighbors_partitioned
from q2_otukernel.registration import example_data
from q2_otukernel.registration.clustering_arguments import (
    CUTOFF,
    DISTANCE_RULES,
    NEIGHBORS,
    SEQUENCES,
)
from q2_otukernel.registration.common import THREADS, Arguments, register_action
from q2_otukernel.registration.example_data import show
from q2_otukernel.registration.partition_arguments import NUM_PARTITIONS, PARTITION
from q2_otukernel.types.neighbors import OTUNeighborsPart

_SEARCH: Arguments = {**CUTOFF, **DISTANCE_RULES, **THREADS}
_FOUND = {"neighbors": "OTUNeighbors"}
_CITATIONS = ["westcott2017opticlust", "schloss2009mothur"]


def close_pairs(use: Any) -> None:
    show(use, "find_neighbors", _FOUND, sequences=example_data.sequences, cutoff=0.05)


def in_two_tasks(use: Any) -> None:
    show(
        use,
        "find_neighbors_partitioned",
        _FOUND,
        sequences=example_data.sequences,
        num_partitions=2,
    )


def first_of_two(use: Any) -> None:
    show(
        use,
        "find_neighbors_part",
        {"part": "OTUNeighborsPart"},
        sequences=example_data.sequences,
        partition=0,
        num_partitions=2,
    )


def join_two(use: Any) -> None:
    def part(number: int) -> Artifact:
        find = example_data.action("find_neighbors_part")
        return find(example_data.sequences(), number, 2).part

    first = use.init_artifact("first_part", lambda: part(0))
    second = use.init_artifact("second_part", lambda: part(1))
    show(use, "collate_neighbors", _FOUND, parts=[first, second])


def register(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        actions.find_neighbors,
        name="Find every pair of close sequences",
        description=(
            "Find every pair of sequences within a distance, exactly, without an all-pairs "
            "matrix. The result can be clustered at that cutoff or any lower one, scores "
            "any set of OTUs, and exports as a distance file for mothur."
        ),
        inputs=SEQUENCES,
        parameters=_SEARCH,
        outputs=NEIGHBORS,
        citations=_CITATIONS,
        examples=[close_pairs],
    )
    register_action(
        plugin.pipelines,
        find_neighbors_partitioned,
        name="Find every pair of close sequences, in partitions",
        description=(
            "Give the result of find-neighbors from several tasks, which a parallel run "
            "of QIIME 2 spreads over processes or machines."
        ),
        inputs=SEQUENCES,
        parameters={**NUM_PARTITIONS, **_SEARCH},
        outputs=NEIGHBORS,
        citations=_CITATIONS,
        examples=[in_two_tasks],
    )
    register_action(
        plugin.methods,
        actions.find_neighbors_part,
        name="Find one partition of the close pairs",
        description="Run one task of find-neighbors-partitioned.",
        inputs=SEQUENCES,
        parameters={**PARTITION, **NUM_PARTITIONS, **_SEARCH},
        outputs={"part": (OTUNeighborsPart, "This task's share of the close pairs.")},
        citations=_CITATIONS,
        examples=[first_of_two],
    )
    register_action(
        plugin.methods,
        actions.collate_neighbors,
        name="Join the partitions of the close pairs",
        description="Join the results of find-neighbors-part, one for each partition.",
        inputs={"parts": (List[OTUNeighborsPart], "Every part of one search.")},
        parameters={},
        outputs=NEIGHBORS,
        citations=_CITATIONS,
        examples=[join_two],
    )
