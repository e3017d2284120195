"""Runs whose reads pass the end of their amplicon, each into something else.

A short insert is followed by a primer and an adapter, of which some runs keep more than
others, and makers' adapters differ. No list of them is needed. The same organism is then
read alike in two runs up to one place, its stem, where one read stops or the two part:

    one run     ...GTGGGTATCGAACAGG|ATTAGATACCCATCACCGACTGCCC
    another     ...GTGGGTATCGAACAGG|
    or          ...GTGGGTATCGAACAGG ATTAGATACCC|AAGTCGGAGGCCAA

The stems' words carry that place over to every read. It is a run's edge, and no part of
the gene, if the samples that share the stems have hardly a read in common that passes it.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import SLACK, least_run
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import (
    END,
    inward_texts,
    numbered_words,
    overhangs,
)
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.sequences.windows import (
    ENOUGH_FEATURES,
    STRAYS,
    TELLING,
    deep_samples,
)

# Two tails are unrelated if half of their first letters differ, and so many of those have
# no word in common, as they would after an indel.
_FIRST_LETTERS, _WORD = 24, 8
# An edge is carried by a word that is at most this far from it.
_REACH = 64
# Of the reads that two runs have in common once cut, at most this fraction was before.
_MOST_IN_COMMON = 0.1
# So many organisms show that a tail is an adapter, or that a length is one of trimming.
_ORGANISMS = 3


def overruns(
    table: Counts, sequences: Sequences, probes: np.ndarray, side: int
) -> np.ndarray:
    """Return each feature's bases at a side beyond the place where runs part.

    ``probes`` are the common features, among which the stems are sought.
    """
    nothing, deep = np.zeros(len(sequences), np.int64), deep_samples(table)
    texts = inward_texts(sequences, 1 - side, probes)
    if len(twins := _twins(texts)) < ENOUGH_FEATURES:
        return nothing
    held = table.matrix[:, probes][deep].toarray().T > 0
    if len(pairs := _of_runs(twins, held, least_run(deep))) < ENOUGH_FEATURES:
        return nothing

    stems = list(pairs)
    longest = _trimmed_length(table, sequences, probes, texts, stems)
    stems = [stem for stem in stems if len(stem) != longest]
    beyond = _beyond(texts, stems, longest)
    kept = [text[: len(text) - cut] for text, cut in zip(texts, beyond, strict=True)]
    kinds, _ = pd.factorize(np.array(kept, object))
    was_cut = np.bincount(kinds, beyond)[kinds] > 0
    before = after = 0
    for pair in pairs.values():
        ours, theirs = (held[:, held[probe].argmax()] & was_cut for probe in pair)
        before += np.sum(ours & theirs)
        after += len(np.intersect1d(kinds[ours], kinds[theirs]))
    if before >= _MOST_IN_COMMON * after:
        return nothing
    return _beyond(inward_texts(sequences, 1 - side), stems, longest)


class _Twins(NamedTuple):
    """Two probes begin with ``stem``. The first ``stops`` there, or they part."""

    stem: bytes
    probes: list[int]
    stops: bool


def _twins(texts: list[bytes]) -> list[_Twins]:
    """Find them among neighbours in sorted order."""
    found = []
    for first, second in pairwise(sorted(range(len(texts)), key=texts.__getitem__)):
        a, b = texts[first], texts[second]
        if len(a) >= TELLING and b.startswith(a[:TELLING]) and a != b:
            size = len(stem := common_start(a, b))
            tails = [a[size : size + _WORD], b[size : size + _WORD]]
            found.append((stem, first, second, tails))
    # Relatives part too, but each pair into letters of its own.
    seen = Counter(tail for *_, tails in found for tail in tails)
    return [
        _Twins(stem, [first, second], stops=not ours)
        for stem, first, second, (ours, theirs) in found
        if not ours
        or (
            min(seen[ours], seen[theirs]) >= _ORGANISMS
            and _unrelated(texts[first][len(stem) :], texts[second][len(stem) :])
        )
    ]


def common_start(a: bytes, b: bytes) -> bytes:
    size = min(len(a), len(b))
    unlike = int.from_bytes(a[:size], "big") ^ int.from_bytes(b[:size], "big")
    return a[: size - (unlike.bit_length() + 7) // 8]


def _unrelated(a: bytes, b: bytes) -> bool:
    a, b = a[:_FIRST_LETTERS], b[:_FIRST_LETTERS]
    size = min(len(a), len(b))
    if size < _WORD or any(a[at : at + _WORD] in b for at in range(len(a) - _WORD + 1)):
        return False
    return sum(x != y for x, y in zip(a, b, strict=False)) >= size / 2


def _of_runs(twins: list[_Twins], held: np.ndarray, least: float) -> dict[bytes, list[int]]:
    """Keep one stem, with its probes, for each organism whose twins share no sample.

    ``held`` is by probe and sample. Reads that stop must do so in ``least`` samples.
    """
    stems = {}
    for stem, probes, stops in twins:
        ours, theirs = held[probes]
        if ours.sum() >= (least if stops else 1) and theirs.any() and not ours @ theirs:
            stems[stem] = probes
    # A stem that is far shorter than another is a fragment. One that is a
    # little longer has letters in which two tails agree by chance.
    for short, long in pairwise(sorted(stems)):
        if long.startswith(short):
            stems.pop(short if len(long) > len(short) + SLACK else long, None)
    return stems


def _trimmed_length(
    table: Counts,
    sequences: Sequences,
    probes: np.ndarray,
    texts: list[bytes],
    stems: list[bytes],
) -> int:
    """Return the length to which a run was trimmed, if that made stems; or the greatest."""
    lengths, sizes = sequences.lengths, np.bincount([len(stem) for stem in stems])
    held, known = Occurrences.of(table.matrix), set(stems)
    whole = probes[[text in known for text in texts]]
    for size in np.flatnonzero(sizes >= _ORGANISMS):
        samples = table.matrix[:, whole[lengths[whole] == size]].getnnz(axis=1) > 0
        if samples.any() and held.share(lengths > size)[samples].mean() < STRAYS / 10:
            return int(size)
    return int(lengths.max())


def _beyond(texts: list[bytes], stems: list[bytes], longest: int) -> np.ndarray:
    """Count each text's letters past the end of the stems, or past the longest length."""
    both = Sequences.of([""] * (len(stems) + len(texts)), stems + texts)
    beyond, distances = overhangs(numbered_words(both), np.arange(len(stems)), END)
    beyond *= (distances <= _REACH) & (both.lengths - beyond >= TELLING)
    return np.maximum(beyond, both.lengths - longest).clip(0)[len(stems) :]
