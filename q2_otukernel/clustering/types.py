"""The stored neighbours, assignments and statistics. Neighbours are these arrays:

owners      the feature of each row, as a position among the ids
offsets     where each row's pairs start
rows        the row of each pair's other feature: later, and ascending
distances   the distinct distances
codes       each pair's distance, as a position among those
letters     the sequences that were searched, end to end; not in an imported file
bounds      where each of those starts
"""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2 import Metadata
from qiime2.plugin import Plugin, SemanticType
from scipy import sparse

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, require_unique
from q2_otukernel.core.neighbors.graph import (
    ALIGNERS,
    GAP_RULES,
    Distance,
    Neighbors,
    NeighborsPart,
)
from q2_otukernel.core.partitions import Part
from q2_otukernel.core.sequences.encoding import BASES, GAPS, Sequences
from q2_otukernel.core.threads import interruptible

OTUNeighbors = SemanticType("OTUNeighbors")
OTUNeighborsPart = SemanticType("OTUNeighborsPart")
OTUAssignment = SemanticType("OTUAssignment", variant_of=FeatureData.field["type"])
OTUClusteringStats = SemanticType("OTUClusteringStats")
OTUTables = SemanticType("OTUTables")

_FEATURE, _OTU = "Feature ID", "otu"
_KINDS = {"owners": "i", "offsets": "i", "rows": "u", "distances": "f", "codes": "u"}
_SEARCHED = {"letters": "u", "bounds": "i"}


@dataclass(frozen=True, eq=False)
class SearchedNeighbors(Neighbors):
    """Close pairs with their sequences, in which a table can later show merged runs."""

    sequences: Sequences
    distance: Distance


class AssignmentsByLabel(dict[str, Assignments]):
    """The OTUs of a mothur list at each of its cutoffs."""


class TablesByLabel(dict[str, Counts]):
    """The tables of a mothur shared file at each of its cutoffs."""


class _PairsFormat(BundleFormat):
    version = 2

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        """Version 1 held no sequences, as imported distances still do not."""
        return bundle if version == 1 else super().migrated(bundle, version)

    def check(self, bundle: Bundle) -> None:
        _check_pairs(bundle)
        if "distance" in bundle.info:
            _check_searched(*_searched(bundle))


class OTUNeighborsDirectoryFormat(_PairsFormat):
    pass


class OTUNeighborsPartDirectoryFormat(_PairsFormat):
    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Part(**bundle.info["part"])


def _check_pairs(bundle: Bundle) -> None:
    ids, cutoff = bundle.info["ids"], bundle.info["cutoff"]
    owners, offsets, rows, distances, codes = (bundle.arrays[name] for name in _KINDS)
    kinds = _KINDS | _SEARCHED
    if any((a.dtype.kind, a.ndim) != (kinds[n], 1) for n, a in bundle.arrays.items()):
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


def _check_searched(sequences: Sequences, distance: Distance) -> None:
    letters, offsets, lengths = sequences.letters, sequences.offsets, sequences.lengths
    if len(lengths) != len(sequences) or offsets[0] or offsets[-1] != len(letters):
        raise ValueError("its sequences do not match its ids")
    if lengths.min() < 1 or (sequences.aligned and lengths.min() < lengths.max()):
        raise ValueError("a sequence has the wrong length")
    if letters.translate(None, BASES + GAPS if sequences.aligned else BASES):
        raise ValueError("a sequence has a strange letter")
    if distance.gap_rule not in GAP_RULES or distance.aligner not in ALIGNERS:
        raise ValueError("its distance is not known")


def _searched(bundle: Bundle) -> tuple[Sequences, Distance]:
    info, (letters, bounds) = bundle.info, (bundle.arrays[name] for name in _SEARCHED)
    parts = as_ids(info["ids"]), letters.tobytes(), bounds.astype(np.int64)
    return Sequences(*parts, bool(info["aligned"])), Distance(**info["distance"])


