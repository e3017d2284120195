"""Fit each candidate kernel to training samples, and make a model of the best.

The paper picks the highest training objective. The default blends the candidates by
how well each predicts subjects that it has not seen (blend.py).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from q2_otukernel.core.gp import fitting
from q2_otukernel.core.gp.blend import Blender, heaviest
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import Candidate, KernelSearch
from q2_otukernel.core.gp.covariance import Grams, Products, Request
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.fitting import Fit
from q2_otukernel.core.gp.model import Member, Selection, Study, Training, TraitModel
from q2_otukernel.core.gp.phylogeny import Evidence
from q2_otukernel.core.gp.sampling import MOST_SEARCHED, evenly_drawn
from q2_otukernel.core.gp.thinned import clades_of
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.threads import map_jobs

Key = TypeVar("Key")
Result = TypeVar("Result")
# A candidate, and the position of a training set.
Job = tuple[Candidate, int]
# The rows of samples to predict, and their basis.
HeldOut = tuple[np.ndarray, np.ndarray] | None

_MOST_MEMBER_ENTRIES = 2**27  # 1 GB


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one training set gave: ``fits`` has at least the selected candidates."""

    selection: Selection
    fits: dict[Candidate, Fit]
    blender: Blender | None

    def calibration(self, weights: dict[Candidate, float]) -> Calibration | None:
        """Calibrate a blend of these candidates."""
        if self.blender is None:
            return None
        parts = [part for each in weights if (part := self.fits[each].left_out)]
        return self.blender.calibrate(Forecast.mixture(parts, weights.values()))


