"""Two random groups of real samples, with known effects planted in some features."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.mmd.contrasts import whole_study

# The method was chosen on the first list, before the second was run.
CHOSEN_ON = ("fatigue", "mouse-age", "twins", "soils")
CONFIRMED_ON = ("udca", "colitis", "tumour", "ravel")
KINDS = ("a few taxa", "a third", "one bloom")
LEAST_READS = 500
# Effects go to features in this share of the samples. Those in a tenth go to the peers.
COMMON, KEPT = 0.3, 0.1


@dataclass(frozen=True, eq=False)
class Planted:
    """``effects`` are the true log2 fold changes, of group 1 over group 0."""

    counts: np.ndarray
    groups: np.ndarray
    effects: np.ndarray


@cache
def reads_of(study: str) -> np.ndarray:
    """Return samples by features, less the shallowest tenth of the samples."""
    table = whole_study(study)[0]
    totals = table.sample_totals
    deep = totals >= max(LEAST_READS, np.quantile(totals, 0.1))
    return table.matrix[deep].toarray().astype(np.int64)


def drawn(study: str, samples: int, rng: np.random.Generator) -> np.ndarray:
    reads = reads_of(study)
    counts = reads[rng.choice(len(reads), min(samples, len(reads)), replace=False)]
    return counts[:, counts.any(axis=0)]


def planted(study: str, kind: str, seed: int) -> Planted:
    """The seed sets the size (10, 20 or 40 a group) and the way of planting.

    Counts are thinned in the group that has less, or else proportions are multiplied and
    each sample is drawn again. Only features in a tenth of the samples are returned, so
    that the peers do not pay for testing the rarest.
    """
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    counts = drawn(study, (20, 40, 80)[seed % 3], rng)
    groups, effects = np.arange(len(counts)) % 2, np.zeros(counts.shape[1])
    common = rng.permutation(np.flatnonzero((counts > 0).mean(axis=0) >= COMMON))
    chosen = common[: len(common) // 3 if kind == "a third" else min(10, len(common) // 5)]
    # Three in four rise, so that their effects on the others do not cancel.
    signs = rng.choice([1, -1], len(chosen), p=[0.75, 0.25])
    effects[chosen] = signs * rng.uniform(2, 3, len(chosen))
    if kind == "one bloom":
        effects[common[counts[:, common].sum(axis=0).argmax()]] = np.log2(20)
    if seed % 2:
        counts = rng.binomial(counts, 2 ** np.minimum(np.outer(2 * groups - 1, effects), 0))
    else:
        shares = counts * 2 ** np.outer(groups, effects)
        counts = rng.multinomial(counts.sum(axis=1), shares / shares.sum(axis=1)[:, None])
    kept = (counts > 0).mean(axis=0) >= KEPT
    samples = counts[:, kept].any(axis=1)
    return Planted(counts[samples][:, kept], groups[samples], effects[kept])
