"""A member's view of the training samples, feature by feature.

Its inner products are X S X'. Effects and the reliance on clades both need X, and the
columns of P = X S: how each sample's product with another moves with one feature.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.covariance import Grams
from q2_otukernel.core.gp.model import Clades, TraitModel
from q2_otukernel.core.gp.thinned import ThinnedProfiles, lineages
from q2_otukernel.core.kernels.similarity import Similarity, similarities
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.linalg import product
from q2_otukernel.core.threads import map_blocks, spans

_FEATURES_AT_ONCE = 256


class StringCoordinates:
    """Profiles under a string kernel, or under the identity."""

    def __init__(self, profiles: Profiles, similarity: Similarity) -> None:
        self.profiles, self._similarity = profiles, similarity
        self.diagonal = similarity.diagonal

    def times(self, loadings: np.ndarray) -> np.ndarray:
        """Return P' loadings, at the cost of one product with S."""
        sums = self.profiles.matrix.T @ loadings
        sums[: self.profiles.shifted] -= self.profiles.shift @ loadings
        return self._similarity.times(sums)

    def quadratic_forms(self, square: np.ndarray) -> np.ndarray:
        """Return p' square p for each column p of P."""
        return self._similarity.quadratic_forms(self.profiles, square)

    def parts(self, features: list[np.ndarray], _: list[np.ndarray]) -> Iterable["Part"]:
        """Yield the share of each set of features in the inner products."""
        for own in features:
            x = self.profiles.matrix[:, own].toarray() - self.profiles.shift[:, None]
            yield Part(x, x, None) if not self._similarity.terms else self._part(own, x)

    def _part(self, features: np.ndarray, x: np.ndarray) -> "Part":
        profiles, units = self.profiles, sparse.identity(len(self.diagonal), format="csr")
        own = Profiles(units[features], np.zeros(len(features)))
        both = Profiles(
            sparse.vstack([profiles.matrix, own.matrix], format="csr"),
            np.append(profiles.shift, own.shift),
            profiles.shifted,
        )
        columns = self._similarity.gram(both, own)
        return Part(x, columns[: len(x)], columns[len(x) :])


class CladeCoordinates:
    """As a feature's transformed count rises, each clade's above it does, by its share.

    That share is of the clade's ``reads`` over all samples. For logs it is the chain rule.
    Relative abundances add up, and so take no ``reads``.
    """

    def __init__(
        self,
        profiles: Profiles,
        pooled: ThinnedProfiles,
        clades: Clades,
        reads: np.ndarray | None,
    ) -> None:
        self.profiles, self._pooled, self._twigs = profiles, pooled, np.sqrt(clades.twigs)
        above = lineages(clades)[clades.homes]
        if reads is not None:
            totals = np.maximum(above.T @ reads, np.finfo(float).tiny)
            above = sparse.diags(reads) @ above @ sparse.diags(1 / totals)
        self._moves = moves = (above @ sparse.diags(np.sqrt(clades.lengths))).tocsr()
        self.diagonal = clades.twigs + moves.power(2) @ np.ones(moves.shape[1])
        self._by_feature = (pooled.features @ sparse.diags(self._twigs)).tocsc()

    def times(self, loadings: np.ndarray) -> np.ndarray:
        return (
            self._moves @ (self._pooled.nodes.T @ loadings) + self._by_feature.T @ loadings
        )

    def quadratic_forms(self, square: np.ndarray) -> np.ndarray:
        # The features far outnumber the nodes, whose products they share.
        nodes = self._pooled.nodes
        half = product(square, nodes)
        among_nodes = product(nodes.T, half)

        def forms(span: tuple[int, int]) -> np.ndarray:
            moves, own = self._moves[slice(*span)], self._by_feature[:, slice(*span)].T
            total = moves.multiply(moves @ among_nodes + 2 * (own @ half)).sum(axis=1)
            return np.asarray(total + own.multiply(own @ square).sum(axis=1)).ravel()

        return np.concatenate(map_blocks(forms, spans(len(self._twigs), _FEATURES_AT_ONCE)))

    def parts(
        self, features: list[np.ndarray], nodes: list[np.ndarray]
    ) -> Iterable["Part"]:
        """Yield the share of each clade's features and nodes in the inner products."""
        for own, below in zip(features, nodes, strict=True):
            x = np.hstack(
                [self._pooled.features[:, own].toarray(), self._pooled.nodes[:, below]]
            )
            yield Part(x, x, None)


class Part:
    """Some columns of X and of P, and the block of S among them; None is the identity."""

    def __init__(self, x: np.ndarray, p: np.ndarray, block: np.ndarray | None) -> None:
        self._x, self._p, self._block = x, p, block

    def changes(
        self, rows: np.ndarray, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give samples their donors' values; return the changes in products and squares."""
        move = self._x[donors] - self._x[rows]
        bent = move if self._block is None else move @ self._block
        return move @ self._p.T, np.einsum("ij,ij->i", move, 2 * self._p[rows] + bent)


Coordinates = StringCoordinates | CladeCoordinates


def coordinates(model: TraitModel, grams: Grams) -> dict[Candidate, Coordinates]:
    """``grams`` are of the model's own table."""
    candidates, counts = [member.candidate for member in model.members], model.table.matrix
    kernels = list(dict.fromkeys(each.kernel for each in candidates))
    made = dict(zip(kernels, similarities(kernels, model.sequences), strict=True))

    def of(candidate: Candidate) -> Coordinates:
        if not candidate.by_depth:
            profiles = candidate.transformer(len(model.sequences))(counts)
            return StringCoordinates(profiles, made[candidate.kernel])
        thinned, clades = grams.thinned(model.training.depth), model.clades
        profiles = thinned[candidate.transform, False].profiles()
        if candidate.clades and clades:
            pooled = thinned[candidate.transform, True]
            reads = model.table.feature_totals if candidate.thinned else None
            return CladeCoordinates(profiles, pooled, clades, reads)
        return StringCoordinates(profiles, made[candidate.kernel])

    return {each: of(each) for each in candidates}
