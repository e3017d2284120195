"""Cross-validation. All that a fold's model learns comes from its training samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.candidates import Search
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.model import Member, Selection, Study, Training
from q2_otukernel.core.gp.prediction import Outlook, mixed, outlook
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
        shares, held = (
            sizes / sizes.sum(axis=0),
            np.zeros((count, sizes.shape[1]), np.int64),
        )
        for subject in shuffled[np.argsort(-sizes.sum(axis=1)[shuffled], kind="stable")]:
            crowding = (held * shares[subject]).sum(axis=1)
            folds[subject] = np.lexsort((held.sum(axis=1), crowding))[0]
            held[folds[subject]] += sizes[subject]
    _require_learnable(values, folds[subjects])
    return folds[subjects]


def _require_learnable(values: pd.Series, folds: np.ndarray) -> None:
    if values.dtype.kind != "f":
        spread = pd.Series(folds).groupby(values.to_numpy()).nunique()
        if (spread < 2).any():
            raise InputError(
                f"Remove or merge the classes of {values.name!r} that have too few "
                "subjects to be both learnt and held out: "
                f"{quoted(spread.index[spread < 2])}."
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
    search: Search,
    folds: np.ndarray,
    chosen: Sequence[int],
    interval: float,
    seed: int,
) -> list[FoldResult]:
    """Hold out each chosen fold in turn."""
    grams = Grams(study.table.matrix, study.sequences)
    held_out = [np.flatnonzero(folds == fold) for fold in chosen]
    trainings = [
        Training.of(study, np.flatnonzero(folds != fold), search.intercept)
        for fold in chosen
    ]
    selections, fitted = select(
        grams, search, trainings, [to_search(each, seed) for each in trainings]
    )

    def fit_and_predict(job: Job) -> tuple[Member, Outlook]:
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
        forecast, novelty = outlook(member, training, known, new, basis)
        more = [training.unseen_variances(covariates, each) for each in member.posteriors]
        return member, (replace(forecast, variances=forecast.variances + more), novelty)

    jobs = [
        (each, i)
        for i, selection in enumerate(selections)
        for each in dict.fromkeys([*selection.weights, search.linear])
    ]
    fits = run_jobs(fit_and_predict, jobs, grams, trainings, "Folds")
    return [
        _fold_result(
            study,
            fold,
            held_out[i],
            trainings[i],
            selections[i],
            fits[search.linear, i],
            dict(fits[each, i] for each in selections[i].weights),
            interval,
        )
        for i, fold in enumerate(chosen)
    ]


def _fold_result(
    study: Study,
    fold: int,
    rows: np.ndarray,
    training: Training,
    selection: Selection,
    linear: tuple[Member, Outlook],
    members: dict[Member, Outlook],
    interval: float,
) -> FoldResult:
    trait, values = training.trait, study.values.to_numpy()[rows]
    forecast, novelty = mixed(members)
    held_out = study.table.take_samples(rows)
    unseen = study.table.take_samples(training.rows).feature_totals == 0
    predictions = trait.predictions(forecast, held_out.sample_ids, interval).assign(
        novelty=novelty,
        unseen=held_out.matrix @ unseen / held_out.sample_totals,
        observed=values,
        fold=fold,
    )
    models = {"linear": ([linear[0]], linear[1][0]), "string": (list(members), forecast)}
    scores = [
        {
            "fold": fold,
            "model": name,
            "lml": max(member.objective for member in fitted),
            "lpd": float(trait.log_densities(predicted, values).sum()),
            "trivial_lpd": float(
                trait.trivial_log_densities(training.values, values).sum()
            ),
            "log_bayes_factor": selection.log_bayes_factor if name == "string" else 0.0,
            "held_out": len(rows),
            "kernel": str(fitted[0].candidate.kernel),
            "transform": fitted[0].candidate.transform,
            "sample_kernel": fitted[0].candidate.sample_kernel,
        }
        for name, (fitted, predicted) in models.items()
    ]
    return FoldResult(predictions, scores)
