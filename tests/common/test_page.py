import io

import pandas as pd
import pytest
from PIL import Image

from q2_otukernel.common.axes import linear_axis
from q2_otukernel.common.chart import Chart, Panel
from q2_otukernel.common.figures import label, new_figure
from q2_otukernel.common.marks import Style
from q2_otukernel.common.page import Facts, Plot, Section, Table, render
from tests.browser import assert_page_works, opened

SCRIPT = '"><script>alert(1)</script>'


def test_users_text_stays_text(tmp_path):
    frame = pd.DataFrame(
        {"=name": ["=1+1", SCRIPT, "@x", "a,=b"], "value": [-1.5, 2, 3, 4]},
        index=pd.Index(["+a", "-b", "c", "d"], name="id"),
    )
    figure, axes = new_figure()
    axes.set_title(label(r"$\broken$ " + SCRIPT))
    parts = [SCRIPT, Facts({SCRIPT: SCRIPT}), Table("t", frame), Plot("p", figure, SCRIPT)]
    render(tmp_path, SCRIPT, [Section(SCRIPT, parts)])
    for name in ("index.html", "p.svg"):
        assert "<script>" not in (tmp_path / name).read_text()
    download = pd.read_csv(tmp_path / "t.tsv", sep="\t")
    assert download["'=name"].tolist() == ["'=1+1", SCRIPT, "'@x", "a,=b"]
    assert download["id"].tolist() == ["'+a", "'-b", "c", "d"]
    assert download["value"].tolist() == [-1.5, 2, 3, 4]


def test_a_long_table_is_cut_on_the_page_and_whole_in_the_download(tmp_path):
    frame = pd.DataFrame({"n": range(100_000)})
    render(tmp_path, "Title", [Section("Rows", [Table("t", frame)])])
    page = (tmp_path / "index.html").read_text()
    assert "the first 10,000 of 100,000 rows" in page
    assert page.count("<tr>") == 51
    assert len(pd.read_csv(tmp_path / "t.tsv", sep="\t")) == 100_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = {
        "name": ["day 10", "day 9", SCRIPT, "Blautia", "rare Blautia"],
        "value": [1500, -2, float("nan"), 1e-7, 30],
    }
    panel = Panel(linear_axis("x", [0, 2]), linear_axis("y", [0, 2]))
    panel.points([0, 1, 2], [0, 1, 2], Style(), [SCRIPT, "b", "c"], sets=[0, 1, 0])
    table = Table("t", pd.DataFrame(rows), shown_rows=2)
    render(
        folder, "Title", [Section("Parts", [table, Plot("p", Chart([panel]), "Points")])]
    )
    return folder


def test_a_table_sorts_and_searches_rows_that_were_not_shown(folder):
    def names_after(script):
        return browser.run(f"{script}; all('td:first-child').map((x) => x.textContent)")

    assert_page_works(folder)
    browser = opened(folder)
    assert names_after("") == ["day 10", "day 9"]
    assert names_after("all('th')[1].click()") == ["day 9", "Blautia"]
    assert names_after("all('th')[1].click()") == ["day 10", "rare Blautia"]
    assert names_after("all('.more')[0].click()")[2:] == ["Blautia", "day 9", SCRIPT]
    assert names_after("all('th')[0].click()")[2:4] == ["day 9", "day 10"]
    search = (
        "all('input')[0].value = 'blaut'; all('input')[0].dispatchEvent(new Event('input'))"
    )
    assert names_after(search) == ["Blautia", "rare Blautia"]
    assert browser.run("all('script').length") == 1


def test_a_point_is_named_on_hover_and_its_set_lights_up(folder):
    browser = opened(folder)
    browser.point_at("circle")
    assert browser.run("all('#tip:not([hidden])').map((x) => x.textContent)") == [SCRIPT]
    assert browser.run("all('.lit').map((x) => x.dataset.name)") == [SCRIPT, "c"]


def test_downloads_work_through_a_service_worker(folder):
    browser, link = opened(folder), "[href='t.tsv']"
    assert browser.download(link) == ("t.tsv", (folder / "t.tsv").read_bytes())
    name, svg = browser.download("[href='p.svg']")
    assert (name, svg.count(b"<circle"), svg.count(b"<title>")) == ("p.svg", 3, 3)
    name, png = browser.download(".chart button")
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    assert (name, picture.width > 4 * 420) == ("p.png", True)
    assert len(picture.getcolors(1 << 16)) > 10
    # The usual kind of link fails here, as it does in QIIME 2 View.
    browser.run(f'all("{link}")[0].download = ""')
    assert browser.download(link) is None
