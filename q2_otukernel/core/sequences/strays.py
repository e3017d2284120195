"""The strands of sequences that belong to no family, but may be like each other.

Two sequences are compared both ways by the words that they share: one for each word that
they read alike, and minus one for each that they read from opposite strands. The strongest
of those links form trees, and all sequences of a tree are put on one strand.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from q2_otukernel.core.jit import njit
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.sequences.kmers import NO_WORD, reverse_complement, words_at

# Unrelated sequences share a run of so many words of this length once in 1e9 pairs.
_K, _LEAST_SHARED = 16, 8


def linked_strands(sequences: Sequences, settled: np.ndarray) -> np.ndarray:
    """Return 1 to leave a sequence, -1 to turn it, or 0 if it is like no other.

    A tree follows the ``settled`` sequences in it, or else its own majority.
    """
    count = len(sequences)
    words, signs = _either_way(sequences.codes, sequences.offsets)
    real = words != NO_WORD
    holders, signs = np.repeat(np.arange(count), sequences.lengths)[real], signs[real]
    numbers, distinct = pd.factorize(words[real])
    # Each word links its holders to the first of them.
    first = np.empty(len(distinct), np.int64)
    first[numbers[::-1]] = np.arange(len(numbers))[::-1]
    first = first[numbers]
    links = sparse.csr_matrix(
        (signs * signs[first], (holders, holders[first])), (count, count), float
    )
    links = sparse.tril(links, -1, "csr")
    links.data[np.abs(links.data) < _LEAST_SHARED] = 0
    links.eliminate_zeros()
    strongest = csgraph.minimum_spanning_tree(-abs(links)) != 0
    links = links.multiply(strongest + strongest.T)

    # With a node for each strand of each sequence, a tree is two parts: one of them stays.
    alike, opposite = links > 0, links < 0
    _, parts = csgraph.connected_components(
        sparse.bmat([[alike, opposite], [opposite, alike]])
    )
    forward, backward = parts[:count], parts[count:]
    support = np.bincount(forward, np.where(settled, count, 1), parts.max() + 1)
    lead = support[forward] - support[backward]
    sizes = np.bincount(parts)[forward]
    return np.where(sizes > 1, np.sign(np.where(lead, lead, backward - forward)), 0)


@njit
def _either_way(codes: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each word or, if lower, the other strand's; and 1 or -1 for which."""
    words, signs = np.full(len(codes), NO_WORD), np.zeros(len(codes), np.int8)
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        count = words_at(codes[start:stop], np.int64(_K), words[start:stop])
        for at in range(start, start + count):
            if words[at] != NO_WORD:
                other = reverse_complement(words[at], _K)
                signs[at] = np.sign(other - words[at])
                words[at] = min(other, words[at])
    return words, signs
