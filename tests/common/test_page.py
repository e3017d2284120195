import pandas as pd

from q2_otukernel.common.figures import label, new_figure
from q2_otukernel.common.page import Facts, Plot, Section, Table, render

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
        assert "<script" not in (tmp_path / name).read_text()
    download = pd.read_csv(tmp_path / "t.tsv", sep="\t")
    assert download["'=name"].tolist() == ["'=1+1", SCRIPT, "'@x", "a,=b"]
    assert download["id"].tolist() == ["'+a", "'-b", "c", "d"]
    assert download["value"].tolist() == [-1.5, 2, 3, 4]


def test_a_long_table_is_cut_on_the_page_and_whole_in_the_download(tmp_path):
    frame = pd.DataFrame({"n": range(100_000)})
    render(tmp_path, "Title", [Section("Rows", [Table("t", frame)])])
    page = (tmp_path / "index.html").read_text()
    assert "The first 50 of 100,000 rows" in page
    assert page.count("<tr>") == 51
    assert len(pd.read_csv(tmp_path / "t.tsv", sep="\t")) == 100_000
