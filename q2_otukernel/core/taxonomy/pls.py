"""Partial least squares of taxon membership Y on word profiles X, for PLSNN.

This is PLS2 as NIPALS defines it, with X and Y centred and unscaled. The weights w
of a component are the leading left singular vector of X'Y, and its scores are
t = Xw, both after X is deflated by the earlier scores.

Deflating X would fill a sparse matrix, so X is only ever multiplied with vectors.
With T the earlier scores at unit length, the deflated X is (I - TT')X; the Gram
matrix Y'XX'Y, taxa by taxa, changes by rank two with each component. The projection
is kept in dual form: a profile's scores are its centred products with the
references' profiles, times ``duals``.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator, eigsh

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.core.taxonomy.reference import Reference, require_room
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks, progress, spans, stream_blocks

MOST_COMPONENTS = 2000
MOST_SEQUENCES, MOST_TAXA = 50_000, 8_000

# Components end once the covariance left is this fraction of the first one's.
_EXHAUSTED = 1e-11
_DENSE_TAXA = 64  # up to here, finding every eigenvector is quicker than iterating
_BAND = 1024  # the sequences that a thread takes at a time


def fit_projection(reference: Reference, k: int, components: int) -> dict[str, np.ndarray]:
    """Fit ``components``, or for 0 the paper's most: min(N - 1, 4^k - 1, 2000)."""
    if len(reference) > MOST_SEQUENCES or len(reference.taxa) > MOST_TAXA:
        raise InputError(
            f"Choose another method: plsnn takes at most {MOST_SEQUENCES:,} sequences in "
            f"{MOST_TAXA:,} taxa, and this reference has {len(reference):,} in "
            f"{len(reference.taxa):,}."
        )
    most = min(len(reference) - 1, 4**k - 1, components or MOST_COMPONENTS)
    # Two copies of the profiles, four of the scores, and two square matrices.
    squares = len(reference.taxa) ** 2 + most**2
    needed = 24 * reference.offsets[-1] + 8 * (4 * most * len(reference) + squares)
    require_room(needed, len(reference))
    profiles = _profiles(reference, k)
    scores, duals = _components(profiles, reference, k, most)
    # Equal profiles have equal scores but for rounding, which must not break their tie.
    fingerprints = profiles @ np.random.default_rng(0).random(4**k)
    _, firsts, point_of = np.unique(fingerprints, return_index=True, return_inverse=True)
    return {
        "centre": profiles @ np.asarray(profiles.mean(axis=0)).ravel(),
        "duals": duals.astype(np.float32, order="C"),
        "points": scores[firsts].astype(np.float32, order="C"),
        "point_of": point_of,
    }


def checked_shapes(model: Model) -> dict[str, tuple[int, ...]]:
    count, point_of = len(model.reference), model.learned["point_of"]
    points, components = model.learned["points"].shape
    if point_of.dtype != np.int64 or ((point_of < 0) | (point_of >= points)).any():
        raise ValueError("its projection cannot be right")
    return {
        "centre": (count,),
        "duals": (count, components),
        "points": (points, components),
        "point_of": (count,),
    }


def _profiles(reference: Reference, k: int) -> sparse.csr_matrix:
    def rows(span: tuple[int, int]) -> sparse.csr_matrix:
        block = Words.of(reference, k, span=span).profiles(k, np.float64)
        block.sum_duplicates()
        return block

    return sparse.vstack(map_blocks(rows, spans(len(reference), _BAND)), format="csr")


def _components(
    profiles: sparse.csr_matrix, reference: Reference, k: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and the duals, each with a row for each reference."""
    units, sources = np.zeros((2, most, len(reference)))
    # XX' sources[a] is the sum over b of overlaps[a, b] units[b].
    overlaps = np.zeros((most, most))
    gram = _cross_gram(profiles, reference)
    found, bands = Words.of(reference, k), spans(len(reference), _BAND)
    scales = 1 / np.maximum(found.counts, 1)

    def similarity(vector: np.ndarray) -> np.ndarray:
        """Multiply by XX'. The vector sums to zero, so X' needs no centring."""
        scaled = scales * vector
        parts = stream_blocks(lambda band: found.scatter(scaled, band, k), bands)
        weights = sum(parts, np.zeros(4**k))
        sums = map_blocks(lambda band: found.sums(weights, band), bands)
        product = scales * np.concatenate(sums)
        return product - product.mean()

    def by_taxon(vector: np.ndarray) -> np.ndarray:
        return np.add.reduceat(vector, reference.starts[:-1])

    loadings = np.zeros((most, len(gram)))  # Y't for each unit score t
    floor = _EXHAUSTED * np.square(profiles.data).sum()
    count = 0
    for a in progress(range(most), "Fitting components", most):
        covariance, direction = _leading_pair(gram)
        if covariance <= floor:
            break
        earlier = units[:a]
        source = direction[reference.taxon_of]
        source = source - source.mean() - loadings[:a] @ direction @ earlier
        sources[a] = source / np.sqrt(covariance)  # w = X' source has unit length
        score = similarity(sources[a])
        overlaps[a, :a] = earlier @ score
        score -= overlaps[a, :a] @ earlier
        overlaps[a, a] = np.linalg.norm(score)
        units[a] = score / overlaps[a, a]
        # Deflation takes p q' from X'Y, where p = X't and q = Y't.
        loadings[a] = by_taxon(units[a])
        image = similarity(units[a])
        crossed = by_taxon(image) - earlier @ image @ loadings[:a]
        crossed -= units[a] @ image / 2 * loadings[a]
        gram = blas.dsyr2(-1.0, crossed, loadings[a], a=gram, overwrite_a=True)
        count = a + 1
    lengths = overlaps.diagonal()[:count]
    duals = sources[:count]
    for start, stop in spans(len(reference) if count else 0, 4096):
        duals[:, start:stop] = linalg.solve_triangular(
            overlaps[:count, :count], duals[:, start:stop], lower=True
        )
    return units[:count].T * lengths, duals.T * lengths


def _cross_gram(profiles: sparse.csr_matrix, reference: Reference) -> np.ndarray:
    """Return Y'XX'Y for centred X."""
    members = np.ones(len(reference)), np.arange(len(reference)), reference.starts
    sums = (sparse.csr_matrix(members) @ profiles).tocsc()
    mean = np.asarray(profiles.mean(axis=0)).ravel()
    gram = np.zeros((len(reference.taxa),) * 2, order="F")
    seen = np.flatnonzero(mean)
    for start, stop in spans(len(seen), 256):
        words = seen[start:stop]
        block = sums[:, words].toarray() - np.outer(reference.sizes, mean[words])
        gram = blas.dsyrk(1.0, block, beta=1.0, c=gram, overwrite_c=True)
    return gram


def _leading_pair(gram: np.ndarray) -> tuple[float, np.ndarray]:
    """Find the largest eigenvalue and its vector, from the upper triangle."""
    if len(gram) <= _DENSE_TAXA:
        values, vectors = np.linalg.eigh(gram, UPLO="U")
    else:
        product = LinearOperator(
            gram.shape, lambda x: blas.dsymv(1.0, gram, x), dtype=float
        )
        start = np.random.default_rng(0).normal(size=len(gram))
        values, vectors = eigsh(product, 1, which="LA", v0=start, tol=1e-6)
    return values[-1], vectors[:, -1]
