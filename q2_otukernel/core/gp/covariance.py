"""From the inner products X S X' to the GP's kernel between samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.products import by_rows
from q2_otukernel.core.design.sample_kernels import (
    WITH_LENGTHSCALE,
    kernel_values,
    median_heuristic,
    of_squared_distances,
)
from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.conditioning import variance_between
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.model import Clades, Member, TraitModel
from q2_otukernel.core.gp.thinned import Thinned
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
_RUNGS_PER_DOUBLING = 2


@dataclass(frozen=True, eq=False)
class Products:
    """Inner products of some samples (rows) with the training samples (columns).

    ``squares`` and ``training_squares`` are each sample's product with itself. A thinned
    sample's ``spread`` is its variance under thinning, which adds to its squared distances.
    """

    cross: np.ndarray
    squares: np.ndarray
    training_squares: np.ndarray
    spreads: np.ndarray
    training_spreads: np.ndarray

    @classmethod
    def within(cls, gram: np.ndarray, spreads: np.ndarray | None = None) -> "Products":
        spreads = np.zeros(len(gram)) if spreads is None else spreads
        return cls(gram, gram.diagonal(), gram.diagonal(), spreads, spreads)

    def between(self, rows: np.ndarray, training: np.ndarray) -> "Products":
        """Take some rows and columns of the products within all samples."""
        if len(rows) == len(training) == len(self.cross):
            return self
        shape, gram = (len(rows), len(training)), self.cross
        cross = by_rows(shape, lambda block: gram[rows[block]].take(training, axis=1))
        squares, spreads = self.squares, self.spreads
        return Products(
            cross, squares[rows], squares[training], spreads[rows], spreads[training]
        )

    def take(self, rows: slice | np.ndarray) -> "Products":
        own = {"squares": self.squares[rows], "spreads": self.spreads[rows]}
        return replace(self, cross=self.cross[rows], **own)

    @property
    def lengths(self) -> np.ndarray:
        return _roots(self.squares + self.spreads)

    @property
    def training_lengths(self) -> np.ndarray:
        return _roots(self.training_squares + self.training_spreads)

    def distances(self) -> np.ndarray:
        return by_rows(
            self.cross.shape, lambda rows: np.sqrt(self.take(rows).squared_distances())
        )

    def squared_distances(self) -> np.ndarray:
        squares = np.add.outer(
            self.squares + self.spreads, self.training_squares + self.training_spreads
        )
        rounding = _ROUNDING * squares
        squares -= self.cross
        squares -= self.cross
        squares[squares < rounding] = 0
        return squares

    def lengthscale(self, distances: np.ndarray) -> float:
        """Return the median of the training samples' own ``distances``."""
        least = _LEAST_LENGTHSCALE * self.lengths.mean()
        return max(median_heuristic(distances), float(least))

    def rounded_lengthscale(self, rows: np.ndarray) -> float:
        """Return the root mean square distance among some samples, as a power of √2.

        Folds then nearly always agree on it, and so share their kernel.
        """
        squares = np.mean((self.squares + self.spreads)[rows])
        apart = 2 * (squares - mean_among(self.cross, rows))
        square = max(apart, _LEAST_LENGTHSCALE**2 * squares) or 1.0
        return 2 ** (round(_RUNGS_PER_DOUBLING * np.log2(square) / 2) / _RUNGS_PER_DOUBLING)


