"""The clustering actions, through the framework."""

import warnings

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from q2_otukernel.core.clustering.settings import METHODS
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.sequences.encoding import Sequences
from tests.clustering.support import (
    ASSIGNMENT,
    PAPER_PAIRS,
    families,
    final,
    frame_of,
    groups_of,
    imported_pairs,
    listed,
    sop,
    table_for,
)
from tests.support import (
    half_reversed,
    import_text,
    mutated,
    random_dna,
    report_folder,
    sequences_artifact,
    table_artifact,
)

RECORDS = families(np.random.default_rng(0))


@pytest.fixture(scope="module")
def sequences():
    return sequences_artifact(RECORDS)


@pytest.fixture(scope="module")
def table():
    return table_for(RECORDS)


@pytest.fixture(scope="module")
def result(otukernel, sequences, table):
    return otukernel.cluster_features_de_novo(sequences, table)


@pytest.fixture(scope="module")
def neighbors(otukernel, sequences):
    return otukernel.find_neighbors(sequences, cutoff=0.15).neighbors


@pytest.fixture
def de_novo(otukernel):
    def run(records, aligned=False, **options):
        inputs = sequences_artifact(records, aligned), table_for(records)
        return otukernel.cluster_features_de_novo(*inputs, **options)

    return run


def substituted(text, count):
    letters = list(text)
    for place in range(5, 5 + 10 * count, 10):
        letters[place] = "A" if letters[place] != "A" else "C"
    return "".join(letters)


def taxonomy_of(lineages):
    rows = "".join(f"{id_}\t{lineage}\n" for id_, lineage in lineages.items())
    return import_text("FeatureData[Taxonomy]", "Feature ID\tTaxon\n" + rows)


def test_outputs_agree_with_each_other(result, table):
    otus, counts = result.assignments.view(pd.Series), frame_of(table)
    assert sorted(otus.index) == sorted(RECORDS)
    assert 6 < otus.nunique() == final(result.stats)["otus"] < len(RECORDS)
    assert frame_of(result.clustered_table).equals(counts.T.groupby(otus).sum().T)
    assert counts.sum().groupby(otus).idxmax().to_dict() == {otu: otu for otu in otus}
    kept = result.clustered_sequences.view(pd.Series).map(str).to_dict()
    assert kept == {otu: RECORDS[otu] for otu in otus}
    assert result.assignments.view(Metadata).get_column("otu").to_series().equals(otus)
    for artifact in result:
        artifact.validate()


def test_the_papers_example(otukernel):
    ids = [*"ABCDEFGHIJKLMNOPQ", *(f"alone{i}" for i in range(33))]
    neighbors = imported_pairs([(*pair, 0.02) for pair in PAPER_PAIRS])
    for refine in (False, True):
        row = final(
            otukernel.cluster_neighbors(neighbors, table_for(ids), refine=refine).stats
        )
        assert list(row[["otus", "tp", "tn", "fp", "fn"]]) == [40, 14, 1210, 0, 1]
        assert row["mcc"] == pytest.approx(0.965693, abs=5e-7)


def test_mothurs_own_study(otukernel):
    sequences = sop("fasta.gz", "FeatureData[AlignedSequence]")
    (ours,) = otukernel.find_neighbors(sequences)
    theirs = sop("dist.gz", "OTUNeighbors", "MothurColumnDistanceFormat")
    assert len(listed(ours)) == 26_095
    assert listed(ours) == pytest.approx(listed(theirs), abs=1e-7)
    their_otus = sop("opti_mcc.list", ASSIGNMENT, "MothurListFormat")
    for graph in (ours, theirs):
        row = final(otukernel.evaluate_clustering(their_otus, graph).stats)
        assert list(row[["tp", "fp", "fn"]]) == [22_285, 1_900, 3_810]
    table = sop("count_table", "FeatureTable[Frequency]", "MothurCountTableFormat")
    *_, plain, refined = otukernel.cluster_features_de_novo(sequences, table).stats.view(
        pd.DataFrame
    )["mcc"]
    assert plain >= 0.892
    assert refined > row["mcc"]


