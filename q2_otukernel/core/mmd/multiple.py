"""Several tests at once: each pair of groups, and a scan over kernels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from q2_otukernel.core.design.products import submatrix
from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.kernel_test import KernelTest, kernel_test
from q2_otukernel.core.mmd.statistic import TIE
from q2_otukernel.core.threads import progress


def pairwise_tests(
    kernel: np.ndarray,
    groups: np.ndarray,
    subjects: np.ndarray | None,
    covariates: np.ndarray,
    permutations: int,
    seed: int,
) -> Iterator[tuple[tuple[int, int], Design, KernelTest]]:
    """Test each pair of groups on its own samples, under the scheme that fits them."""
    pairs = list(combinations(range(groups.max() + 1), 2))
    for pair in progress(pairs, "Pairs of groups", len(pairs)):
        rows = np.flatnonzero((groups == pair[0]) | (groups == pair[1]))
        design = Design.of(
            groups[rows], None if subjects is None else subjects[rows], covariates[rows]
        )
        own = centre(submatrix(kernel, rows))
        yield pair, design, kernel_test(own, design, permutations, seed, label=None)


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """Return q-values, which bound the false discovery rate."""
    falling = np.argsort(p_values)[::-1]
    scaled = p_values[falling] * len(p_values) / np.arange(len(p_values), 0, -1)
    q_values = np.empty(len(p_values))
    q_values[falling] = np.minimum.accumulate(scaled)
    return q_values


@dataclass(frozen=True, eq=False)
class Scan:
    """Each kernel's test and adjusted p-value, and the kernel with most evidence."""

    tests: list[KernelTest]
    adjusted: np.ndarray
    best: int
    best_kernel: np.ndarray


def scan(
    kernels: Iterable[np.ndarray], design: Design, permutations: int, seed: int
) -> Scan:
    """Test each centred kernel under the same permutations, holding only the best."""
    tests: list[KernelTest] = []
    least = (np.inf, 0.0)
    for kernel in kernels:
        test = kernel_test(kernel, design, permutations, seed)
        # Strong effects tie at the least p-value: take the farthest from its null.
        distance = (test.share - test.shares.mean()) / (test.shares.std() + TIE)
        if (test.p_value, -distance) < least:
            least, best, best_kernel = (test.p_value, -distance), len(tests), kernel
        tests.append(test)
    return Scan(tests, smallest_p_adjusted(tests), best, best_kernel)


def smallest_p_adjusted(tests: Sequence[KernelTest]) -> np.ndarray:
    """Adjust the p-values of tests that share their permutations (Westfall and Young).

    Each is ranked among the smallest p-values that the permutations reach over all
    tests. The least of the results is the p-value of the scan as a whole.
    """
    smallest = np.min([test.p_values(test.shares) for test in tests], axis=0)
    return np.array([np.mean(smallest <= test.p_value) for test in tests])
