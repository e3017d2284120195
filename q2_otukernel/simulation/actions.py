"""Simulated studies."""

import numpy as np
import pandas as pd
from scipy import sparse

from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.simulation import studies
from q2_otukernel.core.simulation.communities import Community
from q2_otukernel.core.simulation.tree import Tree
from q2_otukernel.core.threads import use_threads
from q2_otukernel.simulation.pilot import Pilot, fit_pilot

# Samples times features: each takes a draw, though few are stored.
MOST_CELLS = 2 * 10**9


def simulate_groups(
    table: Counts,
    phylogeny: Tree,
    epsilon: float = 0.1,
    samples_per_group: int = 50,
    phylogenetic: bool = True,
    mean_depth: int | None = None,
    depth_size: float | None = None,
    shuffle_features: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> (Counts, pd.DataFrame):  # type: ignore[syntax]
    _require_drawable(2 * samples_per_group, table)
    rng = np.random.default_rng(seed)
    with use_threads(threads):
        pilot = fit_pilot(table, phylogeny, mean_depth, depth_size)
        community = _population(pilot, shuffle_features, rng)
        clusters = pilot.partition(epsilon)
        if not phylogenetic:
            clusters = rng.permutation(clusters)
        counts, groups = studies.simulate_groups(
            community, clusters, samples_per_group, rng
        )
    return _study(pilot, counts, group=np.array(["A", "B"], object)[groups])


def simulate_trait(
    table: Counts,
    phylogeny: Tree,
    epsilon: float = 0.1,
    samples: int = 200,
    phylogenetic: bool = True,
    binary: bool = False,
    noise_variance: float | None = None,
    mean_depth: int | None = None,
    depth_size: float | None = None,
    shuffle_features: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> (Counts, pd.DataFrame):  # type: ignore[syntax]
    _require_drawable(samples, table)
    if noise_variance is None:
        noise_variance = 0.1 if binary else 0.3
    rng = np.random.default_rng(seed)
    with use_threads(threads):
        pilot = fit_pilot(table, phylogeny, mean_depth, depth_size)
        study = studies.simulate_trait(
            _population(pilot, shuffle_features, rng),
            pilot.linkage.partition(epsilon),
            samples,
            rng,
            phylogenetic=phylogenetic,
            noise_variance=noise_variance,
            binary=binary,
        )
    trait = (
        np.where(study.trait, "case", "control").astype(object) if binary else study.trait
    )
    return _study(pilot, study.counts, trait=trait, signal=study.signal)


def _require_drawable(samples: int, table: Counts) -> None:
    if samples * (features := len(table.feature_ids)) > MOST_CELLS:
        raise InputError(
            f"Simulate at most {MOST_CELLS // features:,} samples of these {features:,} "
            f"features, not {samples:,}, or filter rare features from the pilot."
        )


def _population(pilot: Pilot, shuffle: bool, rng: np.random.Generator) -> Community:
    return pilot.community.shuffled(rng) if shuffle else pilot.community


def _study(
    pilot: Pilot, counts: sparse.csr_matrix, **labels: np.ndarray
) -> tuple[Counts, pd.DataFrame]:
    n = counts.shape[0]
    ids = as_ids(f"simulated{i + 1:0{len(str(n))}}" for i in range(n))
    frame = pd.DataFrame(labels, index=pd.Index(ids, name="sample-id"))
    return Counts(ids, pilot.table.feature_ids, counts), frame
