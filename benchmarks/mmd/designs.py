"""Study designs with no true effect.

A design makes each of its samples a weighted sum of independent draws: its own, its
subject's, its cage's and so on. The draws may be real samples, less their mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from q2_otukernel.core.mmd.design import Question, columns_of


@dataclass(frozen=True, eq=False)
class Null:
    """``weights`` are samples by draws."""

    question: Question
    weights: np.ndarray

    def described(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Return the metadata, and the parameters that ask the question of an action."""
        question = self.question
        levels = dict(zip(("subject", "cage"), question.nesting, strict=False))
        columns = {"asked": question.values, **levels}
        parameters: dict[str, Any] = {"column": "asked"}
        if "subject" in levels:
            parameters["subject_column"] = "subject"
        if "cage" in levels:
            parameters["nested_in"] = ["cage"]
        if question.interaction is not None:
            columns["visit"], parameters["interaction"] = question.interaction, "visit"
        if question.covariates is not None:
            columns["other"] = question.covariates[:, 0]
            parameters["covariates"] = ["other"]
        ids = pd.Index([f"s{i:03}" for i in range(len(self.weights))], name="id")
        frame = pd.DataFrame(columns, ids)
        labels = frame.select_dtypes(int).columns
        frame[labels] = "x" + frame[labels].astype(str).apply(lambda x: x.str.zfill(3))
        return frame, parameters


def shared(*levels: np.ndarray, size: float = 1.0) -> np.ndarray:
    """Give the samples that agree in a level one draw, for each level."""
    return size * np.hstack([columns_of(level) for level in levels])


def unequal_spreads() -> Iterator[tuple[str, Null]]:
    for sizes in ((10, 40), (3, 100), (6, 15, 40)):
        groups = np.repeat(np.arange(len(sizes)), sizes)
        scatter = np.linspace(2, 1, len(sizes))[groups]
        name = f"Groups of {', '.join(map(str, sizes))}; the smallest twice as scattered"
        yield name, Null(Question(groups), np.diag(scatter))
    few = 1 * (np.arange(15) < 3)
    scatter, batches = np.diag(1 + 3.0 * few), np.arange(15) % 2
    name = "Groups of 3, 12; the smaller four times as scattered"
    weights = np.hstack([scatter, shared(batches, size=2)])
    yield (
        f"{name}, in two batches",
        Null(Question(few, [], 1.0 * batches[:, None]), weights),
    )
    subjects, visits = np.divmod(np.arange(30), 2)
    weights = np.hstack([np.kron(scatter, np.eye(2)), shared(subjects)])
    yield (
        f"{name}: arm by visit",
        Null(Question(few[subjects], [subjects], None, visits), weights),
    )


def repeated_samples(rng: np.random.Generator) -> Iterator[tuple[str, Null]]:
    cells = np.repeat(np.arange(20), rng.integers(2, 4, 20))
    subjects, periods = np.divmod(cells, 2)
    weights = shared(np.arange(len(cells)), cells, subjects)
    yield (
        "A cross-over of 10, with 2 or 3 samples a period",
        Null(Question(periods, [subjects]), weights),
    )
    subjects, times = np.divmod(np.arange(96), 8)
    lags = np.subtract.outer(np.arange(8), np.arange(8))
    series = {
        "AR(1) 0.6": np.linalg.cholesky(0.6 ** np.abs(lags)),
        "a random walk": 1.0 * (lags >= 0),
    }
    for (kind, steps), (asked, values) in zip(
        [*series.items(), *series.items()],
        [
            ("a trend", 1.0 * times),
            ("a trend", 1.0 * times),
            ("8 visits", times),
            ("before and after", times // 4),
        ],
        strict=True,
    ):
        weights = np.hstack([np.kron(np.eye(12), steps), shared(subjects)])
        yield (
            f"12 subjects at 8 times, {kind}: {asked}",
            Null(Question(values, [subjects]), weights),
        )
    subjects = np.repeat(np.arange(18), [1] * 6 + [8] * 12)
    weights = np.hstack([np.eye(len(subjects)), shared(subjects, size=0.7)])
    yield (
        "6 subjects sampled once, 12 eight times",
        Null(Question(1 * (subjects < 6), [subjects]), weights),
    )
    families = np.arange(48) // 2
    labels = np.where(families < 6, np.arange(48) % 2, families % 2)
    yield (
        "24 pairs of twins, 6 discordant",
        Null(Question(labels, [families]), shared(np.arange(48), families)),
    )


def cages() -> Iterator[tuple[str, Null]]:
    mice, times = np.divmod(np.arange(128), 4)
    cages = mice // 4
    weights = shared(np.arange(128), mice, cages, 4 * cages + times)
    for name, question in {
        "cages treated": Question(cages % 2, [mice, cages]),
        "genotypes mixed in cages": Question(mice % 2, [mice, cages]),
        "the same, with cages as subjects": Question(mice % 2, [cages]),
        "time": Question(1.0 * times, [mice, cages]),
    }.items():
        yield f"8 cages x 4 mice x 4 times: {name}", Null(question, weights)


def other_terms(rng: np.random.Generator) -> Iterator[tuple[str, Null]]:
    subjects, visits = np.divmod(np.arange(64), 2)
    arms = 1 * (subjects < 10)
    weights = np.hstack([shared(np.arange(64), subjects), shared(arms, visits, size=2)])
    name = "Arms of 10 and 22, and two visits, both with effects"
    yield f"{name}: arm by visit", Null(Question(arms, [subjects], None, visits), weights)
    indicator = Question(arms * visits, [subjects], 1.0 * visits[:, None])
    yield f"{name}: one arm's second visit", Null(indicator, weights)
    groups = np.arange(40) // 20
    batches = (groups + (np.arange(40) % 5 == 0)) % 2
    weights = np.hstack([np.eye(40), shared(batches, size=2)])
    yield (
        "A batch that is 80% confounded with the group",
        Null(Question(groups, [], 1.0 * batches[:, None]), weights),
    )
    numbers, ages = rng.lognormal(size=40), rng.normal(size=(40, 1))
    ages += np.log(numbers)[:, None]
    yield (
        "A skewed number, with a covariate that follows it",
        Null(Question(numbers, [], ages), np.hstack([np.eye(40), ages])),
    )


def designs() -> dict[str, Null]:
    rng = np.random.default_rng(0)
    return dict([*unequal_spreads(), *repeated_samples(rng), *cages(), *other_terms(rng)])
