"""Predict samples from a model. No sample's result depends on another sample.

A sample with fewer reads than the model's depth would seem to lack its rare features.
So the members that thin are fitted again for it, to the training samples thinned to what
it has. The other members are the same at any depth, and predict all samples at once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp import fitting
from q2_otukernel.core.gp.blend import Blender
from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.fitting import Prediction
from q2_otukernel.core.gp.matching import in_training_terms
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.new_run import NewRun
from q2_otukernel.core.gp.sampling import MOST_SEARCHED, evenly_drawn
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.sequences.encoding import Sequences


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
    frames = []
    for rows, found in _Predictor(
        model, NewRun(model, counts, sequences), basis
    ).by_depth():
        frame = trait.predictions(found.forecast, table.sample_ids[rows], interval)
        frames.append(frame.assign(novelty=found.novelty))
    frame = pd.concat(frames).reindex(pd.Index(table.sample_ids, name="id"))
    frame = frame.assign(unseen=table.matrix @ ~seen / table.sample_totals)
    if training.fixed_effects.coding.names:
        alone, _ = fitting.covariates_alone(training, covariates)
        frame = frame.assign(**trait.baseline(alone))
    return frame


@dataclass(frozen=True, eq=False)
class _Part:
    """A member's prediction and, to calibrate a blend again, its left-out forecast."""

    prediction: Prediction
    left_out: Forecast | None


class _Predictor:
    """``basis`` has the fixed effects of the ``run``'s samples."""

    def __init__(self, model: TraitModel, run: NewRun, basis: np.ndarray) -> None:
        self._model, self._run, self._basis = model, run, basis
        self._grams, self._depths = Grams.of(model), run.rows_by_depth()
        shallower = self._depths.keys() != {model.training.depth}
        self._calibrates_again = shallower and model.calibration is not None

    def by_depth(self) -> Iterator[tuple[np.ndarray, Prediction]]:
        """Yield the rows of the samples of each depth, with the model's prediction."""
        model, training = self._model, self._model.training
        steady = [member for member in model.members if not member.candidate.thinned]
        thinning = [member for member in model.members if member.candidate.thinned]
        weights = [member.weight for member in steady + thinning]
        shared = self._parts(steady, np.arange(len(self._basis)), training.depth)
        for depth, rows in self._depths.items():
            parts = [replace(x, prediction=x.prediction.take(rows)) for x in shared]
            parts += self._parts(thinning, rows, depth)
            calibration = model.calibration
            if calibration and depth != training.depth:
                left_out = [part.left_out for part in parts if part.left_out]
                blend = fitting.left_out_mixture(model, left_out, weights)
                calibration = Blender(training).calibrate(blend)
            predictions = [part.prediction for part in parts]
            yield rows, fitting.averaged(predictions, weights, calibration)

    def _parts(
        self, members: list[Member], rows: np.ndarray, depth: Depth | None
    ) -> list[_Part]:
        """Predict some samples at one depth with each of these members."""
        training, basis, parts = self._model.training, self._basis[rows], []
        known = self._grams.of_members(members, depth)
        for member, new in self._run.products(known, rows, depth):
            own, left_out = known[member], None
            functions: Iterable[Conditioned]
            if depth == training.depth:
                covariance, kernel = Covariance.of(member, own)
                functions = Conditioned.each(member.posteriors, kernel, training.basis)
            else:
                covariance, functions = self._fitted_again(member.candidate, own)
            if self._calibrates_again:
                # A blend's functions share one factorisation, so all may be held.
                functions = list(functions)
                left_out = Forecast.of(
                    each.left_out(training.repeats) for each in functions
                )
            found = fitting.predict_member(functions, covariance, training, own, new, basis)
            parts.append(_Part(found, left_out))
        return parts

    def _fitted_again(
        self, candidate: Candidate, known: Products
    ) -> tuple[Covariance, Iterable[Conditioned]]:
        """Learn a member anew from the training samples' products at another depth."""
        training = self._model.training
        if self._model.calibration is None:
            with fitting.torch_for(training):
                posteriors = fitting.fit_candidate(candidate, training, known).posteriors
            covariance, kernel = Covariance.learn(candidate.sample_kernel, known)
            return covariance, Conditioned.each(posteriors, kernel, training.basis)
        searcher = Blender(evenly_drawn(training, MOST_SEARCHED, seed=0))
        trial = fitting.fit_alone(candidate, known, searcher)
        name, variance = candidate.sample_kernel, trial.posteriors[0].variance
        covariance, kernel = Covariance.learn(name, known, trial.lengthscale)
        targets = training.centred_targets
        return covariance, Conditioned.regressions(
            targets, variance, kernel, training.basis
        )
