"""Gather the evidence on a read, by words and by alignment.

The references that share most words with the read are aligned to it. The nearest
of their taxa become its candidates. Each is measured by its members in the pileup,
and word by word over all its members.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words
from q2_otukernel.core.taxonomy.alignment import Target, Workspace, align
from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.measures import CANDIDATES, TAXA, Evidence
from q2_otukernel.core.taxonomy.hybrid.pileup import (
    Variants,
    least,
    measure_members,
    measure_taxon,
)
from q2_otukernel.core.taxonomy.hybrid.primers import primer_ends
from q2_otukernel.core.taxonomy.hybrid.repairs import (
    are_joins,
    find_repair,
    keep_ends_of_the_gene,
    overclipped,
    repaired,
)
from q2_otukernel.core.taxonomy.hybrid.shortlist import Shortlist, choose, next_reaching
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.word_index import WordIndex, add_holders
from q2_otukernel.core.taxonomy.words import Words

_PSEUDO_COUNT = 0.1  # of a word in a taxon
# In picking candidates, an e-fold prior offsets this many differences.
_PRIOR_WEIGHT = 0.4
# A member's weight, by the words that it lacks; one difference spoils about 8.
_NEARNESS = np.exp(-np.arange(24) / 3).astype(np.float32)
_REPAIRS = 2  # of one read, since its tails show only once its mates are placed


class _Scratch(NamedTuple):
    shared: np.ndarray  # for each read and reference
    words: np.ndarray
    holders: np.ndarray  # for each word
    keys: np.ndarray  # for each shortlisted taxon
    nearest: np.ndarray


class _Taxa(NamedTuple):
    starts: np.ndarray
    taxon_of: np.ndarray
    precedence: np.ndarray  # in a tie for the shortlist
    bonus: np.ndarray  # the differences that its prior offsets
    logs: np.ndarray  # log(count + pseudo-count), for each count


@dataclass(frozen=True, eq=False)
class Gatherer:
    """A reference, prepared for gathering evidence. Threads share one."""

    reference: Reference
    index: WordIndex
    taxa: _Taxa

    @classmethod
    def of(cls, reference: Reference, k: int, priors: np.ndarray) -> "Gatherer":
        """Index words of length ``k``; ``priors`` help taxa to become candidates."""
        # Of many equal taxa, the shortlist should take a spread rather than neighbours.
        # Multiples of the golden ratio give the evenest one.
        tie_breakers = np.arange(len(priors)) * (5**0.5 - 1) / 2 % 1
        precedence = np.argsort(np.lexsort([tie_breakers, priors]))
        counts = np.arange(reference.sizes.max() + 1)
        logs = np.log(counts + _PSEUDO_COUNT)
        bonus = _PRIOR_WEIGHT * np.log(priors)
        taxa = _Taxa(reference.starts, reference.taxon_of, precedence, bonus, logs)
        return cls(reference, WordIndex.of(reference, k), taxa)

    def evidence(self, reads: Sequences, hidden: np.ndarray) -> Evidence:
        """Gather it as if each read's ``hidden`` span of references were not there."""
        return self._with_repairs(reads, hidden, _REPAIRS)

    def evidence_to_classify(self, reads: Sequences) -> Evidence:
        """Hide no reference, clip primers, and name no read after a remnant of it."""
        hidden, primers = np.zeros((len(reads), 2), np.int64), primer_ends(reads)
        reads = reads.without_ends(primers)
        out = self.evidence(reads, hidden)
        if len(rows := overclipped(reads, out.clipped)):
            again, _ = self._as_they_are(reads.take(rows), hidden[rows])
            for whole, part in zip(out, again, strict=True):
                whole[rows] = part
        out.clipped[:] += primers.sum(axis=1)
        return out

    def _with_repairs(self, reads: Sequences, hidden: np.ndarray, most: int) -> Evidence:
        out, repairs = self._as_they_are(reads, hidden)
        if not most:
            return out
        keep_ends_of_the_gene(reads, repairs, self.index, hidden)
        if not len(rows := np.flatnonzero(repairs.any(axis=1))):
            return out
        reads, repairs = reads.take(rows), repairs[rows]
        again = self._with_repairs(repaired(reads, repairs), hidden[rows], most - 1)
        # A stretch that the gene repeats elsewhere can look like a jump.
        helped = again.of_read[:, m.EDITS] < out.of_read[rows, m.EDITS]
        joins, shifts = are_joins(reads, repairs), repairs[:, m.SHIFT]
        again.clipped[:] += repairs[:, m.HEAD] + repairs[:, m.TAIL]
        again.mate_gap[joins] = shifts[joins]
        _count_gaps(again, np.where(joins, 0, shifts))
        for whole, part in zip(out, again, strict=True):
            whole[rows[helped]] = part[helped]
        return out

    def _as_they_are(
        self, reads: Sequences, hidden: np.ndarray
    ) -> tuple[Evidence, np.ndarray]:
        """Return the evidence, and the repair that each read seems to need."""
        out, longest = Evidence.empty(len(reads)), reads.lengths.max()
        repairs = np.zeros((len(reads), m.OF_REPAIR), np.int64)
        scratch = _Scratch(
            shared=self.index.shared_words(Words.of(reads, self.index.k, distinct=True)),
            words=np.zeros(longest, np.int64),
            holders=np.zeros(longest, np.int64),
            keys=np.zeros(TAXA),
            nearest=np.zeros(TAXA, np.int64),
        )
        _gather(
            codes=reads.codes,
            offsets=reads.offsets,
            hidden=hidden,
            index=self.index,
            target=Target.of(self.reference),
            taxa=self.taxa,
            shortlist=Shortlist.empty(),
            work=Workspace.of(reads, self.reference),
            variants=Variants.empty(longest),
            scratch=scratch,
            out=out,
            repairs=repairs,
        )
        return out, repairs


