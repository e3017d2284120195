"""compare-features and its report, as users run them."""

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.mmd.differences import Differences
from tests.browser import assert_page_works
from tests.support import (
    data,
    metadata_of,
    mutated,
    random_dna,
    report_folder,
    sequences_artifact,
    study,
    table_artifact,
)

HOSTILE = "=<script>x</script>$y$"
IDS = ["0111", "NA", *(f"f{i:02}" for i in range(2, 30))]
SAMPLES = [f"s{i:02}" for i in range(36)]


@pytest.fixture(scope="module")
def inputs(plugin):
    """Features come in threes of relatives. The first three rise fourfold in group b."""
    rng = np.random.default_rng(1)
    parents = [random_dna(rng, 200) for _ in range(10)]
    records = {id_: mutated(rng, parents[i // 3], 1, False) for i, id_ in enumerate(IDS)}
    groups = np.resize(["a", "b", HOSTILE], 36)
    means = rng.lognormal(4, 0.4, (36, 30))
    means[groups == "b", :3] *= 4
    counts = pd.DataFrame(rng.poisson(means), SAMPLES, IDS)
    counts["f29"], counts.loc["s35"] = 0, 0
    two = np.where(groups == "b", "b", "a")
    return {
        "table": table_artifact(counts),
        "sequences": sequences_artifact(records),
        "metadata": metadata_of(SAMPLES, three=groups, two=two, dose=1.0 * (two == "b")),
    }


@pytest.fixture(scope="module")
def run(otukernel, inputs):
    def compare(column, **options):
        with pytest.warns(Warning, match="1 of 36 samples were dropped"):
            return otukernel.compare_features(**inputs, column=column, **options)

    return compare


def taxonomy_of(ids):
    taxa = [f"k__B; f__F{i // 15}; g__G{i // 3 % 5}; s__" for i in range(len(ids))]
    frame = pd.DataFrame({"Taxon": taxa}, pd.Index(ids, name="Feature ID"))
    return Artifact.import_data("FeatureData[Taxonomy]", frame)


def test_every_feature_has_a_row_and_its_clades(run):
    results = run("two")
    features, clades = (each.view(pd.DataFrame) for each in results)
    assert sorted(features.index) == sorted(IDS)
    assert features.notna().all(axis=None)
    hits = features[:3]
    assert (hits["q-value"] < 0.01).all()
    assert set(hits.index) == set(IDS[:3])
    assert set(hits["comparison"]) == {"b vs a"}
    assert ((hits["lower"] < 2) & (hits["upper"] > 2) & (hits["lower"] > 0)).all()
    assert features.loc["f29", ["effect", "p-value", "q-value"]].tolist() == [0, 1, 1]
    assert set(features.index[features["clade-94"] == clades.index[0]]) == set(IDS[:3])
    assert clades["features"].iloc[0] == 3
    for result, frame in zip(results, (features, clades), strict=True):
        assert result.view(Metadata).ids == tuple(frame.index)
        assert list(result.view(Differences).setup.dropped.values()) == [["s35"]]


def test_taxa_of_every_rank_and_one_of_three_groups(run):
    features, taxa = (
        each.view(pd.DataFrame) for each in run("three", taxonomy=taxonomy_of(IDS))
    )
    assert features.loc["NA", "name"] == "G0 (NA)"
    assert taxa["rank"].value_counts().to_dict() == {"genus": 10, "family": 2, "kingdom": 1}
    assert taxa["name"].is_unique
    genus = taxa.loc["k__B; f__F0; g__G0"]
    assert (genus["comparison"], genus["features"]) == ("b vs the rest", 3)
    assert genus["q-value"] < 0.01
    assert genus["effect"] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize(
    ("column", "meaning"),
    [("three", "against all its other samples"), ("dose", "for each unit more of dose")],
)
def test_the_report_plots_the_hits(otukernel, run, column, meaning, tmp_path):
    results = run(column)
    hits = (results.features.view(pd.DataFrame)["q-value"] <= 0.05).sum()
    folder = report_folder(otukernel.summarize_features(*results)[0], tmp_path)
    page = (folder / "index.html").read_text()
    top = page.partition('id="part-2"')[0]
    assert f"{hits} of 30 features" in top
    assert "Notes on your data" in top
    assert meaning in top
    assert "allow for unequal scatter" in page
    assert "<script>" not in page + (folder / "features-abundances.svg").read_text()
    assert "0111" in assert_page_works(folder)


def test_results_of_two_runs_and_a_short_taxonomy_are_refused(otukernel, inputs, run):
    with pytest.raises(InputError, match=r"one run.*'two'.*'dose'"):
        otukernel.summarize_features(run("two").features, run("dose").clades)
    with pytest.raises(InputError, match=r"Give a taxonomy.*1 of 30: 'f29'"):
        otukernel.compare_features(**inputs, column="two", taxonomy=taxonomy_of(IDS[:-1]))


def test_the_donors_of_parkinsons_differ_in_most_features(otukernel):
    metadata = Metadata.load(str(data("parkinsons/metadata.tsv")))
    given = *study("parkinsons"), metadata, "donor"
    features = otukernel.compare_features(*given, subject_column="mouse_id").features
    commonest = features.view(pd.DataFrame).nlargest(100, "prevalence")
    assert (commonest["q-value"] <= 0.05).sum() > 50
    with pytest.warns(Warning, match="least p-value that this design allows is 0.1"):
        caged = otukernel.compare_features(
            *given, subject_column="mouse_id", nested_in=["cage_id"]
        )
    assert caged.features.view(pd.DataFrame)["p-value"].min() == pytest.approx(0.1, 0.01)


def test_body_sites_that_scatter_unequally_still_differ_in_many_features(otukernel):
    metadata = Metadata.load(str(data("moving-pictures/metadata.tsv")))
    found = otukernel.compare_features(*study("moving-pictures"), metadata, "body-site")
    assert (found.features.view(pd.DataFrame)["q-value"] <= 0.05).sum() > 40
