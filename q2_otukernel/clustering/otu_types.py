"""``FeatureData[OTUAssignment]`` and ``OTUClusteringStats``."""

import numpy as np
import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2 import Metadata
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.clustering.metrics import Confusion
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, require_unique

OTUAssignment = SemanticType("OTUAssignment", variant_of=FeatureData.field["type"])
OTUClusteringStats = SemanticType("OTUClusteringStats")

_FEATURE, _OTU = "Feature ID", "otu"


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
    register_bundle(
        plugin,
        FeatureData[OTUAssignment],
        OTUAssignmentDirectoryFormat,
        "The OTU of each feature.",
        [
            write_assignments,
            read_assignments,
            _write_series,
            _read_frame,
            _read_series,
            _read_metadata,
        ],
    )
    register_bundle(
        plugin,
        OTUClusteringStats,
        OTUClusteringStatsDirectoryFormat,
        "A clustering's confusion matrix and metrics, after each pass.",
        table_views(OTUClusteringStatsDirectoryFormat),
    )