@pytest.mark.parametrize("method", METHODS)
def test_a_graph_serves_a_lower_cutoff(otukernel, sequences, table, neighbors, method):
    direct = otukernel.cluster_features_de_novo(sequences, table, method=method)
    reused = otukernel.cluster_neighbors(neighbors, table, method=method)
    assert reused.assignments.view(pd.Series).equals(direct.assignments.view(pd.Series))
    assert reused.stats.view(pd.DataFrame).equals(direct.stats.view(pd.DataFrame))


def test_evaluation_repeats_the_statistics(otukernel, result, neighbors):
    (stats,) = otukernel.evaluate_clustering(result.assignments, neighbors)
    assert list(final(stats)) == list(final(result.stats))
    (wider,) = otukernel.evaluate_clustering(result.assignments, neighbors, cutoff=0.15)
    assert final(wider)[["tp", "fn"]].sum() == len(listed(neighbors))


def test_a_real_study_is_scored_at_its_otus_cutoff(otukernel):
    sequences = sop("fasta.gz", "FeatureData[AlignedSequence]")
    table = sop("count_table", "FeatureTable[Frequency]", "MothurCountTableFormat")
    (wide,) = otukernel.find_neighbors(sequences, cutoff=0.1)
    ours = otukernel.cluster_neighbors(wide, table, cutoff=0.03)
    (stats,) = otukernel.evaluate_clustering(ours.assignments, wide)
    assert final(stats).equals(final(ours.stats).rename("given"))
    assert final(stats)["mcc"] > 0.89
    assert stats.view(pd.DataFrame).attrs["cutoff"] == 0.03
    theirs = sop("opti_mcc.list", ASSIGNMENT, "MothurListFormat")
    row = final(otukernel.evaluate_clustering(theirs, wide).stats)
    assert list(row[["tp", "fp", "fn"]]) == [22_285, 1_900, 3_810]


def test_evaluation_guesses_no_cutoff(otukernel, result, sequences, neighbors):
    imported = Artifact.import_data(ASSIGNMENT, result.assignments.view(pd.Series))
    for graph in (neighbors, imported_pairs([("f0_0", "f0_1", 0.03)])):
        with pytest.raises(InputError, match=r"^Set cutoff to the distance"):
            otukernel.evaluate_clustering(imported, graph)
    (stats,) = otukernel.evaluate_clustering(imported, neighbors, cutoff=0.03)
    assert list(final(stats)) == list(final(result.stats))

    (narrow,) = otukernel.find_neighbors(sequences, cutoff=0.01)
    with pytest.raises(InputError, match=r"^Find the neighbors again at 0\.03"):
        otukernel.evaluate_clustering(result.assignments, narrow)
    cut_short = Artifact.import_data("OTUNeighbors", narrow.view(pd.DataFrame))
    with pytest.raises(InputError, match=r"^Use a cutoff of 0\.01, .* 20 pairs"):
        otukernel.evaluate_clustering(result.assignments, cut_short)
    with pytest.warns(Warning, match=r"distances end at 0\.01, .* cutoff is 0\.03"):
        otukernel.cluster_neighbors(imported_pairs([("a", "b", 0.01)]), table_for("abc"))


def test_otus_at_cutoff_zero_are_scored_there(otukernel, table, neighbors):
    exact = otukernel.cluster_neighbors(neighbors, table, cutoff=0)
    (stats,) = otukernel.evaluate_clustering(exact.assignments, neighbors)
    assert list(final(stats)) == list(final(exact.stats))


@pytest.mark.parametrize("method", METHODS)
def test_ignored_options_are_named(otukernel, sequences, table, neighbors, method):
    options = {"metric": "f1score", "refine": False, "initialize": "oneotu"}
    options |= {"delta": 0.0, "max_passes": 1, "seed": 7}
    expected = [
        f"{name}={value} was ignored: the {method} method has no such parameter."
        for name, value in options.items()
        if method != "opticlust"
    ]
    for action, source in (
        (otukernel.cluster_features_de_novo, sequences),
        (otukernel.cluster_neighbors, neighbors),
    ):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            plain = action(source, table, method=method, metric="mcc", refine=True)
            found = action(source, table, method=method, **options)
        said = [str(each.message) for each in caught]
        assert [text for text in said if "was ignored" in text] == expected
        assert final(found.stats).equals(final(plain.stats)) == bool(expected)


