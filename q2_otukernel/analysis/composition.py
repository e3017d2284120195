"""Which taxa a study's reads belong to, overall and by group."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import sparse

from q2_otukernel.common.figures import COLOURS, GREY, label, new_figure
from q2_otukernel.common.page import Plot, Section, Table, shown
from q2_otukernel.core.clustering.assignments import collapse
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids, locate
from q2_otukernel.core.mmd.findings import Setting
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text

RANK = 5  # family, in the common references
MOST_GROUPS = 20
_FILLS = (*COLOURS[:-1], "#F0E442", "#332288", "#882255", "#A6D8A8")


def composition_section(table: Counts, taxonomy: Lineages, setting: Setting) -> Section:
    """Report on a table of OTUs, whose lineages are in the order of its columns."""
    reads = table.feature_totals / table.matrix.sum()
    otus = pd.DataFrame(
        {"Taxon": taxonomy.texts(), "share of reads": reads},
        pd.Index(table.feature_ids, name="OTU"),
    ).sort_values("share of reads", ascending=False, kind="stable")
    listed = Table("taxa-otus", otus, "The OTUs, most abundant first.", shown_rows=10)
    depths = np.array([len(lineage) for lineage in taxonomy.lineages])
    if not depths.any():
        return Section(
            "Taxa", ["No OTU has a name. Give a classifier to name them.", listed]
        )
    rank = min(RANK, depths.max())
    text = (
        f"{reads[depths > 0].sum():.1%} of the reads are in OTUs with a name, and "
        f"{reads[depths >= rank].sum():.1%} are named down to rank {rank} or further. A "
        "name stops at the last rank that the classifier is confident of."
    )
    cut = [lineage_text(lineage[:rank], ";") for lineage in taxonomy.lineages]
    shares = _mean_shares(collapse(table, *pd.factorize(as_ids(cut))), setting)
    caption = f"Each taxon's mean share of a sample's reads, at rank {rank}."
    return Section(
        "Taxa",
        [
            text,
            Plot("taxa-shares", _bars(shares, setting.column, rank), caption),
            Table("taxa-shares", shares, "The shares of all taxa.", shown_rows=0),
            listed,
        ],
    )


def _mean_shares(taxa: Counts, setting: Setting) -> pd.DataFrame:
    """Return taxa by groups; a numeric column is cut at its quartiles."""
    remedy = "Give the table of the samples that were tested."
    taxa = taxa.take_samples(locate(as_ids(setting.sample_ids), taxa.sample_ids, remedy))
    values = pd.Series(setting.values)
    if setting.numeric:
        quarter = (4 * (values.rank() - 0.5) / len(values)).astype(int)
        values = values.groupby(quarter).transform("min")
        highest = pd.Series(setting.values).groupby(values).max()
    groups, names = pd.factorize(values, sort=True)
    sizes = np.bincount(groups)
    if setting.numeric:
        names = [" to ".join(dict.fromkeys(map(shown, ends))) for ends in highest.items()]
    weights = 1 / (taxa.sample_totals * sizes[groups])
    means = sparse.csr_matrix((weights, (groups, np.arange(len(groups))))) @ taxa.matrix
    shares = pd.DataFrame(
        means.toarray().T,
        pd.Index(taxa.feature_ids, name="Taxon"),
        [f"{name} (n = {size:,})" for name, size in zip(names, sizes, strict=True)],
    )
    return shares.iloc[np.argsort(-shares.mean(axis=1).to_numpy(), kind="stable")]


def _bars(shares: pd.DataFrame, column: str, rank: int) -> Figure:
    groups = shares.shape[1]
    shares = shares.iloc[: len(_FILLS), :MOST_GROUPS]
    places, left = np.arange(shares.shape[1]), np.zeros(shares.shape[1])
    figure, axes = new_figure(size=(9, max(3.2, 1 + 0.35 * len(places))))
    for (taxon, row), fill in zip(shares.iterrows(), _FILLS, strict=False):
        *above, name = str(taxon).split(";")
        name += " (no lower name)" if 0 < len(above) < rank - 1 else ""
        axes.barh(places, row, left=left, color=fill, label=label(name))
        left += row.to_numpy()
    axes.barh(places, 1 - left, left=left, color=GREY, alpha=0.4, label="Other")
    axes.set_yticks(places, [label(name) for name in shares.columns])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    first = f", the first {MOST_GROUPS} groups" if groups > MOST_GROUPS else ""
    axes.set(xlim=(0, 1), xlabel="Share of reads", ylabel=label(column) + first)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure
