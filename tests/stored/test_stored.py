"""Artifacts that a release wrote, which every later release must open whole.

Each release that changes a format adds a folder here. Never rewrite an old one.
"""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest
from qiime2 import Artifact

from q2_otukernel.registration import example_data
from tests.support import read_records, sequences_artifact, table_artifact

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/tables.json"))


def small_study():
    """The table, sequences and reference reads that the artifacts were made from."""
    reads = dict(list(read_records(example_data.FOLDER / "rep-seqs.fasta.gz").items())[:30])
    genes = read_records(example_data.FOLDER / "reference-seqs.fasta.gz")
    return (
        table_artifact(example_data.table().view(pd.DataFrame)[list(reads)]),
        sequences_artifact(reads),
        sequences_artifact({id_: genes[id_] for id_ in reads}),
    )


def digest(artifact):
    """Hash each column of an artifact's table view, and its index, if it has that view."""
    if artifact.type.name.endswith(("Model", "Part")):
        return None
    frame = artifact.view(pd.DataFrame)
    columns = {"(index)": frame.index, **dict(frame.items())}
    return {
        name: hashlib.sha256(repr(values.tolist()).encode()).hexdigest()[:12]
        for name, values in columns.items()
    }


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def stored(release):
    return {path.stem: Artifact.load(str(path)) for path in release.glob("*.qza")}


def test_every_type_has_a_stored_artifact(plugin):
    paths = [path for folder in RELEASES for path in folder.glob("*.qza")]
    assert {Artifact.peek(str(path)).type for path in paths} == set(plugin.artifact_classes)


def test_tables_hold_what_they_held(release, stored):
    for artifact in stored.values():
        artifact.validate()
    for name, columns in json.loads((release / "tables.json").read_text()).items():
        assert columns.items() <= digest(stored[name]).items(), name


@pytest.mark.parametrize("method", ["hybrid", "rdp", "plsnn"])
def test_classifiers_name_their_own_references(otukernel, example, stored, method):
    reads = small_study()[2]
    called = otukernel.classify(reads, stored[f"classifier-{method}"], confidence=0)[0]
    called, truth = called.view(pd.Series), example.reference_taxonomy.view(pd.Series)
    assert called.to_dict() == truth[called.index].to_dict()


@pytest.mark.parametrize("column", ["trait", "group"])
def test_trait_models_predict_what_they_did(otukernel, example, stored, column):
    model, then = stored[f"model-{column}"], stored[f"predictions-{column}"]
    (now,) = otukernel.predict_traits(model, *small_study()[:2], example.metadata)
    pd.testing.assert_frame_equal(
        now.view(pd.DataFrame), then.view(pd.DataFrame), atol=1e-6
    )


def test_parts_join_into_the_stored_wholes(otukernel, stored):
    for collate, part, whole in (
        (otukernel.collate_neighbors, "neighbors-part", "neighbors"),
        (otukernel.collate_classifier_folds, "classifier-folds-part", "classifier-scores"),
        (otukernel.collate_trait_folds, "trait-folds-part", "trait-scores"),
    ):
        assert digest(collate([stored[part]])[-1]) == digest(stored[whole])
    (classification,) = otukernel.collate_classifications([stored["classification-part"]])
    assert len(classification.view(pd.Series)) == 30
