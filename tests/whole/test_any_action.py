"""Awkward but real input, through every action that takes a study."""

import csv
from dataclasses import replace

import pandas as pd
import pytest
from qiime2 import Visualization

from q2_otukernel.core.errors import InputError
from tests.support import random_dna, report_folder, reverse_complement
from tests.whole.chain import STEPS, Study, run_chain, tables_of

# These read every sequence that they are given.
WITH_NO_TABLE = {
    *("find_neighbors", "find_neighbors_partitioned", "string_kernel"),
    *("classify", "classify_partitioned"),
}
WITH_BOTH = {
    *("cluster_features_de_novo", "cluster_features_fit", "beta_string_kernel"),
    *("mmd_scan", "mmd_power", "fit_trait_model", "predict_traits"),
    *("cross_validate_traits", "core_analysis", "_leave_unassigned"),
}
# A read with no name has no nearest reference and no ranks, and most have no ties.
MAY_BE_EMPTY = ("Identity", "Confidence at rank", "Tied taxa")


@pytest.fixture(scope="module")
def study(plugin):
    return Study.example()


@pytest.fixture(scope="module")
def classifier(otukernel, example):
    return otukernel.fit_classifier(example.reference_reads, example.reference_taxonomy)[0]


@pytest.fixture(scope="module")
def clean(plugin, study, classifier):
    return run_chain(plugin, study, {"classifier": classifier})


@pytest.fixture(scope="module")
def run(plugin, clean, classifier):
    made = {name: result for each in clean.values() for name, result in each.items()}
    return lambda study, threads=1: run_chain(
        plugin, study, {**made, "classifier": classifier}, threads
    )


def refusals(outcomes):
    return {name: str(it) for name, it in outcomes.items() if isinstance(it, InputError)}


def assert_no_nan(outcomes):
    for key, table in tables_of(outcomes).items():
        gapped = table.columns[table.isna().any()]
        assert all(name.startswith(MAY_BE_EMPTY) for name in gapped), key


def test_the_chain_has_every_action_that_takes_a_study(plugin):
    takers = {
        name
        for name, action in plugin.actions.items()
        if {"table", "sequences", "reads"} & set(action.signature.inputs)
    }
    assert {name for name in takers - set(STEPS) if not name.endswith("_part")} == {
        *("_mmd_scan_result", "_classify_result"),
        *("_cross_validate_traits_result", "_summarize_analysis"),
    }


def test_an_untidy_study_gives_the_clean_results(study, clean, run, rng):
    """Rows are shuffled, letters are lower-case RNA, and a third are turned."""
    records = {
        id_: (reverse_complement(text) if i % 3 == 0 else text).lower().replace("t", "u")
        for i, (id_, text) in enumerate(study.records.items())
    }
    untidy = Study(
        study.counts.sample(frac=1, random_state=0).sample(frac=1, random_state=0, axis=1),
        {id_: records[id_] for id_ in rng.permutation(list(records)).tolist()},
        study.samples[::-1],
    )
    found = tables_of(run(untidy, threads=2))
    for key, table in tables_of(clean).items():
        same = table.columns.drop("Strand", errors="ignore")
        pd.testing.assert_frame_equal(found[key][same], table[same], check_exact=True)


def test_sequences_that_the_table_lacks_are_ignored(study, clean, run):
    more = {f"extra{i}": text[1:] for i, text in enumerate(study.records.values())}
    found = tables_of(run(replace(study, records=study.records | more)))
    for key, table in tables_of(clean).items():
        if key[0] not in WITH_NO_TABLE:
            pd.testing.assert_frame_equal(found[key], table, check_exact=True)


def test_features_with_no_sequence_are_counted_and_named(study, run):
    lost = sorted(study.records)[:7]
    records = {id_: text for id_, text in study.records.items() if id_ not in lost}
    errors = refusals(run(replace(study, records=records)))
    for action in WITH_BOTH:
        assert "7 of 24" in errors[action]
        assert sum(id_ in errors[action] for id_ in lost) == 5


def test_odd_ids_and_names_stay_text(study, run, tmp_path):
    odd = ["0111", "1e5", "NA", "a;size=12", "<script>x</script>", '=1+"2"', "it's", "$_$"]
    features = dict(zip(study.records, odd, strict=False))
    last = list(study.records)[-1]
    features[last] = study.records[last]
    samples = dict(zip(study.counts.index, odd, strict=False))
    names = dict(zip(study.samples["group"].unique(), odd[4:], strict=False))
    study = replace(study, samples=study.samples.replace({"group": names}))
    study = study.renamed(features, samples)
    outcomes = run(study)
    assert not refusals(outcomes)
    tables = tables_of(outcomes)
    for key in [
        ("cluster_features_de_novo", "assignments"),
        ("string_kernel", "similarity"),
        ("trait_effects", "effects"),
    ]:
        assert set(tables[key].index) == set(study.records)
    for key in [
        ("cluster_features_fit", "clustered_table"),
        ("beta_string_kernel", "distance_matrix"),
        ("predict_traits", "predictions"),
        ("core_analysis", "predictions"),
    ]:
        assert set(tables[key].index) == set(study.counts.index)
    cells = []
    for action, outputs in outcomes.items():
        if isinstance(report := outputs.get("visualization"), Visualization):
            folder = report_folder(report, tmp_path / action)
            for page in [*folder.glob("*.html"), *folder.glob("*.svg")]:
                assert "<script>" not in page.read_text(), page
            for download in folder.glob("*.tsv"):
                rows = csv.reader(download.read_text().splitlines(), delimiter="\t")
                cells += [cell for row in rows for cell in row]
    assert '\'=1+"2"' in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_short_ambiguous_and_joined_sequences(study, run, rng):
    short, vague, joined, *_ = records = dict(study.records)
    records[short] = "ACG"
    records[vague] = records[vague][:50] + "RYKM" + records[vague][54:]
    records[joined] += "N" * 10 + random_dna(rng, 100)
    outcomes = run(replace(study, records=records))
    assert not refusals(outcomes)
    assert_no_nan(outcomes)
    tables = tables_of(outcomes)
    otus = tables["cluster_features_de_novo", "assignments"]["otu"]
    assert list(otus.index[otus == otus[short]]) == [short]
    assert tables["classify", "classification"]["Taxon"][short] == "Unassigned"
    similarities = tables["string_kernel", "similarity"][short]
    assert similarities[similarities > 0].to_dict() == {short: 1}


@pytest.mark.parametrize("kept", [(0, 0), (1, 24), (15, 1), (1, 1)], ids=str)
def test_the_smallest_tables_give_a_result_or_an_error(study, run, kept):
    counts = study.counts.iloc[: kept[0], : kept[1]] + 1
    records = {id_: study.records[id_] for id_ in counts.columns} or study.records
    outcomes = run(replace(study, counts=counts, records=records))
    assert_no_nan(outcomes)
    assert ("cluster_features_de_novo" in refusals(outcomes)) == counts.empty


def test_samples_with_no_reads_are_named_or_kept(study, run):
    counts = study.counts.copy()
    counts.iloc[3] = 0
    outcomes = run(replace(study, counts=counts))
    assert_no_nan(outcomes)
    assert "beta_string_kernel" in refusals(outcomes)
    assert all(counts.index[3] in message for message in refusals(outcomes).values())
    assert len(tables_of(outcomes)["cluster_features_de_novo", "clustered_table"]) == 15
