"""The power that a small pilot predicts, beside that in the rest of its study."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from qiime2 import Metadata
from scipy import sparse

from benchmarks.harness import DATA, load, print_table, study
from q2_otukernel.common.depth import deep_samples
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.comparison.actions import compare_communities
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.kernels.clades import CladeTree
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.multiple import joint_p_value
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.partition import Linkage
from q2_otukernel.core.simulation.planned_test import (
    PlannedTest,
    communities_test,
    string_kernel_test,
)
from q2_otukernel.core.simulation.power import largest_group, simulated_p_values
from q2_otukernel.core.simulation.swaps import draw_swaps
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.core.threads import use_threads

# The model was chosen on the first list, before the second was run.
CHOSEN_ON = "mouse-age", "soils", "fatigue", "twins"
CONFIRMED_ON = "tumour", "moving-pictures", "ravel", "colitis"
PILOTS, MOST_A_GROUP = (10, 20, 40), 80
WHOLE_PILOTS, WHOLE_SIZES = ("mouse-age", "fatigue"), [10, 20, 40]
REPLICATES, PERMUTATIONS, LEVEL = 80, 99, 0.05
# Epsilon is set where the larger study is predicted about this power, as a planner would.
AIM = 0.7

TestOf = Callable[[Counts, Sequences], PlannedTest]


def _default_test(table: Counts, sequences: Sequences) -> PlannedTest:
    clades = CladeTree.of(table.matrix, sequences)
    return communities_test(clades, clades.place(sequences))


def _papers_test(_: Counts, sequences: Sequences) -> PlannedTest:
    kernel = Kernel("spectrum", 30)
    return string_kernel_test(kernel, sequences, Transform("relative"), "linear")


def _tree(name: str, table: Counts, sequences: Sequences) -> Tree:
    if (DATA / name / "tree.nwk").exists():
        return load("Phylogeny[Rooted]", f"{name}/tree.nwk").view(Tree)
    clades = CladeTree.of(table.matrix, sequences)
    return Tree.of_clades(clades, clades.place(sequences), table.feature_ids)


def _predicted(
    pilot: Counts,
    clusters: np.ndarray,
    sizes: list[int],
    test: PlannedTest,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> np.ndarray:
    p_values = simulated_p_values(
        pilot.matrix,
        [clusters],
        sizes,
        test,
        replicates=replicates,
        permutations=PERMUTATIONS,
        seed=seed,
    )
    return np.mean(p_values[:, 0] <= LEVEL, axis=0)


def _epsilon(pilot: Counts, linkage: Linkage, size: int, test: PlannedTest) -> float:
    """Search the heights at which features join. The real power has no part in this."""
    heights = np.unique(linkage.heights[linkage.heights > 0]) / linkage.heights.max()
    tried = 1.000001 * heights[np.geomspace(1, len(heights), 31).astype(int) - 1]

    def power(epsilon: float) -> float:
        return _predicted(pilot, linkage.partition(epsilon), [size], test, 10, seed=1)[0]

    return tried[min(bisect(tried, AIM, key=power), len(tried) - 1)]


def _real(
    rest: Counts, columns: np.ndarray, clusters: np.ndarray, size: int, test: PlannedTest
) -> float:
    """Swap the pilot's features, which are at ``columns``, in one of two real groups."""
    design, rng = Design.of(Question(np.repeat([0, 1], size))), np.random.default_rng(size)
    p_values = []
    for seed in range(REPLICATES):
        first, second = rng.choice(len(rest.sample_ids), (2, size), replace=False)
        sources = np.arange(len(rest.feature_ids))
        sources[columns] = columns[draw_swaps(clusters, rng)]
        counts = sparse.vstack([rest.matrix[first], rest.matrix[second][:, sources]], "csr")
        kernels = test.kernels(counts.sorted_indices())
        p_values.append(joint_p_value(kernels, design, PERMUTATIONS, seed, test.whiten))
    return float(np.mean(np.array(p_values) <= LEVEL))


def _usable(name: str) -> tuple[Counts, Sequences]:
    inputs = study(name)
    table = inputs["table"].view(Counts)
    table = table.take_samples(np.flatnonzero(deep_samples(table, None)[0]))
    return table, sequences_of(table, inputs["sequences"].view(Sequences))