def test_end_gaps_are_ignored_where_no_gap_counts(otukernel):
    aligned = sequences_artifact({"a": "-CGT" + "ACGT" * 9, "b": "ACGT" * 10}, True)
    options = {"gap_rule": "nogaps", "count_end_gaps": False}
    with pytest.warns(Warning, match="count_end_gaps=False was ignored"):
        (found,) = otukernel.find_neighbors(aligned, **options)
    assert listed(found) == {("a", "b"): 0}


def test_a_graph_must_cover_the_job(otukernel, table, neighbors):
    with pytest.raises(InputError, match=r"Use a cutoff of at most 0\.15"):
        otukernel.cluster_neighbors(neighbors, table, cutoff=0.2)
    with pytest.raises(InputError, match="Missing for 1 of 2: 'other'"):
        otukernel.cluster_neighbors(neighbors, table_for(["f0_0", "other"]))
    with pytest.raises(InputError, match="none of them is among"):
        otukernel.cluster_neighbors(imported_pairs([("a", "b", 0.01)]), table)


def test_sequences_that_the_table_lacks_are_ignored(
    otukernel, de_novo, sequences, neighbors
):
    some = dict(list(RECORDS.items())[::2])
    expected = de_novo(some).assignments.view(pd.Series)
    for found in (
        otukernel.cluster_features_de_novo(sequences, table_for(some)),
        otukernel.cluster_neighbors(neighbors, table_for(some)),
    ):
        assert found.assignments.view(pd.Series).equals(expected)


def test_features_with_no_sequence(otukernel, sequences):
    table = table_for(["f0_0", *(f"x{i}" for i in range(7))])
    with pytest.raises(InputError, match=r"7 of 8: 'x0', .*'x4' and 2 more"):
        otukernel.cluster_features_de_novo(sequences, table)


def test_order_and_threads_change_nothing(otukernel, result, table):
    shuffled = sequences_artifact(dict(reversed(RECORDS.items())))
    reversed_table = table_artifact(frame_of(table).iloc[::-1, ::-1])
    again = otukernel.cluster_features_de_novo(shuffled, reversed_table, threads=2)
    assert again.assignments.view(pd.Series).equals(result.assignments.view(pd.Series))
    assert again.stats.view(pd.DataFrame).equals(result.stats.view(pd.DataFrame))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_mixed_strands(otukernel, result, table, neighbors, seed):
    mixed = sequences_artifact(half_reversed(RECORDS, seed))
    with pytest.warns(Warning, match="30 of 60 sequences were on the other strand"):
        again = otukernel.cluster_features_de_novo(mixed, table)
    assert again.assignments.view(pd.Series).equals(result.assignments.view(pd.Series))
    with pytest.warns(Warning, match="other strand"):
        assert listed(otukernel.find_neighbors(mixed, cutoff=0.15).neighbors) == listed(
            neighbors
        )


def test_ids_are_kept_as_typed(otukernel, de_novo, rng):
    text = random_dna(rng, 100)
    ids = ["0111", "1e5", "NA", "a;size=12", text, '"q"', "#1", "é"]
    found = de_novo(dict.fromkeys(ids, text))
    assert groups_of(found.assignments) == {frozenset(ids)}
    (graph,) = otukernel.find_neighbors(sequences_artifact(dict.fromkeys(ids, text)))
    assert {id_ for pair in listed(graph) for id_ in pair} == set(ids)


def test_lenient_letters_and_joined_mates(otukernel, rng):
    text = random_dna(rng, 100) + "N" * 10 + random_dna(rng, 100)
    fasta = (
        f">a\n{text}\n>b\n{text.lower().replace('t', 'u')}\n>c\nR{text[1:]}\n>tiny\nAC\n"
    )
    sequences = import_text("FeatureData[Sequence]", fasta, "LenientFASTAFormat")
    expected = {("a", "b"): 0, ("a", "c"): 1 / 210, ("b", "c"): 1 / 210}
    assert listed(otukernel.find_neighbors(sequences).neighbors) == expected


