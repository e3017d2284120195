"""Train a classifier."""

import numpy as np

from q2_otukernel.common.framework import warn
from q2_otukernel.common.inputs import on_one_strand, sorted_sequences
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.fit import fit
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.model import MOST_RANKS, Model
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.threads import use_threads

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
    with use_threads(threads):
        reference = Reference.of(*usable_references(reference_reads, reference_taxonomy))
        return fit(reference, method, word_length, priors, components, seed)


def usable_references(reads: Sequences, taxonomy: Lineages) -> tuple[Sequences, Lineages]:
    """Pair sequences with lineages, sorted by id and on one strand."""
    if len(reads.letters) > MOST_LETTERS:
        raise InputError(
            f"Dereplicate or cluster the reference: it has {len(reads.letters):,} bases, "
            f"and the limit is {MOST_LETTERS:,}."
        )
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
    scraps = (rows >= 0) & (reads.lengths < max(median / 8, min(median / 2, 30)))
    for dropped, why in ((rows < 0, "have no lineage"), (scraps, "are mere fragments")):
        if dropped.any():
            warn(
                f"{dropped.sum():,} of {len(reads):,} reference sequences {why}, and were "
                f"left out: {quoted(reads.ids[dropped])}."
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
