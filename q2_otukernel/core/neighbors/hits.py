"""Where a search leaves the partners of a block of rows."""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount


class Hits(NamedTuple):
    """Row ``queries[q]`` has ``counts[q]`` partners, which follow those of the rows before.

    ``distances`` runs beside ``partners``, or is empty if only closeness matters.
    """

    queries: np.ndarray
    counts: np.ndarray
    partners: np.ndarray
    distances: np.ndarray


@inline_no_refcount
def keep(hits: Hits, total: int, partner: int, distance: float) -> int:
    """Add a partner after the ``total`` so far, and return the new total."""
    hits.partners[total] = partner
    if len(hits.distances):
        hits.distances[total] = distance
    return total + 1
