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

from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Products
from q2_otukernel.core.gp.linalg import product
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.prediction import MemberProducts, training_products
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.similarity import Similarity, similarities
from q2_otukernel.core.kernels.transforms import Profiles


def effects(
    model: TraitModel, strongest: int | None = None, known: MemberProducts | None = None
) -> pd.DataFrame:
    """Return the effects of all features, or of the ``strongest`` once standardised.

    An effect is per unit of the heaviest member's transform. Another member's is
    rescaled by the ratio of the feature's SDs under the two transforms. ``known`` saves
    making the training samples' products again.
    """
    known = known or training_products(model)
    kernels = list(dict.fromkeys(member.candidate.kernel for member in known))
    made = dict(zip(kernels, similarities(kernels, model.sequences), strict=True))
    gradients = [
        _Gradient(model, member, products, made[member.candidate.kernel])
        for member, products in known.items()
    ]
    unit = gradients[0].sds
    ratios = [_ratios(each.sds, unit) for each in gradients]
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
    kept = np.array(means)[..., features]
    mixture = Forecast(np.array(weights), means=kept, variances=np.array(variances))
    trait, columns = model.training.trait, {}
    for name, mean, sd in zip(trait.modelled, *mixture.moments(), strict=True):
        suffix = f": {name}" if len(trait.classes) > 2 else ""
        columns["effect" + suffix] = trait.sd * mean
        columns["sd" + suffix] = trait.sd * sd
        columns["standardized_effect" + suffix] = trait.sd * mean * unit[features]
        columns["standardized_sd" + suffix] = trait.sd * sd * unit[features]
    ids = pd.Index(model.table.feature_ids[features], name="Feature ID")
    return pd.DataFrame(columns, ids)


class _Gradient:
    """One member's average gradient, for each latent function."""

    def __init__(
        self, model: TraitModel, member: Member, products: Products, s: Similarity
    ) -> None:
        self.member, self._products, self._basis = member, products, model.training.basis
        transform = member.candidate.transformer(len(model.sequences))
        self._profiles = transform(model.table.matrix)
        self._similarity = s
        self._slopes = _Derivatives(member.candidate.sample_kernel, products)
        self.sds = _feature_sds(self._profiles)

    def means(self) -> np.ndarray:
        """Return functions by features, at the cost of one product with S."""
        fits = self.member.posteriors
        weights = np.array([each.variance * each.weights for each in fits])
        loadings = self._slopes.transposed_covariance(weights.T)
        sums = self._profiles.matrix.T @ loadings
        sums[: self._profiles.shifted] -= self._profiles.shift @ loadings
        return self._similarity.times(sums).T

    def variances(self, features: np.ndarray) -> np.ndarray:
        """Return functions by features."""
        _, kernel = Covariance.learn(self.member.candidate.sample_kernel, self._products)
        fits = (Conditioned(each, kernel, self._basis) for each in self.member.posteriors)
        if len(features) > len(kernel):
            return np.array([self._all_variances(fit)[features] for fit in fits])
        slopes, s = self._slopes, self._similarity
        columns = s.gram(self._profiles, _units(features, s.size))
        prior = slopes.mean * s.diagonal[features]
        if slopes.second is not None:
            prior -= np.einsum("ij,ij->j", columns, product(slopes.second, columns))
        covariance = slopes.covariance(columns).T
        return np.array([fit.latent(covariance, prior)[1] for fit in fits])

    def _all_variances(self, fit: Conditioned) -> np.ndarray:
        """Gather all that is quadratic in P_j into one matrix over the samples."""
        slopes, s, variance = self._slopes, self._similarity, fit.posterior.variance
        first = np.eye(len(self._profiles)) if slopes.first is None else slopes.first.T
        whitened = fit.whitened(first)
        square = product(whitened, whitened.T)
        square *= variance
        if slopes.second is not None:
            square += slopes.second
        forms = s.quadratic_forms(self._profiles, square)
        return variance * np.maximum(slopes.mean * s.diagonal - forms, 0)


class _Derivatives:
    """The formulas above: ``first`` and ``second`` are the two scaled Laplacians.

    A linear kernel has the identity and zero there. One that is tied to the origin
    has one more term.
    """

    def __init__(self, name: str, products: Products) -> None:
        self.mean = 1.0
        self.first: np.ndarray | None = None
        self.second: np.ndarray | None = None
        if name == "linear":
            return
        count = len(products.squares)
        distances, origin = products.distances(), np.zeros(count)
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
            np.divide(0.5 / count, lengths, out=origin, where=lengths > 0)
        self.mean = g.mean()
        self.first = _laplacian(g) / count + origin
        self.second = _laplacian(h) * (2 / count**2)

    def covariance(self, columns: np.ndarray) -> np.ndarray:
        return columns if self.first is None else product(self.first, columns)

    def transposed_covariance(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.first is None else self.first.T @ weights


def _laplacian(weights: np.ndarray) -> np.ndarray:
    np.fill_diagonal(weights, 0)
    np.fill_diagonal(weights, -weights.sum(axis=1))
    return np.negative(weights, out=weights)


def _units(features: np.ndarray, size: int) -> Profiles:
    """Return a sample for each of these features, which has nothing else."""
    rows = sparse.identity(size, format="csr")[features]
    return Profiles(rows, np.zeros(len(features)))


def _feature_sds(profiles: Profiles) -> np.ndarray:
    """Return each feature's SD over the samples."""
    matrix, count = profiles.matrix, len(profiles)
    shift = profiles.shift - profiles.shift.mean()
    means = matrix.T @ np.ones(count) / count
    squares = matrix.power(2).T @ np.ones(count) - 2 * (matrix.T @ shift) + shift @ shift
    return np.sqrt(np.maximum(squares / count - means**2, 0))


def _ratios(sds: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A feature that does not vary takes the ratio of the whole table."""
    overall = np.linalg.norm(sds) / np.linalg.norm(unit) if unit.any() else 1.0
    return np.divide(sds, unit, out=np.full(len(unit), overall), where=unit > 0)
