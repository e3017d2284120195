"""Part of a training set, for the steps that a large one would make too slow."""

from dataclasses import replace

import numpy as np

from q2_otukernel.core.gp.model import Training

# A larger study is searched on this many samples, and only what is chosen is fitted to all.
MOST_SEARCHED = 1500


def evenly_drawn(training: Training, most: int, seed: int) -> Training:
    """Draw samples evenly over the trait's range or classes, if there are too many."""
    if (count := len(training.rows)) <= most:
        return training
    shuffled = np.random.RandomState(seed).permutation(count)
    by_value = shuffled[np.argsort(training.values[shuffled], kind="stable")]
    kept = np.sort(by_value[np.linspace(0, count - 1, most).astype(int)])
    by_sample = "rows", "values", "subjects", "basis"
    return replace(training, **{name: getattr(training, name)[kept] for name in by_sample})
