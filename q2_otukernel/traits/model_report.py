"""The sections on a fitted model: what it relies on, and what it is made of."""

from collections import Counter

import numpy as np
import pandas as pd

from q2_otukernel.common.names import short_ids, taxon_name
from q2_otukernel.common.page import Part, Plot, Section, Table
from q2_otukernel.core.gp.candidates import CLADE, LOGS, PRESENCE
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.taxonomy.lineages import Lineages, lineage_text, named_prefix
from q2_otukernel.traits import figures
from q2_otukernel.traits.explanation import Explanation

# A clade takes the deepest name that this share of its reads have.
_NAMED_SHARE = 0.7
_DRAWN = 12
_QUANTITIES = {
    LOGS: "log abundance",
    PRESENCE: "presence",
    "relative": "relative abundance",
}


def reliance_section(found: Explanation, taxonomy: Lineages | None) -> Section:
    clades = list(zip(found.features, found.reads, strict=True))
    leads = [ids[int(np.argmax(reads))] for ids, reads in clades]
    names = short_ids(as_ids(leads))
    table = found.clades.rename(columns={"loss": "importance"})
    table.insert(0, "commonest_feature", leads)
    caption = (
        f"The leading clades of the {len(table)} most widespread, each with its commonest "
        f"feature and a {LEVEL:.0%} interval."
    )
    if taxonomy is None:
        names = [f"clade of {name}" for name in names]
        caption += " Give a taxonomy to see their names."
    else:
        by_id = dict(zip(taxonomy.ids, taxonomy.lineages, strict=True))
        lineages = [
            _consensus([by_id.get(id_, ()) for id_ in ids], reads) for ids, reads in clades
        ]
        table.insert(0, "Taxon", [lineage_text(x, taxonomy.separator) for x in lineages])
        names = [
            f"{taxon_name(named_prefix(x))} ({name})"
            for x, name in zip(lineages, names, strict=True)
        ]
    table.insert(0, "clade", np.arange(len(table)) + 1)
    members = pd.DataFrame(
        {
            "Feature ID": [id_ for ids in found.features for id_ in ids],
            "clade": table["clade"].repeat(table["features"]).to_numpy(),
        }
    )
    text = (
        "A clade is a group of related sequences. Each was shuffled among the samples in "
        "turn, and its importance is how much worse the predictions then got: the fall in "
        "their correlation with the trait. Clades that rise and fall together share their "
        "importance. This is no test of which taxa differ: compare-features gives that."
    )
    figure = figures.reliance_figure(names[:_DRAWN], table[:_DRAWN])
    return Section(
        "What the model relies on",
        [
            text,
            Plot("trait-clades", figure, caption),
            Table("trait-clades", table, "Each clade's importance.", 5),
            Table("trait-clade-features", members, "The features of each clade.", 0),
        ],
    )


def search_section(found: Explanation) -> Section:
    table = found.candidates.sort_values(
        ["weight", "objective"], ascending=False, kind="stable"
    )
    listed = table.drop(columns=["family", "k"])
    listed.insert(0, "compares samples by", [_described(x) for x in table.itertuples()])
    if found.search == "auto":
        text = (
            "The model compares a sample with the training samples in several ways. Each "
            "way's weight was set by how well it predicts subjects that were left out."
        )
        columns = ["compares samples by", "weight"]
    else:
        text = f"The model compares samples by the {listed.iloc[0, 0]}."
        columns = ["kernel", "transform", "sample_kernel", "objective", "weight"]
    if found.searched < found.samples:
        text += f" That was decided on {found.searched:,} of the samples."
    if found.depth:
        text += f" Samples are compared as if each had {found.depth:,.0f} reads."
    parts: list[Part] = [text]
    if found.search == "paper":
        caption = "How well each string kernel fits the trait. Higher is better."
        parts.append(Plot("trait-search", figures.search_figure(table), caption))
    caption = "All that was tried, for the model of all samples."
    parts.append(Table("trait-search", listed, caption, 5, columns))
    return Section("What the model is made of", parts)


def _described(row: tuple) -> str:
    """Put a row of candidates into words."""
    _, kernel, family, _, transform, sample_kernel, *_ = row
    quantity = _QUANTITIES.get(transform, f"{transform} abundance")
    units = {CLADE: "clades", "identity": "features"}.get(family, f"words of {kernel}")
    return f"{quantity} of {units}, {'' if sample_kernel == 'linear' else 'non'}linear"


def _consensus(lineages: list[tuple[str, ...]], reads: list[float]) -> tuple[str, ...]:
    """Return the deepest lineage that most of the reads have."""
    totals: Counter[tuple[str, ...]] = Counter()
    for lineage, own in zip(lineages, reads, strict=True):
        for depth in range(len(lineage) + 1):
            totals[lineage[:depth]] += own  # type: ignore[assignment]
    return max(
        (x for x, own in totals.items() if own >= _NAMED_SHARE * totals[()]), key=len
    )
