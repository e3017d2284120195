"""Read counts: a Dirichlet-multinomial at negative-binomial depths."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse, special

from q2_otukernel.core.simulation.swaps import draw_swaps
from q2_otukernel.core.threads import map_blocks, spans

# Samples that vary no more than a multinomial would drive the fit to infinity.
_CONCENTRATIONS = 1e-10, 1e7
_LARGEST_SIZE = 1e6
_BLOCK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Community:
    """A population of samples.

    Depths have variance mean + mean^2 / size, or are all alike if the size is infinite.
    """

    concentrations: np.ndarray
    mean_depth: float = 1e5
    depth_size: float = 10.0

    @classmethod
    def fit(cls, counts: sparse.csr_matrix) -> "Community":
        """Fit samples by features, none of them empty; depths by their moments."""
        depths = np.asarray(counts.sum(axis=1)).ravel()
        mean = depths.mean()
        excess = max(depths.var(ddof=1) - mean, mean**2 / _LARGEST_SIZE)
        return cls(fit_concentrations(counts), float(mean), float(mean**2 / excess))

    def shuffled(
        self, rng: np.random.Generator, clusters: np.ndarray | None = None
    ) -> "Community":
        """Deal the concentrations out again within each cluster, or among all features."""
        if clusters is None:
            return replace(self, concentrations=rng.permutation(self.concentrations))
        return replace(self, concentrations=self.concentrations[draw_swaps(clusters, rng)])

    def draw(self, samples: int, rng: np.random.Generator) -> sparse.csr_matrix:
        """Return samples by features, as float64. Every sample has at least one read."""
        size, depths = self.depth_size, np.full(samples, round(self.mean_depth))
        if size < np.inf:
            depths = rng.negative_binomial(size, size / (size + self.mean_depth), samples)
        depths, seed = np.maximum(depths, 1), rng.integers(2**63)

        def draw_block(span: tuple[int, int]) -> sparse.csr_matrix:
            own = np.random.default_rng([seed, span[0]])
            shares = own.dirichlet(self.concentrations, span[1] - span[0])
            return sparse.csr_matrix(own.multinomial(depths[slice(*span)], shares))

        blocks = spans(samples, max(_BLOCK_VALUES // len(self.concentrations), 1))
        return sparse.vstack(map_blocks(draw_block, blocks, "Samples"), "csr", np.float64)


def fit_concentrations(counts: sparse.csr_matrix) -> np.ndarray:
    """Return the Dirichlet-multinomial's maximum-likelihood concentrations a.

    With A their sum, a sample of N reads adds lgamma(A) - lgamma(A + N) to the
    log-likelihood, and a count x > 0 adds lgamma(a + x) - lgamma(a).
    """
    n, width = counts.shape
    depths = np.asarray(counts.sum(axis=1)).ravel()
    # Most counts are small, so a feature's equal counts are taken together.
    values, codes = np.unique(counts.data, return_inverse=True)
    cells, repeats = np.unique(codes * width + counts.indices, return_counts=True)
    reads, features = values[cells // width], cells % width
    present = np.bincount(features, repeats, width)
    # The curvature in log a is near the number of samples that have the feature.
    scales = np.sqrt(present)

    def loss(scaled_logs: np.ndarray) -> tuple[float, np.ndarray]:
        a = np.exp(scaled_logs / scales)
        total, raised = a.sum(), a[features] + reads
        likelihood = (
            repeats @ special.gammaln(raised)
            - present @ special.gammaln(a)
            + np.sum(special.gammaln(total) - special.gammaln(total + depths))
        )
        slopes = (
            np.bincount(features, repeats * special.digamma(raised), width)
            - present * special.digamma(a)
            + np.sum(special.digamma(total) - special.digamma(total + depths))
        )
        return -likelihood, -slopes * a / scales

    low, high = np.log(_CONCENTRATIONS)
    best = optimize.minimize(
        loss,
        scales * np.log(present / n / 4),
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(scales * low, scales * high),
        options={"ftol": 1e-14, "gtol": 1e-5, "maxiter": 500},
    )
    return np.exp(best.x / scales)
