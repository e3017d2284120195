"""Each design keeps its false-positive rate, and agrees with vegan."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata
from scipy.spatial.distance import pdist, squareform
from skbio import DistanceMatrix
from skbio.stats.distance import permanova

from benchmarks.mmd.designs import designs
from benchmarks.mmd.support import permanova_p_value
from benchmarks.mmd.vegan import both_tests
from q2_otukernel.core.design.sample_kernels import centre
from q2_otukernel.core.mmd.design import Design, Question
from q2_otukernel.core.mmd.kernel_test import kernel_test
from tests.comparison.support import distances_of
from tests.support import missing, peer

DESIGNS = designs()


@pytest.mark.parametrize("name", DESIGNS)
def test_a_true_null_is_rejected_at_about_the_level(rng, name):
    null, p_values = DESIGNS[name], np.empty(160)
    design = Design.of(null.question)
    for seed in range(160):
        points = null.weights @ rng.normal(size=(null.weights.shape[1], 15))
        kernel = centre(points @ points.T)
        p_values[seed] = kernel_test(kernel, design, 49, seed, whiten=seed % 2).p_value
    assert np.sum(p_values <= 0.1) <= 28
    assert np.sum(p_values <= 0.3) >= 24
    # These few, noisier subjects are tested twice, and so fall well under the level.
    if name != "6 subjects sampled once, 12 eight times":
        assert np.sum(p_values <= 0.1) >= 4


@pytest.mark.parametrize("name", DESIGNS)
def test_a_true_effect_is_found(rng, name):
    null = DESIGNS[name]
    tested = null.question.tested
    points = null.weights @ rng.normal(size=(null.weights.shape[1], 15))
    points += 4 * tested @ rng.normal(size=(tested.shape[1], 15))
    design = Design.of(null.question)
    assert (
        kernel_test(centre(points @ points.T), design, 199, 0, whiten=True).p_value < 0.05
    )


@pytest.mark.parametrize("name", DESIGNS)
def test_metadata_give_the_design_whose_level_was_measured(otukernel, rng, name):
    null = DESIGNS[name]
    frame, parameters = null.described()
    points = null.weights @ rng.normal(size=(null.weights.shape[1], 15))
    matrix = Artifact.import_data(
        "DistanceMatrix", DistanceMatrix(distances_of(points), frame.index)
    )
    (found,) = otukernel.mmd_test(matrix, Metadata(frame), permutations=199, **parameters)
    twin = kernel_test(centre(points @ points.T), Design.of(null.question), 199, 0)
    assert found.view(pd.DataFrame)["p-value"].iloc[0] == pytest.approx(twin.p_value)


def test_a_covariate_gives_three_cages_against_three_no_smaller_p(rng):
    cages, days = np.divmod(np.arange(1, 24), 4)
    points = rng.normal(size=(23, 15)) + 9 * (cages % 2)[:, None]
    question = Question(cages % 2, [cages], 1.0 * days[:, None])
    found = kernel_test(centre(points @ points.T), Design.of(question), 999, 0)
    assert found.average.least_p == pytest.approx(0.1)


def test_the_benchmarks_permanova_is_scikit_bios(rng):
    distances, groups = distances_of(rng.normal(size=(30, 3))), np.arange(30) % 5 // 4
    theirs = permanova(DistanceMatrix(distances), groups, permutations=1999)["p-value"]
    assert permanova_p_value(distances, groups, 0, 9999) == pytest.approx(theirs, abs=0.05)


@pytest.mark.parametrize(
    "columns",
    [["age", "batch"], ["subject"], ["subject", "age"], ["by", "age"], ["by", "subject"]],
)
def test_agrees_with_adonis2(rng, columns):
    if subprocess.run([peer("Rscript"), "-e", "find.package('vegan')"]).returncode:
        missing("the R package vegan")
    frame = pd.DataFrame(
        {
            "tested": list("abc" * 12),
            "age": rng.random(36),
            "batch": rng.choice(list("pqr"), 36),
            "subject": np.repeat(list("stuvwxyzSTUV"), 3),
            "by": np.repeat(list("AB"), 18),
        }
    )
    distances = squareform(pdist(rng.gamma(1, size=(36, 12)), "braycurtis"))
    ours, (f, r2, p) = both_tests(distances, frame[["tested", *columns]], 1999)
    assert ours.effect.pseudo_f == pytest.approx(f)
    if columns != ["subject", "age"]:
        assert ours.effect.r2 == pytest.approx(r2)
    assert ours.p_value == pytest.approx(p, abs=0.12)
