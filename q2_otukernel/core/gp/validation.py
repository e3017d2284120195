"""Cross-validation. A fold's model learns the trait from its training samples alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.candidates import Candidate, KernelSearch
from q2_otukernel.core.gp.covariance import Grams
from q2_otukernel.core.gp.fitting import Prediction, averaged, covariates_alone
from q2_otukernel.core.gp.model import Posterior, Study, Training, TraitModel
from q2_otukernel.core.gp.search import HeldOut, Outcome, Searcher
from q2_otukernel.core.gp.trait import FEW_SUBJECTS, Forecast

# One rare class must not leave the models of all others half of their samples.
_ENOUGH_FOLDS = 4


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One fold's held-out predictions, and its scores for the linear and string models."""

    predictions: pd.DataFrame
    scores: list[dict[str, object]]


@dataclass(frozen=True, eq=False)
class Validation:
    """Some folds and, if it was asked for, the model of all samples with its ``grams``."""

    folds: list[FoldResult]
    model: TraitModel | None
    grams: Grams


def fold_count(values: pd.Series, subjects: np.ndarray, wanted: int) -> int:
    """Return the folds that a study can have; ``subjects`` count from 0.

    Among few subjects, classes are compared within folds, so each should have them all.
    """
    units = int(subjects.max()) + 1
    if values.dtype.kind == "f" or units >= FEW_SUBJECTS:
        return min(wanted, units)
    rarest = pd.Series(subjects).groupby(values.to_numpy()).nunique().min()
    return min(wanted, max(int(rarest), min(units // 2, _ENOUGH_FOLDS), 2))


def assign_folds(
    values: pd.Series, subjects: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Return each sample's fold. ``subjects`` count from 0, and are never split.

    For a number with no repeated subjects, these are the paper's folds: shuffled
    samples, cut into runs. Otherwise subjects are dealt, largest first, to the fold
    that has least of their classes.
    """
    shuffled = np.random.RandomState(seed).permutation(subjects.max() + 1)
    folds = np.empty(len(shuffled), np.int64)
    numeric = values.dtype.kind == "f"
    if numeric and len(shuffled) == len(values):
        for fold, run in enumerate(np.array_split(shuffled, count)):
            folds[run] = fold
    else:
        classes = np.zeros(len(values), int) if numeric else pd.factorize(values)[0]
        sizes = np.zeros((len(shuffled), classes.max() + 1), np.int64)
        np.add.at(sizes, (subjects, classes), 1)
        proportions = sizes / sizes.sum(axis=0)
        held = np.zeros((count, sizes.shape[1]), np.int64)
        for subject in shuffled[np.argsort(-sizes.sum(axis=1)[shuffled], kind="stable")]:
            crowding = (held * proportions[subject]).sum(axis=1)
            folds[subject] = np.lexsort((held.sum(axis=1), crowding))[0]
            held[folds[subject]] += sizes[subject]
    _require_learnable(values, folds[subjects])
    return folds[subjects]


def _require_learnable(values: pd.Series, folds: np.ndarray) -> None:
    if values.dtype.kind != "f":
        folds_of = pd.Series(folds).groupby(values.to_numpy()).nunique()
        if (folds_of < 2).any():
            raise InputError(
                f"Remove or merge the classes of {values.name!r} that have too few "
                "subjects to be both learnt and held out: "
                f"{quoted(folds_of.index[folds_of < 2])}."
            )
    for fold in range(folds.max() + 1):
        if (rest := values[folds != fold]).nunique() < 2:
            raise InputError(
                f"Choose a column that varies among more samples: without "
                f"{quoted(values.index[folds == fold])}, {values.name!r} is always "
                f"{quoted(rest[:1])}."
            )


def cross_validate(
    study: Study,
    search: KernelSearch,
    folds: np.ndarray,
    chosen: Sequence[int],
    interval: float,
    seed: int,
    with_model: bool = False,
) -> Validation:
    """Hold out each ``chosen`` fold in turn; ``folds`` gives each sample's.

    ``interval`` is the probability of a number's interval, and ``seed`` is fit_model's.
    """
    searcher = Searcher(study, search, seed)
    trainings = [searcher.training(np.flatnonzero(folds != fold)) for fold in chosen]
    held = [np.flatnonzero(folds == fold) for fold in chosen]
    held_out: list[HeldOut] = [
        (rows, own.fixed_effects.basis(study.covariates.iloc[rows], allow_unseen=True))
        for rows, own in zip(held, trainings, strict=True)
    ]
    if with_model:
        trainings, held_out = [*trainings, searcher.whole], [*held_out, None]
    outcomes = searcher.run(trainings, held_out)
    results = [
        _Fold(study, trainings[i], outcomes[i], held[i], fold).result(
            search.linear, interval
        )
        for i, fold in enumerate(chosen)
    ]
    model = searcher.model(outcomes[-1]) if with_model else None
    return Validation(results, model, searcher.grams)


@dataclass(frozen=True, eq=False)
class _Fold:
    """What a training set gave, and the ``rows`` that it held out."""

    study: Study
    training: Training
    outcome: Outcome
    rows: np.ndarray
    number: int

    def result(self, linear: Candidate, interval: float) -> FoldResult:
        study, training, trait = self.study, self.training, self.training.trait
        values = study.values.to_numpy()[self.rows]
        table = study.table.take_samples(self.rows)
        models = {"linear": {linear: 1.0}, "string": self.outcome.selection.weights}
        found = {name: self._predicted(weights) for name, weights in models.items()}
        unseen = study.table.take_samples(training.rows).feature_totals == 0
        predictions = trait.predictions(
            found["string"].forecast, table.sample_ids, interval
        )
        predictions = predictions.assign(
            novelty=found["string"].novelty,
            unseen=table.matrix @ unseen / table.sample_totals,
        )
        trivial = trait.trivial_log_densities(training.shares, values)
        if len(study.covariates.columns):
            alone, posterior = covariates_alone(training, study.covariates.iloc[self.rows])
            if not trait.classes:
                alone = self._with_new_levels(alone, [[posterior]])
            predictions = predictions.assign(**trait.baseline(alone))
            trivial = trait.log_densities(alone, values)
        scores = [
            self._scores(
                name, weights, trait.log_densities(found[name].forecast, values), trivial
            )
            for name, weights in models.items()
        ]
        return FoldResult(predictions.assign(observed=values, fold=self.number), scores)

    def _predicted(self, weights: dict[Candidate, float]) -> Prediction:
        fits = [self.outcome.fits[each] for each in weights]
        calibration = self.outcome.calibration(weights)
        parts = [fit.prediction for fit in fits if fit.prediction]
        whole = averaged(parts, weights.values(), calibration)
        if calibration and self.training.trait.classes:
            return whole
        # A calibrated forecast has one member, for which the heaviest stands.
        posteriors = [fit.posteriors for fit in fits[: len(whole.forecast.weights)]]
        return replace(whole, forecast=self._with_new_levels(whole.forecast, posteriors))

    def _with_new_levels(
        self, forecast: Forecast, members: list[list[Posterior]]
    ) -> Forecast:
        """Allow for the covariates' levels that training did not have."""
        covariates = self.study.covariates.iloc[self.rows]
        extra = [
            [self.training.unseen_variances(covariates, each) for each in posteriors]
            for posteriors in members
        ]
        return replace(forecast, variances=forecast.variances + extra)

    def _scores(
        self,
        name: str,
        weights: dict[Candidate, float],
        own: np.ndarray,
        trivial: np.ndarray,
    ) -> dict[str, object]:
        lead, factor = next(iter(weights)), self.outcome.selection.log_bayes_factor
        return {
            "fold": self.number,
            "model": name,
            "lml": max(self.outcome.fits[each].objective for each in weights),
            "lpd": float(own.sum()),
            "trivial_lpd": float(trivial.sum()),
            "log_bayes_factor": factor if name == "string" else 0.0,
            "held_out": len(self.rows),
            "kernel": lead.kernel_name,
            "transform": lead.transform,
            "sample_kernel": lead.sample_kernel,
        }
