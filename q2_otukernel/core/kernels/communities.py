"""Inner products between samples: counts are pooled in clades, and then transformed.

With f a transform, l the length of the branch above a clade and x its count, two
samples are at the distance sqrt(sum of l (f(x) - f(x'))^2) over all clades. It is
Euclidean, and for presence its square is unnormalised UniFrac. Each f(x) is its
expectation at one depth (thinning.py).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.products import by_rows
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.kernels.clades import CladeTree, Placement
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import mirror, sparse_gram
from q2_otukernel.core.kernels.thinning import Expected, Thinning, expectations
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans

# The kernels of compare-communities: each a transform, and whether counts are pooled.
TESTED_KERNELS = {
    "clade presence": ("presence", True),
    "clade logs": ("log1p", True),
    "clade centred logs": ("clr", True),
    "feature presence": ("presence", False),
    "feature centred logs": ("clr", False),
}
# Whitening finds a difference behind larger ones, and misses one that is the largest.
# On real studies the clades' logs are best at the latter, so they are left as they are.
WHITENED = [
    transform == "presence" or not pooled for transform, pooled in TESTED_KERNELS.values()
]

_SAMPLES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Communities:
    """A table's samples, at one depth and on one tree."""

    tree: CladeTree
    placement: Placement
    thinning: Thinning
    presence: Expected
    logs: Expected
    squared_logs: Expected

    @classmethod
    def of(
        cls, counts: sparse.csr_matrix, sequences: Sequences, depth: float | None = None
    ) -> "Communities":
        """``depth`` is by default that of the shallowest sample."""
        tree = CladeTree.of(counts, sequences)
        return cls.on(tree, tree.place(sequences), counts, Thinning.of(counts, depth))

    @classmethod
    def on(
        cls,
        tree: CladeTree,
        placement: Placement,
        counts: sparse.csr_matrix,
        thinning: Thinning,
    ) -> "Communities":
        """Take samples whose features have their places on a tree already."""
        expected = expectations(
            counts, thinning, placement.homes, tree.parents, with_squares=True
        )
        return cls(tree, placement, thinning, *expected)

    def gram(self, transform: str, pooled: bool = True) -> np.ndarray:
        """Return the samples' inner products, over clades or else over the features.

        ``transform`` is presence, log1p, or clr: those logs less their weighted mean.
        """
        expected = self.presence if transform == "presence" else self.logs
        features = expected.features
        # A feature that no sample has would count in clr's mean.
        seen = np.bincount(features.indices, minlength=features.shape[1]) > 0
        twigs = seen * (self.placement.twigs if pooled else 1.0)
        gram = sparse_gram(features, twigs)
        sums, total = features @ twigs, twigs.sum()
        if pooled:
            lengths = self.tree.lengths * expected.clades.any(axis=0)
            _add_gram(expected.clades * np.sqrt(lengths), gram)
            sums, total = sums + expected.clades @ lengths, total + lengths.sum()
        if transform == "clr" and total:
            _add_gram(sums[:, None] / np.sqrt(total), gram, sign=-1)
        return gram

    def centred(self, transform: str, pooled: bool) -> np.ndarray:
        """Return ``gram`` about the samples' mean."""
        return centred_kernel("linear", to_distances(self.gram(transform, pooled)))

    def noise(self, transform: str, pooled: bool) -> np.ndarray:
        """Return the variance that rarefying would have added to each sample.

        A deep sample's expectations are steadier than a shallow sample's counts, which
        would pass for less spread.
        """
        means, squares = (
            (self.presence,) * 2
            if transform == "presence"
            else (self.logs, self.squared_logs)
        )
        twigs = self.placement.twigs if pooled else np.ones(len(self.placement.twigs))
        variances = (squares.features - means.features.power(2)) @ twigs
        if pooled:
            lengths = self.tree.lengths
            variances += by_rows(
                variances.shape,
                lambda rows: (squares.clades[rows] - means.clades[rows] ** 2) @ lengths,
            )
        return variances


def community_kernels(communities: Communities) -> list[np.ndarray]:
    """Return the centred kernels that compare-communities tests."""
    return [communities.centred(*kind) for kind in TESTED_KERNELS.values()]


def _add_gram(rows: np.ndarray, gram: np.ndarray, sign: int = 1) -> None:
    """Add ``sign * rows @ rows.T``, and keep the matrix exactly symmetric."""

    def add(span: tuple[int, int]) -> None:
        start, stop = span
        gram[:stop, start:stop] += sign * (rows[:stop] @ rows[start:stop].T)
        mirror(gram, span)

    map_blocks(add, spans(len(rows), _SAMPLES_AT_ONCE))
