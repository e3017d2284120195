"""What a model relies on: the held-out correlation that it loses when a clade is shuffled.

Relatives vary together, so no single feature's effect need be clear. A clade is shuffled
whole: each sample takes its features, and the clades within it, from another sample.
The sample is then predicted by the model without its subject, in closed form.

The loss is the fall in the covariance of the trait with the model's latent function,
over the product of their SDs before the shuffle. Unlike an error, it does not vanish
when other clades say the same: each then has its part.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from q2_otukernel.core.gp.conditioning import Conditioned
from q2_otukernel.core.gp.coordinates import Coordinates, Part, coordinates
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.fitting import LEAST_POOLED_WORK, left_out_mixture, pooled
from q2_otukernel.core.gp.intervals import Jackknife
from q2_otukernel.core.gp.model import Clades, Member, Training, TraitModel
from q2_otukernel.core.gp.sampling import evenly_drawn
from q2_otukernel.core.gp.thinned import clades_of, lineages
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.threads import map_jobs

CLADES = 24
# Predictions for each clade: a small study is shuffled several times, a large one in part.
_PREDICTIONS, _MOST_SHUFFLES = 300, 10
# Rarer features stay in place, where they hardly count.
_MOST_FEATURES = 1_500
# Sequences that are about 95% alike stay together.
_LOWEST_SPLIT = 0.4
_ROUNDING = 1e-6
_MOST_EXPONENT = 80  # of a single-precision number


@dataclass(frozen=True, eq=False)
class Reliance:
    """A row of ``table`` for each clade, most needed first, with its ``features``.

    ``left_out`` is the members' forecast of each training subject, with nothing shuffled.
    """

    table: pd.DataFrame
    features: list[np.ndarray]
    left_out: Forecast


def reliance(model: TraitModel, grams: Grams) -> Reliance:
    """``grams`` are of the model's own table."""
    training, counts = model.training, model.table.matrix
    clades = model.clades or clades_of(counts, model.sequences)
    samples = np.bincount(counts.indices, minlength=counts.shape[1])
    nodes = _cut(clades, samples)
    features = [
        np.flatnonzero(np.isin(clades.homes, each) & (samples > 0)) for each in nodes
    ]
    common = np.argsort(-samples, kind="stable")[:_MOST_FEATURES]
    moved = [each[np.isin(each, common)] for each in features]
    kept = [i for i, each in enumerate(moved) if len(each)]
    nodes, features, moved = ([x[i] for i in kept] for x in (nodes, features, moved))

    drawn = evenly_drawn(training, _PREDICTIONS, 0).rows
    shuffles = min(_PREDICTIONS // len(drawn), _MOST_SHUFFLES)
    rng = np.random.default_rng(0)
    rows = np.tile(drawn, shuffles)
    donors = np.concatenate([rng.permutation(drawn) for _ in range(shuffles)])
    known = grams.of_members(model.members, training.depth)
    spaces = coordinates(model, grams)
    shufflers = map_jobs(
        lambda member: _Shuffler(model, member, known[member], rows, donors),
        model.members,
        None,
        small=pooled(len(training.rows) ** 3),
    )
    means = np.zeros((len(training.targets), len(drawn)))
    shifts = np.zeros((len(nodes), len(means), len(rows)))
    for member, shuffler in zip(model.members, shufflers, strict=True):
        means += member.weight * shuffler.means[:, : len(drawn)]
        shifts += member.weight * shuffler.shifts(spaces[member.candidate], moved, nodes)
    scaled = np.tile(_scaled_targets(training, drawn, means), shuffles)
    subjects = pd.factorize(training.subjects[drawn])[0]
    jackknife = Jackknife(subjects if subjects.any() else np.arange(len(drawn)), False)
    reads, records = model.table.feature_totals, []
    for i, own in enumerate(features):
        losses = -(shifts[i] * scaled).sum(axis=0).reshape(shuffles, -1).mean(axis=0)
        found = asdict(jackknife.plain(jackknife.mean(losses), np.inf))
        records.append(
            {
                "loss": found.pop("value"),
                **found,
                "features": len(own),
                "share_of_reads": reads[own].sum() / reads.sum(),
            }
        )
    table = pd.DataFrame(records).sort_values("loss", ascending=False, kind="stable")
    weights = [member.weight for member in model.members]
    return Reliance(
        table.reset_index(drop=True),
        [features[i] for i in table.index],
        left_out_mixture(model, [each.left_out for each in shufflers], weights),
    )


def _cut(clades: Clades, samples: np.ndarray) -> list[np.ndarray]:
    """Return the nodes of each clade: the tree is split where it is heavy and deep."""
    above = lineages(clades).tocsc()
    weights = np.bincount(clades.homes, samples, above.shape[0]) @ above * clades.heights
    weights[clades.heights < _LOWEST_SPLIT] = 0
    roots = [len(clades.parents) - 1]
    # Some clades hold one rare feature, so the cut takes more and keeps the widespread.
    while len(roots) < 2 * CLADES and weights[roots].max() > 0:
        split = roots.pop(int(weights[roots].argmax()))
        roots += [
            int(each) for each in np.flatnonzero(clades.parents == split) if each != split
        ]
    sizes = np.bincount(clades.homes, samples, above.shape[0]) @ above
    return [
        above[:, each].indices for each in sorted(roots, key=lambda x: -sizes[x])[:CLADES]
    ]


class _Shuffler:
    """One member's left-out means at ``rows``, as parts of them come from ``donors``."""

    def __init__(
        self,
        model: TraitModel,
        member: Member,
        known: Products,
        rows: np.ndarray,
        donors: np.ndarray,
    ) -> None:
        training = model.training
        self._covariance, kernel = Covariance.of(member, known)
        self._own, self._rows, self._donors = known.take(rows), rows, donors
        units = training.subjects if training.repeats else np.arange(len(kernel))
        wanted, positions = np.unique(units[rows], return_inverse=True)
        groups = [np.flatnonzero(units == each) for each in wanted]
        weights, left_out = [], []
        for each in Conditioned.each(member.posteriors, kernel, training.basis):
            weights.append(
                each.posterior.variance * each.weights_without(groups)[positions]
            )
            left_out.append(each.left_out(training.repeats))
        self._weights, self.left_out = np.array(weights), Forecast.of(left_out)
        terms = self._weights * kernel[rows]
        self.means, self._terms = terms.sum(axis=2), terms.astype(np.float32)

    def shifts(
        self, space: Coordinates, features: list[np.ndarray], nodes: list[np.ndarray]
    ) -> np.ndarray:
        """Return clades by functions by rows."""
        parts, samples = list(space.parts(features, nodes)), self._own.cross.shape[1]
        shared = samples**3 >= LEAST_POOLED_WORK
        return np.array(map_jobs(self._shift, parts, None, small=shared))

    def _shift(self, part: Part) -> np.ndarray:
        own, (cross, squares) = self._own, part.changes(self._rows, self._donors)
        if self._covariance.name == "rbf":
            # Each value of the kernel changes by a factor, whose exponential is several
            # times as fast in single precision.
            cross -= squares[:, None] / 2
            cross /= self._covariance.lengthscale**2
            factors = np.exp(np.minimum(cross, _MOST_EXPONENT, dtype=np.float32))
            return np.einsum("fij,ij->fi", self._terms, factors - 1)
        cross += own.cross
        moved = replace(own, cross=cross, squares=own.squares + squares)
        kernel = self._covariance.matrix(moved)
        return np.einsum("fij,ij->fi", self._weights, kernel) - self.means


def _scaled_targets(training: Training, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return what the covariates leave of the trait, over its SD and that of ``means``."""
    basis = np.column_stack([np.ones(len(rows)), training.basis[rows]])
    targets, means = (
        each - (basis @ np.linalg.lstsq(basis, each.T, rcond=None)[0]).T
        for each in (training.targets[:, rows], means)
    )
    sizes = np.linalg.norm(targets) * np.linalg.norm(means) / len(basis)
    return targets / max(sizes, _ROUNDING)
