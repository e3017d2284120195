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
_ENTRIES_AT_ONCE = 2 * 10**7

# One member's forecast of some samples, and their novelty.
Outlook = tuple[Forecast, np.ndarray]
# Each member, with its training samples' inner products.
Known = dict[Member, Products]


def predict(
    model: TraitModel,
    table: Counts,
    sequences: Sequences,
    basis: np.ndarray,
    interval: float,
) -> pd.DataFrame:
    """Predict a table with features of its own, which are on the model's strand."""
    counts, sequences, seen = in_training_terms(
        model.table, model.sequences, table, sequences
    )
    outlooks = {}
    for member, training in training_products(model).items():
        transform = member.candidate.transformer(len(model.sequences))
        known = model.sequences, transform(model.table.matrix)
        cross, squares = cross_gram(
            member.candidate.kernel, *known, sequences, transform(counts)
        )
        new = Products(cross, squares, training.squares)
        outlooks[member] = outlook(member, model.training, training, new, basis)
    forecast, novelty = mixed(outlooks)
    frame = model.training.trait.predictions(forecast, table.sample_ids, interval)
    return frame.assign(novelty=novelty, unseen=table.matrix @ ~seen / table.sample_totals)


def left_out_predictions(model: TraitModel, known: Known, interval: float) -> pd.DataFrame:
    """Predict each training subject from the others, with the model's own kernels."""
    parts = {}
    for member, products in known.items():
        _, kernel = Covariance.learn(member.candidate.sample_kernel, products)
        parts[member] = left_out(member, kernel, model.training)
    forecast = Forecast.mixture(list(parts.values()), (member.weight for member in parts))
    frame = model.training.trait.predictions(forecast, model.table.sample_ids, interval)
    return frame.assign(observed=model.training.values)


def training_products(model: TraitModel) -> Known:
    grams = Grams(model.table.matrix, model.sequences)
    products = {
        candidate: Products.within(grams[candidate])
        for batch in grams.batches([member.candidate for member in model.members])
        for candidate in batch
    }
    return {member: products[member.candidate] for member in model.members}


def outlook(
    member: Member, training: Training, known: Products, new: Products, basis: np.ndarray
) -> Outlook:
    covariance, kernel = Covariance.learn(member.candidate.sample_kernel, known)
    blocks = [
        slice(*span) for span in spans(len(basis), _ENTRIES_AT_ONCE // len(kernel) + 1)
    ]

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


def mixed(outlooks: dict[Member, Outlook]) -> Outlook:
    forecasts, novelties = zip(*outlooks.values(), strict=True)
    forecast = Forecast.mixture(forecasts, (member.weight for member in outlooks))
    return forecast, np.average(novelties, axis=0, weights=forecast.weights)


def _usual_distance(known: Products, training: Training) -> float:
    """Measure from each training sample to the nearest of another subject."""
    distances = known.distances()
    np.fill_diagonal(distances, np.inf)
    for rows in training.repeats:
        distances[np.ix_(rows, rows)] = np.inf
    usual = np.quantile(distances.min(axis=1), _USUAL)
    return float(usual) or known.lengthscale(known.distances())
