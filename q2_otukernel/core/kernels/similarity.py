"""The similarity S between features, as something to multiply by.

With Q a kernel's raw inner products, S is Q or, normalised, Q_ij / sqrt(Q_ii Q_jj).
A sequence with no word has S_ii = 1 and is similar to no other, so the identity
kernel is the one that has no words. Q is a sum of *terms*, from spectrum.py or
mismatch.py. Each product goes by the cheaper of two exact routes: the terms' own
products with a panel, or S's columns, a panel at a time.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels import mismatch
from q2_otukernel.core.kernels.description import KERNELS, Kernel
from q2_otukernel.core.kernels.mismatch import Mismatch
from q2_otukernel.core.kernels.profile_products import (
    FeatureSum,
    Transposed,
    fill_panel,
    left_product,
)
from q2_otukernel.core.kernels.spectrum import Spectrum
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.lanes import bits_of
from q2_otukernel.core.panels import LANES, Scratch, get_row, new_panel, set_row, zero_row
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans, stream_blocks

Span = tuple[int, int]
_MIRRORED = 256  # columns at once, so that a transposed copy stays in cache


class Similarity:
    """One kernel's S over one set of sequences. Only ``matrix`` ever holds it."""

    def __init__(
        self, kernel: Kernel, size: int, terms: Sequence[Spectrum | Mismatch]
    ) -> None:
        self.kernel, self.size, self.terms = kernel, size, terms
        diagonal = sum((term.diagonal for term in terms), np.zeros(size))
        wordless = 1.0 * (diagonal == 0)
        # The part of Q's diagonal that no term's product adds.
        self._private = sum((term.private for term in terms), wordless)
        self._squared_norms = diagonal + wordless if kernel.normalize else np.ones(size)
        self.diagonal = (diagonal + wordless) / self._squared_norms
        self._scale = 1 / np.sqrt(self._squared_norms)

    def matrix(self) -> np.ndarray:
        """Return S, exactly symmetric: Q is in whole numbers, which floats hold."""
        out = np.empty((self.size, self.size))

        def fill(span: Span) -> None:
            start, stop = span
            (panel,) = _columns([self], span, stop)
            out[:stop, start:stop] = panel[:, : stop - start]
            out[start:stop, :stop] = panel[:, : stop - start].T

        map_blocks(fill, spans(self.size, LANES), str(self.kernel))
        return out

    def most_similar_of_first(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each later feature, the most similar of the first ones, and its S."""

        def search(span: Span) -> tuple[np.ndarray, np.ndarray]:
            panel = _columns([self], span, self.size)[0][count:, : span[1] - span[0]]
            columns = panel.argmax(axis=1)
            return span[0] + columns, panel[np.arange(len(panel)), columns]

        nearest, most = np.zeros(self.size - count, np.int64), np.zeros(self.size - count)
        for columns, values in stream_blocks(search, spans(count, LANES), "Clades"):
            nearer = values > most
            nearest[nearer], most[nearer] = columns[nearer], values[nearer]
        return nearest, most

    def times(self, dense: np.ndarray) -> np.ndarray:
        """Return ``S @ dense``, for a matrix with a row for each feature."""
        out, scratch = np.empty(dense.shape), Scratch(self.size)

        def by_columns(span: Span) -> None:
            (panel,) = _columns([self], span, self.size)
            out[slice(*span)] = panel[:, : span[1] - span[0]].T @ dense

        def by_products(span: Span) -> None:
            (panel, product), width = scratch(self.size), span[1] - span[0]
            panel[:, :width] = dense[:, slice(*span)]
            out[:, slice(*span)] = self._product(panel, product)[:, :width]

        if _needs_columns([self], dense.shape[1]):
            map_blocks(by_columns, spans(self.size, LANES), str(self.kernel))
        else:
            map_blocks(by_products, spans(dense.shape[1], LANES), str(self.kernel))
        return out

    def gram(self, x: Profiles, y: Profiles | None = None) -> np.ndarray:
        """Return ``X S Y'``, or the exactly symmetric ``X S X'``."""
        right = x if y is None else y
        if _needs_columns([self], len(right)):
            return _grams_by_columns([self], x, y)[0]
        out, scratch = np.empty((len(x), len(right))), Scratch(self.size)

        def fill(span: Span) -> None:
            rows, features = len(x), self.size
            if y is None:
                rows, features = span[1], x.features_of_first(span[1])
            panel, product = scratch(features)
            fill_panel(right, span, panel)
            product = left_product(x, rows, self._product(panel, product))
            out[:rows, slice(*span)] = product[:, : span[1] - span[0]]

        map_blocks(fill, spans(len(right), LANES), str(self.kernel))
        if y is None:
            map_blocks(partial(mirror, out), spans(len(out), _MIRRORED))
        return out

    def quadratic_forms(self, x: Profiles, square: np.ndarray) -> np.ndarray:
        """Return ``p' square p`` for each column p of ``X S``."""
        scratch, transposed = Scratch(self.size, 3), Transposed(x)

        def by_columns(span: Span) -> np.ndarray:
            p = left_product(x, len(x), *_columns([self], span, self.size))
            return np.einsum("ij,ij->j", p, square @ p)[: span[1] - span[0]]

        def by_products(span: Span) -> np.ndarray:
            panel, left, right = scratch(self.size)
            self._product(transposed.times(square[:, slice(*span)], panel), left)
            fill_panel(x, span, panel)
            return np.einsum("ij,ij->i", left, self._product(panel, right))

        if _needs_columns([self], 3 * len(x)):
            blocks = spans(self.size, LANES)
            return np.concatenate(map_blocks(by_columns, blocks, "Effects"))
        parts = stream_blocks(by_products, spans(len(x), LANES), "Effects")
        return sum(parts, np.zeros(self.size))

    def _product(self, panel: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set ``out`` to ``S panel``, over the features that both have; clear the panel."""
        used = np.empty(len(panel), bool)
        _start_product(panel, self._scale, self._private, used, out)
        for term in self.terms:
            term.add_product(panel, used, out)
        _finish_product(panel, self._scale, used, out)
        return out

    def finish_columns(self, span: Span, panel: np.ndarray) -> np.ndarray:
        """Turn the terms' part of some columns of Q into those of S, in place."""
        own, norms = np.arange(*span), self._squared_norms
        panel[own, own - span[0]] += self._private[own]
        panel[:, : len(own)] /= np.sqrt(np.outer(norms[: len(panel)], norms[own]))
        return panel


def sparse_gram(matrix: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """Return ``X W X'``, where W has the features' ``weights`` on its diagonal."""
    if not len(used := np.flatnonzero(weights)):
        return np.zeros((matrix.shape[0],) * 2)
    scaled = matrix[:, used] @ sparse.diags(np.sqrt(weights[used]))
    unrelated = Similarity(Kernel("identity"), len(used), [])
    return unrelated.gram(Profiles(scaled, np.zeros(matrix.shape[0])))


def grams(family: Sequence[Similarity], x: Profiles) -> list[np.ndarray]:
    """Return ``X S X'`` for kernels of one name and k, which may share their work."""
    if _needs_columns(family, len(x)):
        return _grams_by_columns(family, x, None)
    return [each.gram(x) for each in family]


def _needs_columns(family: Sequence[Similarity], products: int) -> bool:
    """Say whether S's own columns cost less than so many products, or prepare for those."""
    if not (terms := _mismatches(family)):
        return False
    if not terms[0].kmers.prefers_products(products, len(terms)):
        return True
    terms[0].kmers.prepare_products()
    return False


def _mismatches(family: Sequence[Similarity]) -> list[Mismatch]:
    return [term for each in family for term in each.terms if isinstance(term, Mismatch)]


def _columns(family: Sequence[Similarity], span: Span, rows: int) -> list[np.ndarray]:
    """Return the first rows of some columns of each S, as panels."""
    if terms := _mismatches(family):
        panels = mismatch.columns(terms, span, rows)
    else:
        chosen, used = new_panel(rows), np.zeros(rows, bool)
        np.fill_diagonal(chosen[slice(*span)], 1)
        used[slice(*span)] = True
        panels = new_panel(rows)[None]
        for term in family[0].terms:
            term.add_product(chosen, used, panels[0])
    return [s.finish_columns(span, panel) for s, panel in zip(family, panels, strict=True)]


def _grams_by_columns(
    family: Sequence[Similarity], x: Profiles, y: Profiles | None
) -> list[np.ndarray]:
    """Add up ``(X S[:, j]) Y[:, j]'`` over the features j.

    ``X S X'`` is ``X U X'`` plus its transpose, where U is S's upper half.
    """
    size, sums = family[0].size, [FeatureSum(x if y is None else y, len(x)) for _ in family]
    blocks = list(filter(sums[0].needs, spans(size, LANES)))

    def multiply(span: Span) -> list[np.ndarray]:
        panels = _columns(family, span, span[1] if y is None else size)
        for panel in panels if y is None else []:
            panel[span[0] :] /= 2
        return [left_product(x, len(x), panel).T.copy() for panel in panels]

    products = stream_blocks(multiply, blocks, str(family[-1].kernel))
    for span, each in zip(blocks, products, strict=True):
        for total, rows in zip(sums, each, strict=True):
            total.add(span, rows)
    results = [total.finish() for total in sums]
    if y is not None:
        return [out.T for out in results]
    for out in results:
        map_blocks(partial(_add_transpose, out), spans(len(out), _MIRRORED))
    return results


def similarity(kernel: Kernel, sequences: Sequences) -> Similarity:
    return next(similarities([kernel], sequences))


def similarities(kernels: Sequence[Kernel], sequences: Sequences) -> Iterator[Similarity]:
    """Yield each kernel's S. Neighbours with the same k share their words."""
    for name, alike in groupby(kernels, attrgetter("name")):
        own = list(alike)
        terms_of = resolve_name(f"{__package__}.{KERNELS[name].terms}")
        for kernel, terms in zip(own, terms_of(own, sequences), strict=True):
            yield Similarity(kernel, len(sequences), terms)


@njit
def _start_product(
    panel: np.ndarray,
    scale: np.ndarray,
    private: np.ndarray,
    used: np.ndarray,
    out: np.ndarray,
) -> None:
    """Scale the rows that are not zero, and mark them: a few samples hold few features."""
    for row in range(len(panel)):
        used[row] = bits_of(get_row(panel, row) != 0) != 0
        scaled = get_row(panel, row) * scale[row]
        set_row(out, row, scaled * private[row])
        if used[row]:
            set_row(panel, row, scaled)


@njit
def _finish_product(
    panel: np.ndarray, scale: np.ndarray, used: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(panel)):
        set_row(out, row, get_row(out, row) * scale[row])
        if used[row]:
            set_row(panel, row, zero_row())


def _add_transpose(square: np.ndarray, span: Span) -> None:
    start, stop = span
    square[:stop, start:stop] += square[start:stop, :stop].T
    mirror(square, span)


def mirror(square: np.ndarray, span: Span) -> None:
    """Copy some columns of the upper triangle to the lower."""
    start, stop = span
    square[start:stop, :start] = square[:start, start:stop].T
    corner = square[start:stop, start:stop]
    corner[:] = np.triu(corner) + np.triu(corner, 1).T
