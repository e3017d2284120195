"""Fitting a new study to existing OTUs."""

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact

from q2_otukernel.core.errors import InputError
from tests.clustering.support import ASSIGNMENT, families, final, frame_of, table_for
from tests.support import (
    notes_of,
    random_dna,
    report_folder,
    reverse_complement,
    sequences_artifact,
)

RECORDS = families(np.random.default_rng(0))
# The reference has half of each family but the last.
OLD = {id_: text for id_, text in RECORDS.items() if int(id_[-1]) % 2 and id_[1] != "5"}
NEW = {id_: text for id_, text in RECORDS.items() if id_ not in OLD}


@pytest.fixture(scope="module")
def reference(otukernel):
    sequences = sequences_artifact(OLD)
    return sequences, otukernel.cluster_features_de_novo(
        sequences, table_for(OLD)
    ).assignments


@pytest.fixture
def fit(otukernel, reference):
    def run(records, reference=reference, aligned=False, **options):
        inputs = sequences_artifact(records, aligned), table_for(records), *reference
        return otukernel.cluster_features_fit(*inputs, **options)

    return run


def test_open_mode_keeps_every_read(fit, reference):
    result, old = fit(NEW), reference[1].view(pd.Series)
    otus = result.assignments.view(pd.Series)
    assert sorted(otus.index) == sorted(NEW)
    assert otus.isin(old).sum() == final(result.stats)["fitted_features"] > 10
    assert set(otus) - set(old) <= set(NEW)
    expected = frame_of(table_for(NEW)).T.groupby(otus).sum().T
    assert frame_of(result.clustered_table).equals(expected)
    kept = result.clustered_sequences.view(pd.Series).map(str).to_dict()
    assert kept == {otu: RECORDS[otu] for otu in otus}


def test_a_fit_can_be_the_next_reference(otukernel, fit, reference):
    result, old = fit(NEW, keep_reference=True), reference[1].view(pd.Series)
    assert result.assignments.view(pd.Series)[old.index].equals(old)
    (neighbors,) = otukernel.find_neighbors(sequences_artifact(RECORDS))
    (stats,) = otukernel.evaluate_clustering(result.assignments, neighbors)
    assert final(stats)["mcc"] == pytest.approx(final(result.stats)["mcc"], abs=0.01)


def test_scores_name_the_features_that_have_no_otu(otukernel, reference):
    (neighbors,) = otukernel.find_neighbors(sequences_artifact(RECORDS))
    with pytest.warns(Warning, match="in no OTU, and were left out of the scores"):
        (stats,) = otukernel.evaluate_clustering(reference[1], neighbors)
    assert set(notes_of(stats)[-1].ids) == set(RECORDS) - set(
        reference[1].view(pd.Series).index
    )


def test_closed_mode_accounts_for_what_it_leaves_out(otukernel, fit, reference, tmp_path):
    with pytest.warns(Warning, match="fit no reference OTU and were left out"):
        result = fit(NEW, mode="closed")
    otus, reads = result.assignments.view(pd.Series), frame_of(table_for(NEW)).sum()
    left_out = reads.drop(otus.index)
    assert set(otus) <= set(reference[1].view(pd.Series))
    assert result.stats.view(pd.DataFrame).attrs["left_out"] == left_out.to_dict()
    row = final(result.stats)
    assert row["left_out_features"] == len(left_out) >= 10
    assert (
        row["left_out_reads"] + frame_of(result.clustered_table).sum().sum() == reads.sum()
    )
    folder = report_folder(
        otukernel.summarize_clustering(result.stats).visualization, tmp_path
    )
    listing = pd.read_csv(folder / "clustering-left-out.tsv", sep="\t", index_col=0)
    assert listing["reads"].to_dict() == left_out.to_dict()


def test_closed_mode_with_nothing_to_keep(fit, rng):
    with pytest.raises(InputError, match="none of the 1 features fits"):
        fit({"x": random_dna(rng, 200)}, mode="closed")


def test_a_known_sequence_keeps_its_otu_under_any_id_and_strand(fit, reference):
    renamed = {f"run2_{id_}": reverse_complement(text) for id_, text in OLD.items()}
    with pytest.warns(Warning, match="other strand"):
        otus = fit(renamed).assignments.view(pd.Series)
    assert list(otus) == list(reference[1].view(pd.Series))


def test_two_runs_that_reuse_an_id(fit, rng):
    old, new = random_dna(rng, 200), random_dna(rng, 200)
    otus = Artifact.import_data(ASSIGNMENT, pd.Series({"ASV1": "ASV1"}))
    reference = (sequences_artifact({"ASV1": old}), otus)
    records = {"ASV1": new, "ASV2": old}
    with pytest.raises(InputError, match="Set cutoff to the distance"):
        fit(records, reference)
    result = fit(records, reference, cutoff=0.03)
    assert result.assignments.view(pd.Series).to_dict() == {
        "ASV1": "ASV1_new",
        "ASV2": "ASV1",
    }
    assert result.clustered_sequences.view(pd.Series).map(str).to_dict() == {
        "ASV1_new": new,
        "ASV1": old,
    }
    with pytest.raises(InputError, match="another sequence under 'ASV1'"):
        fit(records, reference, cutoff=0.03, keep_reference=True)


def test_aligned_sequences_and_mothurs_labels(fit, rng):
    text = random_dna(rng, 100)
    otus = Artifact.import_data(ASSIGNMENT, pd.Series({"r": "Otu1"}))
    reference = sequences_artifact({"r": text, "unused": text}, aligned=True), otus
    result = fit(
        dict.fromkeys("pq", text[:40] + "-" * 10 + text[50:]),
        reference,
        aligned=True,
        cutoff=0.03,
    )
    kept = result.clustered_sequences.view(pd.Series).map(str).to_dict()
    assert kept == {"Otu1": text[:40] + text[50:]}
    with pytest.raises(InputError, match="99 and 100 columns"):
        fit(dict.fromkeys("pq", text[1:]), reference, aligned=True, cutoff=0.03)


def test_a_reference_needs_all_its_sequences(fit, reference):
    only_one = sequences_artifact(dict(list(OLD.items())[:1]))
    with pytest.raises(InputError, match="as they were before clustering"):
        fit(NEW, (only_one, reference[1]))
