"""What the hybrid classifier measures of a read: the columns of its evidence."""

from typing import NamedTuple

import numpy as np

TAXA = 32  # the most on a shortlist
CANDIDATES = 8  # the nearest of those, which are measured in full

# Of a read.
(
    SITES,  # its bases that at least a quarter of the pileup covers
    MATCH,  # the best score of any stretch of any alignment
    EDITS,  # to its nearest reference,
    KNOWN,  # and its bases that meet a known one there
    OF_READ,
) = range(5)

# Of a candidate: first by its members in the pileup, then by the words of all of them.
(
    DISTANCE,  # of the nearest: differences, a gap counting once, and those it may hide
    UNMATCHED_RARE,  # sites where all differ from the read, weighed by how few others do
    SITE_SURPRISE,  # -log likelihood of the read's bases, at sites where any differs
    WORD_SURPRISE,  # -log likelihood of the words under naive Bayes
    NEAR_MEMBERS,  # each counted by how nearly it shares the most words of any reference
    OF_CANDIDATE,
) = range(6)

# Of a read's repair.
(
    HEAD,  # the bases to clip from its start
    TAIL,  # and from its end
    JUMP,  # where it goes on from another place in the gene
    SHIFT,  # the gene's bases that it skips there; negative where it repeats them
    OF_REPAIR,
) = range(5)


class Evidence(NamedTuple):
    """A row for each read, with its shortlisted taxa and their distances.

    The candidates come first, and ``nearest`` has their nearest references. Taxa are
    -1 where there are too few. A read is measured without the bases that were ``clipped``
    from its ends, and with a ``mate_gap`` between its mates, which is 0 if it is no join.
    """

    taxa: np.ndarray
    distances: np.ndarray
    nearest: np.ndarray
    of_read: np.ndarray
    of_candidate: np.ndarray
    clipped: np.ndarray
    mate_gap: np.ndarray

    @classmethod
    def empty(cls, reads: int) -> "Evidence":
        return cls(
            taxa=np.full((reads, TAXA), -1),
            distances=np.zeros((reads, TAXA), np.float32),
            nearest=np.zeros((reads, CANDIDATES), np.int64),
            of_read=np.zeros((reads, OF_READ), np.float32),
            of_candidate=np.zeros((reads, CANDIDATES, OF_CANDIDATE), np.float32),
            clipped=np.zeros(reads, np.int64),
            mate_gap=np.zeros(reads, np.int64),
        )
