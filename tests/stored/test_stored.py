"""Artifacts that a release wrote, which every later release must open whole.

Each release adds a folder here, with store.py. Never rewrite an old one. A stored answer
may move only where the changelog says so, and the test then states by how much.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from q2_otukernel.common import example_data
from tests.stored.store import CLASSIFIERS, TRAITS, digest
from tests.support import read_records, report_folder, sequences_artifact, table_artifact

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/tables.json"))
# The first release stored no inputs, and no classifier's answers.
FIRST, *WITH_ANSWERS = RELEASES
trained_anew = pytest.mark.filterwarnings("ignore:Run fit-classifier again")


def small_study():
    """The table, sequences and reference reads that the first release was given."""
    reads = dict(list(read_records(example_data.FOLDER / "rep-seqs.fasta.gz").items())[:30])
    genes = read_records(example_data.FOLDER / "reference-seqs.fasta.gz")
    return (
        table_artifact(example_data.table().view(pd.DataFrame)[list(reads)]),
        sequences_artifact(reads),
        sequences_artifact({id_: genes[id_] for id_ in reads}),
    )


def each_of(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda path: path.name)


def load(release, name):
    return Artifact.load(str(release / f"{name}.qza"))


def test_every_type_has_a_stored_artifact(plugin):
    # A type that no release has yet needs an artifact in a folder of its own.
    paths = list(Path(__file__).parent.glob("*/*.qza"))
    assert {Artifact.peek(str(path)).type for path in paths} >= set(plugin.artifact_classes)


def test_stored_tables_of_several_cutoffs(otukernel):
    for path in Path(__file__).parent.glob("*/otu-tables.qza"):
        (table,) = otukernel.select_otu_table(Artifact.load(str(path)), "0.01")
        assert table.view(pd.DataFrame).to_dict("list") == {"Otu1": [5], "Otu2": [1]}


def test_every_classifier_method_is_stored(plugin):
    method = plugin.actions["fit_classifier"].signature.parameters["method"]
    assert set(method.qiime_type.to_ast()["predicate"]["choices"]) == set(CLASSIFIERS)


@each_of(RELEASES)
def test_tables_hold_what_they_held(release):
    for path in release.glob("*.qza"):
        load(release, path.stem).validate()
    for name, columns in json.loads((release / "tables.json").read_text()).items():
        assert columns.items() <= digest(load(release, name)).items(), name


@pytest.mark.parametrize(
    ("release", "method"),
    [
        pytest.param(release, method, id=f"{release.name}-{method}")
        for release in WITH_ANSWERS
        for method in CLASSIFIERS
        if (release.name, method) != ("0.2.0", "hybrid")
    ],
)
@pytest.mark.filterwarnings("ignore:.* of 91 sequences")
def test_classifiers_answer_as_they_did(otukernel, release, method):
    reads, model = load(release, "input-reads"), load(release, f"classifier-{method}")
    now, then = (
        each.view(Metadata).to_dataframe().apply(as_numbers)
        for each in (otukernel.classify(reads, model)[0], load(release, f"answer-{method}"))
    )
    # Confidences have four decimals, and another processor may round the other way.
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=0, atol=1.5e-4)


@trained_anew
@pytest.mark.filterwarnings("ignore:1 of 91 sequences were named after clipping")
@pytest.mark.parametrize(("confidence", "least"), [(0.8, 370), (None, 400)])
def test_hybrid_of_0_2_0_names_more_and_no_worse(otukernel, example, confidence, least):
    """Its network is trained anew, so its answer moves: it had 338 names right."""
    release, truth = WITH_ANSWERS[0], example.reference_taxonomy.view(pd.Series)
    sources = list(read_records(example_data.FOLDER / "rep-seqs.fasta.gz"))

    def right_names(answer):
        calls = answer.view(pd.Series).replace("Unassigned", "")
        assert calls.pop("random") == ""
        assert all(map(str.startswith, truth[sources], calls))
        return sum(call.count(";") + 1 for call in calls if call)

    inputs = load(release, "input-reads"), load(release, "classifier-hybrid")
    assert right_names(load(release, "answer-hybrid")) == 338
    assert right_names(*otukernel.classify(*inputs, confidence=confidence)) >= least


def as_numbers(column):
    return column.astype(float) if column.name.startswith(("Conf", "Identity")) else column


@pytest.mark.filterwarnings("ignore:.*unlike the training")
@each_of(WITH_ANSWERS)
@pytest.mark.parametrize("column", TRAITS)
def test_trait_models_answer_as_they_did(otukernel, release, column):
    (now,) = otukernel.predict_traits(
        model=load(release, f"model-{column}"),
        table=load(release, "input-table"),
        sequences=load(release, "input-sequences"),
        metadata=Metadata.load(str(release / "input-metadata.tsv")),
    )
    assert_same_table(now, load(release, f"predictions-{column}"))


@each_of(WITH_ANSWERS)
def test_a_trait_model_has_the_effects_that_it_had(otukernel, release):
    (now,) = otukernel.trait_effects(load(release, "model-trait"))
    assert_same_table(now, load(release, "effects"))


def assert_same_table(now, then):
    now, then = now.view(pd.DataFrame), then.view(pd.DataFrame)
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-6)


@trained_anew
@pytest.mark.parametrize("method", ["hybrid", "rdp", "plsnn"])
@pytest.mark.filterwarnings("ignore:8 of 30 sequences were named after clipping a primer")
def test_the_first_classifiers_name_their_own_references(otukernel, example, method):
    reads = small_study()[2]
    called = otukernel.classify(reads, load(FIRST, f"classifier-{method}"), confidence=0)[0]
    called, truth = called.view(pd.Series), example.reference_taxonomy.view(pd.Series)
    assert called.to_dict() == truth[called.index].to_dict()


@pytest.mark.parametrize("column", ["trait", "group"])
def test_the_first_trait_models_predict_what_they_did(otukernel, example, column):
    model = load(FIRST, f"model-{column}")
    (now,) = otukernel.predict_traits(model, *small_study()[:2], example.metadata)
    assert_same_table(now, load(FIRST, f"predictions-{column}"))


@each_of(RELEASES)
def test_parts_join_into_the_stored_wholes(otukernel, release):
    for collate, part, whole in (
        (otukernel._collate_neighbors, "neighbors-part", "neighbors"),
        (otukernel._collate_classifier_folds, "classifier-folds-part", "classifier-scores"),
        (otukernel._collate_trait_folds, "trait-folds-part", "trait-scores"),
    ):
        assert digest(collate([load(release, part)])[-1]) == digest(load(release, whole))
    part = load(release, "classification-part")
    (classification,) = otukernel._collate_classifications([part])
    assert classification.view(pd.Series).equals(part.view(pd.DataFrame)["Taxon"])


@each_of(RELEASES)
def test_stored_results_still_give_their_reports(otukernel, release, tmp_path):
    reports = {
        "kernel-test": otukernel.summarize_mmd,
        "kernel-scan": otukernel.summarize_mmd,
        "clustering-stats": otukernel.summarize_clustering,
        "classifier-scores": otukernel._summarize_classifier_scores,
        "similarity": otukernel.plot_string_kernel,
        "model-group": otukernel.summarize_trait_model,
        "feature-differences": otukernel.summarize_features,
    }
    for name in reports.keys() & {path.stem for path in release.glob("*.qza")}:
        folder = report_folder(reports[name](load(release, name))[0], tmp_path / name)
        assert "<h2" in (folder / "index.html").read_text()
    part = load(release, "trait-folds-part")
    (report,) = otukernel._summarize_trait_validation(
        *otukernel._collate_trait_folds([part]), part
    )
    page = (report_folder(report, tmp_path / "folds") / "index.html").read_text()
    assert "A Gaussian process" in page
    # Earlier releases did not store what their models were made of.
    assert ("a blend of" in page) == (release.name not in ("0.1.0", "0.2.0"))
