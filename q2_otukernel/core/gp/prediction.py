"""Predict samples from a model. No sample's result depends on another sample.

A sample with fewer reads than the model's depth would seem to lack its rare features.
So the model is fitted again for it, to the training samples thinned to what it has.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp import fitting
from q2_otukernel.core.gp.blend import Blender
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.fitting import Prediction
from q2_otukernel.core.gp.matching import in_training_terms
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.thinned import Thinned, with_new_features
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.samples import cross_gram
from q2_otukernel.core.sequences.encoding import Sequences

# Each member, with some samples' inner products with the training ones.
MemberProducts = dict[Member, Products]


def predict(
    model: TraitModel,
    table: Counts,
    sequences: Sequences,
    covariates: pd.DataFrame,
    interval: float,
) -> pd.DataFrame:
    """Predict a ``table`` with ``sequences`` of its own, which are on the model's strand.

    ``interval`` is a number's coverage.
    """
    training, trait = model.training, model.training.trait
    basis = training.fixed_effects.basis(covariates)
    counts, sequences, seen = in_training_terms(
        model.table, model.sequences, table, sequences
    )
    run = _NewRun(model, counts, sequences)
    depths = np.zeros(len(basis))
    if training.depth and any(member.candidate.thinned for member in model.members):
        depths = training.depth.reached(counts)
    frames = []
    for depth in np.unique(depths):
        rows = np.flatnonzero(depths == depth)
        found = run.predict(rows, basis[rows], float(depth))
        frame = trait.predictions(found.forecast, table.sample_ids[rows], interval)
        frames.append(frame.assign(novelty=found.novelty))
    frame = pd.concat(frames).iloc[np.argsort(np.argsort(depths, kind="stable"))]
    frame = frame.assign(unseen=table.matrix @ ~seen / table.sample_totals)
    if training.fixed_effects.coding.names:
        frame = frame.assign(
            **trait.baseline(fitting.covariates_alone(training, covariates)[0])
        )
    return frame


class _NewRun:
    """New samples beside a model's own, with what all depths share."""

    def __init__(
        self, model: TraitModel, counts: sparse.csr_matrix, sequences: Sequences
    ) -> None:
        self._model, self._grams = model, Grams.of(model)
        self._strings = {}
        for member in model.members:
            if not (candidate := member.candidate).by_depth:
                transform = candidate.transformer(len(model.sequences))
                known = model.sequences, transform(model.table.matrix)
                new = sequences, transform(counts)
                self._strings[member] = cross_gram(candidate.kernel, *known, *new)
        if model.clades and len(self._strings) < len(model.members):
            joint, columns = model.sequences.extended(sequences)
            self._clades = with_new_features(model.clades, joint)
            moves = sparse.identity(len(joint), format="csr")
            self._known = (
                model.table.matrix @ moves[: len(model.sequences)]
            ).sorted_indices()
            self._new = (counts @ moves[columns]).sorted_indices()

    def predict(self, rows: np.ndarray, basis: np.ndarray, reads: float) -> Prediction:
        """Predict some samples at a depth of ``reads``, or at none if that is 0."""
        model, training = self._model, self._model.training
        if reads and training.depth:
            training = replace(training, depth=replace(training.depth, reads=reads))
        model = replace(model, training=training)
        known = training_products(model, self._grams)
        new = self._products(rows, known, model)
        if training.depth != self._model.training.depth:
            model = _fitted_again(model, known)
        predictions = [
            _predicted(model, member, known[key], new[key], basis)
            for member, key in zip(model.members, known, strict=True)
        ]
        weights = [member.weight for member in model.members]
        return fitting.averaged(predictions, weights, model.calibration)

    def _products(
        self, rows: np.ndarray, known: MemberProducts, model: TraitModel
    ) -> MemberProducts:
        products = {
            member: replace(
                known[member],
                cross=cross[rows],
                squares=squares[rows],
                spreads=np.zeros(len(rows)),
            )
            for member, (cross, squares) in self._strings.items()
        }
        if (thinned := known.keys() - products.keys()) and (depth := model.training.depth):
            own = Thinned(self._known, self._clades, depth)
            new = Thinned(self._new[rows], self._clades, depth)
            for member in thinned:
                key = member.candidate.transform, member.candidate.clades
                x = new[key]
                products[member] = replace(
                    known[member],
                    cross=own[key].gram(x).T,
                    squares=x.squares,
                    spreads=x.spreads,
                )
        return products


def _fitted_again(model: TraitModel, known: MemberProducts) -> TraitModel:
    """Keep the members and their weights, and learn all else from these products."""
    training, calibration = model.training, None
    if model.calibration:
        blender = Blender(training)
        fits = [
            fitting.fit_for_blend(x.candidate, own, training.subjects, [blender], [None])[0]
            for x, own in known.items()
        ]
        left_out = [fit.left_out for fit in fits if fit.left_out]
        calibration = blender.calibrate(
            Forecast.mixture(left_out, (x.weight for x in known))
        )
    else:
        with fitting.torch_for(training):
            fits = [fitting.fit_candidate(x.candidate, training, known[x]) for x in known]
    members = [
        replace(member, posteriors=fit.posteriors, lengthscale=fit.lengthscale)
        for member, fit in zip(known, fits, strict=True)
    ]
    return replace(model, members=members, calibration=calibration)


def _predicted(
    model: TraitModel, member: Member, known: Products, new: Products, basis: np.ndarray
) -> Prediction:
    covariance, kernel = Covariance.of(member, known)
    functions = Conditioned.each(member.posteriors, kernel, model.training.basis)
    return fitting.predict_member(functions, covariance, model.training, known, new, basis)


def left_out_forecast(model: TraitModel, known: MemberProducts) -> Forecast:
    """Return each member's forecast of each training subject, from the others."""
    training, parts = model.training, []
    for member, products in known.items():
        _, kernel = Covariance.of(member, products)
        parts.append(
            Forecast.of(
                (*each.left_out(training.repeats), each.posterior.noise)
                for each in Conditioned.each(member.posteriors, kernel, training.basis)
            )
        )
    forecast = Forecast.mixture(parts, (member.weight for member in known))
    if model.calibration:
        return replace(forecast, means=forecast.means - Blender(training).drift)
    return forecast


def training_products(model: TraitModel, grams: Grams) -> MemberProducts:
    depth = model.training.depth
    products = {
        request[0]: grams[request]
        for batch in grams.batches([(member.candidate, depth) for member in model.members])
        for request in batch
    }
    return {member: products[member.candidate] for member in model.members}
