"""From the inner products X S X' to the GP's kernel between samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.products import by_rows
from q2_otukernel.core.design.sample_kernels import (
    WITH_LENGTHSCALE,
    kernel_values,
    median_heuristic,
)
from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.kernels.mismatch import require_feasible
from q2_otukernel.core.kernels.samples import by_first_sample
from q2_otukernel.core.kernels.similarity import grams, similarities
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import progress

_HELD_BYTES = 2**30  # of Gram matrices at once
# A squared distance this far below the squared lengths is a rounding error.
_ROUNDING = 1e-12
# As a fraction of the samples' lengths. A shorter one would magnify those errors.
_LEAST_LENGTHSCALE = 1e-3


@dataclass(frozen=True, eq=False)
class Products:
    """Inner products of some samples (rows) with the training samples (columns).

    ``squares`` and ``training_squares`` are each sample's product with itself.
    """

    cross: np.ndarray
    squares: np.ndarray
    training_squares: np.ndarray

    @classmethod
    def within(cls, gram: np.ndarray) -> "Products":
        return cls(gram, gram.diagonal(), gram.diagonal())

    @classmethod
    def between(
        cls, gram: np.ndarray, rows: np.ndarray, training: np.ndarray
    ) -> "Products":
        squares = gram.diagonal()
        if len(rows) == len(training) == len(gram):
            return cls.within(gram)
        shape = len(rows), len(training)
        cross = by_rows(shape, lambda block: gram[rows[block]].take(training, axis=1))
        return cls(cross, squares[rows], squares[training])

    def take(self, rows: slice) -> "Products":
        return Products(self.cross[rows], self.squares[rows], self.training_squares)

    def directions(self) -> "Products":
        """Scale every sample to a length of 1."""
        own, training = (
            np.where(squares > 0, _lengths(squares), 1)
            for squares in (self.squares, self.training_squares)
        )
        cross = by_rows(
            self.cross.shape, lambda rows: self.cross[rows] / own[rows, None] / training
        )
        return Products(cross, self.squares / own**2, self.training_squares / training**2)

    def distances(self) -> np.ndarray:
        return by_rows(self.cross.shape, lambda rows: self.take(rows)._distances())

    def _distances(self) -> np.ndarray:
        squares = np.add.outer(self.squares, self.training_squares)
        rounding = _ROUNDING * squares
        squares -= 2 * self.cross
        squares[squares < rounding] = 0
        return np.sqrt(squares, out=squares)

    def lengthscale(self, distances: np.ndarray) -> float:
        """Return the median of the training samples' own ``distances``."""
        least = _LEAST_LENGTHSCALE * _lengths(self.squares).mean()
        return max(median_heuristic(distances), float(least))


@dataclass(frozen=True)
class Covariance:
    """A sample kernel, with the lengthscale that the training samples gave it.

    Like the linear kernel, the energy kernel is tied to the origin:
    (|x| + |y| - |x - y|) / 2.
    """

    name: str
    lengthscale: float = 1.0

    @classmethod
    def learn(cls, name: str, training: Products) -> tuple["Covariance", np.ndarray]:
        """Return the covariance and its matrix over the training samples."""
        if name not in WITH_LENGTHSCALE:
            return cls(name), cls(name).matrix(training)
        distances = training.distances()
        lengthscale = training.lengthscale(distances)
        return cls(name, lengthscale), by_rows(
            distances.shape, lambda rows: kernel_values(name, distances[rows], lengthscale)
        )

    def matrix(self, products: Products) -> np.ndarray:
        if self.name == "linear":
            return products.cross
        return by_rows(products.cross.shape, lambda rows: self._values(products.take(rows)))

    def _values(self, products: Products) -> np.ndarray:
        values = kernel_values(self.name, products.distances(), self.lengthscale)
        if self.name == "energy":
            own, training = _lengths(products.squares), _lengths(products.training_squares)
            values += np.add.outer(own, training) / 2
        return values

    def diagonal(self, products: Products) -> np.ndarray:
        if self.name in WITH_LENGTHSCALE:
            return np.ones(len(products.squares))
        return products.squares if self.name == "linear" else _lengths(products.squares)


def _lengths(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares, 0))


class Grams:
    """Each candidate's X S X' over all samples, made in batches that fit in memory.

    An entry depends on its two samples alone, so folds share these matrices.
    """

    def __init__(self, counts: sparse.csr_matrix, sequences: Sequences) -> None:
        self._counts, self._sequences = by_first_sample(counts, sequences)
        self._held: dict[Candidate, np.ndarray] = {}

    def batches(self, candidates: Sequence[Candidate]) -> Iterator[list[Candidate]]:
        """Yield the candidates in groups; index this object while a group is current."""
        keys = list(dict.fromkeys(map(_key, candidates)))
        present = np.arange(self._counts.indices.max() + 1)
        require_feasible([key.kernel for key in keys], self._sequences.take(present))
        size = max(1, _HELD_BYTES // (8 * self._counts.shape[0] ** 2))
        for start in range(0, len(keys), size):
            self._hold(keys[start : start + size])
            yield [each for each in candidates if _key(each) in keys[start : start + size]]

    def __getitem__(self, candidate: Candidate) -> np.ndarray:
        return self._held[_key(candidate)]

    def _hold(self, keys: list[Candidate]) -> None:
        if all(key in self._held for key in keys):
            return
        self._held = {}
        transforms = {key.transform: key.transformer(len(self._sequences)) for key in keys}
        profiles = {name: transform(self._counts) for name, transform in transforms.items()}
        used = max(each.features_of_first(len(each)) for each in profiles.values())
        kernels = list(dict.fromkeys(key.kernel for key in keys))
        made = similarities(kernels, self._sequences.take(np.arange(used)))
        families = groupby(
            progress(made, "Kernels", len(kernels)), lambda s: (s.kernel.name, s.kernel.k)
        )
        for family in (list(members) for _, members in families):
            for name, x in profiles.items():
                if wanted := [s for s in family if Candidate(s.kernel, name) in keys]:
                    for s, gram in zip(wanted, grams(wanted, x), strict=True):
                        self._held[Candidate(s.kernel, name)] = gram


def _key(candidate: Candidate) -> Candidate:
    return Candidate(candidate.kernel, candidate.transform)
