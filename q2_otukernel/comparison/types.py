"""KernelTestResult: the outcome of a test between samples."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.core.mmd.findings import KERNEL, OVERALL, PAIR, ROLES, Findings, Setup
from q2_otukernel.core.mmd.units import SCHEMES

KernelTestResult = SemanticType("KernelTestResult")

_ARRAYS = ("coordinates", "explained", "null", "distances")


class KernelTestResultDirectoryFormat(BundleFormat):
    version = 2
    columns = (
        *("comparison", "n", "mmd2", "r2", "p-value", "q-value", "unbiased-mmd2"),
        *("pseudo-F", "statistic", "scheme", "units", "permutations", "exact", "role"),
    )

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        findings = _findings(bundle)
        setup, table = findings.setup, findings.table
        n, kernels = len(setup.sample_ids), len(findings.explained)
        if not n or findings.coordinates.shape != (kernels, n, 2):
            raise ValueError("its samples and their coordinates do not match")
        for values in (setup.values, setup.interaction_values or setup.values):
            if len(values) != n or set(map(type, values)) not in ({str}, {float}):
                raise ValueError("its samples' values are neither labels nor numbers")
        if findings.explained.shape != (kernels, 2) or findings.strongest not in range(
            kernels
        ):
            raise ValueError("its ordinations are not of two axes")
        numbers = findings.coordinates, findings.distances
        if len(findings.distances) not in (0, n) or not all(
            np.isfinite(x).all() for x in numbers
        ):
            raise ValueError("a sample's position is missing")
        if not len(table) or findings.null.shape != (table["permutations"][0] + 1,):
            raise ValueError("its permutations do not match the overall test")
        chances = table[["p-value", "q-value"]].to_numpy(float)
        if not ((chances > 0) & (chances <= 1)).all():
            raise ValueError("a p-value is not a probability")
        if (
            not (table["scheme"].isin(SCHEMES) & table["role"].isin(ROLES)).all()
            or (setup.scanned and ("k" not in table or findings.rows(KERNEL).empty))
            or (setup.depth is not None and len(findings.rows(KERNEL)) != kernels)
        ):
            raise ValueError("its rows are of no known test")

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        """Version 1 ranked the pseudo-F, permuted within subjects, and tested no spread."""
        assert bundle.table is not None
        later = KERNEL if bundle.info["scanned"] else PAIR
        roles = [OVERALL] + [later] * (len(bundle.table) - 1)
        arrays = {name: bundle.arrays[name][None] for name in ("coordinates", "explained")}
        return Bundle(
            {"setting": bundle.info | {"independent_samples": True}, "strongest": 0},
            arrays | {"null": bundle.arrays["null_f"], "distances": np.empty(0)},
            bundle.table.assign(statistic=bundle.table["pseudo-F"], role=roles),
        )


def _findings(bundle: Bundle) -> Findings:
    arrays = {name: bundle.arrays[name] for name in _ARRAYS}
    setup, strongest = Setup(**bundle.info["setting"]), bundle.info["strongest"]
    return Findings(setup, bundle.table, **arrays, strongest=strongest)


def _write(data: Findings) -> KernelTestResultDirectoryFormat:
    arrays = {name: getattr(data, name) for name in _ARRAYS}
    info = {"setting": asdict(data.setup), "strongest": data.strongest}
    return KernelTestResultDirectoryFormat.write(Bundle(info, arrays, data.table))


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
