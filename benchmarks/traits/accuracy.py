"""Held-out accuracy on real studies: beside scikit-learn, and on trimmed reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import RidgeCV

from benchmarks.harness import THREADS, print_table
from benchmarks.traits.tasks import PH, TASKS
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.accuracy import auc, class_probabilities, coverage, r_squared
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.search import fit_model
from q2_otukernel.core.gp.trait import INTERVAL, Trait
from q2_otukernel.core.gp.validation import assign_folds, cross_validate
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads
from q2_otukernel.traits.actions import predict_traits

FOLDS, REPEATS = 10, 5

# From training abundances and values, and new abundances, to a column for each class.
Peer = Callable[[np.ndarray, pd.Series, np.ndarray], np.ndarray]


def forest(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    settings = {"random_state": 0, "n_jobs": THREADS}
    if values.dtype.kind == "f":
        return RandomForestRegressor(**settings).fit(x, values).predict(new)[:, None]
    return RandomForestClassifier(**settings).fit(x, values).predict_proba(new)


def ridge(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    targets = values.to_frame() if values.dtype.kind == "f" else pd.get_dummies(values)
    model = RidgeCV(np.logspace(0, 6, 13)).fit(np.log1p(1e4 * x), targets.astype(float))
    return model.predict(np.log1p(1e4 * new)).reshape(len(new), -1)


def peer_predictions(peer: Peer, study: Study, folds: np.ndarray) -> pd.DataFrame:
    x = study.table.matrix.toarray() / study.table.sample_totals[:, None]
    columns = Trait.learn(study.values).classes or ["prediction"]
    out = np.empty((len(x), len(columns)))
    for fold in range(FOLDS):
        held = folds == fold
        out[held] = peer(x[~held], study.values[~held], x[held])
    return pd.DataFrame(out, study.values.index, columns).assign(observed=study.values)


def our_predictions(search: KernelSearch, study: Study, folds: np.ndarray) -> pd.DataFrame:
    results = cross_validate(study, search, folds, range(FOLDS), INTERVAL, 0)
    return pd.concat([result.predictions for result in results])


def score(predictions: pd.DataFrame) -> float:
    observed = predictions["observed"]
    if (trait := Trait.learn(observed)).classes:
        return auc(observed, class_probabilities(predictions, trait))
    return r_squared(observed, predictions["prediction"])


def tasks() -> None:
    intervals: dict[str, pd.DataFrame] = {}

    def rows() -> Iterator[list[object]]:
        means = []
        for name, task in TASKS.items():
            study = task.load()
            repeats = [
                assign_folds(study.values, study.subjects, FOLDS, seed)
                for seed in range(REPEATS)
            ]
            models = [
                [
                    our_predictions(KernelSearch.auto(average), study, folds)
                    for folds in repeats
                ]
                for average in (True, False)
            ] + [
                [peer_predictions(peer, study, folds) for folds in repeats]
                for peer in (forest, ridge)
            ]
            means.append([np.mean(list(map(score, each))) for each in models])
            if numeric := study.values.dtype.kind == "f":
                intervals[name] = pd.concat(models[0])
            sizes = len(study.values), "R²" if numeric else "AUC"
            yield [name, *sizes, *(f"{mean:.3f}" for mean in means[-1])]
        yield ["Mean", "", "", *(f"{mean:.3f}" for mean in np.mean(means, axis=0))]

    header = [
        "Task",
        "Samples",
        "Score",
        "Default",
        "Picking one kernel",
        "Random forest",
        "Ridge",
    ]
    with use_threads(THREADS):
        print_table("Eight tasks", header, rows())
    intervals["Pooled"] = pd.concat(intervals.values())
    print_table(
        "Coverage of the intervals",
        ["Task", "Held-out values inside the 90% interval"],
        ([name, f"{coverage(frame):.1%}"] for name, frame in intervals.items()),
    )


def trimming() -> None:
    study = PH.load()
    folds = assign_folds(study.values, study.subjects, FOLDS, 12345)
    # The study's sequences are reverse-complemented: turning them gives the reads.
    reads = study.sequences.reverse_complemented().texts()
    lengths = {"As in training": None, "200": 200, "150": 150, "100": 100}
    predictions: dict[str, list[pd.Series]] = {name: [] for name in lengths}
    for fold in range(FOLDS):
        with use_threads(THREADS):
            model = fit_model(
                _subset(study, np.flatnonzero(folds != fold)), KernelSearch.auto(), 0
            )
        held_out = study.table.take_samples(np.flatnonzero(folds == fold))
        for name, length in lengths.items():
            run = _dereplicated(held_out, [text[:length] for text in reads])
            predictions[name].append(predict_traits(model, *run)["prediction"])
    scores = {
        name: r_squared(study.values, pd.concat(each)) for name, each in predictions.items()
    }
    print_table(
        "Trimmed reads",
        [
            "Length of the held-out reads",
            "Distinct sequences",
            "R²",
            "Share of R² that remains",
        ],
        (
            [
                name,
                len({text[: lengths[name]] for text in reads}),
                f"{value:.3f}",
                f"{value / scores['As in training']:.0%}",
            ]
            for name, value in scores.items()
        ),
    )


def _subset(study: Study, rows: np.ndarray) -> Study:
    """Keep some samples, and only the features that they have."""
    table = study.table.take_samples(rows)
    present = np.flatnonzero(table.feature_totals)
    return replace(
        study,
        table=table.take_features(present),
        sequences=study.sequences.take(present),
        values=study.values.iloc[rows],
        subjects=study.subjects[rows],
        covariates=study.covariates.iloc[rows],
    )


def _dereplicated(table: Counts, texts: list[bytes]) -> tuple[Counts, Sequences]:
    """Merge the features that trimming made equal, and give all new ids."""
    columns, distinct = pd.factorize(np.array(texts, object))
    sequences = Sequences.of([f"new{i:04}" for i in range(len(distinct))], list(distinct))
    merged = table.matrix @ sparse.eye(len(distinct), format="csr")[columns]
    return Counts(table.sample_ids, sequences.ids, merged), sequences
