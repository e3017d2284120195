"""Name reads with a trained classifier."""

from dataclasses import asdict

import biom
import numpy as np
import pandas as pd

from q2_otukernel.common.framework import warn
from q2_otukernel.common.inputs import sorted_sequences
from q2_otukernel.common.lineages import taxonomy_frame
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text, parse_lineage
from q2_otukernel.core.taxonomy.model import CONFIDENCE, NOVEL_SHARE, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.threads import use_threads

_DIGITS = 4


def classify(
    reads: Sequences,
    classifier: Model,
    class_weight: biom.Table = None,
    confidence: float = CONFIDENCE,
    novel_share: float = NOVEL_SHARE,
    threads: int = 1,
    seed: int = 0,
) -> pd.DataFrame:
    options = Options(novel_share, seed, _taxon_weights(class_weight, classifier.reference))
    return _classified(sorted_sequences(reads), classifier, options, confidence, threads)


def classify_part(
    reads: Sequences,
    classifier: Model,
    class_weight: biom.Table = None,
    confidence: float = CONFIDENCE,
    novel_share: float = NOVEL_SHARE,
    threads: int = 1,
    seed: int = 0,
    num_partitions: int = 1,
    partition: int = 0,
) -> pd.DataFrame:
    reads, reference = sorted_sequences(reads), classifier.reference
    weights = _taxon_weights(class_weight, reference)
    job = fingerprint(
        *(reads.ids, reads.letters, reads.offsets, weights, confidence, novel_share, seed),
        *(classifier.method, classifier.word_length, classifier.priors),
        *(reference.taxa, reference.starts, reference.packed, *classifier.learned.values()),
    )
    part = Part(partition, num_partitions, job)
    own = reads.take(np.array_split(np.arange(len(reads)), num_partitions)[partition])
    table = taxonomy_frame([], Confidence=0.0)
    if len(own):
        options = Options(novel_share, seed, weights)
        table = _classified(own, classifier, options, confidence, threads)
    table.attrs = {"part": asdict(part)}
    return table


def collate_classifications(parts: pd.DataFrame) -> pd.DataFrame:
    order = part_order([Part(**part.attrs["part"]) for part in parts])
    return pd.concat([parts[position] for position in order if len(parts[position])])


def _taxon_weights(table: biom.Table | None, reference: Reference) -> np.ndarray | None:
    """Give each taxon its mean share in a table whose features are lineages."""
    if table is None:
        return None
    names, values = table.ids("observation"), table.sum("observation")
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(f"Give weights of zero or more. Not so: {quoted(names[bad])}.")
    number_of = {lineage: number for number, lineage in enumerate(reference.taxa)}
    taxa = np.array([number_of.get(parse_lineage(name), -1) for name in names], np.int64)
    weights = np.bincount(taxa[taxa >= 0], values[taxa >= 0], len(number_of))
    if not weights.any():
        known = (lineage_text(each, reference.separator) for each in reference.taxa[:2])
        raise InputError(
            "Make the class weights from the classifier's own reference taxonomy. They "
            f"are for {quoted(names)}, and its taxa are like {quoted(known)}."
        )
    if (taxa < 0).any():
        warn(
            f"{np.sum(taxa < 0):,} of {len(taxa):,} class weights are for taxa that the "
            f"classifier lacks, and were ignored: {quoted(names[taxa < 0])}."
        )
    # A taxon never seen in the habitat is unlikely there, but not impossible.
    weights[weights == 0] = min(weights[weights > 0].min(), 1e-6 * weights.sum())
    return np.maximum(weights / weights.sum(), 1e-30)


def _classified(
    reads: Sequences, model: Model, options: Options, threshold: float, threads: int
) -> pd.DataFrame:
    from q2_otukernel.core.taxonomy.classify import classify_reads

    with use_threads(threads):
        calls = classify_reads(model, reads, options)
    reference, guessed = model.reference, calls.depth * calls.related
    named, guesses = (
        Lineages(reads.ids, calls.lineages(reference, depths), reference.separator)
        for depths in (calls.named_depth(threshold), guessed)
    )
    depths = np.array([len(lineage) for lineage in named.lineages])
    by_rank = calls.confidence.round(_DIGITS)
    last = np.where(depths > 0, by_rank[np.arange(len(reads)), depths - 1], 0)
    by_rank[np.arange(by_rank.shape[1]) >= guessed[:, None]] = np.nan
    strands = np.array(["forward", "reverse", "unknown"], object)
    columns = {
        "Confidence": last,
        "Strand": strands[np.where(calls.related, calls.turned, 2)],
        "Identity": np.where(calls.related, calls.identity.round(_DIGITS), np.nan),
        "Best guess": guesses.texts(),
        **{f"Confidence at rank {rank}": each for rank, each in enumerate(by_rank.T, 1)},
    }
    return taxonomy_frame(reads.ids, named.texts(), **columns)
