"""BIOM tables, read straight into arrays."""

import biom
import numpy as np
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Plugin
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, require_unique


def read_counts(data: BIOMV210Format) -> Counts:
    """Read a table, with its samples and features sorted by id."""
    with data.open() as file:
        sample_ids, feature_ids = (
            as_ids(id_.decode() for id_ in file[axis]["ids"][:].tolist())
            for axis in ("sample", "observation")
        )
        parts = tuple(
            file["sample/matrix"][part][:] for part in ("data", "indices", "indptr")
        )
    require_unique(sample_ids, "the table's samples")
    require_unique(feature_ids, "the table's features")
    shape = len(sample_ids), len(feature_ids)
    matrix = sparse.csr_matrix(parts if min(shape) else shape, shape, dtype=np.float64)
    matrix.check_format(full_check=True)
    matrix.eliminate_zeros()
    if (bad := ~np.isfinite(matrix.data) | (matrix.data < 0)).any():
        raise InputError(
            "Give a table of read counts. This one has negative or missing values for "
            f"{quoted(feature_ids[np.unique(matrix.indices[bad])])}."
        )
    counts = Counts(sample_ids, feature_ids, matrix)
    return counts.take_samples(id_order(sample_ids)).take_features(id_order(feature_ids))


def write_counts(data: Counts) -> BIOMV210Format:
    table = biom.Table(data.matrix.T, data.feature_ids, data.sample_ids, validate=False)
    result = BIOMV210Format()
    with result.open() as file:
        # The .qza around it is compressed already.
        table.to_hdf5(file, generated_by="q2-otukernel", compress=False)
    return result


def register(plugin: Plugin) -> None:
    plugin.register_transformer(read_counts)
    plugin.register_transformer(write_counts)
