"""False positives and power under each design, on simulated communities."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import print_table
from benchmarks.mmd.pilot import distances, pilot
from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.kernel_test import mmd_test
from q2_otukernel.core.mmd.multiple import scan
from q2_otukernel.core.threads import use_threads

REPLICATES, PERMUTATIONS, LEVEL = 1_000, 199, 0.05
# The shares of a sample that come from its subject, its covariates and its label.
SUBJECT, COVARIATE, EFFECT = 0.4, 0.3, 0.1


@dataclass(frozen=True, eq=False)
class Layout:
    """Each sample's value, subject and covariates, all of which lie in [0, 1]."""

    values: np.ndarray
    subjects: np.ndarray | None = None
    covariates: np.ndarray | None = None


def layouts(rng: np.random.Generator) -> Iterator[tuple[str, Layout]]:
    unequal = np.repeat([0, 1], [10, 30])
    yield "Independent: 10 against 30", Layout(unequal)
    yield "Independent: a number", Layout(rng.random(40))
    yield "Within: 20 pairs", Layout(np.arange(40) % 2, np.arange(40) // 2)
    subjects = np.repeat(np.arange(10), rng.integers(2, 7, 10))
    first = np.r_[True, np.diff(subjects) > 0]
    lopsided = np.where(first, 1 - subjects % 2, subjects % 2)
    yield "Within: 10 subjects of 2 to 6, lopsided labels", Layout(lopsided, subjects)
    for name, sizes in {
        "3 samples each": [3] * 18,
        "1 to 6 samples at random": rng.integers(1, 7, 18),
        "the 6 sampled once, the 12 four times": [1] * 6 + [4] * 12,
        "the 6 sampled six times, the 12 once": [6] * 6 + [1] * 12,
    }.items():
        subjects = np.repeat(np.arange(18), sizes)
        yield f"Whole: 6 against 12 subjects, {name}", Layout(1 * (subjects < 6), subjects)
    twins = np.arange(48) // 2
    values = np.where(twins < 6, np.arange(48) % 2, twins % 2)
    yield "Mixed: 24 pairs of twins, 6 discordant", Layout(values, twins)
    families = np.repeat(np.arange(21), [2] * 4 + [1] * 7 + [4] * 10)
    labels = np.where(families < 4, np.arange(len(families)) % 2, families < 11)
    yield (
        "Mixed: 4 discordant pairs, 7 lone cases, 10 fours of controls",
        Layout(labels, families),
    )
    ages = (unequal[:, None] + 2 * rng.random((40, 1))) / 3
    yield "Covariate: a number that follows the group", Layout(unequal, None, ages)
    batches = np.eye(4)[rng.integers(3, size=40) + unequal][:, 1:]
    yield "Covariate: 4 batches that follow the group", Layout(unequal, None, batches)
    ages = (values[:, None] + 2 * rng.random((48, 1))) / 3
    yield "Covariate and twins", Layout(values, twins, ages)
    subjects = np.repeat(np.arange(18), rng.integers(1, 7, 18))
    values = 1 * (subjects < 6)
    ages = (values[:, None] + 2 * rng.random((len(values), 1))) / 3
    yield "Covariate and whole subjects of 1 to 6", Layout(values, subjects, ages)
    subjects = np.repeat(np.arange(18), [1] * 6 + [4] * 12)
    name = "Covariate and whole subjects, the 6 sampled once, the 12 four times"
    yield name, Layout(1 * (subjects < 6), subjects, rng.random((18, 1))[subjects])


def compositions(layout: Layout, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return relative abundances under the null, and the same with the label's effect."""

    def draw(count: int) -> np.ndarray:
        return rng.dirichlet(pilot().community.concentrations, count)

    null = draw(len(layout.values))
    if layout.subjects is not None:
        null += SUBJECT * (draw(layout.subjects.max() + 1)[layout.subjects] - null)
    if layout.covariates is not None:
        ends = np.column_stack([1 - layout.covariates.sum(axis=1), layout.covariates])
        null += COVARIATE * (ends @ draw(ends.shape[1]) - null)
    ends = np.column_stack([1 - layout.values, layout.values])
    return null, null + EFFECT * (ends @ draw(2) - null)


def _designs() -> Iterator[list[object]]:
    outcomes: dict[str, list[list[float]]] = {}
    for seed in range(REPLICATES):
        rng = np.random.default_rng(seed)
        for name, layout in layouts(rng):
            null, differing = (distances(each, 30) for each in compositions(layout, rng))
            plain = {"values": layout.values, "permutations": PERMUTATIONS, "seed": seed}
            full = {**plain, "subjects": layout.subjects, "covariates": layout.covariates}
            tests = (
                mmd_test(null, **full),
                mmd_test(null, **full, sample_kernel="rbf"),
                mmd_test(null, **plain),
                mmd_test(differing, **full),
            )
            outcomes.setdefault(name, []).append([test.p_value for test in tests])
    for name, p_values in outcomes.items():
        yield [name, *_rates(p_values)]


def _scans() -> Iterator[list[object]]:
    layout, p_values = Layout(np.repeat([0, 1], 20)), []
    design = Design.of(layout.values)
    for seed in range(REPLICATES):
        null, _ = compositions(layout, np.random.default_rng(seed))
        kernels = (centred_kernel("linear", distances(null, k)) for k in (2, 4, 6, 10, 30))
        found = scan(kernels, design, PERMUTATIONS, seed)
        p_values.append([found.adjusted.min(), found.tests[found.best].p_value])
    yield ["2, 4, 6, 10, 30", *_rates(p_values)]


def _rates(p_values: list[list[float]]) -> list[str]:
    return [f"{rate:.1%}" for rate in (np.array(p_values) <= LEVEL).mean(axis=0)]


def run() -> None:
    with use_threads(1):
        header = ["Design", "linear", "rbf", "Design ignored", "Power"]
        print_table("False positives by design", header, _designs())
        header = ["k", "The scan's p-value", "The least p-value, unadjusted"]
        print_table("False positives of a scan", header, _scans())
