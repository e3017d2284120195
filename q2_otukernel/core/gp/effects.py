"""Each feature's effect: the function's gradient, averaged over the training samples.

For a linear kernel this is the feature's coefficient. The average gradient is a
linear functional of the GP, so its posterior is Gaussian. For a kernel k(d) of the
distance, with g = -k'(d) / d, h = -g'(d) / d and P = X S, feature j has

    covariance with f at the samples    Laplacian(g) P_j / n
    prior variance                      S_jj mean(g) - 2 P_j' Laplacian(h) P_j / n^2
"""

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.gp.covariance import Covariance, Products
from q2_otukernel.core.gp.linalg import product
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.posterior import Conditioned
from q2_otukernel.core.gp.prediction import with_products
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.similarity import Similarity, similarity
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.threads import progress, spans

_ENTRIES_AT_ONCE = 4 * 10**7


def effects(model: TraitModel, strongest: int | None = None) -> pd.DataFrame:
    """Return the effects of all features, or of so many with the largest standardised ones.

    An effect is per unit of the heaviest member's transform. Another member's is
    rescaled by the ratio of the feature's SDs under the two transforms.
    """
    gradients = [_Gradient(model, *each) for each in with_products(model)]
    unit = next(each for each in gradients if each.member is model.members[0]).spreads
    ratios = [_ratios(each.spreads, unit) for each in gradients]
    weights = [each.member.weight for each in gradients]
    means = [each.means() * ratio for each, ratio in zip(gradients, ratios, strict=True)]
    features = np.arange(len(unit))
    if strongest is not None:
        sizes = np.abs(np.average(means, axis=0, weights=weights) * unit).max(axis=0)
        features = np.argsort(-sizes, kind="stable")[:strongest]
    variances = [
        each.variances(features) * ratio[features] ** 2
        for each, ratio in zip(gradients, ratios, strict=True)
    ]
    mixture = Forecast(
        np.array(weights), np.array(means)[..., features], np.array(variances)
    )
    trait, columns = model.training.trait, {}
    for name, mean, sd in zip(trait.modelled, *mixture.moments(), strict=True):
        suffix = f": {name}" if len(trait.classes) > 2 else ""
        columns["effect" + suffix] = trait.sd * mean
        columns["sd" + suffix] = trait.sd * sd
        columns["standardized_effect" + suffix] = trait.sd * mean * unit[features]
        columns["standardized_sd" + suffix] = trait.sd * sd * unit[features]
    return pd.DataFrame(
        columns, pd.Index(model.table.feature_ids[features], name="Feature ID")
    )


class _Gradient:
    """One member's average gradient, for each latent function."""

    def __init__(self, model: TraitModel, member: Member, products: Products) -> None:
        self.member, self._products, self._basis = member, products, model.training.basis
        transform = member.candidate.transformer(len(model.sequences))
        self._profiles = transform(model.table.matrix)
        self._similarity = similarity(member.candidate.kernel, model.sequences)
        self.spreads = _spreads(self._profiles)

    def means(self) -> np.ndarray:
        """Return functions by features, at the cost of one product with S."""
        slopes = _Derivatives(self.member.candidate.sample_kernel, self._products)
        weights = np.array(
            [each.variance * each.weights for each in self.member.posteriors]
        )
        loadings, profiles = slopes.transposed_covariance(weights.T), self._profiles
        sums = profiles.matrix.T @ loadings
        sums[: profiles.shifted] -= profiles.shift @ loadings
        return self._similarity.times(sums).T

    def variances(self, features: np.ndarray) -> np.ndarray:
        name = self.member.candidate.sample_kernel
        slopes = _Derivatives(name, self._products)
        _, kernel = Covariance.learn(name, self._products)
        fits = [Conditioned(each, kernel, self._basis) for each in self.member.posteriors]
        out = np.empty((len(fits), len(features)))
        blocks = spans(len(features), _ENTRIES_AT_ONCE // len(kernel) + 1)
        for start, stop in progress(blocks, "Effects", len(blocks)):
            block = features[start:stop]
            columns = _columns(self._similarity, self._profiles, block)
            prior = slopes.prior_variance(columns, self._similarity.diagonal[block])
            covariance = slopes.covariance(columns).T
            out[:, start:stop] = [each.latent(covariance, prior)[1] for each in fits]
        return out


class _Derivatives:
    """The formulas above. A kernel that is tied to the origin has one more term."""

    def __init__(self, name: str, products: Products) -> None:
        self._linear, self._count = name == "linear", len(products.squares)
        if self._linear:
            return
        distances, self._origin = products.distances(), np.zeros(self._count)
        lengthscale = products.lengthscale(distances)
        # Equal samples add nothing to a Laplacian, so any finite value serves there,
        # except for the energy kernel: its functions are rough, and its slopes are
        # those at the spacing of the samples.
        spacing = np.min(distances, axis=1, where=distances > 0, initial=lengthscale)
        apart = np.where(distances > 0, distances, np.minimum.outer(spacing, spacing))
        if name == "rbf":
            g = np.exp(-0.5 * (distances / lengthscale) ** 2) / lengthscale**2
            h = g / lengthscale**2
        elif name == "matern32":
            rate = np.sqrt(3) / lengthscale
            g = rate**2 * np.exp(-rate * distances)
            h = rate * g / apart
        else:
            g = 0.5 / apart
            h = g / apart**2
            lengths = np.sqrt(np.maximum(products.squares, 0))
            np.divide(0.5 / self._count, lengths, out=self._origin, where=lengths > 0)
        self._mean = g.mean()
        self._first = _laplacian(g) / self._count
        self._second = _laplacian(h) * (2 / self._count**2)

    def covariance(self, columns: np.ndarray) -> np.ndarray:
        if self._linear:
            return columns
        return product(self._first, columns) + self._origin @ columns

    def transposed_covariance(self, weights: np.ndarray) -> np.ndarray:
        if self._linear:
            return weights
        return self._first @ weights + np.outer(self._origin, weights.sum(axis=0))

    def prior_variance(self, columns: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        if self._linear:
            return diagonal
        curved = np.einsum("ij,ij->j", columns, product(self._second, columns))
        return diagonal * self._mean - curved


def _laplacian(weights: np.ndarray) -> np.ndarray:
    np.fill_diagonal(weights, 0)
    np.fill_diagonal(weights, -weights.sum(axis=1))
    return np.negative(weights, out=weights)


def _columns(s: Similarity, profiles: Profiles, features: np.ndarray) -> np.ndarray:
    """Return these columns of X S, with as few products with S as can be."""
    count = len(features)
    shape = count, profiles.matrix.shape[1]
    rows = sparse.csr_matrix((np.ones(count), features, np.arange(count + 1)), shape)
    units = Profiles(rows, np.zeros(count))
    return s.gram(profiles, units) if count < len(profiles) else s.gram(units, profiles).T


def _spreads(profiles: Profiles) -> np.ndarray:
    """Return each feature's SD over the samples."""
    matrix, count = profiles.matrix, len(profiles)
    shift = profiles.shift - profiles.shift.mean()
    means = matrix.T @ np.ones(count) / count
    squares = matrix.power(2).T @ np.ones(count) - 2 * (matrix.T @ shift) + shift @ shift
    return np.sqrt(np.maximum(squares / count - means**2, 0))


def _ratios(spreads: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A feature that does not vary takes the ratio of the whole table."""
    overall = np.linalg.norm(spreads) / np.linalg.norm(unit) if unit.any() else 1.0
    return np.divide(spreads, unit, out=np.full(len(unit), overall), where=unit > 0)
