"""Name reads with a trained classifier."""

import biom
import numpy as np
import pandas as pd

from q2_otukernel.actions.inputs import sorted_sequences
from q2_otukernel.core.errors import InputError, some
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import is_name, lineage_text, parse_lineage
from q2_otukernel.core.taxonomy.model import Calls, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.threads import use_threads
from q2_otukernel.framework import warn
from q2_otukernel.types.lineages import taxonomy_frame

NOVEL_SHARE = 0.2
_DIGITS = 4


def classify(
    reads: Sequences,
    classifier: Model,
    class_weight: biom.Table = None,
    confidence: float = 0.8,
    novel_share: float = NOVEL_SHARE,
    threads: int = 1,
    seed: int = 0,
) -> pd.DataFrame:
    from q2_otukernel.core.taxonomy.classify import classify_reads

    reads = sorted_sequences(reads)
    reference = classifier.reference
    weights = None if class_weight is None else _taxon_weights(class_weight, reference)
    with use_threads(threads):
        calls = classify_reads(classifier, reads, Options(novel_share, seed, weights))
    return _table(reads.ids, calls, reference, confidence)


def _taxon_weights(table: biom.Table, reference: Reference) -> np.ndarray:
    """Give each taxon its mean share in a table whose features are lineages."""
    names, values = table.ids("observation"), table.sum("observation")
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(f"Give weights of zero or more. Not so: {some(names[bad])}.")
    number_of = {lineage: number for number, lineage in enumerate(reference.taxa)}
    taxa = np.array([number_of.get(parse_lineage(name), -1) for name in names], np.int64)
    weights = np.bincount(taxa[taxa >= 0], values[taxa >= 0], len(number_of))
    if not weights.any():
        known = (lineage_text(each, reference.separator) for each in reference.taxa[:2])
        raise InputError(
            "Make the class weights from the classifier's own reference taxonomy. They "
            f"are for {some(names)}, and its taxa are like {some(known)}."
        )
    if (taxa < 0).any():
        warn(
            f"{np.sum(taxa < 0):,} of {len(taxa):,} class weights are for taxa that the "
            f"classifier lacks, and were ignored: {some(names[taxa < 0])}."
        )
    # A taxon never seen in the habitat is unlikely there, but not impossible.
    weights[weights == 0] = min(weights[weights > 0].min(), 1e-6 * weights.sum())
    return np.maximum(weights / weights.sum(), 1e-30)


def _table(
    ids: np.ndarray, calls: Calls, reference: Reference, threshold: float
) -> pd.DataFrame:
    depths = calls.named_depth(threshold)
    lineages = [reference.taxa[taxon] for taxon in calls.taxon.tolist()]
    taxa, depths = _written(lineages, depths, reference.separator)
    guesses, _ = _written(lineages, calls.depth * calls.related, reference.separator)
    by_rank = np.round(calls.confidence, _DIGITS)
    last = by_rank[np.arange(len(ids)), depths - 1]
    by_rank[np.arange(by_rank.shape[1]) >= (calls.depth * calls.related)[:, None]] = np.nan
    strands = np.array(["forward", "reverse", "unknown"], object)
    columns = {
        "Confidence": np.where(depths > 0, last, 0.0),
        "Strand": strands[np.where(calls.related, calls.turned, 2)],
        "Identity": np.where(calls.related, np.round(calls.identity, _DIGITS), np.nan),
        "Best guess": guesses,
        **{f"Confidence at rank {rank}": each for rank, each in enumerate(by_rank.T, 1)},
    }
    return taxonomy_frame(ids, taxa, **columns)


def _written(
    lineages: list[tuple[str, ...]], depths: np.ndarray, separator: str
) -> tuple[list[str], np.ndarray]:
    """Write the lineages' prefixes, and return the depths of their last names."""
    prefixes = [each[:depth] for each, depth in zip(lineages, depths.tolist(), strict=True)]
    distinct = set(prefixes)
    texts = {prefix: lineage_text(prefix, separator) for prefix in distinct}
    last = {
        prefix: max((i for i, name in enumerate(prefix, 1) if is_name(name)), default=0)
        for prefix in distinct
    }
    return [texts[each] for each in prefixes], np.array([last[each] for each in prefixes])
