"""Random orders in which no feature's place depends on which others there are.

A permutation of n features changes throughout when one is added, and with it every tie
that it settles. Here each feature draws its own number, from its id and the seed.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_otukernel.core.bits import mix
from q2_otukernel.core.jit import njit
from q2_otukernel.core.neighbors.links import Links

# numpy sorts numbers of two bytes in linear time.
DRAWN = 1 << 16


class Draws(NamedTuple):
    keys: np.ndarray  # a hash of each row's id
    seed: int

    @classmethod
    def of(cls, links: Links, seed: int) -> "Draws":
        return cls(
            pd.util.hash_array(links.ids, categorize=False)[links.graph.features], seed
        )

    def numbers(self, features: np.ndarray, *stream: int) -> np.ndarray:
        """Return a number below DRAWN for each feature; each ``stream`` has its own."""
        (salt,) = np.random.SeedSequence([self.seed, *stream]).generate_state(1, np.uint64)
        return _scrambled(self.keys[features] ^ salt)

    def shuffled(self, features: np.ndarray, *stream: int) -> np.ndarray:
        return features[np.argsort(self.numbers(features, *stream), kind="stable")]


@njit
def _scrambled(keys: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(keys), np.uint16)
    for i, key in enumerate(keys):
        numbers[i] = mix(key) % np.uint64(DRAWN)
    return numbers
