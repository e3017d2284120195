"""compare-features: recall and false discoveries, beside Wilcoxon and ANCOM-BC."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.stats import mannwhitneyu

from benchmarks.harness import (
    measure_command,
    print_table,
    scratch,
)
from benchmarks.mmd.designs import Null, designs
from benchmarks.mmd.planted import (
    CHOSEN_ON,
    CONFIRMED_ON,
    KINDS,
    Planted,
    drawn,
    planted,
    reads_of,
)
from benchmarks.mmd.timing import CURRENT_PYTHON
from q2_otukernel.core.mmd.balancing import balanced
from q2_otukernel.core.mmd.contrasts import background_of, contrasts_of, main_effects_of
from q2_otukernel.core.mmd.design import Question
from q2_otukernel.core.mmd.differential import Differential, differential
from q2_otukernel.core.mmd.multiple import benjamini_hochberg
from q2_otukernel.core.threads import use_threads

LEVEL = 0.05
PLANTINGS, SPLITS, DESIGN_RUNS = 12, 30, 60
SCATTERED = ["mouse-age", "fatigue", "udca", "colitis"]
METHODS = ["compare-features", "Wilcoxon", "ANCOM-BC"]


def ours(counts: np.ndarray, question: Question) -> Differential:
    contrasts = contrasts_of(question)
    matrix = sparse.csr_matrix(1.0 * counts)
    even = balanced(matrix, [*main_effects_of(question), *contrasts], 0)
    return differential(even, contrasts, background_of(question), 0)


def wilcoxon(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    shares = counts / counts.sum(axis=1, keepdims=True)
    test = mannwhitneyu(shares[groups == 0], shares[groups == 1], method="asymptotic")
    return benjamini_hochberg(test.pvalue)


def ancombc(studies: list[Planted]) -> list[np.ndarray]:
    given, found = scratch() / "planted.npz", scratch() / "ancombc.npz"
    np.savez(given, *(np.column_stack([each.groups, each.counts]) for each in studies))
    measure_command([CURRENT_PYTHON, Path(__file__).with_name("ancombc.py"), given, found])
    with np.load(found) as q_values:
        return [q_values[f"arr_{i}"] for i in range(len(studies))]


def _scores(each: Planted, of_ancombc: np.ndarray) -> list[float]:
    """Return each method's recall, then its false discoveries, then our coverage."""
    found, true = ours(each.counts, Question(each.groups)), each.effects != 0
    hits = (
        np.array([found.q_values, wilcoxon(each.counts, each.groups), of_ancombc]) <= LEVEL
    )
    false = hits[:, ~true].sum(axis=1) / np.maximum(hits.sum(axis=1), 1)
    covered = np.abs(found.effects - each.effects) <= found.margins
    return [*hits[:, true].mean(axis=1), *false, covered[true].mean()]


