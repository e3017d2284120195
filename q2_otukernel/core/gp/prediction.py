"""Predict samples from a model. No sample's result depends on another sample."""

import numpy as np
import pandas as pd

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.matching import in_training_terms
from q2_otukernel.core.gp.model import Member, Training, TraitModel
from q2_otukernel.core.gp.search import left_out
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.samples import cross_gram
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import spans

# Novelty is 1 at this quantile of the training samples' own nearest distances.
_USUAL = 0.95
_ENTRIES_AT_ONCE = 2 * 10**7  # a block of 160 MB

# One member's forecast of some samples, and their novelty.
Prediction = tuple[Forecast, np.ndarray]
# Each member, with its training samples' inner products.
MemberProducts = dict[Member, Products]


def predict(
    model: TraitModel,
    table: Counts,
    sequences: Sequences,
    basis: np.ndarray,
    interval: float,
) -> pd.DataFrame:
    """Predict a ``table`` with ``sequences`` of its own, which are on the model's strand.

    ``basis`` is its samples' fixed effects, and ``interval`` a number's coverage.
    """
    counts, sequences, seen = in_training_terms(
        model.table, model.sequences, table, sequences
    )
    by_member = {}
    for member, training in training_products(model).items():
        transform = member.candidate.transformer(len(model.sequences))
        known = model.sequences, transform(model.table.matrix)
        cross, squares = cross_gram(
            member.candidate.kernel, *known, sequences, transform(counts)
        )
        new = Products(cross, squares, training.squares)
        by_member[member] = predict_member(member, model.training, training, new, basis)
    forecast, novelty = model_average(by_member)
    frame = model.training.trait.predictions(forecast, table.sample_ids, interval)
    return frame.assign(novelty=novelty, unseen=table.matrix @ ~seen / table.sample_totals)


def left_out_predictions(
    model: TraitModel, known: MemberProducts, interval: float
) -> pd.DataFrame:
    """Predict each training subject from the others, with the model's own kernels."""
    parts = {}
    for member, products in known.items():
        _, kernel = Covariance.learn(member.candidate.sample_kernel, products)
        parts[member] = left_out(member, kernel, model.training)
    forecast = Forecast.mixture(list(parts.values()), (member.weight for member in parts))
    frame = model.training.trait.predictions(forecast, model.table.sample_ids, interval)
    return frame.assign(observed=model.training.values)


def training_products(model: TraitModel) -> MemberProducts:
    grams = Grams(model.table.matrix, model.sequences)
    products = {
        candidate: Products.within(grams[candidate])
        for batch in grams.batches([member.candidate for member in model.members])
        for candidate in batch
    }
    return {member: products[member.candidate] for member in model.members}


def predict_member(
    member: Member, training: Training, known: Products, new: Products, basis: np.ndarray
) -> Prediction:
    """``known`` and ``new`` are the products of training and new samples with training."""
    covariance, kernel = Covariance.learn(member.candidate.sample_kernel, known)
    step = _ENTRIES_AT_ONCE // len(kernel) + 1
    blocks = [slice(*span) for span in spans(len(basis), step)]

    def function(conditioned: Conditioned) -> tuple[np.ndarray, np.ndarray, float]:
        diagonal = covariance.diagonal(new)
        moments = [
            conditioned.latent(
                covariance.matrix(new.take(rows)), diagonal[rows], basis[rows]
            )
            for rows in blocks
        ]
        means, variances = np.concatenate(moments, axis=1)
        return means, variances, conditioned.posterior.noise

    forecast = Forecast.of(
        function(Conditioned(each, kernel, training.basis)) for each in member.posteriors
    )
    # An even community of foreign sequences lies near the origin, and so near to every
    # even training sample. Only its direction tells it apart.
    nearest = [new.take(rows).directions().distances().min(axis=1) for rows in blocks]
    return forecast, np.concatenate(nearest) / _usual_distance(known.directions(), training)


def model_average(by_member: dict[Member, Prediction]) -> Prediction:
    forecasts, novelties = zip(*by_member.values(), strict=True)
    forecast = Forecast.mixture(forecasts, (member.weight for member in by_member))
    return forecast, np.average(novelties, axis=0, weights=forecast.weights)


def _usual_distance(known: Products, training: Training) -> float:
    """Measure from each training sample to the nearest of another subject."""
    distances = known.distances()
    np.fill_diagonal(distances, np.inf)
    for rows in training.repeats:
        distances[np.ix_(rows, rows)] = np.inf
    usual = np.quantile(distances.min(axis=1), _USUAL)
    return float(usual) or known.lengthscale(known.distances())
