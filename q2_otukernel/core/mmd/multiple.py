"""Several tests at once: of one question under many kernels, and of many questions."""

from collections.abc import Sequence

import numpy as np

from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.kernel_test import KernelTest, Ranked, kernel_test
from q2_otukernel.core.mmd.statistic import TIE


def combined(tests: Sequence[Ranked]) -> Ranked:
    """Join tests that share their permutations, by the mean of 1/p in each of those.

    It is nearly as powerful as the best test where only one sees the difference, and
    pays little for tests that agree.
    """
    if len(tests) == 1:
        return tests[0]
    observed = np.mean([1 / test.p_value for test in tests])
    reference = np.mean([1 / test.p_values(test.reference) for test in tests], axis=0)
    return Ranked(float(observed), reference)


def joint_p_value(
    kernels: Sequence[np.ndarray],
    design: Design,
    permutations: int,
    seed: int,
    whiten: Sequence[bool],
) -> float:
    """Return the one p-value of several kernels; ``whiten`` says which are whitened."""
    tests = [
        kernel_test(
            each, design, permutations, seed, whiten=whitened, label=None, with_effect=False
        )
        for each, whitened in zip(kernels, whiten, strict=True)
    ]
    return combined([test.average for test in tests]).p_value


def strongest(tests: Sequence[KernelTest]) -> int:
    """Return which test has most evidence.

    Strong effects tie at the least p-value, and then it is the farthest from its null.
    """

    def evidence(position: int) -> tuple[float, float]:
        test = tests[position].average
        distance = (test.observed - test.reference.mean()) / (test.reference.std() + TIE)
        return -test.p_value, round(distance, 6)

    return max(range(len(tests)), key=evidence)


def smallest_p_adjusted(tests: Sequence[Ranked]) -> np.ndarray:
    """Adjust the p-values of tests that share their permutations (Westfall and Young).

    Each is ranked among the smallest p-values that the permutations reach over all tests.
    """
    smallest = np.min([test.p_values(test.reference) for test in tests], axis=0)
    return np.array([np.mean(smallest <= test.p_value) for test in tests])


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """Return q-values, which bound the false discovery rate."""
    falling = np.argsort(p_values)[::-1]
    scaled = p_values[falling] * len(p_values) / np.arange(len(p_values), 0, -1)
    q_values = np.empty(len(p_values))
    q_values[falling] = np.minimum.accumulate(scaled)
    return q_values
