from itertools import compress

import numpy as np
import pytest

from q2_otukernel.core.jit import njit
from q2_otukernel.core.taxonomy.classify import classify_reads
from q2_otukernel.core.taxonomy.hybrid import classifier, evidence, network
from q2_otukernel.core.taxonomy.hybrid import measures as m
from q2_otukernel.core.taxonomy.hybrid.shortlist import QUOTAS, Shortlist, choose
from q2_otukernel.core.taxonomy.model import Options, fit
from q2_otukernel.core.taxonomy.word_index import WordIndex
from q2_otukernel.core.taxonomy.words import Words
from tests.support import as_sequences, mutated, random_dna
from tests.taxonomy.support import reference_of, simulated, texts_of, words_of

compiled_choose = njit(choose.py_func)


def named(reference, reads, share=0.2, confidence=0.8):
    calls = classify_reads(
        fit(reference, "hybrid", word_length=8, priors="flat", seed=0),
        as_sequences(reads),
        Options(share, 0),
    )
    return [
        ";".join(each) for each in calls.lineages(reference, calls.named_depth(confidence))
    ]


def test_the_index_counts_shared_words(rng):
    pairs = simulated(rng, families=15, genera=15, length=300)  # more than one block
    for i in range(0, len(pairs), 7):
        text, name = pairs[i]
        pairs[i] = (
            "N" * (i % 2) + text[: i % 20] + "N" + text[i % 20 :] + "N" * (i % 3),
            name,
        )
    reference, read = reference_of(pairs), mutated(rng, pairs[-1][0], 2)
    (shared,) = WordIndex.of(reference, 7).shared_words(Words.of(as_sequences([read]), 7))
    held = [set(words_of(text, 7)) for text in texts_of(reference)]
    plain = [sum(word in each for word in words_of(read, 7)) for each in held]
    assert max(plain) > 255
    assert shared[: len(plain)].tolist() == plain


@pytest.mark.parametrize("taxa", [3, 100])
def test_the_shortlist_takes_each_taxons_best(taxa, rng):
    sizes = rng.permutation([150, *rng.integers(1, 12, taxa - 1)])
    starts, taxon_of = np.cumsum([0, *sizes]), np.repeat(np.arange(taxa), sizes)
    precedence, out = rng.permutation(taxa), Shortlist.empty()
    shared = np.zeros(starts[-1] + -starts[-1] % 64, np.uint16)
    # Each list starts from the last one, whether that helps or not.
    for noise in (40, 2, 40):
        shared[: starts[-1]] = shared[: starts[-1]] // noise + rng.integers(
            noise, size=starts[-1]
        )
        count = compiled_choose(shared, starts, taxon_of, precedence, out)
        groups = np.split(shared[: starts[-1]], starts[1:-1])
        held = [t for t in range(taxa) if groups[t].any()]
        order = sorted(held, key=lambda t: (groups[t].max(), precedence[t]), reverse=True)
        assert out.taxa[:count].tolist() == order[: len(QUOTAS)]
        for i, (taxon, quota) in enumerate(zip(order, QUOTAS, strict=False)):
            sent = out.members[out.bounds[i] : out.bounds[i + 1]]
            best = sorted(filter(None, groups[taxon]))[::-1][:quota]
            assert shared[sent].tolist() == best


