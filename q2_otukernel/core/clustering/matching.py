"""Closed- and open-reference OTUs: a read goes to the OTU of its nearest reference."""

from dataclasses import replace

import numpy as np

from q2_otukernel.core.clustering.methods import cluster, evaluate
from q2_otukernel.core.clustering.settings import Clustering, Settings
from q2_otukernel.core.neighbors.graph import DEFAULT_COVERAGE, Distance
from q2_otukernel.core.neighbors.nearest import nearest_references
from q2_otukernel.core.neighbors.search import close_links
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.strand import UNCLEAR, strands
from q2_otukernel.core.sequences.windows import SHORTEST_WINDOW

NO_OTU = -1


def nearest_otus(
    reads: Sequences, reference: Sequences, otus: np.ndarray, cutoff: float, coverage: float
) -> np.ndarray:
    """Return the OTU, of the reference's ``otus``, that each read matches, or NO_OTU.

    A tie goes to a reference that is the very read, then to the OTU with most of the
    nearest references, then to the first. So no read's OTU depends on another read.
    """
    # A shorter fragment lies in the conserved stretches of any gene.
    rows = np.flatnonzero(reads.lengths >= SHORTEST_WINDOW)
    found = np.full(len(reads), NO_OTU)
    if len(rows):
        unclear = np.flatnonzero(strands(reads, reference)[rows] == UNCLEAR)
        owners = np.append(rows, rows[unclear])
        both_ways = reads.take(owners).reverse_complemented(
            np.arange(len(owners)) >= len(rows)
        )
        hits = nearest_references(
            both_ways, reference, cutoff, max(coverage, DEFAULT_COVERAGE)
        )
        options = np.column_stack(
            [owners[hits.reads], hits.distances, otus[hits.references]]
        )
        options, votes = np.unique(options, axis=0, return_counts=True)
        read, distance, otu = options.T
        ranked = np.lexsort((otu, -votes, distance, read))
        matched, first = np.unique(read[ranked], return_index=True)
        found[matched.astype(np.int64)] = otu[ranked[first]]
    same = reference.positions_of(reads)
    return np.where(same >= 0, otus[same], found)


def with_new_otus(
    reads: Sequences,
    distance: Distance,
    matched: np.ndarray,
    closed: bool,
    settings: Settings,
) -> Clustering:
    """Cluster the reads that matched nothing, unless ``closed``; score all the reads."""
    rest = matched == NO_OTU
    new = np.arange(rest.sum())
    if rest.any() and not closed:
        among_rest = close_links(reads.take(rest), settings.cutoff, distance)
        new = cluster(among_rest, np.ones(len(new)), settings).labels
    labels = matched.copy()
    labels[rest] = matched.max() + 1 + new
    graph = close_links(reads, settings.cutoff, distance).graph
    scored = evaluate(graph, np.unique(labels, return_inverse=True)[1])
    return replace(scored, history={"matched": scored.history["given"]})
