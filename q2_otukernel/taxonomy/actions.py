"""Train a classifier, and name reads with it."""

from collections.abc import Sequence
from dataclasses import asdict

import biom
import numpy as np
import pandas as pd

from q2_otukernel.common.inputs import on_one_strand, sorted_sequences
from q2_otukernel.common.lineages import taxonomy_frame
from q2_otukernel.common.notes import warn, warn_ignored
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import (
    Lineages,
    lineage_text,
    named_prefix,
    parse_lineage,
)
from q2_otukernel.core.taxonomy.methods import METHODS
from q2_otukernel.core.taxonomy.model import (
    MOST_RANKS,
    NOVEL_SHARE,
    Model,
    Options,
    fit,
    refit,
)
from q2_otukernel.core.taxonomy.reference import Reference, require_room
from q2_otukernel.core.threads import use_threads
from q2_otukernel.taxonomy.changes import CLIPPED, MATE_GAP, changes

_DIGITS = 4
# The options that only some methods use.
_DEFAULTS = {"priors": "flat", "components": 0, "novel_share": NOVEL_SHARE}
_BYTES_A_LETTER = 4.5  # while a reference is sorted, turned and packed
MOST_LETTERS = 4_000_000_000  # six times SILVA's non-redundant set


def fit_classifier(
    reference_reads: Sequences,
    reference_taxonomy: Lineages,
    method: str = "hybrid",
    word_length: int = 8,
    priors: str = "flat",
    components: int = 0,
    threads: int = 1,
    seed: int = 0,
) -> Model:
    warn_unused([method], [word_length], priors=priors, components=components)
    with use_threads(threads):
        reference = Reference.of(
            *usable_references(reference_reads, reference_taxonomy, [method])
        )
        return fit(
            reference,
            method,
            word_length=word_length,
            priors=priors,
            components=components,
            seed=seed,
        )


def warn_unused(
    methods: Sequence[str],
    word_lengths: Sequence[int] = (),
    *,
    with_confidence: bool = True,
    **options: object,
) -> None:
    """Name the ``options`` that were set and that none of the methods uses."""
    used: set[str] = set()
    for method in methods:
        row = METHODS[method]
        used.update(row.fit_options, row.options)
        if with_confidence:
            used.update(row.confidence_options)
        for k in word_lengths:
            if k < row.shortest_word:
                warn_ignored({"word_length": k}, f"{method} uses at least {row.k(k)}")
    when = "" if with_confidence else " at confidence 0"
    warn_ignored(
        {key: x for key, x in options.items() if key not in used and x != _DEFAULTS[key]},
        f"it has no effect on {' or '.join(methods)}{when}",
    )


def usable_references(
    reads: Sequences, taxonomy: Lineages, methods: Sequence[str]
) -> tuple[Sequences, Lineages]:
    """Pair sequences with lineages, sorted by id and on one strand."""
    if len(reads.letters) > MOST_LETTERS:
        raise InputError(
            f"Dereplicate or cluster the reference: it has {len(reads.letters):,} bases, "
            f"and the limit is {MOST_LETTERS:,}."
        )
    require_room(_BYTES_A_LETTER * len(reads.letters), len(reads))
    reads = sorted_sequences(reads)
    pairs = enumerate(zip(taxonomy.ids.tolist(), taxonomy.lineages, strict=True))
    row_of = {id_: row for row, (id_, lineage) in pairs if lineage}
    rows = np.array([row_of.get(id_, -1) for id_ in reads.ids.tolist()])
    if (rows < 0).all():
        raise InputError(
            "Give a taxonomy with the ids of the reference sequences: none has a lineage. "
            f"The sequences are {quoted(reads.ids)}; the taxonomy has "
            f"{quoted(taxonomy.ids)}."
        )
    # A scrap holds so few words that it would outscore real taxa under some methods.
    median = np.median(reads.lengths[rows >= 0])
    safe = max(METHODS[method].safe_length for method in methods)
    least = min(max(median / 8, min(median / 2, 30)), safe)
    scraps = (rows >= 0) & (reads.lengths < least)
    for dropped, why in ((rows < 0, "have no lineage"), (scraps, "are mere fragments")):
        if dropped.any():
            warn(
                f"{dropped.sum():,} of {len(reads):,} reference sequences {why}, and were "
                f"left out: {quoted(reads.ids[dropped])}.",
                reads.ids[dropped],
            )
    kept = np.flatnonzero((rows >= 0) & ~scraps)
    taxonomy = taxonomy.take(rows[kept])
    if deep := [
        id_
        for id_, lineage in zip(taxonomy.ids, taxonomy.lineages, strict=True)
        if len(lineage) > MOST_RANKS
    ]:
        raise InputError(
            f"Give lineages of at most {MOST_RANKS} ranks. Deeper: {quoted(deep)}."
        )
    return on_one_strand(reads.take(kept)), taxonomy


