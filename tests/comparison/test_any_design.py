"""Designs drawn at random give a sound table and report, or a refusal."""

import numpy as np
import pandas as pd
import pytest

from q2_otukernel.comparison.actions import mmd_test
from q2_otukernel.comparison.report import result_sections
from q2_otukernel.core.design.distances import Distances
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.mmd.units import SCHEMES
from tests.comparison.support import distances_of
from tests.support import metadata_of


def random_study(rng):
    n = int(rng.integers(4, 40))
    mice = np.sort(rng.integers(rng.integers(1, n + 1), size=n))
    cages = mice // rng.integers(1, 5)
    levels = [np.arange(n), mice, cages, cages // 3]

    def column():
        codes = rng.integers(rng.integers(1, 5), size=n + 1)[levels[rng.integers(4)]]
        return 1.5 * codes if rng.random() < 0.3 else [f"v{code}" for code in codes]

    ids = as_ids(f"s{i:02}" for i in range(n))
    names = {"mouse": mice, "cage": cages, "room": levels[3]}
    columns = {name: [f"u{code}" for code in codes] for name, codes in names.items()}
    metadata = metadata_of(ids, **columns, **{name: column() for name in "xyzw"})
    design = {
        "subject_column": [None, "mouse", "mouse"][rng.integers(3)],
        "nested_in": [None, None, ["cage"], ["cage", "room"]][rng.integers(4)],
        "covariates": [None, ["z"], ["z", "w"]][rng.integers(3)],
        "interaction": [None, None, "y"][rng.integers(3)],
        "independent_samples": rng.random() < 0.2,
    }
    points = rng.normal(size=(n, 3))[rng.integers(rng.choice([1, 2, n, n]), size=n)]
    return Distances(ids, distances_of(points) ** rng.choice([1, 1.5])), metadata, design


@pytest.mark.filterwarnings("ignore:Subjects or covariates account")
def test_any_design_is_tested_or_refused():
    schemes = set()
    for seed in range(200):
        distances, metadata, design = random_study(np.random.default_rng(seed))
        try:
            found = mmd_test(distances, metadata, "x", permutations=30, **design)
        except InputError:
            continue
        table = found.table
        assert pd.notna(table).all(axis=None), seed
        for name in ("p-value", "q-value", "spread-p-value", "least-p"):
            assert table[name].between(0, 1, inclusive="right").all(), seed
        if (kind := (table["scheme"][0], design["interaction"])) not in schemes:
            schemes.add(kind)
            assert result_sections(found)
    assert {scheme for scheme, _ in schemes} == set(SCHEMES)
    assert {interaction for _, interaction in schemes} == {None, "y"}
