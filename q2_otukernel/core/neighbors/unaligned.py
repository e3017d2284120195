"""Close pairs of unaligned sequences, by edit distance.

Each step takes only the pairs that the one before leaves open:

    survivors.py   rules out most pairs by the words that they do not share
    layouts.py     proves pairs of a crowd close, if no distances are wanted
    floors.py      rules out more, by each pair's own best words
    edits.py       measures the rest
"""

import threading
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.edits import (
    DOUBTFUL,
    FAR,
    Candidates,
    Floors,
    Table,
    distance_of,
    edit_limit,
    measure,
    new_table,
)
from q2_otukernel.core.neighbors.floors import Lister
from q2_otukernel.core.neighbors.graph import Closeness
from q2_otukernel.core.neighbors.hits import NO_MARKS, Hits, Marks, keep
from q2_otukernel.core.neighbors.layouts import (
    Layouts,
    Tallies,
    lay_out,
    new_tallies,
    settle,
)
from q2_otukernel.core.neighbors.pivots import pivots_of
from q2_otukernel.core.neighbors.slices import BATCH
from q2_otukernel.core.neighbors.survivors import Sieves
from q2_otukernel.core.neighbors.word_index import index_words, tile_sieve, word_length
from q2_otukernel.core.sequences.encoding import Sequences

# Above this, most survivors are far, and one pass drops them before the exact passes.
_LEAKY_CUTOFF = 0.045
# Among fewer sequences, the steps that only save time do not repay their compiling.
_MANY_SEQUENCES = 4000
# Layouts do not repay their alignments where a close pair may have more edits.
_MOST_FOR_LAYOUTS = 48


class _Space(NamedTuple):
    """One thread's work space."""

    sieves: Sieves
    tallies: Tallies | None
    lister: Lister
    table: Table


class EditSearch:
    """Rows are in order of length, so a partner is no shorter than its query."""

    def __init__(
        self, sequences: Sequences, closeness: Closeness, *, with_distances: bool
    ) -> None:
        self._cutoff, self._exact = closeness.cutoff, with_distances
        self._many = len(sequences) >= _MANY_SEQUENCES
        typical = np.sqrt(np.mean(sequences.lengths**2.0))
        self.steps_per_pair = typical * (1 + 2 * self._cutoff * typical) / BATCH
        k, coverage = word_length(sequences), closeness.min_coverage
        index = index_words(sequences, k, coverage)
        limit = edit_limit.py_func(np.median(sequences.lengths), self._cutoff)
        self._layouts: Layouts | None = None
        if self._many and not with_distances and limit <= _MOST_FOR_LAYOUTS:
            pivots = pivots_of(index, self._cutoff)
            if pivots is not None:
                # With each crowd's reads together, they fill fewer tiles and words.
                rows = np.lexsort((pivots, index.packed.lengths))
                index = index_words(sequences, k, coverage, index.order[rows])
                self._layouts = lay_out(index, np.argsort(rows)[pivots[rows]], limit)
        self._index, self._tile_sieve, self.order = index, tile_sieve(index), index.order
        self._spaces = threading.local()

    def run(self, hits: Hits) -> Marks:
        lengths, cutoff, space = self._index.packed.lengths, self._cutoff, self._space()
        marks, close = space.sieves.survivors(hits.queries, hits.queries + 1), NO_MARKS
        if self._layouts is not None:
            close = marks._replace(masks=np.empty_like(marks.masks))
            settle(self._layouts, space.tallies, lengths, cutoff, marks, close.masks)
        hits.counts[:] = total = 0
        for pairs, floors in space.lister.pairs(marks):
            self._measure(pairs, floors, space.table)
            total = _keep_close(lengths, cutoff, pairs, hits, total)
        return close

    def _space(self) -> _Space:
        index, cutoff = self._index, self._cutoff
        if not hasattr(self._spaces, "own"):
            self._spaces.own = _Space(
                sieves=Sieves(index, self._tile_sieve, cutoff),
                tallies=new_tallies(self._layouts) if self._layouts else None,
                lister=Lister(index, cutoff, always_cut=self._many),
                table=new_table(int(index.packed.lengths[-1]), cutoff),
            )
        return self._spaces.own

    def _measure(self, pairs: Candidates, floors: Floors, table: Table) -> None:
        packed, cutoff = self._index.packed, self._cutoff
        chosen = np.arange(len(pairs.queries), dtype=np.int32)
        if len(floors.edits):
            # A batch lasts as long as its closest pair, so like floors go together.
            ranks = pairs.queries.astype(np.int64) * FAR + floors.edits[chosen, 0]
            chosen = chosen[np.argsort(ranks)]
        # One pass settles nearly every pair; the exact passes take what it leaves.
        if len(floors.edits) or cutoff > _LEAKY_CUTOFF or not self._exact:
            measure(packed, pairs, chosen, cutoff, False, floors, table)
            found = pairs.results.take(chosen)
            chosen = chosen[found != FAR if self._exact else found == DOUBTFUL]
        if len(chosen):
            measure(packed, pairs, chosen, cutoff, True, floors, table)


@njit(_nrt=False)
def _keep_close(
    lengths: np.ndarray, cutoff: float, pairs: Candidates, hits: Hits, total: int
) -> int:
    """Add the close ones of some pairs to the ``total`` hits; return the new total."""
    q = 0
    for pair in range(len(pairs.results)):
        if pairs.results[pair] != FAR:
            while hits.queries[q] != pairs.queries[pair]:
                q += 1
            distance = distance_of(pairs.results[pair], lengths[hits.queries[q]])
            if distance <= cutoff:
                total = keep(hits, total, pairs.partners[pair], distance)
                hits.counts[q] += 1
    return total
