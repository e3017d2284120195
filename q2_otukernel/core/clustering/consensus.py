"""An OTU's lineage by the vote of its reads, as in mothur's classify.otu."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from q2_otukernel.core.taxonomy.lineages import Lineage, is_name


def taxon_numbers(lineages: Sequence[Lineage], depth: int) -> np.ndarray:
    """Number the lineages by their first ranks; one that ends earlier is its own taxon."""
    numbers: dict[Lineage, int] = {}
    return np.array([numbers.setdefault(each[:depth], len(numbers)) for each in lineages])


def consensus(
    labels: np.ndarray, lineages: Sequence[Lineage], reads: np.ndarray, least_share: float
) -> tuple[list[Lineage], np.ndarray]:
    """Return each OTU's deepest taxon that has a majority, and that taxon's share.

    The share is of the OTU's reads, or of its features if it has none. It must be
    over half, so at most one taxon of a rank has it, and at least ``least_share``.
    """
    weights = np.where(np.bincount(labels, reads)[labels] > 0, reads, 1.0)
    totals = np.bincount(labels, weights)
    kinds, distinct = pd.factorize(pd.Series(lineages, dtype=object))
    chosen, depths = np.zeros(len(totals), np.int64), np.zeros(len(totals), np.int64)
    shares = np.zeros(len(totals))
    for depth in range(1, max(map(len, distinct)) + 1):
        named = np.array(
            [len(each) >= depth and is_name(each[depth - 1]) for each in distinct]
        )
        taxa = taxon_numbers(distinct, depth)[kinds]
        votes, _ = pd.factorize(labels * len(distinct) + taxa)
        share = np.bincount(votes, weights)[votes] / totals[labels]
        won = named[kinds] & (share > 0.5) & (share >= least_share)
        otus = labels[won]
        chosen[otus], depths[otus], shares[otus] = kinds[won], depth, share[won]
    return [
        distinct.values[i][:depth] for i, depth in zip(chosen, depths, strict=True)
    ], shares
