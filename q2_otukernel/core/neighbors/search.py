"""Run the search in blocks, once a sample has shown that its result fits in memory."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from q2_otukernel.core.memory import available_bytes, require_memory
from q2_otukernel.core.neighbors.aligned import AlignedSearch
from q2_otukernel.core.neighbors.graph import GAP_RULES, Closeness, Distance, Neighbors
from q2_otukernel.core.neighbors.hits import Hits, Marks
from q2_otukernel.core.neighbors.links import BYTES_PER_WORD, Links, Packer, graph_of
from q2_otukernel.core.neighbors.needleman import NeedlemanSearch
from q2_otukernel.core.neighbors.unaligned import EditSearch
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans, thread_count

# Each puts the sequences in an ``order`` of rows, and ``run`` finds a row's partners among
# the later ones: it lists them, or returns them as marks. A pair that it must measure
# costs it about ``steps_per_pair``.
Search = AlignedSearch | EditSearch | NeedlemanSearch
Kept = TypeVar("Kept")

# A block takes about a second at most, even if every pair in it must be measured.
_BLOCK_STEPS, _BLOCK_PAIRS, _BLOCK_ROWS = 1e9, 1 << 25, 512
# So that the threads can share a small search.
_FEWEST_BLOCKS = 16
# The sample that predicts the count of pairs takes some ten seconds at most.
_SAMPLE_STEPS, _SAMPLED_ROWS = 1e10, (20, 200)
# Peak memory for a pair that is found and then stored.
BYTES_TO_STORE = 30
# While its block is in work, a listed pair takes so much in the thread's own arrays.
_BYTES_IN_WORK = 12

_THIN_OUT = (
    "denoise the reads, remove the rarest with `qiime feature-table filter-features`, "
    "lower the cutoff"
)


def close_pairs(
    sequences: Sequences,
    cutoff: float,
    distance: Distance,
    bytes_per_pair: int = BYTES_TO_STORE,
    *,
    part: tuple[int, int] = (0, 1),
) -> Neighbors:
    """Return every pair within the cutoff with its distance, or those of ``part`` i of n.

    ``bytes_per_pair`` is the most memory that the whole job will need for a pair.
    """
    search = _prepare(sequences, cutoff, distance, with_distances=True)
    count = len(sequences)
    # Row r meets the rows after it, so early rows are the most work.
    start, stop = (
        count - round(count * math.sqrt(1 - i / part[1])) for i in (part[0], part[0] + 1)
    )
    rows = np.arange(start, stop)
    _require_room(
        search,
        rows,
        lambda hits, _: bytes_per_pair * len(hits.partners),
        bytes_per_pair,
        "Use cluster-features-de-novo with the method opticlust, which keeps no distances. "
        f"Or {_THIN_OUT}",
    )

    def keep(hits: Hits, _: Marks) -> tuple[np.ndarray, ...]:
        return hits.counts, search.order[hits.partners], hits.distances.copy()

    nothing = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
    blocks = _run(search, rows, keep, with_distances=True, label="Finding neighbors")
    counts = np.zeros(count + 1, np.int64)
    counts[start + 1 : stop + 1], partners, distances = (
        _concatenated(arrays) for arrays in zip(nothing, *blocks, strict=True)
    )
    offsets = np.cumsum(counts)
    return Neighbors(sequences.ids, search.order, offsets, partners, distances, cutoff)


def close_links(sequences: Sequences, cutoff: float, distance: Distance) -> Links:
    """Return only which pairs are within the cutoff: quicker, and in far less memory."""
    search = _prepare(sequences, cutoff, distance, with_distances=False)
    rows, packer = np.arange(len(sequences)), Packer(len(sequences))
    parts = max(64 // _rows_in_a_block(search), 1)

    def cost(hits: Hits, marks: Marks) -> int:
        both_ways = packer.words(hits, marks)
        words = len(hits.queries) + np.count_nonzero(both_ways.words > both_ways.rows >> 6)
        # The other way takes as many words, or more if blocks fill ``parts`` of each.
        return BYTES_PER_WORD * (words + min(parts * words, _count_pairs(hits, marks)))

    _require_room(search, rows, cost, 2 * BYTES_PER_WORD, _THIN_OUT.capitalize())
    pieces = _run(search, rows, packer.words, label="Finding neighbors")
    order = search.order
    del search  # its memory serves the graph
    return Links(sequences.ids, graph_of(pieces, order))


def _prepare(
    sequences: Sequences, cutoff: float, distance: Distance, *, with_distances: bool
) -> Search:
    closeness = Closeness(
        cutoff=float(cutoff),
        gap_rule=GAP_RULES.index(distance.gap_rule),
        count_end_gaps=distance.count_end_gaps,
        min_coverage=float(distance.min_coverage),
    )
    if sequences.aligned:
        return AlignedSearch(sequences, closeness)
    if distance.aligner == "needleman":
        return NeedlemanSearch(sequences, closeness)
    return EditSearch(sequences, closeness, with_distances=with_distances)


def _run(
    search: Search,
    rows: np.ndarray,
    keep: Callable[[Hits, Marks], Kept],
    *,
    with_distances: bool = False,
    label: str | None = None,
) -> list[Kept]:
    """Return what ``keep`` makes of each block's hits, whose arrays are then reused."""
    count, size = len(search.order), _rows_in_a_block(search)
    buffers = threading.local()

    def work(span: tuple[int, int]) -> Kept:
        if not hasattr(buffers, "partners"):
            # Only the pages that are written cost memory.
            buffers.partners = np.empty(size * count, np.int32)
            buffers.distances = np.empty(size * count * with_distances)
        block = rows[slice(*span)]
        counts = np.empty(len(block), np.int64)
        marks = search.run(Hits(block, counts, buffers.partners, buffers.distances))
        found = slice(counts.sum())
        hits = Hits(block, counts, buffers.partners[found], buffers.distances[found])
        return keep(hits, marks)

    return map_blocks(work, spans(len(rows), size), label)


