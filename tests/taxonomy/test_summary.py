import re

import pandas as pd
import pytest

from q2_otukernel.core.errors import InputError
from tests.support import import_text, report_folder, table_artifact

CALLS = """Feature ID\tTaxon\tIdentity
NA\tBacteria;Cyanobacteria/Chloroplast;Nostoc\t1.0
leaf\tBacteria;Cyanobacteria/Chloroplast;Chloroplast\t0.9
new\tBacteria;<script>;uncultured\t0.91
rare\tBacteria;Incertae Sedis;C\t0.96
junk\tUnassigned\t
worm\tEukaryota;Nematoda\t0.99
unused\tBacteria;Mitochondria\t1.0
"""
READS = {"NA": 50, "leaf": 20, "rare": 1, "new": 19, "junk": 6, "worm": 4}


@pytest.fixture
def report(otukernel, tmp_path):
    def run(text, reads=None):
        table = reads and table_artifact(pd.DataFrame([reads], ["sample"]))
        calls = import_text("FeatureData[Taxonomy]", text)
        (result,) = otukernel.summarize_classification(calls, table)
        return report_folder(result, tmp_path / "report")

    return run


def download(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col=0, keep_default_na=False)


def test_shares_and_suspects(report):
    folder = report(CALLS, READS)
    named = download(folder, "named")
    assert named["% of reads"].tolist() == [94, 93, 71]
    assert named["% of features"].tolist() == [83.3, 66.7, 50]
    listed = [download(folder, x).index.tolist() for x in ("host", "off-target", "novel")]
    assert listed == [["leaf"], ["junk", "worm"], ["new", "rare"]]
    assert "<script>" not in (folder / "index.html").read_text()


@pytest.mark.parametrize("taxon", ["Unassigned", "k__Fungi"])
def test_any_taxonomy_without_a_table(taxon, report):
    page = (report(f"Feature ID\tTaxon\na\t{taxon}\n") / "index.html").read_text()
    assert "has no identities" in page
    assert ("No feature has a name" in page) == (taxon == "Unassigned")


def test_the_headline_has_the_reads_with_a_genus(report):
    family = "Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae_1"
    calls = f"Feature ID\tTaxon\na\t{family};Bacillus\nb\t{family}\n"
    page = (report(calls, {"a": 3, "b": 1}) / "index.html").read_text()
    assert re.search(r"Reads with a genus\D*75\.0%", page)


def test_a_trace_of_host_is_not_shown_as_none(report):
    folder = report(CALLS, {"NA": 10**6, "leaf": 2})
    assert re.search(r"Host reads\D*&lt;0\.1%", (folder / "index.html").read_text())
    assert download(folder, "host")["Reads"].tolist() == [2]


def test_a_feature_without_a_lineage_is_named(report):
    with pytest.raises(InputError, match=r"every feature.*other"):
        report(CALLS, {"other": 1})
