"""Each read's nearest references, which may be whole genes.

    distance = edits / the read's letters that lie on the reference

Whatever overhangs costs nothing, as in vsearch, but the reference must span the read's
core: all but a margin at each end. The core's words are the sieve's probes, as in
survivors.py. The sieve first allows no edit, and then more, for as long as a nearer
reference is possible; most reads need only the first round or two.

A survivor is laid on the diagonal that has most words in common, and measured around it
by Landau and Vishkin's method: for each count of edits, how far each diagonal reaches.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.neighbors.graph import ROUNDING
from q2_otukernel.core.neighbors.sieve import Sifter, new_sifter, set_round, sift, tiles_of
from q2_otukernel.core.neighbors.word_index import WordIndex, index_words, word_length
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words_at
from q2_otukernel.core.threads import map_blocks, spans

_READS_IN_A_BLOCK = 256
_ABSENT = -(1 << 30)
# A diagonal with this many words, and an eighth of the read's, is believed at once.
_SURE_WORDS = 24


class Nearest(NamedTuple):
    """No reference is nearer to ``reads[i]`` than ``references[i]``."""

    reads: np.ndarray
    references: np.ndarray
    distances: np.ndarray


class _Space(NamedTuple):
    """One thread's work space."""

    words: np.ndarray  # the read's, by position
    positions: np.ndarray  # where each word is in the read, or _ABSENT
    votes: np.ndarray  # for each diagonal
    reaches: np.ndarray  # the letters of the read that each diagonal has come to
    measured: np.ndarray  # the last read that each reference was measured against


def nearest_references(
    reads: Sequences, references: Sequences, cutoff: float, core: float
) -> Nearest:
    """Return all ties within the cutoff; ``core`` is the fraction that must be spanned."""
    k = word_length(references)
    index = index_words(references, k, 0.0)
    longest = int(reads.lengths.max())
    codes, offsets = reads.codes, reads.offsets

    def work(span: tuple[int, int]) -> list[tuple[int, int, float]]:
        space = _Space(
            words=np.empty(longest, np.int64),
            positions=np.full(4**k, _ABSENT, np.int32),
            votes=np.empty(longest + references.lengths.max(), np.int32),
            reaches=np.empty(2 * longest + 3, np.int64),
            measured=np.full(len(references), -1),
        )
        sifter = new_sifter(index.sieve, k, longest)
        margin = (1 - core) / 2
        return _search(index, codes, offsets, *span, float(cutoff), margin, sifter, space)

    blocks = map_blocks(work, spans(len(reads), _READS_IN_A_BLOCK), "Matching reads")
    hits = np.array([hit for block in blocks for hit in block]).reshape(-1, 3)
    return Nearest(hits[:, 0].astype(np.int64), hits[:, 1].astype(np.int64), hits[:, 2])


@njit
def _search(
    index: WordIndex,
    codes: np.ndarray,
    offsets: np.ndarray,
    first: int,
    stop: int,
    cutoff: float,
    margin_share: float,
    sifter: Sifter,
    space: _Space,
) -> list[tuple[int, int, float]]:
    hits = [(0, 0, 0.0)][:0]
    k, count = index.k, len(index.order)
    for number in range(first, stop):
        read = codes[offsets[number] : offsets[number + 1]]
        margin = int(margin_share * len(read) + ROUNDING)
        words = space.words[: words_at(read, k, space.words)]
        for cut in range(k):
            set_round(sifter, cut, words[margin + cut : max(len(words) - margin, 0) : k])
        for position, word in enumerate(words):
            if word >= 0:
                space.positions[word] = position

        best, allowed, earlier = cutoff, int(np.int64(0)), len(hits)
        limit = int(best * len(read) + ROUNDING)
        while True:
            for row in sift(
                sifter, allowed, np.int64(0), count, tiles_of(sifter, 0, count)
            ):
                if space.measured[row] == number:
                    continue
                space.measured[row], which = number, int(index.order[row])
                reference = index.codes[index.offsets[which] : index.offsets[which + 1]]
                diagonal = _best_diagonal(read, reference, k, space)
                distance = _distance(
                    read, reference, diagonal, limit, margin, space.reaches
                )
                if distance < best:
                    del hits[earlier:]
                    best, limit = distance, int(distance * len(read) + ROUNDING)
                if distance == best:
                    hits.append((number, which, distance))
            if allowed >= limit:
                break
            allowed = min(2 * allowed + 1, limit)
        for word in words:
            if word >= 0:
                space.positions[word] = _ABSENT
    return hits


@inline_no_refcount
def _best_diagonal(read: np.ndarray, reference: np.ndarray, k: int, space: _Space) -> int:
    """Return where in the reference most of the shared words say that the read starts."""
    votes, positions = space.votes, space.positions
    votes[: len(read) + len(reference)] = 0
    word = best = most = 0
    for end in range(len(reference)):
        word = (word << 2 | reference[end] & 3) & len(positions) - 1
        position = positions[np.uint64(word)]
        if position != _ABSENT and end >= k - 1:
            diagonal = end - k + 1 - position
            votes[np.uint64(diagonal + len(read))] += 1
            if votes[np.uint64(diagonal + len(read))] > most:
                best, most = diagonal, most + 1
                if most == _SURE_WORDS + len(read) // 8:
                    break
    return best


@inline
def _distance(
    read: np.ndarray,
    reference: np.ndarray,
    diagonal: int,
    limit: int,
    margin: int,
    reaches: np.ndarray,
) -> float:
    """Return the distance of the placement with fewest edits, or 1 if over the limit."""
    slots = 2 * limit + 1
    reaches[: slots + 1] = _ABSENT
    for edits in range(limit + 1):
        overlap, below = 0, _ABSENT
        for slot in range(slots):
            shift = diagonal - limit + slot
            start, end = max(-shift, 0), min(len(read), len(reference) - shift)
            if edits:
                at = max(below, reaches[slot] + 1, reaches[slot + 1] + 1)
            else:
                at = start if start <= margin else _ABSENT
            below, at = reaches[slot], min(at, end)
            if at < start:
                continue
            while at < end and read[np.uint64(at)] == reference[np.uint64(at + shift)]:
                at += 1
            reaches[slot] = at
            if at == end and end >= len(read) - margin:
                overlap = max(overlap, end - min(start, margin))
        if overlap:
            return edits / overlap
    return 1.0
