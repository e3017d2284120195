"""The studentised statistics of a design and of its rearrangements.

With K the kernel of the rows' residuals and H the hat matrix of the tested columns,
those columns explain tr(H K): for two groups, the paper's squared MMD times a constant.
Part of it is each row's own noise, which is larger in a small and scattered group. So,
as in Chen and Qin's test, we take

    sum of H_ij K_ij over independent rows i and j
    ----------------------------------------------
           sqrt(sum of H_ij^2 a_i a_j)

where a_i a_j is the best fit to K_ij^2. The top has mean 0 whatever each row's spread,
and the bottom follows its standard deviation. With two groups of one size, this orders the
permutations as the pseudo-F does.
"""

import numpy as np

from q2_otukernel.core.design.products import BLOCK_WORK, by_rows, quadratic_forms
from q2_otukernel.core.linalg import inner_products, whitener
from q2_otukernel.core.mmd.design import Design, Fit

# Statistics this close are one value, reached by additions in another order.
TIE = 1e-9
# Whitening adds this many times the mean eigenvalue to each. From 0.3 to 1, power on real
# studies differs by a point or two.
_RIDGE = 0.5
# A level's variance is drawn towards that of all, as if by this many more rows.
_PRIOR_ROWS = 2
_FITTING_STEPS = 8
# A row's size is at most this many times what is usual for its variance.
_LARGEST_SIZE = 1.5
_NO_FREEDOM = 1e-8
_BLOCK_VALUES = 2**19


class Statistics:
    """Scores deals of a design for a difference in average, and for one in spread."""

    def __init__(
        self, design: Design, kernel: np.ndarray, spreads: np.ndarray, whiten: bool
    ) -> None:
        """``kernel``, which is overwritten, and ``spreads`` are the rows' residuals."""
        self.design, fit = design, design.fit
        self.scales = _level_scales(kernel, fit)
        if self.scales is not None:
            kernel *= self.scales
            kernel *= self.scales[:, None]
            spreads = spreads * self.scales
        variances = _own_noise(kernel.diagonal(), fit)
        if whiten:
            kernel, variances = _whitened(kernel, fit)
        self.kernel = _between_independent_rows(kernel, design)
        self.sizes = _capped(_sizes(self.kernel), variances)
        self.spreads, self.squares = spreads, _own_noise(spreads**2, fit)
        vectors = max(min(BLOCK_WORK // len(kernel) ** 2, _BLOCK_VALUES // len(kernel)), 32)
        # No kernel's values change this, so the kernels of one test meet the same deals.
        self.block_size = max(vectors // design.cards.shape[1], 1)

    def __call__(self, deals: np.ndarray) -> np.ndarray:
        """Return the two statistics, by deals."""
        bases = self.design.bases(deals, self.scales)
        forms = quadratic_forms(self.kernel, bases.reshape(-1, len(self.kernel)))
        weighted = (bases * self.sizes) @ bases.transpose(0, 2, 1)
        explained = np.square(bases @ self.spreads).sum(axis=1)
        return ratios(
            [forms.reshape(len(deals), -1).sum(axis=1), explained],
            [
                np.linalg.norm(weighted, axis=(1, 2)),
                np.square(bases).sum(axis=1) @ self.squares,
            ],
        )


def ratios(tops: list[np.ndarray], bottoms: list[np.ndarray]) -> np.ndarray:
    out = np.zeros(np.shape(tops))
    return np.divide(tops, bottoms, out=out, where=np.greater(bottoms, 0))


def _own_noise(squares: np.ndarray, fit: Fit) -> np.ndarray:
    """Turn the rows' squared residuals into estimates of their variances."""
    out = np.zeros(len(squares))
    return np.divide(squares, fit.freedom, out=out, where=fit.freedom > _NO_FREEDOM)


def _level_scales(kernel: np.ndarray, fit: Fit) -> np.ndarray | None:
    """Weigh changes within subjects, and subjects' means, each by its precision.

    The weights never see the labels, so a test that is exact without them stays so.
    """
    levels = fit.rows.levels
    if not np.ptp(levels) or np.trace(kernel) <= 0:
        return None
    pooled = np.trace(kernel) / fit.freedom.sum()
    squares = np.bincount(levels, np.maximum(kernel.diagonal(), 0)) + _PRIOR_ROWS * pooled
    return np.sqrt(pooled * (np.bincount(levels, fit.freedom) + _PRIOR_ROWS) / squares)[
        levels
    ]


def _whitened(kernel: np.ndarray, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Damp the few directions in which samples vary most, as Hotelling's test does.

    Return each two rows' covariance given all the other rows, and each row's variance.
    K (K + l I)^-1 has nearly the same power, but turns unequal noise into a difference in
    average.
    """
    if (ridge := _RIDGE * np.trace(kernel) / fit.freedom.sum()) <= 0:
        return kernel, np.zeros(len(kernel))
    kernel[np.diag_indices_from(kernel)] += ridge
    try:
        precision = fit.residual_kernel(inner_products(whitener(kernel), lower=True))
    except np.linalg.LinAlgError:
        # Only rounding makes an eigenvalue negative, so the samples differ by no more.
        return np.zeros_like(kernel), np.zeros(len(kernel))
    own = _own_noise(precision.diagonal(), fit)
    variances = np.divide(1, own, out=np.zeros(len(own)), where=own > 0)
    precision *= -variances
    precision *= variances[:, None]
    precision[np.diag_indices_from(precision)] += variances
    return fit.residual_kernel(precision), variances


def _between_independent_rows(kernel: np.ndarray, design: Design) -> np.ndarray:
    """Zero the products of rows that share a place.

    Centring spreads a little of what is zeroed over the other entries, so an estimate of
    it goes first.
    """
    fit, places = design.fit, design.places
    rounding = 1e-13 * np.abs(kernel.diagonal()).max()

    def apart(kernel: np.ndarray) -> np.ndarray:
        return by_rows(
            kernel.shape, lambda rows: kernel[rows] * (places[rows, None] != places), kernel
        )

    kernel[np.diag_indices_from(kernel)] -= _own_noise(kernel.diagonal(), fit)
    kernel = fit.residual_kernel(kernel)
    if design.units < len(places):
        kernel = apart(fit.residual_kernel(apart(kernel)) if fit.adjusted.size else kernel)
    np.fill_diagonal(kernel, 0)
    return kernel if max(kernel.max(), -kernel.min()) > rounding else np.zeros_like(kernel)


def _sizes(kernel: np.ndarray) -> np.ndarray:
    """Fit a_i a_j to K_ij^2 off the diagonal, so that each row has the right sum."""
    sums = np.einsum("ij,ij->i", kernel, kernel)
    if not sums.any():
        return sums
    sizes = sums / np.sqrt(sums.sum())
    for _ in range(_FITTING_STEPS):
        sizes = np.sqrt(sizes * sums / (sizes.sum() - sizes))
    return sizes


def _capped(sizes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Keep the products within a small, distant group from being taken for its noise.

    They would grow the statistic's bottom as fast as its top, and three samples could not
    differ from a hundred however far away they were.
    """
    if not (varies := variances > _NO_FREEDOM * variances.max()).any():
        return sizes
    usual = np.mean(sizes[varies] / variances[varies])
    return np.where(varies, np.minimum(sizes, _LARGEST_SIZE * usual * variances), sizes)
