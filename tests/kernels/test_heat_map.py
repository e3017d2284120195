import hashlib

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact

from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.kernels import matrix
from tests.support import import_text, report_folder, table_artifact

IDS = ["<script>a", '=b"', "$c^$", "NA"]


def families(rng, n):
    groups = rng.integers(4, size=n)
    points = np.eye(4)[groups] + 0.1 * rng.random((n, 4))
    return groups, matrix.SimilarityMatrix(
        as_ids(map(str, range(n))), points @ points.T, ""
    )


@pytest.mark.parametrize("most_clustered", [30, 2000])
def test_the_order_keeps_relatives_together(rng, monkeypatch, most_clustered):
    monkeypatch.setattr(matrix, "_MOST_CLUSTERED", most_clustered)
    groups, similarity = families(rng, 300)
    order = similarity.order()
    assert sorted(order) == list(range(300))
    assert np.count_nonzero(np.diff(groups[order])) == 3


def test_a_pixel_is_the_mean_of_its_features(rng):
    _, similarity = families(rng, 12)
    order = rng.permutation(12)
    ordered = similarity.take(order).values
    np.testing.assert_array_equal(similarity.picture(order, 50), ordered)
    means = ordered.reshape(4, 3, 4, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(similarity.picture(order, 4), means)


@pytest.fixture
def similarity():
    values = np.eye(4)
    values[0, 2] = values[2, 0] = 0.8
    return Artifact.import_data("StringKernelMatrix", pd.DataFrame(values, IDS, IDS))


def taxonomy(ids):
    taxa = ["k__B; p__<script>", "k__B; p__$x^$", "k__B; p__", "Unassigned"]
    rows = "".join(f"{id_}\t{taxon}\n" for id_, taxon in zip(ids, taxa, strict=False))
    return import_text("FeatureData[Taxonomy]", f"Feature ID\tTaxon\n{rows}")


def features(folder):
    return pd.read_csv(folder / "features.tsv", sep="\t", keep_default_na=False)


def test_names_stay_text(otukernel, similarity, tmp_path):
    (result,) = otukernel.plot_string_kernel(similarity, taxonomy(IDS), level=2)
    folder = report_folder(result, tmp_path)
    page, figure = ((folder / name).read_text() for name in ("index.html", "heat-map.svg"))
    assert "&lt;script&gt;a" in page
    assert "<script>" not in page
    assert "No name at this level" in figure
    table = features(folder).set_index("feature")
    assert set(table.index) == {"<script>a", "'=b\"", "$c^$", "NA"}
    assert table.loc["$c^$", "most similar feature"] == "<script>a"
    assert table.loc["NA", "most similar feature"] == ""
    assert abs(table.loc["$c^$", "position"] - table.loc["<script>a", "position"]) == 1


def test_sequences_that_are_ids_have_labels_of_their_own(otukernel, tmp_path):
    ids = ["TACG" * 10 + base for base in "AC"]
    given = Artifact.import_data("StringKernelMatrix", pd.DataFrame(np.eye(2), ids, ids))
    folder = report_folder(otukernel.plot_string_kernel(given)[0], tmp_path)
    figure = (folder / "heat-map.svg").read_text()
    assert all(hashlib.md5(id_.encode()).hexdigest()[:8] in figure for id_ in ids)


def test_taxa_are_shown_without_labels_or_quotes(otukernel, similarity, tmp_path):
    taxa = ['k__B; g__"Blautia"; s__obeum', *["k__B; g__Dorea"] * 3]
    rows = "".join(f"{id_}\t{taxon}\n" for id_, taxon in zip(IDS, taxa, strict=True))
    given = import_text("FeatureData[Taxonomy]", f"Feature ID\tTaxon\n{rows}")
    (result,) = otukernel.plot_string_kernel(similarity, given, level=2)
    folder = report_folder(result, tmp_path)
    assert "g__" not in (folder / "heat-map.svg").read_text()
    nearest = features(folder).set_index("feature")["most similar"]
    assert nearest["$c^$"] == "Blautia obeum (<script>a)"


def test_a_table_picks_the_most_abundant(otukernel, similarity, tmp_path):
    table = table_artifact(pd.DataFrame([[1, 2, 3, 9]], ["s"], IDS))
    (result,) = otukernel.plot_string_kernel(similarity, table=table, most_abundant=1)
    assert features(report_folder(result, tmp_path))["feature"].tolist() == ["NA"]


def test_features_with_no_lineage_are_named(otukernel, similarity):
    with pytest.raises(InputError, match="Missing for 1 of 4: 'NA'"):
        otukernel.plot_string_kernel(similarity, taxonomy(IDS[:3]))
