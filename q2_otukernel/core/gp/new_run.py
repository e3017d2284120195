"""The samples of another run, set beside a model's own: their depths and products."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from q2_otukernel.core.gp.candidates import Candidate
from q2_otukernel.core.gp.covariance import Products
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.model import Member, TraitModel
from q2_otukernel.core.gp.thinned import Thinned, with_new_features
from q2_otukernel.core.kernels.samples import cross_gram
from q2_otukernel.core.sequences.encoding import Sequences


class NewRun:
    """``counts`` and ``sequences`` are in the model's terms, as matching.py gives them."""

    def __init__(
        self, model: TraitModel, counts: sparse.csr_matrix, sequences: Sequences
    ) -> None:
        self._model, self._counts, self._sequences = model, counts, sequences
        if model.clades and any(member.candidate.by_depth for member in model.members):
            # Both tables get a column for each feature of either.
            joint, columns = model.sequences.extended(sequences)
            self._clades = with_new_features(model.clades, joint)
            moves = sparse.identity(len(joint), format="csr")
            known = model.table.matrix @ moves[: len(model.sequences)]
            self._joint_known = known.sorted_indices()
            self._joint_new = (counts @ moves[columns]).sorted_indices()

    def rows_by_depth(self) -> dict[Depth | None, np.ndarray]:
        """Return the samples to predict at each depth: the model's, or a lower one."""
        depth, rows = self._model.training.depth, np.arange(self._counts.shape[0])
        if not (depth and any(member.candidate.thinned for member in self._model.members)):
            return {depth: rows}
        reads = depth.reached(self._counts)
        return {
            replace(depth, reads=float(each)): rows[reads == each]
            for each in np.unique(reads)
        }

    def products(
        self, known: dict[Member, Products], rows: np.ndarray, depth: Depth | None
    ) -> Iterator[tuple[Member, Products]]:
        """Yield each member, with some samples' inner products with the training ones.

        ``known`` has the training samples' own products, at the same ``depth``.
        """
        if depth and any(member.candidate.by_depth for member in known):
            training = Thinned(self._joint_known, self._clades, depth)
            new = Thinned(self._joint_new[rows], self._clades, depth)
        for member, own in known.items():
            if (candidate := member.candidate).by_depth:
                x = new[candidate.transform, candidate.clades]
                cross = training[candidate.transform, candidate.clades].gram(x).T
                squares, spreads = x.squares, x.spreads
            else:
                cross, squares = self._string_products(candidate, rows)
                spreads = np.zeros(len(rows))
            yield member, replace(own, cross=cross, squares=squares, spreads=spreads)

    def _string_products(
        self, candidate: Candidate, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        model = self._model
        transform = candidate.transformer(len(model.sequences))
        known = model.sequences, transform(model.table.matrix)
        new = self._sequences, transform(self._counts[rows])
        return cross_gram(candidate.kernel, *known, *new)
