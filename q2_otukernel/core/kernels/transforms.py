"""From read counts to the profiles X that a kernel compares, as X S X'."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted

TRANSFORMS = ("none", "relative", "hellinger", "log1p", "clr", "presence")
DEFAULT_TRANSFORM = "relative"
# These count rare features nearly as much as common ones, and deeper samples have more.
DEPTH_SENSITIVE = ("log1p", "clr", "presence")

_LARGEST_SUM_OF_PERCENTAGES = 105  # once each has been rounded
_MOST_READS_TO_RAREFY = 10**9 - 1  # numpy's bound for a hypergeometric draw


@dataclass(frozen=True, eq=False)
class Profiles:
    """Samples by features: ``matrix``, less ``shift[i]`` in row i's first ``shifted``.

    The shift is clr's centring, which would fill the matrix if it were applied.
    """

    matrix: sparse.csr_matrix
    shift: np.ndarray
    shifted: int = 0

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: np.ndarray | slice) -> "Profiles":
        return Profiles(self.matrix[rows], self.shift[rows], self.shifted)

    def features_of_first(self, samples: int) -> int:
        """Return how many features there are, up to the last that these samples have."""
        last = self.matrix.indices[: self.matrix.indptr[samples]].max(initial=0)
        return max(int(last) + 1, self.shifted)

    def dense(self) -> np.ndarray:
        values = self.matrix.toarray()
        values[:, : self.shifted] -= self.shift[:, None]
        return values


@dataclass(frozen=True)
class Transform:
    """A transform with its constants, so that no sample's profile depends on another.

    ``features`` is the number of features over which clr centres, 0 meaning the
    table's own. With a ``depth``, each sample is first scaled to that many reads.
    """

    name: str
    features: int = 0
    depth: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in TRANSFORMS:
            raise InputError(
                f"Choose a transform among {', '.join(TRANSFORMS)}, not {self.name!r}."
            )
        if not (
            isinstance(self.features, int)
            and self.features >= 0
            and 0 <= self.depth < math.inf
        ):
            raise InputError(f"Give a transform constants of 0 or more, not {self}.")

    def __call__(self, counts: sparse.csr_matrix) -> Profiles:
        matrix = sparse.csr_matrix(counts, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        if not self.depth:
            require_counts(matrix, self.name)
        totals = np.repeat(_totals(matrix), np.diff(matrix.indptr))
        if self.name in ("relative", "hellinger"):
            matrix.data /= totals
        elif self.depth:
            matrix.data = matrix.data / totals * self.depth
        if self.name == "hellinger":
            matrix = matrix.sqrt()
        elif self.name in ("log1p", "clr"):
            matrix = matrix.log1p()
        elif self.name == "presence":
            matrix = matrix.sign()
        if self.name != "clr":
            return Profiles(matrix, np.zeros(matrix.shape[0]))
        features = self.features or matrix.shape[1]
        return Profiles(matrix, _totals(matrix) / features, features)


def require_counts(matrix: sparse.csr_matrix, transform: str) -> None:
    """Refuse proportions or percentages to a transform that adds one read to each value."""
    if transform not in ("log1p", "clr") or not (matrix.data % 1).any():
        return
    if (largest := _totals(matrix).max()) <= _LARGEST_SUM_OF_PERCENTAGES:
        raise InputError(
            f"Give read counts, or use the transform relative or hellinger: {transform} "
            "adds one read to each value, which swamps a proportion. This table has "
            f"fractions, and no sample adds up to more than {largest:.4g}."
        )


def rarefied(table: Counts, depth: int, seed: int) -> Counts:
    """Draw ``depth`` reads of each sample without replacement; drop shallower samples.

    A sample's draw is seeded from its own counts, so equal samples stay equal.
    """
    if (fractional := table.matrix.data % 1 != 0).any():
        features = table.feature_ids[np.unique(table.matrix.indices[fractional])]
        raise InputError(
            "Give whole read counts, or set sampling_depth to 0: only reads can be "
            f"rarefied. There are fractions for {quoted(features)}."
        )
    if (deep := table.sample_totals > _MOST_READS_TO_RAREFY).any():
        raise InputError(
            f"Give samples of at most {_MOST_READS_TO_RAREFY:,} reads, or set "
            f"sampling_depth to 0. Deeper: {quoted(table.sample_ids[deep])}."
        )
    kept = table.take_samples(np.flatnonzero(table.sample_totals >= depth))
    matrix = kept.matrix
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        reads = matrix.data[start:stop].astype("<i8")
        rng = np.random.default_rng([seed, zlib.crc32(reads.tobytes())])
        matrix.data[start:stop] = rng.multivariate_hypergeometric(reads, depth)
    matrix.eliminate_zeros()
    return kept


def _totals(matrix: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(matrix.sum(axis=1)).ravel()