@dataclass(frozen=True)
class Covariance:
    """A sample kernel, with the lengthscale that the training samples gave it.

    Like the linear kernel, the energy kernel is tied to the origin:
    (|x| + |y| - |x - y|) / 2.
    """

    name: str
    lengthscale: float = 1.0

    @classmethod
    def learn(
        cls, name: str, training: Products, lengthscale: float | None = None
    ) -> tuple["Covariance", np.ndarray]:
        """Return the covariance and its matrix over the training samples."""
        if lengthscale or name not in WITH_LENGTHSCALE:
            covariance = cls(name, lengthscale or 1.0)
            return covariance, covariance.matrix(training)
        distances = training.distances()
        lengthscale = training.lengthscale(distances)
        return cls(name, lengthscale), by_rows(
            distances.shape, lambda rows: kernel_values(name, distances[rows], lengthscale)
        )

    @classmethod
    def of(cls, member: Member, training: Products) -> tuple["Covariance", np.ndarray]:
        return cls.learn(member.candidate.sample_kernel, training, member.lengthscale)

    def matrix(self, products: Products) -> np.ndarray:
        if self.name == "linear":
            return products.cross
        return by_rows(products.cross.shape, lambda rows: self._values(products.take(rows)))

    def _values(self, products: Products) -> np.ndarray:
        values = of_squared_distances(
            self.name, products.squared_distances(), self.lengthscale
        )
        if self.name == "energy":
            values += np.add.outer(products.lengths, products.training_lengths) / 2
        return values

    def diagonal(self, products: Products) -> np.ndarray:
        if self.name == "linear":
            return products.squares
        values = kernel_values(self.name, np.sqrt(2 * products.spreads), self.lengthscale)
        return values + products.lengths if self.name == "energy" else values

    def scale(self, kernel: np.ndarray, rows: np.ndarray) -> float:
        """Return the prior variance between some samples, the unit of a blend's ratios.

        It includes what rarefying would add: where samples differ by little more than
        chance, that must not be magnified.
        """
        size = 1.0 if self.name in WITH_LENGTHSCALE else kernel.diagonal()[rows].mean()
        return variance_between(size, mean_among(kernel, rows))


def mean_among(square: np.ndarray, rows: np.ndarray) -> float:
    """Return the mean of some rows and the same columns, without copying them."""
    shares = np.bincount(rows, minlength=len(square)) / len(rows)
    return float(shares @ square @ shares)


def _roots(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares, 0))


# A candidate, and the depth that its samples are thinned to.
Request = tuple[Candidate, Depth | None]


class Grams:
    """Each candidate's X S X' over all samples, made in batches that fit in memory.

    An entry depends on its two samples alone, so folds share these matrices.
    """

    def __init__(
        self, counts: sparse.csr_matrix, sequences: Sequences, clades: Clades | None = None
    ) -> None:
        self._table, self._clades = counts, clades
        self._counts, self._sequences = by_first_sample(counts, sequences)
        self._held: dict[Request, Products] = {}
        self._thinned: dict[Depth, Thinned] = {}

    def thinned(self, depth: Depth | None) -> Thinned:
        """Return the samples at a depth. Those of the last depth are kept."""
        assert self._clades is not None
        assert depth is not None
        if depth not in self._thinned:
            self._thinned = {depth: Thinned(self._table, self._clades, depth)}
        return self._thinned[depth]

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """Yield the requests in groups; index this object while a group is current."""
        keys = list(dict.fromkeys(map(_key, requests)))
        present = np.arange(self._counts.indices.max() + 1)
        require_feasible([key.kernel for key, _ in keys], self._sequences.take(present))
        size = max(1, _HELD_BYTES // (8 * self._counts.shape[0] ** 2))
        for start in range(0, len(keys), size):
            self._hold(batch := keys[start : start + size])
            yield [each for each in dict.fromkeys(requests) if _key(each) in batch]

    def __getitem__(self, request: Request) -> Products:
        return self._held[_key(request)]

    def of_members(
        self, members: Sequence[Member], depth: Depth | None
    ) -> dict[Member, Products]:
        """Return the products of a model's members, all of which fit in memory."""
        products = {
            request[0]: self[request]
            for batch in self.batches([(member.candidate, depth) for member in members])
            for request in batch
        }
        return {member: products[member.candidate] for member in members}

    @classmethod
    def of(cls, model: TraitModel) -> "Grams":
        return cls(model.table.matrix, model.sequences, model.clades)

    def _hold(self, keys: list[Request]) -> None:
        if any(key not in self._held for key in keys):
            self._held = {key: self._held[key] for key in keys if key in self._held}
        keys = [key for key in keys if key not in self._held]
        for depth in dict.fromkeys(depth for _, depth in keys):
            candidates = [candidate for candidate, own in keys if own == depth]
            if depth is None:
                self._hold_strings(candidates)
                continue
            for each in candidates:
                x = self.thinned(depth)[each.transform, each.clades]
                self._held[each, depth] = Products.within(x.gram(), x.spreads)

    def _hold_strings(self, keys: list[Candidate]) -> None:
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
                        self._held[Candidate(s.kernel, name), None] = Products.within(gram)


def _key(request: Request) -> Request:
    candidate, depth = request
    return replace(candidate, sample_kernel="linear"), depth if candidate.by_depth else None
