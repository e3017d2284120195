import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiime2.plugin import ValidationError

from q2_otukernel.common.bundle import Bundle, BundleFormat
from tests.support import damaged_copies

TABLE = pd.DataFrame(
    {
        "number": [0.1 + 0.2, np.nan, -np.inf],
        "text": ["NA", "", 'a "b"\t#'],
        "count": [1, 2, 2**60],
        "flag": [True, False, True],
    },
    index=pd.Index(["0111", "1e5", "nan"], name="id"),
)


class SomeFormat(BundleFormat):
    columns = ("number",)


@pytest.fixture
def stored():
    return SomeFormat.write(Bundle({"ids": ["é"]}, {"a": np.arange(9)}, TABLE))


def test_a_bundle_is_read_back_exactly(stored):
    bundle = stored.read()
    pd.testing.assert_frame_equal(bundle.table, TABLE, check_exact=True)
    assert bundle.info == {"ids": ["é"]}
    assert bundle.arrays["a"].tolist() == list(range(9))


@pytest.mark.parametrize("cell", ["é", "", '"a"', "a\tb", "a\nb", " a "])
def test_a_table_of_texts_is_read_back_exactly(cell):
    table = pd.DataFrame({"number": [cell, "NA"]}, pd.Index(["1", cell], name="id"))
    pd.testing.assert_frame_equal(SomeFormat.write(Bundle(table=table)).read().table, table)


@pytest.mark.parametrize("name", ["manifest.json", "table.tsv", "arrays.npz"])
def test_damage_is_refused_or_changes_nothing(stored, rng, name):
    path = Path(str(stored)) / name
    refused = 0
    for content in damaged_copies(rng, path.read_bytes(), 150):
        path.write_bytes(content)
        try:
            assert stored.read().info == {"ids": ["é"]}
            assert name == "manifest.json"  # only its white space may change
        except ValidationError:
            refused += 1
    assert refused > 100


def test_a_newer_version_asks_for_an_upgrade(stored):
    path = Path(str(stored)) / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "version": 2}))
    with pytest.raises(ValidationError, match=r"Upgrade q2-otukernel.*version 2"):
        stored.read()


def test_a_pickle_is_never_loaded():
    stored = SomeFormat.write(Bundle({}, {"a": np.array([print], object)}, TABLE))
    with pytest.raises(ValidationError, match="allow_pickle"):
        stored.read()


def test_a_missing_column_is_named():
    with pytest.raises(ValidationError, match="lacks the columns 'number'"):
        SomeFormat.write(Bundle(table=TABLE[["text"]])).read()
