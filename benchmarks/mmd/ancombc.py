"""Run scikit-bio's ANCOM-BC on saved studies, in whichever environment runs this file."""

import sys
import warnings

import numpy as np
import pandas as pd
from skbio.stats.composition import ancombc


def q_values(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    table = pd.DataFrame(counts + 1).rename(index=str, columns=str)
    metadata = pd.DataFrame({"group": np.array(["a", "b"])[groups]}, table.index)
    found = ancombc(table, metadata, "group", p_adjust="bh").result
    return found.xs("group[T.b]", level=1)["qvalue"][table.columns].to_numpy(float)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with np.load(sys.argv[1]) as studies:
        # A study's first column is its groups.
        found = {name: q_values(x[:, 1:], x[:, 0]) for name, x in studies.items()}
    np.savez(sys.argv[2], **found)