@interruptible
def _bundle(neighbors: Neighbors, **info: object) -> Bundle:
    codes, distances = pd.factorize(neighbors.distances)
    codes = codes.astype(np.min_scalar_type(len(distances)))
    row_of = np.argsort(neighbors.owners).astype(np.min_scalar_type(len(neighbors.ids)))
    rows = row_of[neighbors.partners]
    pairs = neighbors.owners, neighbors.offsets, rows, distances, codes
    arrays = dict(zip(_KINDS, pairs, strict=True))
    info |= {"ids": neighbors.ids.tolist(), "cutoff": neighbors.cutoff}
    if isinstance(neighbors, SearchedNeighbors):
        sequences = neighbors.sequences.without_empty_columns()
        arrays["letters"] = np.frombuffer(sequences.letters, np.uint8)
        arrays["bounds"] = sequences.offsets
        info |= {"aligned": sequences.aligned, "distance": asdict(neighbors.distance)}
    return Bundle(info, arrays)


@interruptible
def _neighbors(bundle: Bundle) -> Neighbors:
    owners, offsets, rows, distances, codes = (bundle.arrays[name] for name in _KINDS)
    owners = owners.astype(np.int32)
    pairs = offsets.astype(np.int64), owners[rows], distances.astype(float)[codes]
    fields = as_ids(bundle.info["ids"]), owners, *pairs, bundle.info["cutoff"]
    if "distance" in bundle.info:
        return SearchedNeighbors(*fields, *_searched(bundle))
    return Neighbors(*fields)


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


def _write_searched(data: SearchedNeighbors) -> OTUNeighborsDirectoryFormat:
    return write_neighbors(data)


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
    """One column, ``otu``. A list with several labels has a column for each instead.

    ``cutoffs`` has each column's cutoff, where it is known.
    """

    version = 2

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        if version != 1:
            return super().migrated(bundle, version)
        return replace(bundle, info={"cutoffs": [bundle.info["cutoff"]]})

    def check(self, bundle: Bundle) -> None:
        table, cutoffs = bundle.table, bundle.info["cutoffs"]
        if table is None or table.empty or len(cutoffs) != table.shape[1]:
            raise ValueError("it lacks its OTUs or their cutoffs")
        if (
            any(each.kind != "O" for each in [table.index.dtype, *table.dtypes])
            or not table.index.is_unique
        ):
            raise ValueError("it does not give each feature one OTU")
        if (table.isna() | (table == "")).any(axis=None) or any(
            each and each < 0 for each in cutoffs
        ):
            raise ValueError("an OTU has no id, or the cutoff is negative")


class OTUTablesDirectoryFormat(BundleFormat):
    """``cells`` has a row for each count: its table, sample, OTU and reads."""

    def check(self, bundle: Bundle) -> None:
        cells = bundle.arrays["cells"]
        if cells.dtype.kind != "i" or cells.shape[1:] != (4,) or (cells < 0).any():
            raise ValueError("its counts are not whole numbers")
        _tables(bundle)


class OTUClusteringStatsDirectoryFormat(BundleFormat):
    """Its ``info`` holds the settings, and ``otu_sizes`` as pairs of a size and a count."""

    columns = tuple(Confusion(0, 0, 0, 0, 0).reported())

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        assert bundle.table is not None
        if bundle.table.empty or not np.isfinite(bundle.table.to_numpy(float)).all():
            raise ValueError("a figure is missing")


def write_by_label(data: AssignmentsByLabel) -> OTUAssignmentDirectoryFormat:
    columns = {label: pd.Series(each.otus, each.ids) for label, each in data.items()}
    table = pd.concat(columns, axis=1).rename_axis(_FEATURE)
    if (lacking := table.isna().any(axis=1)).any():
        raise InputError(
            "Give a list whose rows all hold the same sequences. Some lack "
            f"{quoted(table.index[lacking])}."
        )
    table.columns = list(data) if len(data) > 1 else [_OTU]
    info = {"cutoffs": [each.cutoff for each in data.values()]}
    return OTUAssignmentDirectoryFormat.write(Bundle(info, table=table))


