"""The statistics of plain groups, for many labellings, in 32-bit fixed point.

The sum of squares between groups is the sum over groups g of K[g, g].sum() / |g|.
Integers fill twice the vector lanes that doubles do, and their only error is one
rounding of each entry. Whatever that leaves in doubt is scored again in doubles.
"""

import numpy as np

from q2_otukernel.core.jit import njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    filled,
    load,
    store,
    summed,
    where,
)
from q2_otukernel.core.mmd.statistic import TIE, Statistics, ratios
from q2_otukernel.core.threads import map_blocks, spans

# A tile is sixteen bundles of six rows, whose subset sums stay in the second cache.
_BUNDLE, _BUNDLES, _WIDTH = 6, 16, 128
_HEIGHT = _BUNDLE * _BUNDLES
_TOGETHER = 4
_COLUMNS = 4  # three, padded to a whole vector


class GroupStatistics:
    """Gives what ``exact`` does, and places each deal as it does against the observed."""

    def __init__(self, exact: Statistics, groups: np.ndarray) -> None:
        self._exact, self._groups, self._sizes = exact, groups, np.bincount(groups)
        self._sums = GroupSums(exact.design.fit.residual_kernel(exact.kernel), groups)
        columns = exact.sizes, exact.squares, exact.spreads, np.zeros(len(groups))
        self._columns = np.column_stack(columns)
        self._observed = exact(np.arange(len(groups))[None])[0, 0]
        self.block_size = max(2 * exact.block_size * (len(self._sizes) - 1), 128)

    def __call__(self, deals: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(deals), len(self._sizes), _COLUMNS))
        _add_totals(deals, self._groups, self._columns, totals)
        # H_ij is the leverage within a group, and -1 / n between two.
        between, sizes = 1 / len(self._groups), totals[:, :, 0]
        leverages = 1 / self._sizes - between
        squares = (
            sizes**2 @ (leverages**2 - between**2) + (between * sizes.sum(axis=1)) ** 2
        )
        bottoms = [np.sqrt(np.maximum(squares, 0)), totals[:, :, 1] @ leverages]
        tops = [self._sums(deals), np.square(totals[:, :, 2]) @ (1 / self._sizes)]
        scores = ratios(tops, bottoms)
        gaps = np.abs(tops[0] - self._observed * bottoms[0])
        close = np.flatnonzero(gaps <= self._sums.error + TIE * bottoms[0])
        for span in spans(len(close), self._exact.block_size):
            scores[:, close[slice(*span)]] = self._exact(deals[close[slice(*span)]])
        return scores


