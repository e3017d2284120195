"""Features by OTU, and the tables that follow from that. No compiler is needed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.counts import Counts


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
    leaders = np.empty_like(order)
    leaders[order] = order[first][inverse]
    return leaders


def collapse(table: Counts, labels: np.ndarray, otu_ids: np.ndarray) -> Counts:
    """Add up the features of each OTU; feature i is in ``otu_ids[labels[i]]``."""
    old, shape = table.matrix, (len(table.sample_ids), len(otu_ids))
    matrix = sparse.csr_matrix((old.data, labels[old.indices], old.indptr), shape).tocsc()
    # By column the entries are already in order, so this needs no sort.
    matrix.sum_duplicates()
    return Counts(table.sample_ids, otu_ids, matrix.tocsr())
