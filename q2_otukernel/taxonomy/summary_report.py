"""The report on a classification."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from q2_otukernel.common.axes import linear_axis, named_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.marks import COLOURS, Style
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.taxonomy.lineages import (
    Lineage,
    Lineages,
    bare,
    named_prefix,
    rank_names,
)

_NOVEL_IDENTITY = 0.97
_LEAST_PLOTTED = 0.8
_LISTED = 10
_HEADLINE_RANKS = ["genus", "species"]
# Whole names only: RDP's phylum Cyanobacteria/Chloroplast holds free-living cells too.
_ORGANELLE = re.compile(r"mitochondri(a|on)|chloroplasts?|plastids?", re.I)
_MEANINGS = {
    "Host": "Mitochondria and chloroplasts, from the host or its food. They are found only "
    "if the reference names them, as SILVA and Greengenes do. q2-taxa's filter-table "
    "removes them.",
    "Off-target": "Features with no name at all, or eukaryotes among bacteria. Most are "
    "host DNA, primer dimers or another gene. If they are many, check that the reference "
    "covers the region that was sequenced.",
    "Novel": f"Features under {_NOVEL_IDENTITY:.0%} identical to every reference. An "
    "abundant one is probably a taxon that the reference lacks; a rare one may be a "
    "chimera.",
}


def classification_sections(calls: pd.DataFrame, reads: pd.Series | None) -> list[Section]:
    """Report on a taxonomy's table of text, and on each feature's reads if known."""
    lineages = list(Lineages.of(calls.index, calls["Taxon"].tolist()).lineages)
    # With spaces, a long lineage wraps between its names.
    features = calls["Taxon"].str.replace("; *", "; ", regex=True).to_frame()
    weights = pd.DataFrame({"features": 1.0}, calls.index)
    if reads is not None:
        weights["reads"] = reads
        features["Reads"] = weights["reads"].round().astype(np.int64)
        features["% of reads"] = 100 * weights["reads"] / reads.sum()
    shares = weights / weights.sum()
    identity = pd.to_numeric(calls.reindex(columns=["Identity"])["Identity"], "coerce")
    if identity.notna().any():
        features["Identity"] = identity
    kinds = _kinds(lineages, identity.to_numpy(), shares.iloc[:, -1].to_numpy())
    facts: dict[str, object] = {
        name.capitalize(): round(total) for name, total in weights.sum().items()
    }
    unit = shares.columns[-1]
    named = _named_percent(lineages, shares)
    for rank in named.index.intersection(_HEADLINE_RANKS):
        facts[f"{unit.capitalize()} with a {rank}"] = f"{named[unit][rank]:.1f}%"
    for kind, marked in kinds.items():
        share = shares[unit][marked].sum()
        facts[f"{kind} {unit}"] = "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    return [
        Section("Result", [Facts(facts)]),
        _named(named),
        _identity(identity.to_numpy(), shares),
        *(_listed(kind, features[marked]) for kind, marked in kinds.items()),
    ]


def _kinds(
    lineages: list[Lineage], identity: np.ndarray, shares: np.ndarray
) -> dict[str, np.ndarray]:
    """Mark the features of each kind; none is of two."""
    organelles = {each for each in set(lineages) if any(map(_is_organelle, each))}
    host = np.array([each in organelles for each in lineages])
    domains = np.array([bare(each[0]).lower() if each else "" for each in lineages])
    stray = domains == ""
    if shares[np.isin(domains, ["bacteria", "archaea"])].sum() > 0.5:
        stray |= np.isin(domains, ["eukaryota", "eukarya"])
    kinds = {"Host": host, "Off-target": stray & ~host}
    if np.isfinite(identity).any():
        kinds["Novel"] = (identity < _NOVEL_IDENTITY) & ~stray & ~host
    return kinds


def _is_organelle(name: str) -> bool:
    return name.endswith((":plas", ":mito")) or bool(_ORGANELLE.fullmatch(bare(name)))


def _named_percent(lineages: list[Lineage], shares: pd.DataFrame) -> pd.DataFrame:
    """Give the percentages that have a name, with a row for each rank."""
    distinct, rows = set(lineages), []
    ranks = rank_names(distinct)
    for depth in range(1, len(ranks) + 1):
        named = {each for each in distinct if len(named_prefix(each[:depth])) == depth}
        rows.append(100 * shares[[each in named for each in lineages]].sum())
    return pd.DataFrame(rows, pd.Index(ranks, name="rank"))


def _named(percent: pd.DataFrame) -> Section:
    heading, ranks = "Named at each rank", percent.index.tolist()
    if not ranks:
        return Section(heading, ["No feature has a name."])
    x = linear_axis("Named, %", [0, 100], margin=0)
    panel = Panel(x, named_axis("", ranks), 460, 36 * (len(ranks) + 0.2))
    for name, start, stop, style in _side_by_side(percent, np.arange(len(ranks))):
        panel.boxes(0, start, percent[name], stop, style)
    figure = Chart([panel], [_legend(percent)])
    caption = "A placeholder such as 'uncultured' does not count as a name."
    table = Table("named", percent.round(1).add_prefix("% of "), "The same, as numbers.")
    return Section(heading, [Plot("named", figure, caption), table])


def _identity(identity: np.ndarray, shares: pd.DataFrame) -> Section:
    heading, known = "Identity to the reference", np.isfinite(identity)
    if not known.any():
        text = (
            "This classification has no identities, so novel features cannot be told. "
            "The methods hybrid, nn and plsnn give them."
        )
        return Section(heading, [text])
    # Rounded down, so that the last bar holds exact matches only.
    percent = np.floor(100 * identity[known].clip(_LEAST_PLOTTED, 1) + 1e-9)
    bars = shares[known].groupby(percent).sum()
    x = linear_axis("Identity to the nearest reference, %", [100 * _LEAST_PLOTTED, 100])
    y = linear_axis("Share", [0, bars.to_numpy().max()], margin=0, percent=True)
    panel = Panel(x, y, 480, 200)
    for name, start, stop, style in _side_by_side(bars, bars.index.to_numpy()):
        panel.boxes(start, 0, stop, bars[name], style)
    figure = Chart([panel], [_legend(bars)])
    caption = (
        f"The bar at 100 is exact matches, and that at {100 * _LEAST_PLOTTED:.0f} includes "
        "all that are lower. Features that match no reference are left out."
    )
    return Section(heading, [Plot("identity", figure, caption)])


def _side_by_side(
    bars: pd.DataFrame, places: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray, Style]]:
    """Yield each column's name, the two edges of its bars, and their style."""
    width = 0.8 / bars.shape[1]
    for i, (name, style) in enumerate(_legend(bars).keys.items()):
        yield name, places - 0.4 + i * width, places - 0.4 + (i + 1) * width, style


def _legend(bars: pd.DataFrame) -> Legend:
    styles = (Style(colour, "square", 6) for colour in COLOURS)
    return Legend("", dict(zip(bars.columns, styles, strict=False)))


def _listed(kind: str, features: pd.DataFrame) -> Section:
    heading, order = f"{kind} features", "By id."
    if features.empty:
        return Section(heading, [_MEANINGS[kind], "None was found."])
    if "% of reads" in features:
        features = features.sort_values("% of reads", ascending=False, kind="stable")
        order = "The most abundant first."
    # A percentage such as 6.7e-05 is for the download.
    columns = [name for name in ("Feature ID", *features) if name != "% of reads"]
    table = Table(kind.lower(), features, order, shown_rows=_LISTED, columns=columns)
    return Section(heading, [_MEANINGS[kind], table])
