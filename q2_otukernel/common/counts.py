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
        sample_ids, rows = _sorted_ids(file["sample/ids"][:])
        feature_ids, columns = _sorted_ids(file["observation/ids"][:])
        parts = tuple(
            file["sample/matrix"][part][:] for part in ("data", "indices", "indptr")
        )
    require_unique(sample_ids, "the table's samples")
    require_unique(feature_ids, "the table's features")
    shape = len(sample_ids), len(feature_ids)
    matrix = sparse.csr_matrix(parts if min(shape) else shape, shape, dtype=np.float64)
    matrix.check_format(full_check=True)
    matrix.eliminate_zeros()
    # The way through columns leaves each row's entries in order, with no sort.
    matrix = matrix[rows].tocsc()[:, columns].tocsr()
    if (bad := ~np.isfinite(matrix.data) | (matrix.data < 0)).any():
        raise InputError(
            "Give a table of read counts. This one has negative or missing values for "
            f"{quoted(feature_ids[np.unique(matrix.indices[bad])])}."
        )
    return Counts(sample_ids, feature_ids, matrix)


def _sorted_ids(stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids in order, and where each was.

    A rough sort by their first eight bytes comes first. The texts are then made side by
    side in memory, which speeds the true sort and every later pass over them.
    """
    rough = np.argsort(stored.astype("S8").view(">u8"), kind="stable")
    ids = as_ids(map(bytes.decode, stored[rough].tolist()))
    order = id_order(ids)
    return ids[order], rough[order]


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
