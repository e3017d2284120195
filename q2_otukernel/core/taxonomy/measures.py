"""What the hybrid classifier measures of a read: the columns of its evidence."""

from typing import NamedTuple

import numpy as np

CANDIDATES = 8

# Of a read.
(
    SITES,  # its bases that at least a quarter of the pile covers
    WORDS,  # its words within the span of those
    START,  # where that span lies in the gene, from 0 to 1
    STOP,
    MEAN_SHARED,  # the words that the average reference shares with it
    MEAN_DIFFERENCES,  # its differences from the average member of the pile
    VARIATION,  # the pile's own variation, summed over sites
    MATCH,  # the best score of any stretch of any alignment
    OF_READ,
) = range(9)

# Of a member of the pile. A candidate has its nearest member's.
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
    OF_MEMBER,
) = range(10)

# Of a candidate: first by its members in the pile, then by the words of all of them.
(
    SECOND_DISTANCE,  # of the next nearest, or the last that there is
    THIRD_DISTANCE,
    MEAN_DISTANCE,
    COMPANY,  # the members, each counted by how near it is to the nearest's distance
    UNMATCHED,  # sites where all differ from the read
    UNMATCHED_RARE,  # those, weighed by how few others differ there
    UNMATCHED_CONSERVED,
    MIXED,  # sites where only some differ
    SITE_SURPRISE,  # -log likelihood of the read's bases, at both kinds of site
    TO_MATE,  # differences from the nearest member to the closest other member,
    TO_MATES,  # to the average one,
    TO_RIVAL,  # and to the closest member of another taxon
    UNSHARED,  # words that the member sharing most still lacks
    MEAN_UNSHARED,
    ABSENT,  # words that no member has
    WORD_SURPRISE,  # -log likelihood of the words under naive Bayes, smoothed much
    SHARP_WORD_SURPRISE,  # the same, smoothed little
    OF_CANDIDATE,
) = range(OF_MEMBER, OF_MEMBER + 18)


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