def _cases(name: str, test_of: TestOf) -> Iterator[tuple[int, float, int, float, float]]:
    """Yield the pilot's samples, epsilon, a group's samples, and the two powers."""
    table, sequences = _usable(name)
    real_test, samples = test_of(table, sequences), len(table.sample_ids)
    for count in (count for count in PILOTS if count < samples):
        order = np.random.default_rng([7, count]).permutation(samples)
        pilot, rest = (table.take_samples(np.sort(i)) for i in np.split(order, [count]))
        columns = np.flatnonzero(pilot.feature_totals)
        pilot, own = pilot.take_features(columns), sequences.take(columns)
        test = test_of(pilot, own)
        linkage = Linkage.of(_tree(name, pilot, own).tips(pilot.feature_ids))
        most = min(largest_group(count), (samples - count) // 2, MOST_A_GROUP)
        sizes, epsilon = [(most + 1) // 2, most], _epsilon(pilot, linkage, most, test)
        clusters = linkage.partition(epsilon)
        for size, power in zip(
            sizes, _predicted(pilot, clusters, sizes, test), strict=True
        ):
            real = _real(rest, columns, clusters, size, real_test)
            yield count, epsilon, size, 100 * power, 100 * real


def _rows(names: Sequence[str], test_of: TestOf) -> Iterator[list[object]]:
    errors = []
    for name in names:
        for count, epsilon, size, predicted, real in _cases(name, test_of):
            errors.append(error := predicted - real)
            powers = f"{predicted:.0f}", f"{real:.0f}", f"{error:+.0f}"
            yield [name, count, f"{epsilon:.2g}", size, *powers]
    for label, value in {
        "Mean": f"{np.mean(errors):+.0f}",
        "Mean, without the sign": f"{np.mean(np.abs(errors)):.0f}",
        "Worst": f"{min(errors):+.0f}, {max(errors):+.0f}",
    }.items():
        yield [f"**{label}**", *[""] * 5, value]


def run() -> None:
    header = ["Study", "Pilot", "Epsilon", "Samples a group", "Predicted", "Real", "Error"]
    with use_threads(1):
        for title, names, test_of in (
            ("Studies that the model was chosen on", CHOSEN_ON, _default_test),
            ("Studies that the model was confirmed on", CONFIRMED_ON, _default_test),
            ("The paper's kernel in mmd-test", ("mouse-age", "tumour"), _papers_test),
        ):
            print_table(title, header, _rows(names, test_of))


def _compared(
    table: Counts, sequences: Sequences, clusters: np.ndarray, size: int
) -> float:
    """Return the power of the action itself, which builds each study's own tree."""
    rng, p_values = np.random.default_rng(size), []
    ids = np.array([f"s{i:03}" for i in range(2 * size)], object)
    groups = pd.DataFrame({"group": np.repeat(["a", "b"], size)}, pd.Index(ids, name="id"))
    for seed in range(REPLICATES):
        first, second = rng.choice(len(table.sample_ids), (2, size), replace=False)
        parts = table.matrix[first], table.matrix[second][:, draw_swaps(clusters, rng)]
        drawn = Counts(ids, table.feature_ids, sparse.vstack(parts, "csr").sorted_indices())
        found = compare_communities(
            drawn,
            sequences,
            Metadata(groups),
            "group",
            permutations=PERMUTATIONS,
            seed=seed,
        )
        p_values.append(found.table["p-value"].iloc[0])
    return float(np.mean(np.array(p_values) <= LEVEL))


def _whole_rows() -> Iterator[list[object]]:
    for name in WHOLE_PILOTS:
        table, sequences = _usable(name)
        table = table.without_absent_features()
        sequences = sequences_of(table, sequences)
        test = _default_test(table, sequences)
        linkage = Linkage.of(_tree(name, table, sequences).tips(table.feature_ids))
        epsilon = _epsilon(table, linkage, WHOLE_SIZES[1], test)
        clusters = linkage.partition(epsilon)
        predicted = _predicted(table, clusters, WHOLE_SIZES, test)
        for size, power in zip(WHOLE_SIZES, predicted, strict=True):
            powers = 100 * power, 100 * _compared(table, sequences, clusters, size)
            yield [name, f"{epsilon:.2g}", size, *(f"{each:.0f}" for each in powers)]


def of_whole_studies() -> None:
    header = ["Study", "Epsilon", "Samples a group", "Predicted", "Real"]
    with use_threads(1):
        print_table("A whole study as the pilot", header, _whole_rows())
