"""A damaged or edited model is refused, or at least does no harm."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from qiime2 import Artifact
from qiime2.plugin import ValidationError

from q2_otukernel.common.bundle import Bundle
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.classify import classify_reads
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.model import Model, Options, fit, refit
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.taxonomy.types import (
    KmerTaxonomyModelDirectoryFormat,
    read_model,
    write_model,
)
from tests.support import ROOT, as_sequences, damaged_copies
from tests.taxonomy.support import reference_artifacts, reference_of, simulated, table_of


@pytest.fixture(scope="module", params=["hybrid", "plsnn"])
def stored(request):
    pairs = simulated(np.random.default_rng(0), length=120)
    pairs[0] = "NN" + pairs[0][0], pairs[0][1]
    model = fit(
        reference_of(pairs),
        request.param,
        word_length=5,
        priors="flat",
        components=0,
        seed=0,
    )
    return write_model(model), as_sequences([pairs[0][0]])


def test_damaged_files_are_refused(stored, rng):
    copy = KmerTaxonomyModelDirectoryFormat.write(stored[0].read())
    path = copy.path / "arrays.npz"
    for content in damaged_copies(rng, path.read_bytes(), 30):
        path.write_bytes(content)
        with pytest.raises(ValidationError, match="damaged"):
            read_model(copy)


def edits_of(bundle, rng):
    for name, array in bundle.arrays.items():
        changes = [
            array[:-1],
            array[:0],
            array[None],
            array[::-1],
            array.astype(float),
        ]
        for value in (-1, 0, 255, 10**6) if array.dtype.kind in "iu" else (np.nan, 1e20):
            changes.append(array.copy())
            changes[-1].flat[rng.integers(array.size)] = np.array(value).astype(array.dtype)
        for change in changes:
            yield Bundle(bundle.info, bundle.arrays | {name: change})
        yield Bundle(
            bundle.info, {key: a for key, a in bundle.arrays.items() if key != name}
        )
    taxa = bundle.info["taxa"]
    for name in bundle.info:
        for value in (
            None,
            99,
            2.0,
            "rdp",
            [],
            [[]],
            taxa[1:],
            taxa[::-1],
            [[1]] * len(taxa),
        ):
            yield Bundle(deepcopy(bundle.info) | {name: value}, bundle.arrays)


def test_edits_with_a_fresh_checksum_are_refused_or_harmless(stored, rng):
    refused = 0
    for bundle in edits_of(stored[0].read(), rng):
        try:
            model = read_model(KmerTaxonomyModelDirectoryFormat.write(bundle))
        except ValidationError:
            refused += 1
        else:
            calls = classify_reads(model, stored[1], Options(0.2, 0))
            assert ((calls.confidence >= 0) & (calls.confidence <= 1)).all()
    assert refused > 90


def released(name, view):
    return Artifact.load(str(ROOT / "tests/stored/0.2.0" / f"{name}.qza")).view(view)


def confidences(model):
    reads = released("input-reads", Sequences)
    return classify_reads(model, reads, Options(0.2, 0)).confidence


@pytest.fixture(scope="module")
def model():
    return refit(released("classifier-hybrid", Model))


def test_a_hybrid_model_of_version_1_becomes_what_training_now_gives(
    otukernel, rng, monkeypatch
):
    pairs = [
        (t, name + ";uncultured" * (i % 2)) for i, (t, name) in enumerate(simulated(rng))
    ]
    sequences = as_sequences([text for text, _ in pairs])
    as_typed = Lineages(sequences.ids, [tuple(name.split(";")) for _, name in pairs])
    old = Model(
        "hybrid", 8, "flat", Reference.of(sequences, as_typed), {"mean": np.ones(3)}
    )
    with monkeypatch.context() as patch:
        patch.setattr(KmerTaxonomyModelDirectoryFormat, "version", 1)
        written = write_model(old)
    reads, taxonomy = reference_artifacts(pairs)
    with pytest.warns(UserWarning, match="Run fit-classifier again"):
        (found,) = otukernel.classify(
            reads, Artifact.import_data("KmerTaxonomyModel", written)
        )
    (expected,) = otukernel.classify(reads, *otukernel.fit_classifier(reads, taxonomy))
    assert table_of(found).equals(table_of(expected))


def test_a_model_gets_its_inputs_in_its_own_order(model, rng):
    order = rng.permutation(len(model.inputs))
    rows = {name: model.learned[name][order] for name in ("mean", "spread", "weights0")}
    renamed = replace(model, inputs=tuple(model.inputs[i] for i in order))
    reordered = read_model(write_model(replace(renamed, learned=model.learned | rows)))
    np.testing.assert_allclose(confidences(reordered), confidences(model), atol=2e-6)
    assert np.abs(confidences(renamed) - confidences(model)).max() > 0.1


@pytest.mark.parametrize(
    ("name", "message"),
    [("gc_content", "Train this classifier again.*'gc_content'"), ("depth", "its inputs")],
)
def test_an_unknown_or_repeated_input_is_refused(name, message, model):
    with pytest.raises(ValidationError, match=message):
        read_model(write_model(replace(model, inputs=(name, *model.inputs[1:]))))
