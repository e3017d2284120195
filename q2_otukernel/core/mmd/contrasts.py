"""A question, cut into comparisons that each have one effect with a sign."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from q2_otukernel.core.mmd.design import Design, Question, columns_of
from q2_otukernel.core.mmd.units import codes_of, varies_within

# Each takes a pass over the table. With more, the linear model alone allows for them.
_MOST_BACKGROUND = 24


@dataclass(frozen=True, eq=False)
class Contrast:
    """One group against the other samples, a number, or a product of two of those.

    ``groups`` has that group's code for each factor, or None for a number. ``column`` is
    each sample's 0 or 1, number or product, and an effect is for one unit of it.
    """

    design: Design
    groups: tuple[int | None, ...]
    column: np.ndarray

    @cached_property
    def values(self) -> np.ndarray:
        """The column, less its mean and what the covariates explain."""
        return self.design.of_samples.residuals(self.column)

    @cached_property
    def weights(self) -> np.ndarray:
        """The samples' weights in an effect's estimate: ``weights @ values`` is 1."""
        design = self.design
        observed = design.cards[design.places, 0] * design.patterns[:, 0]
        weights = design.fit.rows.means.T @ design.fit.residuals(observed)
        return weights / (weights @ self.values)

    @cached_property
    def halved(self) -> np.ndarray:
        """The values about the middle of the two sides, so each takes half of a change.

        Scaling only a side that lacks a feature would do nothing.
        """
        return self.values - np.average(self.values, weights=np.abs(self.weights))

    @cached_property
    def places(self) -> np.ndarray:
        """The places of the design's independent units."""
        return np.unique(self.design.places)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the opposite of every deal is a deal too."""
        cards, decks = self.design.cards[:, 0], self.design.decks
        rising, falling = (cards[np.lexsort((sign * cards, decks))] for sign in (1, -1))
        return bool(np.allclose(rising, -falling))

    @cached_property
    def summing(self) -> sparse.csr_matrix:
        """The matrix that adds up each unit's rows, each times its pattern."""
        units = np.searchsorted(self.places, self.design.places)
        entries = self.design.patterns[:, 0], (units, np.arange(len(units)))
        return sparse.csr_matrix(entries)

    @cached_property
    def cards(self) -> np.ndarray:
        """The card that each unit was observed with."""
        return self.design.cards[self.places, 0]

    def unit_scores(self, rows: np.ndarray) -> np.ndarray:
        """Turn values of the design's rows into the units' residuals."""
        return self.summing @ self.design.fit.residuals(rows)

    def standard_error(self, values: np.ndarray) -> float:
        """Return that of ``weights @ values``, for values that each sample has."""
        parts = self.weights * self.design.of_samples.residuals(values)
        if nesting := self.design.question.nesting:
            of_subjects = np.bincount(codes_of(nesting[0]), parts)
            return float(max(np.linalg.norm(parts), np.linalg.norm(of_subjects)))
        return float(np.linalg.norm(parts))


def contrasts_of(question: Question) -> list[Contrast]:
    """Return those that can be tested. Of two groups, the first is the reference."""
    found = []
    for groups in product(*map(compared_groups, question.factors)):
        factors = [
            factor if group is None else 1 * (factor == group)
            for factor, group in zip(question.factors, groups, strict=True)
        ]
        own = replace(question, values=factors[0])
        if question.interaction is not None:
            own = replace(own, interaction=factors[1], covariates=question.adjusted)
        if (design := Design.of(own)).testable:
            found.append(Contrast(design, groups, np.prod(factors, axis=0, dtype=float)))
    return found


def main_effects_of(question: Question) -> list[Contrast]:
    """Return the contrasts of each factor of an interaction, on its own."""
    factors = [] if question.interaction is None else question.factors
    alone = (replace(question, values=factor, interaction=None) for factor in factors)
    return [contrast for each in alone for contrast in contrasts_of(each)]


def background_of(question: Question) -> list[Contrast]:
    """Return the changes that all subjects may share, such as that between two visits.

    They are the model's other columns that vary within subjects. With no such column, they
    are those of an interaction's second factor.
    """
    columns = []
    if question.nesting:
        subjects = codes_of(question.nesting[0])
        columns = [x for x in question.adjusted.T if varies_within(subjects, x).any()]
    if not columns and question.interaction is not None:
        columns = list(columns_of(question.interaction).T)
    alone = (Question(column, question.nesting) for column in columns[:_MOST_BACKGROUND])
    return [contrast for each in alone for contrast in contrasts_of(each)]


def compared_groups(factor: np.ndarray) -> list[int | None]:
    """Return the codes of the groups to set against the others, or None for a number."""
    if factor.dtype.kind == "f":
        return [None]
    groups = np.unique(factor).tolist()
    return groups[1:] if len(groups) == 2 else groups
