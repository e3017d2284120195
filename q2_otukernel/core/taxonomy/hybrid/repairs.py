"""Find the letters of a read that are not the gene's, so that they count as no difference.

At a *jump* the read follows its nearest reference closely up to one place, and goes on as
closely from another. The two sides are aligned apart. A jump that a gene could have is a
deletion or a duplication, and counts as one. A wider one is a *join*, where mates were put
end to end without Ns. Where some member of the pileup runs on as the read does, there is
no jump.

A *tail* is an end, such as poly-G or an adapter, that aligns to no member of the pileup
much better than random letters do. The end of a chimera or of a divergent read must stay:
it aligns better than that or, failing that, some other reference holds its words. Nor is
most of a read a tail, unless it shows a sequencer's marks: a mitochondrion, or a novel
ITS, may align over no more than the 50 conserved bases at its start.
"""

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.sequences.tails import tail_lengths
from q2_otukernel.core.taxonomy.alignment import (
    ANCHOR,
    JOINT,
    SAME,
    UNKNOWN,
    Target,
    Workspace,
    anchor_key,
    best_match,
    mark_anchors,
)
from q2_otukernel.core.taxonomy.hybrid.measures import HEAD, JUMP, SHIFT, TAIL
from q2_otukernel.core.taxonomy.word_index import WordIndex
from q2_otukernel.core.taxonomy.words import Words

_LEAST_EDITS = 4  # with fewer, a read needs no repair
_LEAST_SHIFT = 6  # the aligner keeps a shorter gap in one piece
# The widest jump that is taken for the gene's own. Against its nearest reference, hardly
# one real 16S or ITS read in 10,000 has a wider one.
_LONGEST_GAP = 40
_LONGEST_PAIR = 1000  # no sequencer's two mates are longer
_FLANK = 20  # the bases on each side of a jump, that a member must match to rule it out
_LEAST_MATE = 40
_LEAST_RUN = 16  # of matching bases, that shows where a mate lies
_JUMP_RATE = 0.1  # the mismatches for each base between two such runs, beyond the first
_LEAST_TAIL = 8
# Edits for each base of a tail, beyond those of the rest. Random letters need about 0.5.
_TAIL_RATE = 0.35
_COVERED = 0.75  # of a tail, by a member that is to judge it
# An end is the gene's if one reference holds this many of its words, and this share.
_GENE_WORDS, _GENE_SHARE = 8, 0.5


def keep_ends_of_the_gene(
    reads: Sequences, repairs: np.ndarray, index: WordIndex, hidden: np.ndarray
) -> None:
    """Cancel the clipping of each end that a reference holds, outside the ``hidden``."""
    for end in (HEAD, TAIL):
        rows = np.flatnonzero(repairs[:, end])
        if not len(rows):
            continue
        pairs = zip(reads.texts(rows), repairs[rows, end].tolist(), strict=True)
        ends = [text[:count] if end == HEAD else text[-count:] for text, count in pairs]
        words = Words.of(Sequences.of(reads.ids[rows], ends), index.k, distinct=True)
        shared = index.shared_words(words)
        for counts, (start, stop) in zip(shared, hidden[rows].tolist(), strict=True):
            counts[start:stop] = 0
        held = shared.max(axis=1) >= np.maximum(_GENE_WORDS, _GENE_SHARE * words.counts)
        repairs[rows[held], end] = 0


def overclipped(reads: Sequences, clipped: np.ndarray) -> np.ndarray:
    """List the reads that lost over half their bases, and show no adapter or run."""
    rows = np.flatnonzero(2 * clipped > reads.lengths)
    return rows[~tail_lengths(reads.take(rows)).any(axis=1)] if len(rows) else rows


def are_joins(reads: Sequences, repairs: np.ndarray) -> np.ndarray:
    """Mark the reads whose jump is between two mates."""
    return (np.abs(repairs[:, SHIFT]) > _LONGEST_GAP) & (reads.lengths <= _LONGEST_PAIR)


def repaired(reads: Sequences, repairs: np.ndarray) -> Sequences:
    """Clip the tails, and part a jump's sides by Ns, or merge them if they overlap."""
    texts = reads.texts()
    for i, row in enumerate(repairs.tolist()):
        text, cut, shift = texts[i], row[JUMP], row[SHIFT]
        between = b"N" * JOINT if shift > 0 else b""
        text = text[:cut] + between + text[cut - min(shift, 0) :]
        texts[i] = text[row[HEAD] : len(text) - row[TAIL]]
    return Sequences.of(reads.ids, texts)


