"""The similarity S between features, as something to multiply by.

With Q a kernel's raw inner products, S is Q or, normalised, Q_ij / sqrt(Q_ii Q_jj).
A sequence with no word has S_ii = 1 and is similar to no other, so the identity
kernel is the one that has no words.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.jit import njit
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.mismatch import LONGEST_TRANSFORMED, Kmers, Mismatch
from q2_otukernel.core.kernels.panels import LANES, get_row, new_panel, set_row, zero_row
from q2_otukernel.core.kernels.spectrum import Spectrum
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.kernels.words import UNPAIRED, NumberedWords
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans, stream_blocks

MOST_COMPARISONS = 5 * 10**14  # hours of work

Span = tuple[int, int]


class Similarity:
    """One kernel's S over one set of sequences. Only ``matrix`` ever holds it."""

    def __init__(
        self, kernel: Kernel, size: int, terms: Sequence[Spectrum | Mismatch]
    ) -> None:
        self.kernel, self._size, self._terms = kernel, size, terms
        diagonal = sum((term.diagonal for term in terms), np.zeros(size))
        self._wordless = np.flatnonzero(diagonal == 0)
        diagonal[self._wordless] = 1
        self._squared_norms = diagonal if kernel.normalize else np.ones(size)
        self.diagonal = diagonal / self._squared_norms
        self._scale = 1 / np.sqrt(self._squared_norms)

    def matrix(self) -> np.ndarray:
        """Return S, exactly symmetric: Q is in whole numbers, which floats hold."""
        self._require_comparable()
        out = np.empty((self._size, self._size))

        def fill(span: Span) -> None:
            out[slice(*span)] = self._columns(span)[:, : span[1] - span[0]].T

        map_blocks(fill, spans(self._size, LANES), str(self.kernel))
        return out

    def times(self, dense: np.ndarray) -> np.ndarray:
        """Return ``S @ dense``, for a vector or a matrix with a row for each feature."""
        columns = dense.reshape(self._size, -1)
        out = np.empty(columns.shape)

        def by_columns(span: Span) -> None:
            out[slice(*span)] = self._columns(span)[:, : span[1] - span[0]].T @ columns

        def by_products(span: Span) -> None:
            panel, width = new_panel(self._size), span[1] - span[0]
            panel[:, :width] = columns[:, slice(*span)]
            out[:, slice(*span)] = self._product(panel)[:, :width]

        if self._needs_columns(columns.shape[1]):
            map_blocks(by_columns, spans(self._size, LANES), str(self.kernel))
        else:
            map_blocks(by_products, spans(columns.shape[1], LANES), str(self.kernel))
        return out.reshape(dense.shape)

    def gram(self, x: Profiles, y: Profiles | None = None) -> np.ndarray:
        """Return ``X S Y'``, or the exactly symmetric ``X S X'``."""
        right = x if y is None else y
        if self._needs_columns(len(right)):
            out = self._gram_by_columns(x, right)
        else:
            out = self._gram_by_products(x, right, upper=y is None)
        if y is None:
            map_blocks(partial(_mirror, out), spans(len(out), 256))
        return out

    def _gram_by_products(self, x: Profiles, y: Profiles, upper: bool) -> np.ndarray:
        out = np.empty((len(x), len(y)))

        def fill(span: Span) -> None:
            rows = span[1] if upper else len(x)
            product = _left_product(x, rows, self._product(_as_panel(y, span)))
            out[:rows, slice(*span)] = product[:, : span[1] - span[0]]

        map_blocks(fill, spans(len(y), LANES), str(self.kernel))
        return out

    def _gram_by_columns(self, x: Profiles, y: Profiles) -> np.ndarray:
        """Add up ``X[:, j] (Y S[:, j])'`` over the features j, in order."""
        out, shifts = np.zeros((len(x), len(y))), np.zeros(len(y))
        by_feature, blocks = x.matrix.tocsc(), spans(self._size, LANES)

        def multiply(span: Span) -> np.ndarray:
            return _left_product(y, len(y), self._columns(span)).T.copy()

        for (start, stop), rows in zip(
            blocks, stream_blocks(multiply, blocks, str(self.kernel)), strict=True
        ):
            ends = by_feature.indptr[start : stop + 1]
            _add_outer_products(ends, by_feature.indices, by_feature.data, rows, out)
            shifts += rows[: max(min(stop, x.shifted) - start, 0)].sum(axis=0)
        for sample in np.flatnonzero(x.shift):
            out[sample] -= x.shift[sample] * shifts
        return out

    def _needs_columns(self, products: int) -> bool:
        """Say whether to go through S's own columns in place of so many products."""
        term = self._terms[0] if self._terms else None
        if not isinstance(term, Mismatch) or term.prefers_transform(products):
            return False
        self._require_comparable()
        return True

    def _require_comparable(self) -> None:
        for term in self._terms:
            if isinstance(term, Mismatch) and term.comparisons > MOST_COMPARISONS:
                raise InputError(
                    f"Use k of at most {LONGEST_TRANSFORMED}, another kernel, or fewer "
                    f"features: {self.kernel} would compare {term.comparisons:.1e} pairs "
                    f"of k-mers, and the limit is {MOST_COMPARISONS:.0e}."
                )

    def _product(self, panel: np.ndarray) -> np.ndarray:
        """Return ``S panel``, overwriting the panel."""
        used, out = np.empty(self._size, bool), new_panel(self._size)
        _scale_rows(panel, self._scale, used)
        out[self._wordless] = panel[self._wordless]
        for term in self._terms:
            term.add_product(panel, used, out)
        out *= self._scale[:, None]
        return out

    def _columns(self, span: Span) -> np.ndarray:
        """Return some columns of S, as a panel."""
        start, stop = span
        chosen, out = new_panel(self._size), new_panel(self._size)
        np.fill_diagonal(chosen[start:stop], 1)
        used = np.zeros(self._size, bool)
        used[start:stop] = True
        out[self._wordless] = chosen[self._wordless]
        for term in self._terms:
            if isinstance(term, Mismatch):
                term.add_columns(start, stop, out)
            else:
                term.add_product(chosen, used, out)
        norms = self._squared_norms
        out[:, : stop - start] /= np.sqrt(np.outer(norms, norms[start:stop]))
        return out