def test_measures_of_a_hand_made_pileup(rng):
    gene = random_dna(rng, 200)
    flip = {"A": "C", "C": "A", "G": "T", "T": "G"}

    def changed(*sites):
        return "".join(flip[base] if i in sites else base for i, base in enumerate(gene))

    gapped = gene[:150] + "GATTACA" + gene[150:]
    pairs = [(changed(20), "A"), (changed(20, 60, 100), "A"), (gapped[:-30], "B")]
    search = evidence.Gatherer.of(reference_of(pairs), 8, np.ones(2))
    found = search.evidence(as_sequences([gene]), np.zeros((1, 2), int))
    assert found.taxa[0, :3].tolist() == [0, 1, -1]
    a, b = found.of_candidate[0, :2]
    assert found.of_read[0, [m.SITES, m.EDITS, m.KNOWN]].tolist() == [200, 1, 200]
    assert a[m.DISTANCE] == 1
    assert b[m.DISTANCE] >= 1  # its gap, in however many pieces
    # Both members of A differ at one site, as two of the three references do.
    assert a[m.UNMATCHED_RARE] == pytest.approx(-np.log(0.02 + 0.98 * 2 / 3))
    likelihoods = [0.5 * (1.02 - 2 / 3), *[1 + 0.5 * (1.02 - 1 / 3)] * 2]
    assert a[m.SITE_SURPRISE] == pytest.approx(-np.log(np.divide(likelihoods, 2.51)).sum())
    holders = [sum(word in text for text, _ in pairs[:2]) for word in words_of(gene, 8)]
    assert a[m.WORD_SURPRISE] == pytest.approx(np.log(2.1 / np.add(holders, 0.1)).sum())
    assert a[m.NEAR_MEMBERS] == pytest.approx(1 + np.exp(-16 / 3))


@pytest.mark.parametrize("hidden", [(4, 5), (3, 7)])
def test_hiding_references_equals_removing_them(hidden, rng):
    """Otherwise calibration would see what a real read's classifier never does."""
    whole = reference_of(simulated(rng))
    pairs = [
        (t, ";".join(whole.taxa[i]))
        for t, i in zip(texts_of(whole), whole.taxon_of, strict=True)
    ]
    reads = as_sequences([pairs[4][0]])
    rest = reference_of(pairs[: hidden[0]] + pairs[hidden[1] :])
    results = []
    for reference, span in ((whole, hidden), (rest, (0, 0))):
        priors = np.array([1 + whole.taxa.index(taxon) / 1e3 for taxon in reference.taxa])
        results.append(
            evidence.Gatherer.of(reference, 8, priors).evidence(reads, np.array([span]))
        )
    for name in ("distances", "of_read", "of_candidate"):
        np.testing.assert_allclose(*(getattr(each, name) for each in results), rtol=1e-5)


def test_the_network_learns_true_probabilities(rng):
    features = rng.normal(size=(3000, 3, 2)).astype(np.float32)
    scores = np.stack([features[..., 0], 2 * np.abs(features[..., 1]) - 1], axis=-1)
    chances = np.exp(scores) / np.exp(scores).sum(axis=(1, 2), keepdims=True)
    drawn = (scores + rng.gumbel(size=scores.shape)).reshape(-1, 6).argmax(axis=1)
    true, offsets = np.eye(6, dtype=bool)[drawn].reshape(-1, 3, 2), np.zeros_like(scores)
    learned = network.train(features, offsets, true, rng)
    assert (
        np.abs(network.probabilities(learned, features, offsets) - chances).mean() < 0.025
    )


@pytest.mark.parametrize("members", [(1,), (2,), (4,), (1, 2, 6)])
def test_small_references_name_the_known_and_not_the_novel(members, rng):
    pairs = simulated(rng, families=3, genera=5, members=members, length=600)
    kept = [pair for pair in pairs if not pair[1].endswith(".4")]
    reads = [mutated(rng, text[150:450], 1) for text, _ in pairs]
    expected = [name[:-5] if name.endswith(".4") else name for _, name in pairs]
    right = np.equal(named(reference_of(kept), reads), expected, dtype=object).astype(bool)
    assert right.mean() >= 0.9


@pytest.mark.parametrize("blank", ["", ";Incertae Sedis"])
def test_a_missing_name_is_unknown_rather_than_another(blank, rng):
    """Half of each genus has lost its name, and every fifth genus has none at all."""
    pairs = simulated(rng, families=4, genera=5, members=(7,), length=600)
    kept = [
        (text, name[:-5] + blank if i % 2 or name.endswith(".4") else name)
        for i, (text, name) in enumerate(pairs)
        if i % 7
    ]
    reads = [text[150:450] for text, _ in pairs[::7]]
    expected = [name[:-5] if name.endswith(".4") else name for _, name in pairs[::7]]
    assert named(reference_of(kept), reads) == expected


