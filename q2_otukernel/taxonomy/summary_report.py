"""The report on a classification."""

import re

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from q2_otukernel.common.figures import new_figure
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
    features = calls[["Taxon"]].copy()
    weights = pd.DataFrame({"features": 1.0}, calls.index)
    if reads is not None:
        weights["reads"] = reads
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
    for kind, marked in kinds.items():
        facts[f"{kind} {unit}"] = f"{shares[unit][marked].sum():.1%}"
    return [
        Section("Result", [Facts(facts)]),
        _named(lineages, shares),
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


def _named(lineages: list[Lineage], shares: pd.DataFrame) -> Section:
    heading, distinct = "Named at each rank", set(lineages)
    ranks = rank_names(distinct)
    if not ranks:
        return Section(heading, ["No feature has a name."])
    rows = []
    for depth in range(1, len(ranks) + 1):
        named = {each for each in distinct if len(named_prefix(each[:depth])) == depth}
        rows.append(100 * shares[[each in named for each in lineages]].sum())
    percent = pd.DataFrame(rows, pd.Index(ranks, name="rank"))
    figure, axes = new_figure(size=(6.4, 1.2 + 0.4 * len(ranks)))
    height = 0.8 / percent.shape[1]
    for i, (name, values) in enumerate(percent.items()):
        places = np.arange(len(ranks)) - 0.4 + (i + 0.5) * height
        axes.barh(places, values.to_numpy(), height, label=name)
    axes.set_yticks(range(len(ranks)), ranks)
    axes.set(xlabel="Named, %", xlim=(0, 100))
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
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
    figure, axes = new_figure(size=(6.4, 3.2))
    # Rounded down, so that the last bar holds exact matches only.
    percent = np.floor(100 * identity[known].clip(_LEAST_PLOTTED, 1) + 1e-9)
    axes.hist(
        [percent] * shares.shape[1],
        np.arange(100 * _LEAST_PLOTTED - 0.5, 101),
        weights=[values[known].to_numpy() for _, values in shares.items()],
        label=list(shares.columns),
    )
    axes.set(xlabel="Identity to the nearest reference, %", ylabel="Share")
    axes.set_xticks(np.arange(100 * _LEAST_PLOTTED, 101, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    caption = (
        f"The bar at 100 is exact matches, and that at {100 * _LEAST_PLOTTED:.0f} includes "
        "all that are lower. Features that match no reference are left out."
    )
    return Section(heading, [Plot("identity", figure, caption)])


def _listed(kind: str, features: pd.DataFrame) -> Section:
    heading, order = f"{kind} features", "By id."
    if features.empty:
        return Section(heading, [_MEANINGS[kind], "None was found."])
    if "% of reads" in features:
        features = features.sort_values("% of reads", ascending=False, kind="stable")
        order = "The most abundant first."
    table = Table(kind.lower(), features, order, shown_rows=_LISTED)
    return Section(heading, [_MEANINGS[kind], table])
