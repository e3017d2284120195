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


def plain_statistic(points, tested, untested):
    """The studentised statistic of the columns ``tested`` after ``untested``."""
    leaves = np.eye(len(points)) - hat(untested)
    kernel = leaves @ points @ points.T @ leaves
    variances = kernel.diagonal() / leaves.diagonal()
    kernel -= leaves @ np.diag(variances) @ leaves
    np.fill_diagonal(kernel, 0)
    sums = np.square(kernel).sum(axis=1)
    sizes = sums / np.sqrt(sums.sum())
    for _ in range(8):
        sizes = np.sqrt(sizes * sums / (sizes.sum() - sizes))
    sizes = np.minimum(sizes, 1.5 * np.mean(sizes / variances) * variances)
    explains = hat(untested, tested) - hat(untested)
    return np.sum(explains * kernel) / np.sqrt(sizes @ explains**2 @ sizes)
