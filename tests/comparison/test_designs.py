"""Each design keeps its false-positive rate, and agrees with vegan."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from benchmarks.mmd.calibration import layouts
from benchmarks.mmd.vegan import both_tests
from q2_otukernel.core.mmd.kernel_test import mmd_test
from tests.comparison.support import distances_of
from tests.support import missing, peer

LAYOUTS = dict(layouts(np.random.default_rng(0)))


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_true_null_is_rejected_at_about_the_level(rng, name):
    layout, rejected = LAYOUTS[name], 0
    for seed in range(200):
        points = rng.normal(size=(len(layout.values), 15))
        if layout.subjects is not None:
            points += 0.7 * rng.normal(size=points.shape)[layout.subjects]
        if layout.covariates is not None:
            points += layout.covariates @ rng.normal(0, 2, (layout.covariates.shape[1], 15))
        test = mmd_test(distances_of(points), **vars(layout), permutations=49, seed=seed)
        rejected += test.p_value <= 0.1
    assert 6 <= rejected <= 34


def test_sampling_one_group_more_often_is_no_difference(rng):
    subjects = np.repeat(np.arange(18), [1] * 6 + [8] * 12)
    rejected = 0
    for seed in range(200):
        points = (
            rng.normal(size=(len(subjects), 30)) + 0.3 * rng.normal(size=(18, 30))[subjects]
        )
        test = mmd_test(
            distances_of(points),
            subjects < 6,
            subjects=subjects,
            permutations=99,
            seed=seed,
        )
        rejected += test.p_value <= 0.05
    assert rejected <= 20


@pytest.mark.parametrize("columns", [["age", "batch"], ["subject"], ["subject", "age"]])
def test_agrees_with_adonis2(rng, columns):
    if subprocess.run([peer("Rscript"), "-e", "find.package('vegan')"]).returncode:
        missing("the R package vegan")
    frame = pd.DataFrame(
        {
            "tested": list("abc" * 12),
            "age": rng.random(36),
            "batch": rng.choice(list("pqr"), 36),
            "subject": np.repeat(list("stuvwxyzS"), 4),
        }
    )
    distances = squareform(pdist(rng.gamma(1, size=(36, 12)), "braycurtis"))
    ours, (f, r2, p) = both_tests(distances, frame[["tested", *columns]], 1999)
    assert (ours.pseudo_f, ours.r2) == pytest.approx((f, r2))
    assert ours.p_value == pytest.approx(p, abs=0.05)
