"""The tests whose power can be predicted, prepared for many tables of the same features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.design.sample_kernels import centred_kernel
from q2_otukernel.core.kernels.clades import CladeTree, Placement
from q2_otukernel.core.kernels.communities import WHITENED, Communities, community_kernels
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.thinning import Thinning
from q2_otukernel.core.kernels.transforms import Transform
from q2_otukernel.core.sequences.encoding import Sequences

_MOST_DENSE_FEATURES = 5_000


@dataclass(frozen=True, eq=False)
class PlannedTest:
    """``kernels`` turns a table into the centred kernels that share one p-value.

    ``whiten`` says which of them are whitened.
    """

    kernels: Callable[[sparse.csr_matrix], list[np.ndarray]]
    whiten: Sequence[bool]


def communities_test(
    tree: CladeTree, placement: Placement, depth: float | None = None
) -> PlannedTest:
    """The test of compare-communities. ``depth`` is by default each table's least."""

    def kernels(counts: sparse.csr_matrix) -> list[np.ndarray]:
        thinning = Thinning.of(counts, depth)
        return community_kernels(Communities.on(tree, placement, counts, thinning))

    return PlannedTest(kernels, whiten=WHITENED)


def string_kernel_test(
    kernel: Kernel, sequences: Sequences, transform: Transform, sample_kernel: str
) -> PlannedTest:
    """The test of mmd-test, on the distances of beta-string-kernel."""
    s = similarity(kernel, sequences)
    # The mismatch kernel would compare its k-mers again for each table.
    dense = kernel.name == "mismatch" and len(sequences) <= _MOST_DENSE_FEATURES
    matrix = s.matrix() if dense else None

    def kernels(counts: sparse.csr_matrix) -> list[np.ndarray]:
        if matrix is None:
            gram = s.gram(transform(counts))
        else:
            profiles = transform(counts).dense()
            gram = profiles @ matrix @ profiles.T
        return [centred_kernel(sample_kernel, to_distances(gram))]

    return PlannedTest(kernels, whiten=[False])
