"""Time scikit-bio's PERMANOVA, in whichever environment runs this file."""

import sys
import time

import numpy as np
import skbio
from skbio.stats.distance import permanova

if __name__ == "__main__":
    path, groups, permutations = sys.argv[1], *map(int, sys.argv[2:])
    distances = skbio.DistanceMatrix(np.load(path))
    labels = np.arange(distances.shape[0]) % groups
    permanova(distances, labels, permutations=9)
    start = time.perf_counter()
    result = permanova(distances, labels, permutations=permutations)
    print(skbio.__version__, time.perf_counter() - start, result["p-value"])
