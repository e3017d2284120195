"""Fit each candidate kernel to training samples, and make a model of the best.

The paper picks the highest training objective. The default stacks the candidates
by how well each predicts subjects that it has not seen, which the objective cannot
judge.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import TypeVar

import numpy as np

from q2_otukernel.core.gp import regression
from q2_otukernel.core.gp.candidates import Candidate, KernelSearch, stacking_weights
from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.model import (
    Member,
    Posterior,
    Selection,
    Study,
    Training,
    TraitModel,
)
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.threads import map_jobs

Result = TypeVar("Result")
# A candidate, and the position of a training set.
Job = tuple[Candidate, int]

# A larger study is searched on this many samples, and only the winner is fitted to all.
# Each further class adds a fit, so the number falls with the root of their count.
MOST_SEARCHED = 1500
# Samples cubed times functions: a fit of about a second, the longest that shares the pool.
_MOST_POOLED_WORK = 4 * 10**9


def fit_model(study: Study, search: KernelSearch, seed: int) -> TraitModel:
    """Fit all of a study. ``seed`` draws the samples that a large one is searched on."""
    training = Training.of(study, np.arange(len(study.values)), search.intercept)
    searched = to_search(training, seed)
    grams = Grams(study.table.matrix[searched.rows], study.sequences)
    if searched is not training:
        searched = replace(searched, rows=np.arange(len(searched.rows)))
    (selection,), fitted = select(grams, search, [training], [searched])
    if searched is not training:
        grams = Grams(study.table.matrix, study.sequences)

    def fit(job: Job) -> Member:
        if job in fitted:
            return fitted[job]
        products = Products.within(grams[job[0]])
        _, kernel = Covariance.learn(job[0].sample_kernel, products)
        return fit_member(job[0], selection.weights[job[0]], kernel, training)

    jobs = [(each, 0) for each in selection.weights]
    members = list(run_jobs(fit, jobs, grams, [training], label="Fits").values())
    samples = study.table, study.sequences, study.covariates
    return TraitModel(*samples, training, selection, members)


def select(
    grams: Grams,
    search: KernelSearch,
    trainings: Sequence[Training],
    searched: Sequence[Training],
) -> tuple[list[Selection], dict[Job, Member]]:
    """Search on the ``searched`` part of each training set. Nothing outside a set is seen.

    Also return the members that the search has already fitted to a whole set.
    """

    def assess(job: Job) -> tuple[float, np.ndarray, list[Posterior]]:
        """Return the objective; for stacking, the left-out log densities and the fits."""
        candidate, training = job[0], searched[job[1]]
        products = Products.between(grams[candidate], training.rows, training.rows)
        _, kernel = Covariance.learn(candidate.sample_kernel, products)
        if not search.stacked:
            return _objective(kernel, training), np.empty(0), []
        member = fit_member(candidate, 1.0, kernel, training)
        forecast = left_out(member, kernel, training)
        densities = training.trait.log_densities(forecast, training.values)
        return member.objective, densities, member.posteriors

    compared = search.compared
    jobs = [(each, i) for each in compared for i in range(len(searched))]
    results = run_jobs(assess, jobs, grams, searched, "Search")
    selections = []
    for i, training in enumerate(searched):
        objectives = {each: results[each, i][0] for each in compared}
        densities = {each: results[each, i][1] for each in search.candidates}
        if not search.stacked:
            chosen = {max(search.candidates, key=objectives.__getitem__): 1.0}
        elif training is not trainings[i]:
            chosen = {max(search.candidates, key=lambda each: densities[each].sum()): 1.0}
        else:
            weights = stacking_weights(list(densities.values()))
            order = np.argsort(-weights, kind="stable")
            chosen = {search.candidates[j]: float(weights[j]) for j in order if weights[j]}
        factor, samples = search.log_bayes_factor(objectives), len(training.rows)
        selections.append(Selection(search.name, samples, objectives, chosen, factor))
    fitted = {
        (each, i): Member(each, selections[i].weights.get(each, 0.0), posteriors)
        for (each, i), (*_, posteriors) in results.items()
        if posteriors and searched[i] is trainings[i]
    }
    return selections, fitted


def fit_member(
    candidate: Candidate, weight: float, kernel: np.ndarray, training: Training
) -> Member:
    """Fit each latent function. ``kernel`` is the candidate's, between training samples."""
    if not training.trait.classes:
        return Member(candidate, weight, [regression.fit(kernel, *_numbers(training))])
    fit = partial(_classification().fit, kernel, training.basis)
    label = "Classes" if len(training.targets) > 1 else None
    small = len(kernel) ** 3 <= _MOST_POOLED_WORK
    fitted = map_jobs(fit, list(training.targets), label, small=small)
    return Member(candidate, weight, fitted)


def left_out(member: Member, kernel: np.ndarray, training: Training) -> Forecast:
    """Predict each training subject from the others."""
    return Forecast.of(
        (*Conditioned(each, kernel, training.basis).left_out(training.repeats), each.noise)
        for each in member.posteriors
    )


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    grams: Grams,
    trainings: Sequence[Training],
    label: str,
) -> dict[Job, Result]:
    """Run each job while its Gram matrix is held; return results in the jobs' order."""
    size = max(len(each.rows) ** 3 * len(each.targets) for each in trainings)
    results: dict[Job, Result] = {}
    classes = trainings[0].trait.classes
    with _classification().one_torch_thread() if classes else nullcontext():
        for batch in grams.batches([candidate for candidate, _ in jobs]):
            held = set(batch)
            ready = [job for job in jobs if job[0] in held]
            done = map_jobs(work, ready, label, small=size <= _MOST_POOLED_WORK)
            results.update(zip(ready, done, strict=True))
    return {job: results[job] for job in jobs}


def to_search(training: Training, seed: int) -> Training:
    """Draw samples evenly over the trait's range or classes, if there are too many."""
    count, most = len(training.rows), int(MOST_SEARCHED / np.sqrt(len(training.targets)))
    if count <= most:
        return training
    shuffled = np.random.RandomState(seed).permutation(count)
    by_value = shuffled[np.argsort(training.values[shuffled], kind="stable")]
    kept = np.sort(by_value[np.linspace(0, count - 1, most).astype(int)])
    by_sample = "rows", "values", "subjects", "basis"
    return replace(training, **{name: getattr(training, name)[kept] for name in by_sample})


def _objective(kernel: np.ndarray, training: Training) -> float:
    if not training.trait.classes:
        return regression.optimum(kernel, *_numbers(training))[0]
    fit = partial(_classification().fit, kernel, training.basis)
    return sum(fit(labels).objective for labels in training.targets)


def _numbers(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (values,) = training.targets
    sample_weights = regression.design_weights(training.basis, values, training.subjects)
    return training.basis, values, sample_weights


def _classification() -> ModuleType:
    # It imports torch, which a regression never waits for.
    from q2_otukernel.core.gp import classification

    return classification