@pytest.mark.parametrize("method", METHODS)
def test_no_close_pair_and_no_far_pair(de_novo, rng, method):
    text = random_dna(rng, 200)
    for records, otus in (
        ({str(i): random_dna(rng, 200) for i in range(5)}, 5),
        ({str(i): mutated(rng, text, 1) for i in range(5)}, 1),
        ({"only": text}, 1),
    ):
        stats = de_novo(records, method=method).stats.view(pd.DataFrame)
        assert list(stats.iloc[-1][["otus", "mcc"]]) == [otus, 0]
        assert np.isfinite(stats.to_numpy()).all()


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(("length", "edits", "otus"), [(100, 3, 1), (153, 5, 2)])
def test_the_cutoff_is_inclusive_and_exact(de_novo, rng, aligned, length, edits, otus):
    text = random_dna(rng, length)
    found = de_novo({"a": text, "b": substituted(text, edits)}, aligned)
    assert final(found.stats)["otus"] == otus


def test_cutoff_zero_joins_only_identical_sequences(de_novo, rng):
    text = random_dna(rng, 100)
    records = {"a": text, "b": text, "c": text[:-1], "d": substituted(text, 1)}
    assert groups_of(de_novo(records, cutoff=0).assignments) == set(
        map(frozenset, ["ab", "c", "d"])
    )


def test_average_neighbor_at_cutoff_zero(de_novo):
    """Without gaps b equals both a and c, which differ."""
    records = {"a": "ACGT" * 9, "b": "-CGT" + "ACGT" * 8, "c": "TCGT" + "ACGT" * 8}
    found = de_novo(records, True, cutoff=0, method="average", gap_rule="nogaps")
    assert final(found.stats)["otus"] == 2


@pytest.mark.parametrize("cutoff", [0.97, 97, 3])
def test_an_identity_typed_as_the_cutoff(otukernel, sequences, table, cutoff):
    with pytest.raises(InputError, match=r"Use a cutoff of 0\.03 for 97% identity"):
        otukernel.cluster_features_de_novo(sequences, table, cutoff=cutoff)
    with pytest.raises(InputError, match=r"0\.03"):
        otukernel.find_neighbors(sequences, cutoff=cutoff)


def test_trimmed_runs_meet_and_fragments_do_not(de_novo, rng):
    text = random_dna(rng, 253)
    found = de_novo({str(n): text[:n] for n in (253, 240, 100, 40, 20)})
    assert groups_of(found.assignments) == set(
        map(frozenset, [["253", "240"], ["100"], ["40"], ["20"]])
    )


def test_aligned_fragments_join_no_full_read(otukernel, rng):
    text = random_dna(rng, 253)
    records = {str(n): text[:n].ljust(253, ".") for n in (253, 240, 100, 40, 20)}
    sequences, table = sequences_artifact(records, aligned=True), table_for(records)
    expected = set(map(frozenset, [["253", "240"], ["100"], ["40"], ["20"]]))
    found = otukernel.cluster_features_de_novo(sequences, table)
    assert groups_of(found.assignments) == expected
    reference = Artifact.import_data(ASSIGNMENT, pd.Series({"253": "otu"}))
    fitted = otukernel.cluster_features_fit(
        sequences, table, sequences, reference, cutoff=0.03
    )
    assert groups_of(fitted.assignments) == expected

    (covered,) = otukernel.find_neighbors(sequences)
    assert final(otukernel.cluster_neighbors(covered, table).stats).equals(
        final(found.stats)
    )
    (as_mothur,) = otukernel.find_neighbors(sequences, min_coverage=0.0)
    assert listed(as_mothur)["100", "253"] == 1 / 101


def test_a_row_of_nothing_but_gaps(otukernel, de_novo, result, sequences):
    records = {"a": "ACGT", "f0_0": "--.."}
    with pytest.raises(InputError, match="nothing but gaps: 'f0_0'"):
        de_novo(records, aligned=True)
    new = sequences_artifact(records, aligned=True), table_for(records)
    with pytest.raises(InputError, match="nothing but gaps: 'f0_0'"):
        otukernel.cluster_features_fit(*new, sequences, result.assignments)


