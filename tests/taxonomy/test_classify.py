"""Training and classifying through the framework, on inputs that broke other tools."""

import biom
import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata
from qiime2.plugin import ValidationError
from qiime2.sdk import PluginManager

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.taxonomy.lineages import parse_lineage
from q2_otukernel.core.taxonomy.methods import METHODS
from tests.support import (
    half_reversed,
    import_text,
    mutated,
    random_dna,
    reverse_complement,
    sequences_artifact,
)
from tests.taxonomy.support import reference_artifacts, simulated, table_of

every_method = pytest.mark.parametrize("method", list(METHODS))
main_methods = pytest.mark.parametrize("method", ["hybrid", "rdp"])


@pytest.fixture
def classify(otukernel):
    def run(classifier, reads, **parameters):
        if not isinstance(reads, dict):
            reads = {f"q{i:03}": text for i, text in enumerate(reads)}
        result = otukernel.classify(sequences_artifact(reads), classifier, **parameters)
        return table_of(result.classification)

    return run


@pytest.fixture
def train(otukernel):
    def run(pairs, method):
        return otukernel.fit_classifier(*reference_artifacts(pairs), method).classifier

    return run


def weights_artifact(weights):
    table = biom.Table(np.array([list(weights.values())]).T, list(weights), ["Weight"])
    return Artifact.import_data("FeatureTable[RelativeFrequency]", table)


@every_method
def test_a_full_length_reference_names_v4_reads(method, classifier, classify, strains, v4):
    table = classify(classifier(method), v4, confidence=0.8)
    truths = [strains[id_][1] for id_ in table.index]
    assert all(map(str.startswith, truths, table["Taxon"]))
    assert (table["Taxon"] == truths).mean() > 0.9
    assert table["Confidence"].astype(float).between(0.8, 1).all()
    by_rank = table.filter(like="at rank").replace("", "0").astype(float)
    assert by_rank.shape[1] == 6
    assert (np.diff(by_rank) <= 0).all()
    known = method in ("hybrid", "nn", "plsnn")
    assert table["Identity"].mode()[0] == ("1.0" if known else "")


@every_method
def test_strand_order_threads_and_company_change_nothing(
    method, classifier, classify, v4, rng
):
    reads = {
        id_: mutated(rng, text, 15)[: rng.integers(40, 250)] for id_, text in v4.items()
    }
    clean = classify(classifier(method), reads)
    mixed = half_reversed(dict(list(reads.items())[:10:-1]))
    other = classify(classifier(method), mixed | {"long": random_dna(rng, 900)}, threads=2)
    other, clean = other.drop("long"), clean.loc[sorted(mixed)]
    pd.testing.assert_frame_equal(
        other.drop(columns="Strand"), clean.drop(columns="Strand")
    )
    reverse = [mixed[id_] != reads[id_] for id_ in other.index]
    related = other["Strand"] != "unknown"
    assert related.mean() > 0.9
    assert (other["Strand"] == np.where(reverse, "reverse", "forward"))[related].all()


@every_method
def test_unrelated_reads_are_unassigned(method, classifier, classify, rng):
    junk = [random_dna(rng, length) for length in (30, 100, 250, 1500) * 5]
    primed = "GTGCCAGCAGCCGCGGTAA" + random_dna(rng, 250) + "ATTAGATACCCTGGTAGTCC"
    table = classify(
        classifier(method), [*junk, primed, "A" * 250, "N" * 250, "ACG", "AC" * 99]
    )
    assert set(table["Taxon"]) == set(table["Best guess"]) == {"Unassigned"}
    assert set(table["Confidence"]) == {"0.0"}


@main_methods
def test_confidence_zero_names_every_read_with_words(method, classifier, classify, v4, rng):
    reads = [mutated(rng, text, 40) for text in v4.values()]
    table = classify(classifier(method), [*reads, "ACG"], confidence=0.0)
    assert (table["Taxon"][:-1].str.count(";") == 5).mean() > 0.9
    assert table["Taxon"].iloc[-1] == "Unassigned"


@main_methods
def test_another_region_is_unassigned(method, train, classify, strains, v4):
    model = train([(text, strains[id_][1]) for id_, text in v4.items()], method)
    reads = [strains[id_][0][start : start + 250] for id_ in v4 for start in (50, 1000)]
    assert set(classify(model, reads)["Taxon"]) == {"Unassigned"}


@main_methods
@pytest.mark.filterwarnings("ignore:.*after clipping a primer")
def test_ambiguous_bases_and_joined_mates(method, classifier, classify, strains):
    pairs = list(strains.values())[::20]
    reads = [t[100:250] + "N" * 10 + t[600:700] + "R" + t[701:750] for t, _ in pairs]
    assert (
        classify(classifier(method), reads)["Taxon"] == [n for _, n in pairs]
    ).mean() > 0.9


def test_ids_stay_as_typed(classifier, classify, v4):
    ids = ["0111", "1e5", "NA", "a;size=12", "=1+1", next(iter(v4.values()))]
    table = classify(classifier("rdp"), dict(zip(ids, v4.values(), strict=False)))
    assert list(table.index) == sorted(ids)


