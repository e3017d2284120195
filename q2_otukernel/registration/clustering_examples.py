"""Usage examples of the clustering actions."""

from typing import Any

import pandas as pd
from qiime2 import Artifact

from q2_otukernel.registration import example_data
from q2_otukernel.registration.example_data import action, sequences, show, table

_STATS = {"stats": "OTUClusteringStats"}
_TABLE = {"clustered_table": "FeatureTable[Frequency]"}
_ASSIGNMENTS = {"assignments": "FeatureData[OTUAssignment]"}
_OTUS = _TABLE | {"clustered_sequences": "FeatureData[Sequence]"} | _ASSIGNMENTS | _STATS


def _neighbors() -> Artifact:
    return action("find_neighbors")(sequences()).neighbors


def _assignments() -> Artifact:
    return action("cluster_features_de_novo")(sequences(), table()).assignments


def _stats() -> Artifact:
    return action("cluster_features_de_novo")(sequences(), table()).stats


def _earlier_assignments() -> Artifact:
    """Stand in for an earlier study, which saw every other feature."""
    half = _assignments().view(pd.Series).iloc[::2]
    return Artifact.import_data("FeatureData[OTUAssignment]", half)


def _taxonomy() -> Artifact:
    reference = example_data.reference_reads(), example_data.reference_taxonomy()
    (classifier,) = action("fit_classifier")(*reference, method="rdp")
    return action("classify")(sequences(), classifier).classification


def otus_at_97_percent(use: Any) -> None:
    show(use, "cluster_features_de_novo", _OTUS, sequences=sequences, table=table)


def at_a_lower_cutoff(use: Any) -> None:
    outputs = _TABLE | _ASSIGNMENTS | _STATS
    show(use, "cluster_neighbors", outputs, neighbors=_neighbors, table=table, cutoff=0.01)


def fit_to_a_reference(use: Any) -> None:
    show(
        use,
        "cluster_features_fit",
        _OTUS,
        sequences=sequences,
        table=table,
        reference_sequences=sequences,
        reference_assignments=_earlier_assignments,
    )


def score_otus(use: Any) -> None:
    show(use, "evaluate_clustering", _STATS, assignments=_assignments, neighbors=_neighbors)


def name_otus(use: Any) -> None:
    show(
        use,
        "consensus_taxonomy",
        {"consensus": "FeatureData[Taxonomy]"},
        assignments=_assignments,
        taxonomy=_taxonomy,
        table=table,
    )


def report(use: Any) -> None:
    show(
        use,
        "summarize_clustering",
        {"visualization": "Visualization"},
        stats=_stats,
        assignments=_assignments,
        table=table,
    )