def _rows_in_a_block(search: Search) -> int:
    """Return a power of two, so that blocks fill whole words of a graph where they can."""
    count = len(search.order)
    pairs = min(_BLOCK_STEPS / search.steps_per_pair, _BLOCK_PAIRS)
    most = np.clip(pairs / count, 1, np.clip(count / _FEWEST_BLOCKS, 64, _BLOCK_ROWS))
    return 1 << int(math.log2(most))


def _count_pairs(hits: Hits, marks: Marks) -> int:
    return len(hits.partners) + int(marks.counts().sum())


def _concatenated(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Join gigabytes a block at a time, so that Ctrl-C need not wait for all."""
    ends = np.cumsum([len(array) for array in arrays])
    whole = np.empty(ends[-1], arrays[0].dtype)
    for array, end in zip(arrays, ends, strict=True):
        whole[end - len(array) : end] = array
    return whole


def _require_room(
    search: Search,
    rows: np.ndarray,
    cost: Callable[[Hits, Marks], int],
    most_per_pair: int,
    remedy: str,
) -> None:
    """Refuse rows whose hits would ``cost`` more bytes than are free."""
    in_work = thread_count() * _rows_in_a_block(search) * _BYTES_IN_WORK
    most = np.sum(len(search.order) - rows) * most_per_pair + in_work * len(search.order)
    if most <= available_bytes():
        return
    affordable = _SAMPLE_STEPS / (search.steps_per_pair * len(search.order))
    step = max(len(rows) // int(np.clip(affordable, *_SAMPLED_ROWS)), 1)
    sample = rows[step // 2 :: step].copy()

    def weigh(hits: Hits, marks: Marks) -> tuple[int, float]:
        # A block of early rows lists about twice the average.
        listed = 2 * len(hits.partners) / len(rows)
        return _count_pairs(hits, marks), cost(hits, marks) + in_work * listed

    pairs, needed = np.sum(_run(search, sample, weigh), axis=0) * len(rows) / len(sample)
    job = f"the {pairs:,.0f} or so close pairs of these {len(search.order):,} sequences"
    require_memory(needed, job, remedy)
