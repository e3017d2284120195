"""A damaged or edited model is refused, or at least does no harm."""

from copy import deepcopy

import numpy as np
import pytest
from qiime2.plugin import ValidationError

from q2_otukernel.common.bundle import Bundle
from q2_otukernel.core.taxonomy.classify import classify_reads
from q2_otukernel.core.taxonomy.fit import fit
from q2_otukernel.core.taxonomy.model import Options
from q2_otukernel.taxonomy.model_type import (
    KmerTaxonomyModelDirectoryFormat,
    read_model,
    write_model,
)
from tests.support import as_sequences, damaged_copies
from tests.taxonomy.support import reference_of, simulated


@pytest.fixture(scope="module", params=["hybrid", "plsnn"])
def stored(request):
    pairs = simulated(np.random.default_rng(0), length=120)
    pairs[0] = "NN" + pairs[0][0], pairs[0][1]
    model = fit(reference_of(pairs), request.param, 5, "flat", 0, 0)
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
