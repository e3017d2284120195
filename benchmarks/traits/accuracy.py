"""Held-out accuracy on real studies: beside scikit-learn, and on trimmed reads."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.harness import THREADS, print_table
from benchmarks.traits import tasks
from benchmarks.traits.peers import CLASSIFIERS, REGRESSIONS, Peer, peer_predictions
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.accuracy import coverage
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.search import fit_model
from q2_otukernel.core.gp.trait import INTERVAL, Trait
from q2_otukernel.core.gp.validation import assign_folds, cross_validate
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads
from q2_otukernel.traits.actions import predict_traits

FOLDS, CLASS_FOLDS, REPEATS = 10, 5, 2


def our_predictions(study: Study, folds: np.ndarray) -> pd.DataFrame:
    chosen = range(folds.max() + 1)
    results = cross_validate(study, KernelSearch.auto(), folds, chosen, INTERVAL, 0).folds
    return pd.concat([result.predictions for result in results]).loc[study.values.index]


def auc(predictions: pd.DataFrame) -> float:
    observed = predictions["observed"]
    names = Trait.learn(observed).modelled
    return float(np.mean([roc_auc_score(observed == x, predictions[x]) for x in names]))


def brier(predictions: pd.DataFrame) -> float:
    truth = pd.get_dummies(predictions["observed"], dtype=float)
    return float(np.square(predictions[truth.columns] - truth).sum(axis=1).mean() / 2)


def _repeats(study: Study, count: int, peers: dict[str, Peer]) -> list[list[pd.DataFrame]]:
    """Return our predictions and then each peer's, for each repeat of the same folds."""
    repeats = [
        assign_folds(study.values, study.subjects, count, seed) for seed in range(REPEATS)
    ]
    with use_threads(THREADS):
        return [[our_predictions(study, folds) for folds in repeats]] + [
            [peer_predictions(peer, study, folds) for folds in repeats]
            for peer in peers.values()
        ]


def _calibration_slope(predictions: pd.DataFrame) -> float:
    """Regress the labels on the probabilities, over all classes; 1 is ideal."""
    truth = pd.get_dummies(predictions["observed"], dtype=float)
    x = predictions[truth.columns] - predictions[truth.columns].mean()
    return float((x * truth).sum().sum() / (x * x).sum().sum())


def _print_classes(title: str, named: dict[str, tasks.Task]) -> None:
    def rows() -> Iterator[list[object]]:
        table = []
        for name, task in named.items():
            models = _repeats(study := task.load(), CLASS_FOLDS, CLASSIFIERS)
            measures = [(auc, each) for each in models] + [(brier, x) for x in models[:2]]
            table.append([np.mean(list(map(measure, each))) for measure, each in measures])
            slope = np.mean(list(map(_calibration_slope, models[0])))
            yield [
                name,
                len(study.values),
                *(f"{x:.3f}" for x in table[-1]),
                f"{slope:.2f}",
            ]
        yield ["Mean", "", *(f"{x:.3f}" for x in np.mean(table, axis=0)), ""]

    header = ["Task", "Samples", "Our AUC", *CLASSIFIERS, "Our Brier", "The forest's"]
    print_table(title, [*header, "Our slope"], rows())


def _print_numbers(title: str, named: dict[str, tasks.Task]) -> None:
    def rows() -> Iterator[list[object]]:
        for name, task in named.items():
            models = _repeats(study := task.load(), FOLDS, REGRESSIONS)
            scores = [
                np.mean([r2_score(x["observed"], x["prediction"]) for x in each])
                for each in models
            ]
            inside = f"{coverage(pd.concat(models[0])):.1%}"
            yield [name, len(study.values), *(f"{x:.3f}" for x in scores), inside]

    header = ["Task", "Samples", "Our R²", *REGRESSIONS, "Inside our 90% interval"]
    print_table(title, header, rows())


def classes() -> None:
    _print_classes("Two classes", tasks.TWO_CLASSES)
    _print_classes("More classes", tasks.MANY_CLASSES)


def numbers() -> None:
    _print_numbers("Numbers", tasks.NUMBERS)


def fresh() -> None:
    _print_classes("Two classes, fresh tasks", tasks.FRESH)
    _print_classes("More classes, fresh tasks", tasks.FRESH_MANY_CLASSES)
    _print_numbers("Numbers, fresh tasks", tasks.FRESH_NUMBERS)


def trimming() -> None:
    study = tasks.PH.load()
    folds = assign_folds(study.values, study.subjects, FOLDS, 12345)
    # The study's sequences are reverse-complemented: turning them gives the reads.
    reads = study.sequences.reverse_complemented().texts()
    lengths = {"As in training": None, "200": 200, "150": 150, "100": 100}
    predictions: dict[str, list[pd.Series]] = {name: [] for name in lengths}
    for fold in range(FOLDS):
        with use_threads(THREADS):
            model = fit_model(
                subset(study, np.flatnonzero(folds != fold)), KernelSearch.auto(), 0
            )
        held_out = study.table.take_samples(np.flatnonzero(folds == fold))
        for name, length in lengths.items():
            run = _dereplicated(held_out, [text[:length] for text in reads])
            predictions[name].append(predict_traits(model, *run)["prediction"])
    scores = {
        name: r2_score(study.values, pd.concat(each)[study.values.index])
        for name, each in predictions.items()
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


def subset(study: Study, rows: np.ndarray) -> Study:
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