@every_method
def test_ragged_and_awkward_lineages(method, otukernel, train, rng):
    lineages = [
        "k__A; p__B; g__; s__",
        "k__A; p__B; g__[Same] #1; s__one two;",
        "k__A; p__C; g__[Same] #1; s__one two",
        "k__A; p__; g__<script>; s__",
        'k__D; p__"E"',
    ]
    genes = [random_dna(rng, 300) for _ in lineages]
    pairs = [
        (mutated(rng, g, 3), n) for g, n in zip(genes, lineages, strict=True) for _ in "ab"
    ]
    reads = sequences_artifact({f"q{i}": gene for i, gene in enumerate(genes)})
    (result,) = otukernel.classify(reads, train(pairs, method))
    taxa = result.view(Metadata).get_column("Taxon").to_series().tolist()
    assert taxa == ["; ".join(parse_lineage(each)) for each in lineages]
    assert all(map(str.startswith, lineages, taxa))


@every_method
@pytest.mark.parametrize("confidence", [0.0, 0.8])
def test_identical_references_give_their_ancestor(method, confidence, train, classify, rng):
    pairs = simulated(rng)
    twin = mutated(rng, pairs[0][0], 20)
    pairs += [(twin, "Life;F0;Twins;one"), (twin, "Life;F0;Twins;two")]
    table = classify(train(pairs, method), [twin, twin[50:250]], confidence=confidence)
    assert set(table["Taxon"]) == {"Life;F0;Twins"}


def test_hybrid_lists_the_species_that_tie(train, classify, rng):
    pairs = simulated(rng)
    twin = mutated(rng, pairs[0][0], 20)
    ends = {"T;one": "", "T;two": "ACGT", "T;uncultured": "GG"}
    pairs += [(twin + end, f"Life;F0;{name}") for name, end in ends.items()]
    table = classify(train(pairs, "hybrid"), [twin, pairs[0][0], random_dna(rng, 99)])
    assert table["Tied taxa"].tolist() == ["T;one | T;two", "", ""]


def test_hybrid_sees_a_twin_of_one_member_of_a_large_taxon(train, classify, rng):
    pairs = simulated(rng)
    table = classify(
        train([*pairs, (pairs[3][0], "Life;F0;Twin")], "hybrid"), [pairs[3][0]]
    )
    assert table["Taxon"].tolist() == ["Life;F0"]


@main_methods
def test_the_order_of_the_reference_changes_nothing(method, train, classify, rng):
    pairs = simulated(rng)
    reads = [mutated(rng, text, 12) for text, _ in pairs]
    tables = (classify(train(each, method), reads) for each in (pairs, pairs[::-1]))
    pd.testing.assert_frame_equal(*tables)


@every_method
@pytest.mark.parametrize("copies", [1, 3])
def test_a_reference_of_one_taxon(method, copies, train, classify, rng):
    gene = random_dna(rng, 400)
    model = train([(mutated(rng, gene, i), "A;B") for i in range(copies)], method)
    table = classify(model, [gene[50:300], random_dna(rng, 250)])
    assert table["Taxon"].tolist() == ["A;B", "Unassigned"]


@pytest.mark.parametrize("method", ["hybrid", "rdp", "multinomial"])
def test_a_scrap_among_the_references_changes_no_call(method, train, classify, rng):
    pairs = simulated(rng)
    reads = [mutated(rng, text, 30) for text, _ in pairs]
    with pytest.warns(UserWarning, match="mere fragments"):
        model = train([*pairs, (pairs[0][0][:20], "Life;Scrap")], method)
    pd.testing.assert_frame_equal(
        classify(model, reads), classify(train(pairs, method), reads)
    )


def test_hybrid_keeps_a_short_read_among_whole_genes(train, classify, rng):
    own = random_dna(rng, 120)
    pairs = [*simulated(rng, length=1200), (own, "Life;Own")]
    assert classify(train(pairs, "hybrid"), [own])["Taxon"].tolist() == ["Life;Own"]
    with pytest.warns(UserWarning, match="mere fragments"):
        train(pairs, "multinomial")


@main_methods
def test_a_read_whose_complement_looks_like_another_domain(method, train, classify, rng):
    pairs = simulated(rng)
    gene = pairs[0][0]
    inverted = reverse_complement(gene[100:135])
    archaeon = (
        gene[:100] + random_dna(rng, 20) + inverted + random_dna(rng, 20) + gene[175:]
    )
    model = train([*pairs, (archaeon, "Archaea;X;Y")], method)
    read = archaeon[105:160]
    with pytest.warns(UserWarning, match="1 of 2 sequences were named from their reverse"):
        table = classify(model, [read, reverse_complement(read)], confidence=0.0)
    assert table["Taxon"].tolist() == ["Archaea;X;Y"] * 2
    assert table["Strand"].tolist() == ["forward", "reverse"]


