"""Train any method."""

import numpy as np

from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.core.taxonomy.reference import Reference


def fit(
    reference: Reference,
    method: str,
    word_length: int,
    priors: str,
    components: int,
    seed: int,
) -> Model:
    """Only hybrid and plsnn learn more than the counts that their reference implies."""
    learned: dict[str, np.ndarray] = {}
    if method == "hybrid":
        from q2_otukernel.core.taxonomy.calibration import calibrate

        learned = calibrate(reference, word_length, seed)
    elif method == "plsnn":
        from q2_otukernel.core.taxonomy.pls import fit_projection

        learned = fit_projection(reference, word_length, components)
    return Model(method, word_length, priors, reference, learned)
