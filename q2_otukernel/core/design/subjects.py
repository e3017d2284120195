"""How alike the samples of one subject are."""

import numpy as np


def variance_components(
    sizes: np.ndarray, total: float, of_means: float, least_within: float = 0.0
) -> tuple[float, float]:
    """Return the variances between and within subjects (a one-way analysis of variance).

    ``sizes`` count each subject's samples. ``total`` is the samples' sum of squares
    about their mean, and ``of_means`` the part of it that lies between subjects.
    """
    n = int(sizes.sum())
    within = max((total - of_means) / (n - len(sizes)), least_within)
    between = max(of_means - (len(sizes) - 1) * within, 0) / (n - int(sizes @ sizes) / n)
    return between, within
