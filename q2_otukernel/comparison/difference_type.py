"""FeatureData[AbundanceDifferences]: which features, taxa or clades differ."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2 import Metadata
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.core.mmd.differences import KINDS, Differences
from q2_otukernel.core.mmd.findings import Setup

AbundanceDifferences = SemanticType(
    "AbundanceDifferences", variant_of=FeatureData.field["type"]
)

_NUMBERS = "effect", "lower", "upper", "p-value", "q-value", "prevalence", "mean-share"
_FACTS = "kind", "reads_kept", "centred", "least_p"


class AbundanceDifferencesDirectoryFormat(BundleFormat):
    columns = (*_NUMBERS, "name", "comparison")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        found = _differences(bundle)
        table, setup = found.table, found.setup
        if found.kind not in KINDS or not len(table) or not table.index.is_unique:
            raise ValueError("its rows are of no known kind, or repeat an id")
        if not np.isfinite(table[list(_NUMBERS)].to_numpy(float)).all():
            raise ValueError("a number is missing")
        chances = table[["p-value", "q-value"]].to_numpy(float)
        if not ((chances > 0) & (chances <= 1)).all():
            raise ValueError("a p-value is not a probability")
        plotted, samples = found.shares.shape
        columns = setup.sample_ids, setup.values, setup.interaction_values
        if plotted > len(table) or {len(each) for each in columns if each} != {samples}:
            raise ValueError("its samples and their abundances do not match")


def _differences(bundle: Bundle) -> Differences:
    return Differences(
        setup=Setup(**bundle.info["setting"]),
        table=bundle.table,
        shares=bundle.arrays["shares"],
        **{name: bundle.info[name] for name in _FACTS},
    )


def _write(data: Differences) -> AbundanceDifferencesDirectoryFormat:
    info = {name: getattr(data, name) for name in _FACTS}
    info["setting"] = asdict(data.setup)
    bundle = Bundle(info, {"shares": data.shares}, data.table)
    return AbundanceDifferencesDirectoryFormat.write(bundle)


def _read(data: AbundanceDifferencesDirectoryFormat) -> Differences:
    return _differences(data.read())


def _read_table(data: AbundanceDifferencesDirectoryFormat) -> pd.DataFrame:
    return data.read().table


def _read_metadata(data: AbundanceDifferencesDirectoryFormat) -> Metadata:
    return Metadata(data.read().table)


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        FeatureData[AbundanceDifferences],
        AbundanceDifferencesDirectoryFormat,
        "The fold change of each feature, taxon or clade, with its interval and q-value.",
        [_write, _read, _read_table, _read_metadata],
    )
