"""StringKernelMatrix: the similarity between features, of which one triangle is stored."""

import numpy as np
import pandas as pd
from q2_types.distance_matrix import LSMatFormat
from qiime2.plugin import Plugin, SemanticType
from scipy.spatial.distance import squareform

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.common.matrices import write_square
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids, require_unique
from q2_otukernel.core.kernels.matrix import SimilarityMatrix

StringKernelMatrix = SemanticType("StringKernelMatrix")

_LARGEST = 1e99


class StringKernelMatrixDirectoryFormat(BundleFormat):
    def check(self, bundle: Bundle) -> None:
        ids, kernel = bundle.info["ids"], bundle.info["kernel"]
        if not isinstance(ids, list) or not all(isinstance(x, str) for x in [kernel, *ids]):
            raise ValueError("its ids or its kernel's name are not text")
        require_unique(as_ids(ids), "the similarity matrix")
        n = len(ids)
        for name, size, least in (("diagonal", n, 1e-99), ("pairs", n * (n - 1) // 2, 0)):
            values = bundle.arrays[name]
            if not n or values.dtype != np.float64 or values.shape != (size,):
                raise ValueError("its similarities do not match its ids")
            if not least <= values.min(initial=1) <= values.max(initial=1) <= _LARGEST:
                raise ValueError("a similarity is missing or out of range")


def _write(data: SimilarityMatrix) -> StringKernelMatrixDirectoryFormat:
    info = {"ids": data.ids.tolist(), "kernel": data.kernel}
    pairs = squareform(data.values, checks=False)
    arrays = {"diagonal": data.values.diagonal(), "pairs": pairs}
    return StringKernelMatrixDirectoryFormat.write(Bundle(info, arrays))


def _read(data: StringKernelMatrixDirectoryFormat) -> SimilarityMatrix:
    bundle = data.read()
    values = squareform(bundle.arrays["pairs"])
    np.fill_diagonal(values, bundle.arrays["diagonal"])
    return SimilarityMatrix(as_ids(bundle.info["ids"]), values, bundle.info["kernel"])


def _write_frame(data: pd.DataFrame) -> StringKernelMatrixDirectoryFormat:
    values = data.to_numpy(np.float64)
    if not (data.index.equals(data.columns) and np.allclose(values, values.T, atol=0)):
        raise InputError(
            "Give a symmetric table of numbers, with the same ids in the same order for "
            "its rows and its columns."
        )
    kernel = data.attrs.get("kernel", "imported")
    return _write(SimilarityMatrix(as_ids(map(str, data.index)), values, kernel))


def _read_frame(data: StringKernelMatrixDirectoryFormat) -> pd.DataFrame:
    matrix = _read(data)
    frame = pd.DataFrame(matrix.values, matrix.ids, matrix.ids)
    frame.attrs["kernel"] = matrix.kernel
    return frame


def _export(data: StringKernelMatrixDirectoryFormat) -> LSMatFormat:
    matrix, result = _read(data), LSMatFormat()
    write_square(result.path, matrix.ids, matrix.values)
    return result


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        StringKernelMatrix,
        StringKernelMatrixDirectoryFormat,
        "The similarity between each two features, under a string kernel.",
        [_write, _read, _write_frame, _read_frame, _export],
    )
