"""Run the search in blocks, once a sample has shown that its result fits in memory."""

import functools
import math
import threading
from collections.abc import Sequence

import numpy as np

from q2_otukernel.core.memory import available_bytes, require_memory
from q2_otukernel.core.neighbors.aligned import AlignedSearch
from q2_otukernel.core.neighbors.graph import (
    GAP_RULES,
    Closeness,
    Distance,
    Neighbors,
)
from q2_otukernel.core.neighbors.needleman import NeedlemanSearch
from q2_otukernel.core.neighbors.sieve import Hits
from q2_otukernel.core.neighbors.unaligned import EditSearch
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans

# Each puts the sequences in an ``order`` of rows, and ``run`` finds a row's partners among
# the later ones. A pair that it must measure costs it about ``steps_per_pair``.
Search = AlignedSearch | EditSearch | NeedlemanSearch

# A block takes under a second even if every pair in it must be measured.
_BLOCK_STEPS, _BLOCK_PAIRS, _BLOCK_ROWS = 1e9, 1 << 24, 256
# The sample that predicts the count of pairs takes some ten seconds at most.
_SAMPLE_STEPS, _SAMPLED_ROWS = 2e10, (20, 200)
# Peak memory for a pair that is found and then stored.
_BYTES_TO_STORE = 30


def close_pairs(
    sequences: Sequences,
    cutoff: float,
    distance: Distance,
    bytes_per_pair: int = _BYTES_TO_STORE,
    *,
    with_distances: bool = True,
    part: tuple[int, int] = (0, 1),
) -> Neighbors:
    """Return every pair within the cutoff, or those of ``part`` i of n.

    ``bytes_per_pair`` is the most memory that the whole job will need for a pair.
    A search is quicker if not ``with_distances``, and then says only which are close.
    """
    search = _prepare(sequences, cutoff, distance)
    count = len(sequences)
    # Row r meets the rows after it, so early rows are the most work.
    start, stop = (
        count - round(count * math.sqrt(1 - i / part[1])) for i in (part[0], part[0] + 1)
    )
    rows = np.arange(start, stop)
    _require_room(search, rows, bytes_per_pair)
    counts = np.zeros(count + 1, np.int64)
    counts[start + 1 : stop + 1], partners, distances = _run(
        search, rows, with_distances, "Finding neighbors"
    )
    offsets = np.cumsum(counts)
    return Neighbors(sequences.ids, search.order, offsets, partners, distances, cutoff)


def _prepare(sequences: Sequences, cutoff: float, distance: Distance) -> Search:
    closeness = Closeness(
        cutoff=float(cutoff),
        gap_rule=GAP_RULES.index(distance.gap_rule),
        count_end_gaps=distance.count_end_gaps,
        min_coverage=float(distance.min_coverage),
    )
    if sequences.aligned:
        return AlignedSearch(sequences, closeness)
    kind = NeedlemanSearch if distance.aligner == "needleman" else EditSearch
    return kind(sequences, closeness)


def _run(
    search: Search, rows: np.ndarray, with_distances: bool, label: str | None = None
) -> list[np.ndarray]:
    """Return the count of each row's partners, the partners and their distances."""
    count = len(search.order)
    pairs = min(_BLOCK_STEPS / search.steps_per_pair, _BLOCK_PAIRS)
    size = int(np.clip(pairs / count, 1, _BLOCK_ROWS))

    @functools.cache
    def buffers(thread: int) -> tuple[np.ndarray, np.ndarray]:
        """Hold every pair of a block; only the pages that are written cost memory."""
        return np.empty(size * count, np.int32), np.empty(size * count * with_distances)

    def work(span: tuple[int, int]) -> tuple[np.ndarray, ...]:
        block, (found, distances) = rows[slice(*span)], buffers(threading.get_ident())
        counts = np.empty(len(block), np.int64)
        search.run(Hits(block, counts, found, distances))
        return counts, found[: counts.sum()].copy(), distances[: counts.sum()].copy()

    nothing = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
    blocks = map_blocks(work, spans(len(rows), size), label)
    return [_concatenated(arrays) for arrays in zip(nothing, *blocks, strict=True)]


def _concatenated(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Join gigabytes a block at a time, so that Ctrl-C need not wait for all."""
    ends = np.cumsum([len(array) for array in arrays])
    whole = np.empty(ends[-1], arrays[0].dtype)
    for array, end in zip(arrays, ends, strict=True):
        whole[end - len(array) : end] = array
    return whole


def _require_room(search: Search, rows: np.ndarray, bytes_per_pair: int) -> None:
    if np.sum(len(search.order) - rows) * bytes_per_pair <= available_bytes():
        return
    affordable = _SAMPLE_STEPS / (search.steps_per_pair * len(search.order))
    step = max(len(rows) // int(np.clip(affordable, *_SAMPLED_ROWS)), 1)
    counts, _, _ = _run(search, rows[step // 2 :: step].copy(), with_distances=False)
    pairs = counts.mean() * len(rows)
    require_memory(
        pairs * bytes_per_pair,
        f"the {pairs:,.0f} or so close pairs of these {len(search.order):,} sequences",
        "Denoise the reads, remove the rarest with `qiime feature-table filter-features`, "
        "lower the cutoff",
    )