def classify(
    reads: Sequences,
    classifier: Model,
    class_weight: biom.Table = None,
    confidence: float | None = None,
    novel_share: float = NOVEL_SHARE,
    threads: int = 1,
    seed: int = 0,
) -> pd.DataFrame:
    reads = sorted_sequences(reads)
    model, options = _prepared(classifier, class_weight, novel_share, threads, seed)
    return with_changes_noted(_classified(reads, model, options, confidence, threads))


def _classify_part(
    reads: Sequences,
    classifier: Model,
    class_weight: biom.Table = None,
    confidence: float | None = None,
    novel_share: float = NOVEL_SHARE,
    threads: int = 1,
    seed: int = 0,
    num_partitions: int = 1,
    partition: int = 0,
) -> pd.DataFrame:
    reads, reference = sorted_sequences(reads), classifier.reference
    model, options = _prepared(classifier, class_weight, novel_share, threads, seed)
    job = fingerprint(
        *(reads.ids, reads.letters, reads.offsets, options.weights),
        *(confidence, novel_share, seed),
        *(classifier.method, classifier.word_length, classifier.priors),
        *(reference.taxa, reference.starts, reference.packed, *classifier.learned.values()),
    )
    part = Part(partition, num_partitions, job)
    own = reads.take(np.array_split(np.arange(len(reads)), num_partitions)[partition])
    table = taxonomy_frame([], Confidence=0.0)
    if len(own):
        table = _classified(own, model, options, confidence, threads)
    table.attrs = {"part": asdict(part)}
    return table


def _collate_classifications(parts: pd.DataFrame) -> pd.DataFrame:
    order = part_order([Part(**part.attrs["part"]) for part in parts])
    return with_changes_noted(pd.concat([parts[i] for i in order if len(parts[i])]))


def warn_if_outdated(model: Model) -> None:
    if model.outdated:
        warn(
            "Run fit-classifier again to save time. This classifier is from an earlier "
            "release, so it is trained anew, from its own reference, each time it is used."
        )


def _prepared(
    model: Model,
    class_weight: biom.Table | None,
    novel_share: float,
    threads: int,
    seed: int,
) -> tuple[Model, Options]:
    warn_unused([model.method], novel_share=novel_share)
    warn_if_outdated(model)
    if model.outdated:
        with use_threads(threads):
            model = refit(model)
    return model, Options(novel_share, seed, _taxon_weights(class_weight, model.reference))


def with_changes_noted(calls: pd.DataFrame) -> pd.DataFrame:
    """Make a note of each way in which a classification's reads were changed."""
    for text, ids in changes(calls):
        warn(text, ids)
    return calls


def _taxon_weights(table: biom.Table | None, reference: Reference) -> np.ndarray | None:
    """Give each taxon its mean frequency in a table whose features are lineages."""
    if table is None:
        return None
    names, values = table.ids("observation"), table.sum("observation")
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(f"Give weights of zero or more. Not so: {quoted(names[bad])}.")
    # The taxa of a model from 0.2.0 may end in placeholders.
    lineages = list(map(named_prefix, reference.taxa))
    number_of = {lineage: number for number, lineage in enumerate(lineages)}
    taxa = np.array([number_of.get(parse_lineage(name), -1) for name in names], np.int64)
    weights = np.bincount(taxa[taxa >= 0], values[taxa >= 0], len(lineages))
    weights = weights[[number_of[lineage] for lineage in lineages]]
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
    reads: Sequences, model: Model, options: Options, threshold: float | None, threads: int
) -> pd.DataFrame:
    from q2_otukernel.core.taxonomy.classify import classify_reads

    with use_threads(threads):
        calls = classify_reads(model, reads, options)
    if threshold is None:
        threshold = METHODS[model.method].confidence
    reference, guessed = model.reference, calls.depth * calls.related
    named, guesses = (
        Lineages(reads.ids, calls.lineages(reference, depths), reference.separator)
        for depths in (calls.named_depth(threshold), guessed)
    )
    depths = np.array([len(lineage) for lineage in named.lineages])
    by_rank = _as_text(calls.confidence)
    last = np.where(depths > 0, by_rank[np.arange(len(reads)), depths - 1], "0.0")
    by_rank[np.arange(by_rank.shape[1]) >= guessed[:, None]] = ""
    strands = np.where(calls.reverse, "reverse", "forward")
    columns = {
        "Confidence": last,
        "Strand": np.where(calls.related, strands, "unknown").astype(object),
        "Identity": _as_text(np.where(calls.related, calls.identity, np.nan)),
        "Best guess": guesses.texts(),
        **{f"Confidence at rank {rank}": each for rank, each in enumerate(by_rank.T, 1)},
        "Tied taxa": calls.ties(reference),
        CLIPPED: calls.clipped * calls.related,
        MATE_GAP: calls.mate_gap * calls.related,
    }
    return taxonomy_frame(reads.ids, named.texts(), **columns)


def _as_text(values: np.ndarray) -> np.ndarray:
    """Round and write each distinct number once, where pandas would write every cell."""
    places, distinct = pd.factorize(values.round(_DIGITS).ravel())
    return np.array([*map(str, distinct.tolist()), ""], object)[places].reshape(
        values.shape
    )