def similarity(kernel: Kernel, sequences: Sequences) -> Similarity:
    return next(similarities([kernel], sequences))


def similarities(kernels: Iterable[Kernel], sequences: Sequences) -> Iterator[Similarity]:
    """Yield each kernel's S. Neighbours with the same k share their words."""

    @lru_cache(1)
    def kmers(k: int) -> Kmers:
        return Kmers(NumberedWords.of(sequences, k), k)

    def spectrum(k: int, gap: int) -> Spectrum:
        return Spectrum(NumberedWords.of(sequences, k, gap))

    pairs: dict[int, list[Spectrum]] = {}
    for kernel in kernels:
        terms: Sequence[Spectrum | Mismatch] = []
        if kernel.name == "spectrum":
            terms = [spectrum(kernel.k, UNPAIRED)]
        elif kernel.name == "mismatch":
            terms = [Mismatch(kmers(kernel.k), kernel.mismatches)]
        elif kernel.name == "gappy-pair":
            by_gap = pairs.get(kernel.k, [])
            pairs = {kernel.k: by_gap}
            missing = range(len(by_gap), kernel.gaps + 1)
            by_gap += map_blocks(partial(spectrum, kernel.k), missing)
            terms = by_gap[: kernel.gaps + 1]
        yield Similarity(kernel, len(sequences), terms)


def _as_panel(profiles: Profiles, span: Span) -> np.ndarray:
    """Return some samples as the columns of a panel."""
    start, stop = span
    matrix, panel = profiles.matrix, new_panel(profiles.matrix.shape[1])
    entries = slice(matrix.indptr[start], matrix.indptr[stop])
    lanes = np.repeat(np.arange(stop - start), np.diff(matrix.indptr[start : stop + 1]))
    panel[matrix.indices[entries], lanes] = matrix.data[entries]
    panel[: profiles.shifted, : stop - start] -= profiles.shift[start:stop]
    return panel


def _left_product(profiles: Profiles, rows: int, panel: np.ndarray) -> np.ndarray:
    """Return the first rows of ``X panel``."""
    matrix, out = profiles.matrix, new_panel(rows)
    _sparse_product(matrix.indptr, matrix.indices, matrix.data, panel, out)
    if profiles.shifted:
        out -= np.outer(profiles.shift[:rows], panel[: profiles.shifted].sum(axis=0))
    return out


@njit
def _scale_rows(panel: np.ndarray, scale: np.ndarray, used: np.ndarray) -> None:
    """Also mark the rows that are not zero: a few samples hold few of the features."""
    for row in range(len(panel)):
        nonzero = 0
        for lane in range(panel.shape[1]):
            nonzero += panel[row, lane] != 0
        used[row] = nonzero > 0
        if nonzero:
            set_row(panel, row, get_row(panel, row) * scale[row])


@njit
def _sparse_product(
    ends: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        total = zero_row()
        for entry in range(ends[row], ends[row + 1]):
            total += get_row(panel, columns[entry]) * values[entry]
        set_row(out, row, total)


@njit
def _add_outer_products(
    ends: np.ndarray,
    samples: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    for j in range(len(ends) - 1):
        for entry in range(ends[j], ends[j + 1]):
            value, source, target = values[entry], rows[j], out[samples[entry]]
            for column in range(len(target)):
                target[column] += value * source[column]


def _mirror(square: np.ndarray, span: Span) -> None:
    """Copy some columns of the upper triangle to the lower."""
    start, stop = span
    square[start:stop, :start] = square[:start, start:stop].T
    corner = square[start:stop, start:stop]
    corner[:] = np.triu(corner) + np.triu(corner, 1).T
