"""The linear model behind a test, and the other models that chance could have given.

The tested columns are cleared of the covariates, rearranged, and cleared again (Dekker
and others' method). The communities stay as they are, so their kernel is adjusted once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from q2_otukernel.core.design.products import residual_kernel
from q2_otukernel.core.mmd.permutations import Permutations
from q2_otukernel.core.mmd.units import (
    FREE,
    MIXED,
    WHOLE,
    WITHIN,
    Rows,
    averaging,
    codes_of,
    varies_within,
)

# A column is redundant if less than this share of its length is its own.
_REDUNDANT = 1e-8
# Labels with so few arrangements allow no p below 0.05, and are dealt as they are. Clearing
# them would tell equal labels apart: three cages against three would seem to allow 1/60.
_FEW_ARRANGEMENTS = 20


@dataclass(frozen=True, eq=False)
class Question:
    """Whether communities differ with ``values``: floats, or else group labels.

    With an ``interaction``, whether that difference depends on those other values.
    ``nesting`` has each sample's subject and then the levels above, innermost first.
    ``covariates`` are samples by columns. With ``independent_samples``, the samples of a
    subject may be permuted.
    """

    values: np.ndarray
    nesting: Sequence[np.ndarray] = ()
    covariates: np.ndarray | None = None
    interaction: np.ndarray | None = None
    independent_samples: bool = False

    def take(self, samples: np.ndarray) -> "Question":
        return replace(
            self,
            values=self.values[samples],
            nesting=[level[samples] for level in self.nesting],
            covariates=None if self.covariates is None else self.covariates[samples],
            interaction=None if self.interaction is None else self.interaction[samples],
        )

    @property
    def factors(self) -> list[np.ndarray]:
        return (
            [self.values] if self.interaction is None else [self.values, self.interaction]
        )

    @cached_property
    def tested(self) -> np.ndarray:
        """The columns whose effect is in question: samples by columns."""
        return products(*map(columns_of, self.factors))

    @cached_property
    def adjusted(self) -> np.ndarray:
        """The other columns of the model, which for an interaction has the main effects."""
        blocks = [] if self.interaction is None else list(map(columns_of, self.factors))
        given = (
            np.empty((len(self.values), 0)) if self.covariates is None else self.covariates
        )
        return np.hstack([given, *blocks])


def columns_of(values: np.ndarray) -> np.ndarray:
    """Standardise numbers, or give each group a column of 0 and 1."""
    if values.dtype.kind == "f":
        return (values[:, None] - values.mean()) / (values.std() or 1)
    return 1.0 * (values[:, None] == np.unique(values))


def products(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    """Multiply each column of one block by each of another."""
    if second is None:
        return first
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


@dataclass(frozen=True, eq=False)
class Fit:
    """Some tested columns, once the ``rows``' strata and the covariates are taken out.

    ``adjusted`` is an orthonormal basis of the covariates, and ``tested`` of what the
    columns add. ``coefficients`` turn the latter's scores into the columns' effects.
    """

    rows: Rows
    adjusted: np.ndarray
    tested: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, rows: Rows, tested: np.ndarray, covariates: np.ndarray) -> "Fit":
        """The columns have an entry for each sample."""
        tested, covariates = rows.means @ tested, rows.means @ covariates
        # A covariate may act otherwise between subjects than within them.
        covariates = products(columns_of(rows.levels), covariates)
        adjusted = _decomposed(rows.deviations(covariates), covariates)[0]
        own = rows.deviations(tested)
        basis, lengths, directions = _decomposed(
            own - adjusted @ (adjusted.T @ own), tested
        )
        return cls(rows, adjusted, basis, directions.T / lengths)

    @property
    def tested_df(self) -> int:
        return self.tested.shape[1]

    @property
    def residual_df(self) -> int:
        fitted = self.rows.strata.max() + 1 + self.adjusted.shape[1] + self.tested_df
        return int(len(self.rows) - fitted)

    @cached_property
    def freedom(self) -> np.ndarray:
        """The share of each row's noise that the strata and covariates leave."""
        return 1 - self.rows.intercepts**2 - np.square(self.adjusted).sum(axis=1)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Take the strata and covariates out of values that have an entry for each row."""
        values = self.rows.deviations(values)
        return values - self.adjusted @ (self.adjusted.T @ values)

    def residual_kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the inner products of the rows' ``residuals``, as a new matrix."""
        if not self.rows.strata.any():
            basis = np.column_stack([self.rows.intercepts, self.adjusted])
            return residual_kernel(kernel, basis)
        kernel = self.rows.deviation_kernel(kernel)
        if self.adjusted.size:
            residual_kernel(kernel, self.adjusted, out=kernel)
        return kernel

    def of_kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Return the ``residual_kernel`` of the rows, from the samples' kernel."""
        return self.residual_kernel(self.rows.kernel(kernel))


