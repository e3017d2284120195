"""The clade kernel: its tree, its thinning and its action."""

import numpy as np
import pandas as pd
import pytest
import skbio
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from skbio import DistanceMatrix, TreeNode
from skbio.diversity import beta_diversity

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels import clades
from q2_otukernel.core.kernels.clades import KERNEL, CladeTree
from q2_otukernel.core.kernels.communities import Communities
from q2_otukernel.core.kernels.samples import to_distances
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.kernels.thinning import Thinning, expectations
from tests.support import (
    as_sequences,
    mutated,
    random_dna,
    sequences_artifact,
    table_artifact,
)

# scikit-bio renamed this argument in 0.6.
TAXA = "otu_ids" if skbio.__version__.startswith("0.5") else "taxa"


def relatives(rng, count):
    texts = [random_dna(rng, 150)]
    while len(texts) < count:
        texts.append(mutated(rng, texts[rng.integers(len(texts))], rng.integers(1, 9)))
    return as_sequences(texts)


def counts_of(rng, samples, features, scale=30):
    return sparse.csr_matrix(np.floor(scale * rng.gamma(0.3, size=(samples, features))))


def members(homes, parents):
    """Features by nodes: whether the feature lies in the clade."""
    inside = np.eye(len(parents), dtype=bool)[homes]
    for node, parent in enumerate(parents):
        inside[:, parent] |= inside[:, node]
    return inside


@pytest.mark.parametrize("floor", [1, 2, 4])
def test_expectations_are_the_means_of_real_thinnings(rng, floor):
    counts = counts_of(rng, 1, 12, 60)
    parents, homes = np.array([4, 4, 5, 6, 5, 6, 6]), np.arange(12) % 7
    presence, logs = expectations(counts, Thinning(40, floor), homes, parents)
    reads = counts.toarray()[0].astype(int)

    def thinned(rate):
        draws = np.random.default_rng(1).binomial(reads, rate, (40_000, 12))
        return draws * (draws >= floor)

    low, high = 0, 1
    for _ in range(12):
        rate = (low + high) / 2
        low, high = (rate, high) if thinned(rate).sum(axis=1).mean() < 40 else (low, rate)
    draws = thinned(rate)
    for found, transform in ((presence, np.sign), (logs, np.log1p)):
        pooled = transform(draws @ members(homes, parents))
        assert found.clades[0] == pytest.approx(pooled.mean(axis=0), abs=0.015)
        own = transform(draws).mean(axis=0)
        assert found.features.toarray()[0] == pytest.approx(own, abs=0.015)


@pytest.mark.parametrize("tips", [1, 7, 40])
@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("transform", ["presence", "log1p", "clr"])
def test_distances_equal_a_plain_twin(rng, monkeypatch, tips, pooled, transform):
    monkeypatch.setattr(clades, "MOST_TIPS", tips)
    counts = counts_of(rng, 9, 40, 300)
    found = Communities.on(
        tree := CladeTree.of(counts, sequences := relatives(rng, 40)),
        placement := tree.place(sequences),
        counts,
        Thinning(np.inf, 1),
    )
    columns, weights = counts.toarray(), np.ones(40)
    if pooled:
        columns = np.hstack([columns, columns @ members(placement.homes, tree.parents)])
        weights = np.append(placement.twigs, tree.lengths)
    values = np.sign(columns) if transform == "presence" else np.log1p(columns)
    if transform == "clr":
        values -= np.average(values, 1, weights)[:, None]
    expected = squareform(pdist(values * np.sqrt(weights)))
    assert to_distances(found.gram(transform, pooled)) == pytest.approx(expected, rel=2e-3)


def test_presence_is_unnormalised_unifrac(rng):
    counts, sequences = counts_of(rng, 6, 30), relatives(rng, 30)
    tree = CladeTree.of(counts, sequences)
    found = Communities.on(tree, tree.place(sequences), counts, Thinning(np.inf, 1))
    names = [*tree.tips.ids, *[None] * (len(tree.tips) - 1)]
    nodes = [TreeNode(*each) for each in zip(names, tree.lengths, strict=True)]
    for node, parent in zip(nodes[:-1], tree.parents, strict=False):
        nodes[parent].append(node)
    seen = counts.toarray()[:, sequences.positions_of(tree.tips)].astype(int)
    options = {"tree": nodes[-1], TAXA: tree.tips.ids}
    unifrac = beta_diversity("unweighted_unifrac", seen, **options).data
    gram = found.gram("presence")
    union = np.add.outer(gram.diagonal(), gram.diagonal()) - gram
    assert to_distances(gram) ** 2 / union == pytest.approx(unifrac)


