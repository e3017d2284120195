"""Columns of the metadata that may name subjects which the user did not declare."""

import re

import numpy as np
import pandas as pd

from q2_otukernel.core.mmd.units import codes_of, varies_within

_NAME_OF_A_LEVEL = re.compile(
    r"(?<![a-z])(cage|litter|tank|pen|plot|block|room|family|household|mother|dam|subject"
    r"|patient|participant|individual|animal|mouse|donor|host)s?(_?(id|no|number|name))?$",
    re.IGNORECASE,
)


def unused_levels(
    columns: pd.DataFrame, values: np.ndarray, units: np.ndarray
) -> list[str]:
    """Name the ``columns`` that gather the independent ``units``, as cages would.

    Such a column has a name like "cage", or else it has one of the ``values`` in each of
    many sets.
    """
    labels, found = codes_of(values), []
    for name, column in columns.items():
        sets = column.factorize()[0]
        count, named = sets.max() + 1, bool(_NAME_OF_A_LEVEL.search(name))
        if sets.min() < 0 or not 1 < count <= 0.8 * (units.max() + 1):
            continue
        alike = column.dtype.kind != "f" and not varies_within(sets, labels).any()
        many = count >= 2 * (labels.max() + 1)
        nested = not varies_within(units, sets).any()
        if nested and ((named and count > 2) or (alike and many)):
            found.append(name)
    return found
