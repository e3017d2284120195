"""What is compared: features, and the taxa or sequence clades that pool them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.common.names import short_ids, taxon_name
from q2_otukernel.core.kernels.clades import KERNEL, CladeTree
from q2_otukernel.core.sequences.footing import Footing
from q2_otukernel.core.taxonomy.lineages import (
    UNASSIGNED,
    Lineage,
    Lineages,
    lineage_text,
    named_prefix,
    rank_names,
)

# The tree is cut where sequences are about this many per cent alike.
IDENTITIES = (97, 94, 90, 85, 80)
NO_CLADE, EVERYTHING = "none", "all features"


@dataclass(frozen=True, eq=False)
class FeatureSets:
    """``members`` is the compared table's features by sets; ``facts`` has a row for each.

    ``of_features`` has the columns that say which sets each given feature is in.
    """

    members: sparse.csc_matrix
    facts: pd.DataFrame
    of_features: dict[str, np.ndarray]


def named_taxa(taxonomy: Lineages, footing: Footing) -> FeatureSets:
    """Pool the features under each name, at every rank. Those with none are one set.

    Features that the footing joined have the lineage of the one that lent its id.
    """
    lends = footing.table.feature_ids[footing.columns] == taxonomy.ids
    by_lineage: dict[Lineage, list[int]] = {}
    for row in np.flatnonzero(lends).tolist():
        by_lineage.setdefault(taxonomy.lineages[row], []).append(footing.columns[row])
    pooled: dict[Lineage, list[int]] = {}
    for lineage, columns in by_lineage.items():
        above = {named_prefix(lineage[: rank + 1]) for rank in range(len(lineage))}
        for taxon in above - {()} or {()}:
            pooled.setdefault(taxon, []).extend(columns)
    taxa = sorted(pooled)
    ranks = ["none", *rank_names(taxa)]
    names = [f"{taxon_name(t)} ({ranks[len(t)]})" if t else UNASSIGNED for t in taxa]
    ids, uses = [lineage_text(taxon, taxonomy.separator) for taxon in taxa], Counter(names)
    # One name may be in two families, and then only its lineage tells which is meant.
    names = [name if uses[name] == 1 else id_ for name, id_ in zip(names, ids, strict=True)]
    facts = pd.DataFrame({"name": names, "rank": [ranks[len(t)] for t in taxa]}, ids)
    members = _membership([pooled[taxon] for taxon in taxa], len(footing.sequences))
    return FeatureSets(members, facts, {"taxon": np.array(taxonomy.texts(), object)})


def sequence_clades(footing: Footing) -> FeatureSets:
    """Cut the tree of clades at each identity, and keep the clades of two or more.

    A clade is listed once, at the highest identity that has it. If no features are that
    alike, the one clade is that of them all.
    """
    table, count = footing.table, len(footing.sequences)
    reads = table.feature_totals
    seen = np.flatnonzero(reads)
    tree = CladeTree.of(table.matrix, footing.sequences)
    placement = tree.place(footing.sequences.take(seen))
    order = np.argsort(-reads[seen], kind="stable")
    seen, homes, twigs = seen[order], placement.homes[order], placement.twigs[order]
    short = short_ids(table.feature_ids)
    ids: dict[tuple[int, ...], str] = {}
    rows, of_features = [], {}
    for identity in IDENTITIES:
        # Sequences that are this alike share this much of their words.
        height = 1 - (identity / 100) ** KERNEL.k
        near = twigs <= height
        tops = pd.Series(seen[near]).groupby(_tops(tree, height)[homes[near]])
        clades = [tuple(each.tolist()) for _, each in tops if len(each) > 1]
        clades.sort(key=lambda clade: -reads[list(clade)].sum())
        for number, clade in enumerate((c for c in clades if c not in ids), start=1):
            ids[clade] = f"clade-{identity}-{number}"
            name = f"{short[clade[0]]} and {len(clade) - 1:,} like it ({ids[clade]})"
            rows.append({"name": name, "rank": f"{identity}% alike"})
        column = np.full(count, NO_CLADE, object)
        for clade in clades:
            column[list(clade)] = ids[clade]
        of_features[f"clade-{identity}"] = column[footing.columns]
    if not ids:
        ids = {tuple(range(count)): EVERYTHING}
        rows = [{"name": EVERYTHING, "rank": "none"}]
    members = _membership([list(clade) for clade in ids], count)
    return FeatureSets(members, pd.DataFrame(rows, list(ids.values())), of_features)


def _tops(tree: CladeTree, height: float) -> np.ndarray:
    """Return each node's highest ancestor that is no higher than ``height``, or itself."""
    tops = np.arange(len(tree.parents))
    for node in np.flatnonzero(tree.heights[tree.parents] <= height)[::-1].tolist():
        tops[node] = tops[tree.parents[node]]
    return tops


def _membership(sets: list[list[int]], features: int) -> sparse.csc_matrix:
    members, ends = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    entries = np.ones(len(members)), members, ends
    return sparse.csc_matrix(entries, (features, len(sets))).sorted_indices()
