"""Measure how a read stands to its candidate taxa, by alignment and by words.

The read is aligned to a shortlist of references. Their pile shows which sites vary
in this part of the tree, so a difference can be weighed by where it falls. The
nearest taxa become candidates, and each is also compared with the read word by
word, over all its members.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import popcount
from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.lanes import bits_of, filled, load, mask_of, store, where
from q2_otukernel.core.sequences.encoding import GAP, Sequences
from q2_otukernel.core.sequences.kmers import words
from q2_otukernel.core.taxonomy.alignment import PILE, UNKNOWN, Target, Workspace, align
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.shortlist import TAXA, Shortlist, choose
from q2_otukernel.core.taxonomy.word_index import (
    BLOCK,
    WordIndex,
    add_holders,
    count_shared,
)

CANDIDATES = 8

# Measures of a read.
(
    SITES,  # its bases that at least a quarter of the pile covers
    WORDS,  # its words within the span of those
    MEAN_SHARED,  # the words that the average reference shares with it
    MEAN_DIFFERENCES,  # its differences from the average member of the pile
    VARIATION,  # the pile's own variation, summed over sites
    MATCH,  # the best score of any stretch of any alignment
) = range(6)

# Measures of a candidate: first those of its nearest member, then of the whole taxon.
(
    DISTANCE,  # differences, a gap counting once, plus those expected where unknown
    RARE,  # differences that few others in the pile have: the member's own
    COMMON,  # differences that most others have: the read's own
    CONSERVED,  # differences at sites that hardly vary
    TRANSVERSIONS,
    GAPS,
    UNSEEN,  # sites where the member's base is unknown
    EDITS,
    KNOWN,
    MEAN_DISTANCE,  # over the members in the pile
    UNMATCHED,  # sites where all of those differ from the read
    MIXED,  # sites where only some do
    UNSHARED,  # words that the member sharing most still lacks
    MEAN_UNSHARED,
    ABSENT,  # words that no member has
    SURPRISE,  # -log likelihood of the words under naive Bayes, smoothed much
    SHARP_SURPRISE,  # the same, smoothed little
) = range(17)
_OF_MEMBER = KNOWN + 1

_PSEUDO_COUNTS = 0.1, 0.005
# In picking candidates, an e-fold prior is worth this many differences.
_PRIOR_WORTH = 0.4


class Evidence(NamedTuple):
    """A row for each read. Taxa are -1 where there are too few; candidates come first."""

    taxa: np.ndarray
    distances: np.ndarray
    nearest: np.ndarray
    of_read: np.ndarray
    of_candidate: np.ndarray


class _Scratch(NamedTuple):
    shared: np.ndarray
    words: np.ndarray
    holders: np.ndarray
    differing: np.ndarray  # for each site, a bit for each member of the pile
    known: np.ndarray
    of_member: np.ndarray
    keys: np.ndarray
    nearest: np.ndarray


class _Taxa(NamedTuple):
    starts: np.ndarray
    favour: np.ndarray
    bonus: np.ndarray
    logs: np.ndarray  # log(count + pseudo-count), for each pseudo-count


@dataclass(frozen=True, eq=False)
class Search:
    """A reference, prepared for gathering evidence. Threads share one."""

    reference: Reference
    index: WordIndex
    taxa: _Taxa

    @classmethod
    def of(cls, reference: Reference, k: int, priors: np.ndarray) -> "Search":
        # Of many equal taxa, the shortlist should take a spread rather than neighbours.
        lots = np.arange(len(priors)) * (5**0.5 - 1) / 2 % 1
        favour = np.argsort(np.lexsort([lots, priors]))
        counts = np.arange(reference.sizes.max() + 1)
        logs = np.log(counts[:, None] + _PSEUDO_COUNTS)
        taxa = _Taxa(reference.starts, favour, _PRIOR_WORTH * np.log(priors), logs)
        return cls(reference, WordIndex.of(reference, k), taxa)

    def evidence(self, reads: Sequences, hidden: np.ndarray) -> Evidence:
        """Gather it as if each read's ``hidden`` span of references were not there."""
        count, longest = len(reads), reads.lengths.max()
        out = Evidence(
            np.full((count, TAXA), -1),
            np.zeros((count, TAXA), np.float32),
            np.zeros((count, CANDIDATES), np.int64),
            np.zeros((count, MATCH + 1), np.float32),
            np.zeros((count, CANDIDATES, SHARP_SURPRISE + 1), np.float32),
        )
        scratch = _Scratch(
            shared=np.zeros(self.index.row_of.shape[1] * BLOCK, np.uint16),
            words=np.zeros(longest, np.int64),
            holders=np.zeros(longest, np.int64),
            differing=np.zeros(longest, np.uint64),
            known=np.zeros(longest, np.uint64),
            of_member=np.zeros((_OF_MEMBER, PILE), np.float32),
            keys=np.zeros(TAXA),
            nearest=np.zeros(TAXA, np.int64),
        )
        known = self.index, Target.of(self.reference), self.taxa
        spare = Shortlist.empty(), Workspace.of(reads, self.reference), scratch
        _gather(reads.codes, reads.offsets, hidden, *known, *spare, out)
        return out