@dataclass(frozen=True, eq=False)
class Design:
    """A question's model, and what may be rearranged in it.

    *Cards* are dealt to *places*, and only within a ``deck``. The tested columns of row r
    are the card at the place ``places[r]``, times ``patterns[r]``:

        a permuted row       the cards are the rows' own columns, and the pattern is 1
        a reversed subject   a deck of +1 and -1, and the pattern is its own columns
        arm by visit         the cards are the subjects' arms, and the pattern the visits

    The rows of one place are not independent of each other. ``labels`` number the value
    that each row's card stands for, and are -1 for a reversed row. ``levels`` say what is
    rearranged, as ``Rows`` numbers them.
    """

    question: Question
    fit: Fit
    cards: np.ndarray
    decks: np.ndarray
    places: np.ndarray
    patterns: np.ndarray
    labels: np.ndarray
    levels: list[int]

    @classmethod
    def of(cls, question: Question) -> "Design":
        nesting = [codes_of(level) for level in question.nesting]
        if nesting and nesting[0].max() + 1 == len(nesting[0]) and len(nesting) == 1:
            nesting = []
        labels = codes_of(*question.factors)
        reverses = bool(nesting) and not question.independent_samples
        kinds = codes_of(labels, question.adjusted)
        rows = Rows.of(labels, kinds, nesting, merge_replicates=reverses)
        if nesting and question.interaction is not None:
            changing = [varies_within(nesting[0], each).any() for each in question.factors]
            if sum(changing) == 1:
                inner, outer = question.factors[:: 1 if changing[0] else -1]
                return cls._of_changes(question, rows, nesting, inner, outer)
        fit = Fit.of(rows, question.tested, question.adjusted)
        signed = (rows.levels == 0) & reverses
        few = Permutations(labels[rows.firsts], rows.strata, _FEW_ARRANGEMENTS - 1, 0).exact
        columns = _dealt_columns(question, fit, as_given=few and not signed.any())
        cards, decks = columns[~signed], rows.strata[~signed]
        places = np.cumsum(~signed) - 1
        if signed.any():
            outermost = codes_of(nesting[-1][rows.firsts[signed]])
            places[signed] = len(cards) + 2 * outermost
            pairs = np.arange(2 * outermost.max() + 2)
            signs = np.outer(1 - 2 * (pairs % 2), np.ones(columns.shape[1]))
            cards = np.vstack([cards, signs])
            decks = np.append(decks, len(rows) + pairs // 2)
        patterns = np.where(signed[:, None], columns, 1)
        levels = np.unique(rows.levels[~signed]).tolist()
        labels = np.where(signed, -1, labels[rows.firsts])
        return cls(question, fit, cards, codes_of(decks), places, patterns, labels, levels)

    @classmethod
    def _of_changes(
        cls,
        question: Question,
        rows: Rows,
        nesting: list[np.ndarray],
        inner: np.ndarray,
        outer: np.ndarray,
    ) -> "Design":
        """Ask whether changes with ``inner`` differ with ``outer``, which subjects keep."""
        rows = rows.take((rows.levels == 0) & varies_within(nesting[0], inner)[rows.firsts])
        changing = np.flatnonzero(varies_within(nesting[0], inner))
        arms = codes_of(outer[changing])
        units = Rows.of(arms, arms, [codes_of(level[changing]) for level in nesting], True)
        # A subject that no other can be compared with has no unit, and a card of zeros.
        unit_of = np.full(len(outer), len(units))
        members = units.means.tocoo()
        unit_of[changing[members.col]] = members.row
        nothing = np.empty((len(outer), 0))
        cards = Fit.of(units, columns_of(outer[changing]), nothing[changing]).tested
        cards = np.vstack([cards, np.zeros(cards.shape[1])])
        patterns = Fit.of(rows, columns_of(inner), nothing).tested
        return cls(
            question,
            Fit.of(rows, question.tested, question.adjusted),
            np.repeat(cards, patterns.shape[1], axis=1),
            np.append(units.strata, units.strata.max() + 1),
            unit_of[rows.firsts],
            np.tile(patterns, cards.shape[1]),
            codes_of(outer[rows.firsts]),
            np.unique(units.levels).tolist(),
        )

    def rescaled(self, widths: np.ndarray) -> "Design":
        """Divide each row by its width, which the rows of one place share.

        A card is multiplied by it instead, so the observed deal still weighs the samples as
        it did, and every other deal has a wide group of the same size.
        """
        question, of_cards = self.question, np.ones(len(self.cards))
        of_cards[self.places] = widths
        fit = Fit.of(self.fit.rows.scaled(1 / widths), question.tested, question.adjusted)
        return replace(self, fit=fit, cards=self.cards * of_cards[:, None])

    @property
    def reverses(self) -> bool:
        """Whether any deck is of signs."""
        return bool((self.labels < 0).any())

    @property
    def testable(self) -> bool:
        return bool(self.cards.size and self.fit.tested_df and self.fit.residual_df > 0)

    @property
    def scheme(self) -> str:
        within = self.reverses or (0 in self.levels and self.fit.rows.strata.any())
        if any(self.levels):
            return MIXED if within else WHOLE
        return WITHIN if within else FREE

    @cached_property
    def units(self) -> int:
        """How many samples, subjects or cages are rearranged."""
        return len(np.unique(self.places))

    @cached_property
    def kinds(self) -> np.ndarray:
        """Cards of one kind are equal, but for rounding."""
        return codes_of(np.round(self.cards, 10) + 0.0, self.decks)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Each row's group, if the design is only groups that are permuted freely."""
        plain = not (self.decks.any() or self.reverses or self.question.adjusted.size)
        plain &= self.fit.rows.scales is None
        values = self.question.values[self.fit.rows.firsts]
        return codes_of(values) if plain and values.dtype.kind != "f" else None

    def bases(self, deals: np.ndarray, scales: np.ndarray | None = None) -> np.ndarray:
        """Return the tested columns of each deal, orthonormal: deals by columns by rows.

        A deal has the card of each place. ``scales`` weigh the rows, alike within a level.
        A column that the covariates account for is zeros.
        """
        bases = self.cards.T[:, deals[:, self.places]] * self.patterns.T[:, None, :]
        bases = bases.transpose(1, 0, 2)
        adjusted = self.fit.adjusted
        rows = self.fit.rows
        if scales is None and rows.scales is None and not adjusted.size:
            return bases
        bases = np.ascontiguousarray(bases if scales is None else bases * scales)
        flat = bases.reshape(-1, len(adjusted))
        least = _REDUNDANT * np.square(flat).sum() / len(flat)
        if rows.scales is not None:
            flat[:] = rows.deviations(flat.T).T
        flat -= flat @ adjusted @ adjusted.T
        squares, axes = np.linalg.eigh(bases @ bases.transpose(0, 2, 1))
        axes *= ((squares > least) / np.sqrt(np.maximum(squares, least)))[:, None, :]
        return axes.transpose(0, 2, 1) @ bases

    @cached_property
    def of_samples(self) -> Fit:
        """The same model with every sample a row, and no regard for subjects."""
        samples = np.arange(len(self.question.values))
        rows = Rows(averaging(samples), samples, 0 * samples, 0 * samples)
        return Fit.of(rows, self.question.tested, self.question.adjusted)


def _dealt_columns(question: Question, fit: Fit, *, as_given: bool) -> np.ndarray:
    """Return the columns to rearrange: cleared of the covariates, or else ``as_given``."""
    if question.interaction is not None or not fit.tested_df:
        return fit.tested
    tested, cleared = question.tested, fit.tested
    if question.values.dtype.kind == "f":
        # Ranks keep a few extreme values from deciding the test.
        tested = columns_of(rankdata(question.values).astype(float))
        cleared = Fit.of(fit.rows, tested, question.adjusted).tested
    if not cleared.size:
        return fit.tested
    if as_given and question.adjusted.size:
        return Fit.of(fit.rows, tested, question.adjusted[:, :0]).tested
    return cleared


def _decomposed(
    part: np.ndarray, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the SVD of ``part``, without what is only rounding error in ``whole``."""
    if not part.size:
        return part, np.empty(0), np.empty((0, 0))
    left, lengths, right = np.linalg.svd(part, full_matrices=False)
    kept = lengths > _REDUNDANT * np.linalg.norm(whole)
    return left[:, kept], lengths[kept], right[kept]
