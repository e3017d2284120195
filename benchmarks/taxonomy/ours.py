"""Our classifiers' answers, in the form that the peers' take."""

import math
from typing import Any

import pandas as pd

from benchmarks.harness import THREADS
from benchmarks.taxonomy.data import Labelled, artifacts, plugin
from benchmarks.taxonomy.peers import Answer
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineage, named_prefix, parse_lineage


def trained(reference: Labelled, **parameters: Any) -> Any:
    fit = plugin()["fit_classifier"]
    return fit(*artifacts(*reference), threads=THREADS, **parameters).classifier


def answers(classifier: Any, reads: Sequences, **parameters: Any) -> list[Answer]:
    (result,) = plugin()["classify"](
        *artifacts(reads), classifier, threads=THREADS, **parameters
    )
    table = result.view(pd.DataFrame).loc[reads.ids]
    by_rank = table.filter(like="Confidence at rank").astype(float).to_numpy().tolist()
    return [
        (parse_lineage(guess), [each for each in confidences if not math.isnan(each)])
        for guess, confidences in zip(table["Best guess"], by_rank, strict=True)
    ]


def named(answer: Answer, threshold: float) -> Lineage:
    lineage, confidences = answer
    return named_prefix(lineage[: sum(each >= threshold for each in confidences)])
