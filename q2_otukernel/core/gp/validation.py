"""Cross-validation. All that a fold's model learns comes from its training samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.model import Member, Study, Training
from q2_otukernel.core.gp.prediction import Prediction, model_average, predict_member
from q2_otukernel.core.gp.search import Job, fit_member, run_jobs, select, to_search


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One fold's held-out predictions, and its scores for the linear and string models."""

    predictions: pd.DataFrame
    scores: list[dict[str, object]]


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
) -> list[FoldResult]:
    """Hold out each ``chosen`` fold in turn; ``folds`` gives each sample's.

    ``interval`` is the probability of a number's interval, and ``seed`` is fit_model's.
    """
    grams = Grams(study.table.matrix, study.sequences)
    held_out = [np.flatnonzero(folds == fold) for fold in chosen]
    trainings = [
        Training.of(study, np.flatnonzero(folds != fold), search.intercept)
        for fold in chosen
    ]
    selections, fitted = select(
        grams, search, trainings, [to_search(each, seed) for each in trainings]
    )

    def fit_and_predict(job: Job) -> tuple[Member, Prediction]:
        candidate, i = job
        training, gram = trainings[i], grams[candidate]
        known = Products.between(gram, training.rows, training.rows)
        if (member := fitted.get(job)) is None:
            _, kernel = Covariance.learn(candidate.sample_kernel, known)
            weight = selections[i].weights.get(candidate, 0.0)
            member = fit_member(candidate, weight, kernel, training)
            del kernel
        covariates = study.covariates.iloc[held_out[i]]
        basis = training.fixed_effects.basis(covariates, allow_unseen=True)
        new = Products.between(gram, held_out[i], training.rows)
        forecast, novelty = predict_member(member, training, known, new, basis)
        extra = [training.unseen_variances(covariates, each) for each in member.posteriors]
        return member, (replace(forecast, variances=forecast.variances + extra), novelty)

    jobs = [
        (each, i)
        for i, selection in enumerate(selections)
        for each in dict.fromkeys([*selection.weights, search.linear])
    ]
    fits = run_jobs(fit_and_predict, jobs, grams, trainings, label="Folds")

    def result(i: int, fold: int) -> FoldResult:
        rows, training, selection = held_out[i], trainings[i], selections[i]
        trait, values = training.trait, study.values.to_numpy()[rows]
        members = dict(fits[each, i] for each in selection.weights)
        forecast, novelty = model_average(members)
        table = study.table.take_samples(rows)
        unseen = study.table.take_samples(training.rows).feature_totals == 0
        predictions = trait.predictions(forecast, table.sample_ids, interval).assign(
            novelty=novelty,
            unseen=table.matrix @ unseen / table.sample_totals,
            observed=values,
            fold=fold,
        )
        linear, (linear_forecast, _) = fits[search.linear, i]
        models = {"linear": ([linear], linear_forecast), "string": ([*members], forecast)}
        trivial = trait.trivial_log_densities(training.values, values)
        scores = [
            {
                "fold": fold,
                "model": name,
                "lml": max(member.objective for member in own),
                "lpd": float(trait.log_densities(predicted, values).sum()),
                "trivial_lpd": float(trivial.sum()),
                "log_bayes_factor": selection.log_bayes_factor if name == "string" else 0.0,
                "held_out": len(rows),
                "kernel": str(own[0].candidate.kernel),
                "transform": own[0].candidate.transform,
                "sample_kernel": own[0].candidate.sample_kernel,
            }
            for name, (own, predicted) in models.items()
        ]
        return FoldResult(predictions, scores)

    return [result(i, fold) for i, fold in enumerate(chosen)]
