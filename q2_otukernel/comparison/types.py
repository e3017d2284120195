"""KernelTestResult: the outcome of ``mmd-test`` or ``mmd-scan``."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.core.mmd.findings import COLUMNS, Findings, Setting
from q2_otukernel.core.mmd.units import SCHEMES

KernelTestResult = SemanticType("KernelTestResult")

_ARRAYS = ("null_f", "coordinates", "explained")


class KernelTestResultDirectoryFormat(BundleFormat):
    columns = COLUMNS

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        findings = _findings(bundle)
        setting, table = findings.setting, findings.table
        n = len(setting.sample_ids)
        if not n or len(setting.values) != n or findings.coordinates.shape != (n, 2):
            raise ValueError("its samples and their coordinates do not match")
        if {type(value) for value in setting.values} not in ({str}, {float}):
            raise ValueError("its samples' values are neither labels nor numbers")
        if findings.explained.shape != (2,) or not np.isfinite(findings.coordinates).all():
            raise ValueError("its ordination is not two axes of numbers")
        if not len(table) or findings.null_f.shape != (table["permutations"][0] + 1,):
            raise ValueError("its permutations do not match the overall test")
        chances = table[["p-value", "q-value"]].to_numpy(float)
        if not ((chances > 0) & (chances <= 1)).all():
            raise ValueError("a p-value is not a probability")
        if not table["scheme"].isin(SCHEMES).all() or (
            setting.scanned and ("k" not in table or len(table) < 2)
        ):
            raise ValueError("its rows are of no known test")


def _findings(bundle: Bundle) -> Findings:
    arrays = (bundle.arrays[name] for name in _ARRAYS)
    return Findings(Setting(**bundle.info), bundle.table, *arrays)


def _write(data: Findings) -> KernelTestResultDirectoryFormat:
    arrays = {name: getattr(data, name) for name in _ARRAYS}
    return KernelTestResultDirectoryFormat.write(
        Bundle(asdict(data.setting), arrays, data.table)
    )


def _read(data: KernelTestResultDirectoryFormat) -> Findings:
    return _findings(data.read())


def _read_table(data: KernelTestResultDirectoryFormat) -> pd.DataFrame:
    return data.read().table


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        KernelTestResult,
        KernelTestResultDirectoryFormat,
        "A kernel test between samples, with its null distribution and ordination.",
        [_write, _read, _read_table],
    )