@njit
def _gather(
    codes: np.ndarray,
    offsets: np.ndarray,
    hidden: np.ndarray,
    index: WordIndex,
    target: Target,
    taxa: _Taxa,
    shortlist: Shortlist,
    work: Workspace,
    scratch: _Scratch,
    out: Evidence,
) -> None:
    shared, of_member = scratch.shared, scratch.of_member
    for i in range(len(hidden)):
        read = codes[offsets[i] : offsets[i + 1]]
        count_shared(index, scratch.words[: words(read, index.k, scratch.words)], shared)
        shared[hidden[i, 0] : hidden[i, 1]] = 0
        listed = choose(shared, taxa.starts, taxa.favour, shortlist)
        if not listed:
            continue
        members = shortlist.members[: shortlist.bounds[listed]]
        align(read, target, members, work)
        start, stop = _measure_members(read, len(members), work, scratch, out.of_read[i])
        # Bases beyond the references' ends are no evidence against any taxon.
        found = scratch.words[: words(read[start:stop], index.k, scratch.words)]
        visible = taxa.starts[-1] - (hidden[i, 1] - hidden[i, 0])
        out.of_read[i, WORDS], out.of_read[i, MEAN_SHARED] = (
            len(found),
            shared.sum() / visible,
        )

        _find_nearest(listed, shortlist, taxa, scratch)
        for place in range(listed):
            t = _take_least(scratch.keys[:listed])
            taxon, column = shortlist.taxa[t], scratch.nearest[t]
            out.taxa[i, place], out.distances[i, place] = taxon, of_member[DISTANCE, column]
            if place < CANDIDATES:
                measures = out.of_candidate[i, place]
                out.nearest[i, place] = members[column]
                for measure in range(_OF_MEMBER):
                    measures[measure] = of_member[measure, column]
                first, last = shortlist.bounds[t], shortlist.bounds[t + 1]
                _measure_sites(first, last, len(read), scratch, measures)
                measures[UNSHARED] = len(found) - np.int64(shared[members[first]])
                _measure_words(found, index, taxa, taxon, hidden[i], scratch, measures)


