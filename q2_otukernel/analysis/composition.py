"""Which taxa a study's reads belong to, overall and by group."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.common.axes import linear_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.marks import FILLS, Style, shortened
from q2_otukernel.common.names import feature_names, taxon_name
from q2_otukernel.common.page import Part, Plot, Section, Table
from q2_otukernel.comparison.figures import MOST_GROUPS, groups_of
from q2_otukernel.core.clustering.assignments import Assignments, collapse
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids, locate
from q2_otukernel.core.mmd.findings import Setup
from q2_otukernel.core.taxonomy.lineages import (
    Lineage,
    Lineages,
    lineage_text,
    named_prefix,
    rank_names,
)

_FAMILY = 5  # its depth, in the common references
_OTHER = "#D5D8DC"


def composition_section(
    table: Counts, taxonomy: Lineages, otus: Assignments, setup: Setup
) -> Section:
    """Report on the features, whose lineages and OTUs are in the order of the table's."""
    reads = table.feature_totals / table.matrix.sum()
    features = pd.DataFrame(
        {
            "name": feature_names(table.feature_ids, taxonomy),
            "% of reads": 100 * reads,
            "Taxon": replace(taxonomy, separator="; ").texts(),
            "OTU": otus.otus,
        },
        pd.Index(table.feature_ids, name="Feature ID"),
    ).sort_values("% of reads", ascending=False, kind="stable")
    caption = "The features, most abundant first. The download has each one's id and OTU."
    if not any(taxonomy.lineages):
        columns = ["Feature ID", "% of reads", "OTU"]
        listed = Table("taxa-features", features, "The features.", 5, columns)
        return Section(
            "Taxa", ["No feature has a name. Give a classifier for that.", listed]
        )
    ranks = rank_names(set(taxonomy.lineages))
    depths = np.array([len(lineage) for lineage in taxonomy.lineages])
    depth = ranks.index("family") + 1 if "family" in ranks else min(_FAMILY, len(ranks))
    levels = range(depth, min(depth + 1, len(ranks)) + 1)
    named = (f"{reads[depths >= i].sum():.1%} to {ranks[i - 1]}" for i in levels)
    parts: list[Part] = [
        "Each feature was classified by its own sequence. Of the reads, "
        f"{reads[depths > 0].sum():.1%} have a name, {' and '.join(named)}. A name stops "
        "at the last rank that the classifier is confident of."
    ]
    remedy = "Give the table of the samples that were tested."
    tested = table.take_samples(locate(as_ids(setup.sample_ids), table.sample_ids, remedy))
    groups = groups_of(setup).at_most(MOST_GROUPS)
    for level, name in zip(levels, ["taxa-shares", "taxa-shares-below"], strict=False):
        cut = [named_prefix(lineage[:level]) for lineage in taxonomy.lineages]
        parts += _shares_at(name, ranks[level - 1], level, tested, cut, groups)
    listed = Table("taxa-features", features, caption, 5, ["name", "% of reads", "Taxon"])
    return Section("Taxa", [*parts, listed])


def _shares_at(
    name: str, rank: str, level: int, table: Counts, cut: list[Lineage], groups: Grouping
) -> list[Part]:
    texts = {taxon: lineage_text(taxon, ";") for taxon in set(cut)}
    labels = {
        text: taxon_name(taxon) + (f" (no {rank})" if 0 < len(taxon) < level else "")
        for taxon, text in texts.items()
    }
    taxa = collapse(table, *pd.factorize(as_ids(map(texts.__getitem__, cut))))
    weights = 1 / (taxa.sample_totals * groups.sizes[groups.codes])
    means = sparse.csr_matrix((weights, (groups.codes, np.arange(len(weights)))))
    shares = pd.DataFrame(
        (means @ taxa.matrix).toarray().T,
        pd.Index(taxa.feature_ids, name="Taxon"),
        groups.counted(),
    )
    shares = shares.iloc[np.argsort(-shares.mean(axis=1).to_numpy(), kind="stable")]
    drawn = shares.head(len(FILLS))
    # One name may be in two families, and then only its lineage tells which is meant.
    names = drawn.index.map(labels)
    drawn.index = names.where(~names.duplicated(keep=False), drawn.index)
    caption = f"The mean share of a sample's reads, by {rank}."
    return [
        Plot(name, _bars(drawn, groups.name, rank), caption),
        Table(name, shares, f"The shares of every {rank}.", shown_rows=0),
    ]


def _bars(shares: pd.DataFrame, column: str, rank: str) -> Chart:
    rows = np.arange(shares.shape[1])
    x = linear_axis("Share of reads", [0, 1], margin=0, percent=True)
    y = named_axis(shortened(column), shares.columns)
    panel, keys = Panel(x, y, 440, max(170, 30 * len(rows))), {}
    left = np.zeros(len(rows))
    layers = [*zip(shares.index, shares.to_numpy(), FILLS, strict=False)]
    if (rest := 1 - shares.sum().to_numpy()).max() > 1e-9:
        layers.append(("Other", rest, _OTHER))
    for taxon, own, colour in layers:
        names = [f"{taxon}\n{share:.1%}" for share in own]
        panel.boxes(left, rows - 0.4, left + own, rows + 0.4, Style(colour), names)
        keys[shortened(taxon, 44)], left = Style(colour, "square", 6), left + own
    return Chart([panel], [Legend(rank.capitalize(), keys)])