def _count_gaps(evidence: Evidence, shifts: np.ndarray) -> None:
    """Add the deletions and duplications that a repair took out, as an alignment would."""
    evidence.distances[shifts != 0] += 1
    evidence.of_candidate[shifts != 0, :, m.DISTANCE] += 1
    evidence.of_read[:, m.EDITS] += np.abs(shifts)
    evidence.of_read[:, m.KNOWN] += np.maximum(-shifts, 0)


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
    variants: Variants,
    scratch: _Scratch,
    out: Evidence,
    repairs: np.ndarray,
) -> None:
    distances, bounds = variants.distances, shortlist.bounds
    for i in range(len(hidden)):
        read, of_read = codes[offsets[i] : offsets[i + 1]], out.of_read[i]
        shared = scratch.shared[i]
        shared[hidden[i, 0] : hidden[i, 1]] = 0
        listed = choose(shared, taxa.starts, taxa.taxon_of, taxa.precedence, shortlist)
        if not listed:
            continue
        members = shortlist.members[: bounds[listed]]
        align(read, target, members, work)
        find_repair(read, target, members, work, repairs[i])
        varied, start, stop = measure_members(
            len(read), len(members), work, variants, of_read
        )
        # Bases beyond the references' ends are no evidence against any taxon.
        found = scratch.words[: words(read[start:stop], index.k, scratch.words)]
        most = np.int64(shared[members[0]])

        for t in range(listed):
            scratch.nearest[t] = column = least(distances, bounds[t], bounds[t + 1])
            scratch.keys[t] = distances[column] - taxa.bonus[shortlist.taxa[t]]
        for place in range(listed):
            t = least(scratch.keys, 0, listed)
            taxon, column, scratch.keys[t] = shortlist.taxa[t], scratch.nearest[t], np.inf
            out.taxa[i, place], out.distances[i, place] = taxon, distances[column]
            if place < CANDIDATES:
                own, out.nearest[i, place] = out.of_candidate[i, place], members[column]
                own[m.DISTANCE] = distances[column]
                measure_taxon(bounds[t], bounds[t + 1], varied, variants, own)
                span = taxa.starts[taxon], taxa.starts[taxon + 1]
                own[m.NEAR_MEMBERS] = _near_members(shared, span, most)
                own[m.WORD_SURPRISE] = _word_surprise(
                    found, index, taxa, taxon, hidden[i], scratch.holders
                )


@inline_no_refcount
def _near_members(shared: np.ndarray, span: tuple[int, int], most: int) -> float:
    """Count members, each the less the fewer words it shares than the ``most``."""
    total, floor = np.float32(0), max(most + 1 - len(_NEARNESS), 0)
    member = next_reaching(shared, span[0], span[1], floor)
    while member < span[1]:
        total += _NEARNESS[most - shared[member]]
        member = next_reaching(shared, member + 1, span[1], floor)
    return float(total)


@inline_no_refcount
def _word_surprise(
    found: np.ndarray,
    index: WordIndex,
    taxa: _Taxa,
    taxon: int,
    hidden: np.ndarray,
    scratch: np.ndarray,
) -> float:
    holders, logs = scratch[: len(found)], taxa.logs
    for i in range(len(holders)):
        holders[i] = 0
    start, stop = taxa.starts[taxon], taxa.starts[taxon + 1]
    size = 0
    for first, last in ((start, min(stop, hidden[0])), (max(start, hidden[1]), stop)):
        add_holders(index, found, first, last, holders)
        size += max(last - first, 0)
    surprise = len(found) * logs[size]
    for count in holders:
        surprise -= logs[np.uint64(count)]
    return surprise
