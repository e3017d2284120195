"""The heat map of a string kernel."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from q2_otukernel.common.figures import label, new_figure
from q2_otukernel.common.marks import FILLS, GREY
from q2_otukernel.common.names import feature_names, taxon_name
from q2_otukernel.common.page import Facts, Plot, Section, Table
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.kernels.matrix import SimilarityMatrix, pixel_starts
from q2_otukernel.core.taxonomy.lineages import Lineage, Lineages, is_name, rank_names

_PIXELS = 800
_MOST_LABELS = 60
_NO_NAME_COLOUR = "#E8E8E8"


def kernel_sections(
    matrix: SimilarityMatrix, taxonomy: Lineages | None, level: int
) -> list[Section]:
    """Show the matrix; ``taxonomy`` has a lineage for each of its features, in order."""
    n, order = len(matrix.ids), matrix.order()
    facts: dict[str, object] = {"Kernel": matrix.kernel, "Features": n}
    if n > 1:
        between = matrix.values.sum() - matrix.values.trace()
        facts["Mean similarity of two features"] = between / (n * (n - 1))
    caption = "Similar features are side by side, so a dark square is a group of relatives."
    if n > _PIXELS:
        caption += f" Each pixel is the mean over about {n / _PIXELS:.2g} features a side."
    taxa = None
    if taxonomy is not None:
        taxa = [_taxon(taxonomy.lineages[row], level) for row in order.tolist()]
        ranks = dict(enumerate(rank_names(set(taxonomy.lineages)), 1))
        rank = ranks.get(level, f"level {level}")
        caption += f" The colours at the edges show taxa, by {rank}."
    names = as_ids(feature_names(matrix.ids, taxonomy))
    figure = _heat_map(matrix, order, names, taxa)
    table = Table(
        "features",
        _features(matrix, order, names),
        "As they lie in the heat map. The download has the whole ids too.",
        columns=["position", "name", "most similar", "similarity"],
    )
    return [
        Section(
            "Similarity between features", [Facts(facts), Plot("heat-map", figure, caption)]
        ),
        Section("Features", [table]),
    ]


def _taxon(lineage: Lineage, level: int) -> Lineage:
    """Cut a lineage at a level; it is empty if that level has no name."""
    return lineage[:level] if len(lineage) >= level and is_name(lineage[level - 1]) else ()


def _features(
    matrix: SimilarityMatrix, order: np.ndarray, names: np.ndarray
) -> pd.DataFrame:
    nearest = matrix.most_similar()[order]
    return pd.DataFrame(
        {
            "position": np.arange(1, len(order) + 1),
            "feature": matrix.ids[order],
            "name": names[order],
            "most similar feature": np.where(nearest < 0, "", matrix.ids[nearest]),
            "most similar": np.where(nearest < 0, "", names[nearest]),
            "similarity": np.where(nearest < 0, np.nan, matrix.values[order, nearest]),
        }
    )


def _heat_map(
    matrix: SimilarityMatrix,
    order: np.ndarray,
    names: np.ndarray,
    taxa: list[Lineage] | None,
) -> Figure:
    n = len(order)
    if taxa is None:
        figure, axes = new_figure(size=(8.4, 7.2))
    else:
        figure, (axes, key) = new_figure(2, size=(8.4, 8.6), height_ratios=(6, 1))
        key.legend(
            handles=_add_bars(axes, taxa), loc="center", ncol=3, frameon=False, fontsize=9
        )
        key.set_axis_off()
    axes.spines[:].set_visible(False)
    edges = 0.5, n + 0.5
    image = axes.imshow(
        matrix.picture(order, _PIXELS),
        cmap="magma_r",
        vmin=0,
        vmax=matrix.values.diagonal().max(),
        aspect="auto",
        extent=(*edges, *edges[::-1]),
        interpolation="nearest",
    )
    figure.colorbar(image, ax=axes, label="Similarity", shrink=0.6)
    if n <= _MOST_LABELS:
        ticks, size = np.arange(1, n + 1), min(10, 330 / n)
        rows = [f"{label(name, 48)}  {i}" for i, name in enumerate(names[order], 1)]
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set_yticks(ticks, rows, fontsize=size)
    else:
        axes.set_ylabel("Position")
    axes.set_xlabel("Position")
    return figure


def _add_bars(axes: Any, taxa: list[Lineage]) -> list[Patch]:
    """Colour the largest taxa, and return the legend. A pixel shows its commonest."""
    sizes = Counter(filter(None, taxa))
    colours = dict(zip(dict(sizes.most_common()), FILLS, strict=False))
    namesakes, legend = Counter(map(taxon_name, colours)), []
    for taxon, colour in colours.items():
        name = taxon_name(taxon)
        if namesakes[name] > 1:
            name += f" ({taxon_name(taxon[:-1])})"
        legend.append(Patch(color=colour, label=label(name)))
    if len(sizes) > len(colours):
        legend.append(Patch(color=GREY, label=f"{len(sizes) - len(colours):,} other taxa"))
    if () in taxa:
        legend.append(Patch(color=_NO_NAME_COLOUR, label="No name at this level"))
    colours[()] = _NO_NAME_COLOUR
    each = [colours.get(taxon, GREY) for taxon in taxa]
    starts = pixel_starts(len(taxa), _PIXELS).tolist()
    bar = np.array(
        [
            to_rgb(Counter(each[start:stop]).most_common(1)[0][0])
            for start, stop in zip(starts, [*starts[1:], len(taxa)], strict=True)
        ]
    )
    for place, strip in (
        ((0, 1.01, 1, 0.03), bar[None]),
        ((1.01, 0, 0.03, 1), bar[:, None]),
    ):
        side = axes.inset_axes(place)
        side.imshow(strip, aspect="auto", interpolation="nearest")
        side.set_axis_off()
    return legend
