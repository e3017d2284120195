"""The stored neighbours, assignments and statistics. Neighbours are these arrays:

owners      the feature of each row, as a position among the ids
offsets     where each row's pairs start
rows        the row of each pair's other feature: later, and ascending
distances   the distinct distances
codes       each pair's distance, as a position among those
"""

from dataclasses import asdict

import numpy as np
import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2 import Metadata
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, require_unique
from q2_otukernel.core.neighbors.graph import Neighbors, NeighborsPart
from q2_otukernel.core.partitions import Part
from q2_otukernel.core.threads import interruptible

OTUNeighbors = SemanticType("OTUNeighbors")
OTUNeighborsPart = SemanticType("OTUNeighborsPart")
OTUAssignment = SemanticType("OTUAssignment", variant_of=FeatureData.field["type"])
OTUClusteringStats = SemanticType("OTUClusteringStats")

_FEATURE, _OTU = "Feature ID", "otu"
_KINDS = {"owners": "i", "offsets": "i", "rows": "u", "distances": "f", "codes": "u"}


class OTUNeighborsDirectoryFormat(BundleFormat):
    def check(self, bundle: Bundle) -> None:
        _check_pairs(bundle)


class OTUNeighborsPartDirectoryFormat(BundleFormat):
    def check(self, bundle: Bundle) -> None:
        _check_pairs(bundle)
        Part(**bundle.info["part"])


def _check_pairs(bundle: Bundle) -> None:
    ids, cutoff = bundle.info["ids"], bundle.info["cutoff"]
    owners, offsets, rows, distances, codes = (bundle.arrays[name] for name in _KINDS)
    if any((a.dtype.kind, a.ndim) != (_KINDS[n], 1) for n, a in bundle.arrays.items()):
        raise ValueError("an array has the wrong type")
    if not all(isinstance(id_, str) for id_ in ids) or ids != sorted(set(ids)):
        raise ValueError("its ids are not distinct and sorted")
    if not np.array_equal(np.sort(owners), np.arange(len(ids))):
        raise ValueError("its rows do not match its ids")
    counts = np.diff(offsets)
    if len(counts) != len(ids) or offsets[0] or offsets[-1] != len(rows) or any(counts < 0):
        raise ValueError("its offsets do not match its pairs")
    filled = np.flatnonzero(counts)
    rising = np.append(True, rows[1:] > rows[:-1])
    rising[offsets[filled]] = rows[offsets[filled]] > filled
    if not rising.all() or (len(rows) and rows.max() >= len(ids)):
        raise ValueError("a pair is repeated, or names no feature")
    if len(codes) != len(rows) or (len(codes) and codes.max() >= len(distances)):
        raise ValueError("a pair has no distance")
    largest = np.finfo(float).max if cutoff is None else cutoff
    if not (largest >= 0 and np.all((distances >= 0) & (distances <= largest))):
        raise ValueError("a distance is negative, missing or above the cutoff")


@interruptible
def _bundle(neighbors: Neighbors, **info: object) -> Bundle:
    codes, distances = pd.factorize(neighbors.distances)
    codes = codes.astype(np.min_scalar_type(len(distances)))
    row_of = np.argsort(neighbors.owners).astype(np.min_scalar_type(len(neighbors.ids)))
    rows = row_of[neighbors.partners]
    arrays = neighbors.owners, neighbors.offsets, rows, distances, codes
    return Bundle(
        {"ids": neighbors.ids.tolist(), "cutoff": neighbors.cutoff, **info},
        dict(zip(_KINDS, arrays, strict=True)),
    )


@interruptible
def _neighbors(bundle: Bundle) -> Neighbors:
    owners, offsets, rows, distances, codes = (bundle.arrays[name] for name in _KINDS)
    owners = owners.astype(np.int32)
    pairs = offsets.astype(np.int64), owners[rows], distances.astype(float)[codes]
    return Neighbors(as_ids(bundle.info["ids"]), owners, *pairs, bundle.info["cutoff"])


@interruptible
def listed_neighbors(
    ids: np.ndarray, first: np.ndarray, second: np.ndarray, distances: np.ndarray
) -> Neighbors:
    """Take pairs, by position in ``ids``, as other programs list them.

    A pair may come in either order or both, and a distance of -1 means far.
    """

    def named(pairs: np.ndarray) -> str:
        return quoted(f"{ids[first[i]]} and {ids[second[i]]}" for i in pairs[:6])

    if (bad := ~np.isfinite(distances) | (distances < 0) & (distances != -1)).any():
        raise InputError(
            "Give each pair a distance of 0 or more, or -1 for far. It is negative or "
            f"missing for {named(np.flatnonzero(bad))}."
        )
    order = id_order(ids)
    a, b = (np.argsort(order)[ends] for ends in (first, second))
    keys = np.minimum(a, b) * len(ids) + np.maximum(a, b)
    kept = np.flatnonzero((a != b) & (distances >= 0))
    kept = kept[np.argsort(keys[kept])]
    again = np.diff(keys[kept], prepend=-1) == 0
    if (clash := again & (np.diff(distances[kept], prepend=0) != 0)).any():
        raise InputError(
            f"Give each pair one distance. Two are given for {named(kept[clash])}."
        )
    kept = kept[~again]
    earlier, later = np.divmod(keys[kept], len(ids))
    return Neighbors.of_pairs(ids[order], earlier, later, distances[kept])


