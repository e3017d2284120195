"""Plain twins of the tests, and small designs."""

import numpy as np
from scipy.spatial.distance import pdist, squareform


def distances_of(points):
    return squareform(pdist(points))


def hat(*blocks):
    columns = np.column_stack(blocks).astype(float)
    return columns @ np.linalg.pinv(columns, rcond=1e-10)


def indicators(labels):
    return labels[:, None] == np.unique(labels)


def plain_f(points, tested, untested):
    """The F ratio of the columns ``tested`` after ``untested``, from coordinates."""
    reduced, full = hat(untested), hat(untested, tested)
    explained = np.sum(((full - reduced) @ points) ** 2) / np.trace(full - reduced)
    return (
        explained * (len(points) - np.trace(full)) / np.sum((points - full @ points) ** 2)
    )