def test_which_lineages_stop_early():
    names = ["A;NA", "A;B;s__B_sp", "A;B;C", "A;;D", "E;F;uncultured"]
    reference = reference_of([("ACGT", name) for name in names])
    assert list(compress(reference.taxa, reference.stops_early)) == [("A",), ("A", "B")]


def test_abstaining_moves_probability_within_the_clade_only():
    names = ["A", "A;B", "A;B;C", "A;B;D", "A;E", "F"]
    reference = reference_of([("ACGT", name) for name in names])
    assert reference.stops_early.tolist() == [True, True, False, False, False, False]
    taxa = np.array([[1, 2, 4, 5]])
    outcomes = np.minimum(np.arange(4), reference.depths[taxa, None])
    placements = np.zeros((1, 4, 4))
    placements[0, :, -1] = 0.4, 0.12, 0.1, 0.2
    placements[0, 1, 1:3] = 0.12, 0.06  # novel beside B, and within it
    expected = placements.copy()
    expected[0, :2, -1], expected[0, 1, 2] = (0.058, 0.348), 0.174
    classifier._abstain(placements, outcomes, taxa, reference)
    np.testing.assert_allclose(placements, expected)


@pytest.mark.parametrize(
    ("names", "ceilings"),
    [
        (["A", "A", "A;B"], [1, 1, 2]),
        (["A", "A;B", "A;C"], [1, 1, 1]),
        (["A;B", "A;B", "A;C"], [2, 2, 1]),
        (["A;B", "A;B;C", "A;D"], [1, 1, 1]),
    ],
)
def test_copies_of_one_sequence_dispute_only_by_other_names(names, ceilings):
    assert reference_of([("ACGT", name) for name in names]).ceilings.tolist() == ceilings


@pytest.mark.parametrize("outgroups", [0, 1])
def test_a_reference_of_one_clade_does_not_claim_other_clades(outgroups, strains):
    inside = [pair for pair in strains.values() if "Proteobacteria" in pair[1]]
    outside = [pair for pair in strains.values() if "Firmicutes" in pair[1]]
    reference = reference_of([*inside, *[(outside[0][0][::-1], "X;Y")] * outgroups])
    assert len(reference) > 130  # smaller ones get far copies anyway
    names = named(
        reference, [text[500:800] for text, _ in outside + inside], confidence=0.6
    )
    claimed = np.array(["Proteobacteria" in name for name in names])
    assert claimed[: len(outside)].mean() < 0.05
    assert claimed[len(outside) :].all()


def test_an_exact_match_names_a_species_of_one_strain(rng):
    """Hiding each read's own sequence in training would teach that it never can."""
    pairs = [
        (
            mutated(rng, text, 6 * (i % 4 == 3)),
            f"{name};{'lone' if i % 4 == 3 else 'common'}",
        )
        for i, (text, name) in enumerate(simulated(rng, 6, 6, members=(8,), length=500))
        if i % 8 != 7
    ]
    lone = [pair for pair in pairs if pair[1].endswith("lone")]
    names = named(reference_of(pairs), [text[100:400] for text, _ in lone])
    assert np.mean([a == b for a, (_, b) in zip(names, lone, strict=True)]) > 0.8


def test_a_doubled_reference_names_as_much(rng):
    pairs = simulated(rng, families=4, genera=5, members=(5,), length=600)
    kept = [pair for i, pair in enumerate(pairs) if i % 5]
    names = named(reference_of(kept * 2), [text[150:450] for text, _ in pairs[::5]])
    assert names == [name for _, name in pairs[::5]]


def test_reads_longer_than_the_references_are_named(strains):
    pairs = list(strains.values())[::2]
    reference = reference_of([(text[500:800], name) for text, name in pairs])
    names = named(reference, [text for text, _ in pairs[::4]])
    right = [
        a == name.replace("; ", ";") for a, (_, name) in zip(names, pairs[::4], strict=True)
    ]
    assert np.mean(right) > 0.8
