"""A stored similarity matrix, and how to lay it out for a picture."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from q2_otukernel.core.threads import map_blocks, spans

# A matrix of this many rows takes 7.2 GB.
MOST_FEATURES = 30_000

_MOST_CLUSTERED = 2000  # a tree takes time in the square of its leaves
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SimilarityMatrix:
    """``values`` is symmetric and not negative, with a positive diagonal."""

    ids: np.ndarray
    values: np.ndarray
    kernel: str

    def take(self, rows: np.ndarray) -> "SimilarityMatrix":
        values = self.values[np.ix_(rows, rows)]
        return SimilarityMatrix(self.ids[rows], values, self.kernel)

    def order(self) -> np.ndarray:
        """Return the features in the leaf order of an average-linkage tree.

        Past 2,000 features the tree is of an even sample, and each of the others
        follows the one in the sample that it is most like.
        """
        n = len(self.ids)
        if n == 1:
            return np.zeros(1, np.int64)
        norms = np.sqrt(self.values.diagonal())
        sample = np.linspace(0, n - 1, min(n, _MOST_CLUSTERED)).round().astype(np.int64)
        cosines = self.values[np.ix_(sample, sample)]
        cosines /= np.outer(norms[sample], norms[sample])
        apart = np.maximum(1 - squareform(cosines, checks=False), 0)
        leaves = sample[leaves_list(linkage(apart, "average"))]
        if n == len(leaves):
            return leaves

        def nearest_leaf(span: tuple[int, int]) -> np.ndarray:
            return (self.values[slice(*span), leaves] / norms[leaves]).argmax(axis=1)

        places = np.concatenate(map_blocks(nearest_leaf, spans(n, _ROWS_AT_ONCE)))
        return np.argsort(places, kind="stable")

    def picture(self, order: np.ndarray, pixels: int) -> np.ndarray:
        """Return the ordered matrix, averaged over blocks to at most ``pixels`` a side."""
        starts = pixel_starts(len(order), pixels)
        sums = [
            np.add.reduceat(self.values[rows].sum(axis=0)[order], starts)
            for rows in np.split(order, starts[1:])
        ]
        sizes = np.diff(starts, append=len(order))
        return np.array(sums) / np.outer(sizes, sizes)

    def most_similar(self) -> np.ndarray:
        """Return each feature's most similar other one, or -1 if it is like none."""

        def search(span: tuple[int, int]) -> np.ndarray:
            rows = self.values[slice(*span)].copy()
            np.fill_diagonal(rows[:, slice(*span)], 0)
            return np.where(rows.max(axis=1) > 0, rows.argmax(axis=1), -1)

        return np.concatenate(map_blocks(search, spans(len(self.ids), _ROWS_AT_ONCE)))


def pixel_starts(features: int, pixels: int) -> np.ndarray:
    """Return the first position in each of at most ``pixels`` even stretches."""
    count = min(features, pixels)
    return np.arange(count) * features // count
