"""Checks and id matching for the clustering actions."""

import re

import numpy as np
import pandas as pd

from q2_otukernel.common.framework import warn
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.clustering.consensus import taxon_numbers
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, locate
from q2_otukernel.core.neighbors.graph import (
    DEFAULT_COVERAGE,
    DEFAULT_CUTOFF,
    Distance,
    Neighbors,
)
from q2_otukernel.core.sequences.encoding import GAP, Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import spans

# Unrelated sequences are about this far apart.
LARGEST_CUTOFF = 0.5
# The index costs half a kilobyte a short read, and the sieve's time grows as the square.
MOST_SEQUENCES = 10_000_000
# Its table takes 24 bytes for each pair of letters: 0.6 GB a thread.
LONGEST_FOR_NEEDLEMAN = 5_000
# Class, as in mothur's cluster.split.
DEFAULT_SPLIT_LEVEL = 3

_SIZE = re.compile(r";size=\d+;?$")


def check_cutoff(cutoff: float) -> None:
    """Refuse an identity or a percentage typed for a distance."""
    if 0 <= cutoff <= LARGEST_CUTOFF:
        return
    share = cutoff / 100 if cutoff > 1 else cutoff
    meant = min(share, 1 - share) if 0 <= share <= 1 else 0.03
    raise InputError(
        f"Use a cutoff of {round(meant, 10):g} for {100 * (1 - meant):g}% identity. The "
        f"cutoff is a distance from 0 to {LARGEST_CUTOFF}, and {cutoff:g} was given."
    )


def first_cutoff(*options: float | None) -> float:
    """Return the first cutoff that is known, or else the default, checked."""
    cutoff = next((option for option in options if option is not None), DEFAULT_CUTOFF)
    check_cutoff(cutoff)
    return cutoff


def require_bases(sequences: Sequences) -> None:
    """Refuse rows of an alignment that would leave their OTUs with no sequence."""
    if not sequences.aligned:
        return
    if (empty := sequences.codes.reshape(len(sequences), -1).min(axis=1) >= GAP).any():
        raise InputError(
            "Remove the features whose aligned sequence is nothing but gaps: "
            f"{quoted(sequences.ids[empty])}."
        )


def warn_of_fragments(sequences: Sequences, neighbors: Neighbors) -> None:
    """Name the aligned sequences that are close to much longer ones."""
    rows = sequences.codes.reshape(len(sequences), -1)
    parts = (rows[slice(*span)] for span in spans(len(rows), 256))
    bases = np.concatenate([(part < GAP).sum(axis=1, dtype=np.int32) for part in parts])
    least = np.ceil(DEFAULT_COVERAGE * bases - 1e-9).astype(np.int32)
    if bases.min() >= least.max():
        return
    ends = np.repeat(neighbors.owners, np.diff(neighbors.offsets)), neighbors.partners
    short = np.union1d(*(a[bases[a] < least[b]] for a, b in (ends, ends[::-1])))
    if len(short):
        warn(
            f"{len(short):,} fragments are close to much longer sequences, as in mothur's "
            f"dist.seqs, and can bridge OTUs: {quoted(sequences.ids[short])}. Set "
            f"min_coverage to {DEFAULT_COVERAGE}, as cluster-features-de-novo does, to "
            "count those pairs as far."
        )


def distance_for(
    sequences: Sequences,
    gap_rule: str,
    count_end_gaps: bool,
    min_coverage: float | None,
    aligner: str,
) -> Distance:
    """Check that a search of these sequences can follow these rules."""
    if len(sequences) > MOST_SEQUENCES:
        raise InputError(
            f"Denoise the reads, or remove the rarest: at most {MOST_SEQUENCES:,} "
            f"sequences can be clustered, and there are {len(sequences):,}."
        )
    if aligner == "needleman":
        if sequences.aligned:
            raise InputError("Leave aligner at its default: these sequences are aligned.")
        if (long := sequences.lengths > LONGEST_FOR_NEEDLEMAN).any():
            raise InputError(
                f"Use the aligner 'edits' for sequences of over {LONGEST_FOR_NEEDLEMAN:,} "
                f"letters: {quoted(sequences.ids[long])}."
            )
    elif not sequences.aligned and Distance(gap_rule, count_end_gaps) != Distance():
        raise InputError(
            "Give aligned sequences or use the aligner 'needleman', to set gap_rule or "
            "count_end_gaps. The edit distance has its own rule for gaps."
        )
    return Distance(gap_rule, count_end_gaps, min_coverage, aligner)


def taxon_groups(
    ids: np.ndarray, taxonomy: Lineages | None, split_level: int | None
) -> np.ndarray | None:
    """Number the taxa that features are split by, if they are."""
    if taxonomy is None:
        if split_level is not None:
            raise InputError("Give a taxonomy to split by, or leave out split_level.")
        return None
    return taxon_numbers(
        lineages_of(ids, taxonomy).lineages, split_level or DEFAULT_SPLIT_LEVEL
    )


def lineages_of(ids: np.ndarray, taxonomy: Lineages) -> Lineages:
    return taxonomy.take(locate(ids, taxonomy.ids, "Give a lineage for every feature."))


def positions_among(ids: np.ndarray, neighbors: Neighbors, cutoff: float) -> np.ndarray:
    """Return where each of the neighbours' features is in ``ids``, or -1."""
    if neighbors.cutoff is not None:
        if cutoff > neighbors.cutoff:
            raise InputError(
                f"Use a cutoff of at most {neighbors.cutoff:g}, or find the neighbors "
                f"again at {cutoff:g}: these hold no pair that is further apart."
            )
        locate(ids, neighbors.ids, "Find the neighbors of every feature's sequence.")
    positions = pd.Index(ids).get_indexer(neighbors.ids)
    if len(positions) and (positions < 0).all():
        raise InputError(
            "Give distances between the same features. The distances name "
            f"{quoted(neighbors.ids)}, and none of them is among {quoted(ids)}."
        )
    return positions


def spelled_like(assignments: Assignments, ids: np.ndarray) -> Assignments:
    """Sort by id, spelling ids as ``ids`` does if only ``;size=12`` tells them apart.

    vsearch and swarm need that suffix, and may add or drop it.
    """
    if set(ids.tolist()).isdisjoint(assignments.ids.tolist()):
        spellings = {_SIZE.sub("", id_): id_ for id_ in ids}
        respelled = [spellings.get(_SIZE.sub("", id_), id_) for id_ in assignments.ids]
        if len(set(respelled)) == len(respelled):
            assignments = Assignments(
                as_ids(respelled), assignments.otus, assignments.cutoff
            )
    return assignments.take(id_order(assignments.ids))
