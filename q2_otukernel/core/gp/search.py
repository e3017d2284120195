"""Fit each candidate kernel to training samples, and make a model of the best.

The paper picks the highest training objective. The default blends the candidates by
how well each predicts subjects that it has not seen (blend.py).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from q2_otukernel.core.gp import fitting
from q2_otukernel.core.gp.blend import Blender, heaviest
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import Candidate, KernelSearch
from q2_otukernel.core.gp.covariance import Grams, Products
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.fitting import Fit
from q2_otukernel.core.gp.model import Member, Selection, Study, Training, TraitModel
from q2_otukernel.core.gp.phylogeny import Evidence
from q2_otukernel.core.gp.sampling import evenly_drawn
from q2_otukernel.core.gp.thinned import clades_of
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.threads import map_jobs

Result = TypeVar("Result")
# A candidate, and the position of a training set.
Job = tuple[Candidate, int]
# The rows of samples to predict, and their basis.
HeldOut = tuple[np.ndarray, np.ndarray]

# A larger study is searched on this many samples, and only what is chosen is fitted to
# all. Each probit function is a fit, so the number falls with the root of their count.
MOST_SEARCHED = 1500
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
        self.clades, self._floor = (
            clades_of(counts, study.sequences),
            Thinning.of(counts).floor,
        )
        self._grams = Grams(counts, study.sequences, self.clades)
        self.whole = self.training(np.arange(len(study.values)))
        self._evidence = None
        if search.uses_sequences:
            self._evidence = Evidence(study, self.whole, self.clades, seed)

    def training(self, rows: np.ndarray) -> Training:
        study = self._study
        values = study.values.to_numpy()[rows]
        depth = Depth.learn(study.table.matrix[rows], values, self._floor)
        return Training.of(study, rows, self._search.blended, depth)

    def run(
        self, trainings: Sequence[Training], held_out: Sequence[HeldOut] = ()
    ) -> list[Outcome]:
        """With ``held_out`` samples, the linear model is fitted too, and all predict."""
        search = self._search
        functions = 1 if search.blended else len(trainings[0].targets)
        most = int(MOST_SEARCHED / np.sqrt(functions))
        searched = [evenly_drawn(each, most, self._seed) for each in trainings]
        whole = all(a is b for a, b in zip(searched, trainings, strict=True))
        grams = self._grams
        if not (whole or held_out):
            counts = self._study.table.matrix[searched[0].rows]
            grams = Grams(counts, self._study.sequences, self.clades)
            searched = [replace(searched[0], rows=np.arange(most))]
        trials: dict[Job, Fit] = {}
        if search.blended:
            jobs = [(each, i) for each in search.candidates for i in range(len(searched))]
            trials = self._fit(jobs, grams, searched, held_out if whole else (), {})
            selections = [
                self._weighed(
                    {each: trials[each, i] for each in search.candidates}, part, training
                )
                for i, (part, training) in enumerate(zip(searched, trainings, strict=True))
            ]
        else:
            selections = self._picked(grams, searched)
        extra = [search.linear] if held_out else []
        wanted = [list(dict.fromkeys([*each.weights, *extra])) for each in selections]
        fits = trials
        if not (trials and whole):
            jobs = [(each, i) for i, own in enumerate(wanted) for each in own]
            fits = self._fit(jobs, self._grams, trainings, held_out, trials)
        return [
            Outcome(
                selections[i],
                {each: fits[each, i] for each in wanted[i]},
                Blender(training) if search.blended else None,
            )
            for i, training in enumerate(trainings)
        ]

    def _weighed(
        self, trials: dict[Candidate, Fit], searched: Training, training: Training
    ) -> Selection:
        objectives = {each: fit.objective for each, fit in trials.items()}
        weights = _best(self._search, objectives)
        if self._search.average:
            left_out = {each: fit.left_out for each, fit in trials.items() if fit.left_out}
            # A model holds its members' kernels together, so a very large one has fewer.
            most = max(1, _MOST_MEMBER_ENTRIES // len(training.rows) ** 2)
            weights = heaviest(Blender(searched).weigh(left_out), most)
        factor = self._log_bayes_factor()
        return Selection(self._search.name, len(searched.rows), objectives, weights, factor)

    def _picked(self, grams: Grams, searched: Sequence[Training]) -> list[Selection]:
        def assess(job: Job, products: Products) -> float:
            training = searched[job[1]]
            known = products.between(training.rows, training.rows)
            return fitting.objective(job[0], training, known)

        search, compared = self._search, self._search.compared
        jobs = [(each, i) for each in compared for i in range(len(searched))]
        results, selections = self._run_jobs(assess, jobs, grams, searched, "Search"), []
        for i, training in enumerate(searched):
            objectives = {each: results[each, i] for each in compared}
            factor = self._log_bayes_factor(search.log_bayes_factor(objectives))
            weights, samples = _best(search, objectives), len(training.rows)
            selections.append(Selection(search.name, samples, objectives, weights, factor))
        return selections

    def _log_bayes_factor(self, over_identity: float | None = None) -> float:
        return self._evidence.log_bayes_factor(over_identity) if self._evidence else 0.0

    def _fit(
        self,
        jobs: Sequence[Job],
        grams: Grams,
        trainings: Sequence[Training],
        held_out: Sequence[HeldOut],
        trials: dict[Job, Fit],
    ) -> dict[Job, Fit]:
        """A job that is among the ``trials`` keeps the ratio that it found there."""
        blenders = [Blender(each) if self._search.blended else None for each in trainings]

        def fit(job: Job, products: Products) -> Fit:
            candidate, i = job
            rows, new = trainings[i].rows, None
            if held_out:
                new = products.between(held_out[i][0], rows), held_out[i][1]
            known = products.between(rows, rows)
            log_ratio = trials[job].log_ratio if trials else None
            return fitting.fit_candidate(
                candidate, trainings[i], known, new, blenders[i], log_ratio
            )

        return self._run_jobs(fit, jobs, grams, trainings, "Fits")

    def _run_jobs(
        self,
        work: Callable[[Job, Products], Result],
        jobs: Sequence[Job],
        grams: Grams,
        trainings: Sequence[Training],
        label: str,
    ) -> dict[Job, Result]:
        """Run each job while its Gram matrix is held."""
        blended = self._search.blended
        size = max(
            len(each.rows) ** 3 * (1 if blended else len(each.targets))
            for each in trainings
        )
        requests = {job: (job[0], trainings[job[1]].depth) for job in jobs}
        results: dict[Job, Result] = {}
        with fitting.torch_for(trainings[0], blended):
            for batch in map(set, grams.batches(list(requests.values()))):
                ready = [job for job in jobs if requests[job] in batch]
                done = map_jobs(
                    lambda job: work(job, grams[requests[job]]),
                    ready,
                    label,
                    small=size <= fitting.MOST_POOLED_WORK,
                )
                results.update(zip(ready, done, strict=True))
        return results


def fit_model(study: Study, search: KernelSearch, seed: int) -> TraitModel:
    """Fit all of a study. ``seed`` draws the shuffles, and the part of a large study."""
    searcher = Searcher(study, search, seed)
    (outcome,) = searcher.run([searcher.whole])
    weights = outcome.selection.weights
    return TraitModel(
        study.table,
        study.sequences,
        study.covariates,
        searcher.whole,
        outcome.selection,
        [Member(each, weights[each], outcome.fits[each].posteriors) for each in weights],
        searcher.clades,
        outcome.calibration(weights),
    )


def _best(
    search: KernelSearch, objectives: dict[Candidate, float]
) -> dict[Candidate, float]:
    return {max(search.candidates, key=objectives.__getitem__): 1.0}
