"""The common 16S primers, where they were left on a read.

A primer's letters are the oligo's, not the organism's. At a degenerate place they differ
from the gene by chance, so a known genus would seem novel.
"""

from functools import cache
from itertools import product

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import words_at
from q2_otukernel.core.sequences.landmarks import END, START, outermost
from q2_otukernel.core.taxonomy.fragments import BASE_BITS

# Each is 5' to 3', and degenerate enough to cover its published variants.
PRIMERS = {
    "27F": "AGRGTTYGATYMTGGCTCAG",
    "338F": "ACTCCTACGGGAGGCAGCA",
    "338R": "TGCTGCCTCCCGTAGGAGT",
    "341F": "CCTAYGGGNBGCWSCAG",
    "515F": "GTGYCAGCMGCCGCGGTAA",
    "518R": "ATTACCGCGGCTGCTGG",
    "519R": "GWATTACCGCGGCKGCTG",
    "799F": "AACMGGATTAGATACCCKG",
    "805R": "GACTACNVGGGTATCTAATCC",
    "806R": "GGACTACNNGGGTWTCTAAT",
    "926R": "CCGYCAATTYMTTTRAGTTT",
    "1193R": "ACGTCATCCCCACCTTCC",
    "1492R": "RGYTACCTTGTTACGACTT",
}
# A primer is known by so many of its last bases. With any spacer or barcode before it, it
# ends within the reach.
_SOUGHT, _REACH = 15, 32
# A shorter read would have too little left.
_SHORTEST_READ = 3 * _REACH


def primer_ends(reads: Sequences) -> np.ndarray:
    """Return the bases to take off each read's start and end: up to a primer's last."""
    ends, endings = np.zeros((len(reads), 2), np.int64), _endings()
    rows = np.flatnonzero(reads.lengths >= _SHORTEST_READ)
    heads = outermost(reads, rows, START, _REACH)
    # As the other strand reads it. An ambiguous code wraps round, and stays no base.
    tails = np.uint8(3) - outermost(reads, rows, END, _REACH)[:, ::-1]
    for side, codes in enumerate((heads, tails)):
        words = _words(codes)
        found = endings.take(np.searchsorted(endings, words), mode="clip") == words
        ends[rows, side] = (found * np.arange(_SOUGHT, _REACH + 1)).max(axis=1)
    return ends


@cache
def _endings() -> np.ndarray:
    """Spell out the last bases of every primer, as sorted words."""
    choices = (map(_bases_of, each[-_SOUGHT:]) for each in PRIMERS.values())
    texts = sorted({"".join(bases) for each in choices for bases in product(*each)})
    spelled = Sequences.of(texts, [text.encode() for text in texts])
    return _words(spelled.codes.reshape(-1, _SOUGHT)).ravel()


def _bases_of(letter: str) -> list[str]:
    return [base for base in "ACGT" if BASE_BITS[ord(base)] & BASE_BITS[ord(letter)]]


def _words(codes: np.ndarray) -> np.ndarray:
    """Return the words within each row of codes."""
    out = np.empty(codes.shape, np.int64)
    words_at(np.frombuffer(codes.tobytes(), np.uint8), _SOUGHT, out.ravel())
    return out[:, : codes.shape[1] - _SOUGHT + 1]