def test_an_alignment_of_unequal_lengths():
    with pytest.raises(Exception, match="Most have 4 columns, but not 'c'"):
        import_text(
            "FeatureData[AlignedSequence]",
            ">a\nAC-T\n>b\nACGT\n>c\nACG\n",
            "LenientFASTAFormat",
        )


def test_aligned_representatives_lose_their_gaps(de_novo):
    found = de_novo({"a": "..AC-GT", "b": "TTTTTTT"}, aligned=True)
    assert found.clustered_sequences.view(Sequences).texts() == [b"ACGT", b"TTTTTTT"]


def test_empty_tables_and_empty_samples(otukernel, sequences):
    with pytest.raises(InputError, match="at least one sample and one feature"):
        otukernel.cluster_features_de_novo(sequences, table_artifact(pd.DataFrame()))
    table = table_for(["f0_0", "f1_0"], [0, 0])
    found = otukernel.cluster_features_de_novo(sequences, table)
    assert frame_of(found.clustered_table).equals(frame_of(table))


def test_rules_that_do_not_apply_are_refused(otukernel, de_novo, sequences, table):
    with pytest.raises(InputError, match="Give aligned sequences"):
        otukernel.find_neighbors(sequences, gap_rule="eachgap")
    with pytest.raises(InputError, match="these sequences are aligned"):
        de_novo({"a": "AC-T", "b": "ACGT"}, aligned=True, aligner="needleman")
    with pytest.raises(InputError, match="over 5,000 letters: 'a'"):
        de_novo({"a": "ACGT" * 1300}, aligner="needleman")
    with pytest.raises(InputError, match="Give a taxonomy to split by"):
        otukernel.cluster_features_de_novo(sequences, table, split_level=2)


def test_splitting_by_rank(otukernel, sequences, table, result):
    taxonomy = taxonomy_of(
        {id_: f"k;p;c;o{int(id_[-1]) % 2}" for id_ in [*RECORDS, "extra1"]}
    )
    by_class = otukernel.cluster_features_de_novo(sequences, table, taxonomy)
    assert groups_of(by_class.assignments) == groups_of(result.assignments)
    by_order = otukernel.cluster_features_de_novo(sequences, table, taxonomy, split_level=4)
    assert all(
        len({int(id_[-1]) % 2 for id_ in otu}) == 1
        for otu in groups_of(by_order.assignments)
    )
    split, whole = final(by_order.stats), final(result.stats)
    assert split["tp"] + split["fn"] == whole["tp"] + whole["fn"]
    assert 0 < split["pairs_across_taxa"] <= split["fn"]


def test_partitions_join_to_the_whole(otukernel, sequences, neighbors):
    (joined,) = otukernel.find_neighbors_partitioned(sequences, 3, cutoff=0.15)
    assert listed(joined) == listed(neighbors)
    first, second = (otukernel._find_neighbors_part(sequences, i, 2).part for i in (0, 1))
    (other,) = otukernel._find_neighbors_part(sequences, 1, 2, cutoff=0.02)
    assert listed(otukernel._collate_neighbors([second, first]).neighbors)
    for parts in ([first], [first, first], [first, second, second], [first, other]):
        with pytest.raises(InputError, match=r"Missing|Repeated|parts of one job"):
            otukernel._collate_neighbors(parts)
    with pytest.raises(InputError, match="from 0 to 1, not 2"):
        otukernel._find_neighbors_part(sequences, 2, 2)
    with pytest.raises(TypeError, match="OTUNeighborsPart"):
        otukernel.cluster_neighbors(first, table_for(RECORDS))


def test_consensus_taxonomy(otukernel):
    members = {
        "a1": ("a", 6, "B; X; P"),
        "a2": ("a", 2, "B; X; Q"),
        "a3": ("a", 1, "B; Y; P"),
        "tie1": ("tie", 4, "B; X"),
        "tie2": ("tie", 4, "B; Y"),
        "NA": ("none", 3, "Unassigned"),
        "n2": ("none", 2, "B"),
        "z": ("zero", 0, "B; g__; S"),
    }
    otus, reads, lineages = (
        dict(zip(members, each, strict=True))
        for each in zip(*members.values(), strict=True)
    )
    inputs = (
        Artifact.import_data(ASSIGNMENT, pd.Series(otus)),
        taxonomy_of(lineages),
        table_for(reads, list(reads.values())),
    )
    frame = otukernel.consensus_taxonomy(*inputs).consensus.view(pd.DataFrame)
    assert frame["Taxon"].to_dict() == {
        "a": "B; X; P",
        "none": "Unassigned",
        "tie": "B",
        "zero": "B; g__; S",
    }
    assert list(frame["Consensus"].astype(float)) == pytest.approx([6 / 9, 0, 1, 1])
    strict = otukernel.consensus_taxonomy(*inputs, min_consensus=0.8).consensus
    assert strict.view(pd.Series)["a"] == "B; X"


