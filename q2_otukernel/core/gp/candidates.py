"""The sample kernels that a search weighs, and what the search concludes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from q2_otukernel.core.design.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.description import Kernel, paper_grid
from q2_otukernel.core.kernels.transforms import TRANSFORMS, Transform

SEARCHES = ("auto", "paper", "none")
# log(1 + reads per 10,000): logarithms that do not shift with a run's depth.
LOG_RELATIVE, LOG_RELATIVE_DEPTH = "log-relative", 10_000.0
TRAIT_TRANSFORMS = (*TRANSFORMS, LOG_RELATIVE)
IDENTITY = Kernel("identity")

# Each axis goes from one extreme to the other: how far apart relatives may be,
# how much rare features count, and whether effects add up.
_AUTO_KERNELS = IDENTITY, Kernel("spectrum", 30), Kernel("spectrum", 8)
_AUTO_TRANSFORMS = "relative", "hellinger", LOG_RELATIVE
_AUTO_SAMPLE_KERNELS = "linear", "rbf"

# A log Bayes factor of 3 is odds of 20 to 1: "strong" for Kass and Raftery (1995).
CLEAR_EVIDENCE = 3.0

# A lighter member would cost a whole fit at each prediction, and hardly move it.
_LEAST_WEIGHT, _STACKING_STEPS = 0.02, 500


@dataclass(frozen=True)
class Candidate:
    """A kernel between samples. By default, the paper's K = Z S Z'."""

    kernel: Kernel
    transform: str = "relative"
    sample_kernel: str = "linear"

    def __post_init__(self) -> None:
        known = self.transform in TRAIT_TRANSFORMS and self.sample_kernel in SAMPLE_KERNELS
        if not known:
            raise InputError(f"Choose a known transform and sample kernel, not {self}.")

    def __str__(self) -> str:
        return f"{self.kernel}, {self.transform}, {self.sample_kernel}"

    def transformer(self, features: int) -> Transform:
        """Return the transform, frozen on a training table of this many features."""
        if self.transform == LOG_RELATIVE:
            return Transform("log1p", features, depth=LOG_RELATIVE_DEPTH)
        return Transform(self.transform, features)

    @property
    def control(self) -> "Candidate":
        """The same with S = I, which knows nothing of the sequences."""
        return replace(self, kernel=IDENTITY)


@dataclass(frozen=True)
class KernelSearch:
    """The candidates that a model is made from, and the paper's ``linear`` model.

    A ``stacked`` model averages over candidates; otherwise the one with the best
    objective is picked. ``intercept`` gives a classifier a constant term.
    """

    name: str
    candidates: tuple[Candidate, ...]
    linear: Candidate = Candidate(IDENTITY)
    stacked: bool = False
    intercept: bool = False

    @classmethod
    def auto(cls, average: bool = True) -> "KernelSearch":
        grid = product(_AUTO_KERNELS, _AUTO_TRANSFORMS, _AUTO_SAMPLE_KERNELS)
        candidates = tuple(Candidate(*each) for each in grid)
        return cls("auto", candidates, stacked=average, intercept=True)

    @classmethod
    def paper(cls) -> "KernelSearch":
        return cls("paper", tuple(map(Candidate, paper_grid())))

    @classmethod
    def none(cls, candidate: Candidate) -> "KernelSearch":
        return cls("none", (candidate,), Candidate(IDENTITY, candidate.transform))

    @property
    def compared(self) -> list[Candidate]:
        """All that is fitted: the candidates, then what they are set against."""
        controls = [candidate.control for candidate in self.candidates]
        return list(dict.fromkeys([*self.candidates, *controls, self.linear]))

    def log_bayes_factor(self, objectives: dict[Candidate, float]) -> float:
        """Weigh the string kernels against their controls.

        Each side's marginal likelihood is the mean over its kernels. The paper takes
        the best string kernel, which rewards a larger grid for its size alone.
        """
        strings = [each for each in self.candidates if each.kernel != IDENTITY]
        if not strings:
            return 0.0
        return float(
            np.logaddexp.reduce([objectives[each] for each in strings])
            - np.logaddexp.reduce([objectives[each.control] for each in strings])
        )


def stacking_weights(log_densities: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mixture that best predicts left-out samples (Yao et al. 2018).

    Each candidate gives a log density for each sample. The problem is convex, and
    expectation-maximisation climbs to its optimum. Tiny weights become zero.
    """
    densities = np.exp(log_densities - np.max(log_densities, axis=0))
    weights = np.full(len(densities), 1 / len(densities))
    for _ in range(_STACKING_STEPS):
        weights *= densities @ (1 / (weights @ densities)) / densities.shape[1]
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()