class Searcher:
    """Searches training sets of one study. No set's fits see a value outside it.

    The sets share the tree and the floor, which come from the table alone.
    """

    def __init__(self, study: Study, search: KernelSearch, seed: int) -> None:
        self._study, self._search, self._seed = study, search, seed
        counts = study.table.matrix
        self.clades = clades_of(counts, study.sequences)
        self._floor = Thinning.of(counts).floor
        self.grams = Grams(counts, study.sequences, self.clades)
        self.whole = self.training(np.arange(len(study.values)))
        self._evidence = None
        if search.uses_sequences:
            assert self.whole.depth is not None
            thinned = self.grams.thinned(self.whole.depth)
            self._evidence = Evidence(study, self.whole, thinned, seed)

    def training(self, rows: np.ndarray) -> Training:
        study = self._study
        values = study.values.to_numpy()[rows]
        depth = Depth.learn(study.table.matrix[rows], values, self._floor)
        return Training.of(study, rows, self._search.blended, depth)

    def run(
        self, trainings: Sequence[Training], held_out: Sequence[HeldOut]
    ) -> list[Outcome]:
        """A set that has ``held_out`` samples predicts them, with the linear model too."""
        search = self._search
        functions = 1 if search.blended else len(trainings[0].targets)
        # Each probit function is a fit, so the number falls with the root of their count.
        most = int(MOST_SEARCHED / np.sqrt(functions))
        searched = [evenly_drawn(each, most, self._seed) for each in trainings]
        grams = self.grams
        if not any(held_out) and searched[0] is not trainings[0]:
            counts = self._study.table.matrix[searched[0].rows]
            grams = Grams(counts, self._study.sequences, self.clades)
            searched = [replace(searched[0], rows=np.arange(most))]
        if search.blended:
            return self._blended(trainings, held_out, grams, searched)
        selections = self._picked(grams, searched)

        def fit(job: Job, products: Products) -> Fit:
            training, held = trainings[job[1]], held_out[job[1]]
            rows = training.rows
            new = (products.between(held[0], rows), held[1]) if held else None
            return fitting.fit_candidate(
                job[0], training, products.between(rows, rows), new
            )

        jobs = self._wanted(selections, held_out)
        fits = self._each(fit, jobs, self.grams, trainings, "Fits")
        return _outcomes(selections, fits, [None] * len(trainings))

    def model(self, outcome: Outcome) -> TraitModel:
        """Make the model of the whole study from its outcome."""
        study, weights, fits = self._study, outcome.selection.weights, outcome.fits
        return TraitModel(
            study.table,
            study.sequences,
            study.covariates,
            self.whole,
            outcome.selection,
            [
                Member(x, weights[x], fits[x].posteriors, fits[x].lengthscale)
                for x in weights
            ],
            self.clades,
            outcome.calibration(weights),
        )

    def _wanted(
        self, selections: Sequence[Selection], held_out: Sequence[HeldOut]
    ) -> list[Job]:
        jobs = [(each, i) for i, found in enumerate(selections) for each in found.weights]
        jobs += [(self._search.linear, i) for i, held in enumerate(held_out) if held]
        return list(dict.fromkeys(jobs))

    def _blended(
        self,
        trainings: Sequence[Training],
        held_out: Sequence[HeldOut],
        grams: Grams,
        searched: Sequence[Training],
    ) -> list[Outcome]:
        """Sets that are searched whole are fitted once; the others keep their ratios."""
        candidates = self._search.candidates
        blenders = searchers = list(map(Blender, trainings, held_out))
        jobs = [(each, i) for each in candidates for i in range(len(trainings))]
        fits = self._together(
            [job for job in jobs if searched[job[1]] is trainings[job[1]]], blenders, {}
        )
        trials = dict(fits)
        if rest := [job for job in jobs if job not in fits]:
            searchers = [Blender(each) for each in searched]

            def alone(job: Job, products: Products) -> Fit:
                return fitting.fit_alone(job[0], products, searchers[job[1]])

            trials |= self._each(alone, rest, grams, searched, "Search")
        selections = [
            self._weighed({each: trials[each, i] for each in candidates}, searchers[i], own)
            for i, own in enumerate(trainings)
        ]
        rest = [job for job in self._wanted(selections, held_out) if job not in fits]
        return _outcomes(
            selections, fits | self._together(rest, blenders, trials), blenders
        )

    def _together(
        self, jobs: Sequence[Job], blenders: Sequence[Blender], trials: dict[Job, Fit]
    ) -> dict[Job, Fit]:
        """Fit the jobs of each Gram matrix in one go, since they share their inverses."""
        sharing: dict[Request, list[Job]] = defaultdict(list)
        for candidate, i in jobs:
            depth = blenders[i].training.depth if candidate.by_depth else None
            sharing[candidate, depth].append((candidate, i))

        def fit(request: Request, products: Products) -> list[Fit]:
            own = [blenders[i] for _, i in sharing[request]]
            ratios = [trials[job].log_ratio if trials else None for job in sharing[request]]
            subjects = self._study.subjects
            return fitting.fit_for_blend(request[0], products, subjects, own, ratios)

        requests, size = {each: each for each in sharing}, len(self.whole.rows) ** 3
        return {
            job: each
            for request, fits in _run(fit, requests, self.grams, size, "Fits").items()
            for job, each in zip(sharing[request], fits, strict=True)
        }

    def _weighed(
        self, trials: dict[Candidate, Fit], blender: Blender, training: Training
    ) -> Selection:
        objectives = {each: fit.objective for each, fit in trials.items()}
        weights = _best(self._search, objectives)
        if self._search.average:
            left_out = {each: fit.left_out for each, fit in trials.items() if fit.left_out}
            # A model holds its members' kernels together, so a very large one has fewer.
            most = max(1, _MOST_MEMBER_ENTRIES // len(training.rows) ** 2)
            weights = heaviest(blender.weigh(left_out), most)
        factor, samples = self._log_bayes_factor(), len(blender.training.rows)
        return Selection(self._search.name, samples, objectives, weights, factor)

    def _picked(self, grams: Grams, searched: Sequence[Training]) -> list[Selection]:
        def assess(job: Job, products: Products) -> float:
            training = searched[job[1]]
            known = products.between(training.rows, training.rows)
            return fitting.objective(job[0], training, known)

        search, compared = self._search, self._search.compared
        jobs = [(each, i) for each in compared for i in range(len(searched))]
        results, selections = self._each(assess, jobs, grams, searched, "Search"), []
        for i, training in enumerate(searched):
            objectives = {each: results[each, i] for each in compared}
            factor = self._log_bayes_factor(search.log_bayes_factor(objectives))
            weights, samples = _best(search, objectives), len(training.rows)
            selections.append(Selection(search.name, samples, objectives, weights, factor))
        return selections

    def _log_bayes_factor(self, over_identity: float | None = None) -> float:
        return self._evidence.log_bayes_factor(over_identity) if self._evidence else 0.0

    def _each(
        self,
        work: Callable[[Job, Products], Result],
        jobs: Sequence[Job],
        grams: Grams,
        trainings: Sequence[Training],
        label: str,
    ) -> dict[Job, Result]:
        """Run jobs that each have a training set to themselves."""
        requests = {job: (job[0], trainings[job[1]].depth) for job in jobs}
        size = max(len(each.rows) for each in trainings) ** 3
        if self._search.blended:
            return _run(work, requests, grams, size, label)
        with fitting.torch_for(trainings[0]):
            return _run(work, requests, grams, size * len(trainings[0].targets), label)


def _run(
    work: Callable[[Key, Products], Result],
    requests: dict[Key, Request],
    grams: Grams,
    size: int,
    label: str,
) -> dict[Key, Result]:
    """Do each piece of work, of this ``size``, while its Gram matrix is held."""
    results: dict[Key, Result] = {}
    for batch in map(set, grams.batches(list(requests.values()))):
        ready = [key for key, request in requests.items() if request in batch]
        done = map_jobs(
            lambda key: work(key, grams[requests[key]]),
            ready,
            label,
            small=fitting.pooled(size),
        )
        results.update(zip(ready, done, strict=True))
    return results


def _outcomes(
    selections: Sequence[Selection],
    fits: dict[Job, Fit],
    blenders: Sequence[Blender | None],
) -> list[Outcome]:
    return [
        Outcome(found, {x: fit for (x, own), fit in fits.items() if own == i}, blenders[i])
        for i, found in enumerate(selections)
    ]


def fit_model(study: Study, search: KernelSearch, seed: int) -> TraitModel:
    """Fit all of a study. ``seed`` draws the shuffles, and the part of a large study."""
    searcher = Searcher(study, search, seed)
    return searcher.model(*searcher.run([searcher.whole], [None]))


def _best(
    search: KernelSearch, objectives: dict[Candidate, float]
) -> dict[Candidate, float]:
    return {max(search.candidates, key=objectives.__getitem__): 1.0}
