"""What rarefying would give on average, for features and for their clades.

A sample is thinned by keeping each read with one chance r, so that all samples expect
the same depth. A count c becomes a binomial X, and any X below the table's *floor*
becomes 0, as the denoiser would have made it. The expectation of a function of X is
then the same, on average, however deep the sample was; and no read is thrown away.

A clade's count is a sum of independent Xs, so its generating function E[z^X] is the
product of its features'. That gives both transforms:

    E[X > 0]        = 1 - E[0^X]
    E[log(1 + X)]   = the integral over t of (1 - E[exp(-t X)]) exp(-t) / t
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_otukernel.core.jit import inline, njit
from q2_otukernel.core.threads import map_blocks, spans

# The trapezoid rule in log t. It is within 0.005 of log(1 + x) up to 300,000 reads.
_T = 4.0 ** np.arange(1, -14, -1)
_LOG_WEIGHTS = np.append(0, np.log(4) * np.exp(-_T))
_Z = np.append(0, np.exp(-_T))
# Presence, log(1 + x), and its square, whose integrand has -2 (gamma + log t) more.
_WEIGHTS = np.array(
    [_Z == 0, _LOG_WEIGHTS, -2 * _LOG_WEIGHTS * np.append(0, np.euler_gamma + np.log(_T))]
)

# A table whose least count is above this has few features, rather than a floor.
_HIGHEST_FLOOR = 20
# With no floor, singletons outnumber doubletons in nearly every sample.
_FLOORED_SAMPLES = 0.2
_RATE_STEPS = 8
_SAMPLES_AT_ONCE = 64


@dataclass(frozen=True)
class Thinning:
    """Samples are thinned to ``depth`` reads, and counts below ``floor`` are lost."""

    depth: float
    floor: int

    @classmethod
    def of(cls, counts: sparse.csr_matrix, depth: float | None = None) -> "Thinning":
        """Find a table's floor. By default the depth is that of its shallowest sample."""
        singles, doubles = (_sums(counts, counts.data == count) for count in (1, 2))
        least = 2 if np.mean(singles < doubles) > _FLOORED_SAMPLES else 1
        floor = int(np.clip(counts.data.min(), least, _HIGHEST_FLOOR))
        if depth is None:
            lost = counts.data * (counts.data < floor) * (floor > 1)
            depth = max(_sums(counts, counts.data - lost).min(), 1)
        return cls(float(depth), floor)


@dataclass(frozen=True, eq=False)
class Expected:
    """One transform's expectations: samples by a tree's nodes, and samples by features."""

    clades: np.ndarray
    features: sparse.csr_matrix


def expectations(
    counts: sparse.csr_matrix,
    thinning: Thinning,
    homes: np.ndarray,
    parents: np.ndarray,
    *,
    with_squares: bool = False,
) -> list[Expected]:
    """Return the expected presence, log(1 + count) and, if asked for, that log's square.

    Feature j belongs to the node ``homes[j]`` and to all above it, and a node comes
    before its parent. A sample that is shallower than the depth is not thinned.
    """
    clades = np.empty((2 + with_squares, counts.shape[0], len(parents)))
    features = np.empty((len(clades), counts.nnz))
    table = counts.indptr.astype(np.int64), homes[counts.indices], counts.data

    def fill(span: tuple[int, int]) -> None:
        _expect(span, *table, parents, thinning.depth, thinning.floor, clades, features)

    map_blocks(fill, spans(counts.shape[0], _SAMPLES_AT_ONCE), "Clades")
    return [
        Expected(
            pooled, sparse.csr_matrix((own, counts.indices, counts.indptr), counts.shape)
        )
        for pooled, own in zip(clades, features, strict=True)
    ]


def _sums(counts: sparse.csr_matrix, values: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return np.bincount(rows, values, counts.shape[0])


@njit
def _expect(
    span: tuple[int, int],
    ends: np.ndarray,
    homes: np.ndarray,
    counts: np.ndarray,
    parents: np.ndarray,
    depth: float,
    floor: int,
    clades: np.ndarray,
    features: np.ndarray,
) -> None:
    """``homes`` and ``counts`` are CSR entries; the outputs have each transform."""
    generating = np.empty((len(parents), len(_Z)))
    own, per_read, chances = np.empty(len(_Z)), np.empty(len(_Z)), np.empty(floor)
    for sample in range(span[0], span[1]):
        rate = _rate(counts[ends[sample] : ends[sample + 1]], depth, chances)
        for q in range(len(_Z)):
            per_read[q] = np.log1p(rate * (_Z[q] - 1))
        generating.fill(1.0)
        for entry in range(ends[sample], ends[sample + 1]):
            _set_chances(counts[entry], rate, chances)
            for q in range(len(_Z)):
                own[q], power = np.exp(counts[entry] * per_read[q]), 1.0
                for lost in range(1, floor):
                    power *= _Z[q]
                    own[q] += chances[lost] * (1 - power)
                generating[homes[entry], q] *= own[q]
            for kind in range(len(features)):
                features[kind, entry] = _transformed(own, kind)
        for node in range(len(parents)):
            for kind in range(len(clades)):
                clades[kind, sample, node] = _transformed(generating[node], kind)
            for q in range(len(_Z)):
                generating[parents[node], q] *= generating[node, q]


@inline
def _transformed(generating: np.ndarray, kind: int) -> float:
    total = 0.0
    for q in range(len(_Z)):
        total += _WEIGHTS[kind, q] * (1 - generating[q])
    return total


@inline
def _rate(counts: np.ndarray, depth: float, chances: np.ndarray) -> float:
    """Return the chance of keeping a read that leaves ``depth`` reads above the floor."""
    total = 0.0
    for count in counts:
        total += count
    rate = min(depth / total, 1.0)
    for _ in range(_RATE_STEPS if len(chances) > 1 else 0):
        lost = 0.0
        for count in counts:
            _set_chances(count, rate, chances)
            for reads in range(1, len(chances)):
                lost += reads * chances[reads]
        rate = min((depth + lost) / total, 1.0)
    return rate


@inline
def _set_chances(count: float, rate: float, chances: np.ndarray) -> None:
    """Set ``chances[k]``, from k = 1, to the chance that k of ``count`` reads are kept."""
    ways = 1.0
    for k in range(1, len(chances)):
        ways *= max(count - k + 1, 0) / k * rate
        chances[k] = ways * (1 - rate) ** (count - k) if count >= k else 0.0
