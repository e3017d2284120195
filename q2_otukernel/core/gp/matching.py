"""Recognise training features in another run, whatever their ids and trimming.

A new feature is the training feature with the same sequence. Failing that, it is
one that agrees letter for letter wherever the two overlap: the one with the longest
overlap, and then the most training reads. Any other stays a feature of its own,
which the string kernel relates to the known ones. Each feature is judged alone.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import LONGEST_WORD, words_at
from q2_otukernel.core.threads import spans

# An overlap has this many bases at least, and half of the shorter sequence.
LEAST_OVERLAP = 50
_LETTERS_AT_ONCE = 2_000_000
# Regions are compared by the commonest features of each run, in words of this length.
# Fewer features, or a lone sample, may be a blank's, and tell nothing of the run.
_FEWEST_COMPARED, _MOST_COMPARED, _REGION_WORD = 100, 1000, 16
_LEAST_RELATED = 0.05


def in_training_terms(
    training: Counts, known: Sequences, table: Counts, sequences: Sequences
) -> tuple[sparse.csr_matrix, Sequences, np.ndarray]:
    """Give recognised features the ids and sequences of the training ones.

    ``known`` are the sequences of ``training``, and ``sequences`` those of ``table``.
    Return the counts, with features that became one added up, their sequences, and
    whether training had reads of each of the table's own features.
    """
    reads = training.feature_totals
    matches = match(known, reads, sequences)
    own = len(known) + np.arange(len(sequences))
    used, columns = np.unique(np.where(matches < 0, own, matches), return_inverse=True)
    ids = as_ids([*known.ids, *sequences.ids])[used]
    texts = known.texts(used[used < len(known)])
    texts += sequences.texts(used[used >= len(known)] - len(known))
    merge = sparse.csr_matrix((np.ones(len(columns)), columns, np.arange(len(columns) + 1)))
    seen = (matches >= 0) & (reads[matches] > 0)
    return table.matrix @ merge, Sequences.of(ids, texts), seen


def of_another_region(
    training: Counts, known: Sequences, table: Counts, sequences: Sequences
) -> bool:
    """Tell whether hardly any new feature shares a word with a training one.

    Within one region, even those of other habitats share its conserved stretches.
    """
    old, new = _commonest_words(training, known), _commonest_words(table, sequences)
    if len(new) < _FEWEST_COMPARED or len(table.sample_ids) < 2:
        return False
    held = set().union(*old)
    return sum(not held.isdisjoint(each) for each in new) < _LEAST_RELATED * len(new)


def _commonest_words(table: Counts, sequences: Sequences) -> list[set[bytes]]:
    reads = table.feature_totals
    rows = np.argsort(-reads, kind="stable")[:_MOST_COMPARED]
    return [
        {text[i : i + _REGION_WORD] for i in range(len(text) - _REGION_WORD + 1)}
        for text in sequences.texts(rows[reads[rows] > 0])
    ]


def match(known: Sequences, reads: np.ndarray, new: Sequences) -> np.ndarray:
    """Return the position of each new sequence among the known ones, or -1."""
    matches = known.positions_of(new, reads)
    others = np.flatnonzero(matches < 0)
    matches[others] = known.positions_of(new.take(others).reverse_complemented(), reads)
    if len(others := np.flatnonzero(matches < 0)):
        by_reads = np.argsort(-reads, kind="stable")
        present = by_reads[reads[by_reads] > 0]
        found = _overlapping(known.take(present), new.take(others))
        matches[others[found >= 0]] = present[found[found >= 0]]
    return matches


def _overlapping(known: Sequences, new: Sequences) -> np.ndarray:
    """Return the first known sequence among those that overlap each new one most."""
    # Overlap times the count, less the position: the highest is the best.
    best = np.zeros(len(new), np.int64)
    for rows, outer, overlaps in _overlaps(new, known):
        best[rows] = np.maximum(best[rows], overlaps * len(known) - outer)
    for rows, outer, overlaps in _overlaps(known, new):
        best[outer] = max(best[outer], np.max(overlaps * len(known) - rows))
    return np.where(best > 0, -best % len(known), -1)


def _overlaps(
    inner: Sequences, outer: Sequences
) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """Yield inner sequences that start within an outer one, that one, and the overlaps.

    In sorted order, those that begin with the outer's tail lie together. Those that
    the tail begins with are each a prefix of the entry just before them.
    """
    texts = inner.texts()
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64)
    texts, lengths = sorted(texts), inner.lengths[order]
    prefixes, outer_texts = _longest_prefixes(texts), outer.texts()
    for row, start in _anchors(inner, outer):
        tail = outer_texts[row][start:]
        first = bisect_left(texts, tail)
        found, before = [], first - 1
        while before >= 0:
            if tail.startswith(texts[before]):
                found.append(before)
            before = prefixes[before]
        last = bisect_left(texts, tail + b"\xff", first)
        if found or last > first:
            rows = np.concatenate([np.array(found, np.int64), np.arange(first, last)])
            overlaps = np.minimum(lengths[rows], len(tail))
            shorter = np.minimum(lengths[rows], len(outer_texts[row]))
            if (enough := (overlaps >= LEAST_OVERLAP) & (2 * overlaps >= shorter)).any():
                yield order[rows[enough]], row, overlaps[enough]


def _longest_prefixes(texts: list[bytes]) -> list[int]:
    """Return the last earlier entry that each sorted text begins with, or -1."""
    prefixes: list[int] = []
    for row, text in enumerate(texts):
        before = row - 1
        while before >= 0 and not text.startswith(texts[before]):
            before = prefixes[before]
        prefixes.append(before)
    return prefixes


def _anchors(inner: Sequences, outer: Sequences) -> Iterator[tuple[int, int]]:
    """Yield each outer sequence and position that reads an inner one's first word."""
    starts = inner.offsets[:-1][inner.lengths >= LEAST_OVERLAP]
    heads = inner.codes[starts[:, None] + np.arange(LONGEST_WORD)]
    firsts = pd.Index(np.unique(_words(heads)[::LONGEST_WORD]))
    for begin, end in spans(len(outer.codes), _LETTERS_AT_ONCE):
        words = _words(outer.codes[begin : end + LONGEST_WORD - 1])
        hits = begin + np.flatnonzero(firsts.get_indexer(words) >= 0)
        rows = np.searchsorted(outer.offsets, hits, side="right") - 1
        yield from zip(rows.tolist(), (hits - outer.offsets[rows]).tolist(), strict=True)


def _words(codes: np.ndarray) -> np.ndarray:
    """Read an ambiguous base as some base: the texts are compared afterwards."""
    bases = np.frombuffer((codes & 3).tobytes(), np.uint8)
    out = np.empty(len(bases), np.int64)
    return out[: words_at(bases, LONGEST_WORD, out)]