@inline_no_refcount
def find_repair(
    read: np.ndarray, target: Target, members: np.ndarray, work: Workspace, out: np.ndarray
) -> None:
    """Fill a row of repairs from the read's pileup: with a jump, or else with tails."""
    pileup, best = work.pileup, best_match(work, len(members))
    if work.edits[0] < _LEAST_EDITS:
        return
    # The member that shares most words, since a jump may mislead any alignment.
    gene = target.codes[target.offsets[members[0]] : target.offsets[members[0] + 1]]
    mark_anchors(gene, 0, len(gene), work.place_of, True)
    cut, shift = _widest_jump(read, gene, work.place_of)
    mark_anchors(gene, 0, len(gene), work.place_of, False)
    if cut and not _is_bridged(pileup, len(members), cut):
        out[JUMP], out[SHIFT] = cut, shift
        return
    start, stop = _best_stretch(len(read), pileup, best)
    if stop - start < _LEAST_MATE:
        return
    edits, known = _edits(pileup, best, start, stop)
    rate = _TAIL_RATE + edits / known
    if _is_tail(pileup, len(members), best, 0, start, rate):
        out[HEAD] = start
    if _is_tail(pileup, len(members), best, stop, len(read), rate):
        out[TAIL] = len(read) - stop


@inline_no_refcount
def _widest_jump(
    read: np.ndarray, gene: np.ndarray, place_of: np.ndarray
) -> tuple[int, int]:
    """Walk along the runs of matches; a diagonal is a place in the gene less the read's."""
    place = shift = start = last_stop = last_diagonal = 0
    while start + _LEAST_RUN <= len(read):
        word = 0
        for i in range(start, start + ANCHOR):
            word = word << 2 | read[i] & 3
        stop, diagonal = start, place_of[anchor_key(word)] - start
        while stop < len(read) and _matches(read, gene, stop, diagonal):
            stop += 1
        if stop - start < _LEAST_RUN:
            start += 1
            continue
        jump = diagonal - last_diagonal
        if last_stop and abs(jump) >= max(_LEAST_SHIFT, abs(shift)):
            cut = _cut_between(read, gene, last_stop, start, last_diagonal, diagonal)
            shorter = min(cut, len(read) - cut)
            # Mates overlap by no more than the longer one; a chance match may seem to.
            if shorter >= _LEAST_MATE and -jump <= len(read) - shorter:
                place, shift = cut, jump
        start, last_stop, last_diagonal = stop, stop, diagonal
    return place, shift


@inline_no_refcount
def _matches(read: np.ndarray, gene: np.ndarray, place: int, diagonal: int) -> bool:
    return 0 <= place + diagonal < len(gene) and read[place] == gene[place + diagonal]


@inline_no_refcount
def _cut_between(
    read: np.ndarray, gene: np.ndarray, start: int, stop: int, before: int, after: int
) -> int:
    """Find where one diagonal gives way to the other; 0 if neither fits, or at Ns."""
    ambiguous = missed = 0
    for i in range(start, stop):
        ambiguous += read[i] == AMBIGUOUS
        missed += not _matches(read, gene, i, after)
    cut, least = start, missed
    for i in range(start, stop):
        missed += int(_matches(read, gene, i, after)) - int(_matches(read, gene, i, before))
        if missed < least:
            cut, least = i + 1, missed
    fits = least - ambiguous <= 1 + _JUMP_RATE * (stop - start)
    return cut if fits and ambiguous < JOINT else 0


@inline_no_refcount
def _is_bridged(pileup: np.ndarray, count: int, cut: int) -> bool:
    """Tell whether some member matches the read on both sides of a cut, with no gap."""
    for column in range(count):
        edits = 0
        for i in range(cut - _FLANK, cut + _FLANK):
            edits += int(pileup[i, column] & 3 != SAME) + (pileup[i, column] >> 2)
        if edits < _LEAST_EDITS:
            return True
    return False


@inline_no_refcount
def _best_stretch(rows: int, pileup: np.ndarray, column: int) -> tuple[int, int]:
    """Bound the stretch that scores most, at +1 a match and -2 an edit."""
    start = stop = first = score = most = 0
    for i in range(rows):
        edits, known = _edits(pileup, column, i, i + 1)
        score += known - 3 * edits
        if score > most:
            start, stop, most = first, i + 1, score
        if score < 0 or (score == 0 and edits):
            first, score = i + 1, 0
    return start, stop


@inline_no_refcount
def _edits(pileup: np.ndarray, column: int, start: int, stop: int) -> tuple[int, int]:
    """Count a member's edits and known bases; bases that the read lacks count once."""
    edits = known = 0
    for i in range(start, stop):
        cell = pileup[i, column]
        seen = cell & 3 != UNKNOWN
        edits += seen * (int(cell & 3 != SAME) + int(cell > 3))
        known += seen
    return edits, known


@inline_no_refcount
def _is_tail(
    pileup: np.ndarray,
    count: int,
    best: int,
    start: int,
    stop: int,
    rate: float,
) -> bool:
    """Tell whether every member that covers an end needs edits at that rate there."""
    covered = _edits(pileup, best, start, stop)[1]
    if covered < _LEAST_TAIL:
        return False
    for column in range(count):
        edits, known = _edits(pileup, column, start, stop)
        if known >= _COVERED * covered and edits < rate * known:
            return False
    return True
