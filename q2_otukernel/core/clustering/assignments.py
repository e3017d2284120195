"""Features by OTU, and the tables and lineages that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.taxonomy.lineages import Lineage, is_name


@dataclass(frozen=True, eq=False)
class Assignments:
    """Each feature's OTU id, and the cutoff that made the OTUs, where it is known."""

    ids: np.ndarray
    otus: np.ndarray
    cutoff: float | None = None

    def numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's OTU as a number, and the ids, by first appearance."""
        return pd.factorize(self.otus)

    def take(self, rows: np.ndarray) -> "Assignments":
        return Assignments(self.ids[rows], self.otus[rows], self.cutoff)


def most_abundant(labels: np.ndarray, abundances: np.ndarray) -> np.ndarray:
    """Return, for each feature, its OTU's most abundant member; a tie goes to the first."""
    order = np.argsort(-abundances, kind="stable")
    _, first, inverse = np.unique(labels[order], return_index=True, return_inverse=True)
    commonest = np.empty_like(order)
    commonest[order] = order[first][inverse]
    return commonest


def collapse(table: Counts, labels: np.ndarray, otu_ids: np.ndarray) -> Counts:
    """Add up the features of each OTU; feature i is in ``otu_ids[labels[i]]``."""
    old, shape = table.matrix, (len(table.sample_ids), len(otu_ids))
    matrix = sparse.csr_matrix((old.data, labels[old.indices], old.indptr), shape).tocsc()
    # By column the entries are already in order, so this needs no sort.
    matrix.sum_duplicates()
    return Counts(table.sample_ids, otu_ids, matrix.tocsr())


def taxon_numbers(lineages: Sequence[Lineage], depth: int) -> np.ndarray:
    """Number the lineages by their first ranks; one that ends earlier is its own taxon."""
    numbers: dict[Lineage, int] = {}
    return np.array([numbers.setdefault(each[:depth], len(numbers)) for each in lineages])


def consensus(
    labels: np.ndarray, lineages: Sequence[Lineage], reads: np.ndarray, min_consensus: float
) -> tuple[list[Lineage], np.ndarray]:
    """Return each OTU's deepest taxon that has a majority, as classify.otu does.

    Beside it is its fraction of the OTU's reads, or of its features if it has none. That
    is over half, so at most one taxon of a rank has it, and at least ``min_consensus``.
    """
    weights = np.where(np.bincount(labels, reads)[labels] > 0, reads, 1.0)
    totals = np.bincount(labels, weights)
    kinds, distinct = pd.factorize(pd.Series(lineages, dtype=object))
    chosen, depths = np.zeros(len(totals), np.int64), np.zeros(len(totals), np.int64)
    support = np.zeros(len(totals))
    for depth in range(1, max(map(len, distinct)) + 1):
        named = np.array(
            [len(each) >= depth and is_name(each[depth - 1]) for each in distinct]
        )
        taxa = taxon_numbers(distinct, depth)[kinds]
        votes, _ = pd.factorize(labels * len(distinct) + taxa)
        fraction = np.bincount(votes, weights)[votes] / totals[labels]
        won = named[kinds] & (fraction > 0.5) & (fraction >= min_consensus)
        otus = labels[won]
        chosen[otus], depths[otus], support[otus] = kinds[won], depth, fraction[won]
    agreed = [distinct.values[i][:depth] for i, depth in zip(chosen, depths, strict=True)]
    return agreed, support
