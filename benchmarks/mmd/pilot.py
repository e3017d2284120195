"""The real study that the simulations are modelled on."""

from functools import cache
from typing import Any

import numpy as np
from skbio import TreeNode

from benchmarks.harness import load, study
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.simulation.pilot import Pilot, fit_pilot

STUDY = "moving-pictures"


def _phylogeny() -> Any:
    return load("Phylogeny[Rooted]", f"{STUDY}/tree.nwk")


def tree() -> TreeNode:
    return _phylogeny().view(TreeNode)


@cache
def pilot() -> Pilot:
    """Fit the study, and take the paper's depths."""
    table = study(STUDY)["table"].view(Counts)
    return fit_pilot(table, _phylogeny().view(Tree), mean_depth=1e5, depth_size=10)


@cache
def _spectrum(k: int) -> np.ndarray:
    sequences = sequences_of(pilot().table, study(STUDY)["sequences"].view(Sequences))
    return similarity(Kernel("spectrum", k), sequences).matrix()


def distances(profiles: np.ndarray, k: int | None) -> np.ndarray:
    """Return distances under the spectrum kernel, or Euclidean ones if ``k`` is None."""
    return to_distances((profiles if k is None else profiles @ _spectrum(k)) @ profiles.T)
