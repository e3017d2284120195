"""Bootstrap samples of a read's words (Wang et al. 2007).

Each sample draws an eighth of the words, with replacement, and is classified
against every taxon. A tie is drawn at random. All draws follow from the seed and
the read's words, so nothing else in the file changes a read's result.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import njit
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words

RUN = 16  # draws that are added at a time
_LEAST_DRAWS = 5  # an eighth of a very short read would be no word at all


class Samples(NamedTuple):
    """From ``picks[starts[r]]`` on are all of read r's words, and then each sample's.

    Each of those lists is filled up to whole runs. A sample has ``draws[r]`` words, and
    a salt that breaks its ties.
    """

    draws: np.ndarray
    starts: np.ndarray
    picks: np.ndarray
    salts: np.ndarray

    @classmethod
    def of(
        cls, reads: Words, names: np.ndarray, filler: int, count: int, seed: int
    ) -> "Samples":
        """Draw ``count`` samples of each read; ``names`` stand for the reads' words."""
        words = reads.counts
        draws = np.where(words > 0, np.maximum(words // 8, _LEAST_DRAWS), 0)
        starts = np.r_[0, np.cumsum(words + -words % RUN + count * (draws + -draws % RUN))]
        picks = np.full(starts[-1], filler, np.uint32)
        samples = cls(draws, starts, picks, np.empty((len(reads), count), np.uint32))
        _draw(reads.words, names, reads.offsets, seed, *samples)
        return samples


def support(reference: Reference, winners: np.ndarray, taxa: np.ndarray) -> np.ndarray:
    """Give, rank by rank, the fraction of each read's samples won within its lineage.

    ``taxa`` has each read's call. Where no samples were drawn, nothing disputes it.
    """
    clades = reference.clades.T
    if not winners.size:
        return np.ones((len(taxa), len(clades)))
    within = (clade[winners] == clade[taxa, None] for clade in clades)
    return np.stack([each.mean(axis=1) for each in within], axis=1)


@njit
def _draw(
    words: np.ndarray,
    names: np.ndarray,
    offsets: np.ndarray,
    seed: int,
    draws: np.ndarray,
    starts: np.ndarray,
    picks: np.ndarray,
    salts: np.ndarray,
) -> None:
    for read in range(len(draws)):
        key, first, at = mix(seed), np.uint64(offsets[read]), starts[read]
        size = offsets[read + 1] - offsets[read]
        for i in range(np.uint64(size)):
            key = mix(key ^ np.uint64(words[first + i]))
            picks[np.uint64(at) + i] = names[first + i]
        at += size + -size % RUN
        for sample in range(salts.shape[1]):
            salts[read, sample] = mix(key - np.uint64(sample + 1))
            stream = key + np.uint64(sample * draws[read])
            for i in range(np.uint64(draws[read])):
                place = (mix(stream + i) >> np.uint64(32)) * np.uint64(size) >> np.uint64(
                    32
                )
                picks[np.uint64(at) + i] = names[first + place]
            at += draws[read] + -draws[read] % RUN
