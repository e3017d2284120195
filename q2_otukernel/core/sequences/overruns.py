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

from collections import defaultdict
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.edges import SLACK, WOBBLE
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.landmarks import (
    END,
    WORD,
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
# Over this fraction of the stems must end at one place, unlike those of 454 reads.
_TOGETHER = 0.7
# Of the reads that two runs have in common once cut, at most this fraction was before.
_MOST_IN_COMMON = 0.2
# A sample was trimmed to its greatest length if so many of its stems have that.
_ENOUGH_TRIMMED = 3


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
    if len(pairs := _of_runs(twins, held)) < ENOUGH_FEATURES:
        return nothing

    stopping = probes[[text in pairs for text in texts]]
    longest = _trimmed_length(table, sequences.lengths, stopping)
    stems = [stem for stem in pairs if len(stem) != longest]
    if not _end_together(stems):
        return nothing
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
    # Amplicons end a base or two apart, so only a place inside them all is one for all.
    stems = [stem[:-WOBBLE] for stem in stems]
    return _beyond(inward_texts(sequences, 1 - side), stems, longest)


class _Twins(NamedTuple):
    """Two probes begin with ``stem``. The first ``stops`` there, or they part."""

    stem: bytes
    probes: list[int]
    stops: bool


def _twins(texts: list[bytes]) -> list[_Twins]:
    """Find them among neighbours in sorted order."""
    twins, parting = [], []
    behind: dict[bytes, list[bytes]] = defaultdict(list)
    for first, second in pairwise(sorted(range(len(texts)), key=texts.__getitem__)):
        a, b = texts[first], texts[second]
        if len(a) >= TELLING and b.startswith(a[:TELLING]) and a != b:
            size = len(stem := common_start(a, b))
            if size == len(a):
                twins.append(_Twins(stem, [first, second], stops=True))
                continue
            tails = a[size : size + _FIRST_LETTERS], b[size : size + _FIRST_LETTERS]
            parting.append((_Twins(stem, [first, second], stops=False), tails))
            for tail in tails:
                behind[tail[:_WORD]].append(stem)

    # Relatives part too, but only an adapter is the same behind unrelated stems.
    @cache
    def is_adapter(word: bytes) -> bool:
        first, *others = behind[word]
        return sum(_unlike(first, other) for other in others) >= ENOUGH_FEATURES

    for each, tails in parting:
        words = [tail[:_WORD] for tail in tails]
        often = min(len(behind[word]) for word in words) > ENOUGH_FEATURES
        if often and _unrelated(*tails) and all(map(is_adapter, words)):
            twins.append(each)
    return twins


def _unlike(a: bytes, b: bytes) -> bool:
    """Tell whether most stretches of one stem are not in another."""
    found = [a[at : at + WORD] in b for at in range(0, len(a) - WORD + 1, WORD)]
    return sum(found) < len(found) / 2


def common_start(a: bytes, b: bytes) -> bytes:
    size = min(len(a), len(b))
    unlike = int.from_bytes(a[:size], "big") ^ int.from_bytes(b[:size], "big")
    return a[: size - (unlike.bit_length() + 7) // 8]


def _unrelated(a: bytes, b: bytes) -> bool:
    size = min(len(a), len(b))
    if size < _WORD or any(a[at : at + _WORD] in b for at in range(len(a) - _WORD + 1)):
        return False
    return sum(x != y for x, y in zip(a, b, strict=False)) >= size / 2


def _of_runs(twins: list[_Twins], held: np.ndarray) -> dict[bytes, list[int]]:
    """Keep one stem, with its probes, for each organism whose twins share no sample.

    ``held`` is by probe and sample. One sample whose reads stop sets no edge.
    """
    stems = {}
    for stem, probes, stops in twins:
        ours, theirs = held[probes]
        if ours.sum() >= (2 if stops else 1) and theirs.any() and not ours @ theirs:
            stems[stem] = probes
    # A stem that is far shorter than another is a fragment. One that is a little longer
    # has letters in which two tails agree by chance.
    for short, long in pairwise(sorted(stems)):
        if long.startswith(short):
            stems.pop(short if len(long) > len(short) + SLACK else long, None)
    return stems


def _trimmed_length(table: Counts, lengths: np.ndarray, stopping: np.ndarray) -> int:
    """Return the length to which a run was trimmed, if that made stems; or the greatest.

    ``stopping`` has the features that are stems.
    """
    longest = Occurrences.of(table.matrix).quantiles(lengths, 1 - STRAYS / 10)
    stems = Occurrences.of(table.matrix[:, stopping])
    at_most = stems.share_near(lengths[stopping], longest, 0) * stems.richness
    return int(longest[at_most >= _ENOUGH_TRIMMED].min(initial=lengths.max()))


def _overhangs(texts: list[bytes], stems: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each text passes the stems' end, and a mask of those that show it."""
    both = Sequences.of([""] * (len(stems) + len(texts)), stems + texts)
    beyond, distances = overhangs(numbered_words(both), np.arange(len(stems)), END)
    return beyond[len(stems) :], distances[len(stems) :] <= _REACH


def _end_together(stems: list[bytes]) -> bool:
    """Tell whether half of the stems end where the others do, as at a primer."""
    beyond, shown = _overhangs(stems[::2], stems[1::2])
    return np.sum(shown & (np.abs(beyond) <= WOBBLE)) > _TOGETHER * shown.sum()


def _beyond(texts: list[bytes], stems: list[bytes], longest: int) -> np.ndarray:
    """Count each text's letters past the end of the stems, or past the longest length."""
    lengths = np.array([len(text) for text in texts])
    beyond, shown = _overhangs(texts, stems)
    beyond *= shown & (lengths - beyond >= TELLING)
    return np.maximum(beyond, lengths - longest).clip(0)
