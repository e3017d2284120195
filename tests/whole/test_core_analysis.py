import re

import biom
import numpy as np
import pandas as pd
import pytest
import skbio
from qiime2 import Metadata

from q2_otukernel import __version__
from q2_otukernel.common.example_data import FOLDER
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.kernels.clades import CladeTree
from q2_otukernel.core.mmd.findings import Findings
from tests.browser import assert_page_works, opened
from tests.support import (
    data,
    half_reversed,
    read_records,
    report_folder,
    sequences_artifact,
    study,
    table_artifact,
)

DESIGN = {"subject_column": "subject", "covariates": ["age"]}
HOSTILE = '=<script>document.title="run"</script>$x$'


@pytest.fixture(scope="module")
def classifier(otukernel, example):
    return otukernel.fit_classifier(example.reference_reads, example.reference_taxonomy)[0]


@pytest.fixture(scope="module")
def results(otukernel, example, classifier):
    inputs = example.table, example.sequences, example.metadata, "trait", classifier
    return otukernel.core_analysis(*inputs, folds=3, **DESIGN)


def test_the_outputs_are_those_of_the_separate_actions(otukernel, example, results):
    assert results._fields == (
        *("clustered_table", "clustered_sequences", "assignments", "classification"),
        *("distance_matrix", "pcoa", "result", "predictions", "visualization", "model"),
        *("features", "clades"),
    )
    inputs = example.table, example.sequences
    (distances,) = otukernel.beta_clade_kernel(*inputs)
    assert results.distance_matrix.view(skbio.DistanceMatrix) == distances.view(
        skbio.DistanceMatrix
    )
    (test,) = otukernel.compare_communities(*inputs, example.metadata, "trait", **DESIGN)
    predictions, *_ = otukernel.cross_validate_traits(
        *inputs, example.metadata, "trait", folds=3, **DESIGN
    )
    for ours, theirs in ((results.result, test), (results.predictions, predictions)):
        pd.testing.assert_frame_equal(ours.view(pd.DataFrame), theirs.view(pd.DataFrame))
    (model,) = otukernel.fit_trait_model(*inputs, example.metadata, "trait", **DESIGN)
    ours, theirs = (
        otukernel.predict_traits(each, *inputs, example.metadata)[0].view(pd.DataFrame)
        for each in (results.model, model)
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_the_features_that_differ_have_their_own_names(
    otukernel, example, classifier, results, tmp_path
):
    (names,) = otukernel.classify(example.sequences, classifier)
    inputs = example.table, example.sequences, example.metadata, "trait", names
    alone = otukernel.compare_features(*inputs, **DESIGN)
    for ours, theirs in zip((results.features, results.clades), alone, strict=True):
        pd.testing.assert_frame_equal(ours.view(pd.DataFrame), theirs.view(pd.DataFrame))
    page = (report_folder(results.visualization, tmp_path) / "index.html").read_text()
    features = results.features.view(pd.DataFrame)
    hits = (features["q-value"] <= 0.05).sum()
    assert f"{hits} of {len(features)} features" in page.partition('id="part-2"')[0]
    assert "Taxa that differ" in page


def test_subjects_and_covariates_reach_the_test_and_the_model(example, results):
    setup = results.result.view(Findings).setup
    assert (setup.subject_column, setup.covariates) == ("subject", ["age"])
    predictions = results.predictions.view(pd.DataFrame)
    assert predictions.attrs["covariates"] == ["age"]
    subjects = example.metadata.get_column("subject").to_series()
    assert predictions["fold"].groupby(subjects).nunique().max() == 1


def test_each_feature_and_otu_has_its_own_lineage(otukernel, example, classifier, results):
    called = results.classification.view(pd.Series)
    assert sorted(called.index) == sorted(example.table.view(biom.Table).ids("observation"))
    truth = example.reference_taxonomy.view(pd.Series)
    of_otus = otukernel.classify(results.clustered_sequences, classifier)[0].view(pd.Series)
    assert called[of_otus.index].equals(of_otus)
    assert all(truth[otu].startswith(called[otu]) for otu in of_otus.index)


def test_the_answers_come_first_with_their_numbers(otukernel, example, results, tmp_path):
    text = assert_page_works(report_folder(results.visualization, tmp_path))
    brief = text.split("In brief")[2].partition("Sequencing depth")[0]
    test = results.result.view(pd.DataFrame).iloc[0]
    assert f"(p = {test['p-value']:.4g})" in brief
    assert f"trait explains {test['r2']:.1%} of the variation" in brief
    scores = otukernel.evaluate_predictions(results.predictions, example.metadata, "trait")
    r2 = scores.scores.view(pd.DataFrame).loc["r2"]
    assert (
        f"{r2['value']:.2f} (95% interval {r2['lower']:.2f} to {r2['upper']:.2f})" in brief
    )
    gain = scores.scores.view(pd.DataFrame)["value"]["r2_gain"]
    assert f"The R² that the community adds is {gain:+.3f}" in brief
    assert "R² of predictions" not in brief
    assert "the presence of clades, as expected when rarefied" in text
    assert not re.search(r"kernel|rank \d|level \d|density", brief)
    assert "to family" in text


def test_the_methods_name_every_setting_and_list_what_they_cite(
    otukernel, example, classifier, tmp_path
):
    frame = example.metadata.to_dataframe()
    subjects = frame["subject"].factorize()[0]
    frame["cage"], frame["visit"] = subjects // 2, frame.groupby("subject").cumcount() % 2
    settings = {"cutoff": 0.05, "permutations": 77, "folds": 3, "seed": 41, **DESIGN}
    settings |= {"transform": "hellinger", "sampling_depth": 123, "nested_in": ["cage"]}
    inputs = example.table, example.sequences, Metadata(frame), "trait", classifier
    found = otukernel.core_analysis(*inputs, interaction="visit", **settings)
    browser = opened(report_folder(found.visualization, tmp_path))
    (methods,) = browser.run("all('blockquote').map((x) => x.innerText)")
    for words in (
        *("distance of 0.05", "77 random permutations (seed 41)", "3-fold", "hellinger"),
        *(
            "rarefied to 123 reads",
            "nested in cage",
            "trait with visit",
            "adjusted for age",
        ),
        *("a blend of", "reads in the model of all samples", "were whitened"),
        *("scatter differed by over 15%", "under 40 independent units"),
        "60 samples grouped by cage, keeping each of the 15 groups in one fold",
        *("grouped by subject", "hybrid method", "confidence of 0.6", __version__),
    ):
        assert words in methods
    references = browser.run("all('.reference').map((x) => x.innerText)")
    cited = set(
        re.findall(r"([A-Z][\w-]+)(?: et al\.| and [A-Z]\w+)? (\d{4})[;)]", methods)
    )
    assert len(cited) > 8
    assert cited == {
        re.match(r"(\S+).*?(\d{4})\..* doi:10", x).groups() for x in references
    }


def test_the_steps_share_one_tree_of_clades(otukernel, example, monkeypatch):
    trees, join = [], CladeTree._joined
    monkeypatch.setattr(CladeTree, "_joined", lambda tips: trees.append(tips) or join(tips))
    inputs = example.table, example.sequences
    otukernel.core_analysis(*inputs, example.metadata, "group", folds=2)
    assert len(trees) == len({tips.letters for tips in trees}) > 0
    trees.clear()
    otukernel.beta_clade_kernel(*inputs)
    assert len(trees) == 1


@pytest.mark.filterwarnings("ignore:EIGH")
def test_the_ordination_equals_scikit_bios(results):
    ours = results.pcoa.view(skbio.OrdinationResults)
    theirs = skbio.stats.ordination.pcoa(results.distance_matrix.view(skbio.DistanceMatrix))
    assert ours.samples.index.tolist() == theirs.samples.index.tolist()
    np.testing.assert_allclose(
        abs(ours.samples), abs(theirs.samples.iloc[:, :10]), atol=1e-8
    )
    np.testing.assert_allclose(ours.proportion_explained, theirs.proportion_explained[:10])


def test_strands_row_order_and_threads_change_nothing(
    otukernel, example, classifier, results, rng, tmp_path
):
    records = half_reversed(read_records(FOLDER / "rep-seqs.fasta.gz"))
    frame = (
        example.table.view(pd.DataFrame).iloc[::-1].sample(frac=1, axis=1, random_state=rng)
    )
    inputs = table_artifact(frame), sequences_artifact(dict(reversed(records.items())))
    metadata = Metadata(example.metadata.to_dataframe().iloc[::-1])
    with pytest.warns(Warning, match="other strand"):
        mixed = otukernel.core_analysis(
            *inputs, metadata, "trait", classifier, folds=3, threads=2, **DESIGN
        )
    page = (report_folder(mixed.visualization, tmp_path) / "index.html").read_text()
    assert "named from their reverse complements" in page.partition("<h2")[0]
    for name in ("assignments", "classification"):
        assert (
            getattr(mixed, name)
            .view(pd.Series)
            .equals(getattr(results, name).view(pd.Series))
        )
    for name in ("result", "predictions"):
        views = (getattr(each, name).view(pd.DataFrame) for each in (mixed, results))
        pd.testing.assert_frame_equal(*views, rtol=1e-6)


def test_the_report_gives_each_groups_composition(example, results, tmp_path):
    folder = report_folder(results.visualization, tmp_path)
    shares = pd.read_csv(folder / "taxa-shares.tsv", sep="\t", index_col=0)
    np.testing.assert_allclose(shares.sum(), [1] * 4)
    counts = example.table.view(pd.DataFrame)
    lowest = counts.loc[
        example.metadata.get_column("trait").to_series().nsmallest(15).index
    ]
    family = shares.index[0].split(";")[-1]
    members = results.classification.view(pd.Series).str.contains(family)[counts.columns]
    expected = (lowest.loc[:, members].sum(axis=1) / lowest.sum(axis=1)).mean()
    assert shares.iloc[0, 0] == pytest.approx(expected)


def test_groups_with_hostile_names_an_empty_sample_and_no_classifier(
    otukernel, example, tmp_path
):
    groups = example.metadata.to_dataframe()["group"].replace("treated", HOSTILE)
    groups.iloc[0] = np.nan
    metadata = Metadata(groups.to_frame(HOSTILE))
    counts = example.table.view(pd.DataFrame)
    counts.loc[groups.index[1]] = 0
    with pytest.warns(Warning, match="1 of (59|60) samples"):
        found = otukernel.core_analysis(
            table_artifact(counts), example.sequences, metadata, HOSTILE, folds=2
        )
    assert set(found.classification.view(pd.Series)) == {"Unassigned"}
    assert len(found.predictions.view(pd.DataFrame)) == 58
    folder = report_folder(found.visualization, tmp_path)
    assert "<script>" not in (folder / "index.html").read_text()
    text = assert_page_works(folder)
    assert HOSTILE in text
    assert "dropped for having no reads" in text
    for path in folder.glob("*.tsv"):
        cells = pd.read_csv(path, sep="\t", header=None, dtype=str).stack()
        assert not cells.str.startswith("=").any(), path


def test_the_report_counts_the_samples_that_rarefying_drops(otukernel, example, tmp_path):
    depth = int(example.table.view(pd.DataFrame).sum(axis=1).nsmallest(3).max()) + 1
    inputs = example.table, example.sequences, example.metadata, "trait"
    with pytest.warns(Warning, match="3 of 60 samples"):
        found = otukernel.core_analysis(*inputs, sampling_depth=depth, folds=2)
    page = (report_folder(found.visualization, tmp_path) / "index.html").read_text()
    notes = re.findall(
        r"<li>3 of 60 samples.*<small>(.*)</small>", page.partition("<h2")[0]
    )
    assert notes == ["(compare-communities, compare-features, beta-clade-kernel)"]


def test_a_misspelt_column_is_named(otukernel, example):
    with pytest.raises(InputError, match=r"no 'Group'\. The closest that it has: 'group'"):
        otukernel.core_analysis(example.table, example.sequences, example.metadata, "Group")
    inputs = example.table, example.sequences, example.metadata, "group"
    with pytest.raises(InputError, match=r"no 'Age'\. The closest that it has: 'age'"):
        otukernel.core_analysis(*inputs, second_column="Age")


@pytest.mark.filterwarnings("ignore:.*(empty value|other strand|fewer than|share a value)")
@pytest.mark.parametrize(
    ("name", "column", "subject_column", "differs"),
    [
        ("ravel", "pH", None, True),
        ("soils", "ph", None, True),
        ("mouse-age", "age", "host_subject_id", True),
        ("fatigue", "Subject", None, True),
        ("tumour", "diagnosis", "diagnosis_subject", True),
        ("twins", "obese_lean_all", "obese_lean_all_subject", True),
        ("fungi-its", "Height", "Tree_name", False),
    ],
)
def test_real_studies_run_as_they_are(otukernel, name, column, subject_column, differs):
    table, sequences = study(name)
    metadata = Metadata.load(str(data(f"{name}/metadata.tsv")))
    found = otukernel.core_analysis(
        table, sequences, metadata, column, subject_column=subject_column, folds=2
    )
    assert found.clustered_table.view(biom.Table).sum() == table.view(biom.Table).sum()
    assert (found.result.view(pd.DataFrame)["p-value"][0] < 0.1) == differs
    predictions = found.predictions.view(pd.DataFrame)
    assert predictions.notna().all(axis=None)
    assert set(predictions.index) >= set(found.result.view(Findings).setup.sample_ids)
