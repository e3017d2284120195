"""Find the crowds that undenoised reads lie in, and a read at the middle of each."""

import numpy as np

from q2_otukernel.core.neighbors.hits import Marks
from q2_otukernel.core.neighbors.survivors import Sieves
from q2_otukernel.core.neighbors.word_index import WordIndex
from q2_otukernel.core.threads import map_blocks, spans

# Crowds are sought around one row in so many.
_SAMPLE_STEP, _SAMPLED_IN_A_BLOCK = 96, 64
# A row with fewer candidates than this is quicker aligned with each.
LEAST_CROWD = 96
_NO_PIVOT = -1


def pivots_of(index: WordIndex, cutoff: float) -> np.ndarray | None:
    """Return every row's pivot, or None if few rows lie in crowds.

    Rows are by length and then alphabetical, so a crowd's middle row has its usual length
    and hardly an error.
    """
    rows = len(index.order)
    sample = np.arange(0, rows, _SAMPLE_STEP)

    def candidates(span: tuple[int, int]) -> Marks:
        queries = sample[slice(*span)]
        return Sieves(index, None, cutoff).survivors(queries, np.zeros_like(queries))

    blocks = map_blocks(candidates, spans(len(sample), _SAMPLED_IN_A_BLOCK))
    around = Marks(*map(np.concatenate, zip(*blocks, strict=True)))
    starts = np.searchsorted(around.queries, np.append(sample, rows))
    sizes = np.diff(np.append(0, np.cumsum(around.counts()))[starts])
    if sizes[sizes >= LEAST_CROWD].sum() < LEAST_CROWD * len(sample):
        return None
    pivots = np.full(rows, _NO_PIVOT)
    for i in np.argsort(-sizes, kind="stable"):
        if sizes[i] < LEAST_CROWD or pivots[sample[i]] != _NO_PIVOT:
            continue
        members = around.part(starts[i], starts[i + 1]).partners()
        held = pivots[members]
        # A crowd that lies mostly in another takes its pivot, and so its columns.
        taken = np.sort(held[held != _NO_PIVOT])
        choices = taken if 2 * len(taken) > len(held) else members
        pivots[members[held == _NO_PIVOT]] = choices[len(choices) // 2]
    return np.where(pivots == _NO_PIVOT, np.arange(rows), pivots)
