"""The parts of a test's report that show samples, on mice in cages over time."""

import re
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.comparison.ordination_figure import Layout, ordination_figure
from q2_otukernel.comparison.sample_report import depth_section, spread_section
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.mmd.findings import Findings
from tests.browser import assert_page_works, opened
from tests.support import data, report_folder, study

SHALLOW, DAY = "recip.460.WT.HC3.D49", "days_post_transplant"


@pytest.fixture(scope="module")
def metadata():
    return Metadata.load(str(data("parkinsons/metadata.tsv")))


@pytest.fixture(scope="module")
def result(otukernel, metadata):
    inputs = *study("parkinsons"), metadata, "donor", "mouse_id"
    return otukernel.compare_communities(*inputs, nested_in=["cage_id"])[0]


@pytest.fixture(scope="module")
def folder(otukernel, result, metadata, tmp_path_factory):
    (report,) = otukernel.summarize_mmd(result, metadata, DAY)
    return report_folder(report, tmp_path_factory.mktemp("mice"))


def marks(svg):
    """Return each named mark's place, by the first line of its name."""
    found = {}
    for mark in ElementTree.fromstring(svg).iterfind(".//{*}title/.."):
        place = mark.get("cx"), mark.get("cy")
        if "d" in mark.attrib:
            place = re.match("M(.*?),(.*?)m", mark.get("d")).groups()
        found[mark[0].text.partition("\n")[0]] = tuple(map(float, place))
    return pd.DataFrame(found, ["x", "y"]).T


def test_the_shallow_sample_is_named_with_what_to_do(folder):
    text = assert_page_works(folder)
    assert f"Unusually shallow: '{SHALLOW}'." in text
    assert "With sampling_depth 2020" in text
    assert f"expected of them: '{SHALLOW}'." in text
    depths = pd.read_csv(folder / "depths.tsv", sep="\t", index_col=0)
    totals = study("parkinsons")[0].view(pd.DataFrame).sum(axis=1)
    assert depths["reads"].to_dict() == totals.to_dict()
    assert depths.index[depths["outlier"]].tolist() == [SHALLOW]


def test_even_depths_have_no_outlier_and_an_empty_sample_has_a_place(result):
    setup = result.view(Findings).setup
    depths = dict.fromkeys(setup.sample_ids, ("a", 1000.0))
    depths[SHALLOW] = "a", 900.0
    assert "None is unusually" in depth_section(replace(setup, depths=depths)).parts[0]
    text, plot, _ = depth_section(replace(setup, depths=depths | {"x": ("b", 0.0)})).parts
    assert "Unusually shallow: 'x'." in text
    assert "0 reads, left out" in plot.figure.svg()


def test_the_ordination_is_to_scale_with_centroids(result, folder, metadata):
    findings = result.view(Findings)
    drawn = marks((folder / "mmd-ordination.svg").read_text())
    samples = drawn.loc[findings.setup.sample_ids]
    places = findings.coordinates[findings.strongest] * [1, -1]
    scale = np.ptp(samples["x"].to_numpy()) / np.ptp(places[:, 0])
    np.testing.assert_allclose(samples - samples.mean(), scale * places, atol=0.2)
    for donor, own in samples.groupby(metadata.get_column("donor").to_series()):
        np.testing.assert_allclose(drawn.loc[f"Centroid of {donor}"], own.mean(), atol=0.1)


def test_lines_follow_each_mouse_through_its_days(folder, metadata):
    svg, frame = (folder / "mmd-ordination.svg").read_text(), metadata.to_dataframe()
    drawn = marks(svg)
    for _, mouse in frame.sort_values(DAY).groupby("mouse_id"):
        places = [f"{x},{y}" for x, y in drawn.loc[mouse.index].to_numpy()]
        assert all(f"M{a} {b}" in svg for a, b in pairwise(places))
    assert "49 (n = 12)" in svg


def test_hover_names_a_sample_and_lights_its_mouse(folder):
    browser = opened(folder)
    browser.point_at(f"[data-name^='{SHALLOW}']")
    assert "mouse_id: 537" in browser.run("all('#tip')[0].innerText")
    assert browser.run("all('.lit').length") == 4


def test_centroids_that_huddle_are_enlarged(result, rng):
    findings = result.view(Findings)
    noise = rng.normal(size=findings.coordinates.shape)
    layout, none = Layout.of(findings.setup), pd.Series([], dtype=str)
    for each, panels in (findings, 1), (replace(findings, coordinates=noise), 2):
        assert len(ordination_figure(each, layout, "", none).panels) == panels


def test_the_text_on_spread_gives_the_p_value_of_the_kernel_in_the_plot(result):
    findings = result.view(Findings)
    table = findings.table.assign(
        **{"spread-p-value": [0.012, 0.067, 0.5, 0.5, 0.004, 0.5]}
    )
    text = spread_section(replace(findings, table=table, strongest=0)).parts[0]
    assert re.search(
        r"p = 0.012.*clade presence.*0.067.*feature presence \(p = 0.004", text
    )


def test_a_second_column_needs_the_metadata(otukernel, result):
    with pytest.raises(InputError, match="Give the metadata that has the column"):
        otukernel.summarize_mmd(result, second_column=DAY)
