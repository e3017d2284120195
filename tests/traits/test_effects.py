"""Effects, against finite differences of a GP that is written out in full."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.core.gp import effects as module
from q2_otukernel.core.gp.coordinates import coordinates
from q2_otukernel.core.gp.covariance import Covariance, Grams, Products
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.thinned import Thinned
from q2_otukernel.core.kernels.similarity import similarity


def differenced(model, member, feature):
    """Return the posterior mean and SD of the average slope along one feature."""
    candidate, (fit,) = member.candidate, member.posteriors
    s = similarity(candidate.kernel, model.sequences).matrix()
    x = candidate.transformer(len(s))(model.table.matrix).dense()
    step = np.eye(len(s))[feature] * 1e-3 * x.std()
    points, count = np.vstack([x, x + step, x - step]), len(x)
    covariance, _ = Covariance.learn(candidate.sample_kernel, Products.within(x @ s @ x.T))
    prior = fit.variance * covariance.matrix(Products.within(points @ s @ points.T))
    slope = np.repeat([0, 1, -1], count) / (2 * step[feature] * count)
    cross = slope @ prior[:, :count]
    noisy = prior[:count, :count] + np.diag(1 / fit.precisions)
    variance = slope @ prior @ slope - cross @ np.linalg.solve(noisy, cross)
    scale = model.training.trait.sd
    return scale * cross @ fit.weights, scale * np.sqrt(variance), x[:, feature].std()


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("y", {"sample_kernel": "linear", "k": 6, "normalize": False}),
        ("y", {"sample_kernel": "rbf", "transform": "clr"}),
        ("y", {"sample_kernel": "matern32", "transform": "hellinger"}),
        ("y", {"sample_kernel": "energy", "kernel": "identity"}),
        ("binary", {"sample_kernel": "rbf", "kernel": "gappy-pair", "k": 4}),
    ],
)
def test_effects_are_average_slopes(otukernel, toy, column, settings):
    (artifact,) = otukernel.fit_trait_model(
        *toy.inputs(), column, search="none", **settings
    )
    table = otukernel.trait_effects(artifact).effects.view(pd.DataFrame)
    model = artifact.view(TraitModel)
    for feature in (0, 17):
        mean, sd, spread = differenced(model, model.members[0], feature)
        row = table.iloc[feature]
        assert row["effect"] == pytest.approx(mean, rel=1e-3)
        assert row["standardized_effect"] == pytest.approx(mean * spread, rel=1e-3)
        # A rough function has no finite slope at the smallest scale.
        if settings["sample_kernel"] != "energy":
            assert row["sd"] == pytest.approx(sd, rel=1e-2)
    assert (table["sd"] > 0).all()


def test_an_average_of_kernels_averages_standardised_effects(otukernel, toy):
    first, second = (
        otukernel.fit_trait_model(*toy.inputs(), "y", search="none", transform=name)[
            0
        ].view(TraitModel)
        for name in ("relative", "log-relative")
    )
    members = [
        replace(first.members[0], weight=0.7),
        replace(second.members[0], weight=0.3),
    ]
    model = replace(first, members=members)
    expected = sum(
        member.weight * np.prod(differenced(model, member, 3)[::2])
        for member in model.members
    )
    found = module.effects(model)["standardized_effect"].iloc[3]
    assert found == pytest.approx(expected, rel=1e-3)


def test_the_causal_clade_has_the_strongest_effects(otukernel, model):
    table = otukernel.trait_effects(model).effects.view(Metadata).to_dataframe()
    strongest = table["standardized_effect"].abs().nlargest(5).index
    assert sorted(strongest) == [f"f0{i}" for i in range(5)]


@pytest.mark.parametrize("transform", ["presence", "log1p", "relative"])
def test_a_clade_kernels_effects_are_those_of_its_coordinates(otukernel, toy, transform):
    settings = {"search": "none", "kernel": "clade", "transform": transform}
    model = otukernel.fit_trait_model(*toy.inputs(), "y", **settings)[0].view(TraitModel)
    (member,), clades, reads = model.members, model.clades, model.table.feature_totals
    x = Thinned(model.table.matrix, clades, model.training.depth)
    x, (fit,) = x[member.candidate.transform, True].nodes, member.posteriors
    within = np.zeros((30, x.shape[1]))
    for feature, node in enumerate(clades.homes):
        while not within[feature, node]:
            within[feature, node], node = reads[feature], clades.parents[node]
    moves = within > 0 if transform == "relative" else within / within.sum(axis=0)
    moves = moves * np.sqrt(clades.lengths)
    covariance = np.linalg.inv(np.eye(x.shape[1]) / fit.variance + x.T @ x / fit.noise)
    means = moves @ covariance @ x.T @ model.training.targets[0] / fit.noise
    found = module.effects(model) / model.training.trait.sd
    np.testing.assert_allclose(found["effect"], means, rtol=1e-4, atol=1e-8)
    np.testing.assert_allclose(
        found["sd"] ** 2, np.diag(moves @ covariance @ moves.T), rtol=1e-4
    )


@pytest.mark.parametrize("transform", ["hellinger", "clr"])
def test_shuffling_a_part_equals_shuffling_its_columns(otukernel, toy, rng, transform):
    settings = {"search": "none", "k": 6, "transform": transform}
    model = otukernel.fit_trait_model(*toy.inputs(), "y", **settings)[0].view(TraitModel)
    ((candidate, space),) = coordinates(model, Grams.of(model)).items()
    s, x = similarity(candidate.kernel, model.sequences).matrix(), space.profiles.dense()
    features, donors, moved = np.arange(3, 9), rng.permutation(60), x.copy()
    moved[:, features] = x[donors][:, features]
    (part,) = space.parts([features], [])
    cross, squares = part.changes(np.arange(60), donors)
    np.testing.assert_allclose(cross, (moved - x) @ s @ x.T, atol=1e-9)
    np.testing.assert_allclose(
        squares, np.diag(moved @ s @ moved.T - x @ s @ x.T), atol=1e-9
    )


def test_each_of_three_classes_has_its_effects(otukernel, toy):
    (model,) = otukernel.fit_trait_model(*toy.inputs(), "level", search="none")
    clade = otukernel.trait_effects(model).effects.view(pd.DataFrame).iloc[:5]
    assert (clade["effect: top"] > clade["sd: top"]).all()
    assert (clade["effect: low"] < -clade["sd: low"]).all()
