"""What the steps of core-analysis gave, for its report."""

from dataclasses import dataclass

import pandas as pd

from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.mmd.differences import Differences
from q2_otukernel.core.mmd.findings import Findings
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.traits.explanation import Explanation


@dataclass(frozen=True, eq=False)
class Results:
    """``taxonomy`` and ``otus`` are of the table's features, in its order.

    ``transform`` and ``sampling_depth`` are as they were given for the distance matrix.
    """

    table: Counts
    taxonomy: Lineages
    classifier: Model | None
    otus: Assignments
    stats: pd.DataFrame
    findings: Findings
    differences: list[Differences]
    predictions: pd.DataFrame
    scores: pd.DataFrame
    explanation: Explanation
    transform: str | None
    sampling_depth: int | None
