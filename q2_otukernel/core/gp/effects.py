"""Each feature's effect: the function's gradient, averaged over the training samples.

For a linear kernel this is the feature's coefficient. The average gradient is a
linear functional of the GP, so its posterior is Gaussian. For a kernel k(d) of the
distance, with g = -k'(d) / d, h = -g'(d) / d and P = X S, feature j has

    covariance with f at the samples    Laplacian(g) P_j / n
    prior variance                      S_jj mean(g) - 2 P_j' Laplacian(h) P_j / n^2
"""

import numpy as np
import pandas as pd

from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.coordinates import Coordinates, coordinates
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.transforms import Profiles


def effects(model: TraitModel) -> pd.DataFrame:
    """Return each feature's effect, per unit of the heaviest member's transform.

    Another member's is rescaled by the ratio of the feature's SDs under the two.
    """
    grams = Grams.of(model)
    spaces = coordinates(model, grams)
    known = grams.of_members(model.members, model.training.depth)
    gradients = [
        _Gradient(model, member, products, spaces[member.candidate])
        for member, products in known.items()
    ]
    unit = gradients[0].sds
    ratios = [_ratios(each.sds, unit) for each in gradients]
    weights = [each.member.weight for each in gradients]
    means = [each.means() * ratio for each, ratio in zip(gradients, ratios, strict=True)]
    variances = [
        each.variances() * ratio**2 for each, ratio in zip(gradients, ratios, strict=True)
    ]
    mixture = Forecast(np.array(weights), np.array(means), np.array(variances))
    moments = model.calibration.slopes(mixture) if model.calibration else mixture.moments()
    trait, columns = model.training.trait, {}
    for name, mean, sd in zip(trait.modelled, *moments, strict=True):
        suffix = f": {name}" if len(trait.classes) > 2 else ""
        columns["effect" + suffix] = trait.sd * mean
        columns["sd" + suffix] = trait.sd * sd
        columns["standardized_effect" + suffix] = trait.sd * mean * unit
        columns["standardized_sd" + suffix] = trait.sd * sd * unit
    ids = pd.Index(model.table.feature_ids, name="Feature ID")
    return pd.DataFrame(columns, ids)


class _Gradient:
    """One member's average gradient, for each latent function."""

    def __init__(
        self, model: TraitModel, member: Member, products: Products, space: Coordinates
    ) -> None:
        self.member, self._products, self._basis = member, products, model.training.basis
        self._space = space
        self._slopes = _Derivatives(member, products)
        self.sds = _feature_sds(space.profiles)

    def means(self) -> np.ndarray:
        """Return functions by features."""
        fits = self.member.posteriors
        weights = np.array([each.variance * each.weights for each in fits])
        return self._space.times(self._slopes.transposed_covariance(weights.T)).T

    def variances(self) -> np.ndarray:
        """Return functions by features."""
        _, kernel = Covariance.of(self.member, self._products)
        fits = Conditioned.each(self.member.posteriors, kernel, self._basis)
        return np.array([self._variances(fit) for fit in fits])

    def _variances(self, fit: Conditioned) -> np.ndarray:
        """Gather all that is quadratic in P_j into one matrix over the samples."""
        slopes, space, variance = self._slopes, self._space, fit.posterior.variance
        square = fit.explained(None if slopes.first is None else slopes.first.T)
        square *= variance
        if slopes.second is not None:
            square += slopes.second
        forms = space.quadratic_forms(square)
        return variance * np.maximum(slopes.mean * space.diagonal - forms, 0)


class _Derivatives:
    """The formulas above: ``first`` and ``second`` are the two scaled Laplacians.

    A linear kernel has the identity and zero there. One that is tied to the origin
    has one more term.
    """

    def __init__(self, member: Member, products: Products) -> None:
        name, self.mean = member.candidate.sample_kernel, 1.0
        self.first: np.ndarray | None = None
        self.second: np.ndarray | None = None
        if name == "linear":
            return
        count = len(products.squares)
        distances, origin = products.distances(), np.zeros(count)
        lengthscale = member.lengthscale or products.lengthscale(distances)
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
            lengths = products.lengths
            np.divide(0.5 / count, lengths, out=origin, where=lengths > 0)
        self.mean = g.mean()
        self.first = _laplacian(g) / count + origin
        self.second = _laplacian(h) * (2 / count**2)

    def transposed_covariance(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.first is None else self.first.T @ weights


def _laplacian(weights: np.ndarray) -> np.ndarray:
    np.fill_diagonal(weights, 0)
    np.fill_diagonal(weights, -weights.sum(axis=1))
    return np.negative(weights, out=weights)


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
