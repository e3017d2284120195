"""Rearrangements of a design's rows within strata: all of them, or a random draw."""

import math

import numpy as np

# Draws in all, past which loading a compiled shuffle pays.
_MANY_DRAWS = 2**22


class Permutations:
    """Numbered rearrangements, so that any block of them can be made on its own.

    Units of one ``kind`` have equal rows, and exchanging them changes nothing. If
    at most ``wanted`` other arrangements exist, the test is ``exact``: each is made
    once, the observed one among them.
    """

    def __init__(
        self, kinds: np.ndarray, strata: np.ndarray, wanted: int, seed: int
    ) -> None:
        self._kinds, self._seed = kinds, seed
        order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
        starts = np.cumsum(sizes) - sizes
        # Strata of one size are the rows of one array, and are shuffled in one call.
        self._strata = [
            order[starts[sizes == size, None] + np.arange(size)] for size in set(sizes)
        ]
        self._strata.sort(key=lambda members: members.shape[1])
        count = self._arrangements(wanted + 1)
        self.exact = count <= wanted + 1
        self.count = count if self.exact else wanted

    def block(self, start: int, stop: int) -> np.ndarray:
        """Return, for each rearrangement and unit, the unit whose row it takes."""
        rows = np.tile(np.arange(len(self._kinds)), (stop - start, 1))
        if self.exact:
            ranks = np.arange(start, stop)
            for members in (members for alike in self._strata for members in alike):
                ranks, rank = np.divmod(ranks, _multinomial(self._kinds[members]))
                rows[:, members] = members[_unrank(self._kinds[members], rank)]
            return rows
        rng = np.random.default_rng([self._seed, start])
        if self._strata[0].size == self._strata[0].shape[1] == len(self._kinds):
            return self._shuffled(rows, rng)
        for alike in self._strata:
            rows[:, alike] = self._shuffled(np.tile(alike, (len(rows), 1, 1)), rng)
        return rows

    def _shuffled(self, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Permute along the last axis, in place."""
        if self.count * len(self._kinds) <= _MANY_DRAWS:
            return rng.permuted(units, axis=-1, out=units)
        from q2_otukernel.core.mmd.shuffle import shuffle

        shuffle(units.reshape(-1, units.shape[-1]), int(rng.integers(2**62)))
        return units

    def _arrangements(self, enough: int) -> int:
        """Count the distinct arrangements, stopping once there are more than enough."""
        count = 1
        for members in (members for alike in self._strata for members in alike):
            count *= _multinomial(self._kinds[members])
            if count > enough:
                break
        return count


def _multinomial(kinds: np.ndarray) -> int:
    sizes = np.unique(kinds, return_counts=True)[1]
    return math.prod(map(math.comb, np.cumsum(sizes).tolist(), sizes.tolist()))


def _unrank(kinds: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the arrangements with these lexicographic ranks, as positions in ``kinds``."""
    _, examples, sizes = np.unique(kinds, return_index=True, return_counts=True)
    each = np.arange(len(ranks))
    left = np.tile(sizes, (len(ranks), 1))
    ways = np.full(len(ranks), _multinomial(kinds))
    chosen = np.empty((len(ranks), len(kinds)), np.int64)
    for position in range(len(kinds)):
        # Of the ways to finish, this many put each kind next.
        shares = ways[:, None] * left // (len(kinds) - position)
        ends = shares.cumsum(axis=1)
        kind = (ends <= ranks[:, None]).sum(axis=1)
        ways = shares[each, kind]
        ranks = ranks - (ends[each, kind] - ways)
        left[each, kind] -= 1
        chosen[:, position] = examples[kind]
    return chosen
