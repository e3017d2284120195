"""The sum of squares between groups, at a cost that ignores how many there are."""

import numpy as np

from q2_otukernel.core.jit import njit

# The loop scores this many labellings for each reading of the kernel,
_TOGETHER = 4
# and keeps this many of its rows in cache while all the labellings go by.
_ROWS = 32


def between_groups(kernel: np.ndarray, groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the sum over groups g of K[g, g].sum() / |g|, for each ``groups[row]``."""
    labels = np.zeros((len(rows) + -len(rows) % _TOGETHER, len(kernel)), np.uint16)
    labels[: len(rows)] = groups.astype(np.uint16)[rows]
    sums = np.zeros(len(labels))
    _add_group_sums(kernel, labels, 2 / np.bincount(groups), sums)
    return sums[: len(rows)]


# Reordering the additions is what lets them become masked vector instructions.
@njit(fastmath={"reassoc", "nsz"})
def _add_group_sums(
    kernel: np.ndarray, labels: np.ndarray, scales: np.ndarray, sums: np.ndarray
) -> None:
    for start in range(0, len(kernel), _ROWS):
        for p in range(0, len(labels), _TOGETHER):
            a, b, c, d = labels[p], labels[p + 1], labels[p + 2], labels[p + 3]
            for i in range(start, min(start + _ROWS, len(kernel))):
                row = kernel[i]
                sum_a = sum_b = sum_c = sum_d = row[i] / 2
                for j in range(i):
                    value = row[j]
                    sum_a += value if a[j] == a[i] else 0.0
                    sum_b += value if b[j] == b[i] else 0.0
                    sum_c += value if c[j] == c[i] else 0.0
                    sum_d += value if d[j] == d[i] else 0.0
                sums[p] += sum_a * scales[a[i]]
                sums[p + 1] += sum_b * scales[b[i]]
                sums[p + 2] += sum_c * scales[c[i]]
                sums[p + 3] += sum_d * scales[d[i]]