def test_references_on_both_strands_are_turned(train, classify, rng):
    pairs = simulated(rng)
    mixed = [
        (reverse_complement(t) if i % 3 == 0 else t, n) for i, (t, n) in enumerate(pairs)
    ]
    with pytest.warns(UserWarning, match="other strand"):
        model = train(mixed, "rdp")
    reads = [text for text, _ in pairs]
    pd.testing.assert_frame_equal(
        classify(model, reads), classify(train(pairs, "rdp"), reads)
    )


def test_unmatched_ids(otukernel, rng):
    pairs = simulated(rng)
    reads, taxonomy = reference_artifacts(pairs)
    fewer_reads, fewer_rows = reference_artifacts(pairs[:-2])
    otukernel.fit_classifier(fewer_reads, taxonomy, "rdp")
    with pytest.warns(UserWarning, match="2 of 21 reference sequences have no lineage"):
        otukernel.fit_classifier(reads, fewer_rows, "rdp")
    strange = import_text("FeatureData[Taxonomy]", "Feature ID\tTaxon\nother\tA\n")
    with pytest.raises(InputError, match="taxonomy has 'other'"):
        otukernel.fit_classifier(reads, strange)


def test_a_repeated_reference_id_is_named(otukernel, example):
    with pytest.raises((InputError, ValidationError), match="Repeated: 'x'"):
        otukernel.fit_classifier(
            example.reference_reads,
            import_text("FeatureData[Taxonomy]", "Feature ID\tTaxon\nx\tA\nx\tB\n"),
        )


def test_limits(train, classify, classifier, rng):
    with pytest.raises(InputError, match="at most 40 ranks"):
        train([(random_dna(rng, 100), "A;" * 41)], "rdp")
    with pytest.raises(InputError, match="plsnn takes at most"):
        train([("ACGTACGTAC", f"G{i}") for i in range(8001)], "plsnn")
    with pytest.raises(InputError, match="at most 20,000 letters"):
        classify(classifier("rdp"), ["A" * 20_001])


@main_methods
def test_the_longest_sequences(method, train, classify, rng):
    genes = [random_dna(rng, 20_000) for _ in range(2)]
    table = classify(train(list(zip(genes, "AB", strict=True)), method), genes)
    assert table["Taxon"].tolist() == ["A", "B"]


@every_method
def test_class_weights_decide_between_equal_taxa(method, train, classify, rng):
    pairs = simulated(rng)
    region = mutated(rng, pairs[0][0], 20)[:200]
    tail = random_dna(rng, 100)
    pairs += [(region + tail, "Life;F0;Gut"), (region + tail[::-1], "Life;F0;Sea")]
    model = train(pairs, method)
    assert classify(model, [region])["Taxon"].tolist() == ["Life;F0"]
    if method != "plsnn":  # its projection tells the two apart by their other parts
        for home, away in (("Gut", "Sea"), ("Sea", "Gut")):
            weights = {f"Life; F0; {home}; ": 0.99, f"Life; F0; {away}": 0.01}
            table = classify(model, [region], class_weight=weights_artifact(weights))
            assert table["Taxon"].tolist() == [f"Life;F0;{home}"]


def test_class_weights_of_another_reference_are_refused(classifier, classify, v4):
    with pytest.raises(InputError, match="own reference taxonomy"):
        classify(classifier("rdp"), v4, class_weight=weights_artifact({"k__Other": 1.0}))


def test_a_higher_novel_share_lowers_confidence(classifier, classify, v4, rng):
    reads = [mutated(rng, text, 8) for text in v4.values()]
    low, high = (
        classify(classifier("hybrid"), reads, novel_share=share)["Confidence at rank 6"]
        .replace("", "0")
        .astype(float)
        for share in (0.05, 0.9)
    )
    assert (high <= low).all()
    assert high.mean() < low.mean() - 0.1


def test_q2_taxa_takes_the_output(otukernel, example, classifier):
    taxa = PluginManager().plugins.get("taxa") or pytest.skip("needs q2-taxa")
    (result,) = otukernel.classify(example.sequences, classifier("hybrid"))
    (collapsed,) = taxa.actions["collapse"](example.table, result, 2)
    assert "Bacteria;Firmicutes" in collapsed.view(biom.Table).ids("observation")


@pytest.mark.parametrize(("method", "count"), [("hybrid", 3), ("rdp", 5), ("plsnn", 3)])
def test_partitions_give_the_whole(method, count, otukernel, classifier, v4):
    reads = sequences_artifact(v4 if count < 5 else {"NA": next(iter(v4.values()))})
    (whole,) = otukernel.classify(reads, classifier(method))
    (joined,) = otukernel.classify_partitioned(
        reads, classifier(method), num_partitions=count
    )
    pd.testing.assert_frame_equal(table_of(joined), table_of(whole))


def test_parts_of_other_jobs_are_refused(otukernel, classifier, v4):
    def part(number, **parameters):
        job = sequences_artifact(v4), classifier("rdp")
        return otukernel._classify_part(
            *job, num_partitions=2, partition=number, **parameters
        ).part

    with pytest.raises(InputError, match="Missing: '1'"):
        otukernel._collate_classifications([part(0)])
    with pytest.raises(InputError, match="one job"):
        otukernel._collate_classifications([part(0), part(1, confidence=0.5)])
