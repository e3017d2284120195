"""What the hybrid classifier measures of a read: the columns of its evidence."""

from typing import NamedTuple

import numpy as np

TAXA = 32  # the most on a shortlist
CANDIDATES = 8  # the nearest of those, which are measured in full
# A reference counts as near by exp(-excess / (1 + this * least)), where excess is its
# distance beyond the least: the further the nearest, the less one difference tells.
NEARNESS_SCALE = 0.2

# Of a read.
(
    SITES,  # its bases that at least a quarter of the pileup covers
    WORDS,  # its words within the span of those
    START,  # where that span lies in the gene, from 0 to 1
    STOP,
    MEAN_SHARED,  # the words that the average reference shares with it
    MEAN_DIFFERENCES,  # its differences from the average member of the pileup
    VARIATION,  # the pileup's own variation, summed over sites
    MATCH,  # the best score of any stretch of any alignment
    OF_READ,
) = range(9)

# Of a member of the pileup. A candidate has its nearest member's.
(
    DISTANCE,  # differences, a gap counting once, plus those expected where unknown
    RARE,  # differences that few others in the pileup have: the member's own
    COMMON,  # differences that most others have: the read's own
    CONSERVED,  # differences at sites that hardly vary
    TRANSVERSIONS,
    GAPS,
    UNSEEN,  # sites where the member's base is unknown
    EDITS,
    KNOWN,
    OF_MEMBER,
) = range(10)

# Of a candidate: first by its members in the pileup, then by the words of all of them.
(
    SECOND_DISTANCE,  # of the next nearest, or the last that there is
    THIRD_DISTANCE,
    MEAN_DISTANCE,
    NEAR_MEMBERS,  # the members, each counted by how near it is to the nearest's distance
    UNMATCHED,  # sites where all differ from the read
    UNMATCHED_RARE,  # those, weighed by how few others differ there
    UNMATCHED_CONSERVED,
    MIXED,  # sites where only some differ
    SITE_SURPRISE,  # -log likelihood of the read's bases, at both kinds of site
    TO_SIBLING,  # differences from the nearest member to the closest other member,
    TO_SIBLINGS,  # to the average one,
    TO_RIVAL,  # and to the closest member of another taxon
    UNSHARED,  # words that the member sharing most still lacks
    MEAN_UNSHARED,
    ABSENT,  # words that no member has
    WORD_SURPRISE,  # -log likelihood of the words under naive Bayes, smoothed much
    SHARP_WORD_SURPRISE,  # the same, smoothed little
    OF_CANDIDATE,
) = range(OF_MEMBER, OF_MEMBER + 18)

# Of a read's repair.
(
    HEAD,  # the bases to clip from its start
    TAIL,  # and from its end
    JOIN,  # where its second mate begins
    SHIFT,  # the gene's bases between the mates; negative where they overlap
    OF_REPAIR,
) = range(5)


class Evidence(NamedTuple):
    """A row for each read, with its shortlisted taxa and their distances.

    The candidates come first, and ``nearest`` has their nearest references. Taxa are
    -1 where there are too few.
    """

    taxa: np.ndarray
    distances: np.ndarray
    nearest: np.ndarray
    of_read: np.ndarray
    of_candidate: np.ndarray
    repairs: np.ndarray

    @classmethod
    def empty(cls, reads: int) -> "Evidence":
        return cls(
            taxa=np.full((reads, TAXA), -1),
            distances=np.zeros((reads, TAXA), np.float32),
            nearest=np.zeros((reads, CANDIDATES), np.int64),
            of_read=np.zeros((reads, OF_READ), np.float32),
            of_candidate=np.zeros((reads, CANDIDATES, OF_CANDIDATE), np.float32),
            repairs=np.zeros((reads, OF_REPAIR), np.int64),
        )
