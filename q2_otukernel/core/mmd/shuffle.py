"""Fisher and Yates's shuffle, for jobs in which numpy's would take most of the time."""

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import njit

# A stratum has fewer than 2^20 units, which leaves 44 random bits for each draw.
_SPARE, _RANDOM = np.uint64(20), np.uint64(44)


@njit
def shuffle(rows: np.ndarray, key: int) -> None:
    """Permute each row in place, by the random stream that starts at ``key``."""
    for row in rows:
        for i in range(1, len(row)):
            j = (mix(key + i) >> _SPARE) * np.uint64(i + 1) >> _RANDOM
            row[i], row[j] = row[j], row[i]
        key += len(row)