class GroupSums:
    """Holds a centred kernel's lower triangle, with half its diagonal, in whole tiles."""

    def __init__(self, kernel: np.ndarray, groups: np.ndarray) -> None:
        sizes = np.bincount(groups)
        # Labels as wide as the entries give masks that need no widening.
        self._groups = groups.astype(np.uint32 if len(sizes) > 2 else np.uint16)
        panels = spans(len(kernel), _HEIGHT)
        width = _whole(len(panels) * _HEIGHT, _WIDTH)
        self._triangle = aligned_zeros((len(panels) * _HEIGHT, width), np.int32)

        def largest_sum(span: tuple[int, int]) -> float:
            magnitudes = np.abs(kernel[slice(*span), : span[1]])
            tiles = np.add.reduceat(magnitudes.sum(axis=0), np.arange(0, span[1], _WIDTH))
            return max(tiles.max(), magnitudes.sum(axis=1).max())

        def store(span: tuple[int, int]) -> None:
            start, stop = span
            rows = kernel[start:stop, :stop] / step
            rows[:, start:] *= np.tri(stop - start) - np.eye(stop - start) / 2
            self._triangle[start:stop, :stop] = np.rint(rows, out=rows)

        # The loops add up a row or a tile at a time, and neither can overflow.
        step = max(map_blocks(largest_sum, panels)) / (2**31 - 2**20) or 1.0
        map_blocks(store, panels)
        self._scales = 2 * step / sizes
        # Each of a group's entries in the triangle is off by at most half a step.
        roundings = sizes * (sizes + 1) / 4
        self.error = float(
            self._scales.sum() * roundings[0]
            if len(sizes) == 2
            else self._scales @ roundings
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Score each labelling ``groups[row]``."""
        shape = _whole(len(rows), _TOGETHER), self._triangle.shape[1]
        labels, sums = aligned_zeros(shape, self._groups.dtype), np.zeros(shape[0])
        labels[: len(rows), : rows.shape[1]] = self._groups.take(rows)
        if len(self._scales) > 2:
            _add_each_group(self._triangle, labels, self._scales, sums)
        else:
            masks = np.zeros((len(labels), _BUNDLES), np.uint8)
            subsets = aligned_zeros((_BUNDLES, 2**_BUNDLE, _WIDTH), np.int32)
            _add_first_group(self._triangle, labels, masks, subsets, sums)
            # The kernel is centred, so the second group's sum equals the first's.
            sums *= self._scales.sum()
        return sums[: len(rows)]


def _whole(count: int, unit: int) -> int:
    return count + -count % unit


@njit
def _add_totals(
    deals: np.ndarray, groups: np.ndarray, columns: np.ndarray, totals: np.ndarray
) -> None:
    for p in range(len(deals)):
        own = totals[p]
        for i in range(len(columns)):
            at = groups[np.uint64(deals[p, i])], 0
            store(own, at, load(own, at, _COLUMNS) + load(columns, (i, 0), _COLUMNS))


@njit
def _add_first_group(
    triangle: np.ndarray,
    labels: np.ndarray,
    masks: np.ndarray,
    subsets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the rows of a bundle that lie in group 0 by one look-up (the Four Russians)."""
    for top in range(0, len(triangle), _HEIGHT):
        for p in range(len(labels)):
            for bundle in range(_BUNDLES):
                members = load(labels, (p, top + bundle * _BUNDLE), _BUNDLE) == 0
                masks[p, bundle] = bits_of(members)
        for left in range(0, top + _HEIGHT, _WIDTH):
            for bundle in range(_BUNDLES):
                for bit in range(_BUNDLE):
                    added = load(triangle, (top + bundle * _BUNDLE + bit, left), _WIDTH)
                    for mask in range(1 << bit):
                        without = load(subsets, (bundle, mask, 0), _WIDTH)
                        store(subsets, (bundle, mask + (1 << bit), 0), without + added)
            for p in range(len(labels)):
                columns = filled(0, np.int32, _WIDTH)
                for bundle in range(_BUNDLES):
                    columns += load(subsets, (bundle, masks[p, bundle], 0), _WIDTH)
                sums[p] += summed(where(load(labels, (p, left), _WIDTH) == 0, columns, 0))


@njit
def _add_each_group(
    triangle: np.ndarray, labels: np.ndarray, scales: np.ndarray, sums: np.ndarray
) -> None:
    """Add each entry whose row and column share a label, for four labellings at once."""
    for top in range(0, len(triangle), _HEIGHT):
        for p in range(0, len(labels), _TOGETHER):
            a, b, c, d = labels[p], labels[p + 1], labels[p + 2], labels[p + 3]
            for i in range(top, top + _HEIGHT):
                row = triangle[i]
                sum_a = sum_b = sum_c = sum_d = np.int32(0)
                # Going on into the zeros past the diagonal saves a scalar tail.
                for j in range((i | 63) + 1):
                    value = row[j]
                    sum_a = np.int32(sum_a + value) if a[j] == a[i] else sum_a
                    sum_b = np.int32(sum_b + value) if b[j] == b[i] else sum_b
                    sum_c = np.int32(sum_c + value) if c[j] == c[i] else sum_c
                    sum_d = np.int32(sum_d + value) if d[j] == d[i] else sum_d
                sums[p] += sum_a * scales[a[i]]
                sums[p + 1] += sum_b * scales[b[i]]
                sums[p + 2] += sum_c * scales[c[i]]
                sums[p + 3] += sum_d * scales[d[i]]
