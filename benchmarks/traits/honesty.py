"""Do the scores say what is so? Meaningless labels, shallow runs, and the intervals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, ndtr

from benchmarks.harness import THREADS, print_table
from benchmarks.traits import tasks
from benchmarks.traits.accuracy import our_predictions, subset
from q2_otukernel.core.gp.accuracy import evaluate
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE, KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.prediction import predict
from q2_otukernel.core.gp.search import fit_model
from q2_otukernel.core.gp.trait import INTERVAL, Trait
from q2_otukernel.core.gp.validation import assign_folds, fold_count
from q2_otukernel.core.threads import use_threads

REPLICATES, SIMULATIONS = 40, 500
Rng = np.random.Generator


def _with_values(study: Study, values: np.ndarray) -> Study:
    kind = float if values.dtype.kind == "f" else object
    return replace(study, values=pd.Series(values, study.values.index, kind, "trait"))


def _thinned(study: Study, rates: np.ndarray, rng: Rng) -> Study:
    counts = study.table.matrix
    reads = rng.binomial(counts.data.astype(int), rates.repeat(np.diff(counts.indptr)))
    matrix = sparse.csr_matrix(
        (1.0 * reads, counts.indices, counts.indptr), counts.shape, copy=True
    )
    matrix.eliminate_zeros()
    return replace(study, table=replace(study.table, matrix=matrix))


def _few_mice(study: Study, rng: Rng) -> Study:
    mice = rng.permutation(study.subjects.max() + 1)[:8]
    part = subset(study, np.flatnonzero(np.isin(study.subjects, mice)))
    labels = np.where(np.isin(part.subjects, mice[:4]), "a", "b")
    return _with_values(replace(part, subjects=pd.factorize(part.subjects)[0]), labels)


def _unequal_depths(shallow: int, study: Study, rng: Rng) -> Study:
    part = subset(study, np.sort(rng.permutation(len(study.values))[:60]))
    thinned = rng.permutation(60) < shallow
    part = _thinned(replace(part, subjects=np.arange(60)), np.where(thinned, 0.1, 1), rng)
    return _with_values(part, np.where(thinned, "a", "b"))


def _covariate_alone(study: Study, rng: Rng) -> Study:
    """The covariate is the real pH, which the community does predict."""
    part = subset(study, np.sort(rng.permutation(len(study.values))[:100]))
    ph = part.values.to_numpy()
    labels = np.where(ph + rng.normal(0, ph.std(), 100) > ph.mean(), "a", "b")
    return _with_values(
        replace(part, subjects=np.arange(100), covariates=part.values.to_frame()), labels
    )


def _diversity(study: Study, rng: Rng) -> Study:
    shares = study.table.matrix.toarray() / study.table.sample_totals[:, None]
    shannon = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)
    order = rng.permutation(len(study.sequences))
    sequences = replace(study.sequences.take(order), ids=study.sequences.ids)
    values = shannon + rng.normal(0, shannon.std() / 2, len(shannon))
    return _with_values(replace(study, sequences=sequences), values)


def nulls() -> None:
    mice, ph = tasks.Task("parkinsons", "donor", "mouse_id").load(), tasks.PH.load()
    fatigue = tasks.TWO_CLASSES["fatigue"].load()
    designs: dict[str, Callable[[Rng], Study]] = {
        "parkinsons, 4 mice against 4": partial(_few_mice, mice),
        "fatigue, 30 of 60 samples at a tenth of the depth": partial(
            _unequal_depths, 30, fatigue
        ),
        "ravel, 30 of 60 at a tenth": partial(_unequal_depths, 30, ph),
        "ravel, 10 of 60 at a tenth": partial(_unequal_depths, 10, ph),
        "ravel, labels from the covariate pH": partial(_covariate_alone, ph),
    }

    def scored(study: Study) -> pd.Series:
        count = fold_count(study.values, study.subjects, 10)
        found = our_predictions(study, assign_folds(study.values, study.subjects, count, 0))
        scores = evaluate(found, Trait.learn(study.values), study.subjects, INTERVAL, True)
        return scores.loc["auc_gain" if "auc_gain" in scores.index else "auc"]

    def rows() -> Iterator[list[object]]:
        for name, draw in designs.items():
            found = pd.DataFrame(
                scored(draw(np.random.default_rng(i))) for i in range(REPLICATES)
            )
            truth = 0.5 if found.index[0] == "auc" else 0.0
            mean = f"{found['value'].mean():.3f} ± {found['value'].sem():.3f}"
            held = ((found["lower"] <= truth) & (truth <= found["upper"])).sum()
            yield [name, found.index[0], mean, held, (found["lower"] > truth).sum()]

    header = [
        "Design",
        "Measure",
        "Mean ± SE",
        "Intervals that hold the truth",
        "False claims",
    ]
    with use_threads(THREADS):
        print_table(f"Meaningless labels, {REPLICATES} times", header, rows())
        part = subset(ph, np.arange(0, len(ph.values), 3))
        models = (
            fit_model(_diversity(part, np.random.default_rng(i)), KernelSearch.auto(), 0)
            for i in range(REPLICATES)
        )
        claims = sum(each.selection.log_bayes_factor > CLEAR_EVIDENCE for each in models)
    row = ["ravel, Shannon diversity plus noise", f"{claims} of {REPLICATES}"]
    print_table("Shuffled sequences", ["Trait", "Said to follow phylogeny"], [row])


def shallow() -> None:
    def rows() -> Iterator[list[object]]:
        for name in ("mouse-age, age", "soils, pH", "ravel, pH"):
            study, rng = tasks.NUMBERS[name].load(), np.random.default_rng(0)
            deep = study.table.sample_totals >= 500
            model = fit_model(
                subset(study, np.flatnonzero(study.subjects % 2)), KernelSearch.auto(), 0
            )
            new = subset(study, np.flatnonzero(deep & (study.subjects % 2 == 0)))
            runs = [
                _thinned(new, np.full(len(new.values), rate), rng) for rate in (1, 0.3, 0.1)
            ]
            whole, *others = (
                predict(model, run.table, run.sequences, run.covariates, INTERVAL)[
                    "prediction"
                ].mean()
                for run in runs
            )
            yield [name, *(f"{(x - whole) / study.values.std():+.3f}" for x in others)]

    with use_threads(THREADS):
        print_table("A shallower run", ["Task", "30% of the reads", "10%"], rows())


def _cohort(subjects: int, repeats: int, classes: bool, rng: Rng) -> pd.DataFrame:
    """Half of the errors' variance is a subject's, and its class or value never changes."""
    own = np.arange(subjects).repeat(repeats)
    errors = (rng.normal(size=subjects)[own] + rng.normal(size=len(own))) / np.sqrt(2)
    if classes:
        ill = own % 2 == 1
        chances = expit(1.2 * (errors + 1.2 * (ill - 0.5)))
        called, observed = (
            np.where(x, "ill", "healthy").astype(object) for x in (chances > 0.5, ill)
        )
        return pd.DataFrame(
            {
                "prediction": called,
                "healthy": 1 - chances,
                "ill": chances,
                "observed": observed,
            }
        )
    means = rng.normal(size=subjects)[own]
    ends = {"lower": means - 1.645, "upper": means + 1.645}
    return pd.DataFrame({"prediction": means, **ends, "observed": means + errors})


def coverage() -> None:
    rng, sizes = np.random.default_rng(0), [(12, 4), (30, 1), (30, 4), (100, 1)]
    chances = expit(1.2 * (rng.normal(size=10**6) + 0.6))
    truths = {
        "auc": ndtr(1.2 / np.sqrt(2)),
        **dict.fromkeys(("accuracy", "sensitivity", "precision"), ndtr(0.6)),
        "brier": np.mean((1 - chances) ** 2),
        **{"r2": 0.5, "rmse": 1.0, "calibration_slope": 1.0, "coverage": 0.9},
    }
    held: dict[str, list[str]] = {}
    for subjects, repeats in sizes:
        own = np.arange(subjects).repeat(repeats)
        for trait in (Trait("trait", ["healthy", "ill"]), Trait("trait", [])):
            found = pd.concat(
                evaluate(
                    _cohort(subjects, repeats, bool(trait.classes), rng),
                    trait,
                    own,
                    INTERVAL,
                    False,
                )
                for _ in range(SIMULATIONS)
            ).join(pd.Series(truths, name="truth"), how="inner")
            inside = found["truth"].between(found["lower"], found["upper"])
            for measure, share in inside.groupby(level=0).mean().items():
                name = f"{measure}, {'classes' if trait.classes else 'number'}"
                held.setdefault(name, []).append(f"{share:.0%}")
    header = [
        "Measure",
        *(f"{subjects} subjects x {repeats}" for subjects, repeats in sizes),
    ]
    print_table(
        "Coverage of the 95% intervals", header, ([name, *x] for name, x in held.items())
    )
