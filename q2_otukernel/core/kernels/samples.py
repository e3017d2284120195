"""Kernels and distances between samples, of one table or of two."""

import numpy as np
from scipy import sparse

from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.transforms import Profiles
from q2_otukernel.core.panels import LANES
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import map_blocks, spans, thread_count

_NEW_SAMPLES_AT_ONCE = 2048
_ROUNDING = 1e-14
# For each base: while one term's words are numbered, and once they are.
_NUMBERING_BYTES, _HELD_BYTES = 24, 5


def by_first_sample(
    counts: sparse.csr_matrix, sequences: Sequences
) -> tuple[sparse.csr_matrix, Sequences]:
    """Put features in order of the first sample that has each; absent ones come last.

    A Gram matrix then takes about half as long: its first samples need few features.
    """
    by_feature = counts.tocsc()
    firsts = np.append(by_feature.indices, 0)[by_feature.indptr[:-1]]
    absent = np.diff(by_feature.indptr) == 0
    order = np.argsort(np.where(absent, counts.shape[0], firsts), kind="stable")
    return by_feature[:, order].tocsr(), sequences.take(order)


def gram_bytes(kernel: Kernel, sequences: Sequences, samples: int) -> int:
    """Estimate the memory that ``X S X'`` takes: itself, the words, and the panels."""
    terms = kernel.gaps + 1 if kernel.k else 0
    a_letter = _NUMBERING_BYTES * min(terms, thread_count()) + _HELD_BYTES * kernel.gaps
    panels = 2 * (min(thread_count(), -(-samples // LANES)) + 1)
    return (
        8 * samples**2
        + a_letter * len(sequences.letters)
        + panels * 8 * LANES * len(sequences)
    )


def to_distances(gram: np.ndarray) -> np.ndarray:
    """Overwrite a symmetric ``X S X'`` with the distances ``sqrt((x - y)' S (x - y))``."""
    squares = gram.diagonal().copy()

    def convert(span: tuple[int, int]) -> None:
        rows = gram[slice(*span)]
        rows *= -2
        both = squares[slice(*span), None] + squares
        rows += both
        # What is left between equal samples is a rounding error.
        rows[rows <= _ROUNDING * both] = 0
        np.sqrt(rows, out=rows)

    map_blocks(convert, spans(len(gram), 64))
    return gram


def cross_gram(
    kernel: Kernel,
    sequences: Sequences,
    profiles: Profiles,
    new_sequences: Sequences,
    new_profiles: Profiles,
) -> tuple[np.ndarray, np.ndarray]:
    """Compare new samples, which have features of their own, with known ones.

    The columns of ``profiles`` (X) and ``new_profiles`` (Y) follow their sequences.
    Return ``Y S X'``, a row for each new sample, and the diagonal of ``Y S Y'``.
    Both tables must have had the same frozen transform.
    """
    joint, columns = sequences.extended(new_sequences)
    x = _moved(profiles.matrix, np.arange(len(sequences)), len(joint))
    y = _moved(new_profiles.matrix, columns, len(joint))
    s = similarity(kernel, joint)
    cross, squares = np.empty((y.shape[0], len(profiles))), np.empty(y.shape[0])
    for start, stop in spans(len(cross), _NEW_SAMPLES_AT_ONCE):
        new = Profiles(y[start:stop], new_profiles.shift[start:stop], profiles.shifted)
        both = Profiles(
            sparse.vstack([x, new.matrix], format="csr"),
            np.concatenate([profiles.shift, new.shift]),
            profiles.shifted,
        )
        gram = s.gram(both, new)
        cross[start:stop] = gram[: len(profiles)].T
        squares[start:stop] = gram[len(profiles) :].diagonal()
    return cross, squares


def _moved(matrix: sparse.csr_matrix, columns: np.ndarray, width: int) -> sparse.csr_matrix:
    """Move each column to its place in a wider matrix, adding those that meet."""
    entries = matrix.tocoo()
    places = entries.row, columns[entries.col]
    return sparse.csr_matrix((entries.data, places), (matrix.shape[0], width))