def write_assignments(data: Assignments) -> OTUAssignmentDirectoryFormat:
    table = pd.DataFrame({_OTU: data.otus}, pd.Index(data.ids, name=_FEATURE))
    return OTUAssignmentDirectoryFormat.write(
        Bundle({"cutoffs": [data.cutoff]}, table=table)
    )


def _read_by_label(data: OTUAssignmentDirectoryFormat) -> AssignmentsByLabel:
    bundle, levels = data.read(), AssignmentsByLabel()
    assert bundle.table is not None
    ids, cutoffs = bundle.table.index.to_numpy(), bundle.info["cutoffs"]
    for (label, otus), cutoff in zip(bundle.table.items(), cutoffs, strict=True):
        key = f"{cutoff:g}" if label == _OTU and cutoff is not None else label
        levels[key] = Assignments(ids, otus.to_numpy(), cutoff)
    return levels


def read_assignments(data: OTUAssignmentDirectoryFormat) -> Assignments:
    first, *others = (levels := _read_by_label(data)).values()
    if others:
        raise InputError(
            "Pick one cutoff first, with `qiime otukernel select-otus`. These OTUs come "
            f"from a list with {len(levels):,} labels: {quoted(levels)}."
        )
    return first


def write_tables(data: TablesByLabel) -> OTUTablesDirectoryFormat:
    cells, names = [], []
    for number, (label, table) in enumerate(data.items()):
        found = sparse.find(table.matrix)
        cells.append(np.column_stack([np.full(len(found[0]), number), *found]))
        names.append([label, table.sample_ids.tolist(), table.feature_ids.tolist()])
    arrays = {"cells": np.concatenate(cells).astype(np.int64)}
    return OTUTablesDirectoryFormat.write(Bundle({"tables": names}, arrays))


def _tables(bundle: Bundle) -> TablesByLabel:
    cells, tables = bundle.arrays["cells"], TablesByLabel()
    for number, (label, samples, otus) in enumerate(bundle.info["tables"]):
        _, rows, columns, reads = cells[cells[:, 0] == number].T
        matrix = sparse.csr_matrix(
            (reads, (rows, columns)), (len(samples), len(otus)), float
        )
        tables[label] = Counts(as_ids(samples), as_ids(otus), matrix)
    return tables


def _read_tables(data: OTUTablesDirectoryFormat) -> TablesByLabel:
    return _tables(data.read())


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
    found = read_assignments(data)
    return pd.Series(found.otus, pd.Index(found.ids, name=_FEATURE), name=_OTU)


def _read_metadata(data: OTUAssignmentDirectoryFormat) -> Metadata:
    return Metadata(_read_frame(data))


def register(plugin: Plugin) -> None:
    views = _write_series, _read_frame, _read_series, _read_metadata
    register_bundle(
        plugin,
        OTUNeighbors,
        OTUNeighborsDirectoryFormat,
        "Every pair of features within a distance.",
        [write_neighbors, _write_searched, read_neighbors, _read_pairs, _write_pairs],
    )
    register_bundle(
        plugin,
        OTUNeighborsPart,
        OTUNeighborsPartDirectoryFormat,
        "One partition of a search for neighbors, within find-neighbors-partitioned.",
        [_write_part, _read_part],
    )
    register_bundle(
        plugin,
        FeatureData[OTUAssignment],
        OTUAssignmentDirectoryFormat,
        "The OTU of each feature.",
        [write_assignments, read_assignments, _read_by_label, *views],
    )
    register_bundle(
        plugin,
        OTUTables,
        OTUTablesDirectoryFormat,
        "The tables of a mothur shared file, one for each of its cutoffs.",
        [_read_tables],
    )
    register_bundle(
        plugin,
        OTUClusteringStats,
        OTUClusteringStatsDirectoryFormat,
        "A clustering's confusion matrix and metrics, after each pass.",
        table_views(OTUClusteringStatsDirectoryFormat),
    )