@njit
def _measure_members(
    read: np.ndarray, count: int, work: Workspace, scratch: _Scratch, of_read: np.ndarray
) -> tuple[int, int]:
    """Measure each member of the pile; return the span of the read that they cover."""
    zero = filled(0, np.float32, PILE)
    differences = rare = common = conserved = transversions = gaps = zero
    unseen = due_unseen = zero
    pile, used = work.pile, _columns(0, count)
    start = stop = sites = 0
    due = variation = np.float32(0)
    in_gap = np.uint64(0)
    for i in range(len(read)):
        cell = load(pile, (i, 0), PILE)
        base = cell & 7
        known, gap = bits_of(base != UNKNOWN) & used, bits_of(base == GAP) & used
        opens = gap & ~in_gap | bits_of(cell > 7) & known
        replaced = bits_of(base != read[i]) & known & ~gap
        in_gap, differing = gap, replaced | opens
        covered = 4 * popcount(known) >= count
        scratch.known[i], scratch.differing[i] = known * covered, differing * covered
        if not covered:
            continue
        start, stop, sites = start if sites else i, i + 1, sites + 1
        if differing == 0 and known == used:
            continue
        commonest = np.uint64(0)
        for code in range(4):
            commonest = max(commonest, popcount(bits_of(base == code) & used))
        share = np.float32(popcount(differing) / popcount(known))
        agreement = np.float32(commonest / popcount(known))
        due, variation = due + share, variation + np.float32(1) - agreement
        differs, unknown = _ones(differing), _ones(~known)
        differences += differs
        rare += differs * (np.float32(1) - share) ** 8
        common += differs * share**4
        conserved += differs * agreement**8
        transversions += _ones(replaced & bits_of((base ^ read[i]) & 1 == 1))
        gaps += _ones(opens)
        unseen, due_unseen = unseen + unknown, due_unseen + unknown * share
    of_member = scratch.of_member
    for measure, sums in enumerate((differences, rare, common, conserved, transversions)):
        store(of_member, (measure, 0), sums)
    store(of_member, (GAPS, 0), gaps)
    store(of_member, (UNSEEN, 0), unseen)
    store(of_member, (EDITS, 0), due_unseen)
    for column in range(count):
        # Where a member is unknown, it differs at its own rate, relative to the pile's.
        seen, owed = of_member[DISTANCE, column], of_member[EDITS, column]
        of_member[DISTANCE, column] += owed * (seen + 2) / (due - owed + 2)
        of_member[EDITS, column], of_member[KNOWN, column] = (
            work.edits[column],
            work.known[column],
        )
        of_read[MATCH] = max(of_read[MATCH], work.match[column])
    of_read[SITES], of_read[MEAN_DIFFERENCES], of_read[VARIATION] = sites, due, variation
    return start, stop


@inline
def _find_nearest(
    listed: int, shortlist: Shortlist, taxa: _Taxa, scratch: _Scratch
) -> None:
    """Note each taxon's nearest member, and the key by which candidates are picked."""
    distances = scratch.of_member[DISTANCE]
    for t in range(listed):
        best = shortlist.bounds[t]
        for column in range(best + 1, shortlist.bounds[t + 1]):
            if distances[column] < distances[best]:
                best = column
        scratch.nearest[t] = best
        scratch.keys[t] = distances[best] - taxa.bonus[shortlist.taxa[t]]


@inline
def _take_least(keys: np.ndarray) -> int:
    least = 0
    for t in range(len(keys)):
        if keys[t] < keys[least]:
            least = t
    keys[least] = np.inf
    return least


@inline
def _measure_sites(
    first: int, last: int, length: int, scratch: _Scratch, measures: np.ndarray
) -> None:
    own, differing, known = _columns(first, last), scratch.differing, scratch.known
    differed = unmatched = 0
    for i in range(length):
        some = differing[i] & own != 0
        differed += some
        unmatched += some & (differing[i] & own == known[i] & own)
    measures[UNMATCHED], measures[MIXED] = unmatched, differed - unmatched
    measures[MEAN_DISTANCE] = scratch.of_member[DISTANCE, first:last].mean()


@inline
def _measure_words(
    found: np.ndarray,
    index: WordIndex,
    taxa: _Taxa,
    taxon: int,
    hidden: np.ndarray,
    scratch: _Scratch,
    measures: np.ndarray,
) -> None:
    holders, logs = scratch.holders[: len(found)], taxa.logs
    holders[:] = 0
    start, stop = taxa.starts[taxon], taxa.starts[taxon + 1]
    size = 0
    for first, last in ((start, min(stop, hidden[0])), (max(start, hidden[1]), stop)):
        add_holders(index, found, first, last, holders)
        size += max(last - first, 0)
    absent, smooth, sharp = 0, 0.0, 0.0
    for count in holders:
        absent += count == 0
        smooth += logs[np.uint64(count), 0]
        sharp += logs[np.uint64(count), 1]
    measures[ABSENT], measures[MEAN_UNSHARED] = absent, len(found) - holders.sum() / size
    measures[SURPRISE] = len(found) * logs[size, 0] - smooth
    measures[SHARP_SURPRISE] = len(found) * logs[size, 1] - sharp


@inline
def _columns(first: int, last: int) -> np.uint64:
    """Set the bits of a run of the pile's columns, which is not empty."""
    return ~np.uint64(0) >> np.uint64(PILE - (last - first)) << np.uint64(first)


@inline
def _ones(columns: np.uint64) -> object:
    return where(mask_of(columns), filled(1, np.float32, PILE), 0)