def test_a_rare_feature_hangs_near_its_most_similar_tip(rng, monkeypatch):
    monkeypatch.setattr(clades, "MOST_TIPS", 45)
    sequences = relatives(rng, 120)
    tree = CladeTree.of(counts_of(rng, 20, 120), sequences)
    placement = tree.place(sequences)
    alike = similarity(KERNEL, sequences).matrix()[:, sequences.positions_of(tree.tips)]
    assert placement.twigs == pytest.approx(1 - alike.max(axis=1))
    paths = members(alike.argmax(axis=1), tree.parents)
    gaps = np.where(paths, np.abs(tree.heights - placement.twigs[:, None]), np.inf)
    assert gaps[np.arange(120), placement.homes] == pytest.approx(gaps.min(axis=1))


@pytest.mark.parametrize(("least", "floor"), [(1, 1), (2, 2), (10, 10)])
def test_the_floor_is_the_tables_own(rng, least, floor):
    counts = counts_of(rng, 20, 2000, 8)
    counts.data[counts.data < least] = 0
    counts.eliminate_zeros()
    assert Thinning.of(counts).floor == floor


def test_a_few_singletons_do_not_hide_a_floor(rng):
    counts = counts_of(rng, 20, 2000, 8)
    counts.data[(counts.data == 1) & (rng.random(counts.nnz) < 0.9)] = 0
    counts.eliminate_zeros()
    assert Thinning.of(counts).floor == 2


@pytest.mark.parametrize("floor", [1, 2])
@pytest.mark.parametrize("transform", ["presence", "clr"])
def test_one_community_at_two_depths_has_one_mean(rng, floor, transform):
    shares = rng.dirichlet(np.full(60, 0.3))
    counts = rng.multinomial(np.repeat([200, 2000], 150), shares)
    counts = sparse.csr_matrix(1.0 * counts * (counts >= floor))
    contrast, sequences = np.repeat([1, -1], 150) / 150, relatives(rng, 60)
    fair, raw = (
        contrast @ Communities.of(counts, sequences, depth).gram(transform) @ contrast
        for depth in (None, np.inf)
    )
    assert fair < raw / 25


@pytest.fixture
def study(rng):
    sequences = relatives(rng, 30)
    frame = pd.DataFrame(
        counts_of(rng, 8, 30, 900).toarray(), list("abcdefgh"), sequences.ids
    )
    texts = dict(zip(sequences.ids, map(bytes.decode, sequences.texts()), strict=True))
    return frame, sequences_artifact(texts)


def test_the_action_keeps_every_sample_and_puts_copies_at_zero(otukernel, study):
    frame, sequences = study
    frame.loc["h"] = frame.loc["a"]
    (found,) = otukernel.beta_clade_kernel(table_artifact(frame), sequences, "clr")
    found = found.view(DistanceMatrix)
    assert found.ids == tuple("abcdefgh")
    assert found["a", "h"] == 0 < found["a", "b"]


def test_a_failed_sample_is_named_and_can_be_dropped(otukernel, study):
    frame, sequences = study
    frame.loc["c"] = np.eye(30)[0] * 7
    table, depth = table_artifact(frame), int(frame.drop("c").sum(axis=1).min())
    with pytest.raises(InputError, match=f"Set sampling_depth to {depth} .* to 7 .*'c'"):
        otukernel.beta_clade_kernel(table, sequences)
    for options in ({"sampling_depth": depth}, {"drop_shallow": True}):
        with pytest.warns(UserWarning, match="1 of 8 samples were dropped.*'c'"):
            (found,) = otukernel.beta_clade_kernel(table, sequences, **options)
        assert found.view(DistanceMatrix).ids == tuple("abdefgh")
    (found,) = otukernel.beta_clade_kernel(table, sequences, sampling_depth=7)
    assert len(found.view(DistanceMatrix).ids) == 8


@pytest.mark.parametrize("total", [1, 100, 1e6])
def test_proportions_are_refused(otukernel, study, total):
    frame, sequences = study
    shares = frame.div(frame.sum(axis=1), axis=0) * total
    with pytest.raises(InputError, match="Give read counts, not proportions"):
        otukernel.beta_clade_kernel(table_artifact(shares), sequences)