def write_neighbors(data: Neighbors) -> OTUNeighborsDirectoryFormat:
    return OTUNeighborsDirectoryFormat.write(_bundle(data))


def read_neighbors(data: OTUNeighborsDirectoryFormat) -> Neighbors:
    return _neighbors(data.read())


def _write_part(data: NeighborsPart) -> OTUNeighborsPartDirectoryFormat:
    return OTUNeighborsPartDirectoryFormat.write(
        _bundle(data.neighbors, part=asdict(data.part))
    )


def _read_part(data: OTUNeighborsPartDirectoryFormat) -> NeighborsPart:
    bundle = data.read()
    return NeighborsPart(_neighbors(bundle), Part(**bundle.info["part"]))


def _read_pairs(data: OTUNeighborsDirectoryFormat) -> pd.DataFrame:
    neighbors = read_neighbors(data)
    first, second, distances = neighbors.pairs()
    ids = neighbors.ids
    return pd.DataFrame({"id1": ids[first], "id2": ids[second], "distance": distances})


def _write_pairs(data: pd.DataFrame) -> OTUNeighborsDirectoryFormat:
    if missing := [name for name in ("id1", "id2", "distance") if name not in data]:
        raise InputError(f"Add the columns {quoted(missing)} to the table of pairs.")
    ends, ids = pd.factorize(data[["id1", "id2"]].astype(str).to_numpy().ravel())
    distances = data["distance"].to_numpy(float)
    return write_neighbors(listed_neighbors(ids, ends[0::2], ends[1::2], distances))


class OTUAssignmentDirectoryFormat(BundleFormat):
    columns = (_OTU,)

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        assert bundle.table is not None
        ids, otus, cutoff = bundle.table.index, bundle.table[_OTU], bundle.info["cutoff"]
        if ids.dtype != object or otus.dtype != object or ids.empty or not ids.is_unique:
            raise ValueError("it does not give each feature one OTU")
        if otus.isna().any() or (otus == "").any() or (cutoff is not None and cutoff < 0):
            raise ValueError("an OTU has no id, or the cutoff is negative")


class OTUClusteringStatsDirectoryFormat(BundleFormat):
    """Its ``info`` holds the settings, and ``otu_sizes`` as pairs of a size and a count."""

    columns = tuple(Confusion(0, 0, 0, 0, 0).reported())

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        assert bundle.table is not None
        if bundle.table.empty or not np.isfinite(bundle.table.to_numpy(float)).all():
            raise ValueError("a figure is missing")


def write_assignments(data: Assignments) -> OTUAssignmentDirectoryFormat:
    table = pd.DataFrame({_OTU: data.otus}, pd.Index(data.ids, name=_FEATURE))
    return OTUAssignmentDirectoryFormat.write(Bundle({"cutoff": data.cutoff}, table=table))


def read_assignments(data: OTUAssignmentDirectoryFormat) -> Assignments:
    bundle = data.read()
    assert bundle.table is not None
    ids, otus = bundle.table.index.to_numpy(), bundle.table[_OTU].to_numpy()
    return Assignments(ids, otus, bundle.info["cutoff"])


def _write_series(data: pd.Series) -> OTUAssignmentDirectoryFormat:
    if data.empty or data.isna().any():
        raise InputError(
            "Give one or more features, each with an OTU. "
            f"Without one: {quoted(data.index[data.isna()])}."
        )
    ids = as_ids(map(str, data.index))
    require_unique(ids, "the assignments")
    return write_assignments(Assignments(ids, as_ids(map(str, data))))


def _read_frame(data: OTUAssignmentDirectoryFormat) -> pd.DataFrame:
    return data.read().table


def _read_series(data: OTUAssignmentDirectoryFormat) -> pd.Series:
    return _read_frame(data)[_OTU]


def _read_metadata(data: OTUAssignmentDirectoryFormat) -> Metadata:
    return Metadata(_read_frame(data))


def register(plugin: Plugin) -> None:
    views = _write_series, _read_frame, _read_series, _read_metadata
    register_bundle(
        plugin,
        OTUNeighbors,
        OTUNeighborsDirectoryFormat,
        "Every pair of features within a distance.",
        [write_neighbors, read_neighbors, _read_pairs, _write_pairs],
    )
    register_bundle(
        plugin,
        OTUNeighborsPart,
        OTUNeighborsPartDirectoryFormat,
        "One partition of a search for neighbors, of use only to collate-neighbors.",
        [_write_part, _read_part],
    )
    register_bundle(
        plugin,
        FeatureData[OTUAssignment],
        OTUAssignmentDirectoryFormat,
        "The OTU of each feature.",
        [write_assignments, read_assignments, *views],
    )
    register_bundle(
        plugin,
        OTUClusteringStats,
        OTUClusteringStatsDirectoryFormat,
        "A clustering's confusion matrix and metrics, after each pass.",
        table_views(OTUClusteringStatsDirectoryFormat),
    )