def _planted_rows() -> Iterator[list[object]]:
    for half, names in (("Chosen on", CHOSEN_ON), ("Confirmed on", CONFIRMED_ON)):
        studies = [
            planted(name, kind, seed)
            for name in names
            for kind in KINDS
            for seed in range(PLANTINGS)
        ]
        scores = np.array(list(map(_scores, studies, ancombc(studies))))
        scores = scores.reshape(len(names), len(KINDS), PLANTINGS // 3, 3, -1)
        for axis, titles in enumerate((names, KINDS, (), ("10", "20", "40"))):
            for position, title in enumerate(titles):
                means = scores.take(position, axis).mean(axis=(0, 1, 2))
                title += " a group" * title.isdigit()
                yield [half, title, *(f"{100 * mean:.1f}" for mean in means)]


def by_planting() -> None:
    header = ["Studies", "Runs", *(f"Recall: {name}" for name in METHODS)]
    header += [*(f"False: {name}" for name in METHODS), "Intervals that cover"]
    with use_threads(1):
        print_table("Planted effects", header, _planted_rows())


def _split_rows() -> Iterator[list[object]]:
    cases = [
        (20, 20, 1, 1),
        (10, 40, 1, 1),
        (3, 40, 1, 1),
        (20, 20, 3, 2),
        (10, 30, 10, 2),
        (30, 10, 10, 1),
    ]
    for first, second, fold, floor in cases:
        groups, found = np.repeat([0, 1], [first, second]), []
        for name in CHOSEN_ON + CONFIRMED_ON:
            for seed in range(SPLITS):
                rng = np.random.default_rng([seed, first, fold])
                counts = drawn(name, len(groups), rng)
                counts[:first] = rng.binomial(counts[:first], 1 / fold)
                counts[counts < floor] = 0
                kept = counts.any(axis=1)
                counts, labels = counts[kept][:, counts.any(axis=0)], groups[kept]
                q_values = ours(counts, Question(labels)).q_values, wilcoxon(counts, labels)
                found.append(np.min(q_values, axis=1) <= LEVEL)
        rates = (f"{rate:.1%}" for rate in np.mean(found, axis=0))
        yield [f"{first}:{second}", fold, "removed" if floor > 1 else "kept", *rates]


def by_split() -> None:
    header = ["Groups", "The second is deeper by", "Singletons", *METHODS[:2]]
    with use_threads(1):
        print_table("Any discovery in random splits", header, _split_rows())


def null_counts(
    null: Null, rng: np.random.Generator, study: str = "mouse-age"
) -> np.ndarray:
    """Sum real samples' centred logs with the design's weights, and sequence the result.

    The sums have the spread of real samples, and a draw's sign is random, so that unequal
    spread moves no feature's typical abundance.
    """
    reads = reads_of(study)
    logs = np.log(reads[:, (reads > 0).mean(axis=0) > 0.1] + 0.5)
    logs -= logs.mean(axis=1, keepdims=True)
    count = null.weights.shape[1]
    draws = (logs - logs.mean(axis=0))[rng.integers(len(logs), size=count)]
    weights = null.weights / np.sqrt(np.square(null.weights).sum(axis=1).mean())
    shares = np.exp(logs.mean(axis=0) + weights * rng.choice([-1, 1], count) @ draws)
    return rng.multinomial(5_000, shares / shares.sum(axis=1, keepdims=True))


def _design_rows() -> Iterator[list[object]]:
    for number, (name, null) in enumerate(designs().items()):
        rng = np.random.default_rng(number)
        runs = [ours(null_counts(null, rng), null.question) for _ in range(DESIGN_RUNS)]
        small = np.mean([each.p_values <= LEVEL for each in runs])
        found = sum(each.q_values.min() <= LEVEL for each in runs)
        yield [name, f"{small:.1%}", f"{found} of {DESIGN_RUNS}"]


def by_design() -> None:
    header = ["Design", "p-values of 0.05 or less", "Runs with any discovery"]
    with use_threads(1):
        print_table("False discoveries by design", header, _design_rows())


def _scatter_rows() -> Iterator[list[object]]:
    for sizes in ((3, 60), (5, 40), (10, 40), (20, 20)):
        groups = np.repeat([0, 1], sizes)
        null, row = Null(Question(groups), np.diag(2.0 - groups)), []
        for name in SCATTERED:
            rng = np.random.default_rng(sizes)
            runs = (null_counts(null, rng, name) for _ in range(DESIGN_RUNS))
            found = [
                (ours(each, null.question).q_values.min(), wilcoxon(each, groups).min())
                for each in runs
            ]
            row.append("{} / {}".format(*np.sum(np.array(found) <= LEVEL, axis=0)))
        yield ["{}:{}".format(*sizes), *row]


def by_scatter() -> None:
    title = f"Runs of {DESIGN_RUNS} with any discovery, ours / Wilcoxon's"
    with use_threads(1):
        print_table(title, ["Groups", *SCATTERED], _scatter_rows())
