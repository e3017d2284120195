"""What is stored of a fitted latent function; conditioning.py gives its algebra."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior mean at x is C(x, training samples) @ ``weights``.

    ``objective`` is the log marginal likelihood, or its lower bound (the ELBO).
    """

    objective: float
    variance: float
    noise: float
    precisions: np.ndarray
    weights: np.ndarray
