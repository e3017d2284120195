"""The sample kernels that a search weighs, and what the search concludes."""

from dataclasses import dataclass, replace

import numpy as np

from q2_otukernel.core.design.sample_kernels import SAMPLE_KERNELS
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.description import Kernel, paper_grid
from q2_otukernel.core.kernels.transforms import TRANSFORMS, Transform

SEARCHES = ("auto", "paper", "none")
# log(1 + reads per 10,000): logarithms that do not shift with a run's depth.
LOG_RELATIVE, LOG_RELATIVE_DEPTH = "log-relative", 10_000.0
# Expectations at one depth, which thinned.py gives.
THINNED = PRESENCE, LOGS = "thinned-presence", "thinned-log"
TRAIT_TRANSFORMS = (*TRANSFORMS, LOG_RELATIVE, *THINNED)
IDENTITY, CLADE = Kernel("identity"), "clade"

# A log Bayes factor of 3 is odds of 20 to 1: "strong" for Kass and Raftery (1995).
CLEAR_EVIDENCE = 3.0


@dataclass(frozen=True)
class Candidate:
    """A kernel between samples. By default, the paper's K = Z S Z'.

    With ``clades``, reads are pooled in the clades of a tree before the transform.
    """

    kernel: Kernel
    transform: str = "relative"
    sample_kernel: str = "linear"
    clades: bool = False

    def __post_init__(self) -> None:
        known = self.transform in TRAIT_TRANSFORMS and self.sample_kernel in SAMPLE_KERNELS
        if not known:
            raise InputError(f"Choose a known transform and sample kernel, not {self}.")
        if self.clades and self.transform not in (*THINNED, "relative"):
            raise InputError(
                f"Set transform to {PRESENCE}, {LOGS} or relative for the {CLADE} kernel, "
                f"not {self.transform}."
            )
        if self.thinned and self.kernel != IDENTITY:
            raise InputError(
                f"Set kernel to {CLADE} or identity for {self.transform}, not "
                f"{self.kernel}."
            )

    def __str__(self) -> str:
        return f"{self.kernel_name}, {self.transform}, {self.sample_kernel}"

    @property
    def kernel_name(self) -> str:
        return CLADE if self.clades else str(self.kernel)

    @property
    def thinned(self) -> bool:
        return self.transform in THINNED

    @property
    def by_depth(self) -> bool:
        """Whether thinned.py makes its profiles, from the study's tree and depth."""
        return self.thinned or self.clades

    def transformer(self, features: int) -> Transform:
        """Return the transform, frozen on a training table of this many features."""
        if self.transform == LOG_RELATIVE:
            return Transform("log1p", features, depth=LOG_RELATIVE_DEPTH)
        return Transform(self.transform, features)

    @property
    def control(self) -> "Candidate":
        """The same with S = I, which knows nothing of the sequences."""
        return replace(self, kernel=IDENTITY, clades=False)


# Most traits show in the logarithms of clades, and in which features are present.
# None of these candidates changes, on average, with a sample's depth.
USUAL_CANDIDATES = (
    Candidate(IDENTITY, LOGS, "rbf", clades=True),
    Candidate(IDENTITY, PRESENCE, "rbf"),
)
# A few follow the proportions of abundant taxa. These must earn their weight.
_ABUNDANCE_CANDIDATES = (
    Candidate(IDENTITY, "relative", "rbf", clades=True),
    Candidate(IDENTITY, clades=True),
    Candidate(IDENTITY),
)


@dataclass(frozen=True)
class KernelSearch:
    """The candidates that a model is made from, and the paper's ``linear`` model.

    ``auto`` judges candidates by the subjects that they leave out (blend.py), and may
    ``average`` them. The other searches pick the best training objective.
    """

    name: str
    candidates: tuple[Candidate, ...]
    linear: Candidate = Candidate(IDENTITY)
    average: bool = False

    @classmethod
    def auto(cls, average: bool = True) -> "KernelSearch":
        return cls("auto", USUAL_CANDIDATES + _ABUNDANCE_CANDIDATES, average=average)

    @classmethod
    def paper(cls) -> "KernelSearch":
        return cls("paper", tuple(map(Candidate, paper_grid())))

    @classmethod
    def none(cls, candidate: Candidate) -> "KernelSearch":
        return cls("none", (candidate,), Candidate(IDENTITY, candidate.transform))

    @property
    def blended(self) -> bool:
        return self.name == "auto"

    @property
    def uses_sequences(self) -> bool:
        return any(each != each.control for each in self.candidates)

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
        strings = [each for each in self.candidates if each != each.control]
        if not strings:
            return 0.0
        return float(
            np.logaddexp.reduce([objectives[each] for each in strings])
            - np.logaddexp.reduce([objectives[each.control] for each in strings])
        )
