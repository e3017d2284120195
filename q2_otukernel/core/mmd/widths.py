"""Groups that scatter unequally, and are too small for studentising to make up for it.

Permuting mixes a wide group's units among the others, so no deal looks as the data do when
three wide samples happen to fall on one side. Divided by its width, each group scatters
alike, and its units can be exchanged again. The widths are estimates, so that test is not
exact where the plain one is: the larger of the two p-values counts.
"""

import numpy as np

from q2_otukernel.core.mmd.design import Design
from q2_otukernel.core.mmd.effects import fitted_on
from q2_otukernel.core.mmd.units import codes_of

# Widths closer than this ratio change the level by under a point.
ALIKE_WIDTHS = 1.15
# With this many units behind the statistic, studentising holds the level by itself.
ENOUGH_UNITS = 40
# A difference in average raises a group's variance by at most this factor.
_MOST_EXCESS = 2.25
# A group with no scatter is given this share of the widest one's variance.
_LEAST_VARIANCE = 1e-4
# A number that this share of the rows have, such as a dose, is a group.
_COMMON_NUMBER = 0.2
_ROUNDING = 1e-10


def unequal_widths(residual: np.ndarray, design: Design) -> np.ndarray | None:
    """Return the width of each row's group, or None if the plain test is enough.

    ``residual`` is the kernel of the rows' residuals. Widths are relative to the usual one
    of their level.
    """
    fit, groups = design.fit, _groups(design)
    if groups.max() == 0:
        return None
    leverages = np.square(fit.tested).sum(axis=1)
    fitted, squares = fitted_on(residual, fit.tested)
    if not squares.sum() > _ROUNDING * np.trace(residual) > 0:
        return None
    freedom = np.bincount(groups, fit.freedom - leverages)
    # A group that the model fits exactly says nothing of its own scatter.
    variances = np.full(len(freedom), squares.sum() / fit.residual_df)
    np.divide(np.bincount(groups, squares), freedom, out=variances, where=freedom > 1e-8)
    variances = np.maximum(variances, _LEAST_VARIANCE * variances.max())
    noise = variances[groups] * leverages
    of_units = np.bincount(design.places, noise)
    if noise.sum() ** 2 >= ENOUGH_UNITS * (of_units @ of_units):  # Satterthwaite's count
        return None
    # A few units that fell close together seem both tight and different. If nothing
    # differs, the fitted difference is scatter too, and each group has a share in it.
    shares = fit.tested_df * np.bincount(groups, noise) / noise.sum()
    excess = shares * (np.trace(fitted) / noise.sum() - 1) / (freedom + shares + _ROUNDING)
    variances *= np.clip(1 + excess, 1, _MOST_EXCESS)
    widths, levels = np.sqrt(variances[groups]), codes_of(fit.rows.levels)
    widths /= (np.bincount(levels, widths) / np.bincount(levels))[levels]
    return widths if widths.max() > ALIKE_WIDTHS * widths.min() else None


def _groups(design: Design) -> np.ndarray:
    """Number the rows' labels. The numbers that few rows have are one group."""
    labels = codes_of(design.labels)
    if any(each.dtype.kind == "f" for each in design.question.factors):
        labels[np.bincount(labels)[labels] < max(_COMMON_NUMBER * len(labels), 3)] = -1
    return codes_of(labels, design.fit.rows.levels)