def test_consensus_refuses_the_table_of_otus(otukernel, result):
    taxonomy = taxonomy_of(dict.fromkeys(RECORDS, "B"))
    for table in (result.clustered_table, table_for(["Otu1"])):
        with pytest.raises(InputError, match="as it was before clustering"):
            otukernel.consensus_taxonomy(result.assignments, taxonomy, table)


def test_a_closed_fit_is_read_with_its_own_table(otukernel, rng, tmp_path):
    text = random_dna(rng, 200)
    records = {"a": text, "b": substituted(text, 1), "out": random_dna(rng, 200)}
    sequences, table = sequences_artifact(records), table_for(records, [1, 2, 4])
    reference = Artifact.import_data(ASSIGNMENT, pd.Series({"a": "otu"}))
    with pytest.warns(Warning, match="left out"):
        fit = otukernel.cluster_features_fit(
            sequences, table, sequences, reference, "closed", 0.03
        )
    taxonomy = taxonomy_of({"a": "B; X", "b": "B; Y", "out": "B; X"})
    with pytest.warns(Warning, match="had no vote: 'out'"):
        (named,) = otukernel.consensus_taxonomy(fit.assignments, taxonomy, table)
    assert named.view(pd.Series).to_dict() == {"otu": "B; Y"}
    (page,) = otukernel.summarize_clustering(fit.stats, fit.assignments, table)
    otus = pd.read_csv(report_folder(page, tmp_path) / "clustering-otus.tsv", sep="\t")
    assert otus.to_numpy().tolist() == [["otu", 2, 3]]


def test_report_matches_ids_that_gained_a_size(otukernel, result, tmp_path):
    otus = Artifact.import_data(ASSIGNMENT, pd.Series({"a;size=1": "x", "b;size=2": "x"}))
    (page,) = otukernel.summarize_clustering(result.stats, otus, table_for("ab", [1, 2]))
    rows = pd.read_csv(report_folder(page, tmp_path) / "clustering-otus.tsv", sep="\t")
    assert rows.to_numpy().tolist() == [["x", 2, 3]]


def test_report(otukernel, de_novo, result, table, rng, tmp_path):
    (page,) = otukernel.summarize_clustering(result.stats, result.assignments, table)
    folder = report_folder(page, tmp_path / "full")
    otus = pd.read_csv(folder / "clustering-otus.tsv", sep="\t", index_col=0)
    assert otus["reads"].to_dict() == frame_of(result.clustered_table).sum().to_dict()
    assert f"{final(result.stats)['mcc']:.4g}" in (folder / "index.html").read_text()

    odd = de_novo({"<script>": random_dna(rng, 50), "=1+1": random_dna(rng, 50)})
    (page,) = otukernel.summarize_clustering(
        odd.stats, odd.assignments, odd.clustered_table
    )
    folder = report_folder(page, tmp_path / "odd")
    html = (folder / "index.html").read_text()
    assert "<script>" not in html
    assert "MCC is undefined" in html
    assert '"\'=1+1"' in (folder / "clustering-assignments.tsv").read_text()


def test_average_neighbor_asks_for_no_search_that_was_made(otukernel, rng):
    """The shortest and the longest are far at any cutoff, for want of coverage."""
    text = random_dna(rng, 150)
    records = {str(n): text[:n] for n in (150, 130, 110)}
    (widest,) = otukernel.find_neighbors(sequences_artifact(records), cutoff=0.5)
    with pytest.raises(InputError, match=r"^Use cluster-features-de-novo"):
        otukernel.cluster_neighbors(
            widest, table_for(records), cutoff=0.4, method="average"
        )
