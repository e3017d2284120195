"""What a comparison of features or clades found, with all that its report needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_otukernel.core.mmd.findings import Setup

# What the rows are.
FEATURES, TAXA, CLADES = KINDS = "features", "taxa", "sequence clades"
# Where merged runs made several features one, this column has the id that they took.
TESTED_AS = "tested-as"


@dataclass(frozen=True, eq=False)
class Differences:
    """``table`` has a row for each feature, taxon or clade, the strongest evidence first.

    ``shares`` are of each tested sample's reads: the first ``distinct`` rows by samples.
    ``reads_kept`` is the mean share of a sample's reads that balancing left, and
    ``centred`` whether effects are measured from their mode. ``least_p`` is the
    smallest p-value that the design allows, or 0 if that is tiny.
    """

    kind: str
    setup: Setup
    table: pd.DataFrame
    shares: np.ndarray
    reads_kept: float
    centred: bool
    least_p: float

    @property
    def distinct(self) -> pd.DataFrame:
        """The table, with one row for features that were tested as one."""
        if TESTED_AS not in self.table:
            return self.table
        return self.table[self.table.index == self.table[TESTED_AS]]
